"""The reader's model of the method: which cohorts are legal, and what a cohort shows from month to month."""

from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from tests.privacy.judge.requirement import Requirement


class Status(Enum):
    PRESENT = "present"
    ABSENT = "absent"
    ERASED = "erased"


@dataclass(frozen=True)
class Column:
    """A column and every value that it can hold. A kept column has no requirement."""

    name: str
    values: tuple
    requirement: Requirement | None


class Memory(NamedTuple):
    """What the publisher remembers of a cohort: each column as last shown, and whether it ever refused new values."""

    last_shown: tuple
    refused: bool = False
    gone: frozenset = frozenset()  # The columns not shown since all the rows left, which "keep" cannot keep.


class Shown(NamedTuple):
    """The rows that have a tag, as (tag, values), and the number of rows that are NULL in every column."""

    rows: frozenset
    blanks: int = 0


@dataclass(frozen=True)
class Rule:
    """The rule for people with one row each, in a table whose releases show every value that a column can hold.

    It leaves out one clause: under "hide", pg-anon refuses to publish once a harmless value of two has changed.
    """

    columns: tuple[Column, ...]
    outdated: str = "hide"

    def is_cohort(self, rows):
        return all(
            column.requirement.is_diverse(values)
            for column, values in zip(self.columns, zip(*rows, strict=True), strict=True)
            if column.requirement
        )

    def release(self, tags, memory, statuses, rows):
        """What a cohort shows, given its rows' statuses and their values in the source; and its next memory."""
        everything = frozenset(["tag", *(column.name for column in self.columns)])
        if Status.PRESENT not in statuses:
            return Shown(frozenset()), memory._replace(gone=everything)
        lingering = everything - memory.gone if self.outdated == "keep" else frozenset()
        is_whole = Status.ABSENT not in statuses
        if Status.ERASED in statuses or not (is_whole or "tag" in lingering):
            return self.after_loss(tags, statuses), memory

        current = list(zip(*rows, strict=True))
        if is_whole:
            memory = self.remember(memory, current)
        showing = {"tag"} | lingering
        for column, last, values in zip(self.columns, memory.last_shown, current, strict=True):
            # Whether a harmless value of two came back would say which of them the row has now.
            is_telling = len(column.values) == 2 and column.requirement and column.requirement.is_harmless(last)
            if is_whole and last == values and not (is_telling and column.name in memory.gone):
                showing.add(column.name)
        columns = [
            last if column.name in showing else (None,) * len(tags)
            for column, last in zip(self.columns, memory.last_shown, strict=True)
        ]
        shown = Shown(frozenset(zip(tags, zip(*columns, strict=True), strict=True)))
        return shown, memory._replace(gone=memory.gone - showing)

    def after_loss(self, tags, statuses):
        return Shown(frozenset(), blanks=statuses.count(Status.PRESENT))

    def remember(self, memory, current):
        shown = list(memory.last_shown)
        refused = memory.refused
        for index, (column, values) in enumerate(zip(self.columns, current, strict=True)):
            if not self.is_wholly_changed(shown[index], values):
                continue
            if column.requirement is None or self.accepts(column, values, memory.refused):
                shown[index] = values
            elif self.refusal_leaves_doubt(column, len(values)):
                refused = True
        return Memory(tuple(shown), refused, memory.gone)

    def is_wholly_changed(self, last_shown, values):
        return all(old != new for old, new in zip(last_shown, values, strict=True))

    def accepts(self, column, values, refused_before):
        """Whether a sensitive column that has changed in every row shows its new values."""
        return (
            column.requirement.is_diverse(values)
            and self.refusal_leaves_doubt(column, len(values))
            and not refused_before
        )

    def refusal_leaves_doubt(self, column, size):
        failing_alone = [value for value in column.values if not column.requirement.is_diverse([value])]
        return len(failing_alone) >= size + 2
