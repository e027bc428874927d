"""Growing one candidate class around a seed row, from a list of near rows, by least added loss."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import float32, inlined, inner, int64
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.quotas import Quotas, admit, binds, wants
from pg_anon.engine.methods.kam_rct.vectors import FAR, VECTOR, ZERO, fill, greater, lesser, place_of_least
from pg_anon.engine.privacy.constraints import Constraints, shortfall

NO_PLACE = -1
LONG_LIST = 96  # From a longer list, a class takes at once all the rows that add next to nothing to its cost.
NEGLIGIBLE = 1e-5  # Next to nothing is this share of the cost for each listed row,
MOST_NEGLIGIBLE = 0.05  # and at most this share.
OBJECTION = float32(2)  # This is more than any box costs.
SAME_COST = 1.00001  # Costs within this ratio differ only by rounding.


class Candidate(NamedTuple):
    """A growing class. A place is a position in its list of near rows."""

    listed: Array  # [place]: a row that it may take
    x: Array  # [term, place]
    code: Array  # [quota, place]
    price: Array  # scratch [place]
    alone: Array  # [place]: the cost of a box over the seed and this row
    cost: Array  # [place]: the cost of the box with this row, or FAR once it is taken
    rows: Array  # the rows that it has, the seed first
    low: Array  # [term]: its box
    high: Array
    first: Array  # the places to take before any other


def new_candidate(points: Points, quotas: Quotas) -> Candidate:
    """Allocate room for a candidate that lists every row of the block."""
    room = len(points.x) + VECTOR
    terms = points.x.shape[1]
    return Candidate(
        listed=np.empty(room, np.int32),
        x=np.zeros((terms, room), np.float32),
        code=np.zeros((len(quotas.slack), room), np.uint32),
        price=np.empty(room, np.float32),
        alone=np.empty(room, np.float32),
        cost=np.empty(room, np.float32),
        rows=np.empty(room, np.int32),
        low=np.empty(terms, np.float32),
        high=np.empty(terms, np.float32),
        first=np.empty(room, np.int32),
    )


@inlined
def load(candidate: Candidate, points: Points, quotas: Quotas, seed: int, count: int) -> None:
    """Copy the first `count` listed rows side by side, and price each with the seed alone."""
    alone = candidate.alone[: count + -count % VECTOR]
    fill(alone, FAR)
    for place in range(count):
        row = candidate.listed[place]
        alone[place] = FAR if row == seed else ZERO
        x = points.x[row]
        for term in range(len(x)):
            candidate.x[term, place] = x[term]
        for quota in range(len(candidate.code)):
            candidate.code[quota, place] = quotas.code[row, quota]
    for term in range(len(candidate.low)):
        at, cap = points.x[seed, term], points.cap[seed, term]
        x = candidate.x[term]
        for place in range(len(alone)):
            alone[place] += lesser(abs(x[place] - at), cap)
    candidate.rows[0] = seed


@inlined
def grow(
    candidate: Candidate,
    points: Points,
    constraints: Constraints,
    quotas: Quotas,
    count: int,
    forced: int,
    lenient: bool,
) -> tuple[int, float, int]:
    """Add the cheapest listed row that the quotas want, until the class satisfies the requirement.

    Args:
        candidate: As `load` left it.
        points: The block's rows.
        constraints: What the class must satisfy.
        quotas: They count the class's rows, and the caller resets them.
        count: How many rows are listed.
        forced: It starts with so many rows from `candidate.first`.
        lenient: May it take a row that only some of the quotas want?

    Returns:
        Its size; its cost, or FAR if the list is not enough; and the place of the row that widened it most.
    """
    cost = candidate.cost[: count + -count % VECTOR]
    listed = candidate.listed
    seed = candidate.rows[0]
    for place in range(len(cost)):
        cost[place] = candidate.alone[place]
    for term in range(len(candidate.low)):
        candidate.low[term] = candidate.high[term] = points.x[seed, term]
    size = int64(1)
    box_cost = ZERO
    widest_place, widest_step = NO_PLACE, ZERO
    lacking = admit(quotas, seed, constraints.k)
    next_check = constraints.k
    while True:
        if size >= next_check and not lacking:
            if not quotas.fallible or not shortfall(constraints, candidate.rows[:size]):
                return size, box_cost, widest_place
            next_check = size + size // 32 + 1  # A check reads every row, so a large class is checked less often.

        goal = max(constraints.k, size + 1)
        place = candidate.first[size - 1] if size <= forced else place_of_least(cost)
        if place < count and _objections(quotas, listed[place], goal):
            place = _cheapest_wanted(candidate, quotas, count, goal, lenient)
        if not 0 <= place < count or cost[place] >= FAR:
            return size, FAR, NO_PLACE
        if size > max(forced, 1) and cost[place] - box_cost > widest_step:
            widest_place, widest_step = place, cost[place] - box_cost

        size_before = size
        negligible = box_cost * (1 + min(NEGLIGIBLE * count, MOST_NEGLIGIBLE))
        in_bulk = count > LONG_LIST and size > forced and cost[place] <= negligible
        cost[place] = FAR
        candidate.rows[size] = listed[place]
        size += 1
        lacking = admit(quotas, listed[place], goal)
        if in_bulk:
            goal = max(goal, next_check)
            for place in range(count):
                if cost[place] <= negligible and size < goal and not _objections(quotas, listed[place], goal):
                    cost[place] = FAR
                    candidate.rows[size] = listed[place]
                    size += 1
                    lacking = admit(quotas, listed[place], goal)
        box_cost = _widen(candidate, points, candidate.rows[size_before:size], cost)


@inner
def _objections(quotas: Quotas, row: int, size: int) -> int:
    """How many quotas do not want the row in a class that will have this size."""
    against = 0
    for quota in range(len(quotas.slack)):
        against += binds(quotas, quota) and not wants(quotas, quotas.code[row, quota], size)
    return against


@inner
def _cheapest_wanted(candidate: Candidate, quotas: Quotas, count: int, size: int, lenient: bool) -> int:
    """The place of the cheapest of the rows that the fewest quotas object to, or NO_PLACE if too many object."""
    price = candidate.price[: count + -count % VECTOR]
    for place in range(len(price)):
        price[place] = candidate.cost[place]
    binding = 0
    for quota in range(len(quotas.slack)):
        if binds(quotas, quota):
            binding += 1
            codes = candidate.code[quota]
            for place in range(count):
                price[place] += ZERO if wants(quotas, codes[place], size) else OBJECTION
    place = place_of_least(price)
    too_many = binding if lenient else 1
    return place if price[place] < OBJECTION * too_many else NO_PLACE


@inner
def _widen(candidate: Candidate, points: Points, rows: Array, cost: Array) -> float:
    """Stretch the box over some rows, update what each listed row would cost with it, and give the box's cost."""
    box_cost = ZERO
    caps = points.cap[candidate.rows[0]]
    for term in range(len(caps)):
        old_low, old_high = candidate.low[term], candidate.high[term]
        low, high = old_low, old_high
        cap = caps[term]
        for row in rows:
            low, high = lesser(low, points.x[row, term]), greater(high, points.x[row, term])
        box_cost += lesser(high - low, cap)
        if (low < old_low or high > old_high) and old_high - old_low < cap:
            candidate.low[term], candidate.high[term] = low, high
            x = candidate.x[term]
            for place in range(len(cost)):
                now = lesser(greater(x[place], high) - lesser(x[place], low), cap)
                cost[place] += now - lesser(greater(x[place], old_high) - lesser(x[place], old_low), cap)
    return box_cost


@inner
def absorb(candidate: Candidate, count: int, size: int, box_cost: float) -> int:
    """Take the listed rows that lie inside the box too, and give the new size."""
    for place in range(count):
        if candidate.cost[place] < FAR and candidate.cost[place] <= box_cost * SAME_COST:
            candidate.rows[size] = candidate.listed[place]
            size += 1
    return size
