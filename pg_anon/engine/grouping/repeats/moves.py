"""Bringing a row into one class with a value that it needs, for the least loss.

The row may move to a class that has the value, a row with the value may move to it, or the two classes may merge.
Rows that are tied to each other form a *unit*, and move together.
"""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.costs import LabelCosts, boxes, span_cost
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.merging import near_order
from pg_anon.engine.grouping.repeats.keys import find_runs, number_keys, pair, ranks
from pg_anon.engine.jit import allocating_inner, inlined, inner, kernel
from pg_anon.engine.privacy.constraints import Constraints, shortfall
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, class_sizes

MOST_LOSS = 2.0  # The most that one move may add, where a row that shows nothing loses 1.
REPAIR_LOSS = 1.5  # It may add this much more where holding the row back would leave its class short, to be merged.
CANDIDATES = 256  # A row looks at this many rows with the value, from the classes that are nearest in `near_order`.
CANDIDATES_PER_CLASS = 2
TRIALS = 16  # It tries this many of the cheapest moves, since a move may leave a class short.
LEAVE, FETCH, MERGE = range(3)
END = -1


class Sets(NamedTuple):
    """Classes or units. A box never shrinks when rows leave it, so a move's loss is overestimated."""

    number: Array  # int32 [row]: its set
    size: Array  # [set]
    low: Array  # [set, column]: its box
    high: Array


class State(NamedTuple):
    classes: Sets
    units: Sets
    cost: Array  # [class]: what each of its rows loses
    head: Array  # [class]: its first row, or END
    after: Array  # [row]: the next row of its class, or END
    pinned: Array  # [unit]: has an earlier move relied on where it is?
    scratch: Array  # int32 [2, row]


class Requests(NamedTuple):
    row: Array  # [request]: the row in need
    start: Array  # [request]: its candidates are holders[start:end]
    end: Array
    holders: Array
    repeat: Array  # [row]: its repeat
    serves: Array  # [row]: a repeat whose companion it is already, and cannot be again


class Mover:
    """One pass of moves. It changes the `classes` that it is given."""

    def __init__(self, table: Table, requirement: Requirement, classes: Array, units: Array, pools: Array) -> None:
        self._table = table
        self._requirement = requirement
        self._pools = pools
        class_sets = _sets(table, classes)
        self._state = State(
            class_sets,
            _sets(table, units),
            _class_costs(table.label_costs, class_sets),
            *_link(classes, len(class_sets.size)),
            pinned=np.zeros(class_count(units), bool),
            scratch=np.empty((2, len(classes)), np.int32),
        )
        live = np.flatnonzero(class_sets.size)
        self._place = np.zeros(len(class_sets.size), np.int32)
        self._place[near_order(table.label_costs, class_sets.low, class_sets.high, live)] = np.arange(len(live))

    def bring_together(
        self, rows: Array, wanted: Array, *, bands: Array, repeat: Array, serves: Array, only_ask: bool = False
    ) -> Array:
        """Give each of some rows one more row of a band in its class, and return where that was possible.

        Args:
            rows: [request]: the row in need.
            wanted: [request]: the band that it needs.
            bands: [row]: its band.
            repeat: [row]: its repeat.
            serves: [row]: a repeat whose companion it is already. This is kept up to date.
            only_ask: Move nothing.
        """
        classes, units = self._state.classes.number, self._state.units
        holders = np.flatnonzero((classes != NO_CLASS) & np.isin(bands, wanted))
        holders = holders[np.argsort(units.size[units.number[holders]], kind="stable")]
        holders = holders[ranks(pair(classes[holders], bands[holders])) < CANDIDATES_PER_CLASS]

        both = np.concatenate([holders, rows])
        kinds = number_keys(pair(self._pools[both], np.concatenate([bands[holders], wanted])))
        keys = pair(kinds, self._place[classes[both]])
        order = np.argsort(keys[: len(holders)])
        first, count = find_runs(kinds[order], kinds[len(holders) :])
        middle = np.searchsorted(keys[order], keys[len(holders) :])
        start = np.maximum(np.minimum(middle - CANDIDATES // 2, first + count - CANDIDATES), first)
        end = np.minimum(start + CANDIDATES, first + count)
        requests = Requests(rows.astype(np.int32), start, end, holders[order].astype(np.int32), repeat, serves)
        return _serve(self._table.label_costs, self._requirement.constraints, self._state, requests, only_ask)


def _sets(table: Table, numbers: Array) -> Sets:
    return Sets(numbers, class_sizes(numbers), *boxes(table.codes, numbers, class_count(numbers)))


@kernel
def _class_costs(costs: LabelCosts, classes: Sets) -> Array:
    found = np.zeros(len(classes.size))
    for number in range(len(found)):
        if classes.size[number]:
            found[number] = _joint_cost(costs, classes, number, classes, number)
    return found


@kernel
def _link(classes: Array, count: int) -> tuple[Array, Array]:
    head = np.full(count, END, np.int32)
    after = np.full(len(classes), END, np.int32)
    for row in range(len(classes)):
        if classes[row] != NO_CLASS:
            after[row] = head[classes[row]]
            head[classes[row]] = row
    return head, after


@kernel
def _serve(costs: LabelCosts, constraints: Constraints, state: State, requests: Requests, only_ask: bool) -> Array:
    classes = state.classes.number
    classes_before = classes.copy()
    served = np.zeros(len(requests.row), np.bool_)
    prices = np.empty(3 * CANDIDATES)
    for request, row in enumerate(requests.row):
        holders = requests.holders[requests.start[request] : requests.end[request]]
        _price_candidates(costs, constraints, state, requests, classes_before, row, holders, prices)
        has_spare_row = state.classes.size[classes[row]] > constraints.k
        most = MOST_LOSS if has_spare_row else MOST_LOSS + REPAIR_LOSS
        for _ in range(TRIALS):
            best = 0
            for option in range(3 * len(holders)):
                if prices[option] < prices[best]:
                    best = option
            if prices[best] > most:
                break
            prices[best] = np.inf
            holder = holders[best // 3]
            if classes[holder] == classes[row] or _try_move(constraints, state, row, holder, best % 3, only_ask):
                served[request] = True
                if not only_ask:
                    state.cost[classes[row]] = _joint_cost(
                        costs, state.classes, classes[row], state.classes, classes[row]
                    )
                    requests.serves[holder] = requests.repeat[row]
                    state.pinned[state.units.number[row]] = True
                    state.pinned[state.units.number[holder]] = True
                break
    return served


@inner
def _price_candidates(
    costs: LabelCosts,
    constraints: Constraints,
    state: State,
    requests: Requests,
    classes_before: Array,
    row: int,
    holders: Array,
    prices: Array,
) -> None:
    """Fill in three prices for each holder. Those that began in the row's class are in use, or it would not ask."""
    for option in range(len(prices)):
        prices[option] = np.inf
    for place, holder in enumerate(holders):
        is_used = requests.serves[holder] == requests.repeat[row] or classes_before[holder] == classes_before[row]
        if not is_used and constraints.person[holder] != constraints.person[row]:
            _price_moves(costs, constraints.k, state, row, holder, prices[3 * place :])


@inlined
def _price_moves(costs: LabelCosts, k: int, state: State, row: int, holder: int, prices: Array) -> None:
    """Fill in the loss that each way of bringing the two rows together would add."""
    classes, units = state.classes, state.units
    own = classes.number[row]
    other = classes.number[holder]
    if own == other:  # An earlier move has brought them together.
        prices[MERGE] = -np.inf
        return
    own_cost = state.cost[own]
    other_cost = state.cost[other]
    cost = _joint_cost(costs, classes, own, classes, other)
    prices[MERGE] = classes.size[own] * (cost - own_cost) + classes.size[other] * (cost - other_cost)
    unit = units.number[row]
    if not state.pinned[unit] and classes.size[own] - units.size[unit] >= k:
        cost = _joint_cost(costs, units, unit, classes, other)
        prices[LEAVE] = units.size[unit] * (cost - own_cost) + classes.size[other] * (cost - other_cost)
    unit = units.number[holder]
    if not state.pinned[unit] and classes.size[other] - units.size[unit] >= k:
        cost = _joint_cost(costs, units, unit, classes, own)
        prices[FETCH] = units.size[unit] * (cost - other_cost) + classes.size[own] * (cost - own_cost)


@inlined
def _joint_cost(costs: LabelCosts, sets: Sets, one: int, other_sets: Sets, other: int) -> float:
    """What one row loses under the labels that cover two sets."""
    cost = 0.0
    for column in range(sets.low.shape[1]):
        low = min(sets.low[one, column], other_sets.low[other, column])
        high = max(sets.high[one, column], other_sets.high[other, column])
        cost += span_cost(costs, column, low, high)
    return cost


@allocating_inner
def _try_move(constraints: Constraints, state: State, row: int, holder: int, way: int, only_ask: bool) -> bool:
    """Make a move, unless it would leave a class short."""
    classes, units = state.classes, state.units
    mover, host = (row, holder) if way == LEAVE else (holder, row)
    source = classes.number[mover]
    target = classes.number[host]
    staying, joined = state.scratch[0], state.scratch[1]
    staying_count = 0
    joined_count = 0
    for number in (source, target):
        member = state.head[number]
        while member != END:
            if number == target or way == MERGE or units.number[member] == units.number[mover]:
                joined[joined_count] = member
                joined_count += 1
            else:
                staying[staying_count] = member
                staying_count += 1
            member = state.after[member]
    if staying_count and shortfall(constraints, staying[:staying_count]) > 0:
        return False
    if shortfall(constraints, joined[:joined_count]) > 0:
        return False
    if not only_ask:
        moved, number = (classes, source) if way == MERGE else (units, units.number[mover])
        for column in range(classes.low.shape[1]):
            classes.low[target, column] = min(classes.low[target, column], moved.low[number, column])
            classes.high[target, column] = max(classes.high[target, column], moved.high[number, column])
        _set_members(state, source, staying[:staying_count])
        _set_members(state, target, joined[:joined_count])
    return True


@inner
def _set_members(state: State, number: int, rows: Array) -> None:
    state.classes.size[number] = len(rows)
    state.head[number] = END
    for row in rows:
        state.classes.number[row] = number
        state.after[row] = state.head[number]
        state.head[number] = row
