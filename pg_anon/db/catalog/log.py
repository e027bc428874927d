"""The release log: who published, exported or withdrew what, and when."""

import tomllib
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from psycopg.types.json import Jsonb

from pg_anon.db.connection import Connection, records, value
from pg_anon.policy.model import Policy
from pg_anon.policy.toml import policy_toml
from pg_anon.policy.validation import parse_policy


@dataclass(frozen=True)
class LogEntry:
    """One release. One that an earlier version wrote lacks some of today's figures, and the approval."""

    id: int
    name: str
    number: int | None  # Its place in its series. A preview has none.
    state: str  # One of "current", "replaced" and "withdrawn".
    fresh: bool  # Did --fresh start its series?
    published_at: datetime
    published_by: str
    policy_name: str
    policy_version: int
    policy: str  # As TOML, with the flags of that run.
    approved_by: str | None
    approved_at: datetime | None
    hierarchy_versions: dict[str, int]
    requirement: dict[str, Any]
    figures: dict[str, Any]
    events: list[dict[str, Any]]  # Its exports, erasures and withdrawals.

    @property
    def parsed_policy(self) -> Policy:
        return parse_policy(tomllib.loads(self.policy))

    @property
    def source_rows(self) -> int:
        """How many rows the source had."""
        counted = sum(self.figures[name] for name in ("rows_published", "rows_suppressed", "rows_waiting"))
        return int(counted - self.figures.get("rows_lingering", 0))


def add(
    conn: Connection,
    name: str,
    number: int | None,
    fresh: bool,
    policy_name: str,
    policy_version: int,
    policy: Policy,
    hierarchy_versions: dict[str, int],
    requirement: dict[str, Any],
) -> int:
    """Log a release, and return its id. The arguments are the attributes of `LogEntry`."""
    # An erasure repeats the last release's policy, which the catalog may no longer hold. So the log is asked first.
    query = """
        INSERT INTO pganon.release (name, number, fresh, policy_name, policy_version, policy, hierarchy_versions,
                                    requirement, approved_by, approved_at)
        SELECT $1, $2, $3, $4, $5, $6, $7, $8, approved_by, approved_at FROM (
            SELECT approved_by, approved_at, id AS precedence FROM pganon.release
            WHERE (policy_name, policy_version, policy) = ($4, $5, $6)
            UNION ALL SELECT approved_by, approved_at, 0 FROM pganon.policy WHERE (name, version) = ($4, $5)
            UNION ALL SELECT NULL, NULL, -1
        ) approvals ORDER BY precedence DESC LIMIT 1
        RETURNING id"""
    settings = policy_toml(policy), Jsonb(hierarchy_versions), Jsonb(requirement)
    return value(conn, query, name, number, fresh, policy_name, policy_version, *settings)


def set_store(conn: Connection, release: int, store: int, first_cohort: int) -> None:
    """Record where a release's rows are, and from which number on it dealt cohorts."""
    conn.execute(
        "UPDATE pganon.release SET store = $2, first_cohort = $3 WHERE id = $1", [release, store, first_cohort]
    )


def set_figures(conn: Connection, release: int, figures: Any) -> None:
    """Record the `Figures` of a release, once it has passed its checks."""
    conn.execute(
        "UPDATE pganon.release SET figures = $2::jsonb WHERE id = $1", [release, msgspec.json.encode(figures).decode()]
    )


def add_event(conn: Connection, release: int, action: str, detail: str | None = None) -> None:
    """Record that a release was exported, erased from or withdrawn."""
    conn.execute("INSERT INTO pganon.event (release, action, detail) VALUES ($1, $2, $3)", [release, action, detail])


def entries(conn: Connection, name: str | None = None) -> list[LogEntry]:
    """The entries of the release `name`, or of all releases, with the oldest first."""
    query = """
        SELECT r.id, name, number, fresh, published_at, published_by, policy_name, policy_version, policy,
               approved_by, approved_at, hierarchy_versions, requirement, figures, ARRAY(
                   SELECT to_jsonb(e) - '{id,release}'::text[] FROM pganon.event e WHERE release = r.id ORDER BY id
               ) AS events,
               CASE WHEN EXISTS (SELECT FROM pganon.event WHERE release = r.id AND action = 'withdraw') THEN 'withdrawn'
                    WHEN r.id IN (SELECT release FROM pganon.publication) THEN 'current' ELSE 'replaced' END AS state
        FROM pganon.release r WHERE name = coalesce($1, name) ORDER BY id"""
    return [LogEntry(**row) for row in records(conn, query, name)]


def entry(conn: Connection, name: str, release: int) -> LogEntry:
    """The entry of the release `name` that has the id `release`."""
    return next(each for each in entries(conn, name) if each.id == release)
