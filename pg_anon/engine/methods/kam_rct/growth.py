"""Growing the classes of one block: a candidate around each seed row, and the cheapest candidate first."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.executor import stop_if_cancelled
from pg_anon.engine.jit import float32, inlined, inner, int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.candidate import NO_PLACE, Candidate, absorb, grow, load, new_candidate
from pg_anon.engine.methods.kam_rct.index import Index, build_index, nearest, remove
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.quotas import (
    ANY_KIND,
    Quotas,
    build_quotas,
    may_seed,
    reset,
    row_kinds,
    seed_rounds,
    use_up,
    wanted_kinds,
)
from pg_anon.engine.methods.kam_rct.vectors import FAR, ZERO, greater, lesser
from pg_anon.engine.privacy.constraints import Constraints, shortfall

LEAST_PRICE = float32(1e-30)  # 0 is the price of a seed that was never tried.
JUST_BEHIND = float32(1.0001)  # A row that shares a seed's price gets its turn after that seed.
OUTLIER_SLOPE = float32(2.5)  # See `_share_price`.
STRICT_SEARCHES = 3  # After so many searches, a candidate takes rows that only some quotas want.
LONGEST_LIST = 64  # times the first list
WORK_PER_CALL = 1_000_000  # Python cannot interrupt a kernel, so it returns after pricing about so many terms.


class Growth(NamedTuple):
    listed: int  # the rows listed around a seed at first
    visits: int  # the leaves of the index that a search for them looks in
    attempts: int  # how often a class is grown from one list
    shared: float  # This share of a candidate's rows take its price, instead of growing a candidate of their own.
    tolerance: float  # A candidate is accepted if it costs at most so many times the price that its seed had.


class Queue(NamedTuple):
    """The seeds, in a heap with the lowest key on top."""

    seeds: Array  # [place]
    keys: Array  # [place]: the seed's price when it was last moved in the heap
    price: Array  # [row]: the cost of the last candidate that it had or shared, or FAR if it can have none


def grow_block(points: Points, constraints: Constraints, growth: Growth, share: float) -> Array:
    """Each row's class, or NO_CLASS.

    Args:
        points: The block's rows.
        constraints: What every class must satisfy.
        growth: How hard to search.
        share: It stops when this share of the rows have a class.
    """
    rows = len(points.x)
    quotas = build_quotas(constraints)
    index = build_index(points, row_kinds(quotas), growth.visits)
    candidate = new_candidate(points, quotas)
    classes = np.full(rows, NO_CLASS, np.int32)
    best = np.empty(rows, np.int32)
    count, free = 0, rows
    for seeds in seed_rounds(quotas, constraints):
        seeds = seeds[classes[seeds] == NO_CLASS]
        seeds = seeds[np.argsort(index.slot[seeds])]  # Near seeds follow each other, and so read the same leaves.
        queue = Queue(seeds, keys=np.zeros(rows, np.float32), price=np.zeros(rows, np.float32))
        waiting = place = len(seeds)
        while waiting:
            stop_if_cancelled()
            position = waiting, place, count, free
            waiting, place, count, free = _accept(
                points, constraints, quotas, index, candidate, growth, queue, best, share, classes, position
            )
    return classes


@non_allocating_kernel
def _accept(
    points: Points,
    constraints: Constraints,
    quotas: Quotas,
    index: Index,
    candidate: Candidate,
    growth: Growth,
    queue: Queue,
    best: Array,
    share: float,
    classes: Array,
    position: tuple[int, int, int, int],
) -> tuple[int, int, int, int]:
    """Accept candidates, the cheapest first, for a fraction of a second.

    A price is out of date once another class has taken one of the candidate's rows, but it seldom falls. So only the
    seed on top of the heap grows a new candidate, which is accepted if it is still about as cheap.

    Returns:
        The position from which to go on: the seeds that wait, which is 0 once the work is done; the last place in
        the heap that was priced; the classes so far; and the rows that have none.
    """
    seeds, keys, price = queue
    waiting, place, count, free = position
    work = 0
    while waiting and free > (1 - share) * len(classes):
        if work > WORK_PER_CALL:
            return waiting, place, count, free
        # At first each seed is priced in turn, from the end, which builds the heap. From then on `place` is the top.
        place = max(place - 1, 0)
        on_top = place == 0
        seed = seeds[place]
        if on_top and (classes[seed] != NO_CLASS or price[seed] == FAR or not may_seed(quotas, seed)):
            waiting -= 1
            seeds[0], keys[0] = seeds[waiting], keys[waiting]
        elif price[seed] > keys[place]:
            keys[place] = price[seed]
        else:
            needed, size, cost = _best_candidate(points, constraints, quotas, index, candidate, growth, seed, best)
            work += (growth.listed + needed * needed) * (points.x.shape[1] + 1)
            if on_top and cost <= keys[place] * growth.tolerance:
                for row in best[:size]:
                    classes[row] = count
                count += 1
                free -= size
                remove(index, best[:size])
                use_up(quotas, best[:size], free)
                continue
            keys[place] = price[seed] = greater(cost, LEAST_PRICE)
            _share_price(points, price, best[:size], needed, growth.shared)
        _sift_down(seeds, keys, place, waiting)
    return 0, place, count, free


@inlined
def _best_candidate(
    points: Points,
    constraints: Constraints,
    quotas: Quotas,
    index: Index,
    candidate: Candidate,
    growth: Growth,
    seed: int,
    best: Array,
) -> tuple[int, int, float]:
    """Put the rows of the seed's best candidate in `best`.

    Greedy growth takes many small steps that one long step would have spared, so each further attempt starts
    with the longest step of the one before. A list that is not enough is extended by rows that a quota asks for.

    Returns:
        How many rows it needs; its size with the other rows inside its box; and its cost. If no candidate satisfies
        the requirement the cost is FAR, and `best` has all the listed rows: as seeds they would fare no better.
    """
    count = int64(0)
    to_list = growth.listed
    quota, wanted = int64(0), int64(ANY_KIND)
    searches = 0
    forced = int64(0)
    needed, size, best_cost = 0, 0, FAR
    while True:
        if not forced:
            found = nearest(index, points, seed, quota, wanted, to_list, candidate.listed, count)
            count += found
            searches = searches + 1 if found else max(searches, STRICT_SEARCHES) + 1
            load(candidate, points, quotas, seed, count)
        lenient = searches > STRICT_SEARCHES
        grown, cost, widest_place = grow(candidate, points, constraints, quotas, count, forced, lenient)
        list_is_short = cost == FAR and not forced
        if list_is_short:
            # The quotas take turns at saying which rows to look for.
            wanted = 0
            for _ in range(len(quotas.slack)):
                if not wanted:
                    quota = (quota + 1) % len(quotas.slack)
                    wanted = wanted_kinds(quotas, candidate.rows[:grown], quota, max(constraints.k, grown + 1))
        reset(quotas, candidate.rows[:grown])

        if cost < best_cost or not forced:
            needed, best_cost = grown, cost
            size = absorb(candidate, count, grown, cost)
            # Where more rows can break the requirement, half of the absorbed ones go back until it holds.
            while quotas.fallible and cost < FAR and size > grown and shortfall(constraints, candidate.rows[:size]):
                size = (size + grown) // 2
            for rank in range(size):
                best[rank] = candidate.rows[rank]

        if list_is_short and found and wanted and count < LONGEST_LIST * growth.listed:
            to_list = max(to_list, count)
        elif widest_place != NO_PLACE and forced + 1 < growth.attempts:
            candidate.first[forced] = widest_place
            forced += 1
        else:
            return needed, size, best_cost


@inner
def _share_price(points: Points, price: Array, rows: Array, needed: int, shared: float) -> None:
    """Pass the price of a candidate's seed, its first row, to some of the others, which spares growing theirs now.

    A seed far from the others is an outlier, whose price says little of theirs. So the price that a row takes falls
    to 0 as its distance from the seed nears the cost of the whole box.
    """
    seed = rows[0]
    for rank in range(1, len(rows)):
        row = rows[rank]
        apart = _distance(points, seed, row)
        # The share is taken of the needed rows and of the absorbed rows alike.
        takes = rank <= shared * needed or needed <= rank < needed + shared * (len(rows) - needed)
        if price[seed] == FAR:
            price[row] = FAR
        elif takes or not apart:
            taken = lesser(price[seed] * JUST_BEHIND, OUTLIER_SLOPE * (price[seed] - apart))
            price[row] = greater(price[row], taken)


@inner
def _distance(points: Points, one: int, other: int) -> float:
    distance = ZERO
    for term in range(points.x.shape[1]):
        distance += lesser(abs(points.x[one, term] - points.x[other, term]), points.cap[one, term])
    return distance


@inner
def _sift_down(seeds: Array, keys: Array, place: int, count: int) -> None:
    """Restore the heap below a place whose key has risen."""
    seed, key = seeds[place], keys[place]
    while 2 * place + 1 < count:
        child = 2 * place + 1
        if child + 1 < count and keys[child + 1] < keys[child]:
            child += 1
        if keys[child] >= key:
            break
        seeds[place], keys[place] = seeds[child], keys[child]
        place = child
    seeds[place], keys[place] = seed, key
