"""Grouping a table that is too large for the memory budget, one range of quasi-identifiers at a time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.grouping.blocks import cut_blocks, join_blocks
from pg_anon.engine.grouping.repair import repair_proposal
from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.rows import class_count, compact

SAMPLE_ROWS = 20_000


def group_in_parts(method: Callable[[Task], Grouping], task: Task, part_rows: int | None) -> Grouping:
    """Run a method on one part of the table after another, so that its working memory is that of one part.

    Args:
        method: Groups the rows of a task.
        task: The whole table.
        part_rows: The most rows in one part, or None for no limit.
    """
    total = len(task.table)
    if part_rows is None or total <= part_rows:
        return method(task)
    parts = list(cut_blocks(np.arange(total, dtype=np.int32), part_rows, partial(_lower_half, task)))
    classes = np.full(total, NO_CLASS, np.int32)
    results = (_group_part(method, task.take(rows)) for rows in parts)
    join_blocks(classes, parts, results, advance=task.advance)
    return Grouping(classes, details={"parts": len(parts)})


def _group_part(method: Callable[[Task], Grouping], part: Task) -> Array:
    grouping = method(part)
    if not grouping.alternatives:
        return compact(grouping.classes)
    # The rows that the part leaves out stay on as short classes, since another part may cure them.
    classes = repair_proposal(replace(part, may_suppress=0), grouping, rebase=False)
    unplaced = np.flatnonzero(classes == NO_CLASS)
    classes[unplaced] = class_count(classes) + np.arange(len(unplaced))
    return classes


def _lower_half(task: Task, rows: Array) -> Array:
    """Cut at a column's median, where few classes would want to cross and each side can meet the requirement."""
    sample = rows[:: len(rows) // SAMPLE_ROWS + 1]
    table = task.table.take(sample)
    requirement = replace(task.requirement.take(sample), k=1)
    best, best_merit = None, 0.0
    for column, axis in enumerate(table.axes):
        cells = table.codes[:, column]
        median = int(np.median(cells))
        for edge in (median, median + 1):
            lower = cells < edge
            smaller_share = min(lower.mean(), 1 - lower.mean())
            if not smaller_share or not requirement.met(lower.astype(np.int32)).all():
                continue
            crossing = _label_cost(axis, cells[lower].max(), cells[~lower].min())
            merit = smaller_share * axis.weight * (crossing + _label_cost(axis, cells.min(), cells.max()))
            if merit > best_merit:
                best, best_merit = (column, edge), merit
    if best is None:
        return np.arange(len(rows)) % 2 == 0
    column, edge = best
    return task.table.cells[rows, column] < edge


def _label_cost(axis: Axis, first: int, last: int) -> float:
    """The loss of the narrowest label over a run of cells."""
    return float(axis.scale.cost(*axis.enclose(axis.spans[0, [first], 0], axis.spans[0, [last], 1]))[0])
