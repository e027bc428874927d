"""What a method is given, and what it returns."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, field
from typing import Any

from pg_anon.columns import Array
from pg_anon.engine.encode.table import Table
from pg_anon.engine.privacy.requirement import Requirement
from pg_anon.policy.model import Policy


@dataclass(frozen=True)
class Task:
    """Rows to group into classes."""

    table: Table
    requirement: Requirement
    policy: Policy  # for the method, effort, delta and seed
    may_suppress: int  # the most rows that may be left without a class
    executor: Executor  # runs independent blocks, on threads or on a Dask cluster
    advance: Callable[[float], None] = lambda done: None  # takes the share of the work that is done
    # Given the spans and sizes of classes, it says which the population admits. Only full-domain uses it.
    screen: Callable[[Array, Array], Array] | None = None

    def take(self, rows: Array) -> "Task":
        """The task for some of the rows, with their share of the suppression. It reports no progress."""
        may_suppress = self.may_suppress * len(rows) // max(len(self.table), 1)
        return Task(self.table.take(rows), self.requirement.take(rows), self.policy, may_suppress, self.executor)


@dataclass(frozen=True)
class Grouping:
    """A method's proposal. Its classes may still fall short; the recoding then merges them or leaves them out."""

    classes: Array  # int32 [row]: any numbers from 0 up, or NO_CLASS
    levels: list[int] | None = None  # each axis's level, under full-domain
    details: dict[str, Any] = field(default_factory=dict)  # for the DBA, as JSON, with no source value in it
    alternatives: list[Array] = field(default_factory=list)  # like `classes`; the one that repairs best is taken
