"""A private PgBouncer in transaction mode, in front of a private server."""

import shutil
import subprocess
from contextlib import contextmanager

from psycopg.conninfo import make_conninfo

from pg_anon.demo.binaries import server_account
from pg_anon.demo.server import PORT
from tests.support.clinic import eventually
from tests.support.databases import Login

POOLER_PORT = 6432  # It only names the socket file.


@contextmanager
def pgbouncer(server, db, pool_size):
    """Yield the owner of `db` as a `Login` through the pooler, whose socket lies in the server's directory."""
    program = shutil.which("pgbouncer") or shutil.which("pgbouncer", path="/usr/sbin")
    assert program, "These tests need PgBouncer: apt-get install pgbouncer"
    users, settings = server.directory / "users.txt", server.directory / "pgbouncer.ini"
    users.write_text(f'"{db.name}" ""\n')
    settings.write_text(
        f"""[databases]
            {db.dbname} = host={server.directory} port={PORT}
            [pgbouncer]
            unix_socket_dir = {server.directory}
            listen_port = {POOLER_PORT}
            auth_type = trust
            auth_file = {users}
            pool_mode = transaction
            default_pool_size = {pool_size}
            query_wait_timeout = 60\n"""
    )
    account = server_account()
    with subprocess.Popen([program, "--quiet", *(["--user", account.pw_name] if account else []), settings]) as process:
        try:
            eventually((server.directory / f".s.PGSQL.{POOLER_PORT}").exists)
            yield Login(make_conninfo(db.dsn, port=POOLER_PORT))
        finally:
            process.terminate()
