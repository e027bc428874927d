"""Timestamps with time zone, as the clocks of a policy's `time_zone` show them, and back again."""

from typing import Literal

from psycopg.sql import SQL, Composable

from pg_anon.db.connection import Connection, value, values
from pg_anon.db.source.relation import SourceColumn
from pg_anon.db.types import pg_type
from pg_anon.errors import UsageError, did_you_mean

UTC = "UTC"
# Where clocks go back, PostgreSQL takes a local time for its later instant, and where they skip it, for one after the
# gap. That suits a high bound. A low bound must be the earlier instant, and must not pass the end of the gap.
EARLIEST_INSTANT = """(
    SELECT CASE
        WHEN by_earlier_offset AT TIME ZONE {zone} = clock THEN by_earlier_offset
        WHEN (instant - interval '1 microsecond') AT TIME ZONE {zone} < clock THEN instant
        ELSE by_later_offset
    END
    FROM (SELECT {clock} AS clock) bound, LATERAL (
        SELECT clock AT TIME ZONE {zone} AS instant,
               (clock - interval '24 hours') AT TIME ZONE {zone} + interval '24 hours' AS by_earlier_offset,
               (clock + interval '24 hours') AT TIME ZONE {zone} - interval '24 hours' AS by_later_offset
    ) candidates
)"""


def require_zone(conn: Connection, zone: str) -> None:
    """Refuse a `zone` that PostgreSQL would read as a fixed offset, such as CET or UTC+1, or not at all."""
    if zone == UTC:
        return
    names = values(conn, "SELECT name FROM pg_timezone_names")
    if zone not in names or value(conn, "SELECT true FROM pg_timezone_abbrevs WHERE abbrev = upper($1)", zone):
        places = [name for name in names if "/" in name]
        raise UsageError(
            f'time_zone = "{zone}" does not name a place\'s time zone.',
            did_you_mean(zone, places, 'Use a name such as "Europe/Berlin", or "UTC".'),
        )


def is_shifted(column: SourceColumn, zone: str) -> bool:
    """Whether the clocks of `zone` can show another time for `column` than the session, which is in UTC."""
    return zone != UTC and pg_type(column.type).has_time_zone


def local_time(instant: Composable, zone: str) -> Composable:
    """SQL for the timestamp that the clocks of `zone` show at `instant`."""
    return SQL("(({}) AT TIME ZONE {})").format(instant, zone)


def instant_bound(bound: Composable, column: SourceColumn, zone: str, side: Literal["low", "high"]) -> Composable:
    """SQL for a label's `bound` as a true bound on `column`, whose labels follow `zone`.

    `bound` has the column's type, and reads in UTC as the label does. `side` says which end of the label it is.
    """
    if not is_shifted(column, zone):
        return bound
    clock = local_time(bound, UTC)
    if side == "high":
        return SQL("({} AT TIME ZONE {})").format(clock, zone)
    return SQL(EARLIEST_INSTANT).format(clock=clock, zone=zone)
