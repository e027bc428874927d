"""All that estimates may know of the source: counts that each cover k people or more, rounded to a multiple of k."""

from dataclasses import dataclass

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.rows import distinct_counts


@dataclass(frozen=True)
class Totals:
    """Pools of rows, finest first. A pool has the rows of one band that no finer pool has.

    Attributes:
        level: [pool]: the level of its band. At level 0 it is one value that k people or more share.
        start: [pool]: the first place of its band on the scale.
        end: [pool]: the last.
        rows: [pool]: its rows, rounded.
    """

    level: Array
    start: Array
    end: Array
    rows: Array


def round_totals(axis: Axis, cells: Array, people: Array | None, k: int) -> Totals:
    """Count the rows in `cells`, pooling each rare value with its neighbours in ever wider bands.

    The bands are the policy's, so their bounds say nothing of the values inside. Rows that fall short even at `*`
    are in no total. `people` has each row's person, where a person can have several rows.
    """
    unpooled = np.bincount(cells, minlength=axis.cells)
    pools = []
    for level in range(axis.height + 1):
        bands = axis.bands(level)
        rows = np.bincount(bands, unpooled).astype(np.int64)
        covered = rows
        if people is not None:
            waiting = unpooled[cells] > 0
            cells, people = cells[waiting], people[waiting]
            covered = distinct_counts(bands[cells], people, len(rows))
        large = covered >= k
        first_cells = np.searchsorted(bands, np.flatnonzero(large))
        start, end = axis.spans[level, first_cells].T
        pools.append([np.full(len(start), level), start, end, round_to_multiple(rows[large], k)])
        unpooled[large[bands]] = 0
    return Totals(*np.concatenate(pools, axis=1))


def round_to_multiple(counts: Array, k: int) -> Array:
    """The nearest multiple of k. A tie goes to the even one, so that sums of many counts do not lean high."""
    return np.rint(counts / k).astype(np.int64) * k
