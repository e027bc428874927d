"""What the verbs return."""

from dataclasses import dataclass
from typing import Any

from pg_anon.results.checks import Check
from pg_anon.results.policy import DraftedPolicy


@dataclass(frozen=True, kw_only=True)
class RowCounts:
    """Published, suppressed and waiting rows add up to the source's rows and the lingering ones."""

    rows_published: int
    rows_suppressed: int
    rows_waiting: int = 0  # new rows that cannot form a class yet
    rows_carried: int = 0  # published rows that were released before
    rows_new: int = 0
    rows_gone: int = 0  # rows of the last release that the source has lost since
    rows_held_back: int = 0  # suppressed rows that were released before
    rows_withheld: int = 0  # published rows with NULL in place of a sensitive or kept value
    rows_outdated: int = 0  # published rows that the source no longer has, or no longer has like this
    rows_lingering: int = 0  # those of the outdated rows that the source no longer has


@dataclass(frozen=True, kw_only=True)
class Figures(RowCounts):
    """What the release log keeps of a release."""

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
    advice: list[str]  # on the settings that would suit this table better


@dataclass(frozen=True, kw_only=True)
class Release(Figures):
    id: int
    name: str
    relation: str
    estimates: str | None  # the relation with the estimates, if the policy asks for them
    audiences: dict[str, Figures]  # by relation; each has this release's count of withheld and outdated rows
    number: int | None  # its place in its series
    preview: bool
    draft: DraftedPolicy | None  # a preview's policy
    columns_left_out: list[str]
    warnings: list[str]
    seconds: dict[str, float]
