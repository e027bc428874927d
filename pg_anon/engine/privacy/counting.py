"""Counting the codes of a few rows."""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import allocating_inner, inner


@allocating_inner
def tally(codes: Array, rows: Array) -> tuple[Array, Array]:
    """The distinct codes of some rows, in rising order and without -1, and how often each occurs."""
    found = np.empty(len(rows), np.int32)
    size = highest = 0
    for row in rows:
        if codes[row] >= 0:
            found[size] = codes[row]
            size += 1
            highest = max(highest, codes[row])

    counts = np.zeros(size, np.int64)
    distinct = 0
    if highest < size:  # Every code has a place in `counts`, so no sort is needed.
        for index in range(size):
            counts[found[index]] += 1
        for code in range(highest + 1):
            if counts[code]:
                found[distinct] = code
                counts[distinct] = counts[code]
                distinct += 1
    else:
        sort_codes(found[:size])
        for index in range(size):
            if not distinct or found[index] != found[distinct - 1]:
                found[distinct] = found[index]
                distinct += 1
            counts[distinct - 1] += 1
    return found[:distinct], counts[:distinct]


@inner
def sort_codes(codes: Array) -> None:
    """Shell sort, because numba's own sort is slow both to compile and on the few codes of a class."""
    gap = 1
    while gap * 9 < len(codes):
        gap = gap * 3 + 1
    while gap:
        for index in range(gap, len(codes)):
            code = codes[index]
            place = index
            while place >= gap and codes[place - gap] > code:
                codes[place] = codes[place - gap]
                place -= gap
            codes[place] = code
        gap //= 3
