"""The squared error of class means on housing, beside sdcMicro's MDAV.

    python -m benchmarks.means DATA_FOLDER --rscript PATH

The error is the sum of squared differences between the source and the released means, over the total sum of squares,
on standardized columns. It is the same as a share of the variance.
"""

import argparse
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

import pg_anon
from benchmarks.datasets import HOUSING_QUASI, load

MDAV = """
arguments <- commandArgs(TRUE)
result <- sdcMicro::microaggregation(read.csv(arguments[1]), aggr = as.integer(arguments[3]), method = "mdav")
write.csv(result$mx, arguments[2], row.names = FALSE)
"""


def squared_error(source: pd.DataFrame, means: pd.DataFrame) -> float:
    """Both have the same rows and columns, in the same order."""
    errors = (source.to_numpy(float) - means.to_numpy(float)) ** 2
    return float((errors.mean(axis=0) / source.var(ddof=0).to_numpy()).mean())


def pg_anon_means(source: pd.DataFrame, k: int) -> pd.DataFrame:
    """The released means, in the source's order. A kept row number tells which row each belongs to."""
    columns = {name: {"role": "quasi", "step": "exact", "mean": True} for name in source}
    policy = {"k": k, "max_suppression": 0, "columns": columns | {"row": {"role": "keep"}}}
    released = pg_anon.anonymize(source.assign(row=np.arange(len(source))), policy)
    return released.sort_values("row")[[f"{name}_mean" for name in source]]


def mdav_means(source: pd.DataFrame, k: int, rscript: Path) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        script, given, made = (Path(folder) / name for name in ("mdav.R", "source.csv", "means.csv"))
        script.write_text(MDAV)
        source.to_csv(given, index=False)
        subprocess.run([rscript, script, given, made, str(k)], check=True, stdout=subprocess.DEVNULL)
        return pd.read_csv(made)[source.columns]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path, help="laid out as in benchmarks/datasets.py")
    parser.add_argument("--rscript", type=Path, help="of an R that has sdcMicro")
    options = parser.parse_args()
    source = load(options.data, "housing").frame[HOUSING_QUASI]
    for k in (3, 5, 10):
        line = f"k = {k}: pg-anon {squared_error(source, pg_anon_means(source, k)):.3%}"
        if options.rscript:
            line += f", MDAV {squared_error(source, mdav_means(source, k, options.rscript)):.3%}"
        print(line, flush=True)


if __name__ == "__main__":
    main()
