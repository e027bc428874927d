"""A row that has no class joins the one whose loss grows least."""

import numpy as np

from pg_anon.arrays import Array
from pg_anon.engine.kernel import inlined
from pg_anon.engine.lean import int64
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.roster import NO_ROW, Roster, enrol, would_stand
from pg_anon.engine.methods.kam_rct.vectors import FAR, ZERO, add_widths, fill, greater, lesser, place_of_least
from pg_anon.engine.needs import DISTINCT, Needs
from pg_anon.engine.rows import number_equal_rows


def secret_kinds(needs: Needs) -> Array:
    """[row]: one of 63 bits, the same for rows with the same sensitive values. 0 where no class can refuse a row."""
    if not len(needs.value) and (needs.model[needs.l > 1] == DISTINCT).all():
        return np.zeros(len(needs.band), np.int64)
    secrets = np.hstack([needs.band, needs.value]) if len(needs.value) else needs.band
    numbers, examples = number_equal_rows(secrets + 1)
    return 1 << numbers.astype(np.int64) * 63 // len(examples)


@inlined
def attach(points: Points, needs: Needs, roster: Roster, row: int, kind: int, refused: Array, limit: float) -> None:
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
        if not kind or would_stand(roster, needs, group, int64(NO_ROW), row):
            break
        price[group], refused[group] = FAR, refused[group] | kind
    roster.cost[group], refused[group] = (price[group] + size[group] * roster.cost[group]) / (size[group] + 1), 0
    enrol(roster, row, group)
    for term in range(points.x.shape[1]):
        roster.low[term, group] = lesser(roster.low[term, group], points.x[row, term])
        roster.high[term, group] = greater(roster.high[term, group], points.x[row, term])
