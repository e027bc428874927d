"""The demo: on a private server, an owner publishes the synthetic patients and an analyst reads the result."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

import pg_anon
from pg_anon.db.connection import connect, records, value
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


@dataclass(frozen=True)
class KeptServer:
    owner_dsn: str
    reader_dsn: str
    psql: str
    stop_command: str


@dataclass(frozen=True)
class Tour:
    source_rows: int
    unique_rows: int  # which their quasi-identifiers single out
    before: list[dict[str, Any]]
    release: Release
    after: list[dict[str, Any]]  # one class, as the reader sees it
    smallest_class: int  # as the reader counts it
    reader_can_read_source: bool
    server: KeptServer | None


def run(keep: bool = False, progress: Listener | None = None) -> Tour:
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
                server=KeptServer(owner, reader, str(server.bindir / "psql"), server.remove_command) if keep else None,
            )
        if keep:
            cleanup.pop_all()
        return tour


@contextmanager
def _without_libpq_environment() -> Iterator[None]:
    """PGSERVICE or PGHOSTADDR could lead the demo to a real database."""
    hidden = {name: os.environ.pop(name) for name in list(os.environ) if name[:2] == "PG" and name[:3] != "PG_"}
    try:
        yield
    finally:
        os.environ.update(hidden)
