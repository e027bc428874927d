"""What `plan` found."""

from dataclasses import dataclass
from datetime import datetime

from pg_anon.policy.model import Policy
from pg_anon.results.outlook import Outlook
from pg_anon.results.policy import DraftedPolicy
from pg_anon.results.risk import Risk, SourceRisk
from pg_anon.results.utility import Answers


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """What `publish` would give, under the same names."""

    rows_published: int
    rows_suppressed: int
    rows_waiting: int
    rows_withheld: int
    rows_outdated: int
    classes: int
    k: int  # The k that is achieved.
    loss: float
    loss_by_column: dict[str, float]
    costliest_column: str
    risk: Risk
    answers: Answers  # They judge the labels, as if no value were withheld or outdated.
    advice: list[str]
    sample: list[dict[str, str | None]]  # A few released rows as text, without the _low and _high columns.


@dataclass(frozen=True, kw_only=True)
class Option:
    """One k and method.

    Attributes:
        k: The k that was asked for.
        method: The method.
        looser: Is it looser than the approved policy, which would then have to change first?
        continues: Does it continue the series of the last release?
        needs_fresh: Would `publish` refuse it without --fresh, since it cannot stand beside an earlier release?
        forecast: What it gives.
        refusal: Why there is no forecast.
    """

    k: int
    method: str
    looser: bool
    continues: bool
    needs_fresh: bool
    forecast: Forecast | None = None
    refusal: str | None = None


@dataclass(frozen=True, kw_only=True)
class Recommendation:
    """The option to take, why, and sentences on the settings to change with it."""

    k: int
    method: str
    reason: str
    advice: list[str]


@dataclass(frozen=True, kw_only=True)
class Plan:
    """Today's risk and the options. If no option can be met, there is no recommendation and no outlook."""

    name: str
    source: str
    made_at: datetime
    policy: Policy  # The flags are not applied to it.
    approved: bool
    draft: DraftedPolicy | None  # There is one where there was no policy. It is not saved.
    flags: dict[str, object]  # What `publish` needs besides --k and --method to give these figures.
    risk: SourceRisk
    options: list[Option]
    recommendation: Recommendation | None
    outlook: Outlook | None
    seconds: dict[str, float]

    @property
    def recommended(self) -> Option | None:
        """The option that the recommendation names."""
        best = self.recommendation
        return next((each for each in self.options if best and (each.k, each.method) == (best.k, best.method)), None)
