"""One score for every tool's release, from its published labels alone. It shares no code with the engine."""

from collections import Counter

import pandas as pd

from benchmarks.datasets import Dataset
from benchmarks.measure import Record

ANY = "*"


def quasi_identifiers(dataset: Dataset) -> list[str]:
    return [name for name, column in dataset.columns.items() if column["role"] == "quasi"]


def is_number(dataset: Dataset, name: str) -> bool:
    return pd.api.types.is_numeric_dtype(dataset.frame[name])


def label_columns(dataset: Dataset) -> list[str]:
    return [
        label
        for name in quasi_identifiers(dataset)
        for label in ([f"{name}_low", f"{name}_high"] if is_number(dataset, name) else [name])
    ]


def score(dataset: Dataset, classes: pd.DataFrame) -> Record:
    """The normalized certainty penalty. `classes` has the `label_columns` of each class, and its `rows`."""
    quasi, total, sizes = quasi_identifiers(dataset), len(dataset.frame), classes["rows"]
    left_out = total - int(sizes.sum())
    published = sum(float((_cell_losses(dataset, classes, name) * sizes).sum(skipna=False)) for name in quasi)
    return {
        "loss": (published / len(quasi) + left_out) / total,
        "suppressed": left_out / total,
        "k": int(sizes.min()) if len(sizes) else None,
    }


def _cell_losses(dataset: Dataset, classes: pd.DataFrame, name: str) -> pd.Series:
    if is_number(dataset, name):
        least, most = dataset.frame[name].min(), dataset.frame[name].max()
        low = classes[f"{name}_low"].astype(float).fillna(least).clip(least, most)
        high = classes[f"{name}_high"].astype(float).fillna(most).clip(least, most)
        return (high - low) / (most - least)
    paths = dataset.hierarchies[name].paths
    leaves_under = Counter(node for path in paths for node in set(path[1:]))
    losses = {node: leaves / len(paths) for node, leaves in leaves_under.items()}
    losses |= {path[0]: 0.0 for path in paths} | {ANY: 1.0}
    return classes[name].map(losses.__getitem__).astype(float)
