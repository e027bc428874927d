"""A private, disposable PostgreSQL server, reachable only through a Unix socket in a private directory."""

import os
import shlex
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Self
from urllib.parse import quote

from pg_anon.demo.binaries import find_bindir, run_as_server, server_account
from pg_anon.errors import DatabaseError

SUPERUSER = "postgres"
PORT = 5432  # This only names the socket file.
LONGEST_TEMP_PATH = 60  # A socket's whole path must fit in about 100 bytes.


class Server:
    """`with Server() as server:` starts a new cluster, and removes it with all its data afterwards."""

    def __init__(self, settings: Mapping[str, str | int] | None = None, primary: "Server | None" = None) -> None:
        """`settings` go into postgresql.conf. With a running `primary`, this server is its hot standby."""
        self._primary = primary
        self.bindir = find_bindir()
        self.directory = _private_directory()
        self.data = self.directory / "data"
        self.log = self.directory / "server.log"
        self._settings = {"listen_addresses": "", "unix_socket_directories": self.directory, "port": PORT}
        self._settings.update(settings or {})

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.remove()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        self.remove()

    def dsn(self, user: str = SUPERUSER, dbname: str = "postgres") -> str:
        host = quote(str(self.directory))
        return f"postgresql://{quote(user, safe='')}@/{quote(dbname, safe='')}?host={host}&port={PORT}"

    def start(self) -> None:
        if not self.data.exists():
            self._create()
        self._run("pg_ctl", "start", "--wait", "--log", self.log)

    def stop(self) -> None:
        """Shut down cleanly. The data stays for the next `start`."""
        self._run("pg_ctl", "stop", "--wait", "--mode=fast")

    def crash(self) -> None:
        """Stop with no checkpoint, so that the next `start` runs crash recovery."""
        self._run("pg_ctl", "stop", "--wait", "--mode=immediate")

    def restart(self) -> None:
        if self.running:
            self.stop()
        self.start()

    def remove(self) -> None:
        if self.running:
            self.crash()
        shutil.rmtree(self.directory, ignore_errors=True)

    @property
    def remove_command(self) -> str:
        """What `remove` does, for a shell. It uses no pg_ctl, which refuses root."""
        process_id = (self.data / "postmaster.pid").read_text().split()[0]
        return f"kill -QUIT {process_id} && rm -rf {shlex.quote(str(self.directory))}"

    @property
    def running(self) -> bool:
        return run_as_server(self.bindir / "pg_ctl", "status", "-D", self.data).returncode == 0

    def _create(self) -> None:
        if self._primary:
            follow = ("--dbname", self._primary.dsn(), "--write-recovery-conf")
            self._run("pg_basebackup", *follow, "--checkpoint=fast", "--no-sync")
        else:
            self._run("initdb", "--username", SUPERUSER, "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync")
        with (self.data / "postgresql.conf").open("a") as conf:
            for name, value in self._settings.items():
                escaped = str(value).replace("\\", "\\\\").replace("'", "''")
                conf.write(f"{name} = '{escaped}'\n")

    def _run(self, program: str, *arguments: str | Path) -> None:
        result = run_as_server(self.bindir / program, "-D", self.data, *arguments)
        if result.returncode:
            log = self.log.read_text(errors="replace").splitlines()[-3:] if self.log.exists() else []
            raise DatabaseError(
                f"The private server's {program} failed: {' '.join([*result.stderr.splitlines(), *log])}",
                "To use another PostgreSQL, name its programs' directory in PG_ANON_BINDIR.",
            )


def _private_directory() -> Path:
    account = server_account()
    parent = tempfile.gettempdir()
    if account or len(parent) > LONGEST_TEMP_PATH:  # Root's TMPDIR may be closed to the server's account.
        parent = "/tmp"
    directory = Path(tempfile.mkdtemp(prefix="pg-anon-", dir=parent))
    if account:
        os.chown(directory, account.pw_uid, account.pw_gid)
    return directory
