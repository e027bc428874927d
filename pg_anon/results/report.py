"""What `report` found."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pg_anon.policy.model import Policy
from pg_anon.results.checks import Verification
from pg_anon.results.risk import Risk
from pg_anon.results.utility import Utility

Verdict = Literal["verified", "preview", "failed", "withdrawn"]


@dataclass(frozen=True)
class SizeBand:
    fewest: int  # people in a class
    most: int | None
    classes: int
    rows: int


@dataclass(frozen=True)
class Comparison:
    """What needs the source, which is read when the report is made."""

    risk: Risk | None = None
    utility: Utility | None = None
    columns_left_out: tuple[str, ...] = ()
    changed: bool = False  # is the source known to have changed since the release?
    obstacle: str | None = None  # why a figure is missing


@dataclass(frozen=True)
class HistoryEntry:
    number: int | None  # None for a preview
    state: str
    fresh: bool
    published_at: datetime
    published_by: str
    policy_version: int
    rows_published: int
    rows_suppressed: int
    rows_waiting: int
    k: int
    loss: float
    exports: int


@dataclass(frozen=True, kw_only=True)
class Report:
    """A release that is withdrawn, or whose rows fail a check, has no risk, class sizes or comparison."""

    name: str
    relation: str
    made_at: datetime
    verdict: Verdict
    verification: Verification
    policy: Policy  # without the settings that can quote the source: query, note, missing, bands and value_weights
    hierarchy_versions: dict[str, int]
    loss_by_column: dict[str, float]
    history: list[HistoryEntry]  # oldest first; the last is this release
    full_check: str  # SQL, as is plain_check
    plain_check: str | None = None
    risk: Risk | None = None
    class_sizes: tuple[SizeBand, ...] = ()
    comparison: Comparison | None = None
