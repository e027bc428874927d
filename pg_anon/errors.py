"""Every failure that a user can act on. No message holds a value from a source row."""

from collections.abc import Iterable
from difflib import get_close_matches
from pathlib import Path
from traceback import extract_tb


class PgAnonError(Exception):
    """What went wrong (`cause`) and what to do about it (`fix`).

    A role that asked for a release from SQL may not see the policy, so it reads only `public_cause`. Give one where
    `cause` can quote a policy's query, or a message of the server's.
    """

    exit_code = 2

    def __init__(self, cause: str, fix: str = "", *, public_cause: str | None = None) -> None:
        super().__init__(cause, fix)
        self.cause = cause
        self.fix = fix
        self.public_cause = public_cause or cause

    def __str__(self) -> str:
        return f"{self.cause} {self.fix}".strip()


class PrivacyError(PgAnonError):
    """The privacy requirement is not or cannot be met."""

    exit_code = 1


class UsageError(PgAnonError):
    """Bad usage, policy or hierarchy."""

    exit_code = 2


class DatabaseError(PgAnonError):
    """The server cannot be reached, or refused the work."""

    exit_code = 3


class UnexpectedError(PgAnonError):
    """A fault in pg-anon. The original message is left out, since it may hold data."""

    exit_code = 4

    @classmethod
    def of(cls, error: Exception) -> "UnexpectedError":
        """Name the type of `error`, and the last line of pg-anon that it passed through."""
        package = Path(__file__).parent
        frames = [frame for frame in extract_tb(error.__traceback__) if Path(frame.filename).is_relative_to(package)]
        place = f" at {Path(frames[-1].filename).relative_to(package)}:{frames[-1].lineno}" if frames else ""
        return cls(
            f"pg-anon failed with an unexpected {type(error).__name__}{place}.",
            "Please report it. PG_ANON_DEBUG=1 shows the traceback, which may hold data.",
        )


class SeriesError(PrivacyError):
    """This release and an earlier one could expose people together."""

    def __str__(self) -> str:
        return f"{super().__str__()} --fresh starts a new series, which is safe only if no reader has kept a release."


class LoadError(SeriesError):
    """The source looks like a bad load. A new series would publish that load, so none is offered."""

    def __str__(self) -> str:
        return PrivacyError.__str__(self)


class ConnectionLostError(DatabaseError):
    """The server is down, or went away."""


class UnknownValuesError(UsageError):
    """A column holds values that its hierarchy lacks."""

    def __init__(self, column: str, hierarchy: str, values: int, rows: int) -> None:
        super().__init__(
            f'Column "{column}" has {values:,} value(s), in {rows:,} row(s), that hierarchy "{hierarchy}" lacks.',
            'Add them to the hierarchy, or list them under "missing" in the policy.',
        )
        self.column = column
        self.hierarchy = hierarchy


def nearest(name: str, known: Iterable[str]) -> str | None:
    """The one of `known` that is spelt most like `name`, if any is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    return next((by_folded[match] for match in get_close_matches(name.casefold(), by_folded, n=1, cutoff=0.5)), None)


def did_you_mean(name: str, known: Iterable[str], otherwise: str = "") -> str:
    """A fix that suggests the one of `known` nearest to `name`, or `otherwise`."""
    near = nearest(name, known)
    return f'Did you mean "{near}"?' if near else otherwise
