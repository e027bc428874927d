"""Databases and roles that last for one test."""

import os
import secrets
import subprocess
from contextlib import contextmanager
from pathlib import Path

import psycopg
from psycopg.conninfo import conninfo_to_dict, make_conninfo

from pg_anon.demo.binaries import find_bindir
from pg_anon.demo.server import Server

LIBPQ_VARIABLES = {
    option.keyword.decode(): option.envvar.decode() for option in psycopg.pq.Conninfo.get_defaults() if option.envvar
}


class Login:
    """A role in one database. Each call makes a connection of its own, so it outlives a server restart."""

    def __init__(self, dsn):
        self.dsn = dsn
        self.name = conninfo_to_dict(dsn).get("user")

    @property
    def environment(self):
        """The same connection as libpq's environment variables."""
        return {
            LIBPQ_VARIABLES[key]: value for key, value in conninfo_to_dict(self.dsn).items() if key in LIBPQ_VARIABLES
        }

    def connect(self, autocommit=True, **options):
        return psycopg.connect(self.dsn, autocommit=autocommit, **{"client_encoding": "UTF8"} | options)

    def sql(self, query, params=None):
        with self.connect() as conn:
            cursor = conn.execute(query, params)
            return cursor.fetchall() if cursor.description else []

    def value(self, query, params=None):
        return self.sql(query, params)[0][0]

    def load(self, dump):
        """Run a script of this folder through psql."""
        script = Path(__file__).with_name(dump)
        command = [find_bindir() / "psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", "-f", script, self.dsn]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


class Database(Login):
    """A new database, seen as its owner, who is no superuser. Leaving `with` drops it and its roles."""

    def __init__(self, admin_dsn, dbname=None, owner=None, encoding="UTF8"):
        self.dbname = dbname or f"pg_anon_test_{secrets.token_hex(5)}"
        self.admin_dsn = make_conninfo(admin_dsn, dbname=self.dbname)
        self._cluster = Login(admin_dsn)
        self._roles = []
        super().__init__(self.role("owner", name=owner).dsn)
        self._cluster.sql(
            f'CREATE DATABASE "{self.dbname}" OWNER "{self.name}" TEMPLATE template0 '
            f"ENCODING '{encoding}' {'' if encoding == 'UTF8' else 'LOCALE ' + repr('C')}"
        )

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._cluster.sql(f'DROP DATABASE "{self.dbname}" WITH (FORCE)')
        self._cluster.sql("DROP ROLE IF EXISTS " + ", ".join(f'"{name}"' for name in self._roles))

    def admin(self, query, params=None):
        return Login(self.admin_dsn).sql(query, params)

    def role(self, prefix="role", name=None):
        name, password = name or f"{prefix}_{secrets.token_hex(5)}", secrets.token_hex(16)
        self._cluster.sql(f"""CREATE ROLE "{name}" LOGIN PASSWORD '{password}'""")
        self._roles.append(name)
        return Login(make_conninfo(self.admin_dsn, user=name, password=password))


class OwnServer(Server):
    def database(self, dbname=None, owner=None, encoding="UTF8"):
        """Like the `db` fixture. Pass another database's names to restore its dump here."""
        return Database(self.dsn(), dbname, owner, encoding)


def docker_answers():
    """Docker is used only where DOCKER_HOST asks for it."""
    if not os.environ.get("DOCKER_HOST"):
        return False
    import docker

    try:
        return docker.from_env(timeout=5).ping()
    except (docker.errors.DockerException, OSError):
        return False


@contextmanager
def shared_server():
    """Yield a superuser's DSN."""
    binaries_chosen = os.environ.get("PG_ANON_PG_VERSION") or os.environ.get("PG_ANON_BINDIR")
    if dsn := os.environ.get("PG_ANON_TEST_DSN"):
        yield dsn
    elif not binaries_chosen and docker_answers():
        from testcontainers.postgres import PostgresContainer

        with PostgresContainer("postgres:18", driver=None).with_command("postgres -c fsync=off") as container:
            yield container.get_connection_url()
    else:
        with Server({"fsync": "off"}) as server:
            yield server.dsn()
