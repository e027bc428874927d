"""Effort `paper`: groups of l rows drawn by the buckets' scores alone, with no regard to the quasi-identifiers."""

from functools import partial
from typing import NamedTuple

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.pools import rows_by_pool
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.jit import inlined, inner, kernel
from pg_anon.engine.methods.buckets.balance import scattered
from pg_anon.engine.methods.buckets.blocks import run_blocks
from pg_anon.engine.methods.buckets.pool import NULL, Pool, change_pool, fill_pool, number_slots, score_buckets
from pg_anon.engine.rows import number_equal_rows

BLOCK_ROWS = 2048  # The steps take time in the square of this.
LEAST_GROUPS = 16  # Where l is large, a block still has room for so many groups.
TIE = 1e-12  # Scores within this ratio of each other are equal.
NO_BUCKET = NO_ROW = -1


def draw_groups(task: Task, weights: Array) -> Array:
    """[row]: its group, or NO_CLASS. `weights` says how much each row matters."""
    columns = task.requirement.sensitive_columns
    bands = np.column_stack([scattered(column) for column in columns])
    l = np.array([column.l for column in columns], np.int64)
    most_rows = max(BLOCK_ROWS, LEAST_GROUPS * int(l.max()))
    blocks = [block for rows in rows_by_pool(task.table) for block in _even_blocks(rows, bands, most_rows)]
    work = partial(draw_block, l, task.policy.method == "personalized-buckets")
    return run_blocks(task, work, blocks, bands, weights)


def _even_blocks(rows: Array, bands: Array, most_rows: int) -> list[Array]:
    """The rows are handed out bucket by bucket, so that each block holds the bands in the same shares."""
    count = -(-len(rows) // most_rows)
    by_bucket = rows[np.argsort(number_equal_rows(bands[rows] + 1)[0], kind="stable")]
    return [np.sort(by_bucket[start::count]) for start in range(count)]


def draw_block(l: Array, personalized: bool, bands: Array, weights: Array) -> Array:
    """[row]: its group, or NO_CLASS. `l` is by column, `bands` by row and column, and `weights` by row."""
    slots = number_slots(bands)[0]
    pool = fill_pool(slots, weights, personalized)
    classes = _draw(pool, l)
    residue = np.flatnonzero(classes == NO_CLASS)
    # The rounding keeps weights that differ only by floating-point error in the rows' order.
    heaviest_first = residue[np.argsort(-weights[residue].round(12), kind="stable")]
    _place_residue(slots, l, classes, heaviest_first)
    return classes


class Group(NamedTuple):
    """The group being drawn."""

    held: Array  # [slot]: its rows in that band
    filled: Array  # [column]: its rows that have a value
    top: Array  # [column]: its rows in its commonest band
    limit: Array  # [column]: with so many rows in the group, a band is shielded: no more of it may be drawn


@kernel
def _draw(pool: Pool, l: Array) -> Array:
    """Draw groups until no bucket has rows. A bucket from which no group can start goes to the residue whole."""
    classes = np.full(len(pool.rows), NO_CLASS, np.int32)
    live = np.arange(len(pool.size))
    scores = np.empty(len(pool.size))
    picked = np.empty(len(classes), np.int64)
    group = Group(np.zeros(len(pool.capacity), np.int64), np.zeros_like(l), np.zeros_like(l), np.empty_like(l))
    largest_l = 1
    for column in range(len(l)):
        largest_l = max(largest_l, l[column])
    for column in range(len(l)):  # Where l is the same in every column, one row shields its bands.
        group.limit[column] = largest_l // l[column] if l[column] > 1 else len(classes)

    groups = 0
    while True:
        live = score_buckets(pool, live, scores)
        if not len(live):
            return classes
        group.filled[:] = 0
        group.top[:] = 0
        count = 0
        is_diverse = False
        while not is_diverse:
            bucket = _best_open(pool, live, scores, group, l, count > 0)
            if bucket == NO_BUCKET:
                break
            picked[count] = pool.rows[pool.head[bucket]]
            count += 1
            pool.head[bucket] += 1
            change_pool(pool, bucket, -1)
            is_diverse = True
            for column in range(len(l)):
                slot = pool.slots[bucket, column]
                if slot != NULL:
                    group.held[slot] += 1
                    group.filled[column] += 1
                    group.top[column] = max(group.top[column], group.held[slot])
                is_diverse &= not _needs_values(group, l, column)

        for row in picked[:count]:
            origin = pool.bucket[row]
            for column in range(len(l)):
                group.held[pool.slots[origin, column]] = 0
            if is_diverse:
                classes[row] = groups
            else:
                pool.head[origin] -= 1
                change_pool(pool, origin, 1)
        if is_diverse:
            groups += 1
        else:
            start = pool.bucket[picked[0]]
            change_pool(pool, start, -pool.size[start])


@inlined
def _needs_values(group: Group, l: Array, column: int) -> bool:
    """Does the commonest band of a column still fill over 1/l of the group?"""
    return l[column] > 1 and group.filled[column] < l[column] * max(group.top[column], 1)


@kernel
def _best_open(pool: Pool, live: Array, scores: Array, group: Group, l: Array, has_rows: bool) -> int:
    """The best bucket that is not shielded and has a band to give. Ties go to the earliest remaining row."""
    best = NO_BUCKET
    best_score = -1.0
    best_row = 0
    for index in range(len(live)):
        bucket = live[index]
        if scores[index] < best_score * (1 - TIE) or not pool.size[bucket]:
            continue
        is_shielded = False
        helps = not has_rows
        for column in range(len(l)):
            slot = pool.slots[bucket, column]
            is_shielded |= group.held[slot] >= group.limit[column]
            helps |= slot != NULL and _needs_values(group, l, column)
        row = pool.rows[pool.head[bucket]]
        if helps and not is_shielded and (scores[index] > best_score * (1 + TIE) or row < best_row):
            best = bucket
            best_score = scores[index]
            best_row = row
    return best


@kernel
def _place_residue(slots: Array, l: Array, classes: Array, residue: Array) -> None:
    """Each row joins the first group that stays diverse."""
    # Each group is a linked list, which starts at its last row.
    last = np.full(len(classes), NO_ROW)
    before = np.full(len(classes), NO_ROW)
    groups = 0
    for row in range(len(classes)):
        if classes[row] != NO_CLASS:
            before[row] = last[classes[row]]
            last[classes[row]] = row
            groups = max(groups, classes[row] + 1)
    for row in residue:
        for group in range(groups):
            if _has_room(slots, l, before, last[group], row):
                classes[row] = group
                before[row] = last[group]
                last[group] = row
                break


@inner
def _has_room(slots: Array, l: Array, before: Array, last: int, row: int) -> bool:
    """Would the group whose list starts at `last` stay diverse with the row?"""
    for column in range(len(l)):
        if l[column] > 1 and slots[row, column] != NULL:
            alike = filled = 1
            member = last
            while member != NO_ROW:
                alike += slots[member, column] == slots[row, column]
                filled += slots[member, column] != NULL
                member = before[member]
            if alike * l[column] > filled:
                return False
    return True
