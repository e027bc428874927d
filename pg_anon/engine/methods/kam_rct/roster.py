"""The classes of one block while rows move between them."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.jit import inner, int64
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import FAR, greater, lesser
from pg_anon.engine.privacy.constraints import Constraints, shortfall
from pg_anon.engine.rows import class_count

NO_ROW = -1


class Roster(NamedTuple):
    classes: Array  # [row]
    head: Array  # [class]: its first row
    after: Array  # [row]: the next of its class
    size: Array  # float32 [class]
    cost: Array  # [class]: the loss of each of its rows
    low: Array  # [term, class]: its box
    high: Array
    low_without: Array  # [row, term]: the box of the rest of its class
    high_without: Array
    cost_without: Array  # [row]
    price: Array  # scratch [class]
    rows: Array  # scratch [row]


def new_roster(points: Points, classes: Array) -> Roster:
    """Empty, until `muster` fills it."""
    count, (rows, terms) = class_count(classes), points.x.shape
    size, cost, price = np.zeros((3, count), np.float32)
    low, high = np.empty((2, terms, count), np.float32)
    low_without, high_without = np.empty((2, rows, terms), np.float32)
    head, after = np.full(count, NO_ROW, np.int64), np.empty(rows, np.int64)
    cost_without, listed = np.empty(rows, np.float32), np.empty(rows + 1, np.int32)
    return Roster(
        classes.copy(), head, after, size, cost, low, high, low_without, high_without, cost_without, price, listed
    )


@inner
def muster(roster: Roster, points: Points) -> None:
    for row in range(len(roster.classes)):
        if roster.classes[row] != NO_CLASS:
            enrol(roster, row, int64(roster.classes[row]))
    for group in range(len(roster.head)):
        measure(roster, points, group)


@inner
def enrol(roster: Roster, row: int, group: int) -> None:
    roster.classes[row], roster.after[row], roster.head[group] = group, roster.head[group], row
    roster.size[group] += 1


@inner
def move(roster: Roster, row: int, group: int) -> None:
    home = roster.classes[row]
    before = roster.head[home]
    if before == row:
        roster.head[home] = roster.after[row]
    else:
        while roster.after[before] != row:
            before = roster.after[before]
        roster.after[before] = roster.after[row]
    roster.size[home] -= 1
    enrol(roster, row, group)


@inner
def measure(roster: Roster, points: Points, group: int) -> None:
    """Bring a class's boxes and costs up to date."""
    rows = roster.rows[: list_rows(roster, group, int64(NO_ROW))]
    cost = points.base[rows[0]]
    for term in range(points.x.shape[1]):
        low, next_low, high, next_high = FAR, FAR, -FAR, -FAR
        for row in rows:
            at = points.x[row, term]
            low, next_low = lesser(low, at), lesser(next_low, greater(low, at))
            high, next_high = greater(high, at), greater(next_high, lesser(high, at))
        roster.low[term, group], roster.high[term, group] = low, high
        cost += lesser(high - low, points.cap[rows[0], term])
        for row in rows:
            roster.low_without[row, term] = next_low if points.x[row, term] == low else low
            roster.high_without[row, term] = next_high if points.x[row, term] == high else high
    roster.cost[group] = cost
    for row in rows:
        other = companion(roster, int64(row))
        cost = points.base[other]
        for term in range(points.x.shape[1]):
            cost += lesser(roster.high_without[row, term] - roster.low_without[row, term], points.cap[other, term])
        roster.cost_without[row] = cost


@inner
def companion(roster: Roster, row: int) -> int:
    """Another row of its class, if there is one, whose caps price the class without it."""
    return roster.after[row] if roster.after[row] != NO_ROW else roster.head[roster.classes[row]]


@inner
def list_rows(roster: Roster, group: int, without: int) -> int:
    """Put a class's rows in the scratch list, and count them."""
    count, row = 0, roster.head[group]
    while row != NO_ROW:
        roster.rows[count] = row
        count, row = count + (row != without), roster.after[row]
    return count


@inner
def would_stand(roster: Roster, constraints: Constraints, group: int, leaving: int, coming: int) -> bool:
    count = list_rows(roster, group, leaving)
    roster.rows[count] = coming
    return not shortfall(constraints, roster.rows[: count + (coming != NO_ROW)])
