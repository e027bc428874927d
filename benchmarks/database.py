"""A private server with default settings, and the real command line run against it by a role that is no superuser."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from io import BytesIO
from typing import Any

import pandas as pd
import psycopg
import pyarrow as pa
import pyarrow.csv

import pg_anon
from benchmarks.measure import PG_ANON, Record, timed
from pg_anon.demo.server import Server
from pg_anon.hierarchy.kinds import Hierarchy

NAME = "bench"  # of the role, the database, the policy and the release
RELEASE = f"anonymized.{NAME}"
SQL_TYPES = {"i": "integer", "f": "float8"}
COPY_ROWS = 100_000


class Database:
    def __init__(self, dsn: str, conn: psycopg.Connection[Any], admin: psycopg.Connection[Any], timeout: float) -> None:
        self.dsn, self.conn, self.timeout = dsn, conn, timeout
        self._admin = admin

    def load(self, table: str, frame: pd.DataFrame, keyed: bool = False) -> None:
        columns = [f'"{name}" {SQL_TYPES.get(dtype.kind, "text")}' for name, dtype in frame.dtypes.items()]
        self.conn.execute(f"DROP TABLE IF EXISTS {table} CASCADE; CREATE TABLE {table} ({', '.join(columns)})")
        with self.conn.cursor().copy(f"COPY {table} FROM STDIN (FORMAT csv)") as copy:
            for batch in pa.Table.from_pandas(frame, preserve_index=False).to_batches(COPY_ROWS):
                text = BytesIO()
                pyarrow.csv.write_csv(batch, text, pyarrow.csv.WriteOptions(include_header=False))
                copy.write(text.getvalue())
        if keyed:
            self.conn.execute(f"ALTER TABLE {table} ADD id serial PRIMARY KEY")
        self.repair(table)

    def repair(self, table: str) -> None:
        """Do now what autovacuum would do in the middle of a measurement."""
        self.conn.execute(f"VACUUM ANALYZE {table}")

    def checkpoint(self) -> None:
        self._admin.execute("CHECKPOINT")

    def reset(self) -> None:
        """A new catalog, so that the next release is a first one."""
        self._admin.execute(  # the server's side of a command that ran out of time
            "SELECT pg_terminate_backend(pid, 60000) FROM pg_stat_activity WHERE usename = %s AND pid <> %s",
            [NAME, self.conn.info.backend_pid],
        )
        self.conn.execute("DROP SCHEMA IF EXISTS anonymized, pganon CASCADE")
        pg_anon.init(self.dsn)

    def approve(self, table: str, policy: Mapping[str, Any], hierarchies: Mapping[str, Hierarchy]) -> None:
        self.reset()
        for name, hierarchy in hierarchies.items():
            pg_anon.save_hierarchy(self.dsn, name, hierarchy)
        pg_anon.apply_policy(self.dsn, {**policy, "name": NAME, "table": table})

    def command(self, *arguments: object, env: Mapping[str, str] | None = None) -> tuple[Record, str]:
        self.checkpoint()
        return timed([*PG_ANON, *arguments, "--dsn", self.dsn], self.timeout, env)

    def publish(self, env: Mapping[str, str] | None = None) -> Record:
        record, printed = self.command("publish", "--name", NAME, "--json", env=env)
        release = json.loads(printed)
        kept = "seconds", "loss", "k", "classes", "rows_published", "rows_suppressed", "rows_waiting"
        return record | {key: release[key] for key in kept} | {"version": f"PostgreSQL {self.version}"}

    @property
    def version(self) -> str:
        return (self.conn.info.parameter_status("server_version") or "").split()[0]

    def change_one_percent(self, table: str) -> None:
        """In a table with an id and an age: equal numbers of rows are inserted, updated and deleted."""
        fields = self.conn.execute(f"TABLE {table} LIMIT 0").description or []
        copied = ", ".join(f'"{field.name}"' for field in fields if field.name != "id")
        self.conn.execute(
            f"INSERT INTO {table} (id, {copied}) SELECT -id, {copied} FROM {table} WHERE id % 300 = 1;"
            f"UPDATE {table} SET age = age + 1 WHERE id % 300 = 2;"
            f"DELETE FROM {table} WHERE id % 300 = 3"
        )
        self.repair(table)


@contextmanager
def private_database(timeout: float) -> Iterator[Database]:
    with Server() as server, psycopg.connect(server.dsn(), autocommit=True) as admin:
        admin.execute(f"CREATE ROLE {NAME} LOGIN")
        admin.execute(f"CREATE DATABASE {NAME} OWNER {NAME}")
        with psycopg.connect(server.dsn(NAME, NAME), autocommit=True) as conn:
            yield Database(server.dsn(NAME, NAME), conn, admin, timeout)
