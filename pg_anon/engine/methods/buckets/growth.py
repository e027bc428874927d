"""One block at effort `normal`: each group starts in the best bucket, and takes the rows that widen it least.

A group must be diverse itself, and must also take enough rows of the common bands that the rest stay diverse.
"""

from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.costs import LabelCosts, boxes, span_cost
from pg_anon.engine.jit import inlined, kernel
from pg_anon.engine.methods.buckets.balance import Quota
from pg_anon.engine.methods.buckets.pool import NULL, Pool, change_pool, fill_pool, number_slots, score_buckets
from pg_anon.engine.rows import class_count

# A box costs at most 1, so the group's own diversity comes first, then that of the remaining rows, then nearness.
OWN_PENALTY = 8.0
REST_PENALTY = 1.0
NEAR_ENOUGH = 0.1  # A row that adds less than this share of its own loss to the group's is taken at once.
JOINING_PASSES = 4
FAILURE_COST = 4  # Growth stops once the failed groups have had a quarter as many rows as the block.
EPSILON = 1e-9


class Block(NamedTuple):
    """The rows of one block. Its columns are those of the quota, and `Pool` explains slots."""

    codes: Array  # [row, quasi-identifier]
    slots: Array  # [row, column]
    first: Array  # [column + 1]: where its slots start
    quota: Quota
    least: int  # the fewest rows in a group


class Group(NamedTuple):
    """The group being grown."""

    low: Array  # [quasi-identifier]: its box
    high: Array
    held: Array  # [slot]: its rows in that band
    due: Array  # [slot]: the rows that it must take, or the band would be too common among the remaining rows
    distinct: Array  # [column]: its different bands
    filled: Array  # [column]: its rows that have a value
    top: Array  # [column]: its rows in its commonest band
    owed: Array  # [column]: the due rows that it has not yet taken
    scarce: Array  # [column]: are values so few among the NULLs that it must take no more than it needs?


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
    """[row]: its group, or NO_CLASS.

    Args:
        label_costs: What a box costs.
        quota: What each group needs.
        least: The fewest rows in a group.
        sensitive_columns: So many of the quota's columns, from the first, make up the buckets.
        personalized: Which of the two methods scores the buckets.
        codes: [row, quasi-identifier].
        bands: [row, column of the quota].
        weights: [row]: how much it matters that the row is released.
    """
    slots, first = number_slots(bands)
    block = Block(codes, slots, first, quota, least)
    pool = fill_pool(np.ascontiguousarray(slots[:, :sensitive_columns]), weights, personalized)
    by_slot = np.zeros((2, first[-1]), np.int64)
    by_column = np.zeros((5, len(quota.l)), np.int64)
    classes = _grow(label_costs, block, pool, Group(codes[0].copy(), codes[0].copy(), *by_slot, *by_column))
    count = class_count(classes)
    if not count:
        # Rows in which no band is too common do no harm, wherever the shared repair merges them.
        counts = [np.bincount(column, minlength=2)[NULL + 1 :] for column in slots.T]
        is_even = all(ratio * each.max() <= each.sum() for ratio, each in zip(quota.ratio, counts, strict=True))
        classes[is_even | (slots[:, quota.ratio > 0] == NULL).all(axis=1)] = 0
        return classes

    residue = np.flatnonzero(classes == NO_CLASS)
    residue = residue[np.argsort(-weights[residue], kind="stable")]
    for _ in range(JOINING_PASSES):  # A row that joins a group makes room there for others.
        _join(label_costs, block, classes, *boxes(codes, classes, count), residue)
        waiting = classes[residue] == NO_CLASS
        if waiting.all() or not waiting.any():
            break
        residue = residue[waiting]
    return classes


@kernel
def _grow(label_costs: LabelCosts, block: Block, pool: Pool, group: Group) -> Array:
    """Grow groups until too few rows remain. Those are free[:remaining], and the group gathers just behind them."""
    rows = len(block.codes)
    classes = np.full(rows, NO_CLASS, np.int32)
    free = np.arange(rows)
    bounds = np.empty(rows)
    live = np.arange(len(pool.size))
    scores = np.empty(len(pool.size))
    remaining = patience = rows
    groups = 0
    while remaining >= block.least and patience > 0:
        live = score_buckets(pool, live, scores)
        place = _first_of_best_bucket(pool, live, scores, free)
        end = remaining
        size = _plan(block, pool, group, remaining)
        largest = min(2 * size + 2, end)
        bounds[:remaining] = 0
        while True:
            remaining -= 1
            row = free[place]
            free[place] = free[remaining]
            free[remaining] = row
            bounds[place] = bounds[remaining]
            change_pool(pool, pool.bucket[row], -1)
            taken = end - remaining
            lacking = _add(block, group, row, taken == 1)
            size = max(size, taken + lacking)
            if size == taken or size > largest:
                break
            place = _nearest(label_costs, block, group, free[:remaining], bounds, size - taken - 1)

        for row in free[remaining:end]:
            for column in range(block.slots.shape[1]):
                group.held[block.slots[row, column]] = 0
            classes[row] = NO_CLASS if lacking else groups
        if lacking:  # The first row goes to the residue, and the others go back.
            for row in free[remaining : end - 1]:
                change_pool(pool, pool.bucket[row], 1)
            patience -= FAILURE_COST * (end - remaining)
            remaining = end - 1
        else:
            groups += 1
    return classes


@inlined
def _first_of_best_bucket(pool: Pool, live: Array, scores: Array, free: Array) -> int:
    """The place in `free` of a row of the bucket with the highest score."""
    best = 0
    for index in range(len(live)):
        if scores[index] > scores[best]:
            best = index
    place = 0
    while pool.bucket[free[place]] != live[best]:
        place += 1
    return place


@kernel
def _plan(block: Block, pool: Pool, group: Group, remaining: int) -> int:
    """Choose the size of the next group, and set the rows that are due from each band.

    With k = 10 and l = 3, for example, a band that has a third of the rows needs groups of 12.
    """
    ratio, first, capacity = block.quota.ratio, block.first, pool.capacity
    # Until the group has a row, these two describe the remaining rows.
    filled, top = group.filled, group.top

    # Where many rows are NULL, a group must be large enough to get its share of the values.
    least = block.least
    for column in range(len(ratio)):
        filled[column] = top[column] = group.owed[column] = 0
        if ratio[column]:
            for slot in range(first[column], first[column + 1]):
                filled[column] += capacity[slot]
                top[column] = max(top[column], capacity[slot])
        spread = int(ratio[column] * remaining / filled[column]) if 0 < filled[column] < remaining else 0
        least = max(least, min(spread, remaining))
        group.scarce[column] = spread > block.least

    # The size rises until, in every column, the group has room for what the remaining rows cannot keep.
    size = least
    column = 0
    while column < len(ratio) and size < min(least + 2 * block.least, remaining):
        has_room = True
        if filled[column] and not group.scarce[column]:
            limit = filled[column] / ratio[column]
            room = int(limit * size / remaining + EPSILON)
            has_room = min(top[column], limit) - room <= limit * (1 - size / remaining) + EPSILON
        if has_room:
            column += 1
        else:
            size += 1
            column = 0

    for column in range(len(ratio)):
        if filled[column]:
            limit = filled[column] / ratio[column]
            if group.scarce[column]:
                room = 1
                may_stay = int(limit) - 1
            else:
                room = int(limit * size / remaining + EPSILON)
                may_stay = int(limit * (1 - size / remaining) + EPSILON)
            for slot in range(first[column], first[column + 1]):
                group.due[slot] = min(max(capacity[slot] - may_stay, 0), room)
                group.owed[column] += group.due[slot]

    # The last group takes every row, where the few that it would leave could not join the others.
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
    """Put a row in the group, and give the fewest rows that the group still lacks."""
    for column in range(block.codes.shape[1]):
        cell = block.codes[row, column]
        group.low[column] = cell if is_first else min(group.low[column], cell)
        group.high[column] = cell if is_first else max(group.high[column], cell)
    l, ratio = block.quota
    lacking = 0
    for column in range(len(l)):
        if is_first:
            group.distinct[column] = group.filled[column] = group.top[column] = 0
        slot = block.slots[row, column]
        if slot != NULL:
            if group.held[slot] == 0:
                group.distinct[column] += 1
            if group.held[slot] < group.due[slot]:
                group.owed[column] -= 1
            group.held[slot] += 1
            group.filled[column] += 1
            group.top[column] = max(group.top[column], group.held[slot])
        own = _lacking(l[column], ratio[column], group.distinct[column], group.filled[column], group.top[column])
        lacking = max(lacking, own)
    return lacking


@inlined
def _joint_cost(label_costs: LabelCosts, low: Array, high: Array, cells: Array) -> float:
    """The cost of a box that is stretched over one more row."""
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
    codes, slots = block.codes, block.slots
    l, ratio = block.quota
    good_enough = _joint_cost(label_costs, low, high, low) * (1 + NEAR_ENOUGH / block.least)
    best = 0
    best_price = np.inf
    for place in range(len(free)):
        if bounds[place] >= best_price:
            continue
        row = np.uint64(free[place])  # An unsigned index spares numba's test for a negative one.
        cost = 0.0
        for column in range(len(low)):
            cell = codes[row, column]
            cost += span_cost(label_costs, column, min(low[column], cell), max(high[column], cell))
        bounds[place] = cost
        if cost >= best_price:
            continue

        # Truth values count as 0 and 1 here, because a branch would be mispredicted for most rows.
        penalty = 0.0
        for column in range(len(l)):
            slot = np.uint32(slots[row, column])
            has_value = slot != NULL
            alike = held[slot]
            own = _lacking(
                l[column],
                ratio[column],
                distinct[column] + (has_value & (alike == 0)),
                filled[column] + has_value,
                max(top[column], alike + has_value),
            )
            still_owed = owed[column] - (alike < due[slot])
            wastes_value = scarce[column] & has_value & (filled[column] >= l[column])
            penalty += OWN_PENALTY * max(own - later, 0) + REST_PENALTY * (max(still_owed - later, 0) + wastes_value)
        if cost + penalty < best_price:
            best = place
            best_price = cost + penalty
            if best_price <= good_enough:
                break
    return best


@kernel
def _join(label_costs: LabelCosts, block: Block, classes: Array, low: Array, high: Array, residue: Array) -> None:
    """Each row of the residue joins the group that it widens least, among those that stay diverse."""
    codes, slots, ratio = block.codes, block.slots, block.quota.ratio
    groups = len(low)
    sizes = np.zeros(groups, np.int64)
    filled = np.zeros((groups, len(ratio)), np.int64)
    for row in range(len(classes)):
        if classes[row] != NO_CLASS:
            sizes[classes[row]] += 1
            for column in range(len(ratio)):
                filled[classes[row], column] += slots[row, column] != NULL
    costs = np.empty(groups)
    for group in range(groups):
        costs[group] = _joint_cost(label_costs, low[group], high[group], low[group])

    alike = np.empty(groups, np.int64)
    is_full = np.empty(groups, np.bool_)
    for row in residue:
        is_full[:] = False
        for column in range(len(ratio)):
            if ratio[column] and slots[row, column] != NULL:
                alike[:] = 1
                for other in range(len(classes)):
                    if slots[other, column] == slots[row, column] and classes[other] != NO_CLASS:
                        alike[classes[other]] += 1
                for group in range(groups):
                    is_full[group] |= ratio[column] * alike[group] > filled[group, column] + 1

        best = NO_CLASS
        least_added = np.inf
        best_cost = 0.0
        for group in range(groups):
            if not is_full[group] and costs[group] < least_added:
                cost = _joint_cost(label_costs, low[group], high[group], codes[row])
                added = cost + sizes[group] * (cost - costs[group])
                if added < least_added:
                    best = group
                    least_added = added
                    best_cost = cost
        if best == NO_CLASS:
            continue

        classes[row] = best
        costs[best] = best_cost
        sizes[best] += 1
        for column in range(codes.shape[1]):
            low[best, column] = min(low[best, column], codes[row, column])
            high[best, column] = max(high[best, column], codes[row, column])
        for column in range(len(ratio)):
            filled[best, column] += slots[row, column] != NULL
