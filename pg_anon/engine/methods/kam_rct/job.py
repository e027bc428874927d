"""A grouping in the making, and the way that blocks of it go to the workers and come back."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.executor import run_in_order
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.methods.kam_rct.points import Geometry, Points
from pg_anon.engine.privacy.constraints import Constraints
from pg_anon.engine.rows import class_count, offset


class Job:
    def __init__(self, task: Task, classes: Array) -> None:
        self.task, self.classes, self.count = task, classes, class_count(classes)
        self.geometry, self.constraints = Geometry.of(task.table), task.requirement.constraints
        self._done = 0.0

    def run(
        self,
        work: Callable[..., Array],
        blocks: list[Array],
        arguments: Iterable[tuple[Any, ...]],
        progress: float,
    ) -> None:
        """Give each block's rows the classes that `work(points, needs, *arguments)` finds for them."""
        calls = ((*self._block(rows), *more) for rows, more in zip(blocks, arguments, strict=False))
        for rows, found in zip(blocks, run_in_order(self.task.executor, work, calls), strict=True):
            self.classes[rows] = offset(found, self.count)
            self.count += class_count(found)
            self._done = min(self._done + progress / len(blocks), 0.99)
            self.task.advance(self._done)

    def finish(self, rows: Array) -> Array:
        """Those of the rows that no class would take become classes of their own, for `settle` to merge."""
        left = rows[self.classes[rows] == NO_CLASS]
        self.classes[left] = self.count + np.arange(len(left))
        self.task.advance(1.0)
        return self.classes

    def _block(self, rows: Array) -> tuple[Points, Constraints]:
        """All that a worker gets of the table."""
        constraints = self.constraints._replace(band=self.constraints.band[rows])
        if len(constraints.person):
            constraints = constraints._replace(person=constraints.person[rows])
        if len(constraints.value):
            constraints = constraints._replace(value=constraints.value[rows])
        else:
            constraints = constraints._replace(below=constraints.below[:0], area=constraints.area[:0])
        return self.geometry.points(rows).without_constant_terms(), constraints


def renumbered(classes: Array) -> Array:
    """The classes of one block, numbered from 0 with no gaps."""
    return np.unique(np.append(NO_CLASS, classes), return_inverse=True)[1][1:].astype(np.int32) - 1
