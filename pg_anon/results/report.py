"""What `report` found."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from pg_anon.policy.hipaa import IdentifierKind
from pg_anon.policy.model import Policy
from pg_anon.results.checks import Verification
from pg_anon.results.risk import PopulationUniqueness, Risk, SurveyRisk, UniqueSets
from pg_anon.results.utility import Answers

Verdict = Literal["verified", "preview", "failed", "withdrawn", "replaced"]


def at_least_k(count: int, k: int) -> int:
    """A count as the report gives it: one from 1 to k is given as k."""
    return max(count, k) if count else 0


@dataclass(frozen=True)
class SizeBand:
    """The classes that hold from `fewest` to `most` people. The last band has no `most`."""

    fewest: int
    most: int | None
    classes: int
    rows: int


@dataclass(frozen=True)
class Narrowing:
    """What a reader gains who also knows a person's value in some kept columns."""

    kept: tuple[str, ...]
    share: float  # Of the rows that show a sensitive value, those for which no other value then remains.


@dataclass(frozen=True)
class Exposure:
    """What the release still tells about one sensitive column. Harmless values do not count.

    Attributes:
        column: Its name.
        confidence: The largest share of a class's values that one value fills.
        minority_confidence: The same, without the value that `max_share` exempts as the table's majority.
        narrowings: For each kept column, and for all together, with the largest share first.
    """

    column: str
    confidence: float
    minority_confidence: float
    narrowings: tuple[Narrowing, ...]


@dataclass(frozen=True)
class Comparison:
    """What needs the source, which is read when the report is made."""

    risk: Risk | None = None
    unique_sets: tuple[UniqueSets, ...] = ()
    population: PopulationUniqueness | None = None
    survey: SurveyRisk | None = None
    answers: Answers | None = None
    columns_left_out: tuple[str, ...] = ()
    changed: bool = False  # Is the source known to have changed since the release?
    obstacle: str | None = None  # Why a figure is missing.


@dataclass(frozen=True)
class Reader:
    """A role with a grant on the release, and the roles that log in and have its rights."""

    role: str
    members: list[str]


@dataclass(frozen=True)
class AudienceGrants:
    """An audience that is made from the release, and who can read it."""

    relation: str
    k: int
    readers: list[Reader]


@dataclass(frozen=True, kw_only=True)
class Signoff:
    """Who decided what.

    Attributes:
        approved_by: None for a preview, and for a policy that was approved before approvals were recorded.
        approved_at: Likewise.
        readers: None for an earlier release, since the log does not keep grants.
        audiences: Those that readers have now. An earlier release lists none.
        statements: The policy's `[review]` texts, apart from those in the next two attributes.
        next_review: The policy's text, or else the day a year after the release.
        reasons: Why each column has its role.
        identifiers: HIPAA's 18 kinds, or none if the source's columns cannot be listed.
    """

    approved_by: str | None
    approved_at: datetime | None
    readers: list[Reader] | None
    audiences: list[AudienceGrants]
    statements: dict[str, str]
    next_review: str
    reasons: dict[str, str]
    identifiers: tuple[IdentifierKind, ...]


@dataclass(frozen=True, kw_only=True)
class HistoryEntry:
    """One release, as the log has it. A figure that its version of pg-anon did not record is None."""

    number: int | None  # A preview has none.
    state: str
    fresh: bool
    published_at: datetime
    published_by: str
    policy_version: int
    rows_published: int
    rows_suppressed: int
    rows_waiting: int
    rows_withheld: int | None
    rows_outdated: int | None
    k: int
    loss: float
    exports: int


@dataclass(frozen=True, kw_only=True)
class Report:
    """A release that is withdrawn or replaced, or whose rows fail a check, has none of the last five attributes."""

    name: str
    relation: str
    made_from: str | None  # For an audience, the name of its main release.
    made_at: datetime
    verdict: Verdict
    verification: Verification
    policy: Policy  # It lacks the settings that can quote the source, such as the query and the notes.
    hierarchy_versions: dict[str, int]
    loss_by_column: dict[str, float]
    history: list[HistoryEntry]  # The oldest is first, and this release is last.
    has_cohorts: bool  # Versions up to 0.2.0 had none, and so did not protect against comparing releases.
    advice: list[str]
    signoff: Signoff
    full_check: str  # This is SQL, as is `plain_check`.
    plain_check: str | None = None
    risk: Risk | None = None
    class_sizes: tuple[SizeBand, ...] = ()
    exposures: tuple[Exposure, ...] = ()
    comparison: Comparison | None = None
