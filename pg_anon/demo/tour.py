"""The demo: on a private server, an owner publishes the synthetic patients and an analyst reads the result."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pg_anon
from pg_anon.db.connection import Connection, connect, records, value
from pg_anon.demo import data
from pg_anon.demo.server import Server
from pg_anon.progress import Listener
from pg_anon.results.release import Release

DATABASE, OWNER, READER = "clinic", "dba", "analyst"
K = 10
QUASI = "age, sex, zip, education, admitted_on"
BEFORE = f"SELECT full_name, {QUASI}, diagnosis, ward FROM public.patients ORDER BY id LIMIT 6"
AFTER = f"""
    SELECT {QUASI}, diagnosis, ward FROM anonymized.patients
    WHERE ({QUASI}) = (SELECT {QUASI} FROM anonymized.patients
                       GROUP BY {QUASI} ORDER BY count(*), md5(row({QUASI})::text) LIMIT 1)"""
UNIQUE_ROWS = f"SELECT count(*) FROM (SELECT FROM public.patients GROUP BY {QUASI} HAVING count(*) = 1) AS alone"
CHECK = f"SELECT count(*) FROM anonymized.patients GROUP BY {QUASI} ORDER BY 1 LIMIT 1"
BY_AGE = "SELECT age / 20 * 20, count(*) FROM {} WHERE age >= 20 AND age < 100 GROUP BY 1 ORDER BY 1"


@dataclass(frozen=True)
class KeptServer:
    owner_dsn: str
    reader_dsn: str
    psql: str
    stop_command: str


@dataclass(frozen=True)
class Tour:
    """What the demo shows.

    Attributes:
        source_rows: How many patients there are.
        unique_rows: How many of them their quasi-identifiers single out.
        before: The first rows of the source.
        release: What `publish` returned.
        after: One class, as the reader sees it.
        smallest_class: The size of the smallest class, as the reader counts it.
        reader_can_read_source: Whether PostgreSQL would let the reader see the source.
        by_age: One query's counts from the source, and from the estimates.
        server: How to reach the server, if it was left running.
    """

    source_rows: int
    unique_rows: int
    before: list[dict[str, Any]]
    release: Release
    after: list[dict[str, Any]]
    smallest_class: int
    reader_can_read_source: bool
    by_age: list[dict[str, Any]]
    server: KeptServer | None


def run(keep: bool = False, progress: Listener | None = None) -> Tour:
    """Run the demo. With `keep` the server stays up afterwards. `progress` hears of each stage of the release."""
    with _without_libpq_environment(), ExitStack() as cleanup:
        server = cleanup.enter_context(Server())
        with connect(server.dsn()) as conn:
            conn.execute(f"CREATE ROLE {OWNER} LOGIN; CREATE ROLE {READER} LOGIN")
            conn.execute(f"CREATE DATABASE {DATABASE} OWNER {OWNER}")
        owner, reader = server.dsn(OWNER, DATABASE), server.dsn(READER, DATABASE)
        data.load(owner)
        release = pg_anon.publish(owner, table="patients", k=K, grant=[READER], progress=progress)
        with connect(owner) as as_owner, connect(reader) as as_reader:
            tour = Tour(
                source_rows=value(as_owner, "SELECT count(*) FROM public.patients"),
                unique_rows=value(as_owner, UNIQUE_ROWS),
                before=records(as_owner, BEFORE),
                release=release,
                after=records(as_reader, AFTER),
                smallest_class=value(as_reader, CHECK),
                reader_can_read_source=value(as_reader, "SELECT has_table_privilege('public.patients', 'SELECT')"),
                by_age=_by_age(as_owner, as_reader),
                server=KeptServer(owner, reader, str(server.bindir / "psql"), server.remove_command) if keep else None,
            )
        if keep:
            cleanup.pop_all()
        return tour


def _by_age(as_owner: Connection, as_reader: Connection) -> list[dict[str, Any]]:
    source = as_owner.execute(BY_AGE.format("public.patients").encode()).fetchall()
    estimated = dict(as_reader.execute(BY_AGE.format("anonymized.patients_estimated").encode()).fetchall())
    return [{"age": f"{age}-{age + 19}", "source": rows, "estimated": estimated.get(age, 0)} for age, rows in source]


@contextmanager
def _without_libpq_environment() -> Iterator[None]:
    """PGSERVICE or PGHOSTADDR could lead the demo to a real database."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name[:2] == "PG" and name[:3] != "PG_"}
    try:
        yield
    finally:
        os.environ.update(hidden)
