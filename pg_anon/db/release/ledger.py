"""The private ledger's entries, as arrays in chunks."""

from typing import Any

import numpy as np
from psycopg.types.numeric import Int4, Int8

from pg_anon.columns import Array
from pg_anon.db.binary import copy_with_arrays, parse_array
from pg_anon.db.connection import Connection
from pg_anon.db.release.store import Store
from pg_anon.ledger import NO_PERSON, Ledger

TABLES = ("ledger_rows", "ledger_class", "ledger_label", "ledger_people")
CHUNK = 500_000  # The checks pair the chunks of two releases by their numbers, so this must not change.
# SQL can read these arrays. The others are plain bytes, which travel faster.
ARRAYS = {"keys": "int64", "classes": "int32", "groups": "int32", "cohorts": "int32", "shown": "bool", "flags": "int16"}
BYTES = {"people": "<i8", "marks": "<i8", "traces": "<i4"}


def load(conn: Connection, release: int, sensitive_columns: int) -> Ledger:
    """The ledger as a release left it. One from before revision 0004 has no people, marks or traces."""
    arrays = {name: load_array(conn, release, name, dtype) for name, dtype in ARRAYS.items()}
    entries = len(arrays["keys"])
    people, marks, traces = (_load_bytes(conn, release, name, dtype) for name, dtype in BYTES.items())
    return Ledger(
        **arrays,
        people=people if len(people) else np.full(entries, NO_PERSON, np.int64),
        marks=marks.reshape(entries, -1) if len(marks) else np.zeros((entries, sensitive_columns), np.int64),
        traces=traces.reshape(entries, -1) if len(traces) else np.zeros((entries, 0), np.int32),
    )


def load_array(conn: Connection, release: int, name: str, dtype: str) -> Array:
    """One array at a time, since the wire format takes several times its memory."""
    chunks = _chunks(conn, release, f"array_send({name})")
    return np.concatenate([np.empty(0, dtype), *(parse_array(chunk, dtype) for (chunk,) in chunks)])


def _load_bytes(conn: Connection, release: int, name: str, dtype: str) -> Array:
    chunks = _chunks(conn, release, name)
    return np.concatenate([np.empty(0, dtype), *(np.frombuffer(chunk or b"", dtype) for (chunk,) in chunks)])


def _chunks(conn: Connection, release: int, cell: str) -> Any:
    query = f"SELECT {cell} FROM pganon.ledger_rows WHERE release = $1 ORDER BY chunk"
    return conn.execute(query.encode(), [release], binary=True)


def save(conn: Connection, release: int, ledger: Ledger) -> None:
    has_people = bool((ledger.people != NO_PERSON).any())
    with copy_with_arrays(conn, f"pganon.ledger_rows (release, chunk, {', '.join([*ARRAYS, *BYTES])})") as copy:
        for chunk, start in enumerate(range(0, len(ledger), CHUNK)):
            some = slice(start, start + CHUNK)
            arrays = (np.asarray(getattr(ledger, name)[some], dtype) for name, dtype in ARRAYS.items())
            people, marks, traces = (
                np.asarray(getattr(ledger, name)[some], dtype).tobytes() for name, dtype in BYTES.items()
            )
            copy.write_row((Int8(release), Int4(chunk), *arrays, people if has_people else None, marks, traces))


def save_people(conn: Connection, release: int, store: Store, labels: str) -> None:
    """List each class's people from the written rows, so that the check of k owes nothing to the engine's count."""
    query = f"""INSERT INTO pganon.ledger_people
                SELECT $1, pganon_class, array_agg(pganon_person) FROM {store.rows} JOIN {labels} USING (pganon_group)
                GROUP BY pganon_class"""
    conn.execute(query.encode(), [release])


def forget_people(conn: Connection, release: int) -> None:
    """For a release that readers no longer have. A later erasure would not reach this list."""
    conn.execute("DELETE FROM pganon.ledger_people WHERE release = $1", [release])


def prune(conn: Connection, name: str, release: int, previous: int | None) -> None:
    """Keep this release's ledger and the series' latest. Of the `previous` one, keep only what the checks compare."""
    for table in TABLES:
        conn.execute(
            f"""DELETE FROM pganon.{table} WHERE release = ANY (ARRAY(
                    SELECT id FROM pganon.release r LEFT JOIN pganon.series s USING (name)
                    WHERE name = $1 AND id <> $2 AND id IS DISTINCT FROM latest AND id IS DISTINCT FROM $3::bigint
                ))""".encode(),
            [name, release, None if table == "ledger_people" else previous],
        )
    conn.execute(
        """UPDATE pganon.ledger_rows SET (keys, former_marks, people, marks, traces) = (NULL, NULL, NULL, NULL, NULL)
           WHERE release = $1 AND keys IS NOT NULL""",
        [previous],
    )
