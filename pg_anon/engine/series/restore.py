"""Axes on which a release's labels can be restored and merged, with no source at hand."""

from collections.abc import Mapping, Sequence

import numpy as np

from pg_anon.columns import Column, Kind, Labels, decimal_column
from pg_anon.engine.encode.axis import QuasiDecision
from pg_anon.engine.encode.line import NOT_FINITE
from pg_anon.engine.encode.quasi import encode
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.recoding import recoding_for
from pg_anon.engine.pipeline import Job

DTYPES = {"integer": np.int64, "date": np.int64, "timestamp": np.int64, "float": np.float64}


def table_for_labels(
    releases: Sequence[Mapping[str, Labels]],
    kinds: Mapping[str, Kind],
    decided: Mapping[str, QuasiDecision],
    rows: int,
    job: Job,
) -> Table:
    """A table of so many rows, whose cells are all NULL until `spans.move_inside` places them.

    Args:
        releases: The labels that the axes must have, by column.
        kinds: The kind of each quasi-identifier.
        decided: What the series has chosen for each.
        rows: How many rows the table is to have.
        job: Gives the policy and its hierarchies.
    """
    policy = job.policy
    codes = np.full(rows, -1, np.int8)
    labels = {name: _together([each[name] for each in releases if name in each]) for name in policy.having("quasi")}
    columns = {name: _bounds(labels[name], kinds[name], codes) for name in labels}
    if policy.person:
        columns[policy.person] = Column(codes, np.empty(0, np.int64), "integer")
    return recoding_for(policy).series_table(encode(columns, policy, job.hierarchies, decided, labels))


def _together(parts: list[Labels]) -> Labels:
    leaves: dict[str, list[str]] = {}
    for part in parts:
        for text, listed in part.leaves.items():
            leaves[text] = list(dict.fromkeys([*leaves.get(text, []), *listed]))
    sides = [
        np.concatenate(
            [np.full(len(part.text), None) if getattr(part, side) is None else getattr(part, side) for part in parts]
        )
        for side in ("text", "low", "high")
    ]
    return Labels(sides[0], sides[1], sides[2], leaves)


def _bounds(labels: Labels, kind: Kind, codes: np.ndarray) -> Column:
    """A column whose possible values are the labels' finite bounds. They give a line its range, and so its loss."""
    assert labels.low is not None and labels.high is not None
    texts = np.array(sorted({*labels.low, *labels.high} - {None, *NOT_FINITE}), object)
    if kind == "decimal":
        return decimal_column(codes, texts)
    return Column.sorting(codes, texts.astype(DTYPES.get(kind, object)), kind)
