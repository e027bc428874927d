"""Trying several requirements and methods on one reading of the source. Nothing is written."""

from collections.abc import Sequence
from contextlib import nullcontext
from datetime import UTC, datetime
from itertools import product
from pathlib import Path

from pg_anon.db.catalog import log
from pg_anon.db.connection import Dsn, connect
from pg_anon.engine.metrics.risk import source_risk
from pg_anon.errors import UsageError
from pg_anon.formats.files import replacing
from pg_anon.policy.model import METHODS, Effort
from pg_anon.policy.overrides import changed
from pg_anon.progress import COMPILING, Listener, Progress
from pg_anon.results.plan import Plan
from pg_anon.run import options, outlook, recommend
from pg_anon.run.engine import Engine
from pg_anon.run.guards import refuse_unsafe_policy
from pg_anon.run.planned import find_policy, read_source, with_requirement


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
    months: int | None = None,
    arrivals: float | None = None,
    deletions: float | None = None,
    changes: float | None = None,
    output: str | Path | None = None,
    jobs: int | None = None,
    memory: int | str | None = None,
    progress: Listener | None = None,
) -> Plan:
    """Today's risk, what `publish` would give for each k and method, and which of them to take.

    Args:
        dsn: A connection string, a SQLAlchemy Engine, or None for libpq's environment.
        table: The source, as for `publish`. So are `query` and `name`.
        query: The source as a SELECT.
        name: A policy's name, or the name of the query's release.
        k: One value or several to try. The default is the policy's.
        l: In place of the policy's, for every option. So are `t`, `effort` and `seed`.
        t: How far a class's sensitive values may be from the release's.
        method: One method or several to try, or "all". The default is the policy's.
        effort: As published, normal, or with more search.
        seed: For the efforts that draw at random, and for the forecast.
        fresh: Plan a new series, and not the next release of the present one.
        months: Also forecast this many monthly releases of the recommended option.
        arrivals: The new rows of a month, as a share of the rows. If no rate is given, the series' own are used.
        deletions: The rows that are deleted in a month, likewise.
        changes: The rows in which a sensitive or kept value changes in a month, likewise.
        output: A file for the plan as an HTML page.
        jobs: How many threads to use. The default is one for each core.
        memory: The memory budget, in bytes or like "4GB".
        progress: Is called with each stage's name, and the share of it that is done.
    """
    horizon = outlook.horizon_of(months, arrivals, deletions, changes)
    stages = Progress(progress)
    engine = Engine(Progress(lambda stage, _: stages.compiling() if stage == COMPILING else None), jobs, memory, None)
    ks = sorted({k} if isinstance(k, int) else set(k or ()))
    methods = [method] if isinstance(method, str) else list(dict.fromkeys(method or ()))
    if unknown := set(methods) - {*METHODS, "all"}:
        raise UsageError(f'"{min(unknown)}" is no method.', f"Use all, or some of: {', '.join(METHODS)}.")
    flags = {"l": l, "t": t, "effort": effort, "seed": seed, "memory": memory, "fresh": fresh or None}

    with replacing(output) if output else nullcontext() as file:
        with connect(dsn) as conn, conn.transaction(force_rollback=True):
            planned = find_policy(conn, table, query, name, min(ks, default=None), l)
            subject, policy = planned.subject, planned.subject.policy
            refuse_unsafe_policy(conn, subject.source, policy)
            wanted = [with_requirement(planned, k=each, l=l, t=t) for each in ks or [policy.k]]
            wanted = [(changed(each, effort=effort, seed=seed), looser) for each, looser in wanted]
            with stages.stage("read"):
                situation = read_source(conn, planned, fresh, engine, stages)
            reading = situation.reading
            rates = horizon.rates if horizon else None
            if horizon and not rates:
                rates = outlook.rates_so_far(log.entries(conn, subject.name) if reading.update else [], reading)
            with stages.stage("risk"):
                risk = source_risk(reading.rows.columns, policy)
            choices = list(product(METHODS if "all" in methods else methods or [policy.method], wanted))
            trials = []
            with stages.stage("group"):
                for how, (each, looser) in choices:
                    trials.append(options.try_option(each, how, looser, planned, situation, engine))
                    stages.advance(len(trials) / len(choices))
            if all(isinstance(trial.error, UsageError) for trial in trials):  # The policy is at fault, and no k helps.
                raise trials[0].error  # type: ignore[misc]
            options.complete_samples(conn, reading.snapshot, trials)

        tried = [trial.option for trial in trials]
        best = recommend.best_option(tried)
        best_policy = next((trial.policy for trial in trials if trial.option is best), None)
        ahead = None
        if horizon and rates and best_policy:
            with stages.stage("forecast"):
                ahead = outlook.forecast(horizon, rates, best_policy, subject, reading, engine)
        result = Plan(
            name=subject.name,
            source=str(subject.source),
            made_at=datetime.now(UTC),
            policy=policy,
            approved=planned.approved,
            draft=planned.draft,
            flags={flag: setting for flag, setting in flags.items() if setting is not None},
            risk=risk,
            options=tried,
            recommendation=recommend.recommend(best, tried, policy, ahead) if best else None,
            outlook=ahead,
            seconds=stages.seconds,
        )
        if file:
            from pg_anon.render.pages import render

            file.write(render("plan.html", plan=result))
    return result
