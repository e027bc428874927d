"""Read, group, write, verify, commit: one transaction, so readers get a verified release or keep the last."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from pg_anon.columns import NO_CLASS
from pg_anon.db.catalog import log, policies
from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Connection, Dsn, lock
from pg_anon.db.release import checks, grants, ledger, publication, storage
from pg_anon.db.release.placement import Placement
from pg_anon.db.source.relation import Source, open_source
from pg_anon.db.source.snapshot import Snapshot, take_snapshot
from pg_anon.db.source.validation import validate_against
from pg_anon.errors import PrivacyError, UsageError
from pg_anon.policy.model import Effort, Form, Method, Policy
from pg_anon.policy.output import OutputColumn
from pg_anon.policy.overrides import changed, tightened
from pg_anon.progress import Listener, Progress
from pg_anon.results.checks import Verification
from pg_anon.results.policy import DraftedPolicy
from pg_anon.results.release import Figures, Release
from pg_anon.run import continuity
from pg_anon.run.choose import choose, draft_for, load_hierarchies, save_draft
from pg_anon.run.engine import Engine

if TYPE_CHECKING:
    from pg_anon.engine.series.release import Step


@dataclass(frozen=True)
class Order:
    """What to publish, once flags and the stored policy are put together."""

    name: str
    stored: policies.StoredPolicy
    policy: Policy
    source: Source
    left_out: dict[str, str]  # a new draft's reasons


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

    k, l and t may tighten an approved policy and never loosen it. On any error the last release stays as it was.
    `approved_only` is for unattended runs: it refuses to make a preview, or to bring back a withdrawn release.
    """
    stages = Progress(progress)
    engine = Engine(stages, jobs, memory, scheduler)
    flags = {"method": method, "effort": effort, "delta": delta, "seed": seed, "as": as_}
    readers = [grant] if isinstance(grant, str) else list(grant)
    with open_catalog(dsn) as conn:
        with conn.transaction():
            release_name = choose(conn, table, query, name).name
            before = publication.find(conn, release_name)
        if before:  # now and not after the last commit, when readers could still see the rows that it deleted
            with stages.stage("vacuum"):
                storage.vacuum(conn, [before.storage, *(f"pganon.{each}" for each in ledger.TABLES)])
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
    left_out = {}
    if choice.policy_name is None:
        source = open_source(conn, table, query)
        policy, drafted = draft_for(conn, source, query, choice.name, requirement["k"], requirement["l"])
        stored, left_out = save_draft(conn, policy, drafted.hierarchies), drafted.left_out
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
    return Order(choice.name, stored, policy, source, left_out)


def _refuse_unattended(conn: Connection, name: str, stored: policies.StoredPolicy) -> None:
    if not stored.approved:
        raise UsageError(f'Policy "{stored.name}" is not approved.', "Approve it, then ask again.")
    if (published := publication.find(conn, name)) and published.withdrawn:
        raise UsageError(f'The release "{name}" was withdrawn.', "Only the publisher can bring it back, by hand.")


def _release(conn: Connection, order: Order, fresh: bool, engine: Engine, stages: Progress) -> Release:
    name, policy, source, preview = order.name, order.policy, order.source, not order.stored.approved
    output = validate_against(policy, source)
    grants.require_roles(conn, policy.grant)
    hierarchies, versions = load_hierarchies(conn, policy)
    placement = Placement(conn, name, policy, output, preview)
    signature = continuity.signature(policy, source, hierarchies)
    earlier = None if preview or fresh else ledger.head(conn, name)
    if preview:
        continuity.refuse_unsafe_preview(name, policy, placement.before)
    elif earlier:
        continuity.refuse_other_signature(name, earlier.signature, signature)
    if not preview and not fresh:
        continuity.refuse_second_series(conn, name, source, earlier.sources if earlier else [])

    with stages.stage("read"), engine.loading():
        snapshot = take_snapshot(conn, source, policy)
        writer = storage.Writer(conn, snapshot, output)
        placement.plan()
        engine.refuse_if_too_large(snapshot, continues=bool(earlier))
        rows = snapshot.read(conn, stages, for_series=not preview)
        series = ledger.load(conn, earlier) if earlier else None
    with ThreadPoolExecutor(1) as server:  # it would be idle while the engine works
        cleared = server.submit(placement.clear)
        step = engine.step(snapshot, rows, hierarchies, series, preview)
        cleared.result()
    classes, requirement = step.outcome.classes, _requirement(policy, output, step)
    del rows, series

    with stages.stage("write"):
        number = None if preview else earlier.number + 1 if earlier else 1
        release = log.add(conn, name, number, fresh and not preview, order.stored, policy, versions, requirement)
        ledger.save_classes(conn, release, step.outcome.labels, classes)
        ledger.save_people(conn, release, snapshot, classes)
        if step.series:
            ledger.save_series(conn, name, release, step.series, signature, source, continues=bool(earlier))
        ledger.prune(conn, name, release)
        written = placement.write(writer, release, classes)
    with stages.stage("verify"):
        verified = _verify(conn, written, release, snapshot, step if earlier else None, requirement)
    figures = _figures(step, verified, policy, earlier.first_loss if earlier else step.outcome.loss)
    log.set_figures(conn, release, figures)
    placement.finish(release, source)
    grants.grant(conn, placement.relation, policy.schema, policy.grant)

    return Release(
        **vars(figures),
        id=release,
        name=name,
        relation=placement.relation,
        number=number,
        preview=preview,
        draft=DraftedPolicy(order.stored.policy, order.left_out) if preview else None,
        columns_left_out=[column for column in source.columns if column not in policy.columns],
        warnings=_warnings(conn, order, snapshot, figures),
        seconds=stages.seconds,
    )


def _requirement(policy: Policy, output: list[OutputColumn], step: "Step") -> dict[str, Any]:
    """In the form that the checks in sql/ read."""
    return {
        "k": policy.k,
        "columns": [column.name for column in output],
        "quasi": [column.name for column in output if column.part != "value"],
        "labelled": sorted(policy.having("quasi")),  # the order of the ledger's arrays
        "person": policy.person,
        "sensitive": [
            {"column": sensitive.name, "ordered": sensitive.ordered, "edges": sensitive.edges}
            | {key: getattr(sensitive.rule, key) for key in ("l", "diversity", "c", "t", "missing")}
            for sensitive in step.outcome.requirement.sensitive_columns
        ],
    }


def _verify(
    conn: Connection, relation: str, release: int, snapshot: Snapshot, later: "Step | None", requirement: dict[str, Any]
) -> Verification:
    found = checks.of_written(conn, relation, release)
    if later:
        newcomers = np.where(later.is_new, later.outcome.classes, NO_CLASS).astype(np.int32)
        found += checks.of_newcomers(conn, snapshot, newcomers, requirement)
    if later and later.series and later.origins is not None:
        lowest_l = {column: min(l for _, l in eras) for column, eras in later.series.settings["l_since"].items()}
        found += checks.of_origins(conn, snapshot, later.origins, requirement, lowest_l)
    verified = Verification.of(found)
    if not verified.passed:
        raise PrivacyError(
            f"The written rows failed their check, so nothing was published: {verified.failures}.",
            "Unless a trigger or rule alters the release's table, this is a fault in pg-anon: please report it.",
        )
    return verified


def _figures(step: "Step", verified: Verification, policy: Policy, first_loss: float) -> Figures:
    outcome = step.outcome
    shown = outcome.classes[outcome.classes != NO_CLASS]
    return Figures(
        rows_published=len(shown),
        rows_suppressed=len(outcome.classes) - len(shown) - step.waiting,
        rows_waiting=step.waiting,
        rows_carried=len(shown) - int(step.is_new.sum()),
        rows_new=int(step.is_new.sum()),
        rows_gone=step.gone,
        rows_held_back=step.held_back,
        classes=int(np.count_nonzero(np.bincount(shown))),
        k=verified.k or 0,
        l=verified.l,
        t=verified.t,
        loss=outcome.loss,
        loss_drift=outcome.loss - first_loss,
        loss_by_column=outcome.loss_by_column,
        method=policy.method,
        effort=policy.effort,
        details=outcome.details,
        checks=verified.checks,
    )


def _warnings(conn: Connection, order: Order, snapshot: Snapshot, figures: Figures) -> list[str]:
    warnings = [f"{check.detail}." for check in checks.of_privileges(conn, order.name) if not check.passed]
    if not snapshot.key:
        warnings.append(
            "The source has no primary key, so it cannot be released again once it changes. "
            'If some columns identify a row, add them to the policy as key = ["..."].'
        )
    if figures.rows_suppressed > order.policy.max_suppression * snapshot.rows + 1e-9:
        warnings.append(
            f"{figures.rows_suppressed:,} rows are suppressed, more than max_suppression allows in a first release. "
            "Rows are held back where others left or changed, so that two releases cannot be compared to expose them. "
            "The policy's spare lets new classes lose rows without that."
        )
    return warnings
