"""The evidence on a release, for whoever signs it off. It holds nothing of the source but rounded aggregates."""

import tomllib
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import psycopg

from pg_anon.columns import ORDERED, Array, Column
from pg_anon.db.catalog import log
from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Connection, Dsn
from pg_anon.db.release import checks, publication, review, series
from pg_anon.db.release.labels import load_labels
from pg_anon.db.source.relation import Source, open_source
from pg_anon.db.source.snapshot import Rows, take_snapshot
from pg_anon.db.source.validation import validate_against
from pg_anon.engine.encode.axis import QuasiDecision
from pg_anon.engine.encode.quasi import encode
from pg_anon.engine.metrics.risk import source_risk
from pg_anon.engine.metrics.utility import measure_utility
from pg_anon.engine.series.identity import identify
from pg_anon.errors import UsageError
from pg_anon.formats.files import replacing
from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.policy.overrides import redacted, without
from pg_anon.policy.validation import parse_policy
from pg_anon.progress import Listener, Progress
from pg_anon.results.checks import Verification
from pg_anon.results.report import Comparison, HistoryEntry, Report, SizeBand, Verdict
from pg_anon.results.risk import Risk
from pg_anon.results.utility import Utility
from pg_anon.run.choose import load_hierarchies
from pg_anon.run.stored import load_state

SIZE_STEPS = (1, 1.2, 1.5, 2, 3, 5, 10, 100)  # times the smallest class: where each bar of the chart starts


def report(dsn: Dsn, name: str, output: str | Path | None = None, *, progress: Listener | None = None) -> Report:
    """Verify a release and compare it with its source. `output` takes the HTML page. A failed check is no error."""
    with replacing(output) if output else nullcontext() as file:
        with open_catalog(dsn) as conn, conn.transaction(force_rollback=True):
            conn.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            result = _report(conn, publication.require(conn, name), Progress(progress))
        if file:
            from pg_anon.render.pages import render

            file.write(render("report.html", report=result))
    return result


def _report(conn: Connection, published: publication.Publication, stages: Progress) -> Report:
    entries = log.entries(conn, published.name)
    entry = entries[-1]
    policy = parse_policy(tomllib.loads(entry.policy))
    with stages.stage("verify"):
        verification = Verification.of(checks.of_publication(conn, published.name))
    passed: Verdict = "preview" if published.preview else "verified"
    result = Report(
        name=published.name,
        relation=published.relation,
        made_at=datetime.now(UTC),
        verdict="withdrawn" if published.withdrawn else passed if verification.passed else "failed",
        verification=verification,
        policy=redacted(policy),
        hierarchy_versions=entry.hierarchy_versions,
        # An exact loss, set beside the bands, would give the range of the source's values.
        loss_by_column={column: round(loss, 3) for column, loss in entry.figures["loss_by_column"].items()},
        history=[_history_entry(each) for each in entries],
        full_check=review.full_check(conn, published.name),
    )
    if not all(check.passed or check.check_name == checks.AUDIT for check in verification.checks):
        return result
    rows, people = review.class_counts(conn, entry.id, by_person=bool(policy.person))
    return replace(
        result,
        plain_check=review.plain_check(conn, published.relation, entry.requirement),
        risk=Risk.of(rows, people),
        class_sizes=_size_bands(rows, people),
        comparison=_compare(conn, published, entry, policy, stages),
    )


def _history_entry(entry: log.LogEntry) -> HistoryEntry:
    return HistoryEntry(
        *(entry.number, entry.state, entry.fresh, entry.published_at, entry.published_by, entry.policy_version),
        **{key: entry.figures[key] for key in ("rows_published", "rows_suppressed", "rows_waiting", "k")},
        loss=round(entry.figures["loss"], 3),
        exports=sum(event["action"] == "export" for event in entry.events),
    )


def _size_bands(rows: Array, people: Array) -> tuple[SizeBand, ...]:
    starts = sorted({start for step in SIZE_STEPS if (start := round(int(people.min()) * step)) <= people.max()})
    bands = np.searchsorted(starts, people, side="right") - 1
    return tuple(
        SizeBand(start, after and after - 1, int((bands == band).sum()), int(rows[bands == band].sum()))
        for band, (start, after) in enumerate(zip(starts, [*starts[1:], None], strict=True))
    )


def _compare(
    conn: Connection, published: publication.Publication, entry: log.LogEntry, policy: Policy, stages: Progress
) -> Comparison:
    head = None if published.preview else series.head(conn, published.name)
    try:
        with stages.stage("read"), conn.transaction(force_rollback=True):
            source = open_source(conn, policy.table, policy.query)
            validate_against(policy, source)
            rows = take_snapshot(conn, source, policy).read(conn, stages, for_series=bool(head))
    except UsageError:
        return Comparison(obstacle="The source is gone, or no longer fits the policy.")
    except psycopg.Error:
        if conn.broken:
            raise
        return Comparison(obstacle="The source cannot be read any more.")
    with stages.stage("risk"):
        risk = source_risk(rows.columns, policy, causes=False).whole
    if not risk.rows:
        return Comparison(changed=True, obstacle="The source is empty now.")
    changed = risk.rows != sum(
        entry.figures[f"rows_{part}"] for part in ("published", "suppressed", "waiting")
    ) - entry.figures.get("rows_lingering", 0)
    if head and not changed:
        changed = identify(rows.columns, rows.keys, rows.unread).fingerprint != head.fingerprint
    found = Comparison(risk, None, tuple(name for name in source.columns if name not in policy.columns), changed)
    try:
        with stages.stage("compare"):
            return replace(found, utility=_utility(conn, published, entry, policy, source, rows, head, stages))
    except UsageError:  # its message may count rows that the release does not show
        return replace(found, obstacle="The source's types or values, or a hierarchy, no longer fit the release.")


def _utility(
    conn: Connection,
    published: publication.Publication,
    entry: log.LogEntry,
    policy: Policy,
    source: Source,
    rows: Rows,
    head: series.SeriesHead | None,
    stages: Progress,
) -> Utility:
    release = open_source(conn, published.relation)
    hierarchies, versions = load_hierarchies(conn, policy)
    if versions != entry.hierarchy_versions or not _same_types(policy, source, release, entry.requirement["quasi"]):
        raise UsageError("The labels no longer describe the source.")
    labels = load_labels(conn, entry.id, entry.requirement["labelled"])
    # At the release's steps and below its levels, so that what those cost shows.
    steps = {name: QuasiDecision(step=each.step) for name, each in (load_state(head).quasi if head else {}).items()}
    table = encode(rows.columns, without(policy, "level", "min_level", "labels"), hierarchies, steps, labels)
    released = _read_release(conn, release, policy, stages)
    return measure_utility(table, rows.columns, released, labels, list(policy.having("sensitive")), policy.k)


def _same_types(policy: Policy, source: Source, release: Source, labels_and_bounds: list[str]) -> bool:
    def released_kind(name: str) -> str:
        has_bounds = f"{name}_low" in labels_and_bounds and f"{name}_low" not in policy.columns
        return release.columns[f"{name}_low" if has_bounds else name].kind

    return all(
        released_kind(name) == source.columns[name].kind
        or not {released_kind(name), source.columns[name].kind} & {*ORDERED}
        for name in policy.having("quasi", "sensitive")
    )


def _read_release(conn: Connection, release: Source, policy: Policy, stages: Progress) -> dict[str, Column]:
    """Its labels as text, and its sensitive values as the source's are read."""
    columns = dict.fromkeys(policy.having("quasi"), ColumnPolicy(role="quasi")) | policy.having("sensitive")
    return take_snapshot(conn, release, Policy(k=policy.k, columns=columns)).read(conn, stages).columns
