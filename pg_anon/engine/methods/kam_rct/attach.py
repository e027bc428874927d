"""A row that has no class joins the one whose loss grows least."""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import inlined, int64
from pg_anon.engine.methods.kam_rct.class_state import NO_ROW, ClassState, add_row, would_satisfy
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.vectors import FAR, ZERO, add_widths, fill, greater, lesser, place_of_least
from pg_anon.engine.privacy.constraints import DISTINCT, Constraints
from pg_anon.engine.rows import number_equal_rows

BITS = 63


def sensitive_bits(constraints: Constraints) -> Array:
    """[row]: one bit, which rows with the same sensitive values share. It is 0 if no class can refuse a row."""
    has_t = len(constraints.value) > 0
    if not has_t and (constraints.model[constraints.l > 1] == DISTINCT).all():
        return np.zeros(len(constraints.band), np.int64)
    codes = np.hstack([constraints.band, constraints.value]) if has_t else constraints.band
    numbers, examples = number_equal_rows(codes + 1)
    return 1 << (numbers.astype(np.int64) * BITS // len(examples))


@inlined
def attach(
    points: Points, constraints: Constraints, state: ClassState, row: int, bit: int, refused: Array, limit: float
) -> None:
    """Add a row to the cheapest class that can take it, if there is one. The caller measures the classes afterwards.

    Args:
        points: The block's rows.
        constraints: What a class must still satisfy with the row.
        state: The block's classes.
        row: A row with no class.
        bit: Its entry in `sensitive_bits`, or 0 to skip the check.
        refused: For each class as it is now, the bits of the rows that it could not take. They are not tried again.
        limit: The most that a class may lose with the row.
    """
    price, size = state.price, state.size
    fill(price, points.base[row])
    for term in range(points.x.shape[1]):
        at = points.x[row, term]
        add_widths(price, state.low[term], state.high[term], at, at, points.cap[row, term])
    for group in range(len(price)):
        loss = size[group] * price[group] + price[group]
        barred = (refused[group] & bit != 0) | (loss > limit)
        price[group] = loss - size[group] * state.cost[group] + (FAR if barred else ZERO)

    while True:
        group = place_of_least(price)
        if price[group] >= FAR:
            return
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
