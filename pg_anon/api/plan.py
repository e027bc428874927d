"""Trying several requirements and methods on one reading of the source. Nothing is written."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import numpy as np
from msgspec import structs

from pg_anon.db.catalog import hierarchies as stored_hierarchies
from pg_anon.db.catalog import install, policies
from pg_anon.db.connection import Connection, Dsn, connect
from pg_anon.db.release import review, series
from pg_anon.db.source.relation import open_source
from pg_anon.db.source.snapshot import Snapshot
from pg_anon.engine.metrics.risk import source_risk
from pg_anon.engine.rows import distinct_counts
from pg_anon.engine.series.record import Step
from pg_anon.errors import DatabaseError, PrivacyError, SeriesError, UsageError
from pg_anon.formats.files import replacing
from pg_anon.ledger import NO_PERSON, Action
from pg_anon.policy.model import METHODS, Effort, Policy
from pg_anon.policy.overrides import changed, tightened
from pg_anon.progress import COMPILING, Listener, Progress
from pg_anon.results.plan import Forecast, Option, Plan
from pg_anon.results.policy import DraftedPolicy
from pg_anon.results.risk import Risk
from pg_anon.run import prepare
from pg_anon.run.choose import choose, draft_for, load_hierarchies
from pg_anon.run.engine import Engine
from pg_anon.run.guards import refuse_unsafe_policy

SAMPLE_ROWS = 5


@dataclass(frozen=True)
class _Chosen:
    """What the flags stand for."""

    subject: prepare.Subject  # as it would stand alone
    approved: bool = False
    draft: DraftedPolicy | None = None


@dataclass(frozen=True)
class _Trial:
    option: Option
    sampled: list[int] = field(default_factory=list)  # the snapshot's rows behind the sample
    error: Exception | None = None


def plan(
    dsn: Dsn = None,
    *,
    table: str | None = None,
    query: str | None = None,
    name: str | None = None,
    k: int | Sequence[int] | None = None,
    l: int | None = None,
    t: float | None = None,
    method: str | Sequence[str] | None = None,
    effort: Effort | None = None,
    seed: int | None = None,
    fresh: bool = False,
    output: str | Path | None = None,
    jobs: int | None = None,
    memory: int | str | None = None,
    progress: Listener | None = None,
) -> Plan:
    """Today's risk, and what `publish` would give for each k and method. `output` takes the plan as an HTML page.

    k and method default to the policy's, and the method "all" stands for every one.
    """
    stages = Progress(progress)
    engine = Engine(Progress(lambda stage, _: stages.compiling() if stage == COMPILING else None), jobs, memory, None)
    ks = sorted({k} if isinstance(k, int) else set(k or ()))
    methods = [method] if isinstance(method, str) else list(dict.fromkeys(method or ()))
    if unknown := set(methods) - {*METHODS, "all"}:
        raise UsageError(f'"{min(unknown)}" is no method.', f"Use all, or some of: {', '.join(METHODS)}.")
    flags = {"l": l, "t": t, "effort": effort, "seed": seed, "memory": memory, "fresh": fresh or None}

    with replacing(output) if output else nullcontext() as file:
        with connect(dsn) as conn, conn.transaction(force_rollback=True):
            chosen = _choose(conn, table, query, name, min(ks, default=None), l)
            subject, policy = chosen.subject, chosen.subject.policy
            refuse_unsafe_policy(conn, subject.source, policy)
            wanted = [_with_requirement(chosen, k=each, l=l, t=t) for each in ks or [policy.k]]
            wanted = [(changed(each, effort=effort, seed=seed), looser) for each, looser in wanted]
            with stages.stage("read"):
                snapshot = prepare.take(conn, subject, engine)
                reading, continued, obstacle = _read(conn, chosen, snapshot, fresh, engine, stages)
            with stages.stage("risk"):
                risk = source_risk(reading.rows.columns, policy)
            choices, trials = list(product(METHODS if "all" in methods else methods or [policy.method], wanted)), []
            with stages.stage("group"):
                for how, (each, looser) in choices:
                    option = Option(k=each.k, method=how, looser=looser, continues=False, needs_fresh=not continued)
                    if continued and continued.head:
                        continues = how == continued.head.signature["method"]
                        option = replace(option, continues=continues, needs_fresh=not continues)
                    trials.append(
                        _Trial(replace(option, refusal=str(obstacle)), error=obstacle)
                        if obstacle and option.continues
                        else _try(
                            option, each, continued if continued and option.continues else subject, reading, engine
                        )
                    )
                    stages.advance(len(trials) / len(choices))
            if all(isinstance(trial.error, UsageError) for trial in trials):  # the policy is at fault, and no k helps
                raise trials[0].error  # type: ignore[misc]
            _complete_samples(conn, snapshot, trials)
        result = Plan(
            name=subject.name,
            source=str(subject.source),
            made_at=datetime.now(UTC),
            policy=policy,
            approved=chosen.approved,
            draft=chosen.draft,
            flags={flag: setting for flag, setting in flags.items() if setting is not None},
            risk=risk,
            options=[trial.option for trial in trials],
            seconds=stages.seconds,
        )
        if file:
            from pg_anon.render.pages import render

            file.write(render("plan.html", plan=result))
    return result


def _choose(
    conn: Connection, table: str | None, query: str | None, name: str | None, k: int | None, l: int | None
) -> _Chosen:
    version = install.installed_version(conn)
    if version and version[0] != install.head():
        raise DatabaseError("The catalog is older than this program, and plan writes nothing.", "Run `pg-anon init`.")
    if bool(table) == bool(query) and (table or not (version and name)):
        raise UsageError("Nothing says which one source to plan for.", "Give --table, --query, or a policy's --name.")
    if query and not name:
        raise UsageError("A query has no name of its own.", "Add --name.")
    choice = choose(conn, table, query, name) if version else None
    if choice and choice.policy_name:
        stored = policies.load(conn, choice.policy_name)
        source = open_source(conn, stored.policy.table, stored.policy.query)
        hierarchies = load_hierarchies(conn, stored.policy)[0]
        return _Chosen(prepare.alone(choice.name, stored.policy, source, hierarchies), stored.approved)
    source = open_source(conn, table, query)
    name = name or source.default_name or ""
    policy, drafted = draft_for(conn, source, query, name, k, l)
    taken = drafted.hierarchies.keys() & stored_hierarchies.names(conn) if version else ()
    hierarchies = drafted.hierarchies | {each: stored_hierarchies.load(conn, each)[0] for each in taken}
    return _Chosen(
        prepare.alone(name, policy, source, hierarchies),
        draft=DraftedPolicy(policy, drafted.left_out, drafted.suggested),
    )


def _with_requirement(chosen: _Chosen, **requirement: float | None) -> tuple[Policy, bool]:
    """The policy under the flags, and whether they loosen an approved one."""
    if not chosen.approved:
        return changed(chosen.subject.policy, **requirement), False
    policy, looser = chosen.subject.policy, False
    for flag, setting in requirement.items():
        try:
            policy = tightened(policy, **{flag: setting})
        except UsageError:
            policy, looser = changed(policy, **{flag: setting}), True
    return policy, looser


def _read(
    conn: Connection, chosen: _Chosen, snapshot: Snapshot, fresh: bool, engine: Engine, stages: Progress
) -> tuple[prepare.Reading, prepare.Subject | None, SeriesError | None]:
    """The source; the subject beside its earlier releases, if it can stand there; and why its series cannot go on."""
    subject: prepare.Subject | None = chosen.subject
    if chosen.approved and not fresh:
        try:
            with conn.transaction(force_rollback=True):  # This frees the locks on the source's tables at once.
                # The series' own method, since each option says for itself whether it would continue.
                head = series.head(conn, chosen.subject.name)
                policy = (
                    structs.replace(chosen.subject.policy, method=head.signature["method"])
                    if head
                    else chosen.subject.policy
                )
                subject = prepare.in_series(conn, replace(chosen.subject, policy=policy))
        except SeriesError:
            subject = None
    if subject and subject.head:
        engine.refuse_if_too_large(snapshot.rows, snapshot.policy, continues=True)
    reading = prepare.read(conn, subject or chosen.subject, snapshot, stages, is_preview=not chosen.approved)
    if not subject:
        return reading, None, None
    try:
        return prepare.find_rows(conn, subject, reading), subject, None
    except SeriesError as error:
        return (reading, subject, error) if subject.head else (reading, None, None)


def _try(option: Option, wanted: Policy, subject: prepare.Subject, reading: prepare.Reading, engine: Engine) -> _Trial:
    try:
        # The snapshot's columns have their missing and harmless values spelt as the source prints them.
        spelt = reading.snapshot.policy.columns
        columns = {
            name: structs.replace(rule, missing=spelt[name].missing, harmless=spelt[name].harmless)
            for name, rule in wanted.columns.items()
        }
        policy = changed(structs.replace(wanted, columns=columns), method=option.method)
        step = prepare.group(reading, policy, subject, engine)
    except (PrivacyError, UsageError) as error:
        return _Trial(replace(option, refusal=str(error)), error=error.with_traceback(None))
    outcome, entries = step.outcome, step.series.ledger
    sizes = people = outcome.sizes
    if policy.person:
        counted = entries.shown & (entries.people != NO_PERSON)
        codes = np.unique(entries.people[counted], return_inverse=True)[1]
        people = distinct_counts(entries.classes[counted], codes, len(sizes))
    sampled = _sample_rows(step, reading)
    forecast = Forecast(
        rows_published=step.counts.rows_published,
        rows_suppressed=step.counts.rows_suppressed,
        rows_waiting=step.counts.rows_waiting,
        classes=int(np.count_nonzero(sizes)),
        k=int(people[sizes > 0].min()),
        loss=outcome.loss,
        loss_by_column=outcome.loss_by_column,
        costliest_column=max(
            outcome.loss_by_column, key=lambda name: outcome.loss_by_column[name] * (policy.columns[name].weight or 1)
        ),
        risk=Risk.of(sizes, people),
        sample=[{name: each.text[outcome.classes[row]] for name, each in outcome.labels.items()} for row in sampled],
    )
    return _Trial(replace(option, forecast=forecast), sampled)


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


def _complete_samples(conn: Connection, snapshot: Snapshot, trials: list[_Trial]) -> None:
    """Sensitive and kept values come from the server, for all the samples at once."""
    cells = review.unchanged_cells(conn, snapshot, [row for trial in trials for row in trial.sampled])
    for trial in trials:
        if forecast := trial.option.forecast:
            for sample, row in zip(forecast.sample, trial.sampled, strict=True):
                sample |= cells[row]
