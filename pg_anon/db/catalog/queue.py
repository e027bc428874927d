"""The queue of requested releases. A lock marks a request as taken, so that of a dead worker is free again."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from psycopg import Rollback

from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Connection, Dsn, set_local, value, values
from pg_anon.errors import PgAnonError, UnexpectedError

CHANNEL = "pganon_requests"
IS_OPEN = "state IN ('queued', 'running')"
TRY_LOCK = "SELECT pg_try_advisory_xact_lock(hashtextextended('pganon request ' || $1::bigint, 0))"
# A requester who has not committed yet holds the row, and the release must wait for that requester's data.
START = f"""
    UPDATE pganon.request SET state = 'running', attempts = attempts + 1
    WHERE id = (SELECT id FROM pganon.request WHERE id = $1 AND {IS_OPEN} FOR UPDATE SKIP LOCKED)
    RETURNING id, policy, attempts"""
FINISH = "UPDATE pganon.request SET state = $2, release = $3, error = $4, finished_at = clock_timestamp() WHERE id = $1"


@dataclass
class Request:
    """A requested release, and what came of it."""

    id: int
    policy: str
    attempts: int
    release: int | None = None
    error: str | None = None  # The whole message, for the publisher.
    public_error: str | None = None  # What the requester reads.
    unexpected: bool = False

    def fail(self, error: PgAnonError) -> None:
        """Note that `error` stopped the release."""
        self.error = str(error)
        self.public_error = f"{error.public_cause} The worker's log has the details."
        self.unexpected = isinstance(error, UnexpectedError)


@contextmanager
def next_request(conn: Connection, dsn: Dsn) -> Iterator[Request | None]:
    """Hold the oldest open request, then record the release or error that the caller sets on it.

    The lock is that of a transaction on `conn`, since a pooler would hand a session's lock to another client.
    That transaction writes nothing until the end, so it does not hold VACUUM back.
    """
    with conn.transaction():
        if conn.timeouts.transaction != "0":  # The release's own transaction is still bound by it.
            set_local(conn, "transaction_timeout", "0")
        request = _claim(conn, dsn)
        conn.execute("SELECT")  # A statement with parameters keeps its snapshot until the next one comes.
        yield request
        if request:
            state = "failed" if request.error else "done"
            conn.execute(FINISH, [request.id, state, request.release, request.public_error])


def _claim(conn: Connection, dsn: Dsn) -> Request | None:
    for number in values(conn, f"SELECT id FROM pganon.request WHERE {IS_OPEN} ORDER BY id"):
        with conn.transaction() as attempt:
            if value(conn, TRY_LOCK, number):
                # This commits at once, so requesters see the state, and the attempt counts if this worker dies.
                with open_catalog(dsn) as other:
                    started = other.execute(START, [number]).fetchone()
                if started:
                    return Request(*started)
                raise Rollback(attempt)  # This frees the lock.
    return None


def listen(conn: Connection) -> None:
    """Let a new request end `wait` early. Behind a pooler, the subscription would stay with the next client."""
    if not conn.is_pooled:
        conn.execute(f"LISTEN {CHANNEL}")


def wait(conn: Connection, seconds: float) -> None:
    """Return when a request is announced, or after `seconds`."""
    for _ in conn.notifies(timeout=seconds, stop_after=1):
        pass
