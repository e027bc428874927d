"""Finding the free rows near a row: leaves of a few rows each, laid out for vector instructions."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import float32, inlined, inner, int32, int64, non_allocating_kernel, uint64
from pg_anon.engine.methods.kam_rct.cuts import choose_cut, partition
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import FAR, ZERO, greater, lesser

LEAF = 64
RINGS = 4  # leaves are searched in so many rings, the nearest first


class Index(NamedTuple):
    slot: Array  # [row]: leaf * LEAF + its place there
    row: Array  # [leaf, place]
    x: Array  # [leaf, term, place]
    low: Array  # [term, leaf]: its box
    high: Array
    kind: Array  # [row, quota]: one bit, by which a search can ask for some sensitive values only
    free: Array  # [quota, leaf, place]: its kind, or 0 for a row that is taken
    kinds: Array  # [quota, leaf]: all that are free there
    visits: int  # leaves in one search, beyond the first few. With many columns, the nearest rows are then only near.
    bound: Array  # scratch [leaf], as is the next
    ahead: Array
    apart: Array  # scratch [place]
    distance: Array  # scratch [row]


def build_index(points: Points, kind: Array, visits: int) -> Index:
    order, slot = np.arange(len(kind), dtype=np.int32), np.empty(len(kind), np.int32)
    leaves = _cut_leaves(points, order, slot, np.empty(len(kind) + 1, np.int32))
    row: Array = np.repeat(
        order[np.searchsorted(slot[order], np.arange(leaves) * LEAF)], LEAF
    )  # gaps repeat the first row
    free: Array = np.zeros((kind.shape[1], leaves * LEAF), np.int32)
    row[slot], free[:, slot] = np.arange(len(slot)), kind.T
    row, free = row.reshape(leaves, LEAF), free.reshape(-1, leaves, LEAF)
    x = points.x.take(row, axis=0).transpose(0, 2, 1).copy()
    low, high, kinds = x.min(axis=2).T.copy(), x.max(axis=2).T.copy(), np.bitwise_or.reduce(free, axis=2)
    bound, apart, distance = (np.empty(size, np.float32) for size in (leaves, LEAF, len(kind) + 1))
    return Index(slot, row, x, low, high, kind, free, kinds, visits, bound, np.empty(leaves, np.int64), apart, distance)


@non_allocating_kernel
def _cut_leaves(points: Points, order: Array, slot: Array, ends: Array) -> int:
    """Give every row its slot, and count the leaves."""
    ends[0], depth, start, filled = len(order), 0, 0, 0
    while depth >= 0:
        rows = order[start : ends[depth]]
        if len(rows) > LEAF:
            half = (len(rows) + LEAF - 1) // LEAF // 2 * LEAF
            term, edge = choose_cut(points, rows, half)
            depth += 1
            ends[depth] = start + (partition(points.x, term, rows, edge) if term >= 0 else half)
            continue
        if filled % LEAF + len(rows) > LEAF:
            filled += -filled % LEAF
        for row in rows:
            slot[row], filled = filled, filled + 1
        start, depth = ends[depth], depth - 1
    return (filled + LEAF - 1) // LEAF


@inner
def remove(index: Index, rows: Array) -> None:
    for row in rows:
        leaf, place = index.slot[row] // LEAF, index.slot[row] % LEAF
        for quota in range(len(index.free)):
            free, kinds = index.free[quota, leaf], int32(0)
            free[place] = 0
            for other in range(len(free)):
                kinds = int32(kinds | free[other])
            index.kinds[quota, leaf] = kinds


@inlined
def nearest(
    index: Index, points: Points, seed: int, quota: int, wanted: int, most: int, listed: Array, start: int
) -> int:
    """Add up to `most` of the nearest free rows of the wanted kinds to the `start` rows listed, and count them."""
    free, found = index.free[quota], listed[start:]
    for row in listed[:start]:
        free[index.slot[row] // LEAF, index.slot[row] % LEAF] = 0
    bound, ahead, kinds, leaves = index.bound, index.ahead, index.kinds[quota], len(index.bound)
    at, caps = points.x[seed], points.cap[seed]
    for leaf in range(leaves):
        bound[leaf] = ZERO if kinds[leaf] & wanted else FAR
    for term in range(len(at)):
        x, cap, low, high = at[term], caps[term], index.low[term], index.high[term]
        for leaf in range(leaves):
            bound[leaf] += lesser(greater(greater(low[leaf] - x, x - high[leaf]), ZERO), cap)

    # The leaves beside the seed's give a first radius.
    count, radius, home, turn = int64(0), FAR, index.slot[seed] // LEAF, 0
    while radius == FAR and turn < 2 * leaves:
        leaf, turn = home ^ turn, turn + 1
        if leaf < leaves and bound[leaf] < FAR:
            count, bound[leaf] = _scan(index, at, caps, leaf, quota, wanted, radius, found, count), FAR
            if count > most:
                count, radius = _trim(index.distance[:count], found, most)

    waiting, visits = 0, index.visits + most // 8
    for leaf in range(leaves):
        ahead[waiting] = leaf
        waiting += bound[leaf] < radius
    for ring in range(1, RINGS + 1):
        edge, kept = radius * ring / RINGS, 0
        for leaf in ahead[:waiting]:
            if bound[leaf] >= edge:
                ahead[kept] = leaf
                kept += bound[leaf] < radius
            elif visits > 0 and bound[leaf] < radius:
                count, visits = _scan(index, at, caps, leaf, quota, wanted, radius, found, count), visits - 1
                if count > 2 * most:
                    count, radius = _trim(index.distance[:count], found, most)
        waiting = kept

    for row in listed[:start]:
        free[index.slot[row] // LEAF, index.slot[row] % LEAF] = index.kind[row, quota]
    return _trim(index.distance[:count], found, most)[0] if count > most else count


@inner
def _scan(
    index: Index, at: Array, caps: Array, leaf: int, quota: int, wanted: int, radius: float, found: Array, count: int
) -> int:
    """Add the leaf's wanted rows within the radius to those found, and give the new count."""
    apart, free, rows = index.apart, index.free[quota, leaf], index.row[leaf]
    for place in range(len(apart)):
        apart[place] = ZERO if free[place] & wanted else FAR
    for term in range(len(at)):
        seed, cap, x = at[term], caps[term], index.x[leaf, term]
        for place in range(len(apart)):
            apart[place] += lesser(abs(x[place] - seed), cap)
    end = uint64(count)
    if _count_below(apart, radius):
        for place in range(len(apart)):
            found[end], index.distance[end] = rows[place], apart[place]
            end += uint64(apart[place] < radius)
    return int64(end)


@inner
def _trim(distance: Array, found: Array, most: int) -> tuple[int, float]:
    """Keep the nearest rows found, `most` or a few less: their count, and a radius that better rows lie within."""
    inside, outside, within = ZERO, ZERO, 0
    for place in range(len(distance)):
        outside = greater(outside, distance[place])
    for _ in range(20):
        middle = float32(0.5) * (inside + outside)
        below = _count_below(distance, middle)
        if below > most:
            outside = middle
        else:
            inside, within = middle, below
            if 8 * below >= 7 * most:
                outside = middle
                break
    kept, ties = uint64(0), most - within
    for place in range(len(distance)):
        apart = distance[place]
        tied = (apart >= inside) & (apart <= outside) & (ties > 0)
        found[kept], distance[kept] = found[place], apart
        kept, ties = kept + uint64((apart < inside) | tied), ties - tied
    return int64(kept), inside


@inner
def _count_below(values: Array, edge: float) -> int:
    count = int32(0)
    for place in range(len(values)):
        count = int32(count + int32(values[place] < edge))
    return count
