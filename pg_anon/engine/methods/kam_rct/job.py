"""A grouping in the making, and the way that blocks of it go to the workers and come back."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.grouping.blocks import join_blocks
from pg_anon.engine.grouping.executor import run_in_order
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.methods.kam_rct.points import Geometry, Points
from pg_anon.engine.privacy.constraints import Constraints
from pg_anon.engine.rows import class_count

ALMOST_DONE = 0.99  # The shares of the work are estimates, so only `finish` reports that all of it is done.


class Job:
    """The classes found so far. Their numbers are below `count`, and may have gaps."""

    def __init__(self, task: Task, classes: Array) -> None:
        self.task = task
        self.classes = classes
        self.count = class_count(classes)
        self.geometry = Geometry.of(task.table)
        self.constraints = task.requirement.constraints
        self._done = 0.0

    def run(
        self, work: Callable[..., Array], blocks: list[Array], arguments: Iterable[tuple[Any, ...]], share: float
    ) -> None:
        """Give each block's rows the classes that `work(points, constraints, *arguments)` finds for them.

        Args:
            work: Runs on a worker, and numbers its block's classes from 0.
            blocks: The rows of each block.
            arguments: The further arguments for each block.
            share: About how much of the whole job this is.
        """
        before = self._done

        def advance(done: float) -> None:
            self._done = min(before + share * done, ALMOST_DONE)
            self.task.advance(self._done)

        calls = ((*self._block(rows), *more) for rows, more in zip(blocks, arguments, strict=False))
        results = run_in_order(self.task.executor, work, calls)
        self.count = join_blocks(self.classes, blocks, results, self.count, advance)

    def finish(self, rows: Array) -> Array:
        """Each row's class. Those of `rows` that no class would take become classes of one, for the shared repair."""
        unplaced = rows[self.classes[rows] == NO_CLASS]
        self.classes[unplaced] = self.count + np.arange(len(unplaced))
        self.task.advance(1.0)
        return self.classes

    def _block(self, rows: Array) -> tuple[Points, Constraints]:
        """All that a worker gets of the table."""
        return self.geometry.points(rows).without_constant_terms(), self.constraints.take(rows)


def renumbered(classes: Array) -> Array:
    """The classes of one block, numbered from 0 with no gaps. Unlike `compact`, its time is that of the block."""
    _, places = np.unique(np.append(NO_CLASS, classes), return_inverse=True)
    return places[1:].astype(np.int32) - 1
