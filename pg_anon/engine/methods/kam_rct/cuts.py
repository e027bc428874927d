"""Where to cut a set of points in two, so that near points stay together."""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import inner, int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import INFINITY, lesser

PAIRS = 128  # So many pairs of rows measure how widely each term is spread.


@non_allocating_kernel
def choose_cut(points: Points, rows: Array, wanted: int) -> tuple[int, float]:
    """The term that is most spread, or -1, and an edge with about `wanted` of the rows below it. Reorders the rows."""
    x = points.x
    count = len(rows)
    best, widest = int64(-1), 0.0
    for term in range(x.shape[1]):
        spread = 0.0
        for place in range(0, count // 2, count // (2 * PAIRS) + 1):
            one, other = rows[place], rows[place + count // 2]
            spread += lesser(abs(x[one, term] - x[other, term]), points.cap[one, term])
        if spread > widest:
            best, widest = term, spread
    if best < 0:
        return best, INFINITY

    # Equal values stay on one side, so the edge is either the value at the wanted rank or the next higher one.
    middle = _select(x, best, rows, wanted)
    below, up_to = 0, 0
    next_value = INFINITY
    for row in rows:
        below += x[row, best] < middle
        up_to += x[row, best] <= middle
        next_value = lesser(next_value, x[row, best] if x[row, best] > middle else INFINITY)
    if up_to == count or (below and wanted - below <= up_to - wanted):
        return best, middle
    return best, next_value


@inner
def _select(x: Array, term: int, rows: Array, rank: int) -> float:
    """The value at a rank, by quickselect. Reorders the rows."""
    start, end = 0, len(rows)
    while True:
        pivot = x[rows[(start + end) // 2], term]
        below = start + partition(x, term, rows[start:end], pivot)
        if rank < below:
            end = below
        else:
            start = below + partition(x, term, rows[below:end], np.nextafter(pivot, INFINITY))
            if rank < start:
                return pivot


@inner
def partition(x: Array, term: int, rows: Array, edge: float) -> int:
    """Put the rows below an edge first, and count them."""
    below = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[below] = rows[below], row
        below += x[row, term] < edge  # A branch here would be mispredicted half of the time.
    return below
