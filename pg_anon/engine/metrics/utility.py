"""How far the counts of an analyst who has only a release's labels are from the source's.

The analyst spreads each released row evenly over what its label covers. Only rounded shares leave this module:
an exact distance, set beside the release, could give away the value of one row that was left out.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import combinations, product
from random import Random

import numpy as np

from pg_anon.columns import Array, Column, Labels
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.line import FIRST_POINT, NULL, Line
from pg_anon.engine.encode.table import Table
from pg_anon.results.utility import QueryError, Utility

BINS = 12
MOST_TABLES_OF_A_KIND = 30
SMALLEST_COUNT = 0.005  # The relative error of a count below this share of the rows says little.
PRECISIONS = (0.001, 0.01, 0.05, 0.1, 0.25, 0.5, 1.0)


@dataclass(frozen=True)
class _Binned:
    """One column, cut into a few bins of neighbouring values."""

    source: Array  # [source row]: its bin
    release: Array  # [released row]: its label
    shares: Array  # [label, bin]: how a row with that label is spread


def measure_utility(
    table: Table,
    source: Mapping[str, Column],
    release: Mapping[str, Column],
    labels: Mapping[str, Labels],
    sensitive: list[str],
    k: int,
) -> Utility:
    """`table` is the source, encoded with the release's `labels` as its earlier ones. `release` has labels as text."""
    quasi = {
        axis.name: _bin_quasi(axis, cells, release[axis.name], labels[axis.name])
        for axis, cells in zip(table.axes, table.codes.T, strict=True)
    }
    sensitive_columns = {name: _bin_sensitive(source[name], release[name]) for name in sensitive}
    precision = precision_for(len(table), k)
    moved = {}
    singles = []
    for name, column in (quasi | sensitive_columns).items():
        true = np.bincount(column.source, minlength=column.shares.shape[1])
        estimated = np.bincount(column.release, minlength=len(column.shares)) @ column.shares
        moved[name] = round_share(np.abs(true / true.sum() - estimated / estimated.sum()).sum() / 2, precision)
        if name in quasi:
            singles.append((true, estimated))
    errors = []
    for group_by, tables in (
        ("one quasi-identifier", singles),
        ("two quasi-identifiers", _cross_tables(list(combinations(quasi.values(), 2)))),
        (
            "a quasi-identifier and a sensitive column",
            _cross_tables(list(product(quasi.values(), sensitive_columns.values()))),
        ),
    ):
        true, estimated = np.concatenate([np.empty((2, 0)), *tables], axis=1)
        if (large := true >= max(k, SMALLEST_COUNT * len(table))).any():
            typical = np.quantile(np.abs(estimated[large] / true[large] - 1), [0.5, 0.9])
            errors.append(QueryError(group_by, int(large.sum()), *(round_share(share, precision) for share in typical)))
    return Utility(moved, errors, precision, BINS, SMALLEST_COUNT)


def precision_for(rows: int, k: int) -> float:
    """The finest round share of so many rows that still covers k of them."""
    return next((step for step in PRECISIONS if step * rows >= k), 1.0)


def round_share(share: float, precision: float) -> float:
    """The nearest multiple of `precision`, without the stray digits of a float."""
    return round(round(share / precision) * precision, 3)


def _cross_tables(pairs: list[tuple[_Binned, _Binned]]) -> list[tuple[Array, Array]]:
    """The true and the estimated counts of each pair's bins."""
    tables = []
    for one, other in Random(0).sample(pairs, min(len(pairs), MOST_TABLES_OF_A_KIND)):
        both, rows = np.unique(one.release.astype(np.int64) * len(other.shares) + other.release, return_counts=True)
        first, second = np.divmod(both, len(other.shares))
        estimated = ((one.shares[first].T * rows) @ other.shares[second]).ravel()
        true = np.bincount(one.source.astype(np.int32) * other.shares.shape[1] + other.source, minlength=len(estimated))
        tables.append((true, estimated))
    return tables


def _bins(counts: Array) -> Array:
    """[cell]: its bin. Cell 0, which is NULL, has its own, as do all others unless there are too many."""
    present = counts[1:] > 0
    if present.sum() <= BINS:
        bins = (np.cumsum(present) - 1).clip(min=0)
    else:
        # Each bin is a run of cells with about the same number of rows.
        middles = (np.cumsum(counts[1:]) - counts[1:] / 2) / counts[1:].sum()
        bins = (middles * BINS).clip(max=BINS - 1)
    return np.append(0, bins + 1).astype(np.int8)


def _bin_quasi(axis: Axis, cells: Array, released: Column, labels: Labels) -> _Binned:
    counts = np.bincount(cells, minlength=axis.cells)
    bins, widths = _bins(counts), _widths(axis, counts)
    class_of_text = dict(zip(labels.text.tolist(), range(len(labels.text)), strict=True))
    examples = [class_of_text.get(text, 0) for text in [None, *released.values.tolist()]]
    first, last = axis.cells_within(*axis.enclose(*(side[examples] for side in axis.scale.restore(labels))))
    ends = np.append(0, np.cumsum(widths))
    edges = ends[np.searchsorted(bins, np.arange(bins[-1] + 2))]
    overlaps = np.diff(edges.clip(ends[first, None], ends[last + 1, None]), axis=1)
    return _Binned(bins[cells], released.codes + 1, overlaps / overlaps.sum(axis=1, keepdims=True))


def _widths(axis: Axis, counts: Array) -> Array:
    """[cell]: its part in an even spread. On a line that is the way to the next cell, which may lie across a gap."""
    widths, starts = np.ones(axis.cells), axis.spans[0, :, 0]
    if isinstance(axis.scale, Line):
        finite = np.flatnonzero((starts >= FIRST_POINT) & (starts < axis.scale.open_high))
        gaps = np.diff(axis.scale.position[starts[finite]])
        if gaps.any():
            widths[finite[:-1]] = gaps / gaps.mean()
            widths[finite[-1]] = np.median(widths[finite[:-1]])
    widths[NULL] = counts[NULL] > 0
    return widths.clip(min=1e-6)


def _bin_sensitive(source: Column, release: Column) -> _Binned:
    true, released, count = bin_values(source, release)
    return _Binned(true, released, np.eye(count))


def bin_values(source: Column, release: Column) -> tuple[Array, Array, int]:
    """For a column that is released unchanged: the bin of each source row and released row, and how many bins."""
    values = np.union1d(source.values, release.values)
    true, released = (np.append(np.searchsorted(values, each.values) + 1, 0)[each.codes] for each in (source, release))
    bins = _bins(np.bincount(true, minlength=len(values) + 1))
    return bins[true], bins[released], int(bins[-1]) + 1
