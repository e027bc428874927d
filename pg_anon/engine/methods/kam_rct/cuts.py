"""Where to cut a set of points in two, so that near points stay together."""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import inner, int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import FAR, lesser

PAIRS = 128  # pairs of rows that measure how widely each term is spread


@non_allocating_kernel
def choose_cut(points: Points, rows: Array, wanted: int) -> tuple[int, float]:
    """The term that is most spread, or -1, and an edge with about `wanted` of the rows below it."""
    x, count = points.x, len(rows)
    best, widest = int64(-1), 0.0
    for term in range(x.shape[1]):
        spread, step = 0.0, count // (2 * PAIRS) + 1
        for place in range(0, count // 2, step):
            one, other = rows[place], rows[place + count // 2]
            spread += lesser(abs(x[one, term] - x[other, term]), points.cap[one, term])
        if spread > widest:
            best, widest = term, spread
    if best < 0:
        return best, FAR
    middle = _select(x, best, rows, wanted)
    below, through, above = 0, 0, FAR
    for row in rows:
        below, through = below + (x[row, best] < middle), through + (x[row, best] <= middle)
        above = lesser(above, x[row, best] if x[row, best] > middle else FAR)
    return best, middle if through == count or (below and wanted - below <= through - wanted) else above


@inner
def _select(x: Array, term: int, rows: Array, rank: int) -> float:
    """The value at a rank. Reorders the rows."""
    start, end = 0, len(rows)
    while True:
        pivot = x[rows[(start + end) // 2], term]
        below = start + partition(x, term, rows[start:end], pivot)
        if rank < below:
            end = below
        else:
            start = below + partition(x, term, rows[below:end], np.nextafter(pivot, FAR))
            if rank < start:
                return pivot


@inner
def partition(x: Array, term: int, rows: Array, edge: float) -> int:
    """Put the rows below an edge first, and count them."""
    below = 0
    for place in range(len(rows)):
        row = rows[place]
        rows[place], rows[below] = rows[below], row
        below += x[row, term] < edge
    return below
