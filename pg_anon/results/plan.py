"""What `plan` found."""

from dataclasses import dataclass
from datetime import datetime

from pg_anon.policy.model import Policy
from pg_anon.results.policy import DraftedPolicy
from pg_anon.results.risk import Risk, SourceRisk


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """What `publish` would give, under the same names."""

    rows_published: int
    rows_suppressed: int
    rows_waiting: int
    classes: int
    k: int  # achieved
    loss: float
    loss_by_column: dict[str, float]
    costliest_column: str
    risk: Risk
    sample: list[dict[str, str | None]]  # released rows, as text and without the _low and _high columns


@dataclass(frozen=True, kw_only=True)
class Option:
    k: int  # asked for
    method: str
    looser: bool  # than the approved policy, which would have to change first
    continues: bool  # the series of the last release
    needs_fresh: bool  # it cannot stand beside an earlier release, so `publish` would refuse it without --fresh
    forecast: Forecast | None = None
    refusal: str | None = None  # why there is no forecast


@dataclass(frozen=True, kw_only=True)
class Plan:
    name: str
    source: str
    made_at: datetime
    policy: Policy  # before the flags
    approved: bool
    draft: DraftedPolicy | None  # where there was no policy; it is not saved
    flags: dict[str, object]  # what `publish` needs besides --k and --method to give these figures
    risk: SourceRisk
    options: list[Option]
    seconds: dict[str, float]
