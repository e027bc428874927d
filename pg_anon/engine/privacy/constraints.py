"""The privacy models as kernels see them. The SQL checks share none of this, on purpose."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import allocating_inner, inner, kernel

DISTINCT, ENTROPY, RECURSIVE, FREQUENCY = range(4)
MODELS = {"distinct": DISTINCT, "entropy": ENTROPY, "recursive": RECURSIVE, "frequency": FREQUENCY}
NO_T = 2.0
ROUNDING = 1e-11  # less than SQL allows, so that what passes here passes there


class Constraints(NamedTuple):
    """What every class must have. In person, band and value, -1 is NULL or missing and counts for nothing."""

    k: int
    person: Array  # int32 [row]; empty where rows count as people
    band: Array  # int32 [row, sensitive column]: what counts toward l
    model: Array  # [sensitive column], as are l, c, t and ordered
    l: Array
    c: Array
    t: Array  # NO_T where there is none
    ordered: Array
    value: Array  # int32 [row, sensitive column]: its rank among the released values; no rows where no column has a t
    first: Array  # [sensitive column + 1]: where its ranks start in below and area, which have one entry to spare
    below: Array  # [rank]: the share of released rows with a lower rank
    area: Array  # [rank]: the sum of the shares up to and including each lower rank


@allocating_inner
def tally(codes: Array, rows: Array) -> tuple[Array, Array]:
    """The distinct codes of some rows, in order and without -1, and how often each occurs."""
    found, size, top = np.empty(len(rows), np.int32), 0, 0
    for row in rows:
        if codes[row] >= 0:
            found[size], size, top = codes[row], size + 1, max(top, codes[row])
    counts, distinct = np.zeros(size, np.int64), 0
    if top < size:
        for index in range(size):
            counts[found[index]] += 1
        for code in range(top + 1):
            if counts[code]:
                found[distinct], counts[distinct], distinct = code, counts[code], distinct + 1
        return found[:distinct], counts[:distinct]
    sort_codes(found[:size])
    for index in range(size):
        if not distinct or found[index] != found[distinct - 1]:
            found[distinct], distinct = found[index], distinct + 1
        counts[distinct - 1] += 1
    return found[:distinct], counts[:distinct]


@inner
def sort_codes(codes: Array) -> None:
    """Shell sort: numba's own sort is slow both to compile and on the few codes of a class."""
    gap = 1
    while gap * 9 < len(codes):
        gap = gap * 3 + 1
    while gap:
        for index in range(gap, len(codes)):
            code, place = codes[index], index
            while place >= gap and codes[place - gap] > code:
                codes[place], place = codes[place - gap], place - gap
            codes[place] = code
        gap //= 3


@kernel
def is_diverse(counts: Array, model: int, l: int, c: float) -> bool:
    """Do these counts, all above 0, meet one of the l-diversity models?"""
    return diversity_gap(counts, model, l, c) == 0


@allocating_inner
def diversity_gap(counts: Array, model: int, l: int, c: float) -> float:
    """0 if they do, and else about how many rows of other values they lack."""
    missing = float(max(l - len(counts), 0))
    if l == 1 or model == DISTINCT:
        return missing if l > 1 else 0.0
    total, top = 0, 0
    for count in counts:
        total, top = total + count, max(top, count)
    if model == FREQUENCY or total == 0:
        return max(missing, float(top * l - total))
    if model == ENTROPY:
        weighted = 0.0
        for count in counts:
            weighted += count * np.log(count)
        entropy = np.log(total) - weighted / total
        return missing if entropy >= np.log(l) - ROUNDING else max(missing, total * (np.log(l) - entropy))
    rising, tail = np.empty(len(counts), np.int32), 0
    for index in range(len(counts)):
        rising[index] = counts[index]
    sort_codes(rising)
    for index in range(len(counts) - l + 1):
        tail += rising[index]
    return missing if top < c * tail else max(missing, top / c - tail + 0.5)


@kernel
def distance(constraints: Constraints, column: int, ranks: Array, counts: Array) -> float:
    """The earth mover's distance from a tally to the released table."""
    first, size = constraints.first[column], constraints.first[column + 1] - constraints.first[column] - 1
    below, area, total, moved = constraints.below[first:], constraints.area[first:], 0, 0.0
    for count in counts:
        total += count
    if total == 0:
        return 1.0
    if not constraints.ordered[column]:
        for index in range(len(ranks)):
            moved += max(counts[index] / total - (below[ranks[index] + 1] - below[ranks[index]]), 0.0)
        return moved
    # Between two of the class's values its cumulative share is flat, and the table's crosses it at most once.
    start, seen = 0, 0
    for index in range(len(ranks) + 1):
        end, share = (ranks[index] if index < len(ranks) else size), seen / total
        cross, beyond = start, end
        while cross < beyond:
            middle = (cross + beyond) // 2
            cross, beyond = (middle + 1, beyond) if below[middle + 1] <= share else (cross, middle)
        moved += share * (2 * cross - start - end) + area[start] + area[end] - 2 * area[cross]
        start, seen = end, seen + (counts[index] if index < len(ranks) else 0)
    return moved / max(size - 1, 1)


@allocating_inner
def shortfall(constraints: Constraints, rows: Array) -> float:
    """0 if these rows (int32) would stand as a class, and else about how many more they need."""
    person = constraints.person[::1]  # typed like a column, so that `tally` is compiled once
    lack = float(max(constraints.k - (len(tally(person, rows)[0]) if len(person) else len(rows)), 0))
    for column in range(len(constraints.l)):
        if constraints.l[column] > 1:
            counts = tally(constraints.band[:, column], rows)[1]
            lack += diversity_gap(counts, constraints.model[column], constraints.l[column], constraints.c[column])
        if constraints.t[column] != NO_T:
            ranks, counts = tally(constraints.value[:, column], rows)
            apart = distance(constraints, column, ranks, counts)
            if apart > constraints.t[column] + ROUNDING:
                lack += len(rows) * (apart - constraints.t[column])
    return lack


@kernel
def shortfalls(constraints: Constraints, rows: Array, starts: Array) -> Array:
    lack = np.empty(len(starts) - 1)
    for group in range(len(lack)):
        lack[group] = shortfall(constraints, rows[starts[group] : starts[group + 1]])
    return lack


def each_meets(constraints: Constraints, rows: Array, starts: Array) -> Array:
    return shortfalls(constraints, rows, starts) == 0
