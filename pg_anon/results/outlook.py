"""How a series would fare over the months to come."""

from dataclasses import dataclass

from pg_anon.policy.model import Outdated


@dataclass(frozen=True, kw_only=True)
class Rates:
    """What happens to the source in a month, each as a share of its rows."""

    arrivals: float
    deletions: float
    changes: float  # Rows in which one sensitive or kept value changes.


@dataclass(frozen=True, kw_only=True)
class Month:
    """One simulated release. Month 0 is the first release."""

    month: int
    loss: float
    withheld: float  # A share of the published rows, as is `outdated`.
    outdated: float
    left_out: float  # The share of the source's rows that are suppressed or waiting.


@dataclass(frozen=True)
class Course:
    """The releases under one setting of `outdated`. They end early if `publish` would refuse the next one."""

    months: list[Month]
    refusal: str | None = None


@dataclass(frozen=True, kw_only=True)
class Outlook:
    """A new series from today's rows, with one release a month, under the option with this k and method."""

    k: int
    method: str
    months: int
    rates: Rates
    rates_from_log: bool
    sampled_rows: int | None  # None where the whole source was simulated.
    courses: dict[Outdated, Course]
