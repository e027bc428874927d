"""Rows join the classes whose loss grows least: the rows that have no class, and those of a class that is dissolved."""

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.executor import stop_if_cancelled
from pg_anon.engine.jit import float32, inlined, int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.class_state import (
    NO_ROW,
    ClassState,
    add_row,
    measure,
    move_row,
    would_satisfy,
)
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import FAR, ZERO, add_widths, fill, greater, lesser, place_of_least
from pg_anon.engine.privacy.constraints import Constraints
from pg_anon.engine.rows import members, number_equal_rows

BITS = 63
BATCHES_PER_CALL = 256  # Python cannot interrupt a kernel, so it gets control back after so many.


def sensitive_bits(constraints: Constraints) -> Array:
    """[row]: one bit, which rows with the same sensitive values share. It is 0 if no class can refuse a row."""
    if constraints.is_monotone:
        return np.zeros(len(constraints.band), np.int64)
    codes = np.hstack([constraints.band, constraints.value]) if len(constraints.value) else constraints.band
    numbers, examples = number_equal_rows(codes + 1)
    return 1 << (numbers.astype(np.int64) * BITS // len(examples))


def attach_rows(
    points: Points, constraints: Constraints, state: ClassState, bits: Array, rows: Array, limit: float = FAR
) -> None:
    """Add each of some rows to the cheapest class that can take it, if there is one.

    Afterwards the state's boxes are right, but not what it knows of each class without a row.

    Args:
        points: The block's rows.
        constraints: What a class must still satisfy with a row.
        state: The block's classes.
        bits: As from `sensitive_bits`, or zeros to skip the check.
        rows: Rows with no class, in the order in which they choose.
        limit: The most that a class may lose with a row.
    """
    starts = np.arange(len(rows) + 1)
    _place(points, constraints, state, bits, rows, starts, np.full(len(rows), FAR), limit)


def dissolve_classes(
    points: Points, constraints: Constraints, state: ClassState, bits: Array, groups: Array, allowance: float
) -> None:
    """Share out the rows of each of some classes among the others, where that is cheap enough.

    Cheapest-first growth makes its last classes of stragglers from far apart. No move of one row helps those,
    since a class of k rows cannot give one up.

    Args:
        points: The block's rows.
        constraints: What a class must still satisfy with a row.
        state: The block's classes, which are left as by `attach_rows`. A class that is dissolved has no rows.
        bits: As from `sensitive_bits`.
        groups: The classes to try, in order.
        allowance: A class is dissolved if that adds less than so many times its own loss to the others.
    """
    turn = np.full(len(state.head) + 1, NO_CLASS, np.int32)
    turn[groups] = np.arange(len(groups))
    rows, starts = members(turn[state.classes], len(groups))
    _place(points, constraints, state, bits, rows, starts, allowance * state.size[groups] * state.cost[groups], FAR)


def _place(
    points: Points,
    constraints: Constraints,
    state: ClassState,
    bits: Array,
    rows: Array,
    starts: Array,
    budgets: Array,
    limit: float,
) -> None:
    refused = np.zeros(len(state.head), np.int64)
    rows = rows.astype(np.int64)
    budgets = budgets.astype(np.float32)
    for first in range(0, len(budgets), BATCHES_PER_CALL):
        stop_if_cancelled()
        some = slice(first, first + BATCHES_PER_CALL)
        _place_batches(points, constraints, state, bits, refused, rows, starts[first:], budgets[some], float32(limit))


@non_allocating_kernel
def _place_batches(
    points: Points,
    constraints: Constraints,
    state: ClassState,
    bits: Array,
    refused: Array,
    rows: Array,
    starts: Array,
    budgets: Array,
    limit: float,
) -> None:
    """Place all the rows of each batch within its budget, or none. A batch is a whole class, or a row that has none."""
    for number in range(len(budgets)):
        batch = rows[starts[number] : starts[number + 1]]
        home = int64(state.classes[batch[0]])
        if home != NO_CLASS:
            if state.size[home] != len(batch):  # It has taken rows of a class that was dissolved, and is needed.
                continue
            state.head[home] = NO_ROW
            state.size[home] = 0

        budget = budgets[number]
        placed = 0
        for row in batch:
            added = _attach(points, constraints, state, row, bits[row], refused, budget, limit)
            if added >= budget:
                break
            budget -= added
            placed += 1

        if home != NO_CLASS and placed < len(batch):
            for row in batch[:placed]:
                host = int64(state.classes[row])
                move_row(state, row, home)
                measure(state, points, host)
            for row in batch[placed:]:
                add_row(state, row, home)


@inlined
def _attach(
    points: Points,
    constraints: Constraints,
    state: ClassState,
    row: int,
    bit: int,
    refused: Array,
    budget: float,
    limit: float,
) -> float:
    """Add a row to the cheapest class that can take it, unless that uses up the budget, and give the added loss.

    `refused` has, for each class as it is now, the bits of the rows that it could not take. Those are not tried again.
    """
    price, size = state.price, state.size
    fill(price, points.base[row])
    for term in range(points.x.shape[1]):
        at = points.x[row, term]
        add_widths(price, state.low[term], state.high[term], at, at, points.cap[row, term])
    for group in range(len(price)):
        loss = size[group] * price[group] + price[group]
        barred = (refused[group] & bit != 0) | (loss > limit) | (size[group] == 0)
        price[group] = loss - size[group] * state.cost[group] + (FAR if barred else ZERO)

    while True:
        group = place_of_least(price)
        if price[group] >= budget:
            return price[group]
        if not bit or would_satisfy(state, constraints, group, int64(NO_ROW), row):
            break
        price[group] = FAR
        refused[group] |= bit

    state.cost[group] = (price[group] + size[group] * state.cost[group]) / (size[group] + 1)
    refused[group] = 0
    add_row(state, row, group)
    for term in range(points.x.shape[1]):
        state.low[term, group] = lesser(state.low[term, group], points.x[row, term])
        state.high[term, group] = greater(state.high[term, group], points.x[row, term])
    return price[group]
