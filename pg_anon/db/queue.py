"""The queue of requested releases. A row lock marks a request as taken, so a dead worker's request is free again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from pg_anon.db.connection import Connection

CHANNEL = "pganon_requests"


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
    while True:
        # Committed by itself, so that requesters see the state, and attempts count even if this worker dies.
        claimed = conn.execute(
            """UPDATE pganon.request SET state = 'running', attempts = attempts + 1 WHERE id = (
                   SELECT id FROM pganon.request WHERE state IN ('queued', 'running')
                   ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED
               ) RETURNING id, policy, attempts"""
        ).fetchone()
        if claimed is None:
            yield None
            return
        request = Request(*claimed)
        with conn.transaction():
            still_ours = "SELECT FROM pganon.request WHERE id = $1 AND attempts = $2 FOR UPDATE"
            if conn.execute(still_ours, [request.id, request.attempts]).rowcount:
                yield request
                conn.execute(
                    """UPDATE pganon.request SET state = $2, release = $3, error = $4, finished_at = clock_timestamp()
                       WHERE id = $1""",
                    [request.id, "failed" if request.error else "done", request.release, request.error],
                )
                return


def listen(conn: Connection) -> None:
    conn.execute(f"LISTEN {CHANNEL}")


def wait(conn: Connection, seconds: float) -> None:
    for _ in conn.notifies(timeout=seconds, stop_after=1):
        pass
