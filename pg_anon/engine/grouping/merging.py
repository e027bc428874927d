"""One round of the repair: each short class takes the partner that adds least loss for the shortfall that it cures."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.costs import LabelCosts, boxes, span_cost
from pg_anon.engine.jit import inlined, inner, kernel, non_allocating_kernel
from pg_anon.engine.privacy.constraints import Constraints, shortfall

PAIRS_PER_ROUND = 4_000_000  # With few short classes, each can afford to look at every other class.
LEAST_REACH = 64  # A short class looks at least so far to each side of its place in the order.
SMALLEST_PART = LEAST_REACH // 4  # The order does not sort the classes within a part of this size.
TRIALS = 16  # A short class tries so many of the nearest partners, and as many from all over its pool.
FAR_STRIDE = 13  # It shares no factor with 2 * TRIALS, so the far trials fall in different parts of the pool.
READS_PER_ROW = 128  # For each of its own rows, a class's trials may read so many rows in one round.


class Round(NamedTuple):
    """The classes during one round."""

    low: Array  # [class, column]: its box
    high: Array
    size: Array  # [class]: 0 once it is gone
    loss: Array  # [class]
    shortfall: Array  # [class]
    into: Array  # [class]: itself, the class that took it, or NO_CLASS
    after: Array  # [class]: the next in a ring of the classes that have merged
    rows: Array  # as from `members`, at the start of the round
    starts: Array
    trial: Array  # scratch [row]
    bound: Array  # scratch [class]


def merge_round(
    label_costs: LabelCosts,
    constraints: Constraints,
    *,
    members: tuple[Array, Array],
    box: tuple[Array, Array],
    shortfall: Array,
    live: Array,
    pools: Array,
    partners: int,
    may_suppress: int,
) -> Array:
    """[class]: itself, the class that took it, or NO_CLASS if it is left out.

    Args:
        label_costs: Prices a box.
        constraints: What each class must satisfy.
        members: The rows by class, as from `rows.members`.
        box: Each class's first and last cells. They are widened in place as classes merge.
        shortfall: Each class's shortfall.
        live: The classes that take part.
        pools: Each class's pool. A class merges only within it.
        partners: The most partners that one class takes.
        may_suppress: How many more rows may be left out.
    """
    rows, starts = members
    low, high = box
    count = len(low)
    reach = max(LEAST_REACH, PAIRS_PER_ROUND // int(np.count_nonzero(shortfall[live])))
    order = live[np.argsort(pools[live], kind="stable")]
    pool_starts = np.append(np.flatnonzero(np.diff(pools[order], prepend=NO_CLASS)), len(order))
    if reach < np.diff(pool_starts).max():
        order = near_order(label_costs, low, high, order, pool_starts)
    state = Round(
        low=low,
        high=high,
        size=np.diff(starts),
        loss=np.zeros(count),
        shortfall=shortfall,
        into=np.arange(count),
        after=np.arange(count),
        rows=rows,
        starts=starts,
        trial=np.empty_like(rows),
        bound=np.zeros(count),
    )
    _merge(label_costs, constraints, state, order, pool_starts, reach, partners, may_suppress)
    return state.into


def near_order(label_costs: LabelCosts, low: Array, high: Array, order: Array, cuts: Array | None = None) -> Array:
    """Sort classes so that near ones tend to be near, by halving each part along its widest column, again and again.

    Args:
        label_costs: Prices a box.
        low: [class, column]: its first cell.
        high: [class, column]: its last cell.
        order: The classes to sort.
        cuts: Places in `order` that no class may cross, with 0 and its length. The default has no others.
    """
    if cuts is None:
        cuts = np.array([0, len(order)])
    while np.diff(cuts).max() > SMALLEST_PART:
        middle = (low[order] + high[order]) // 2
        part = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
        widest = _widest_columns(label_costs, *boxes(middle, part.astype(np.int32), len(cuts) - 1))
        order = order[np.argsort((part << 32) + middle[np.arange(len(order)), widest[part]], kind="stable")]
        cuts = np.union1d(cuts, (cuts[:-1] + cuts[1:]) // 2)
    return order


@kernel
def _widest_columns(label_costs: LabelCosts, low: Array, high: Array) -> Array:
    widest = np.zeros(len(low), np.int64)
    for part in range(len(low)):
        most = -1.0
        for column in range(low.shape[1]):
            cost = span_cost(label_costs, column, low[part, column], high[part, column])
            if cost > most and low[part, column] < high[part, column]:
                most = cost
                widest[part] = column
    return widest


@non_allocating_kernel
def _merge(
    label_costs: LabelCosts,
    constraints: Constraints,
    state: Round,
    order: Array,
    pool_starts: Array,
    reach: int,
    partners: int,
    may_suppress: int,
) -> None:
    size, loss, into = state.size, state.loss, state.into
    for group in order:
        loss[group] = _joint_loss(label_costs, state, group, group) / 2

    for number in range(len(pool_starts) - 1):
        pool = order[pool_starts[number] : pool_starts[number + 1]]
        for place, group in enumerate(pool):
            reads = READS_PER_ROW * size[group] + TRIALS * reach
            for _ in range(partners):
                if not size[group] or not state.shortfall[group]:
                    break
                partner, price, left, reads = _choose(label_costs, constraints, state, pool, place, reach, reads)
                # A row that is left out loses 1, so leaving out the class loses its size.
                if size[group] <= may_suppress and size[group] < loss[group] + price * state.shortfall[group]:
                    may_suppress -= size[group]
                    size[group] = 0
                    into[group] = NO_CLASS
                elif partner == NO_CLASS:
                    break
                else:
                    _take(label_costs, state, group, partner)
                    state.shortfall[group] = left

    # A class that has taken others is itself taken only at a later turn, so from the end the chains are short.
    for group in order[::-1]:
        while into[group] != NO_CLASS and into[into[group]] != into[group]:
            into[group] = into[into[group]]


@inlined
def _take(label_costs: LabelCosts, state: Round, group: int, partner: int) -> None:
    state.loss[group] = _joint_loss(label_costs, state, group, partner)
    for column in range(state.low.shape[1]):
        state.low[group, column] = min(state.low[group, column], state.low[partner, column])
        state.high[group, column] = max(state.high[group, column], state.high[partner, column])
    state.after[group], state.after[partner] = state.after[partner], state.after[group]  # This joins the two rings.
    state.size[group] += state.size[partner]
    state.size[partner] = 0
    state.into[partner] = group


@inlined
def _choose(
    label_costs: LabelCosts, constraints: Constraints, state: Round, pool: Array, place: int, reach: int, reads: int
) -> tuple[int, float, float, int]:
    """Find a partner for the class at a place in its pool's order.

    Returns:
        The partner with the lowest price, or the nearest if none cures anything, or NO_CLASS; that price, which is
        the added loss for each unit of shortfall cured; the shortfall of the two together; and the reads that are left.
    """
    size, loss, lacks = state.size, state.loss, state.shortfall
    group = pool[place]
    near = pool[max(place - reach, 0) : place + reach + 1]
    bound = state.bound[: len(near)]  # No price is lower than this one, at which the two are cured in full.
    for index, other in enumerate(near):
        bound[index] = np.inf
        if other != group and size[other]:
            added = _joint_loss(label_costs, state, group, other) - loss[group] - loss[other]
            bound[index] = added / (lacks[group] + lacks[other])

    partner, best_price, best_left = NO_CLASS, np.inf, lacks[group]
    for trial in range(2 * TRIALS):
        if trial < TRIALS:
            index = 0
            for later in range(len(near)):
                index = later if bound[later] < bound[index] else index
            if bound[index] >= best_price:
                break
            bound[index] = np.inf
            other = near[index]
        else:
            other = pool[(place + trial * len(pool) * FAR_STRIDE // (2 * TRIALS)) % len(pool)]
        if other == group or not size[other]:
            continue
        added = _joint_loss(label_costs, state, group, other) - loss[group] - loss[other]
        both = lacks[group] + lacks[other]
        if added / both >= best_price:
            continue
        if size[group] + size[other] <= reads:
            reads -= size[group] + size[other]
            left = _joint_shortfall(constraints, state, group, other)
            price = added / (both - left) if both - left > 1e-9 * both else np.inf
        else:
            # With no reads left, the partner is priced as a full cure, and the next round sees whether it was one.
            left = lacks[group]
            price = added / lacks[group]
        if price < best_price or partner == NO_CLASS:
            partner, best_price, best_left = other, price, left
    return partner, best_price, best_left, reads


@inlined
def _joint_loss(label_costs: LabelCosts, state: Round, one: int, other: int) -> float:
    return _joint_cost(label_costs, state.low, state.high, one, other) * (state.size[one] + state.size[other])


@inner
def _joint_cost(label_costs: LabelCosts, low: Array, high: Array, one: int, other: int) -> float:
    cost = 0.0
    for column in range(low.shape[1]):
        first = min(low[one, column], low[other, column])
        last = max(high[one, column], high[other, column])
        cost += span_cost(label_costs, column, first, last)
    return cost


@inner
def _joint_shortfall(constraints: Constraints, state: Round, one: int, other: int) -> float:
    count = 0
    for group in (one, other):
        end = count + state.size[group]
        part = group
        while count < end:
            for row in state.rows[state.starts[part] : state.starts[part + 1]]:
                state.trial[count] = row
                count += 1
            part = state.after[part]
    return shortfall(constraints, state.trial[:count])
