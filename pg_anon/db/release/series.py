"""The catalog's record of each series: its latest release, its state, and the tables that it reads."""

from dataclasses import dataclass
from typing import Any

from psycopg.types.json import Jsonb

from pg_anon.db.connection import Connection, records, value, values

# OIDs follow a table through a rename, but not through a restore. The first, that of pganon.series, tells which it is.
SOURCE_OIDS = "CASE WHEN source_oids[1] = 'pganon.series'::regclass::oid THEN source_oids[2:] ELSE '{}' END"


@dataclass(frozen=True)
class SeriesHead:
    name: str
    latest: int  # its release's id in the log
    number: int
    store: int | None  # None where that release is from before revision 0004
    policy: str  # of that release, as TOML
    figures: dict[str, Any]
    labelled: list[str]  # the order of the quasi-identifiers in the ledger's arrays
    columns: list[str]  # that readers have
    first_loss: float
    signature: dict[str, Any]
    state: dict[str, Any]
    fingerprint: str
    sources: list[str]


def head(conn: Connection, name: str) -> SeriesHead | None:
    query = """
        SELECT s.name, latest, l.number, l.store, l.policy, l.figures, l.requirement -> 'labelled' AS labelled,
               l.requirement -> 'columns' AS columns,
               (f.figures -> 'loss')::float8 AS first_loss, signature, state, fingerprint, sources
        FROM pganon.series s JOIN pganon.release f ON f.id = first JOIN pganon.release l ON l.id = latest
        WHERE s.name = $1"""
    return next((SeriesHead(**row) for row in records(conn, query, name)), None)


def was_released(conn: Connection, name: str) -> bool:
    """Does the log have a release of this name that was no preview?"""
    query = "SELECT EXISTS (SELECT FROM pganon.release WHERE name = $1 AND number IS NOT NULL AND made_from IS NULL)"
    return value(conn, query, name)


def previous(conn: Connection, name: str) -> int | None:
    """The id of the release before the series' latest."""
    return value(conn, "SELECT previous FROM pganon.series WHERE name = $1", name)


def over_same_tables(conn: Connection, name: str, relations: dict[int, str]) -> list[str]:
    """The other series that read any of these relations, which are given by OID and name."""
    query = f"""SELECT name FROM pganon.series
                WHERE name <> $1 AND (sources && $2::text[] OR {SOURCE_OIDS} && $3::oid[]) ORDER BY name"""
    return values(conn, query, name, list(relations.values()), list(relations))


def begin(conn: Connection, name: str, release: int) -> None:
    """Start a series at this release, in place of any earlier one of the name. Follow it with `save`."""
    conn.execute("DELETE FROM pganon.series WHERE name = $1", [name])
    conn.execute(
        """INSERT INTO pganon.series (name, first, latest, signature, state, fingerprint, sources, source_oids)
           VALUES ($1, $2, $2, '{}', '{}', '', '{}', '{}')""",
        [name, release],
    )


def save(conn: Connection, name: str, release: int, state: Any, fingerprint: str) -> None:
    """Make this release the latest of its series."""
    conn.execute(
        """UPDATE pganon.series SET previous = nullif(latest, $2), latest = $2, state = $3, fingerprint = $4
           WHERE name = $1""",
        [name, release, Jsonb(state), fingerprint],
    )


def describe_source(conn: Connection, name: str, signature: dict[str, Any], relations: dict[int, str]) -> None:
    """Record what the series reads, and what its next release must be able to continue."""
    conn.execute(
        """UPDATE pganon.series
           SET signature = $2, sources = $3::text[], source_oids = 'pganon.series'::regclass::oid || $4::oid[]
           WHERE name = $1""",
        [name, Jsonb(signature), list(relations.values()), list(relations)],
    )
