"""The efforts `normal` and `max`: grow classes, the cheapest first, and then trade rows between them."""

from collections.abc import Iterator
from itertools import repeat

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.methods.kam_rct.blocks import block_rows, mixed_blocks, near_blocks
from pg_anon.engine.methods.kam_rct.cells import sort_into_cells, standing_cells
from pg_anon.engine.methods.kam_rct.efforts import choose_search
from pg_anon.engine.methods.kam_rct.grow import Growth, grow_block
from pg_anon.engine.methods.kam_rct.job import Job, renumbered
from pg_anon.engine.methods.kam_rct.trade import Trading, trade_block
from pg_anon.engine.rows import members

MOST_TRADERS = 4096  # classes in a block, since each looks at all the others
GROWING = 0.7  # of the work
KEPT_IN_BLOCK = 0.85  # the costliest rows of each block meet those of the other blocks in the next round
STALLED = 0.7  # the share of its rows that a round leaves, when another like it is of no use


def group(task: Task) -> Grouping:
    k = task.requirement.k
    classes, rows = standing_cells(sort_into_cells(task.table, task.requirement), task.requirement)
    job, pool = Job(task, classes), rows[classes[rows] == NO_CLASS]
    if len(pool):
        work = len(pool) * len(job.geometry.terms)
        growth, trading = choose_search(task.policy.effort, k, work, task.requirement.has_t)
        _grow(job, pool, block_rows(k), growth)
        _trade(job, rows, min(block_rows(k), MOST_TRADERS * k), trading)
    return Grouping(job.finish(rows))


def _grow(job: Job, pool: Array, limit: int, growth: Growth) -> None:
    near, whole = True, len(pool)
    while len(pool):
        blocks = near_blocks(job, pool, limit) if near else mixed_blocks(pool, limit)
        share = KEPT_IN_BLOCK if len(blocks) > 1 else 1.0
        job.run(grow_block, blocks, repeat((growth, share)), GROWING * share * len(pool) / whole)
        left = pool[job.classes[pool] == NO_CLASS]
        stalled = len(left) > STALLED * len(pool)
        if stalled and (len(blocks) == 1 or not near):
            return
        pool, near = left, near and not stalled


def _trade(job: Job, rows: Array, limit: int, trading: Trading) -> None:
    blocks = _with_whole_classes(job, rows, near_blocks(job, rows, limit))
    job.run(trade_block, blocks, _orders(job, blocks, trading), 1 - GROWING)
    if len(blocks) > 1 and (job.classes[rows] == NO_CLASS).any():  # a far class may take what no near one would
        blocks = _with_whole_classes(job, rows, mixed_blocks(rows, limit))
        job.run(trade_block, blocks, _orders(job, blocks, trading._replace(heats=())), 0)


def _orders(job: Job, blocks: list[Array], trading: Trading) -> Iterator[tuple[Array, Trading, int]]:
    return ((renumbered(job.classes[block]), trading, job.task.policy.seed) for block in blocks)


def _with_whole_classes(job: Job, rows: Array, blocks: list[Array]) -> list[Array]:
    """Each class moves to the block of its last row."""
    block, last = np.empty(len(job.classes), np.int32), np.zeros(job.count + 1, np.int32)
    for number, each in enumerate(blocks):
        block[each] = number
    classes = job.classes[rows]
    np.maximum.at(last, classes, np.arange(len(rows), dtype=np.int32))
    order, starts = members(block[np.where(classes == NO_CLASS, rows, rows[last[classes]])], len(blocks))
    return [each for each in np.split(rows[order], starts[1:-1]) if len(each)]
