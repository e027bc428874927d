"""Moving rows between the near classes of one block, where that lowers the loss and every class still stands."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.jit import float32, inlined, int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.attach import attach, secret_kinds
from pg_anon.engine.methods.kam_rct.market import Market, new_market, open_market, stock
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.roster import (
    NO_ROW,
    Roster,
    companion,
    measure,
    move,
    muster,
    new_roster,
    would_stand,
)
from pg_anon.engine.methods.kam_rct.vectors import FAR, add_widths, fill, lesser, place_of_least
from pg_anon.engine.privacy.constraints import Constraints

TRIES = 8  # offers that a row checks against the requirement
MOST_DEALS = 32  # for one class in one sweep, since each costs time in proportion to its size
NOISE = 1 << 14
GAIN = 1e-5  # a deal must save this share of the class's loss, which is more than rounding does


class Trading(NamedTuple):
    stalls: int  # the near classes that a class trades with
    heats: tuple[float, ...]  # for each sweep. Above 0, a deal may add about so many times one row's loss.


def trade_block(points: Points, constraints: Constraints, classes: Array, trading: Trading, seed: int) -> Array:
    """Each row's class. The given classes must stand, and have no gaps in their numbers.

    Rows that have none join one first, if any will stand with them.
    """
    roster = new_roster(points, classes)
    if len(roster.head):
        market = new_market(min(trading.stalls, len(roster.head) - 1), points.x.shape[1])
        random = np.random.default_rng(seed)
        waiting = random.permutation(
            np.flatnonzero(classes == NO_CLASS)
        )  # in order, one class would creep over them all
        noise = -random.gumbel(size=NOISE + len(market.row) + 1).astype(np.float32)
        heats = np.array(trading.heats if len(market.near) else (), np.float32)
        _trade(
            points,
            constraints,
            roster,
            market,
            waiting,
            secret_kinds(constraints),
            np.zeros(len(roster.head), np.int64),
            heats,
            noise,
        )
    return roster.classes


@non_allocating_kernel
def _trade(
    points: Points,
    constraints: Constraints,
    roster: Roster,
    market: Market,
    waiting: Array,
    kinds: Array,
    refused: Array,
    heats: Array,
    noise: Array,
) -> None:
    muster(roster, points)
    for row in waiting:
        attach(points, constraints, roster, row, kinds[row], refused, FAR)
    for group in range(len(roster.head)):
        if roster.size[group] > constraints.k:
            measure(roster, points, group)

    luck = 1
    for heat in heats:
        for group in range(len(roster.head)):
            row, deals = roster.head[group], 0
            if roster.size[group] < 2 or roster.cost[group] <= points.base[row]:
                continue
            offers = open_market(market, roster, points, group, constraints.k)
            while row != NO_ROW and deals < MOST_DEALS and roster.size[group] >= 2:
                following, cost = roster.after[row], roster.cost[group]
                if heat > 0 or roster.cost_without[row] < cost or roster.size[group] > constraints.k:
                    luck = luck * 48271 % (2**31 - 1)
                    deals += _deal(points, constraints, roster, market, row, offers, heat * cost, noise[luck % NOISE :])
                row = following


@inlined
def _deal(
    points: Points,
    constraints: Constraints,
    roster: Roster,
    market: Market,
    row: int,
    offers: int,
    heat: float,
    noise: Array,
) -> bool:
    """The row goes to a near class. In its place comes a row of that class, a spare row of a third one, or none."""
    group, other = int64(roster.classes[row]), companion(roster, row)
    size, loss = roster.size[group], roster.size[group] * roster.cost[group]
    give, take, change = market.give[:offers], market.take[:offers], market.change[:offers]
    fill(give, points.base[row])
    fill(take, points.base[other])
    for term in range(points.x.shape[1]):
        at, x = points.x[row, term], market.x[term]
        add_widths(give, market.low[term], market.high[term], at, at, points.cap[row, term])
        add_widths(take, x, x, roster.low_without[row, term], roster.high_without[row, term], points.cap[other, term])
    for offer in range(offers):
        give[offer] = give[offer] * market.size[offer] - market.loss[offer] + heat * noise[offer]
    for offer in range(offers):
        change[offer] = give[offer] + (take[offer] * size - loss)
    for offer in range(offers):
        take[offer] = take[offer] * size - loss + market.parting[offer] + heat * noise[offer]
    spare = place_of_least(take)
    unreplaced = float32((size - 1) * roster.cost_without[row] - loss) if size > constraints.k else FAR
    for stall in range(len(market.near)):
        own = unreplaced if stall == market.stall[spare] else lesser(unreplaced, take[spare])
        change[market.start[stall]] = give[market.start[stall]] + own

    for _ in range(TRIES):
        offer = place_of_least(change)
        if change[offer] >= heat * noise[offers] - loss * GAIN:
            break
        change[offer], stall, returned = FAR, market.stall[offer], market.row[offer]
        coming, source = returned, stall
        if returned == NO_ROW and stall != market.stall[spare] and take[spare] < unreplaced:
            coming, source = market.row[spare], market.stall[spare]
        if (
            would_stand(roster, constraints, group, row, coming)
            and would_stand(roster, constraints, market.near[stall], returned, row)
            and (source == stall or would_stand(roster, constraints, market.near[source], coming, int64(NO_ROW)))
        ):
            move(roster, row, market.near[stall])
            if coming != NO_ROW:
                move(roster, coming, group)
            measure(roster, points, group)
            for changed in range(len(market.near)):
                if changed == stall or changed == source:  # noqa: SIM109
                    measure(roster, points, market.near[changed])
                    stock(market, roster, points, changed, constraints.k)
            return True
    return False
