"""The forecast of `plan --months`: finding the rates of change, and simulating each setting of `outdated`."""

from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import pairwise
from typing import get_args

from msgspec import structs

from pg_anon.db.catalog.log import LogEntry
from pg_anon.engine.simulation import sample, simulate
from pg_anon.errors import UsageError
from pg_anon.policy.model import Outdated, Policy
from pg_anon.results.outlook import Outlook, Rates
from pg_anon.run.engine import Engine
from pg_anon.run.prepare import Reading, Subject

MOST_MONTHS = 120
MOST_ROWS = 100_000  # The simulated source has about this many rows at its largest.
MOST_GROWTH = 100  # Any more would leave too few rows to start with.
MONTH = timedelta(days=365.25 / 12)
SHORTEST_HISTORY = timedelta(days=7)
GIVE_RATES = "Give --arrivals, --deletions or --changes, as shares of the rows a month, such as 0.02."


@dataclass(frozen=True)
class Horizon:
    """How far to look ahead. With no `rates`, the series' log supplies them."""

    months: int
    rates: Rates | None


def horizon_of(
    months: int | None, arrivals: float | None, deletions: float | None, changes: float | None
) -> Horizon | None:
    """What the flags of these names ask for, or None for no forecast. Once one rate is given, the others are 0."""
    given = {"arrivals": arrivals, "deletions": deletions, "changes": changes}
    has_rates = any(rate is not None for rate in given.values())
    if months is None:
        if has_rates:
            raise UsageError("A rate of change is only of use in a forecast.", "Add --months, such as --months 12.")
        return None
    if not 1 <= months <= MOST_MONTHS:
        raise UsageError(f"--months {months} is out of range.", f"Use 1 to {MOST_MONTHS}.")
    for flag, rate in given.items():
        if rate is not None and not 0 <= rate <= 1:
            raise UsageError(f"--{flag} {rate:g} is no share of the rows.", "Use 0 to 1: 2% a month is 0.02.")
    if not has_rates:
        return Horizon(months, None)
    rates = Rates(**{flag: rate or 0.0 for flag, rate in given.items()})
    _growth(rates, months)
    return Horizon(months, rates)


def rates_so_far(entries: list[LogEntry], reading: Reading) -> Rates:
    """The monthly rates from the first release of a series until today.

    Args:
        entries: The log of its name.
        reading: The source beside the series, if it would continue one.
    """
    releases = [entry for entry in entries if entry.number]
    releases = releases[-(releases[-1].number or 0) :] if releases else []
    now = datetime.now(UTC)
    if not reading.update or not releases or now - releases[0].published_at < SHORTEST_HISTORY:
        raise UsageError("There is no series of a week or more to take the rates of change from.", GIVE_RATES)
    spans = pairwise([*(entry.published_at for entry in releases), now])
    sizes = [entry.source_rows for entry in releases]
    row_months = sum(rows * ((end - start) / MONTH) for rows, (start, end) in zip(sizes, spans, strict=True))
    gone = sum(entry.figures["rows_gone"] for entry in releases) + reading.update.match.gone
    arrived = reading.snapshot.rows - sizes[0] + gone
    # The log does not count changes. A changed row differs from what it last showed until its whole cohort changes.
    changed = int(reading.update.differences.changed.any(axis=1).sum())
    if reading.update.differences.is_unwritten:
        changed = 0  # A new column differs in every row.
    return Rates(arrivals=max(arrived, 0) / row_months, deletions=gone / row_months, changes=changed / row_months)


def forecast(
    horizon: Horizon, rates: Rates, policy: Policy, subject: Subject, reading: Reading, engine: Engine
) -> Outlook:
    """Simulate a new series from today's rows under each setting of `outdated`.

    Args:
        horizon: What was asked for.
        rates: The horizon's, or those of the series so far.
        policy: The option to simulate, as the engine takes it.
        subject: Supplies the hierarchies.
        reading: The source.
        engine: Supplies the resources.
    """
    most_rows = int(MOST_ROWS / _growth(rates, horizon.months))
    is_sampled = reading.snapshot.rows > most_rows
    columns = sample(reading.rows.columns, policy, most_rows) if is_sampled else reading.rows.columns
    rows = len(next(iter(columns.values())).codes)
    courses = {}
    for outdated in get_args(Outdated):
        with engine.job(structs.replace(policy, outdated=outdated), subject.hierarchies, rows, continues=True) as job:
            courses[outdated] = simulate(columns, rates, horizon.months, job)
    return Outlook(
        k=policy.k,
        method=policy.method,
        months=horizon.months,
        rates=rates,
        rates_from_log=horizon.rates is None,
        sampled_rows=rows if is_sampled else None,
        courses=courses,
    )


def _growth(rates: Rates, months: int) -> float:
    """How many times today's rows the source has at its largest."""
    growth = max(1 + rates.arrivals - rates.deletions, 1) ** months
    if growth > MOST_GROWTH:
        raise UsageError(
            f"At these rates the source would grow more than {MOST_GROWTH}-fold, which is too much to simulate.",
            "Use fewer --months, or lower --arrivals.",
        )
    return growth
