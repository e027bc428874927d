"""Effort `paper`: groups of l rows drawn by the buckets' scores alone, with no regard to the quasi-identifiers."""

from functools import partial

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.pools import rows_by_pool
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.jit import kernel
from pg_anon.engine.methods.buckets.balance import scattered
from pg_anon.engine.methods.buckets.blocks import run_blocks
from pg_anon.engine.methods.buckets.pool import NULL, Pool, change_pool, fill_pool, number_slots, score_buckets
from pg_anon.engine.rows import number_equal_rows

BLOCK_ROWS = 2048  # the steps are quadratic
LEAST_GROUPS = 16  # in a block, where l is large
TIE = 1e-12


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
    slots = number_slots(bands)[0]
    pool = fill_pool(slots, weights, personalized)
    classes = _draw(pool, l)
    residue = np.flatnonzero(classes == NO_CLASS)
    _place_residue(slots, l, classes, residue[np.argsort(-weights[residue].round(12), kind="stable")])
    return classes


@kernel
def _draw(pool: Pool, l: Array) -> Array:
    classes, groups = np.full(len(pool.rows), NO_CLASS, np.int32), 0
    live, scores = np.arange(len(pool.size)), np.empty(len(pool.size))
    held, filled, top = np.zeros(len(pool.capacity), np.int64), np.zeros_like(l), np.zeros_like(l)
    picked, limit = np.empty(len(classes), np.int64), np.empty_like(l)
    largest = 1
    for column in range(len(l)):
        largest = max(largest, l[column])
    for column in range(len(l)):  # where l is the same in every column, one row shields its bands
        limit[column] = largest // l[column] if l[column] > 1 else len(classes)

    while True:
        live = score_buckets(pool, live, scores)
        if not len(live):
            return classes
        filled[:], top[:] = 0, 0
        count, diverse = 0, False
        while not diverse:
            bucket = _best_open(pool, live, scores, held, limit, count > 0, filled, top, l)
            if bucket < 0:
                break
            picked[count], count, diverse = pool.rows[pool.head[bucket]], count + 1, True
            pool.head[bucket] += 1
            change_pool(pool, bucket, -1)
            for column in range(len(l)):
                slot = pool.slots[bucket, column]
                if slot != NULL:
                    held[slot] += 1
                    filled[column] += 1
                    top[column] = max(top[column], held[slot])
                diverse &= l[column] == 1 or filled[column] >= l[column] * max(top[column], 1)
        for row in picked[:count]:
            origin = pool.bucket[row]
            for column in range(len(l)):
                held[pool.slots[origin, column]] = 0
            if diverse:
                classes[row] = groups
            else:
                pool.head[origin] -= 1
                change_pool(pool, origin, 1)
        if not diverse:
            change_pool(pool, pool.bucket[picked[0]], -pool.size[pool.bucket[picked[0]]])
        groups += diverse


@kernel
def _best_open(
    pool: Pool, live: Array, scores: Array, held: Array, limit: Array, begun: bool, filled: Array, top: Array, l: Array
) -> int:
    """The best bucket that is not shielded and has a band to give. Ties go to the earliest remaining row."""
    best, most, first = -1, -1.0, 0
    for index in range(len(live)):
        if scores[index] < most * (1 - TIE) or not pool.size[live[index]]:
            continue
        bucket, shielded, helps = live[index], False, not begun
        for column in range(len(l)):
            slot = pool.slots[bucket, column]
            shielded |= held[slot] >= limit[column]
            helps |= slot != NULL and l[column] > 1 and filled[column] < l[column] * max(top[column], 1)
        row = pool.rows[pool.head[bucket]]
        if helps and not shielded and (scores[index] > most * (1 + TIE) or row < first):
            best, most, first = bucket, scores[index], row
    return best


@kernel
def _place_residue(slots: Array, l: Array, classes: Array, residue: Array) -> None:
    """Each row joins the first group that stays diverse."""
    last, before, groups = np.full(len(classes), -1), np.full(len(classes), -1), 0  # each group is a linked list
    for row in range(len(classes)):
        if classes[row] != NO_CLASS:
            before[row], last[classes[row]], groups = last[classes[row]], row, max(groups, classes[row] + 1)
    for row in residue:
        for group in range(groups):
            for column in range(len(l)):
                if l[column] > 1 and slots[row, column] != NULL:
                    alike, filled, member = 1, 1, last[group]
                    while member >= 0:
                        alike += slots[member, column] == slots[row, column]
                        filled += slots[member, column] != NULL
                        member = before[member]
                    if alike * l[column] > filled:
                        break
            else:
                classes[row], before[row], last[group] = group, last[group], row
                break
