"""The other sessions that hold a lock: those that pg-anon waits for, and those that can still read a release."""

import logging
from typing import Any

import psycopg

from pg_anon.db.failures import Timeouts

logger = logging.getLogger("pg_anon")

# Every role may see this much of a session. Its query is left out, since that could hold data.
HOLDERS = """
    SELECT DISTINCT CASE WHEN held.pid IS NULL THEN 'a prepared transaction' ELSE
        format('session %s (%s)', held.pid, concat_ws(', ', usename, nullif(application_name, ''))) END
    FROM pg_locks held LEFT JOIN pg_stat_activity USING (pid)
    WHERE held.pid IS DISTINCT FROM pg_backend_pid()
      AND held.database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND {}
    ORDER BY 1"""


def holding_advisory_lock(conn: psycopg.Connection[Any], key: int) -> list[str]:
    """The sessions that hold the advisory lock `key`."""
    is_key = "(classid::int8 << 32 | objid::int8) = $1 AND objsubid = 1"
    return _holders(conn, f"locktype = 'advisory' AND granted AND {is_key}", key)


def blocking_reads(conn: psycopg.Connection[Any], relations: list[int] | None) -> list[str]:
    """The sessions that a read of `relations`, by their OIDs, would queue behind. None stands for any table."""
    tables = "SELECT oid FROM pg_class WHERE relpersistence <> 't' AND ($1::oid[] IS NULL OR oid = ANY ($1))"
    return _holders(conn, f"mode = 'AccessExclusiveLock' AND relation IN ({tables})", relations)


def still_reading(conn: psycopg.Connection[Any], release: str) -> list[str]:
    """The sessions whose open transaction has used `release`, or anything that is made from it.

    A cursor or a prepared statement there reads on: a session notices a REVOKE only when it takes a new lock.
    """
    tables = """SELECT to_regclass(listed) FROM pganon.publication p, unnest(ARRAY[p.relation, p.storage]) listed
                WHERE p.name IN (SELECT pganon._with_parts($1))"""
    is_client = "usename IS NOT NULL"  # Autovacuum holds locks too, and runs as no role.
    return _holders(conn, f"granted AND {is_client} AND relation IN ({tables})", release)


def announce_wait(holders: list[str], timeouts: Timeouts) -> None:
    """Say that the next statement waits for `holders`, if there are any, and note them in `timeouts` for its error."""
    timeouts.waiting_for = " and ".join(holders)
    if holders:
        logger.warning("Waiting for %s, for up to %s (lock_timeout).", timeouts.waiting_for, timeouts.lock)


def _holders(conn: psycopg.Connection[Any], condition: str, parameter: Any) -> list[str]:
    conn.execute("SELECT pg_stat_clear_snapshot()")  # A transaction otherwise keeps its first view of the sessions.
    return [holder for (holder,) in conn.execute(HOLDERS.format(condition), [parameter])]
