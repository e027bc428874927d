"""A row that has no class joins the one whose loss grows least."""

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import inlined, int64
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.roster import NO_ROW, Roster, enrol, would_stand
from pg_anon.engine.methods.kam_rct.vectors import FAR, ZERO, add_widths, fill, greater, lesser, place_of_least
from pg_anon.engine.privacy.constraints import DISTINCT, Constraints
from pg_anon.engine.rows import number_equal_rows


def secret_kinds(constraints: Constraints) -> Array:
    """[row]: one of 63 bits, the same for rows with the same sensitive values. 0 where no class can refuse a row."""
    if not len(constraints.value) and (constraints.model[constraints.l > 1] == DISTINCT).all():
        return np.zeros(len(constraints.band), np.int64)
    sensitive_columns = np.hstack([constraints.band, constraints.value]) if len(constraints.value) else constraints.band
    numbers, examples = number_equal_rows(sensitive_columns + 1)
    return 1 << numbers.astype(np.int64) * 63 // len(examples)


@inlined
def attach(
    points: Points, constraints: Constraints, roster: Roster, row: int, kind: int, refused: Array, limit: float
) -> None:
    """Only a class that still stands, and whose loss stays within the limit. Measure the classes afterwards.

    `refused` has the kinds that each class, as it is now, was found not to stand with.
    """
    price, size = roster.price, roster.size
    fill(price, points.base[row])
    for term in range(points.x.shape[1]):
        at = points.x[row, term]
        add_widths(price, roster.low[term], roster.high[term], at, at, points.cap[row, term])
    for group in range(len(price)):
        loss = size[group] * price[group] + price[group]
        barred = (refused[group] & kind != 0) | (loss > limit)
        price[group] = loss - size[group] * roster.cost[group] + (FAR if barred else ZERO)
    while True:
        group = place_of_least(price)
        if price[group] >= FAR:
            return
        if not kind or would_stand(roster, constraints, group, int64(NO_ROW), row):
            break
        price[group], refused[group] = FAR, refused[group] | kind
    roster.cost[group], refused[group] = (price[group] + size[group] * roster.cost[group]) / (size[group] + 1), 0
    enrol(roster, row, group)
    for term in range(points.x.shape[1]):
        roster.low[term, group] = lesser(roster.low[term, group], points.x[row, term])
        roster.high[term, group] = greater(roster.high[term, group], points.x[row, term])
