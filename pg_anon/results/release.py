"""What the verbs return."""

from dataclasses import dataclass
from typing import Any

from pg_anon.results.checks import Check
from pg_anon.results.policy import DraftedPolicy


@dataclass(frozen=True, kw_only=True)
class Figures:
    """What the release log keeps of a release. Published, suppressed and waiting rows add up to the source's."""

    rows_published: int
    rows_suppressed: int
    rows_waiting: int  # new rows that cannot form a class yet
    rows_carried: int  # published rows that were released before
    rows_new: int
    rows_gone: int
    rows_held_back: int  # suppressed rows that were released before
    classes: int
    k: int  # achieved, as are l and t; each is the worst over the sensitive columns, or None where none is asked for
    l: float | None
    t: float | None
    loss: float
    loss_drift: float  # since the first release of the series
    loss_by_column: dict[str, float]
    method: str
    effort: str
    details: dict[str, Any]
    checks: list[Check]


@dataclass(frozen=True, kw_only=True)
class Release(Figures):
    id: int
    name: str
    relation: str
    number: int | None  # its place in its series
    preview: bool
    draft: DraftedPolicy | None  # a preview's policy
    columns_left_out: list[str]
    warnings: list[str]
    seconds: dict[str, float]
