"""Carrying out the releases that were requested from SQL."""

import logging
import time

from pg_anon.api.publish import publish
from pg_anon.db.catalog import policies, queue
from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Connection, Dsn, require_writable
from pg_anon.errors import ConnectionLostError, PgAnonError, UnexpectedError, UsageError

logger = logging.getLogger("pg_anon.worker")

MOST_ATTEMPTS = 3
POLL_SECONDS = 5  # Nothing announces that another worker has died, and a pooler passes on no notification.
RECONNECT_SECONDS = 1


def worker(
    dsn: Dsn = None, *, once: bool = False, jobs: int | None = None, memory: int | str | None = None
) -> list[queue.Request]:
    """Serve requests until stopped, through server restarts. With `once`, empty the queue and return them.

    `jobs` and `memory` are passed on to `publish`.
    """
    served: list[queue.Request] = []
    has_connected = False
    while True:
        try:
            with open_catalog(dsn) as conn:
                require_writable(conn)
                has_connected = True
                queue.listen(conn)
                logger.info("Serving requests.")
                while True:
                    while request := _serve_next(conn, dsn, jobs, memory):
                        if once:
                            served.append(request)
                    if once:
                        return served
                    queue.wait(conn, POLL_SECONDS)
        except ConnectionLostError as error:
            if once or not has_connected:
                raise
            logger.warning("%s Trying again.", error.cause)
            time.sleep(RECONNECT_SECONDS)


def _serve_next(conn: Connection, dsn: Dsn, jobs: int | None, memory: int | str | None) -> queue.Request | None:
    with queue.next_request(conn, dsn) as request:
        if request is None:
            return None
        try:
            _refuse_unfit(conn, request)
            request.release = publish(dsn, name=request.policy, approved_only=True, jobs=jobs, memory=memory).id
        except ConnectionLostError:
            raise  # The request stays open, for the next attempt.
        except PgAnonError as error:
            request.fail(error)
        except Exception as error:  # One request must not stop the others.
            request.fail(UnexpectedError.of(error))
    logger.info("Request %s for %r: %s", request.id, request.policy, request.error or "done.")
    return request


def _refuse_unfit(conn: Connection, request: queue.Request) -> None:
    if request.attempts > MOST_ATTEMPTS:
        raise PgAnonError(f"A worker died on this request {MOST_ATTEMPTS} times.", "Publish it by hand to see why.")
    if not policies.exists(conn, request.policy):  # The name could otherwise stand for another policy's release.
        raise UsageError(f'Policy "{request.policy}" was dropped.', "Apply it, then ask again.")
