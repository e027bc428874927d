"""Trying several requirements and methods on one reading of the source. Nothing is written."""

from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

import numpy as np

from pg_anon.columns import Series
from pg_anon.db.catalog import hierarchies as stored_hierarchies
from pg_anon.db.catalog import install, policies
from pg_anon.db.connection import Connection, Dsn, connect
from pg_anon.db.release import ledger, review
from pg_anon.db.source.relation import Source, open_source
from pg_anon.db.source.snapshot import Rows, Snapshot, take_snapshot
from pg_anon.db.source.validation import validate_against
from pg_anon.engine.metrics.risk import count_classes, source_risk
from pg_anon.engine.pipeline import Outcome
from pg_anon.errors import DatabaseError, PrivacyError, SeriesError, UsageError
from pg_anon.formats.files import replacing
from pg_anon.hierarchy.kinds import Hierarchy
from pg_anon.policy.model import METHODS, Effort, Policy
from pg_anon.policy.overrides import changed, tightened
from pg_anon.progress import COMPILING, Listener, Progress
from pg_anon.results.plan import Forecast, Option, Plan
from pg_anon.results.policy import DraftedPolicy
from pg_anon.results.risk import Risk
from pg_anon.run import continuity
from pg_anon.run.choose import choose, draft_for, load_hierarchies
from pg_anon.run.engine import Engine

SAMPLE_ROWS = 5


@dataclass(frozen=True)
class _Subject:
    name: str
    source: Source
    policy: Policy
    hierarchies: dict[str, Hierarchy]
    approved: bool = False
    draft: DraftedPolicy | None = None


@dataclass(frozen=True)
class _Past:
    """What earlier releases mean for the next one."""

    series: Series | None = None
    head: ledger.SeriesHead | None = None
    others_read_source: bool = False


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
            subject = _subject(conn, table, query, name, min(ks, default=None), l)
            policy = subject.policy
            wanted = [_with_requirement(subject, k=each, l=l, t=t) for each in ks or [policy.k]]
            wanted = [(changed(each, effort=effort, seed=seed), looser) for each, looser in wanted]
            with stages.stage("read"):
                past = _past(conn, subject) if subject.approved and not fresh else _Past()
                snapshot = take_snapshot(conn, subject.source, policy)
                engine.refuse_if_too_large(snapshot, continues=bool(past.series))
                rows = snapshot.read(conn, stages, for_series=subject.approved and bool(past.series or policy.key))
            with stages.stage("risk"):
                risk = source_risk(rows.columns, policy)
            choices, trials = list(product(METHODS if "all" in methods else methods or [policy.method], wanted)), []
            with stages.stage("group"):
                for how, (each, looser) in choices:
                    trials.append(_try(engine, replace(snapshot, policy=each), rows, subject, past, how, looser))
                    stages.advance(len(trials) / len(choices))
            if all(isinstance(trial.error, UsageError) for trial in trials):  # the policy is at fault, and no k helps
                raise trials[0].error  # type: ignore[misc]
            _complete_samples(conn, snapshot, trials)
        result = Plan(
            name=subject.name,
            source=str(subject.source),
            made_at=datetime.now(UTC),
            policy=policy,
            approved=subject.approved,
            draft=subject.draft,
            flags={flag: setting for flag, setting in flags.items() if setting is not None},
            risk=risk,
            options=[trial.option for trial in trials],
            seconds=stages.seconds,
        )
        if file:
            from pg_anon.render.pages import render

            file.write(render("plan.html", plan=result))
    return result


def _subject(
    conn: Connection, table: str | None, query: str | None, name: str | None, k: int | None, l: int | None
) -> _Subject:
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
        subject = _Subject(
            choice.name, source, stored.policy, load_hierarchies(conn, stored.policy)[0], stored.approved
        )
    else:
        source = open_source(conn, table, query)
        name = name or source.default_name or ""
        policy, drafted = draft_for(conn, source, query, name, k, l)
        taken = drafted.hierarchies.keys() & stored_hierarchies.names(conn) if version else ()
        hierarchies = drafted.hierarchies | {each: stored_hierarchies.load(conn, each)[0] for each in taken}
        subject = _Subject(name, source, policy, hierarchies, draft=DraftedPolicy(policy, drafted.left_out))
    validate_against(subject.policy, source)
    return subject


def _with_requirement(subject: _Subject, **requirement: float | None) -> tuple[Policy, bool]:
    """The policy under the flags, and whether they loosen an approved one."""
    if not subject.approved:
        return changed(subject.policy, **requirement), False
    policy, looser = subject.policy, False
    for flag, setting in requirement.items():
        try:
            policy = tightened(policy, **{flag: setting})
        except UsageError:
            policy, looser = changed(policy, **{flag: setting}), True
    return policy, looser


def _past(conn: Connection, subject: _Subject) -> _Past:
    head = ledger.head(conn, subject.name)
    try:
        with conn.transaction(force_rollback=True):  # which frees the guard's locks at once
            continuity.refuse_second_series(conn, subject.name, subject.source, head.sources if head else [])
    except SeriesError:
        return _Past(others_read_source=True)
    return _Past(ledger.load(conn, head), head) if head else _Past()


def _try(
    engine: Engine, snapshot: Snapshot, rows: Rows, subject: _Subject, past: _Past, method: str, looser: bool
) -> _Trial:
    option = Option(k=snapshot.policy.k, method=method, looser=looser, continues=False, needs_fresh=False)
    try:
        policy = changed(snapshot.policy, method=method)
        signature = continuity.signature(policy, subject.source, subject.hierarchies)
        series = past.series if past.head and past.head.signature == signature else None
        needs_fresh = past.others_read_source or bool(past.series and not series)
        option = replace(option, continues=bool(series), needs_fresh=needs_fresh)
        # A first release groups as a preview does; it differs only in refusing a repeated key.
        as_preview = not series and rows.keys is None
        step = engine.step(replace(snapshot, policy=policy), rows, subject.hierarchies, series, as_preview)
    except (PrivacyError, UsageError) as error:
        return _Trial(replace(option, refusal=str(error)), error=error.with_traceback(None))
    outcome = step.outcome
    sizes, people = count_classes(outcome.classes, rows.columns[policy.person] if policy.person else None)
    sampled, published = _sample_rows(outcome), int(sizes.sum())
    forecast = Forecast(
        rows_published=published,
        rows_suppressed=snapshot.rows - published - step.waiting,
        rows_waiting=step.waiting,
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


def _sample_rows(outcome: Outcome) -> list[int]:
    """Drawn anew for each grouping, and in the order of their labels, so that two samples cannot be matched up."""
    shown = np.flatnonzero(outcome.classes >= 0)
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
