"""Run anonypy, anjana or SynDiffix on a job folder (see peers.py), under the Python of their own environment."""

import json
import sys
from importlib.metadata import version
from pathlib import Path
from time import perf_counter

import pandas as pd


def run_anonypy(source: pd.DataFrame, job: dict[str, str], _: Path) -> pd.DataFrame:
    from anonypy import Preserver  # type: ignore[import-not-found]

    quasi = job["quasi"].split(";")
    categories = dict.fromkeys(source.select_dtypes(exclude="number").columns, "category")
    preserver, k, l = Preserver(source.astype(categories), quasi, job["sensitive"]), int(job["k"]), int(job["l"])
    counted = pd.DataFrame(preserver.anonymize_l_diversity(k, l) if l > 1 else preserver.anonymize_k_anonymity(k))
    counted = counted.explode(quasi).reset_index(drop=True)
    return counted.loc[counted.index.repeat(counted.pop("count"))]


def run_anjana(source: pd.DataFrame, job: dict[str, str], folder: Path) -> pd.DataFrame:
    from anjana import anonymity  # type: ignore[import-not-found]

    quasi, k, percent = job["quasi"].split(";"), int(job["k"]), 100 * float(job["max_suppression"])
    levels = {name: dict(pd.read_csv(folder / f"levels_{name}.csv", sep=";", header=None)) for name in quasi}
    if "t" in job:
        release = anonymity.t_closeness(source, [], quasi, job["sensitive"], k, float(job["t"]), percent, levels)
    else:
        release = anonymity.k_anonymity(source, [], quasi, k, percent, levels)
    return release.reindex(columns=source.columns)  # it gives up with a frame of no columns


def run_syndiffix(source: pd.DataFrame, _job: dict[str, str], _folder: Path) -> pd.DataFrame:
    from syndiffix import Synthesizer  # type: ignore[import-not-found]

    return Synthesizer(source).sample()


def main(tool: str, folder: Path) -> None:
    job = dict(line.split("=", 1) for line in (folder / "job.properties").read_text().splitlines())
    start = perf_counter()
    source = pd.read_csv(folder / "source.csv", sep=";")
    read = perf_counter()
    release = {"anonypy": run_anonypy, "anjana": run_anjana, "syndiffix": run_syndiffix}[tool](source, job, folder)
    grouped = perf_counter()
    release.to_csv(folder / "release.csv", sep=";", index=False)
    seconds = {"read": read - start, "group": grouped - read, "write": perf_counter() - grouped}
    print(json.dumps({"seconds": seconds, "version": f"{tool} {version(tool)}"}))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
