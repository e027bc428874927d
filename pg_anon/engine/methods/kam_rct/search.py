"""The efforts `normal` and `max`: grow classes, the cheapest first, and then improve them by local search."""

from itertools import repeat

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.methods.kam_rct.blocks import block_rows, mixed_blocks, near_blocks
from pg_anon.engine.methods.kam_rct.efforts import choose_search
from pg_anon.engine.methods.kam_rct.equal_rows import lossless_classes, sort_equal_rows
from pg_anon.engine.methods.kam_rct.growth import Growth, grow_block
from pg_anon.engine.methods.kam_rct.job import Job, renumbered
from pg_anon.engine.methods.kam_rct.local_search import LocalSearch, improve_block
from pg_anon.engine.rows import members

MOST_CLASSES = 4096  # in a block of the local search, where each class looks at all the others for its neighbours
GROWTH_SHARE = 0.7  # of the whole job's time
PLACED_IN_BLOCK = 0.85  # The costliest rows of each block are left over, and meet those of the other blocks.
STALLED = 0.7  # If a round leaves over this share of its rows, another like it is of no use.


def group(task: Task) -> Grouping:
    k = task.requirement.k
    classes, movable = lossless_classes(sort_equal_rows(task.table, task.requirement), task.requirement)
    job = Job(task, classes)
    unplaced = movable[classes[movable] == NO_CLASS]
    if len(unplaced):
        terms = len(job.geometry.terms)
        growth, search = choose_search(task.policy.effort, k, len(unplaced), terms, task.requirement.depends_on_table)
        _grow(job, unplaced, block_rows(k), growth)
        _improve(job, movable, min(block_rows(k), MOST_CLASSES * k), search)
    return Grouping(job.finish(movable))


def _grow(job: Job, rows: Array, most_rows: int, growth: Growth) -> None:
    """Grow classes in rounds: in blocks of near rows while that places enough of them, and then in mixed blocks."""
    total = len(rows)
    near = True
    while len(rows):
        blocks = near_blocks(job, rows, most_rows) if near else mixed_blocks(rows, most_rows)
        placed = PLACED_IN_BLOCK if len(blocks) > 1 else 1.0
        job.run(grow_block, blocks, repeat((growth, placed)), GROWTH_SHARE * placed * len(rows) / total)
        left_over = rows[job.classes[rows] == NO_CLASS]
        if len(left_over) > STALLED * len(rows):
            if len(blocks) == 1 or not near:
                return
            near = False
        rows = left_over


def _improve(job: Job, rows: Array, most_rows: int, search: LocalSearch) -> None:
    blocks = _with_whole_classes(job, rows, near_blocks(job, rows, most_rows))
    _improve_blocks(job, blocks, search, 1 - GROWTH_SHARE)
    if len(blocks) > 1 and (job.classes[rows] == NO_CLASS).any():
        # A far class may take a row that no near one would. With no rounds, the search only places such rows.
        blocks = _with_whole_classes(job, rows, mixed_blocks(rows, most_rows))
        _improve_blocks(job, blocks, search._replace(rounds=0), 0)


def _improve_blocks(job: Job, blocks: list[Array], search: LocalSearch, share: float) -> None:
    arguments = ((renumbered(job.classes[block]), search, job.task.policy.seed) for block in blocks)
    job.run(improve_block, blocks, arguments, share)


def _with_whole_classes(job: Job, rows: Array, blocks: list[Array]) -> list[Array]:
    """The blocks after each class has moved to the block of its last row, so that none is cut in two."""
    block_of_row = np.empty(len(job.classes), np.int32)
    for number, block in enumerate(blocks):
        block_of_row[block] = number
    classes = job.classes[rows]
    last_place = np.zeros(job.count + 1, np.int32)  # The extra entry takes the writes for NO_CLASS.
    np.maximum.at(last_place, classes, np.arange(len(rows), dtype=np.int32))
    leaders = np.where(classes == NO_CLASS, rows, rows[last_place[classes]])
    order, starts = members(block_of_row[leaders], len(blocks))
    return [block for block in np.split(rows[order], starts[1:-1]) if len(block)]
