"""Growing one class around a seed, from a list of near rows, by least added loss."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import float32, inlined, inner, int64
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.quotas import Quotas, admit, binds, wants
from pg_anon.engine.methods.kam_rct.vectors import FAR, VECTOR, ZERO, fill, greater, lesser, place_of_least
from pg_anon.engine.privacy.constraints import Constraints, shortfall

NO_PLACE = -1
LONG_LIST = 96  # from a longer list a class takes at once all the rows that add next to nothing to its cost:
ABOUT = 1e-5  # this share of it for each listed row, and at most a twentieth
OBJECTION = float32(2)  # more than any box costs


class Draft(NamedTuple):
    listed: Array  # [place]: a row that it may take
    x: Array  # [term, place]
    code: Array  # [quota, place]
    price: Array  # scratch [place]
    alone: Array  # [place]: the cost of a box over the seed and this row
    cost: Array  # [place]: the cost of the box with this row; FAR once it is taken
    rows: Array  # those that it has, the seed first
    low: Array  # [term]: its box
    high: Array
    first: Array  # places to take before any other


def new_draft(points: Points, quotas: Quotas) -> Draft:
    room, terms = len(points.x) + VECTOR, points.x.shape[1]
    listed, rows, first = np.empty((3, room), np.int32)
    (price, alone, cost), (low, high) = np.empty((3, room), np.float32), np.empty((2, terms), np.float32)
    x, code = np.zeros((terms, room), np.float32), np.zeros((len(quotas.slack), room), np.uint32)
    return Draft(listed, x, code, price, alone, cost, rows, low, high, first)


@inlined
def load(draft: Draft, points: Points, quotas: Quotas, seed: int, count: int) -> None:
    """Lay out the first `count` listed rows."""
    alone = draft.alone[: count + -count % VECTOR]
    fill(alone, FAR)
    for place in range(count):
        alone[place], x = FAR if draft.listed[place] == seed else ZERO, points.x[draft.listed[place]]
        for term in range(len(x)):
            draft.x[term, place] = x[term]
        for quota in range(len(draft.code)):
            draft.code[quota, place] = quotas.code[draft.listed[place], quota]
    for term in range(len(draft.low)):
        at, cap, x = points.x[seed, term], points.cap[seed, term], draft.x[term]
        for place in range(len(alone)):
            alone[place] += lesser(abs(x[place] - at), cap)
    draft.rows[0] = seed


@inlined
def grow(
    draft: Draft, points: Points, constraints: Constraints, quotas: Quotas, count: int, forced: int, lenient: bool
) -> tuple[int, float, int]:
    """Its size, its cost (FAR if the list cannot make it stand), and the place of the row that widened it most.

    It starts with `forced` rows from `first`. If lenient, it settles for a row that only some quotas want.
    The caller resets the quotas.
    """
    cost, listed, seed = draft.cost[: count + -count % VECTOR], draft.listed, draft.rows[0]
    for place in range(len(cost)):
        cost[place] = draft.alone[place]
    for term in range(len(draft.low)):
        draft.low[term] = draft.high[term] = points.x[seed, term]
    size, box, leap, longest = int64(1), ZERO, NO_PLACE, ZERO
    lacking, check = admit(quotas, seed, constraints.k), constraints.k
    while True:
        if size >= check and not lacking:
            if not quotas.fallible or not shortfall(constraints, draft.rows[:size]):
                return size, box, leap
            check = size + size // 32 + 1
        goal = max(constraints.k, size + 1)
        place = draft.first[size - 1] if size <= forced else place_of_least(cost)
        if place < count and _objections(quotas, listed[place], goal):
            place = _cheapest_wanted(draft, quotas, count, goal, lenient)
        if not 0 <= place < count or cost[place] >= FAR:
            return size, FAR, NO_PLACE
        if size > max(forced, 1) and cost[place] - box > longest:
            leap, longest = place, cost[place] - box
        before, limit = size, box * (1 + min(ABOUT * count, 0.05))
        in_bulk, cost[place] = count > LONG_LIST and size > forced and cost[place] <= limit, FAR
        draft.rows[size], size, lacking = listed[place], size + 1, admit(quotas, listed[place], goal)
        if in_bulk:
            goal = max(goal, check)
            for place in range(count):
                if cost[place] <= limit and size < goal and not _objections(quotas, listed[place], goal):
                    draft.rows[size], cost[place] = listed[place], FAR
                    size, lacking = size + 1, admit(quotas, listed[place], goal)
        box = _widen(draft, points, draft.rows[before:size], cost)


@inner
def _objections(quotas: Quotas, row: int, size: int) -> int:
    against = 0
    for quota in range(len(quotas.slack)):
        against += binds(quotas, quota) and not wants(quotas, quotas.code[row, quota], size)
    return against


@inner
def _cheapest_wanted(draft: Draft, quotas: Quotas, count: int, size: int, lenient: bool) -> int:
    """The place of the cheapest of the rows that the fewest quotas object to."""
    price, binding = draft.price[: count + -count % VECTOR], 0
    for place in range(len(price)):
        price[place] = draft.cost[place]
    for quota in range(len(quotas.slack)):
        if binds(quotas, quota):
            binding, codes = binding + 1, draft.code[quota]
            for place in range(count):
                price[place] += ZERO if wants(quotas, codes[place], size) else OBJECTION
    place = place_of_least(price)
    return place if price[place] < OBJECTION * (binding if lenient else 1) else NO_PLACE


@inner
def _widen(draft: Draft, points: Points, rows: Array, cost: Array) -> float:
    """Stretch the box over some rows, and give its cost."""
    box, caps = ZERO, points.cap[draft.rows[0]]
    for term in range(len(caps)):
        low, high, cap = draft.low[term], draft.high[term], caps[term]
        lower, higher = low, high
        for row in rows:
            lower, higher = lesser(lower, points.x[row, term]), greater(higher, points.x[row, term])
        box += lesser(higher - lower, cap)
        if (lower < low or higher > high) and high - low < cap:
            draft.low[term], draft.high[term], x = lower, higher, draft.x[term]
            for place in range(len(cost)):
                now = lesser(greater(x[place], higher) - lesser(x[place], lower), cap)
                cost[place] += now - lesser(greater(x[place], high) - lesser(x[place], low), cap)
    return box


@inner
def absorb(draft: Draft, count: int, size: int, box: float) -> int:
    """Take the listed rows that lie inside the box too, and give the new size."""
    for place in range(count):
        if draft.cost[place] < FAR and draft.cost[place] <= box * 1.00001:
            draft.rows[size], size = draft.listed[place], size + 1
    return size
