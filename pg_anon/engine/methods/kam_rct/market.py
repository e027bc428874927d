"""What the classes near one class have to offer it, laid out so that a row can weigh all the offers at once."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import Array
from pg_anon.engine.jit import float32, inlined, inner
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.roster import NO_ROW, Roster
from pg_anon.engine.methods.kam_rct.vectors import FAR, VECTOR, add_widths, fill, place_of_least

DEPTH = 48  # the most rows that one class offers
WIDTH_FORGIVEN = float32(0.8)  # a wide class is near all that it covers, since it can take their rows for nothing


class Market(NamedTuple):
    """Each near class has a stall. Its first offer is to take a row; the others are to exchange one."""

    near: Array  # [stall]: its class
    start: Array  # [stall + 1]: its first offer
    stall: Array  # [offer]
    row: Array  # [offer]: the row that the class would give, or NO_ROW
    x: Array  # [term, offer]: that row
    low: Array  # [term, offer]: the box of the class without it
    high: Array
    size: Array  # [offer]: of the class after the deal
    loss: Array  # [offer]: of the class now; -FAR for no offer
    parting: Array  # [offer]: the change in that loss if the row leaves and none comes
    give: Array  # scratch [offer], as are the next two
    take: Array
    change: Array


def new_market(stalls: int, terms: int) -> Market:
    room = stalls * (DEPTH + 1) + VECTOR
    return Market(
        np.zeros(stalls, np.int64),
        np.zeros(stalls + 1, np.int64),
        *np.zeros((2, room), np.int64),
        *np.zeros((3, terms, room), np.float32),
        *np.zeros((6, room), np.float32),
    )


@inlined
def open_market(market: Market, roster: Roster, points: Points, group: int, k: int) -> int:
    """Fill it for one class, and count the offers."""
    price, member = roster.price, roster.head[group]
    for other in range(len(price)):
        price[other] = -WIDTH_FORGIVEN * roster.cost[other]
    for term in range(points.x.shape[1]):
        low, high = roster.low[term], roster.high[term]
        add_widths(price, low, high, low[group], high[group], points.cap[member, term])
    price[group], end = FAR, 0
    for stall in range(len(market.near)):
        other = place_of_least(price)
        price[other], end = FAR, end + 1 + min(int(roster.size[other]), DEPTH)
        market.near[stall], market.start[stall + 1] = other, end
        stock(market, roster, points, stall, k)
    offers = end + -end % VECTOR
    fill(market.loss[end:offers], -FAR)
    fill(market.parting[end:offers], FAR)
    return offers


@inner
def stock(market: Market, roster: Roster, points: Points, stall: int, k: int) -> None:
    group, start, end = market.near[stall], market.start[stall], market.start[stall + 1]
    size, cost = roster.size[group], roster.cost[group]
    market.stall[start], market.row[start] = stall, NO_ROW
    market.size[start], market.loss[start], market.parting[start] = size + 1, size * cost, FAR
    for term in range(points.x.shape[1]):
        market.low[term, start], market.high[term, start] = roster.low[term, group], roster.high[term, group]
    row, surplus = roster.head[group], size - (end - start - 1)
    for offer in range(start + 1, end):
        while surplus > 0 and roster.cost_without[row] >= cost:  # the rows on the edge of the box come first
            row, surplus = roster.after[row], surplus - 1
        if row == NO_ROW:
            market.loss[offer], market.parting[offer] = -FAR, FAR
            continue
        market.stall[offer], market.row[offer], market.size[offer], market.loss[offer] = stall, row, size, size * cost
        market.parting[offer] = (size - 1) * roster.cost_without[row] - size * cost if size > k else FAR
        for term in range(points.x.shape[1]):
            market.x[term, offer] = points.x[row, term]
            market.low[term, offer] = roster.low_without[row, term]
            market.high[term, offer] = roster.high_without[row, term]
        row = roster.after[row]
