"""Larger, seeded versions of the benchmark tables."""

import numpy as np
import pandas as pd

from benchmarks.datasets import HOUSING_QUASI

NOISE = 0.02  # of a column's range


def enlarge_adult(source: pd.DataFrame, rows: int) -> pd.DataFrame:
    """Resampled rows, each with two cells taken from other rows: many duplicates, as in most registers."""
    random, width = np.random.default_rng(0), source.shape[1]
    base, first = random.integers(len(source), size=rows), random.integers(width, size=rows)
    second = (first + random.integers(1, width, size=rows)) % width
    columns = {}
    for place, name in enumerate(source.columns):
        donors = np.where((first == place) | (second == place), random.integers(len(source), size=rows), base)
        columns[name] = source[name].array.take(donors)
    return pd.DataFrame(columns)


def enlarge_housing(source: pd.DataFrame, rows: int) -> pd.DataFrame:
    """Resampled rows with noise: nearly every row is distinct."""
    random = np.random.default_rng(0)
    larger = source[[*HOUSING_QUASI, "ocean_proximity"]].sample(rows, replace=True, random_state=random)
    least, most = source[HOUSING_QUASI].min(), source[HOUSING_QUASI].max()
    noise = random.normal(0, NOISE * (most - least), (rows, len(HOUSING_QUASI)))
    larger[HOUSING_QUASI] = (larger[HOUSING_QUASI] + noise).clip(least, most, axis=1).round(4)
    return larger.astype(source.dtypes[larger.columns].to_dict()).reset_index(drop=True)
