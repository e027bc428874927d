"""Time `pg_anon.anonymize` on a folder with source.csv and job.pickle, in a process of its own for its peak memory."""

import json
import pickle
import sys
from pathlib import Path
from time import perf_counter

import pandas as pd

from pg_anon import anonymize

if __name__ == "__main__":
    folder = Path(sys.argv[1])
    policy, hierarchies = pickle.loads((folder / "job.pickle").read_bytes())
    frame = pd.read_csv(folder / "source.csv", dtype={"zip": str}, parse_dates=["admitted"])
    start = perf_counter()
    summary = anonymize(frame, policy, hierarchies).attrs["pg_anon"]
    figures = {"wall": perf_counter() - start, "seconds": summary["seconds"], "loss": summary["loss"]}
    print(json.dumps(figures))
