"""Finding the free rows near a row: leaves of a few rows each, laid out for vector instructions."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import float32, inlined, inner, int32, int64, non_allocating_kernel, uint64
from pg_anon.engine.methods.kam_rct.cuts import choose_cut, partition
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import FAR, ZERO, greater, lesser

LEAF = 64  # rows
RINGS = 4  # Leaves are searched in so many rings around the seed, the nearest first.
BISECTIONS = 20  # the most steps in a search for a radius


class Index(NamedTuple):
    """The leaves of a k-d tree. The tree itself is not kept, since a scan of the leaves' boxes is faster."""

    slot: Array  # [row]: leaf * LEAF + its place there
    row: Array  # [leaf, place]
    x: Array  # [leaf, term, place]
    low: Array  # [term, leaf]: its box
    high: Array
    kind: Array  # [row, quota]: one bit, by which a search can ask for some sensitive values only
    free: Array  # [quota, leaf, place]: its kind, or 0 for a row that is taken
    kinds: Array  # [quota, leaf]: all the kinds that are free there
    visits: int  # the most leaves in one search, after the first few. With many columns it may miss the nearest rows.
    bound: Array  # scratch [leaf]: no row there is nearer to the seed
    ahead: Array  # scratch [leaf]: the leaves that are still to be searched
    apart: Array  # scratch [place]: each row's distance from the seed, in one leaf
    distance: Array  # scratch [row]: that of each row found


def build_index(points: Points, kind: Array, visits: int) -> Index:
    """Index a block's rows, all of them free. `kind` and `visits` are as in `Index`."""
    rows, quotas = kind.shape
    order = np.arange(rows, dtype=np.int32)
    slot = np.empty(rows, np.int32)
    leaves = _cut_leaves(points, order, slot, np.empty(rows + 1, np.int32))

    # An empty place repeats its leaf's first row, so that it does not widen the box, and is never free.
    first_rows = order[np.searchsorted(slot[order], np.arange(leaves) * LEAF)]
    row: Array = np.repeat(first_rows, LEAF)
    row[slot] = np.arange(rows)
    row = row.reshape(leaves, LEAF)
    free: Array = np.zeros((quotas, leaves * LEAF), np.int32)
    free[:, slot] = kind.T
    free = free.reshape(quotas, leaves, LEAF)
    x = points.x.take(row, axis=0).transpose(0, 2, 1).copy()
    return Index(
        slot=slot,
        row=row,
        x=x,
        low=x.min(axis=2).T.copy(),
        high=x.max(axis=2).T.copy(),
        kind=kind,
        free=free,
        kinds=np.bitwise_or.reduce(free, axis=2),
        visits=visits,
        bound=np.empty(leaves, np.float32),
        ahead=np.empty(leaves, np.int64),
        apart=np.empty(LEAF, np.float32),
        distance=np.empty(rows + 1, np.float32),
    )


@non_allocating_kernel
def _cut_leaves(points: Points, order: Array, slot: Array, ends: Array) -> int:
    """Give every row its slot, and count the leaves. `ends` is the stack of a depth-first walk over `order`."""
    ends[0] = len(order)
    depth = start = filled = 0
    while depth >= 0:
        rows = order[start : ends[depth]]
        if len(rows) > LEAF:
            half = (len(rows) + LEAF - 1) // LEAF // 2 * LEAF
            term, edge = choose_cut(points, rows, half)
            depth += 1
            ends[depth] = start + (partition(points.x, term, rows, edge) if term >= 0 else half)
            continue
        if filled % LEAF + len(rows) > LEAF:
            filled += -filled % LEAF  # Small parts share a leaf, but none is spread over two.
        for row in rows:
            slot[row] = filled
            filled += 1
        start = ends[depth]
        depth -= 1
    return (filled + LEAF - 1) // LEAF


@inner
def remove(index: Index, rows: Array) -> None:
    """Mark some rows as taken."""
    for row in rows:
        leaf, place = index.slot[row] // LEAF, index.slot[row] % LEAF
        for quota in range(len(index.free)):
            free = index.free[quota, leaf]
            free[place] = 0
            kinds = int32(0)
            for other in range(len(free)):
                kinds = int32(kinds | free[other])
            index.kinds[quota, leaf] = kinds


@inlined
def nearest(
    index: Index, points: Points, seed: int, quota: int, wanted: int, most: int, listed: Array, start: int
) -> int:
    """Add up to `most` of the nearest free rows of the wanted kinds to the `start` rows listed, and count them."""
    free = index.free[quota]
    found = listed[start:]
    for row in listed[:start]:  # The rows that are already listed count as taken until the search ends.
        free[index.slot[row] // LEAF, index.slot[row] % LEAF] = 0

    bound, ahead = index.bound, index.ahead
    kinds = index.kinds[quota]
    leaves = len(bound)
    at, caps = points.x[seed], points.cap[seed]
    for leaf in range(leaves):
        bound[leaf] = ZERO if kinds[leaf] & wanted else FAR
    for term in range(len(at)):
        x, cap = at[term], caps[term]
        low, high = index.low[term], index.high[term]
        for leaf in range(leaves):
            bound[leaf] += lesser(greater(greater(low[leaf] - x, x - high[leaf]), ZERO), cap)

    # The leaves beside the seed's give a first radius. XOR visits them in about their order of kinship in the tree.
    count = int64(0)
    radius = FAR
    home = index.slot[seed] // LEAF
    turn = 0
    while radius == FAR and turn < 2 * leaves:
        leaf = home ^ turn
        turn += 1
        if leaf < leaves and bound[leaf] < FAR:
            count = _scan(index, at, caps, leaf, quota, wanted, radius, found, count)
            bound[leaf] = FAR
            if count > most:
                count, radius = _trim(index.distance[:count], found, most)

    # Here and below, a list is filtered by writing every item and advancing only past those to keep. That has no
    # branch to mispredict.
    waiting = 0
    for leaf in range(leaves):
        ahead[waiting] = leaf
        waiting += bound[leaf] < radius
    visits = index.visits + most // 8
    for ring in range(1, RINGS + 1):
        edge = radius * ring / RINGS
        kept = 0
        for leaf in ahead[:waiting]:
            if bound[leaf] >= edge:
                ahead[kept] = leaf
                kept += bound[leaf] < radius
            elif visits > 0 and bound[leaf] < radius:
                count = _scan(index, at, caps, leaf, quota, wanted, radius, found, count)
                visits -= 1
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
    apart = index.apart
    free, rows = index.free[quota, leaf], index.row[leaf]
    for place in range(len(apart)):
        apart[place] = ZERO if free[place] & wanted else FAR
    for term in range(len(at)):
        seed, cap = at[term], caps[term]
        x = index.x[leaf, term]
        for place in range(len(apart)):
            apart[place] += lesser(abs(x[place] - seed), cap)
    end = uint64(count)  # An unsigned index needs no check for a negative one.
    if _count_below(apart, radius):
        for place in range(len(apart)):
            found[end], index.distance[end] = rows[place], apart[place]
            end += uint64(apart[place] < radius)
    return int64(end)


@inner
def _trim(distance: Array, found: Array, most: int) -> tuple[int, float]:
    """Keep the nearest rows found, `most` or a few less: their count, and a radius that better rows lie within."""
    # Bisection finds a radius, `inside`, with nearly `most` rows within it. Rows up to `outside` fill up the rest.
    inside = outside = ZERO
    within = 0
    for place in range(len(distance)):
        outside = greater(outside, distance[place])
    for _ in range(BISECTIONS):
        middle = float32(0.5) * (inside + outside)
        below = _count_below(distance, middle)
        if below > most:
            outside = middle
        else:
            inside, within = middle, below
            if 8 * below >= 7 * most:
                outside = middle
                break
    kept = uint64(0)
    ties = most - within
    for place in range(len(distance)):
        apart = distance[place]
        tied = (apart >= inside) & (apart <= outside) & (ties > 0)
        found[kept], distance[kept] = found[place], apart
        kept += uint64((apart < inside) | tied)
        ties -= tied
    return int64(kept), inside


@inner
def _count_below(values: Array, edge: float) -> int:
    count = int32(0)
    for place in range(len(values)):
        count = int32(count + int32(values[place] < edge))
    return count
