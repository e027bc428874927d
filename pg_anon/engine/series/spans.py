"""The labels of a series' groups, as spans that only ever widen. `spans` is [group, column, 2] throughout."""

from collections.abc import Mapping

import numpy as np

from pg_anon.columns import NO_CLASS, Array, Labels
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.table import Table
from pg_anon.engine.rows import class_count
from pg_anon.engine.series.state import Series
from pg_anon.policy.model import Policy
from pg_anon.policy.overrides import rounds_otherwise

EMPTY = (np.iinfo(np.int32).max, 0)  # A span that starts after its end covers nothing.


def earlier_spans(table: Table, series: Series, policy: Policy) -> Array:
    """What each group showed last, on today's axes."""
    ledger = series.ledger
    released = ledger.groups != NO_CLASS
    class_of_group = np.zeros(class_count(ledger.groups), np.int32)
    class_of_group[ledger.groups[released]] = ledger.classes[released]
    if not series.labels:  # Every quasi-identifier is new.
        return np.full((len(class_of_group), len(table.axes), 2), EMPTY, np.int32)
    return class_spans(table, series.labels, series.policy, policy)[class_of_group]


def class_spans(table: Table, labels: Mapping[str, Labels], before: Policy, policy: Policy) -> Array:
    """The labels that the policy `before` gave each class, on today's axes. A new quasi-identifier has empty spans."""
    count = len(next(iter(labels.values())).text)
    spans = np.empty((count, len(table.axes), 2), np.int32)
    spans[:] = EMPTY
    for column, axis in enumerate(table.axes):
        if axis.name not in labels:
            continue
        start, end = axis.scale.restore(labels[axis.name])
        if rounds_otherwise(policy.columns[axis.name], before.columns[axis.name]):
            start, end = _rounded_outward(axis, start, end)
        spans[:, column] = np.stack(axis.enclose(start, end), axis=1)
    return spans


def _rounded_outward(axis: Axis, start: Array, end: Array) -> tuple[Array, Array]:
    """Widen each span over the cells that it only partly covers, as it does once the step is coarser."""
    cell_start, cell_end = axis.spans[0].T
    first = np.searchsorted(cell_end, start).clip(max=axis.cells - 1)
    last = (np.searchsorted(cell_start, end, side="right") - 1).clip(min=0)
    overlaps = (cell_start[first] <= end) & (cell_end[last] >= start)
    wider_start = np.where(overlaps, np.minimum(start, cell_start[first]), start)
    wider_end = np.where(overlaps, np.maximum(end, cell_end[last]), end)
    return wider_start, wider_end


def label_new_columns(table: Table, groups: Array, spans: Array, unknown: Array) -> Array:
    """Fill the empty spans: with the label over each group's rows, or with `*` for the groups in `unknown`."""
    is_empty = spans[..., 0] > spans[..., 1]
    if not is_empty.any():
        return spans
    over_rows = table.spans(groups, spans)
    says_nothing = np.ones(len(spans), bool)
    says_nothing[groups[groups != NO_CLASS]] = False
    says_nothing[unknown] = True
    over_rows[says_nothing] = [(0, axis.scale.last) for axis in table.axes]
    return np.where(is_empty[..., None], over_rows, spans)


def count_outside(table: Table, groups: Array, spans: Array) -> Array:
    """[row]: in how many columns it lies outside its group's labels."""
    outside = np.zeros(len(table), np.int16)
    if not len(spans):
        return outside
    for column, axis in enumerate(table.axes):
        first = np.searchsorted(axis.spans[0, :, 0], spans[:, column, 0]).astype(np.int32)
        after = np.searchsorted(axis.spans[0, :, 1], spans[:, column, 1], side="right").astype(np.int32)
        cells = table.cells[:, column]
        outside += (cells < first[groups]) | (cells >= after[groups])
    return np.where(groups == NO_CLASS, 0, outside)


def move_inside(table: Table, rows: Array, groups: Array, spans: Array) -> None:
    """Give these rows a cell inside their group's labels, in place, so that a merge judges them by those labels."""
    for column, axis in enumerate(table.axes):
        first, _ = axis.cells_within(*spans[:, column].T)
        table.cells[rows, column] = first[groups[rows]]


def join_spans(table: Table, spans: Array, into: Array) -> Array:
    """The label over all that went into each group. A group that was merged away keeps its own."""
    joined = spans.copy()
    merged = np.flatnonzero(into != np.arange(len(into)))
    np.minimum.at(joined[..., 0], into[merged], spans[merged, :, 0])
    np.maximum.at(joined[..., 1], into[merged], spans[merged, :, 1])
    grown = np.unique(into[merged])
    for column, axis in enumerate(table.axes):
        joined[grown, column] = np.stack(axis.enclose(*joined[grown, column].T), axis=1)
    return joined
