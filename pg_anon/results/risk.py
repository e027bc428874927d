"""The chance that a reader picks a person out."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:  # The command line's help imports this module, and must not wait for numpy.
    from pg_anon.columns import Array

PITMAN_UP_TO = 0.1  # Pitman's estimate suits a sample of up to this share of the population, and Zayatz's a larger one.


@dataclass(frozen=True)
class Risk:
    """A row's risk is 1 / the number of people in its class."""

    rows: int
    unique_rows: int  # Rows whose class holds no one else.
    highest: float
    average: float

    @classmethod
    def of(cls, rows: "Array", people: "Array") -> "Risk":
        """From the rows and the people of each class."""
        total, risks = int(rows.sum()), 1 / people.clip(min=1)
        highest = float(risks[rows > 0].max(initial=0))
        return cls(total, int(rows[people <= 1].sum()), highest, float((rows * risks).sum() / max(total, 1)))

    @property
    def unique_share(self) -> float:
        return self.unique_rows / max(self.rows, 1)


@dataclass(frozen=True)
class Cause:
    """One quasi-identifier's part in the risk."""

    column: str
    so_far: Risk  # The risk from this column and those before it.
    without: Risk  # The risk from all the other columns.


@dataclass(frozen=True)
class UniqueSet:
    """Quasi-identifiers that together make some rows unique."""

    columns: tuple[str, ...]
    rows: int  # Rows that are unique on these columns, and are not once any one of them is left out.


@dataclass(frozen=True)
class UniqueSets:
    """What a reader can do who knows only a few of a person's quasi-identifiers."""

    size: int  # How many the reader knows.
    unique_rows: int  # Rows that some set of that many makes unique.
    sets: list[UniqueSet]  # The few sets of that size with the most rows, in that order.


@dataclass(frozen=True)
class PopulationUniqueness:
    """Two estimates of the share of the population whose quasi-identifiers nobody else has."""

    sample: int  # The people in the source.
    population: int
    pitman: float
    zayatz: float

    @property
    def sampling_fraction(self) -> float:
        return self.sample / self.population

    @property
    def estimator(self) -> str:
        """The name of the estimate that suits this sampling fraction."""
        return "Pitman" if self.sampling_fraction <= PITMAN_UP_TO else "Zayatz"

    @property
    def unique_share(self) -> float:
        """That estimate."""
        return self.pitman if self.sampling_fraction <= PITMAN_UP_TO else self.zayatz


@dataclass(frozen=True)
class SurveyRisk:
    """Benedetti and Franconi's risk: the chance that whoever in the population matches a row is its person."""

    column: str  # The survey weight.
    rows: int
    population: float  # The sum of the weights.
    expected: float  # The sum of the rows' risks, which is the expected number of re-identifications.
    highest: float
    threshold: float
    rows_above: int  # Rows whose risk is above the threshold.

    @property
    def average(self) -> float:
        return self.expected / self.rows


@dataclass(frozen=True)
class SourceRisk:
    """The risk of the source, before any label widens."""

    whole: Risk
    causes: list[Cause]  # The column that the risk owes most to comes first.
    unique_sets: list[UniqueSets] = field(default_factory=list)  # For one column, for two, and so on.
    population: PopulationUniqueness | None = None  # Needs `size` under [population].
    survey: SurveyRisk | None = None  # Needs a column with the role "survey_weight".
