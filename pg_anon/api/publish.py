"""Read, group, write, verify, commit: one transaction, so readers get a verified release or keep the last."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from pg_anon.db.catalog import log, policies
from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Connection, Dsn, lock, require_writable
from pg_anon.db.population import population_checks
from pg_anon.db.release import checks, estimates, grants, publication, series
from pg_anon.db.release.comments import release_comments
from pg_anon.db.release.placement import Placement
from pg_anon.db.release.store import Store, drop_unused
from pg_anon.db.release.vacuum import private_tables, vacuum
from pg_anon.db.release.writer import TEMPLATE, Writer
from pg_anon.db.source.relation import Source, open_source
from pg_anon.errors import UsageError
from pg_anon.policy.model import Effort, Form, Method, Policy
from pg_anon.policy.output import former_output_names
from pg_anon.policy.overrides import changed, tightened
from pg_anon.progress import Listener, Progress
from pg_anon.results.policy import DraftedPolicy
from pg_anon.results.release import Figures, Release
from pg_anon.run import overlap, prepare, write
from pg_anon.run.audiences import MainRelease, planned_audiences, remove_others
from pg_anon.run.choose import choose, draft_for, load_hierarchies, save_draft
from pg_anon.run.engine import Engine
from pg_anon.run.estimates import draw_estimates
from pg_anon.run.guards import refuse_unsafe_policy


@dataclass(frozen=True)
class Order:
    """What to publish, once flags and the stored policy are put together."""

    name: str
    stored: policies.StoredPolicy
    policy: Policy
    source: Source
    new_draft: DraftedPolicy | None


def publish(
    dsn: Dsn = None,
    *,
    table: str | None = None,
    query: str | None = None,
    name: str | None = None,
    k: int | None = None,
    l: int | None = None,
    t: float | None = None,
    method: Method | None = None,
    effort: Effort | None = None,
    delta: float | None = None,
    seed: int | None = None,
    as_: Form | None = None,
    grant: str | Sequence[str] = (),
    fresh: bool = False,
    approved_only: bool = False,
    jobs: int | None = None,
    memory: int | str | None = None,
    scheduler: str | None = None,
    progress: Listener | None = None,
) -> Release:
    """Publish the next release of a table, a query or a named policy. With no approved policy it is a preview.

    On any error the last release stays as it was.

    Args:
        dsn: A connection string, a SQLAlchemy Engine, or None for libpq's environment.
        table: The source, named as in psql. Its policy is looked up, or drafted if there is none.
        query: The source as a SELECT, in place of `table`. It needs a `name`.
        name: Alone, the policy to publish. With a source, the name of the release.
        k: The fewest people in a class. Like `l` and `t`, it may tighten an approved policy and never loosen it.
        l: The fewest different sensitive values in a class.
        t: How far a class's sensitive values may be from the release's.
        method: In place of the policy's, for this run. So are `effort`, `delta`, `seed` and `as_`.
        effort: As published, normal, or with more search.
        delta: The threshold of kam-rct at effort paper.
        seed: For the efforts that draw at random.
        as_: Whether readers get a view or a table.
        grant: Roles that may read the release, besides the policy's.
        fresh: Start a new series. That is safe only if no reader has kept an earlier release.
        approved_only: For unattended runs: refuse to make a preview, or to bring back a withdrawn release.
        jobs: How many threads to use. The default is one for each core.
        memory: The memory budget, in bytes or like "4GB".
        scheduler: The address of a Dask scheduler to group on.
        progress: Is called with each stage's name, and the share of it that is done.
    """
    stages = Progress(progress)
    engine = Engine(stages, jobs, memory, scheduler)
    flags = {"method": method, "effort": effort, "delta": delta, "seed": seed, "as": as_}
    readers = [grant] if isinstance(grant, str) else list(grant)
    with open_catalog(dsn) as conn:
        require_writable(conn)
        with conn.transaction():
            release_name = choose(conn, table, query, name).name
            before = publication.find(conn, release_name)
            tables = private_tables(conn, release_name)
        if before:  # Right after the last commit, readers could still see the rows that it deleted.
            with stages.stage("vacuum"):
                vacuum(conn, tables)
        with conn.transaction():
            lock(conn, f"release {release_name}")
            order = _order(conn, table, query, name, {"k": k, "l": l, "t": t}, flags, readers, approved_only)
            return _release(conn, order, fresh, engine, stages)


def _order(
    conn: Connection,
    table: str | None,
    query: str | None,
    name: str | None,
    requirement: dict[str, Any],
    flags: dict[str, Any],
    readers: list[str],
    approved_only: bool,
) -> Order:
    choice = choose(conn, table, query, name)  # again, as another run may have drafted a policy while this one waited
    new_draft = None
    if choice.policy_name is None:
        source = open_source(conn, table, query)
        policy, drafted = draft_for(conn, source, query, choice.name, requirement["k"], requirement["l"])
        stored = save_draft(conn, policy, drafted.hierarchies)
        new_draft = DraftedPolicy(policy, drafted.left_out, drafted.suggested)
    else:
        stored = policies.load(conn, choice.policy_name)
        if approved_only:  # before the query is even parsed: someone else may have written it
            _refuse_unattended(conn, choice.name, stored)
        source = open_source(conn, stored.policy.table, stored.policy.query)
    if stored.approved:
        policy = changed(tightened(stored.policy, **requirement), **flags)
    else:  # a draft keeps the flags, so that what gets approved is what was last previewed
        policy = changed(stored.policy, **requirement, **flags)
        stored = policies.save(conn, policy, approved=False)
    policy = changed(policy, name=choice.name, grant=list(dict.fromkeys(policy.grant + readers)))
    return Order(choice.name, stored, policy, source, new_draft)


def _refuse_unattended(conn: Connection, name: str, stored: policies.StoredPolicy) -> None:
    if not stored.approved:
        raise UsageError(f'Policy "{stored.name}" is not approved.', "Approve it, then ask again.")
    for published in (publication.find(conn, name), *publication.audiences(conn, name)):
        if published and published.withdrawn:
            raise UsageError(
                f'The release "{published.name}" was withdrawn.', "Only the publisher can bring it back, by hand."
            )


def _release(conn: Connection, order: Order, fresh: bool, engine: Engine, stages: Progress) -> Release:
    name, policy, source = order.name, order.policy, order.source
    is_preview = not order.stored.approved
    grants.require_roles(conn, policy.grant)
    hierarchies, versions = load_hierarchies(conn, policy)
    subject = prepare.alone(name, policy, source, hierarchies)
    refuse_unsafe_policy(conn, source, policy)
    if not is_preview and not fresh:
        subject = prepare.in_series(conn, subject)
    head, output = subject.head, subject.output
    placement = Placement(conn, name, policy, release_comments(output), is_preview)
    if is_preview:
        _refuse_unsafe_preview(name, policy, placement.before)
    estimated = (
        estimates.EstimatedRelation(conn, policy, output, placement.relation, is_preview) if policy.estimates else None
    )

    with stages.stage("read"), engine.loading():
        snapshot = prepare.take(conn, subject, engine)
        earlier_store = Store(head.store) if head and head.store else None
        writer = Writer(conn, policy, output, snapshot, earlier_store, subject.former_names)
        placement.plan(TEMPLATE, former_output_names(output, subject.former_names))
        if estimated:
            estimated.plan(source.columns, subject.former_names)
        audiences = [] if is_preview else planned_audiences(conn, snapshot.policy, source, is_fresh=not head)
        reading = prepare.find_rows(conn, subject, prepare.read(conn, subject, snapshot, stages, is_preview))
    step = prepare.group(reading, snapshot.policy, subject, engine)
    if estimated:
        with stages.stage("estimate"):
            drawn = draw_estimates(source, reading.rows.columns, step, hierarchies)

    with stages.stage("write"):
        number = None if is_preview else step.series.number
        requirement = write.series_requirement(snapshot.policy, output, step, subject.former_names)
        requirement["population"] = reading.population_requirement
        origin = order.stored.name, order.stored.version
        release = log.add(conn, name, number, fresh and not is_preview, *origin, policy, versions, requirement)
        written = write.write(conn, release, step, writer, placement, is_preview)
        if estimated:
            estimated.write(release, writer, written.store, drawn, step.outcome.sizes)
        sources = overlap.personal_relations(conn, source, policy)
        if not is_preview:
            series.describe_source(conn, name, subject.signature, sources)
    with stages.stage("verify"):
        decided = reading.series.state.sensitive if reading.series else {}
        rules = [
            rule
            for rule in requirement["cohorts"]
            if decided.get(rule["column"]) != step.series.state.sensitive.get(rule["column"])
        ]
        more = checks.of_exempt_values(conn, snapshot, rules) + population_checks(conn, release)
        if estimated:
            more += estimated.check(written.relation, release)
        verified = write.verify(conn, written, *more)
    figures = write.figures_of(step, verified, head.first_loss if head else None)
    log.set_figures(conn, release, figures)
    main = MainRelease(release, step.series, written.store, hierarchies, figures)
    by_audience = {}
    for audience in audiences:
        with stages.stage("audiences"):
            by_audience[audience.relation] = audience.publish(main, engine, reading)
    placement.finish(release, list(sources.values()))
    grants.grant(conn, placement.relation, policy.schema, policy.grant)
    warnings = list(step.warnings)
    if estimated:
        warnings += estimated.finish(release, list(sources.values()))
    else:
        estimates.remove(conn, name)
    for audience in audiences:
        warnings += audience.finish(list(sources.values()), grants_anew=True)
    if not is_preview:
        remove_others(conn, name, audiences)
    drop_unused(conn, name)

    return Release(
        **vars(figures),
        id=release,
        name=name,
        relation=placement.relation,
        estimates=estimated.relation if estimated else None,
        audiences=by_audience,
        number=number,
        preview=is_preview,
        draft=replace(order.new_draft or DraftedPolicy(policy), policy=order.stored.policy) if is_preview else None,
        columns_left_out=[column for column in source.columns if column not in policy.columns],
        warnings=[*warnings, *_warnings(conn, order, reading, figures)],
        seconds=stages.seconds,
    )


def _refuse_unsafe_preview(name: str, policy: Policy, before: publication.Publication | None) -> None:
    approve = f"Review it with `pg-anon policy show {name}`, then run `pg-anon policy approve {name}`."
    if policy.grant:
        raise UsageError("A preview cannot be granted: its policy is not approved.", approve)
    if before and not before.preview and not before.withdrawn:
        raise UsageError(f'The policy is not approved, and a preview would replace the release "{name}".', approve)


def _warnings(conn: Connection, order: Order, reading: prepare.Reading, figures: Figures) -> list[str]:
    warnings = [f"{check.detail}." for check in checks.of_privileges(conn, order.name) if not check.passed]
    if not reading.snapshot.key:
        warnings.append(
            "The source has no primary key, so its rows are followed from release to release by their content. "
            'If some columns identify a row, add them to the policy as key = ["..."].'
        )
    elif reading.update and reading.update.match.by_content:
        warnings.append("The keys have been given out anew, so the rows were recognised by their content.")
    erased = int((reading.update.match.entries < 0).sum()) if reading.update else 0
    if erased:
        warnings.append(f"The source still has {erased:,} erased row(s). They stay out, and count as suppressed.")
    suppressed = figures.rows_suppressed - erased
    if suppressed > order.policy.max_suppression * reading.snapshot.rows + 1e-9:
        warnings.append(
            f"{suppressed:,} rows are suppressed, more than max_suppression allows in a first release. "
            "A row is held back if its labels may not follow it, or if it would expose a person's repeated value."
        )
    return warnings
