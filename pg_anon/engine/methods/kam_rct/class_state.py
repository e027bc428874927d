"""The classes of one block while rows move between them."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.jit import inner, int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import INFINITY, greater, lesser
from pg_anon.engine.privacy.constraints import Constraints, shortfall
from pg_anon.engine.rows import class_count

NO_ROW = -1


class ClassState(NamedTuple):
    """Each class is a linked list of its rows. A class's loss is its size times its cost."""

    classes: Array  # [row]
    head: Array  # [class]: its first row
    after: Array  # [row]: the next row of its class, or NO_ROW
    size: Array  # float32 [class], so that it multiplies costs with no conversion
    cost: Array  # [class]: the loss of each of its rows
    low: Array  # [term, class]: its box
    high: Array
    low_without: Array  # [row, term]: the box of the rest of its class
    high_without: Array
    cost_without: Array  # [row]: the cost of that box
    price: Array  # scratch [class]
    rows: Array  # scratch [row]

    @property
    def loss(self) -> float:
        return float((self.size * self.cost).sum(dtype=np.float64))


def new_class_state(points: Points, classes: Array) -> ClassState:
    """The state of some classes, whose numbers have no gaps."""
    count = class_count(classes)
    rows, terms = points.x.shape
    state = ClassState(
        classes=classes.copy(),
        head=np.full(count, NO_ROW, np.int64),
        after=np.empty(rows, np.int64),
        size=np.zeros(count, np.float32),
        cost=np.zeros(count, np.float32),
        low=np.empty((terms, count), np.float32),
        high=np.empty((terms, count), np.float32),
        low_without=np.empty((rows, terms), np.float32),
        high_without=np.empty((rows, terms), np.float32),
        cost_without=np.empty(rows, np.float32),
        price=np.zeros(count, np.float32),
        rows=np.empty(rows + 1, np.int32),
    )
    _link_classes(state, points)
    return state


@non_allocating_kernel
def _link_classes(state: ClassState, points: Points) -> None:
    """Build the lists, boxes and costs from each row's class."""
    for row in range(len(state.classes)):
        if state.classes[row] != NO_CLASS:
            add_row(state, row, int64(state.classes[row]))
    for group in range(len(state.head)):
        measure(state, points, group)


@inner
def add_row(state: ClassState, row: int, group: int) -> None:
    """Put a row that is in no list at the head of a class's."""
    state.classes[row] = group
    state.after[row] = state.head[group]
    state.head[group] = row
    state.size[group] += 1


@inner
def move_row(state: ClassState, row: int, group: int) -> None:
    """Move a row to another class. The caller measures both classes afterwards."""
    home = state.classes[row]
    before = state.head[home]
    if before == row:
        state.head[home] = state.after[row]
    else:
        while state.after[before] != row:
            before = state.after[before]
        state.after[before] = state.after[row]
    state.size[home] -= 1
    add_row(state, row, group)


@inner
def measure(state: ClassState, points: Points, group: int) -> None:
    """Bring a class's boxes and costs up to date."""
    rows = state.rows[: list_rows(state, group, int64(NO_ROW))]
    cost = points.base[rows[0]]
    for term in range(points.x.shape[1]):
        # Without the row that sets an edge, the box shrinks to the second most extreme value.
        low, second_low = INFINITY, INFINITY
        high, second_high = -INFINITY, -INFINITY
        for row in rows:
            at = points.x[row, term]
            second_low = lesser(second_low, greater(low, at))
            second_high = greater(second_high, lesser(high, at))
            low, high = lesser(low, at), greater(high, at)
        state.low[term, group], state.high[term, group] = low, high
        cost += lesser(high - low, points.cap[rows[0], term])
        for row in rows:
            state.low_without[row, term] = second_low if points.x[row, term] == low else low
            state.high_without[row, term] = second_high if points.x[row, term] == high else high
    state.cost[group] = cost
    for row in rows:
        other = classmate(state, int64(row))
        cost = points.base[other]
        for term in range(points.x.shape[1]):
            cost += lesser(state.high_without[row, term] - state.low_without[row, term], points.cap[other, term])
        state.cost_without[row] = cost


@inner
def classmate(state: ClassState, row: int) -> int:
    """Another row of its class, if there is one. That row's base and caps price the class without this one."""
    return state.after[row] if state.after[row] != NO_ROW else state.head[state.classes[row]]


@inner
def list_rows(state: ClassState, group: int, without: int) -> int:
    """Put a class's rows, but for one or NO_ROW, in the scratch list, and count them."""
    count = 0
    row = state.head[group]
    while row != NO_ROW:
        state.rows[count] = row
        if row != without:
            count += 1
        row = state.after[row]
    return count


@inner
def would_satisfy(state: ClassState, constraints: Constraints, group: int, leaving: int, coming: int) -> bool:
    """Would a class satisfy the requirement after one row left and another came? Either may be NO_ROW."""
    count = list_rows(state, group, leaving)
    if coming != NO_ROW:
        state.rows[count] = coming
        count += 1
    return not shortfall(constraints, state.rows[:count])
