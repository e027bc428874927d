"""One block at effort `normal`: each group starts in the best bucket, and takes the rows that widen it least."""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.costs import LabelCosts, boxes, span_cost
from pg_anon.engine.jit import inlined, kernel
from pg_anon.engine.methods.buckets.balance import Quota
from pg_anon.engine.methods.buckets.pool import NULL, Pool, change_pool, fill_pool, number_slots, score_buckets
from pg_anon.engine.rows import class_count

# A box costs at most 1, so the group's own diversity comes first, then that of the remaining rows, then nearness.
OWN, REST = 8.0, 1.0
NEAR_ENOUGH = 0.1  # take at once a row that adds less than this share of its own loss to the group's
JOINING_PASSES = 4


class Block(NamedTuple):
    codes: Array  # [row, quasi-identifier]
    slots: Array  # [row, column]
    first: Array  # [column + 1]: where its slots start
    quota: Quota
    least: int  # rows in a group


class Group(NamedTuple):
    """The group being grown."""

    low: Array  # [quasi-identifier]
    high: Array
    held: Array  # [slot]: its rows in that band
    due: Array  # [slot]: the rows that it must take, or the band would crowd the remaining rows
    distinct: Array  # [column], as are the rest
    filled: Array
    top: Array
    owed: Array
    scarce: Array  # are values so few among the NULLs that it must take no more than it needs?


def grow_block(
    label_costs: LabelCosts,
    quota: Quota,
    least: int,
    sensitive_columns: int,
    personalized: bool,
    codes: Array,
    bands: Array,
    weights: Array,
) -> Array:
    slots, first = number_slots(bands)
    block = Block(codes, slots, first, quota, least)
    pool = fill_pool(np.ascontiguousarray(slots[:, :sensitive_columns]), weights, personalized)
    group = Group(codes[0].copy(), codes[0].copy(), *np.zeros((2, first[-1]), int), *np.zeros((5, len(quota.l)), int))
    classes = _grow(label_costs, block, pool, group)
    if not (count := class_count(classes)):  # rows that crowd no band do no harm wherever `settle` merges them
        counts = [np.bincount(column, minlength=2)[NULL + 1 :] for column in slots.T]
        is_even = all(ratio * each.max() <= each.sum() for ratio, each in zip(quota.ratio, counts, strict=True))
        classes[is_even | (slots[:, quota.ratio > 0] == NULL).all(axis=1)] = 0
        return classes
    residue = np.flatnonzero(classes == NO_CLASS)
    residue = residue[np.argsort(-weights[residue], kind="stable")]
    for _ in range(JOINING_PASSES):  # a row that joins makes room for others
        _join(label_costs, block, classes, *boxes(codes, classes, count), residue)
        waiting = classes[residue] == NO_CLASS
        if waiting.all() or not waiting.any():
            break
        residue = residue[waiting]
    return classes


@kernel
def _grow(label_costs: LabelCosts, block: Block, pool: Pool, group: Group) -> Array:
    """free[:count] are the remaining rows, and the group gathers just behind them."""
    rows = count = patience = len(block.codes)
    classes, groups = np.full(rows, NO_CLASS, np.int32), 0
    free, bounds = np.arange(rows), np.empty(rows)
    live, scores = np.arange(len(pool.size)), np.empty(len(pool.size))
    while count >= block.least and patience > 0:
        live, best, place, end = score_buckets(pool, live, scores), 0, 0, count
        for index in range(len(live)):
            best = index if scores[index] > scores[best] else best
        while pool.bucket[free[place]] != live[best]:
            place += 1
        size = _plan(block, pool, group, count)
        bounds[:count], most = 0, 2 * size + 2
        while True:
            row, count = free[place], count - 1
            free[place], free[count], bounds[place] = free[count], row, bounds[count]
            change_pool(pool, pool.bucket[row], -1)
            lacking = _add(block, group, row, end - count == 1)
            size = max(size, end - count + lacking)
            if size == end - count or size > min(most, end):
                break
            place = _nearest(label_costs, block, group, free[:count], bounds, size - (end - count) - 1)

        for row in free[count:end]:
            for column in range(block.slots.shape[1]):
                group.held[block.slots[row, column]] = 0
            classes[row] = NO_CLASS if lacking else groups
        if lacking:  # the first row goes to the residue, and the others back
            for row in free[count : end - 1]:
                change_pool(pool, pool.bucket[row], 1)
            count, patience = end - 1, patience - 4 * (end - count)
        else:
            groups += 1
    return classes


@kernel
def _plan(block: Block, pool: Pool, group: Group, remaining: int) -> int:
    """The size of the next group, and what it is due: with k = 10 and l = 3, a band of 1/3 needs groups of 12."""
    ratio, first, capacity, filled, top = block.quota.ratio, block.first, pool.capacity, group.filled, group.top
    least = block.least
    for column in range(len(ratio)):
        filled[column] = top[column] = group.owed[column] = 0
        for slot in range(first[column], first[column + 1] if ratio[column] else 0):
            filled[column], top[column] = filled[column] + capacity[slot], max(top[column], capacity[slot])
        spread = int(ratio[column] * remaining / filled[column]) if 0 < filled[column] < remaining else 0
        least, group.scarce[column] = max(least, min(spread, remaining)), spread > block.least

    size, column = least, 0
    while column < len(ratio) and size < min(least + 2 * block.least, remaining):
        if filled[column] and not group.scarce[column]:
            limit = filled[column] / ratio[column]
            room = int(limit * size / remaining + 1e-9)
            if min(top[column], limit) - room > limit * (1 - size / remaining) + 1e-9:
                size, column = size + 1, -1
        column += 1

    for column in range(len(ratio)):
        if filled[column]:
            limit = filled[column] / ratio[column]
            room, stays = int(limit * size / remaining + 1e-9), int(limit * (1 - size / remaining) + 1e-9)
            if group.scarce[column]:
                room, stays = 1, int(limit) - 1
            for slot in range(first[column], first[column + 1]):
                group.due[slot] = min(max(capacity[slot] - stays, 0), room)
                group.owed[column] += group.due[slot]
    for column in range(len(ratio)):
        if group.owed[column] and remaining < size + block.least:
            return remaining
    return size


@inlined
def _lacking(l: int, ratio: float, distinct: int, filled: int, top: int) -> int:
    """The fewest further rows that could make a column diverse."""
    return max(l - distinct, int(np.ceil(ratio * top)) - filled) if l > 1 else 0


@kernel
def _add(block: Block, group: Group, row: int, is_first: bool) -> int:
    """Returns the fewest rows that the group still lacks."""
    for column in range(block.codes.shape[1]):
        cell = block.codes[row, column]
        group.low[column] = cell if is_first else min(group.low[column], cell)
        group.high[column] = cell if is_first else max(group.high[column], cell)
    lacking, (l, ratio) = 0, block.quota
    for column in range(len(l)):
        if is_first:
            group.distinct[column] = group.filled[column] = group.top[column] = 0
        slot = block.slots[row, column]
        if slot != NULL:
            group.distinct[column] += group.held[slot] == 0
            group.owed[column] -= group.held[slot] < group.due[slot]
            group.held[slot] += 1
            group.filled[column] += 1
            group.top[column] = max(group.top[column], group.held[slot])
        own = _lacking(l[column], ratio[column], group.distinct[column], group.filled[column], group.top[column])
        lacking = max(lacking, own)
    return lacking


@inlined
def _joint_cost(label_costs: LabelCosts, low: Array, high: Array, cells: Array) -> float:
    cost = 0.0
    for column in range(len(cells)):
        cost += span_cost(label_costs, column, min(low[column], cells[column]), max(high[column], cells[column]))
    return cost


@kernel
def _nearest(label_costs: LabelCosts, block: Block, group: Group, free: Array, bounds: Array, later: int) -> int:
    """The place of the best row to add, when `later` more will follow.

    A box only widens, so a row's last cost stays in `bounds` and rules most rows out at a glance.
    """
    low, high, held, due, distinct, filled, top, owed, scarce = group
    codes, slots, (l, ratio) = block.codes, block.slots, block.quota
    enough = _joint_cost(label_costs, low, high, low) * (1 + NEAR_ENOUGH / block.least)
    best, least = 0, np.inf
    for place in range(len(free)):
        if bounds[place] >= least:
            continue
        row, cost, penalty = np.uint64(free[place]), 0.0, 0.0
        for column in range(len(low)):
            cell = codes[row, column]
            cost += span_cost(label_costs, column, min(low[column], cell), max(high[column], cell))
        bounds[place] = cost
        if cost >= least:
            continue
        for column in range(len(l)):
            slot = np.uint32(slots[row, column])
            counts, alike = slot != NULL, held[slot]
            own = _lacking(
                l[column],
                ratio[column],
                distinct[column] + (counts & (alike == 0)),
                filled[column] + counts,
                max(top[column], alike + counts),
            )
            penalty += OWN * max(own - later, 0) + REST * max(owed[column] - (alike < due[slot]) - later, 0)
            penalty += REST * (scarce[column] & counts & (filled[column] >= l[column]))
        if cost + penalty < least:
            best, least = place, cost + penalty
            if least <= enough:
                break
    return best


@kernel
def _join(label_costs: LabelCosts, block: Block, classes: Array, low: Array, high: Array, residue: Array) -> None:
    """Each row joins the group that it widens least, among those that stay diverse."""
    codes, slots, ratio = block.codes, block.slots, block.quota.ratio
    sizes, costs, alike = np.zeros(len(low), np.int64), np.empty(len(low)), np.empty(len(low), np.int64)
    filled, full = np.zeros((len(low), len(ratio)), np.int64), np.empty(len(low), np.bool_)
    for row in range(len(classes)):
        if classes[row] != NO_CLASS:
            sizes[classes[row]] += 1
            for column in range(len(ratio)):
                filled[classes[row], column] += slots[row, column] != NULL
    for group in range(len(low)):
        costs[group] = _joint_cost(label_costs, low[group], high[group], low[group])

    for row in residue:
        full[:] = False
        for column in range(len(ratio)):
            if ratio[column] and slots[row, column] != NULL:
                alike[:] = 1
                for other in range(len(classes)):
                    if slots[other, column] == slots[row, column] and classes[other] != NO_CLASS:
                        alike[classes[other]] += 1
                for group in range(len(low)):
                    full[group] |= ratio[column] * alike[group] > filled[group, column] + 1
        best, least, joint = NO_CLASS, np.inf, 0.0
        for group in range(len(low)):
            if not full[group] and costs[group] < least:
                cost = _joint_cost(label_costs, low[group], high[group], codes[row])
                added = cost + sizes[group] * (cost - costs[group])
                if added < least:
                    best, least, joint = group, added, cost
        if best != NO_CLASS:
            classes[row], costs[best], sizes[best] = best, joint, sizes[best] + 1
            for column in range(codes.shape[1]):
                low[best, column] = min(low[best, column], codes[row, column])
                high[best, column] = max(high[best, column], codes[row, column])
            for column in range(len(ratio)):
                filled[best, column] += slots[row, column] != NULL
