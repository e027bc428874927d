"""The private ledger: each release's classes and rows, and the series that joins the releases."""

from dataclasses import dataclass
from itertools import count
from typing import Any

import msgspec
import numpy as np
from psycopg.sql import SQL
from psycopg.types.json import Jsonb

from pg_anon.columns import Array, Labels, Ledger, Series
from pg_anon.db.binary import execute_with_arrays, parse_array
from pg_anon.db.connection import Connection, records, value
from pg_anon.db.source import snapshot
from pg_anon.db.source.relation import Source
from pg_anon.db.source.snapshot import Snapshot

TABLES = ("ledger_rows", "ledger_class", "ledger_label", "ledger_people")
CHUNK = 500_000
ARRAYS = {
    "keys": "int64",
    "classes": "int32",
    "cohorts": "int32",
    "shown": "bool",
    "origins": "int32",
    "states": "int16",
    "marks": "int32",
}


@dataclass(frozen=True)
class SeriesHead:
    latest: int
    number: int
    first_loss: float
    signature: dict[str, Any]
    settings: dict[str, Any]
    fingerprint: str
    sources: list[str]
    labelled: list[str]  # the order of the quasi-identifiers in the ledger's arrays


def head(conn: Connection, name: str) -> SeriesHead | None:
    query = """
        SELECT latest, l.number, (f.figures->'loss')::float8 AS first_loss, signature, settings, fingerprint, sources,
               l.requirement->'labelled' AS labelled
        FROM pganon.series s JOIN pganon.release f ON f.id = first JOIN pganon.release l ON l.id = latest
        WHERE s.name = $1"""
    return next((SeriesHead(**row) for row in records(conn, query, name)), None)


def other_series_over(conn: Connection, name: str, relations: dict[int, str], read_before: list[str]) -> str | None:
    """Not one that already shared a table with this series: --fresh let those stand side by side."""
    return value(
        conn,
        """SELECT min(name) FROM pganon.series
           WHERE name <> $1 AND (sources && $2::text[] OR renamed_sources::oid[] && $3::oid[])
             AND NOT sources && $4::text[]""",
        name,
        list(relations.values()),
        list(relations),
        read_before,
    )


def load(conn: Connection, series: SeriesHead) -> Series:
    def array(name: str, dtype: str) -> Array:  # one at a time, as the wire format takes several times the memory
        query = f"SELECT array_send({name}) FROM pganon.ledger_rows WHERE release = $1 ORDER BY chunk"
        chunks = conn.execute(query, [series.latest], binary=True)
        return np.concatenate([np.empty(0, dtype), *(parse_array(chunk, dtype) for (chunk,) in chunks)])

    ledger = Ledger(**{name: array(name, dtype) for name, dtype in ARRAYS.items()})
    return Series(ledger, load_labels(conn, series.latest, series.labelled), series.settings, series.fingerprint)


def load_labels(conn: Connection, release: int, labelled: list[str]) -> dict[str, Labels]:
    leaves: dict[int, dict[str, list[str]]] = {}
    for position, label, listed in conn.execute(
        "SELECT position, label, to_json(leaves) FROM pganon.ledger_label WHERE release = $1", [release]
    ):
        leaves.setdefault(position, {})[label] = listed
    labels = {}
    for position, name in enumerate(labelled, 1):
        texts = conn.execute(
            """SELECT json_agg(label)::text, json_agg(low)::text, json_agg(high)::text FROM (
                   SELECT labels[$2] AS label, lows[$2] AS low, highs[$2] AS high
                   FROM pganon.ledger_class WHERE release = $1 ORDER BY class
               ) classes""",
            [release, position],
        ).fetchall()[0]
        text, low, high = (np.array(msgspec.json.decode(each or "[]"), object) for each in texts)
        labels[name] = Labels(text, low, high, leaves.get(position, {}))
    return labels


def save_classes(conn: Connection, release: int, labels: dict[str, Labels], classes: Array) -> None:
    labels = dict(sorted(labels.items()))  # by name, so that reordering a policy moves nothing
    sizes = np.bincount(classes + 1, minlength=len(next(iter(labels.values())).text) + 1)[1:]
    none = np.full(len(sizes), None)
    arrays = [
        _array_literals([_quoted(each.text) for each in labels.values()]),
        _array_literals([_or_null(none if each.low is None else each.low) for each in labels.values()]),
        _array_literals([_or_null(none if each.high is None else each.high) for each in labels.values()]),
    ]
    with conn.cursor().copy("COPY pganon.ledger_class (release, class, size, labels, lows, highs) FROM STDIN") as copy:
        for number, row in enumerate(zip(sizes.tolist(), *arrays, strict=True)):
            copy.write_row((release, number, *row))
    ids = count()
    with conn.cursor().copy("COPY pganon.ledger_label (release, id, position, label, leaves) FROM STDIN") as copy:
        for position, each in enumerate(labels.values(), 1):
            for label, leaves in each.leaves.items():
                copy.write_row((release, next(ids), position, label, "{" + ",".join(_quoted(leaves)) + "}"))


def _quoted(texts: Any) -> list[str]:
    """As array elements. psycopg's own list adapter is too slow for a million labels."""
    return ["NULL" if text is None else '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"' for text in texts]


def _or_null(numbers: Array) -> list[str]:
    return [number or "NULL" for number in numbers.tolist()]


def _array_literals(columns: list[list[str]]) -> Any:
    return ("{" + ",".join(row) + "}" for row in zip(*columns, strict=True))


def save_people(conn: Connection, release: int, rows: Snapshot, classes: Array) -> None:
    """Straight from the snapshot, so that the check of k owes nothing to the engine's count."""
    if rows.policy.person:
        query = SQL(
            """INSERT INTO pganon.ledger_people
               SELECT $1, class, array_agg(person) FROM (SELECT ($2::int[])[n] AS class, {} AS person FROM {}) r
               WHERE class >= 0 GROUP BY class"""
        ).format(rows.column(rows.policy.person), SQL(snapshot.TABLE))
        execute_with_arrays(conn, query, release, classes)


def save_series(
    conn: Connection,
    name: str,
    release: int,
    series: Series,
    signature: dict[str, Any],
    source: Source,
    continues: bool,
) -> None:
    ledger = series.ledger
    for chunk, start in enumerate(range(0, len(ledger.keys), CHUNK)):
        execute_with_arrays(
            conn,
            """INSERT INTO pganon.ledger_rows
               VALUES ($1, $2, $3::int8[], $4::int4[], $5::int4[], $6::bool[], $7::int4[], $8::int2[], $9::int4[])""",
            release,
            chunk,
            *(getattr(ledger, each)[start : start + CHUNK].astype(dtype) for each, dtype in ARRAYS.items()),
        )
    if not continues:
        conn.execute("DELETE FROM pganon.series WHERE name = $1", [name])
    conn.execute(
        """INSERT INTO pganon.series AS s VALUES ($1, $2, NULL, $2, $3, $4, $5, $6::text[], $7::oid[]::regclass[])
           ON CONFLICT (name) DO UPDATE SET previous = s.latest, latest = $2, signature = $3, settings = $4,
               fingerprint = $5, sources = excluded.sources, renamed_sources = excluded.renamed_sources""",
        [name, release, Jsonb(signature), Jsonb(series.settings), series.fingerprint,
         list(source.relations.values()), list(source.relations)],
    )  # fmt: skip


def prune(conn: Connection, name: str, release: int) -> None:
    """Keep what the checks and the next release need: this release's ledger, and the series' last two."""
    for table in TABLES:
        conn.execute(
            f"""DELETE FROM pganon.{table} WHERE release = ANY (ARRAY(
                    SELECT id FROM pganon.release r LEFT JOIN pganon.series s USING (name)
                    WHERE name = $1 AND id <> $2 AND id IS DISTINCT FROM latest AND id IS DISTINCT FROM previous
                ))""",
            [name, release],
        )
