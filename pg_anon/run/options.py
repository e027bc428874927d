"""Trying one k and method in memory, to see what `publish` would give."""

from dataclasses import dataclass, field, replace

import numpy as np
from msgspec import structs

from pg_anon.db.connection import Connection
from pg_anon.db.release import review
from pg_anon.db.source.snapshot import Snapshot
from pg_anon.engine.metrics.answers import answers_of_outcome
from pg_anon.engine.rows import distinct_counts
from pg_anon.engine.series.drift import advise
from pg_anon.engine.series.record import Step
from pg_anon.errors import PrivacyError, UsageError
from pg_anon.ledger import NO_PERSON, Action
from pg_anon.policy.model import Policy
from pg_anon.policy.overrides import changed
from pg_anon.results.plan import Forecast, Option
from pg_anon.results.risk import Risk
from pg_anon.run import prepare
from pg_anon.run.engine import Engine
from pg_anon.run.planned import Planned, Situation

SAMPLE_ROWS = 5


@dataclass(frozen=True)
class Trial:
    """An option, with what the plan needs to go on from it."""

    option: Option
    policy: Policy | None = None  # As the engine ran it.
    sampled: list[int] = field(default_factory=list)  # The snapshot's rows behind the sample.
    error: Exception | None = None


def try_option(
    wanted: Policy, method: str, looser: bool, planned: Planned, situation: Situation, engine: Engine
) -> Trial:
    """Group the source. An option that cannot be met is no error.

    Args:
        wanted: The policy under the option's requirement.
        method: The option's method.
        looser: Is that requirement looser than the approved one?
        planned: What the plan is for.
        situation: The source, and its series.
        engine: Supplies the resources.
    """
    reading, continued = situation.reading, situation.continued
    head = continued.head if continued else None
    continues = head is not None and method == head.signature["method"]
    needs_fresh = not continues if head else not continued
    option = Option(k=wanted.k, method=method, looser=looser, continues=continues, needs_fresh=needs_fresh)
    if continues and situation.obstacle:
        return Trial(replace(option, refusal=str(situation.obstacle)), error=situation.obstacle)
    subject = continued if continued and continues else planned.subject
    try:
        policy = changed(_as_spelt(wanted, reading.snapshot), method=method)
        step = prepare.group(reading, policy, subject, engine)
    except (PrivacyError, UsageError) as error:
        return Trial(replace(option, refusal=str(error)), error=error.with_traceback(None))
    sampled = _sample_rows(step, reading)
    return Trial(replace(option, forecast=_forecast(step, policy, subject, reading, sampled)), policy, sampled)


def _as_spelt(wanted: Policy, snapshot: Snapshot) -> Policy:
    """The snapshot's policy has the missing and harmless values spelt as the source prints them."""
    spelt = snapshot.policy.columns
    columns = {
        name: structs.replace(rule, missing=spelt[name].missing, harmless=spelt[name].harmless)
        for name, rule in wanted.columns.items()
    }
    return structs.replace(wanted, columns=columns)


def _forecast(
    step: Step, policy: Policy, subject: prepare.Subject, reading: prepare.Reading, sampled: list[int]
) -> Forecast:
    outcome, entries, counts = step.outcome, step.series.ledger, step.counts
    sizes = people = outcome.sizes
    if policy.person:
        counted = entries.shown & (entries.people != NO_PERSON)
        codes = np.unique(entries.people[counted], return_inverse=True)[1]
        people = distinct_counts(entries.classes[counted], codes, len(sizes))
    cohorts = int(np.count_nonzero(np.bincount(entries.cohorts[entries.shown])))
    return Forecast(
        rows_published=counts.rows_published,
        rows_suppressed=counts.rows_suppressed,
        rows_waiting=counts.rows_waiting,
        rows_withheld=counts.rows_withheld,
        rows_outdated=counts.rows_outdated,
        classes=int(np.count_nonzero(sizes)),
        k=int(people[sizes > 0].min()),
        loss=outcome.loss,
        loss_by_column=outcome.loss_by_column,
        costliest_column=max(outcome.loss_by_column, key=outcome.loss_by_column.__getitem__),
        risk=Risk.of(sizes, people),
        answers=answers_of_outcome(reading.rows.columns, outcome, policy, subject.hierarchies),
        advice=advise(counts, cohorts, policy),
        sample=[{name: each.text[outcome.classes[row]] for name, each in outcome.labels.items()} for row in sampled],
    )


def _sample_rows(step: Step, reading: prepare.Reading) -> list[int]:
    """Drawn anew for each grouping, and in the order of their labels, so that two samples cannot be matched up."""
    outcome = step.outcome
    shown = np.flatnonzero(outcome.classes >= 0)
    if step.changes and reading.update:
        # The sample takes its values from the source, so it leaves out the rows that may show others.
        withheld = step.changes.entries[(step.changes.actions != Action.SHOW).any(axis=1)]
        outdated = np.concatenate([withheld, reading.update.differences.entries])
        current = shown[~np.isin(reading.update.match.entries[shown], outdated)]
        shown = current if len(current) else shown
    random = np.random.default_rng([outcome.requirement.k, int(outcome.loss * 2**52)])
    drawn = random.choice(shown, min(SAMPLE_ROWS, len(shown)), replace=False)
    return sorted(drawn.tolist(), key=lambda row: outcome.classes[row])


def complete_samples(conn: Connection, snapshot: Snapshot, trials: list[Trial]) -> None:
    """Sensitive and kept values come from the server, for all the samples at once."""
    cells = review.unchanged_cells(conn, snapshot, [row for trial in trials for row in trial.sampled])
    for trial in trials:
        if forecast := trial.option.forecast:
            for sample, row in zip(forecast.sample, trial.sampled, strict=True):
                sample |= cells[row]
