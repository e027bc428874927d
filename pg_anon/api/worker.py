"""Carrying out the releases that were requested from SQL."""

import logging
import time

from pg_anon.api.publish import publish
from pg_anon.db.catalog import policies, queue
from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import Connection, Dsn
from pg_anon.errors import ConnectionLostError, PgAnonError, UsageError

logger = logging.getLogger("pg_anon.worker")

MOST_ATTEMPTS = 3
POLL_SECONDS = 5  # nothing announces that another worker has died
RECONNECT_SECONDS = 1


def worker(
    dsn: Dsn = None, *, once: bool = False, jobs: int | None = None, memory: int | str | None = None
) -> list[queue.Request]:
    """Serve requests until stopped, through server restarts. With `once`, empty the queue and return them."""
    served: list[queue.Request] = []
    has_connected = False
    while True:
        try:
            with open_catalog(dsn) as conn:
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
    with queue.next_request(conn) as request:
        if request is None:
            return None
        try:
            _refuse_unfit(conn, request)
            request.release = publish(dsn, name=request.policy, approved_only=True, jobs=jobs, memory=memory).id
        except ConnectionLostError:
            raise  # the request stays open, for the next attempt
        except PgAnonError as error:
            request.error = str(error)
        except Exception as error:  # one request must not stop the others, and its message may hold data
            request.error = f"pg-anon failed with {type(error).__name__}. Publish it by hand to see why."
    logger.info("Request %s for %r: %s", request.id, request.policy, request.error or "done.")
    return request


def _refuse_unfit(conn: Connection, request: queue.Request) -> None:
    if request.attempts > MOST_ATTEMPTS:
        raise PgAnonError(f"A worker died on this request {MOST_ATTEMPTS} times.", "Publish it by hand to see why.")
    if not policies.exists(conn, request.policy):  # or the name could stand for a release of another policy
        raise UsageError(f'Policy "{request.policy}" was dropped.', "Apply it, then ask again.")
