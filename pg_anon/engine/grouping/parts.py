"""Grouping a table that is too large for the memory budget, one range of quasi-identifiers at a time."""

from collections.abc import Callable, Iterator
from dataclasses import replace

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.rows import class_count, compact, offset

SAMPLE_ROWS = 20_000


def group_in_parts(method: Callable[[Task], Grouping], task: Task, part_rows: int | None) -> Grouping:
    """Only one part at a time is spread out for the method. `None` is no limit."""
    total = len(task.table)
    if part_rows is None or total <= part_rows:
        return method(task)
    classes, count, done, parts = np.full(total, NO_CLASS, np.int32), 0, 0, 0
    for rows in _cut(task, np.arange(total, dtype=np.int32), part_rows):
        part = replace(
            task,
            table=task.table.take(rows),
            requirement=task.requirement.take(rows),
            may_suppress=task.may_suppress * len(rows) // total,
            advance=lambda _: None,
        )
        found = compact(method(part).classes)
        classes[rows] = offset(found, count)
        count, done, parts = count + class_count(found), done + len(rows), parts + 1
        task.advance(done / total)
    return Grouping(classes, details={"parts": parts})


def _cut(task: Task, rows: Array, part_rows: int) -> Iterator[Array]:
    if len(rows) <= part_rows:
        yield rows
        return
    below = _halves(task, rows)
    yield from _cut(task, rows[below], part_rows)
    yield from _cut(task, rows[~below], part_rows)


def _halves(task: Task, rows: Array) -> Array:
    """The cut that few classes would want to cross, and that leaves each side able to meet the requirement."""
    some = rows[:: len(rows) // SAMPLE_ROWS + 1]
    table, requirement = task.table.take(some), replace(task.requirement.take(some), k=1)
    best, most = None, 0.0
    for column, axis in enumerate(table.axes):
        cells = table.codes[:, column]
        middle = int(np.median(cells))
        for edge in (middle, middle + 1):
            below = cells < edge
            share = min(below.mean(), 1 - below.mean())
            if share and requirement.met(below.astype(np.int32)).all():
                last, first = axis.spans[0, cells[below].max()], axis.spans[0, cells[~below].min()]
                crossing = axis.scale.cost(*axis.enclose(last[:1], first[1:]))[0]
                whole = axis.scale.cost(*axis.enclose(axis.spans[0, [cells.min()], 0], axis.spans[0, [cells.max()], 1]))
                if (merit := share * axis.weight * (crossing + whole[0])) > most:
                    best, most = (column, edge), merit
    if best is None:
        return np.arange(len(rows)) % 2 == 0
    return task.table.cells[rows, best[0]] < best[1]
