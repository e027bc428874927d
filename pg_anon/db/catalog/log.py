"""The release log: who published, exported or withdrew what, and when."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

import msgspec
from psycopg.types.json import Jsonb

from pg_anon.db.connection import Connection, records, value
from pg_anon.policy.model import Policy
from pg_anon.policy.toml import policy_toml


@dataclass(frozen=True)
class LogEntry:
    id: int
    name: str
    number: int | None  # its place in its series; None for a preview
    state: str  # current, replaced or withdrawn
    fresh: bool  # did --fresh start its series?
    published_at: datetime
    published_by: str
    policy_name: str
    policy_version: int
    policy: str  # as TOML, with the flags of that run
    hierarchy_versions: dict[str, int]
    requirement: dict[str, Any]
    figures: dict[str, Any]
    events: list[dict[str, Any]]  # exports, erasures and withdrawals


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
    return value(
        conn,
        """INSERT INTO pganon.release
               (name, number, fresh, policy_name, policy_version, policy, hierarchy_versions, requirement)
           VALUES ($1, $2, $3, $4, $5, $6, $7, $8) RETURNING id""",
        *(name, number, fresh, policy_name, policy_version, policy_toml(policy)),
        *(Jsonb(hierarchy_versions), Jsonb(requirement)),
    )


def set_store(conn: Connection, release: int, store: int, first_cohort: int) -> None:
    """Record where a release's rows are, and from which number on it dealt cohorts."""
    conn.execute(
        "UPDATE pganon.release SET store = $2, first_cohort = $3 WHERE id = $1", [release, store, first_cohort]
    )


def set_figures(conn: Connection, release: int, figures: Any) -> None:
    conn.execute(
        "UPDATE pganon.release SET figures = $2::jsonb WHERE id = $1", [release, msgspec.json.encode(figures).decode()]
    )


def add_event(conn: Connection, release: int, action: str, detail: str | None = None) -> None:
    conn.execute("INSERT INTO pganon.event (release, action, detail) VALUES ($1, $2, $3)", [release, action, detail])


def entries(conn: Connection, name: str | None = None) -> list[LogEntry]:
    """Oldest first."""
    query = """
        SELECT r.id, name, number, fresh, published_at, published_by, policy_name, policy_version, policy,
               hierarchy_versions, requirement, figures, ARRAY(
                   SELECT to_jsonb(e) - '{id,release}'::text[] FROM pganon.event e WHERE release = r.id ORDER BY id
               ) AS events,
               CASE WHEN EXISTS (SELECT FROM pganon.event WHERE release = r.id AND action = 'withdraw') THEN 'withdrawn'
                    WHEN r.id IN (SELECT release FROM pganon.publication) THEN 'current' ELSE 'replaced' END AS state
        FROM pganon.release r WHERE name = coalesce($1, name) ORDER BY id"""
    return [LogEntry(**row) for row in records(conn, query, name)]
