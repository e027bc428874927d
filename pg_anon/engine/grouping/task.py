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
    table: Table
    requirement: Requirement
    policy: Policy  # for the method, effort, delta and seed
    may_suppress: int  # rows
    executor: Executor  # runs independent blocks, on threads or on a Dask cluster
    advance: Callable[[float], None] = lambda done: None  # takes the share of the work that is done


@dataclass(frozen=True)
class Grouping:
    classes: Array  # int32 [row]: any numbers from 0 up, or NO_CLASS
    levels: list[int] | None = None  # full-domain: each axis's level. Its short classes are left out, never merged.
    details: dict[str, Any] = field(default_factory=dict)  # for the DBA, as JSON, with no source value in it
