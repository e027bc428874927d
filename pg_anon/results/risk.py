"""The chance that a reader picks a person out."""

from dataclasses import dataclass

from pg_anon.columns import Array


@dataclass(frozen=True)
class Risk:
    """A row's risk is 1 / the number of people in its class."""

    rows: int
    unique_rows: int  # rows whose class holds no one else
    highest: float
    average: float

    @classmethod
    def of(cls, rows: Array, people: Array) -> "Risk":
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
    so_far: Risk  # from this column and those before it
    without: Risk  # from all the others


@dataclass(frozen=True)
class SourceRisk:
    whole: Risk
    causes: list[Cause]  # the column that the risk owes most to comes first
