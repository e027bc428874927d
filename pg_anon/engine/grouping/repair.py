"""The shared last step of every method: classes that fall short of the requirement merge, or are left out."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.costs import LabelCosts, boxes, span_cost
from pg_anon.engine.encode.table import Table
from pg_anon.engine.jit import inlined, inner, kernel, non_allocating_kernel
from pg_anon.engine.privacy.constraints import Constraints, shortfall, shortfalls
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, class_sizes, members, renumber

PAIRS_PER_ROUND = 4_000_000  # with few short classes, each can afford to look at every other class
NARROWEST_SEARCH = 64
TRIALS = 16  # a short class tries so many of the nearest partners, and as many from all over the table
ROWS_PER_ROW = 128  # what its trials may read in one round, for each of its rows
PATIENT_ROUNDS = 8  # after these, a class that is still short takes twice as many partners each round


class Round(NamedTuple):
    """The classes during one round of merging."""

    low: Array  # [class, column]: its box
    high: Array
    size: Array  # [class]; 0 once it is gone
    loss: Array  # [class]
    lack: Array  # [class]: its shortfall
    into: Array  # [class]: itself, the class that took it, or NO_CLASS
    after: Array  # [class]: a ring of the classes that have merged
    rows: Array  # as from `members`, at the start of the round
    starts: Array
    trial: Array  # scratch [row]
    bound: Array  # scratch [class]


def drop_short(requirement: Requirement, classes: Array, first: int = 0, *, rebase: bool = True) -> Array:
    """Leave out the classes from number `first` on that fall short."""
    while (short := _short(requirement, classes, first, rebase)).any():
        classes = renumber(classes, np.where(short, NO_CLASS, np.arange(len(short))))
        if not requirement.has_t:  # only t-closeness depends on which other rows are released
            break
    return classes


def repair(
    table: Table,
    requirement: Requirement,
    classes: Array,
    may_suppress: int = 0,
    first: int = 0,
    at_least: tuple[Array, Array] | None = None,
    *,
    rebase: bool = True,
) -> Array:
    """Merge each short class with others that cure it, or leave it out where that loses less and `may_suppress` allows.

    Classes below number `first` take no part. `at_least` has boxes that the classes already show.
    With `rebase`, t-closeness compares with the rows that have a class; without, with the requirement's own table.
    """
    if not _short(requirement, classes, first, rebase).any():
        return classes
    merged = _merge_until_met(table, requirement, classes, may_suppress, first, at_least, rebase)
    if merged is None:  # not even all of them together stand
        return drop_short(requirement, classes, first, rebase=rebase)
    if may_suppress:
        dropped = drop_short(requirement, classes, first, rebase=rebase)
        if (dropped == NO_CLASS).sum() <= may_suppress and table.loss(dropped) < table.loss(merged):
            return dropped
    return merged


def _merge_until_met(
    table: Table,
    requirement: Requirement,
    classes: Array,
    may_suppress: int,
    first: int,
    at_least: tuple[Array, Array] | None,
    rebase: bool,
) -> Array | None:
    low, high = boxes(table.codes, classes, class_count(classes))
    if at_least:
        low, high = np.minimum(low, at_least[0][: len(low)]), np.maximum(high, at_least[1][: len(low)])
    count, partners = len(low), 0.5**PATIENT_ROUNDS
    while True:
        constraints = _in_force(requirement, classes, rebase).constraints
        rows, starts = members(classes, count)
        sizes, lack = np.diff(starts), shortfalls(constraints, rows, starts)
        live = np.flatnonzero(sizes[first:]) + first
        if not (short := int(np.count_nonzero(lack[live]))):
            return classes
        if len(live) == 1:
            return None
        reach = max(NARROWEST_SEARCH, PAIRS_PER_ROUND // short)
        order = live if reach >= len(live) else _near_order(table.label_costs, low, high, live)
        into, after, (loss, bound) = np.arange(count), np.arange(count), np.zeros((2, count))
        state = Round(low, high, sizes, loss, lack, into, after, rows, starts, np.empty_like(rows), bound)
        _merge(
            table.label_costs,
            constraints,
            state,
            order,
            reach,
            max(int(partners), 1),
            may_suppress - len(classes) + len(rows),
        )
        classes, partners = renumber(classes, into), min(2 * partners, count)


def _in_force(requirement: Requirement, classes: Array, rebase: bool) -> Requirement:
    return requirement.against(classes != NO_CLASS) if rebase else requirement


def _short(requirement: Requirement, classes: Array, first: int, rebase: bool) -> Array:
    short = ~_in_force(requirement, classes, rebase).met(classes) & (class_sizes(classes) > 0)
    short[:first] = False
    return short


def _near_order(label_costs: LabelCosts, low: Array, high: Array, live: Array) -> Array:
    """An order in which near classes tend to be near: halve every part along its widest column, again and again."""
    middle = (low[live] + high[live]) // 2
    order, cuts = np.arange(len(live)), np.array([0, len(live)])
    while cuts[1] > NARROWEST_SEARCH // 4:
        part = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
        widest = _widest(label_costs, *boxes(middle[order], part.astype(np.int32), len(cuts) - 1))
        order = order[np.argsort((part << 32) + middle[order, widest[part]], kind="stable")]
        cuts = np.union1d(cuts, (cuts[:-1] + cuts[1:]) // 2)
    return live[order]


@kernel
def _widest(label_costs: LabelCosts, low: Array, high: Array) -> Array:
    widest = np.zeros(len(low), np.int64)
    for part in range(len(low)):
        most = -1.0
        for column in range(low.shape[1]):
            cost = span_cost(label_costs, column, low[part, column], high[part, column])
            if cost > most and low[part, column] < high[part, column]:
                most, widest[part] = cost, column
    return widest


@non_allocating_kernel
def _merge(
    label_costs: LabelCosts, constraints: Constraints, state: Round, order: Array, reach: int, partners: int, spare: int
) -> None:
    """One round: each short class takes up to so many partners, or is left out."""
    low, high, size, loss, into = state.low, state.high, state.size, state.loss, state.into
    for group in order:
        loss[group] = _joint_loss(label_costs, low, high, size, group, group) / 2
    for place, group in enumerate(order):
        budget = ROWS_PER_ROW * size[group] + TRIALS * reach
        for _ in range(partners):
            if not size[group] or not state.lack[group]:
                break
            partner, price, lack, budget = _choose(label_costs, constraints, state, order, place, reach, budget)
            if size[group] <= spare and size[group] < loss[group] + price * state.lack[group]:
                spare, size[group], into[group] = spare - size[group], 0, NO_CLASS
            elif partner == NO_CLASS:
                break
            else:
                loss[group] = _joint_loss(label_costs, low, high, size, group, partner)
                for column in range(low.shape[1]):
                    low[group, column] = min(low[group, column], low[partner, column])
                    high[group, column] = max(high[group, column], high[partner, column])
                state.after[group], state.after[partner] = state.after[partner], state.after[group]
                size[group], state.lack[group] = size[group] + size[partner], lack
                size[partner], into[partner] = 0, group
    for group in order[::-1]:  # a class is taken only by one whose turn is later, so the chains are short from there
        while into[group] != NO_CLASS and into[into[group]] != into[group]:
            into[group] = into[into[group]]


@inlined
def _choose(
    label_costs: LabelCosts, constraints: Constraints, state: Round, order: Array, place: int, reach: int, budget: int
) -> tuple[int, float, float, int]:
    """The partner that adds least loss for the shortfall that it cures, or else the nearest.

    Gives that price, what the two would still lack, and the rest of the budget too.
    """
    low, high, size, loss, lacks, group = state.low, state.high, state.size, state.loss, state.lack, order[place]
    near = order[max(place - reach, 0) : place + reach + 1]
    bound = state.bound[: len(near)]  # the price, if the two were cured in full
    for index, other in enumerate(near):
        bound[index] = np.inf
        if other != group and size[other]:
            added = _joint_loss(label_costs, low, high, size, group, other) - loss[group] - loss[other]
            bound[index] = added / (lacks[group] + lacks[other])

    partner, least, left = NO_CLASS, np.inf, lacks[group]
    for trial in range(2 * TRIALS):
        other = order[(place + trial * len(order) * 13 // (2 * TRIALS)) % len(order)]
        if trial < TRIALS:
            index = 0
            for later in range(len(near)):
                index = later if bound[later] < bound[index] else index
            if bound[index] >= least:
                break
            other, bound[index] = near[index], np.inf
        if other == group or not size[other]:
            continue
        added = _joint_loss(label_costs, low, high, size, group, other) - loss[group] - loss[other]
        both = lacks[group] + lacks[other]
        if added / both >= least:
            continue
        lack, price = lacks[group], added / lacks[group]  # with no time for a trial: hope, and look next round
        if size[group] + size[other] <= budget:
            lack, budget = _joint_shortfall(constraints, state, group, other), budget - size[group] - size[other]
            price = added / (both - lack) if both - lack > 1e-9 * both else np.inf
        if price < least or partner == NO_CLASS:
            partner, least, left = other, price, lack
    return partner, least, left, budget


@inner
def _joint_loss(label_costs: LabelCosts, low: Array, high: Array, size: Array, one: int, other: int) -> float:
    cost = 0.0
    for column in range(low.shape[1]):
        cost += span_cost(
            label_costs, column, min(low[one, column], low[other, column]), max(high[one, column], high[other, column])
        )
    return cost * (size[one] + size[other])


@inner
def _joint_shortfall(constraints: Constraints, state: Round, one: int, other: int) -> float:
    count = 0
    for group in (one, other):
        part, end = group, count + state.size[group]
        while count < end:
            for row in state.rows[state.starts[part] : state.starts[part + 1]]:
                state.trial[count], count = row, count + 1
            part = state.after[part]
    return shortfall(constraints, state.trial[:count])
