"""Cheapest candidate first, within one block."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.jit import float32, inlined, inner, int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.draft import NO_PLACE, Draft, absorb, grow, load, new_draft
from pg_anon.engine.methods.kam_rct.index import Index, build_index, nearest, remove
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.quotas import (
    ANY_KIND,
    Quotas,
    build_quotas,
    may_seed,
    possible_seeds,
    reset,
    row_kinds,
    use_up,
    wanted_kinds,
)
from pg_anon.engine.methods.kam_rct.vectors import FAR, greater
from pg_anon.engine.privacy.constraints import Constraints

LEAST_PRICE = float32(1e-30)  # 0 is the price of a seed that was never tried
BEHIND = float32(1.0001)
STRICT_SEARCHES = 3  # after these, a candidate settles for rows that only some quotas want


class Growth(NamedTuple):
    neighbours: int  # the rows listed around a seed at first
    visits: int  # the leaves of the index that a search for them looks in
    attempts: int  # to grow a class from one list
    shared: float  # this share of a candidate's rows take its price instead of growing one of their own
    tolerance: float  # a candidate is accepted if it costs at most so many times the price that it had


def grow_block(points: Points, constraints: Constraints, growth: Growth, share: float) -> Array:
    """Each row's class, or NO_CLASS. Stops when a share of the rows have one."""
    quotas = build_quotas(constraints)
    index, seeds = build_index(points, row_kinds(quotas), growth.visits), possible_seeds(quotas)
    seeds = seeds[np.argsort(index.slot[seeds])]
    keys, price = np.zeros((2, len(points.x)), np.float32)
    classes, best = np.full((2, len(points.x)), NO_CLASS, np.int32)
    _accept(
        points, constraints, quotas, index, new_draft(points, quotas), growth, seeds, keys, price, best, share, classes
    )
    return classes


@non_allocating_kernel
def _accept(
    points: Points,
    constraints: Constraints,
    quotas: Quotas,
    index: Index,
    draft: Draft,
    growth: Growth,
    seeds: Array,
    keys: Array,
    price: Array,
    best: Array,
    share: float,
    classes: Array,
) -> None:
    """Seeds wait in a heap by the price of their last candidate, and grow a new one when they reach the top."""
    waiting, place, count, free = len(seeds), len(seeds), 0, len(classes)
    while waiting and free > (1 - share) * len(classes):
        place -= place > 0  # first each seed in turn, from the end, which builds the heap
        seed = seeds[place]
        if not place and (classes[seed] != NO_CLASS or price[seed] == FAR or not may_seed(quotas, seed)):
            waiting -= 1
            seeds[0], keys[0] = seeds[waiting], keys[waiting]
        elif price[seed] > keys[place]:
            keys[place] = price[seed]
        else:
            size, whole, cost = _candidate(points, constraints, quotas, index, draft, growth, seed, best)
            if cost <= keys[place] * growth.tolerance and not place:
                for row in best[:whole]:
                    classes[row] = count
                remove(index, best[:whole])
                count, free = count + 1, free - whole
                use_up(quotas, best[:whole], free)
                continue
            keys[place] = price[seed] = greater(cost, LEAST_PRICE)
            for rank in range(1, whole):
                picked = rank <= growth.shared * size or size <= rank < size + growth.shared * (whole - size)
                if picked or cost == FAR or _coincide(points, seed, best[rank]):
                    price[best[rank]] = greater(price[best[rank]], price[seed] * BEHIND if cost < FAR else FAR)
        _sink(seeds, keys, place, waiting)


@inlined
def _candidate(
    points: Points,
    constraints: Constraints,
    quotas: Quotas,
    index: Index,
    draft: Draft,
    growth: Growth,
    seed: int,
    best: Array,
) -> tuple[int, int, float]:
    """Put the seed's class in `best`: the rows that it needs, those with the rows inside its box, and its cost.

    Greedy growth takes many small steps that one long step would have spared, so each further attempt starts
    with the longest step of the one before. A list that is not enough is extended by rows that a quota asks for.
    Where no class stands the cost is FAR, and `best` has all the listed rows: as seeds they would fare no better.
    """
    count, most, quota, wanted = int64(0), growth.neighbours, int64(0), int64(ANY_KIND)
    searches, forced, size, whole, least = 0, int64(0), 0, 0, FAR
    while True:
        if not forced:
            found = nearest(index, points, seed, quota, wanted, most, draft.listed, count)
            count, searches = count + found, searches + 1 if found else max(searches, STRICT_SEARCHES) + 1
            load(draft, points, quotas, seed, count)
        grown, cost, leap = grow(draft, points, constraints, quotas, count, forced, searches > STRICT_SEARCHES)
        if cost == FAR and not forced:
            wanted = 0
            for _ in range(len(quotas.slack)):
                if not wanted:
                    quota = (quota + 1) % len(quotas.slack)
                    wanted = wanted_kinds(quotas, draft.rows[:grown], quota, max(constraints.k, grown + 1))
        reset(quotas, draft.rows[:grown])
        if cost < least or not forced:
            size, least = grown, cost
            whole = grown if quotas.fallible and cost < FAR else absorb(draft, count, grown, cost)
            for rank in range(whole):
                best[rank] = draft.rows[rank]
        if cost == FAR and not forced and found and wanted and count < 64 * growth.neighbours:
            most = max(most, count)
        elif leap != NO_PLACE and forced + 1 < growth.attempts:
            draft.first[forced], forced = leap, forced + 1
        else:
            return size, whole, least


@inner
def _coincide(points: Points, one: int, other: int) -> bool:
    for term in range(points.x.shape[1]):  # noqa: SIM110
        if points.x[one, term] != points.x[other, term]:
            return False
    return True


@inner
def _sink(seeds: Array, keys: Array, place: int, count: int) -> None:
    seed, key = seeds[place], keys[place]
    while 2 * place + 1 < count:
        child = 2 * place + 1
        child += child + 1 < count and keys[child + 1] < keys[child]
        if keys[child] >= key:
            break
        seeds[place], keys[place], place = seeds[child], keys[child], child
    seeds[place], keys[place] = seed, key
