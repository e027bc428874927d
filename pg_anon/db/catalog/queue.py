"""The queue of requested releases. A session lock marks a request as taken, so a dead worker's is free again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pg_anon.db.connection import Connection

CHANNEL = "pganon_requests"
LOCK = "hashtextextended('pganon request ' || id, 0)"


@dataclass
class Request:
    id: int
    policy: str
    attempts: int
    release: int | None = None
    error: str | None = None


@contextmanager
def next_request(conn: Connection) -> Iterator[Request | None]:
    """Hold the oldest open request, then record the release or error that the caller sets on it."""
    # No transaction stays open: requesters see the state, attempts count if this worker dies, and VACUUM can work.
    claimed = conn.execute(
        f"""UPDATE pganon.request SET state = 'running', attempts = attempts + 1 WHERE id = (
                SELECT id FROM (
                    SELECT id FROM pganon.request WHERE state IN ('queued', 'running')
                    ORDER BY id OFFSET 0 FOR UPDATE SKIP LOCKED
                ) unfinished WHERE pg_try_advisory_lock({LOCK}) LIMIT 1
            ) RETURNING id, policy, attempts"""
    ).fetchone()
    request = Request(*claimed) if claimed else None
    yield request
    if request:
        conn.execute(
            "UPDATE pganon.request SET state = $2, release = $3, error = $4, finished_at = now() WHERE id = $1",
            [request.id, "failed" if request.error else "done", request.release, request.error],
        )
        conn.execute(f"SELECT pg_advisory_unlock({LOCK}) FROM (SELECT $1::bigint AS id) finished", [request.id])


def listen(conn: Connection) -> None:
    conn.execute(f"LISTEN {CHANNEL}")


def wait(conn: Connection, seconds: float) -> None:
    for _ in conn.notifies(timeout=seconds, stop_after=1):
        pass
