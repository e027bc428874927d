"""The part of a report that records who decided what."""

from datetime import timedelta

import psycopg

from pg_anon.db.catalog import log
from pg_anon.db.catalog.log import LogEntry
from pg_anon.db.connection import Connection
from pg_anon.db.release import publication, review
from pg_anon.db.release.publication import Publication
from pg_anon.db.source.relation import open_source
from pg_anon.errors import UsageError
from pg_anon.policy import hipaa, vocabulary
from pg_anon.policy.model import Policy
from pg_anon.results.report import AudienceGrants, Signoff

# These keys of [review] have a place of their own in the report.
NEXT_REVIEW = "next_review"
REASON_FOR = "reason_for_{}"

REVIEW_INTERVAL = timedelta(days=365)
WHAT_A_ROLE_ASSUMES = {
    "quasi": "readers may know it from elsewhere",
    "sensitive": "readers do not know it, and must not learn it",
    "keep": "readers do not know it, and learning it does no harm",
    "person": "it tells whose row it is",
    "survey_weight": "it tells how many people a row stands for",
}


def signoff(conn: Connection, entry: LogEntry, policy: Policy, published: Publication | None) -> Signoff:
    """The record of one release.

    Args:
        conn: In a transaction.
        entry: The release, from the log.
        policy: Its policy.
        published: What readers have of it, or None if a later release has taken its place.
    """
    kinds = _source_kinds(conn, policy)
    placed = {NEXT_REVIEW, *map(REASON_FOR.format, policy.columns)}
    return Signoff(
        approved_by=entry.approved_by,
        approved_at=entry.approved_at,
        readers=review.readers(conn, published.relation) if published else None,
        audiences=_audiences(conn, published) if published else [],
        statements={key: text for key, text in policy.review.items() if key not in placed},
        next_review=policy.review.get(NEXT_REVIEW) or f"{entry.published_at + REVIEW_INTERVAL:%Y-%m-%d}",
        reasons={name: _reason(policy, name, kinds.get(name, "text")) for name in policy.columns},
        identifiers=hipaa.screen(policy, dict.fromkeys(policy.columns, "text") | kinds) if kinds else (),
    )


def _audiences(conn: Connection, published: Publication) -> list[AudienceGrants]:
    return [
        AudienceGrants(
            each.relation, log.entry(conn, each.name, each.release).figures["k"], review.readers(conn, each.relation)
        )
        for each in publication.audiences(conn, published.name)
        if not each.withdrawn
    ]


def _source_kinds(conn: Connection, policy: Policy) -> dict[str, str]:
    """The kind of each column that the source has today, or nothing if it cannot be opened."""
    try:
        with conn.transaction(force_rollback=True):
            return {name: column.kind for name, column in open_source(conn, policy.table, policy.query).columns.items()}
    except (UsageError, psycopg.Error):
        if conn.broken:
            raise
        return {}


def _reason(policy: Policy, name: str, kind: str) -> str:
    """A column's `note` is no use here, since it may quote the source."""
    if stated := policy.review.get(REASON_FOR.format(name)):
        return f"\u201c{stated}\u201d"
    found = vocabulary.match(name, kind)
    meaning = f"Its name suggests {found.concept.meaning}. " if found else ""
    return f"{meaning}The role assumes that {WHAT_A_ROLE_ASSUMES[policy.columns[name].role]}."
