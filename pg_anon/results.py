"""What the verbs return."""

from dataclasses import dataclass, field
from typing import Any

from pg_anon.db.release.checks import Check
from pg_anon.policy.model import Policy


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


@dataclass(frozen=True)
class DraftedPolicy:
    policy: Policy  # the note of each column is the reason for its role
    left_out: dict[str, str] = field(default_factory=dict)  # column: reason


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


@dataclass(frozen=True)
class Verification:
    passed: bool
    k: int | None
    l: float | None
    t: float | None
    checks: list[Check]

    @classmethod
    def of(cls, checks: list[Check]) -> "Verification":
        def achieved(*names: str) -> list[float]:
            found = [check.achieved for check in checks if check.check_name in names and check.achieved is not None]
            return [int(number) if number.is_integer() else number for number in found]

        k = achieved("k-anonymity")
        l = achieved("distinct l-diversity", "entropy l-diversity", "frequency l-diversity")
        t = achieved("t-closeness")
        passed = bool(checks) and all(check.passed for check in checks)
        return cls(passed, int(k[0]) if k else None, min(l, default=None), max(t, default=None), checks)

    @property
    def failures(self) -> str:
        return "; ".join(str(check) for check in self.checks if not check.passed)


@dataclass(frozen=True)
class Withdrawal:
    name: str
    relation: str
    dependents: list[str]  # a materialized view among these still holds its copy
