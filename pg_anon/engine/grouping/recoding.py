"""Recodings: which labels a column may show, and so how classes are formed, repaired and followed through a series.

Under local recoding each class gets the narrowest label over its own rows. Under full-domain recoding every value of
a column is raised to one level of its hierarchy.

`shown`, wherever it appears, is [class, column, 2]: the spans that a series' classes have shown, and so must go on
covering. A class that has shown nothing has a span that starts after its end, or a number past the end of the array.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from pg_anon.columns import NO_CLASS, Array
from pg_anon.engine.encode.axis import Axis
from pg_anon.engine.encode.table import Table
from pg_anon.engine.grouping.parts import group_in_parts
from pg_anon.engine.grouping.pools import find_pools, is_capped
from pg_anon.engine.grouping.repair import drop_short, repair, repair_proposal
from pg_anon.engine.grouping.squared_error import lower_squared_error
from pg_anon.engine.grouping.task import Grouping, Task
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.engine.rows import class_count, compact, number_equal_rows
from pg_anon.policy.model import Policy

Method = Callable[[Task], Grouping]


class Recoding(ABC):
    """The steps in which local and full-domain recoding differ."""

    @abstractmethod
    def first_classes(self, method: Method, task: Task, part_rows: int | None) -> tuple[Table, Array, dict[str, Any]]:
        """Group the rows of a first release.

        Args:
            method: Proposes the classes.
            task: The whole table. The caller checks that no more than `may_suppress` rows are left out.
            part_rows: The most rows that the method may see at a time, or None for no limit.

        Returns:
            The table to label from, each row's class or NO_CLASS, and the method's details.
        """

    @abstractmethod
    def new_classes(self, method: Method, task: Task, part_rows: int | None) -> Array:
        """Group the newcomers of a later release among themselves.

        Args:
            method: Proposes the classes.
            task: Only the newcomers. t-closeness is measured against the requirement's `released` table as it is.
            part_rows: The most rows that the method may see at a time, or None for no limit.

        Returns:
            Each row's class, numbered from 0, which satisfies the requirement by itself; or NO_CLASS if it must wait.
        """

    @abstractmethod
    def repair_new(self, table: Table, requirement: Requirement, classes: Array) -> Array:
        """Merge or leave out the short ones among classes that have not been released yet.

        Args:
            table: The rows.
            requirement: Over the same rows. t-closeness is measured against its `released` table as it is.
            classes: Each row's class, or NO_CLASS, which it keeps. No class mixes pools.

        Returns:
            Each row's class, which satisfies the requirement, or NO_CLASS.
        """

    @abstractmethod
    def series_table(self, table: Table) -> Table:
        """The same rows, on the axes on which a running series labels and repairs its classes."""

    @abstractmethod
    def pools(self, table: Table) -> Array:
        """[row]: a number that is equal for the rows that may share a new class."""

    @abstractmethod
    def _may_widen(self, axis: Axis, cells: Array, spans: Array) -> Array:
        """[row]: may a label with this span widen to cover this cell, which lies outside it?"""

    def repair(self, table: Table, requirement: Requirement, classes: Array, shown: Array) -> Array:
        """Merge the classes of a running series that fall short of the requirement.

        Args:
            table: As from `series_table`.
            requirement: Over the same rows. t-closeness is measured against the rows that have a class.
            classes: Each row's class, or NO_CLASS.
            shown: The spans that each class must go on covering.

        Returns:
            Each row's class. A merged class keeps the number of one of its parts. Only the rows of a short class
            that no merge can cure get NO_CLASS.
        """
        return repair(table, requirement, classes, at_least=_boxes_of(table, shown, class_count(classes)))

    def cannot_follow(self, table: Table, classes: Array, shown: Array) -> Array:
        """[row]: has it changed so that its class's labels may not widen to cover it?

        Args:
            table: The rows as they are now.
            classes: The class that each row was in, or NO_CLASS.
            shown: The spans that each class showed.
        """
        lost = np.zeros(len(table), bool)
        rows = np.flatnonzero((classes != NO_CLASS) & (classes < len(shown)))
        for column, axis in enumerate(table.axes):
            cells = table.cells[rows, column]
            spans = shown[classes[rows], column]
            outside = ~_covers(spans, axis.spans[0, cells]) & (spans[:, 0] <= spans[:, 1])
            lost[rows[outside]] |= ~self._may_widen(axis, cells[outside], spans[outside])
        return lost


class LocalRecoding(Recoding):
    """Each class has labels of its own, which may widen as far as `max_level`."""

    def first_classes(self, method: Method, task: Task, part_rows: int | None) -> tuple[Table, Array, dict[str, Any]]:
        grouping = group_in_parts(method, task, part_rows)
        classes = repair_proposal(task, grouping, rebase=True)
        released = replace(task, requirement=task.requirement.against(classes != NO_CLASS))
        return task.table, lower_squared_error(released, classes), grouping.details

    def new_classes(self, method: Method, task: Task, part_rows: int | None) -> Array:
        if len(task.table) < task.requirement.k:
            return np.full(len(task.table), NO_CLASS, np.int32)
        return lower_squared_error(task, repair_proposal(task, group_in_parts(method, task, part_rows), rebase=False))

    def repair_new(self, table: Table, requirement: Requirement, classes: Array) -> Array:
        return repair(table, requirement, classes, rebase=False)

    def series_table(self, table: Table) -> Table:
        return table

    def pools(self, table: Table) -> Array:
        return find_pools(table)

    def _may_widen(self, axis: Axis, cells: Array, spans: Array) -> Array:
        if not is_capped(axis):
            return np.ones(len(cells), bool)
        return _covers(axis.spans[max(axis.highest_level, 0), cells], spans)


class FullDomainRecoding(Recoding):
    """Each column shows at the one level that the first release chose.

    In a running series, a class that falls short merges with another, and shows `*` in the columns where they differ.
    """

    def first_classes(self, method: Method, task: Task, part_rows: int | None) -> tuple[Table, Array, dict[str, Any]]:
        grouping = method(task)  # The levels can only be chosen from the whole table.
        assert grouping.levels is not None
        classes = drop_short(task.requirement, grouping.classes)
        return task.table.coarsen(grouping.levels), compact(classes), grouping.details

    def new_classes(self, method: Method, task: Task, part_rows: int | None) -> Array:
        if len(task.table) < task.requirement.k:
            return np.full(len(task.table), NO_CLASS, np.int32)
        return compact(self.repair_new(task.table, task.requirement, self.pools(task.table)))

    def repair_new(self, table: Table, requirement: Requirement, classes: Array) -> Array:
        return drop_short(requirement, classes, rebase=False)

    def series_table(self, table: Table) -> Table:
        return table.band_or_star()

    def pools(self, table: Table) -> Array:
        return number_equal_rows(table.codes)[0]  # A series encodes its table at its levels, so a cell is a band.

    def _may_widen(self, axis: Axis, cells: Array, spans: Array) -> Array:
        return np.zeros(len(cells), bool)


def recoding_for(policy: Policy) -> Recoding:
    """The recoding that the policy's method produces."""
    return FullDomainRecoding() if policy.is_full_domain else LocalRecoding()


def _covers(outer: Array, inner: Array) -> Array:
    return (outer[:, 0] <= inner[:, 0]) & (inner[:, 1] <= outer[:, 1])


def _boxes_of(table: Table, shown: Array, count: int) -> tuple[Array, Array]:
    """The first and last cell inside each class's spans, in the form that `encode.costs.boxes` gives."""
    low = np.full((max(count, len(shown)), len(table.axes)), np.iinfo(np.int32).max, np.int32)
    high = np.full_like(low, -1)
    for column, axis in enumerate(table.axes):
        start, end = shown[:, column].T
        known = np.flatnonzero(start <= end)
        low[known, column], high[known, column] = axis.cells_within(start[known], end[known])
    return low, high
