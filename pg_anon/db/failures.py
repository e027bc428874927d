"""PostgreSQL's errors, as messages that name the fix and never repeat a cell's value."""

import math
import re
import time
from dataclasses import dataclass

import psycopg
from psycopg import errors

from pg_anon.errors import ConnectionLostError, DatabaseError, PgAnonError, UsageError

# The messages of these classes of SQLSTATE name only objects and resources.
SAFE_TO_SHOW = ("08", "0A", "25", "28", "2B", "3D", "3F", "40", "42", "53", "54", "55", "57", "58")
TRANSACTION_TIMEOUT = "25P04"
SECONDS_IN = {"ms": 0.001, "s": 1, "min": 60, "h": 3_600, "d": 86_400}
FIXES = {
    "42501": "Grant that privilege to the publishing role.",
    "40001": "Run it again. On a standby, turn on hot_standby_feedback or raise max_standby_streaming_delay.",
}


@dataclass
class Timeouts:
    """A session's timeouts as PostgreSQL shows them, where 0 is none, and what tells which one ran out."""

    statement: str = "0"
    lock: str = "0"
    transaction: str = "0"
    transaction_start: float = math.inf  # By time.monotonic().
    waiting_for: str = ""

    def transaction_ran_out(self) -> bool:
        """The server then ends the session, and its reason is often lost with the connection."""
        limit = re.fullmatch(r"(\d+)([a-z]+)", self.transaction)
        if not limit:
            return False
        # The server's clock started a moment before ours.
        return time.monotonic() - self.transaction_start >= 0.9 * int(limit[1]) * SECONDS_IN[limit[2]]


def read_only() -> DatabaseError:
    """The refusal of work that must write."""
    return DatabaseError(
        "The connection is read-only, and this command has to write.",
        "Connect to the primary, with default_transaction_read_only off.",
    )


def explain(error: psycopg.Error, timeouts: Timeouts) -> PgAnonError:
    """What to tell the user of `error`, which a session with these `timeouts` raised."""
    state = error.sqlstate
    message = error.diag.message_primary or ""
    is_lost = state is None or state.startswith(("08", "57P"))
    if state is None and isinstance(error, psycopg.DataError):
        return UsageError("A name or setting holds something that PostgreSQL cannot store.", "Remove it.")
    if state == TRANSACTION_TIMEOUT or (is_lost and timeouts.transaction_ran_out()):
        return _timed_out("transaction_timeout", timeouts.transaction, timeouts)
    if is_lost or state is None:
        return ConnectionLostError(
            "The connection to PostgreSQL was lost.",
            "A release is committed whole or not at all: see `pg-anon releases`, then run the command again.",
        )
    if isinstance(error, errors.QueryCanceled) and timeouts.statement != "0" and "user request" not in message:
        return _timed_out("statement_timeout", timeouts.statement, timeouts)
    if isinstance(error, errors.LockNotAvailable):
        return DatabaseError(
            f"A wait for {timeouts.waiting_for or 'a lock'} outlasted lock_timeout ({timeouts.lock}).",
            "Try again when the other work is done, or raise lock_timeout for the role that logs in.",
            public_cause="A wait for a lock outlasted lock_timeout.",
        )
    if isinstance(error, errors.ReadOnlySqlTransaction):
        return read_only()
    if isinstance(error, errors.UntranslatableCharacter):
        return UsageError("The database's encoding cannot hold a character of this text.", "Spell it another way.")
    raised = f"PostgreSQL raised {type(error).__name__} ({state})"
    if not state.startswith(SAFE_TO_SHOW):
        return DatabaseError(
            f"{raised}; its message is withheld, as it may hold data.",
            "If the source is a view or a query, select from it in psql to see why.",
        )
    if "row-level security" in message:
        return DatabaseError(
            f"Row-level security would hide rows from the publisher: {message}.",
            "Publish as a role with BYPASSRLS, or as the table's owner without FORCE ROW LEVEL SECURITY.",
            public_cause="Row-level security would hide rows from the publisher.",
        )
    fix = FIXES.get(state, error.diag.message_hint or "")
    return DatabaseError(f"PostgreSQL refused: {message}.", fix, public_cause=f"{raised}.")


def _timed_out(name: str, setting: str, timeouts: Timeouts) -> DatabaseError:
    cause = f"The work outlasted {name} ({setting})"
    return DatabaseError(
        f"{cause}, waiting for {timeouts.waiting_for}." if timeouts.waiting_for else f"{cause}.",
        f"Raise it for the role that logs in, or switch it off: ALTER ROLE CURRENT_USER SET {name} = 0.",
        public_cause=f"{cause}.",
    )
