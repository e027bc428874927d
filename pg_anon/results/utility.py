"""How far an analyst's answers from a release are from the source's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Bar:
    """One value or band of a chart. It covers k people or more, and both counts are rounded to a multiple of k."""

    label: str
    source: int
    release: int


@dataclass(frozen=True)
class Chart:
    """The rows by one quasi-identifier, counted in the source and in the estimates."""

    column: str
    bars: tuple[Bar, ...]


@dataclass(frozen=True)
class Subgroup:
    """The answers about the rows of one bar.

    Attributes:
        column: The quasi-identifier.
        label: The value or band.
        rows: Its rows in the source, rounded to a multiple of k.
        labelled: The share of those rows whose label in the release still places them in the subgroup.
        count_error: How far the estimates' count of it is off, as a share of `rows`.
        error: The share of its rows that would have to move for its chart by another column to match the source's,
            averaged over the other columns.
        precision: `error` is rounded to this, which is never finer than k of its rows.
    """

    column: str
    label: str
    rows: int
    labelled: float
    count_error: float
    error: float
    precision: float


@dataclass(frozen=True)
class Answers:
    """The answers of a dashboard that reads the estimates.

    Attributes:
        k_marginal: NIST's score: 1000 less a point for each thousandth of the rows that would have to move for a
            table of two columns to match the source's. It is taken over the charts' bars, and rounded to `precision`.
        precision: A share of all rows that is never finer than k of them.
        charts: One for each quasi-identifier that has a bar to show.
        subgroups: The bars that are large enough to judge.
        worst: The subgroup with the largest error.
        most_hidden: The subgroup that keeps its label least often, beside the rest of its column.
    """

    k_marginal: int
    precision: float
    charts: tuple[Chart, ...]
    subgroups: tuple[Subgroup, ...]
    worst: Subgroup | None
    most_hidden: Subgroup | None
