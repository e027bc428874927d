"""The effort `paper`: the published steps, with the least repair that makes them end and place every row."""

from itertools import repeat

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.jit import int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.attach import attach
from pg_anon.engine.methods.kam_rct.blocks import block_rows, near_blocks
from pg_anon.engine.methods.kam_rct.cells import sort_into_cells
from pg_anon.engine.methods.kam_rct.index import Index, build_index, nearest, remove
from pg_anon.engine.methods.kam_rct.job import Job, renumbered
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.quotas import ANY_KIND
from pg_anon.engine.methods.kam_rct.roster import Roster, muster, new_roster
from pg_anon.engine.methods.kam_rct.vectors import FAR
from pg_anon.engine.privacy.constraints import Constraints
from pg_anon.engine.rows import class_sizes, compact, renumber

QUANTILES = 0.8, 0.9, 0.95, 0.99  # of the first classes' losses: the deltas to try where the policy has none


def group(task: Task) -> Grouping:
    table, rows = task.table, sort_into_cells(task.table, task.requirement).order
    job = Job(task, np.full(len(table), NO_CLASS, np.int32))
    blocks, by_loss = near_blocks(job, rows, block_rows(task.requirement.k)), job.geometry
    job.geometry = by_loss.by_height()
    job.run(_cluster_block, blocks, (((task.policy.seed, block),) for block in range(len(blocks))), 0.5)
    if not job.count:
        return Grouping(job.finish(rows))

    job.geometry, first = by_loss, job.classes
    spans, weights = table.spans(first), [axis.weight for axis in table.axes]
    costs = [axis.weight * axis.scale.cost(*spans[:, column].T) for column, axis in enumerate(table.axes)]
    losses = class_sizes(first) * np.sum(costs, axis=0)
    deltas = np.unique(np.quantile(losses, QUANTILES)).tolist() if task.policy.delta is None else [task.policy.delta]
    best = np.inf, 0.0, first
    for delta in deltas:
        job.classes = first.copy()
        kept = renumber(first, np.where(losses > delta, NO_CLASS, np.arange(len(losses))))
        starts = (renumbered(kept[block] if kept[block].max() != NO_CLASS else first[block]) for block in blocks)
        job.run(_place_block, blocks, zip(starts, repeat(delta / sum(weights))), 0.5 / len(deltas))
        best = min(best, (table.loss(compact(job.classes)), delta, job.classes), key=lambda tried: tried[0])
    _, delta, job.classes = best
    return Grouping(job.finish(rows), details={"delta": delta})


def _cluster_block(points: Points, constraints: Constraints, seed: tuple[int, int]) -> Array:
    """Random centres, each with its k - 1 nearest free rows."""
    rows = len(points.x)
    centres = np.random.default_rng(seed).permutation(rows)[: rows // constraints.k].astype(np.int32)
    classes, index = np.full(rows, NO_CLASS, np.int32), build_index(points, np.ones((rows, 1), np.int32), rows)
    classes[centres] = np.arange(len(centres))
    _gather(points, index, centres, constraints.k, np.empty(rows + 1, np.int32), classes)
    return classes


@non_allocating_kernel
def _gather(points: Points, index: Index, centres: Array, k: int, listed: Array, classes: Array) -> None:
    remove(index, centres)
    for centre in centres:
        count = int64(0)
        while count < k - 1:
            count += nearest(index, points, centre, int64(0), int64(ANY_KIND), k - 1 - count, listed, count)
        for row in listed[:count]:
            classes[row] = classes[centre]
        remove(index, listed[:count])


def _place_block(points: Points, constraints: Constraints, classes: Array, limit: float) -> Array:
    """Each pooled row joins the cheapest class that stays within the limit; then the rest join the cheapest of all."""
    roster = new_roster(points, classes)
    if len(roster.head):
        _place(points, constraints, roster, np.zeros(len(roster.head), np.int64), np.array([limit, FAR], np.float32))
    return roster.classes


@non_allocating_kernel
def _place(points: Points, constraints: Constraints, roster: Roster, refused: Array, limits: Array) -> None:
    muster(roster, points)
    for limit in limits:
        for row in range(len(roster.classes)):
            if roster.classes[row] == NO_CLASS:
                attach(points, constraints, roster, row, int64(0), refused, limit)
