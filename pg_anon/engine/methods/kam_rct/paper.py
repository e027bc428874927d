"""The effort `paper`: the published steps, with the least repair that makes them end and place every row."""

from itertools import repeat

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.jit import int64, non_allocating_kernel
from pg_anon.engine.methods.kam_rct.attach import attach_rows
from pg_anon.engine.methods.kam_rct.blocks import block_rows, near_blocks
from pg_anon.engine.methods.kam_rct.class_state import new_class_state
from pg_anon.engine.methods.kam_rct.equal_rows import sort_equal_rows
from pg_anon.engine.methods.kam_rct.index import Index, build_index, nearest, remove
from pg_anon.engine.methods.kam_rct.job import Job, renumbered
from pg_anon.engine.methods.kam_rct.points import Points
from pg_anon.engine.methods.kam_rct.quotas import ANY_KIND
from pg_anon.engine.methods.kam_rct.vectors import FAR
from pg_anon.engine.privacy.constraints import Constraints
from pg_anon.engine.rows import class_count, class_sizes, compact, renumber

QUANTILES = 0.8, 0.9, 0.95, 0.99  # Where the policy has no delta, these quantiles of the classes' losses are tried.


def group(task: Task) -> Grouping:
    """Cluster around random centres, dissolve the classes that lose more than delta, and place their rows again."""
    table = task.table
    rows = sort_equal_rows(table, task.requirement).order
    job = Job(task, np.full(len(table), NO_CLASS, np.int32))
    blocks = near_blocks(job, rows, block_rows(task.requirement.k))

    by_loss = job.geometry
    job.geometry = by_loss.by_height()
    seeds = [(task.policy.seed, number) for number in range(len(blocks))]
    job.run(_cluster_block, blocks, zip(seeds), share=0.5)
    if not job.count:
        return Grouping(job.finish(rows))
    job.geometry = by_loss

    clusters = job.classes
    losses = _class_losses(table, clusters)
    deltas = np.unique(np.quantile(losses, QUANTILES)).tolist() if task.policy.delta is None else [task.policy.delta]
    total_weight = sum(axis.weight for axis in table.axes)
    best_loss, best_delta, best_classes = np.inf, 0.0, clusters
    for delta in deltas:
        job.classes = clusters.copy()
        kept = renumber(clusters, np.where(losses > delta, NO_CLASS, np.arange(len(losses))))
        # A block in which every class would dissolve keeps them all, or its rows would have nowhere to go.
        starts = (renumbered(kept[block] if kept[block].max() != NO_CLASS else clusters[block]) for block in blocks)
        job.run(_place_block, blocks, zip(starts, repeat(delta / total_weight)), share=0.5 / len(deltas))
        loss = table.loss(compact(job.classes))
        if loss < best_loss:
            best_loss, best_delta, best_classes = loss, delta, job.classes
    job.classes = best_classes
    return Grouping(job.finish(rows), details={"delta": best_delta})


def _class_losses(table: Table, classes: Array) -> Array:
    """[class]: the loss that the paper compares with delta, which is summed over its rows and columns."""
    spans = table.spans(classes)
    costs = [axis.weight * axis.scale.cost(*spans[:, column].T) for column, axis in enumerate(table.axes)]
    return class_sizes(classes) * np.sum(costs, axis=0)


def _cluster_block(points: Points, constraints: Constraints, seed: tuple[int, int]) -> Array:
    """Pick random centres, and give each its k - 1 nearest free rows."""
    rows = len(points.x)
    centres = np.random.default_rng(seed).permutation(rows)[: rows // constraints.k].astype(np.int32)
    classes = np.full(rows, NO_CLASS, np.int32)
    classes[centres] = np.arange(len(centres))
    index = build_index(points, np.ones((rows, 1), np.int32), visits=rows)
    _gather(points, index, centres, constraints.k, np.empty(rows + 1, np.int32), classes)
    return classes


@non_allocating_kernel
def _gather(points: Points, index: Index, centres: Array, k: int, listed: Array, classes: Array) -> None:
    remove(index, centres)
    for centre in centres:
        count = int64(0)
        while count < k - 1:
            found = nearest(index, points, centre, int64(0), int64(ANY_KIND), k - 1 - count, listed, count)
            if not found:  # Its pool has run out of rows.
                break
            count += found
        for row in listed[:count]:
            classes[row] = classes[centre]
        remove(index, listed[:count])


def _place_block(points: Points, constraints: Constraints, classes: Array, limit: float) -> Array:
    """Each row with no class joins the cheapest class that stays within the limit. The rest then join the cheapest."""
    if not class_count(classes):
        return classes
    state = new_class_state(points, classes)
    unchecked = np.zeros(len(classes), np.int64)  # The paper knows only k, and leaves the rest to the shared repair.
    for most in (limit, FAR):
        attach_rows(points, constraints, state, unchecked, np.flatnonzero(state.classes == NO_CLASS), most)
    return state.classes
