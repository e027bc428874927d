"""Setting a release beside its source for the report, which may hold nothing of the source but rounded aggregates."""

from collections.abc import Mapping
from dataclasses import replace

import psycopg

from pg_anon.columns import NUMBERS, ORDERED, Column
from pg_anon.db.catalog import log
from pg_anon.db.catalog.log import LogEntry
from pg_anon.db.connection import Connection
from pg_anon.db.release import publication, series
from pg_anon.db.release.labels import load_labels
from pg_anon.db.release.publication import Publication
from pg_anon.db.release.series import SeriesHead
from pg_anon.db.source.relation import Source, open_source
from pg_anon.db.source.snapshot import Rows, take_snapshot
from pg_anon.db.source.validation import validate_against
from pg_anon.engine.metrics.answers import answers_of_release
from pg_anon.engine.metrics.bars import UNKNOWN
from pg_anon.engine.metrics.risk import source_risk
from pg_anon.engine.series.identity import identify
from pg_anon.errors import UsageError
from pg_anon.policy.model import ColumnPolicy, Policy
from pg_anon.progress import Progress
from pg_anon.results.report import Comparison, at_least_k
from pg_anon.results.risk import SourceRisk
from pg_anon.results.utility import Answers, Subgroup
from pg_anon.run.choose import load_hierarchies
from pg_anon.run.stored import load_state

NOT_SHOWN = "(not released)"


def compare(conn: Connection, published: Publication, entry: LogEntry, policy: Policy, stages: Progress) -> Comparison:
    """Read the source as it is now. What cannot be measured is left out, with the reason.

    Args:
        conn: In a transaction, which the caller rolls back.
        published: A release that has passed its checks.
        entry: Its entry in the log.
        policy: Its policy.
        stages: Is told of each stage.
    """
    head = None if published.preview else series.head(conn, published.series)
    # An audience has only some of the columns, and it takes all of them to tell whether the source has changed.
    main = log.entry(conn, published.series, publication.require(conn, published.series).release)
    try:
        with stages.stage("read"), conn.transaction(force_rollback=True):
            source = open_source(conn, policy.table, policy.query)
            validate_against(main.parsed_policy, source)
            snapshot = take_snapshot(conn, source, main.parsed_policy)
            rows = snapshot.read(conn, stages, for_series=bool(head))
    except UsageError:
        return Comparison(obstacle="The source is gone, or no longer fits the policy.")
    except psycopg.Error:
        if conn.broken:
            raise
        return Comparison(obstacle="The source cannot be read any more.")
    if not snapshot.rows:
        return Comparison(changed=True, obstacle="The source is empty now.")

    found = Comparison(
        columns_left_out=tuple(name for name in source.columns if name not in policy.columns),
        changed=_has_changed(rows, snapshot.rows, main, head),
    )
    try:
        with stages.stage("risk"):
            found = _with_risk(found, source_risk(rows.columns, policy), policy.k)
    except UsageError as error:
        return replace(found, obstacle=error.cause)
    try:
        with stages.stage("compare"):
            answers = _answers(conn, published, entry, policy, snapshot.source, rows, head)
    except UsageError:  # Its message may count rows that the release does not show.
        return replace(found, obstacle="The source's types or values, or a hierarchy, no longer fit the release.")
    return replace(found, answers=answers)


def _has_changed(rows: Rows, count: int, entry: LogEntry, head: SeriesHead | None) -> bool:
    if count != entry.source_rows:
        return True
    return head is not None and identify(rows.columns, rows.keys, rows.unread).fingerprint != head.fingerprint


def _with_risk(found: Comparison, risk: SourceRisk, k: int) -> Comparison:
    """Small counts are raised to k. The survey's figures are rounded, or they would give away single weights."""
    unique_sets = tuple(
        replace(
            each,
            unique_rows=at_least_k(each.unique_rows, k),
            sets=[replace(columns, rows=at_least_k(columns.rows, k)) for columns in each.sets],
        )
        for each in risk.unique_sets
    )
    survey = risk.survey and replace(
        risk.survey,
        population=float(f"{risk.survey.population:.3g}"),
        expected=float(round(risk.survey.expected)),
        highest=round(risk.survey.highest, 2),
        rows_above=at_least_k(risk.survey.rows_above, k),
    )
    return replace(found, risk=risk.whole, unique_sets=unique_sets, population=risk.population, survey=survey)


def _answers(
    conn: Connection,
    published: Publication,
    entry: LogEntry,
    policy: Policy,
    source: Source,
    rows: Rows,
    head: SeriesHead | None,
) -> Answers:
    release = open_source(conn, published.relation)
    hierarchies, versions = load_hierarchies(conn, policy)
    same_hierarchies = versions.items() <= entry.hierarchy_versions.items()
    if not same_hierarchies or not _same_types(policy, source, release, entry.requirement["quasi"]):
        raise UsageError("The labels no longer describe the source.")
    labels = load_labels(conn, entry.id, entry.requirement["labelled"])
    decided = load_state(head).quasi if head else {}
    # An audience's own step goes before the one that the series chose.
    decisions = {
        name: decided[name] for name, rule in policy.having("quasi").items() if name in decided and not rule.step
    }
    released = _read(conn, published.relation, policy)
    estimates = publication.find(conn, f"{published.name}_estimated")
    estimated = _read(conn, estimates.relation, policy) if estimates and estimates.part_of == published.name else None
    answers = answers_of_release(rows.columns, released, labels, decisions, policy, hierarchies, estimated)
    return _without_unreleased_values(answers, rows.columns, released, estimated or {})


def _same_types(policy: Policy, source: Source, release: Source, labels_and_bounds: list[str]) -> bool:
    def released_kind(name: str) -> str:
        has_bounds = f"{name}_low" in labels_and_bounds and f"{name}_low" not in policy.columns
        return release.columns[f"{name}_low" if has_bounds else name].kind

    return all(
        released_kind(name) == source.columns[name].kind
        or not {released_kind(name), source.columns[name].kind} & {*ORDERED}
        for name in policy.having("quasi", "sensitive")
    )


def _read(conn: Connection, relation: str, policy: Policy) -> dict[str, Column]:
    """The quasi-identifiers and sensitive columns of a release or its estimates, which are coarsened already."""
    columns = dict.fromkeys(policy.having("quasi"), ColumnPolicy(role="quasi"))
    for name, rule in policy.having("sensitive").items():
        columns[name] = ColumnPolicy(role="sensitive", missing=rule.missing)
    wanted = Policy(k=policy.k, columns=columns, time_zone=policy.time_zone)
    with conn.transaction(force_rollback=True):
        return take_snapshot(conn, open_source(conn, relation), wanted).read(conn, Progress()).columns


def _without_unreleased_values(
    answers: Answers, source: Mapping[str, Column], released: Mapping[str, Column], estimated: Mapping[str, Column]
) -> Answers:
    """A bar covers k people, but its name may still be a value that every label hides."""
    shown = {name: {UNKNOWN, *column.values.tolist()} for name, column in released.items()}
    for name, column in estimated.items():
        shown[name].update(column.values.tolist())

    def named(column: str, label: str) -> str:
        kind = source[column].kind
        number = _as_number(label) if kind in NUMBERS else None
        is_band = kind in ORDERED and number is None
        return label if is_band or label in shown[column] or number in shown[column] else NOT_SHOWN

    def renamed(group: Subgroup) -> Subgroup:
        return replace(group, label=named(group.column, group.label))

    return replace(
        answers,
        charts=tuple(
            replace(chart, bars=tuple(replace(bar, label=named(chart.column, bar.label)) for bar in chart.bars))
            for chart in answers.charts
        ),
        subgroups=tuple(map(renamed, answers.subgroups)),
        worst=answers.worst and renamed(answers.worst),
        most_hidden=answers.most_hidden and renamed(answers.most_hidden),
    )


def _as_number(label: str) -> float | None:
    try:
        return float(label)
    except ValueError:
        return None
