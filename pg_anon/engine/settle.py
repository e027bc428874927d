"""The shared last step of every method: classes that fall short of the requirement merge, or are left out."""

import numpy as np

from pg_anon.arrays import NO_CLASS, Array
from pg_anon.engine.kernel import kernel
from pg_anon.engine.requirement import Requirement
from pg_anon.engine.rows import class_count, class_sizes, renumber
from pg_anon.engine.space import Space, boxes, span_cost
from pg_anon.engine.table import Table

PAIRS_PER_ROUND = 4_000_000  # with few short classes, each can afford to look at every other class
NARROWEST_SEARCH = 64
PATIENT_ROUNDS = 6  # after these, a class that is still short takes twice as many partners each round


def drop_short(requirement: Requirement, classes: Array, first: int = 0) -> Array:
    """Leave out the classes from number `first` on that fall short."""
    while (short := _short(requirement, classes, first)).any():
        classes = renumber(classes, np.where(short, NO_CLASS, np.arange(len(short))))
        if not requirement.has_t:  # only t-closeness depends on which other rows are released
            break
    return classes


def settle(
    table: Table,
    requirement: Requirement,
    classes: Array,
    may_suppress: int = 0,
    first: int = 0,
    at_least: tuple[Array, Array] | None = None,
) -> Array:
    """Merge each short class with a near one, or leave it out where that loses less and `may_suppress` rows allow.

    Classes below number `first` take no part. `at_least` has boxes that the classes already show.
    """
    low, high = boxes(table.codes, classes, class_count(classes))
    if at_least:
        low, high = np.minimum(low, at_least[0][: len(low)]), np.maximum(high, at_least[1][: len(low)])
    rounds = 0
    while (short := _short(requirement, classes, first)).any():
        sizes = class_sizes(classes)
        live = np.flatnonzero(sizes[first:]) + first
        if len(live) == 1:
            return drop_short(requirement, classes, first)
        reach = max(NARROWEST_SEARCH, PAIRS_PER_ROUND // int(short.sum()))
        order = live if reach >= len(live) else _near_order(table.space, low, high, live)
        spare = may_suppress - int((classes == NO_CLASS).sum())
        partners = 2 ** max(rounds - PATIENT_ROUNDS, 0)
        classes = renumber(classes, _merge(table.space, low, high, sizes, short, order, reach, partners, spare))
        rounds += 1
    return classes


def _short(requirement: Requirement, classes: Array, first: int) -> Array:
    short = ~requirement.against(classes != NO_CLASS).met(classes) & (class_sizes(classes) > 0)
    short[:first] = False
    return short


def _near_order(space: Space, low: Array, high: Array, live: Array) -> Array:
    """An order in which near classes tend to be near: halve every part along its widest column, again and again."""
    middle = (low[live] + high[live]) // 2
    order, cuts = np.arange(len(live)), np.array([0, len(live)])
    while cuts[1] > NARROWEST_SEARCH // 4:
        part = np.repeat(np.arange(len(cuts) - 1), np.diff(cuts))
        widest = _widest(space, *boxes(middle[order], part.astype(np.int32), len(cuts) - 1))
        order = order[np.argsort((part << 32) + middle[order, widest[part]], kind="stable")]
        cuts = np.union1d(cuts, (cuts[:-1] + cuts[1:]) // 2)
    return live[order]


@kernel
def _widest(space: Space, low: Array, high: Array) -> Array:
    widest = np.zeros(len(low), np.int64)
    for part in range(len(low)):
        most = -1.0
        for column in range(low.shape[1]):
            cost = span_cost(space, column, low[part, column], high[part, column])
            if cost > most and low[part, column] < high[part, column]:
                most, widest[part] = cost, column
    return widest


@kernel
def _joint_cost(space: Space, low: Array, high: Array, one: int, other: int) -> float:
    cost = 0.0
    for column in range(low.shape[1]):
        cost += span_cost(
            space, column, min(low[one, column], low[other, column]), max(high[one, column], high[other, column])
        )
    return cost


@kernel
def _merge(
    space: Space,
    low: Array,
    high: Array,
    sizes: Array,
    short: Array,
    order: Array,
    reach: int,
    partners: int,
    spare: int,
) -> Array:
    """One round. Updates the boxes, and returns the class that each class has become."""
    into, loss = np.arange(len(sizes)), np.zeros(len(sizes))
    for group in order:
        loss[group] = sizes[group] * _joint_cost(space, low, high, group, group)
    for place, group in enumerate(order):
        for _ in range(partners if short[group] and sizes[group] else 0):
            partner, least = NO_CLASS, np.inf
            for other in order[max(place - reach, 0) : place + reach + 1]:
                if other != group and sizes[other]:
                    joint = (sizes[group] + sizes[other]) * _joint_cost(space, low, high, group, other)
                    if joint - loss[other] < least:
                        partner, least = other, joint - loss[other]
            if sizes[group] <= spare and sizes[group] < least:
                spare, sizes[group], into[group] = spare - sizes[group], 0, NO_CLASS
                break
            if partner == NO_CLASS:
                break
            for column in range(low.shape[1]):
                low[group, column] = min(low[group, column], low[partner, column])
                high[group, column] = max(high[group, column], high[partner, column])
            loss[group], sizes[group] = least + loss[partner], sizes[group] + sizes[partner]
            sizes[partner], into[partner] = 0, group
    for group in order:
        while into[group] != NO_CLASS and into[into[group]] != into[group]:
            into[group] = into[into[group]]
    return into
