"""Putting a report together from the log, the checks and the released rows."""

from dataclasses import replace
from datetime import UTC, datetime
from statistics import fmean

import numpy as np
from msgspec import structs

from pg_anon.columns import Array
from pg_anon.db.catalog import log
from pg_anon.db.connection import Connection
from pg_anon.db.release import checks, exposure, review
from pg_anon.db.release.publication import Publication
from pg_anon.errors import UsageError
from pg_anon.policy.model import Policy
from pg_anon.policy.overrides import redacted
from pg_anon.progress import Progress
from pg_anon.render.wording import OF_ANOTHER, OVERLAP
from pg_anon.results.checks import Check, Verification
from pg_anon.results.report import HistoryEntry, Report, SizeBand, Verdict, at_least_k
from pg_anon.results.risk import Risk
from pg_anon.run.comparison import compare
from pg_anon.run.signoff import signoff

# The bars of the chart of class sizes start at these multiples of the smallest class.
SIZE_STEPS = (1, 1.2, 1.5, 2, 3, 5, 10, 100)

# An exact loss, set beside the labels, would give the range of the source's values.
LOSS_DIGITS = 3


def gather(conn: Connection, published: Publication, number: int | None, stages: Progress) -> Report:
    """The report on one release.

    Args:
        conn: In a REPEATABLE READ transaction, which the caller rolls back.
        published: What readers have now.
        number: The release's place in its series, or None for the one that readers have.
        stages: Is told of each stage.
    """
    entries = log.entries(conn, published.name)
    entry = _find(entries, published, number)
    is_latest = entry.id == published.release
    policy = entry.parsed_policy
    with stages.stage("verify"):
        logged = [Check(**check) for check in entry.figures["checks"]]
        verification = Verification.of(_run_checks(conn, published) if is_latest else logged)
    result = Report(
        name=published.name,
        relation=published.relation,
        made_from=published.part_of,
        made_at=datetime.now(UTC),
        verdict=_verdict(published, verification, is_latest),
        verification=verification,
        policy=redacted(_as_checked(policy, entry)),
        hierarchy_versions=entry.hierarchy_versions,
        loss_by_column={name: round(loss, LOSS_DIGITS) for name, loss in entry.figures["loss_by_column"].items()},
        history=[_history_entry(each, policy.k) for each in entries if each.id <= entry.id],
        has_cohorts="cohorts" in entry.requirement,
        advice=entry.figures.get("advice", []),
        signoff=signoff(conn, entry, policy, published if is_latest else None),
        full_check=review.full_check(conn, published.series),
    )
    if not is_latest or not all(check.passed or check.check_name == checks.AUDIT for check in verification.checks):
        return result
    rows, people = review.class_counts(conn, entry.id, by_person=bool(policy.person))
    with stages.stage("risk"):
        exposures = exposure.measure(conn, published.relation, entry.requirement, list(policy.having("keep")))
    return replace(
        result,
        plain_check=review.plain_check(conn, published.relation, entry.requirement),
        risk=Risk.of(rows, people),
        class_sizes=_size_bands(rows, people),
        exposures=exposures,
        comparison=compare(conn, published, entry, policy, stages),
    )


def _find(entries: list[log.LogEntry], published: Publication, number: int | None) -> log.LogEntry:
    """Numbers start again after --fresh, and a number then means the latest release that has it."""
    if number is None:
        return next(entry for entry in entries if entry.id == published.release)
    numbered = {entry.number: entry for entry in entries}
    if number not in numbered:
        raise UsageError(
            f'"{published.name}" has no release {number}.', f"`pg-anon releases {published.name}` lists its releases."
        )
    return numbered[number]


def _run_checks(conn: Connection, published: Publication) -> list[Check]:
    """An audience is only as safe as the series that it is made from, so that series' own checks count too."""
    found = checks.of_publication(conn, published.name)
    if published.part_of and not published.withdrawn:
        for check in checks.of_publication(conn, published.series):
            if check.check_name == OVERLAP:
                found.append(check)
            elif check.check_name != checks.AUDIT and OF_ANOTHER not in check.check_name:
                found.append(replace(check, check_name=published.series + OF_ANOTHER + check.check_name))
    return found


def _verdict(published: Publication, verification: Verification, is_latest: bool) -> Verdict:
    if not is_latest:
        # The log has no checks for an erasure that left no row.
        return "replaced" if verification.passed else "withdrawn"
    if published.withdrawn:
        return "withdrawn"
    if not verification.passed:
        return "failed"
    return "preview" if published.preview else "verified"


def _as_checked(policy: Policy, entry: log.LogEntry) -> Policy:
    """A series that began before there was a `max_share` has classes that its default does not bind."""
    unbound = [rule["column"] for rule in entry.requirement["sensitive"] if "max_share" not in rule]
    columns = {name: structs.replace(policy.columns[name], max_share=1) for name in unbound}
    return structs.replace(policy, columns=policy.columns | columns)


def _history_entry(entry: log.LogEntry, k: int) -> HistoryEntry:
    figures = entry.figures

    def recorded(name: str) -> int | None:
        return at_least_k(figures[name], k) if name in figures else None

    return HistoryEntry(
        number=entry.number,
        state=entry.state,
        fresh=entry.fresh,
        published_at=entry.published_at,
        published_by=entry.published_by,
        policy_version=entry.policy_version,
        rows_published=figures["rows_published"],
        rows_suppressed=figures["rows_suppressed"],
        rows_waiting=figures["rows_waiting"],
        rows_withheld=recorded("rows_withheld"),
        rows_outdated=recorded("rows_outdated"),
        k=figures["k"],
        # Versions up to 0.2.0 logged a weighted loss, which one heavy column could make look small.
        loss=round(fmean(figures["loss_by_column"].values()), LOSS_DIGITS),
        exports=sum(event["action"] == "export" for event in entry.events),
    )


def _size_bands(rows: Array, people: Array) -> tuple[SizeBand, ...]:
    starts = sorted({start for step in SIZE_STEPS if (start := round(int(people.min()) * step)) <= people.max()})
    bands = np.searchsorted(starts, people, side="right") - 1
    return tuple(
        SizeBand(start, after and after - 1, int((bands == band).sum()), int(rows[bands == band].sum()))
        for band, (start, after) in enumerate(zip(starts, [*starts[1:], None], strict=True))
    )
