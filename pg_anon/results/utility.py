"""How far an analyst's answers from a release are from the source's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class QueryError:
    """The relative error of the counts of one kind of GROUP BY."""

    group_by: str
    counts: int
    median: float
    worst_tenth: float  # nine counts in ten are at least this close


@dataclass(frozen=True)
class Utility:
    moved: dict[str, float]  # by column: the total variation distance over its bins
    errors: list[QueryError]
    precision: float  # every share is rounded to this, which is never finer than k rows
    bins: int
    smallest_count: float
