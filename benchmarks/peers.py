"""Other tools, run from CSV to CSV by the scripts in drivers/.

A job is a folder with job.properties, source.csv and each quasi-identifier's levels_<column>.csv. The driver adds
release.csv.
"""

import json
import os
import subprocess
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.datasets import Dataset
from benchmarks.measure import HERE, Record, timed
from benchmarks.score import ANY, is_number, label_columns, quasi_identifiers, score

HALVINGS = 6
BOUNDS = r"^(-?[\d.]+)(?:-(-?[\d.]+))?$"


def arx_command(classpath: str, scratch: Path) -> list[object]:
    """The driver is compiled first, so that compiling does not count against ARX."""
    subprocess.run(["javac", "-cp", classpath, "-d", scratch, HERE / "drivers/ArxDriver.java"], check=True)
    return ["java", "-cp", f"{scratch}{os.pathsep}{classpath}", "ArxDriver"]


def pypi_command(python: str, tool: str) -> list[object]:
    return [python, HERE / "drivers/pypi.py", tool]


def run_peer(command: Sequence[object], dataset: Dataset, settings: dict[str, Any], timeout: float) -> Record:
    record, release = peer_release(command, dataset, settings, timeout)
    return record | score(dataset, _classes(dataset, release))


def peer_release(
    command: Sequence[object], dataset: Dataset, settings: dict[str, Any], timeout: float
) -> tuple[Record, pd.DataFrame]:
    """A peer's times, and the rows that it releases, as text."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        _write_job(folder, dataset, settings)
        record, printed = timed([*command, folder], timeout)
        release = pd.read_csv(folder / "release.csv", sep=";", dtype=str, keep_default_na=False)
    release = release[(release[quasi_identifiers(dataset)] != ANY).any(axis=1)]  # ARX stars a suppressed row
    if "rounds" in settings:
        release = _narrowed(dataset, release)
    return record | json.loads(printed.splitlines()[-1]), release


def _write_job(folder: Path, dataset: Dataset, settings: dict[str, Any]) -> None:
    quasi = quasi_identifiers(dataset)
    (sensitive,) = dataset.columns.keys() - quasi
    job = {"quasi": ";".join(quasi), "sensitive": sensitive, "k": 10, "l": 1, "max_suppression": 0.01} | settings
    (folder / "job.properties").write_text("".join(f"{key}={value}\n" for key, value in job.items()))
    dataset.frame[[*quasi, sensitive]].to_csv(folder / "source.csv", sep=";", index=False)
    for name in quasi:
        levels = _number_levels(dataset, name) if is_number(dataset, name) else _tree_levels(dataset, name)
        levels.assign(root=ANY).to_csv(folder / f"levels_{name}.csv", sep=";", index=False, header=False)


def _tree_levels(dataset: Dataset, name: str) -> pd.DataFrame:
    return pd.DataFrame(dataset.hierarchies[name].paths)


def _number_levels(dataset: Dataset, name: str) -> pd.DataFrame:
    """The column's tree, or else its range halved again and again. Each node is named by its leaves' bounds."""
    if name in dataset.hierarchies:
        tree = _tree_levels(dataset, name)
        values, levels = pd.to_numeric(tree[0]), [tree[level] for level in tree.columns[1:]]
    else:
        values = pd.Series(np.unique(dataset.frame[name]))
        place = ((values - values.min()) / (values.max() - values.min())).clip(upper=1 - 1e-9)
        levels = [np.floor(place * 2**halvings) for halvings in range(HALVINGS, 0, -1)]
    return pd.concat([values, *(_ranges(values.groupby(level)) for level in levels)], axis=1)


def _narrowed(dataset: Dataset, release: pd.DataFrame) -> pd.DataFrame:
    """In ARX's favour, and untimed: a local class's numbers shrink from its hierarchy node to its own rows' range."""
    quasi = quasi_identifiers(dataset)
    classes = dataset.frame.loc[release.index].groupby([release[name] for name in quasi])  # ARX keeps the rows' order
    return release.assign(**{name: _ranges(classes[name]) for name in quasi if is_number(dataset, name)})


def _ranges(groups: Any) -> pd.Series:
    return groups.transform("min").astype(str) + "-" + groups.transform("max").astype(str)


def _classes(dataset: Dataset, release: pd.DataFrame) -> pd.DataFrame:
    """A peer's release in the form that `score` reads."""
    quasi = quasi_identifiers(dataset)
    classes = release[quasi].value_counts().reset_index(name="rows")
    for name in quasi:
        if is_number(dataset, name):
            bounds = classes[name].str.extract(BOUNDS).astype(float)
            classes[f"{name}_low"], classes[f"{name}_high"] = bounds[0], bounds[1].fillna(bounds[0])
        else:
            classes[name] = _nodes(classes[name], dataset.hierarchies[name].paths)
    return classes[[*label_columns(dataset), "rows"]]


def _nodes(labels: pd.Series, paths: list[tuple[str, ...]]) -> pd.Series:
    """anonypy publishes sets of values, which count as their lowest common ancestor."""
    path_of = {path[0]: (*path, ANY) for path in paths}

    @cache
    def node(label: str) -> str:
        first, *others = label.split(",")
        if not others:
            return label
        return next(above for above in path_of[first] if all(above in path_of[other] for other in others))

    return labels.map(node)
