"""Finds PostgreSQL's server programs, or fetches conda-forge's build of them."""

import fcntl
import os
import pwd
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

from pg_anon.errors import DatabaseError, UsageError

OLDEST_VERSION = 14
NEWEST_VERSION = 18


def server_account() -> pwd.struct_passwd | None:
    """The account that runs the server when that cannot be our own: PostgreSQL refuses root."""
    if os.geteuid() != 0:
        return None
    try:
        return pwd.getpwnam("nobody")
    except KeyError:
        raise DatabaseError(
            'PostgreSQL cannot run as root, and there is no account "nobody".', "Run this as an ordinary user."
        ) from None


def run_as_server(*command: str | Path) -> subprocess.CompletedProcess[str]:
    """Run `command` under the server's account, and capture its output."""
    account = server_account()
    return subprocess.run(
        command,
        user=account.pw_uid if account else None,
        group=account.pw_gid if account else None,
        extra_groups=[] if account else None,
        cwd="/",
        env={"PATH": os.defpath, "LC_ALL": "C"},  # PGPORT, PGDATA and the like describe some other server.
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def find_bindir() -> Path:
    """The directory of the server's programs: the one that is asked for, an installed one, or a fetched one."""
    if chosen := os.environ.get("PG_ANON_BINDIR"):
        if not _usable(bindir := Path(chosen).absolute()):
            raise UsageError(
                f"PG_ANON_BINDIR ({chosen}) holds no PostgreSQL {OLDEST_VERSION} or later that can run here.",
                "Name the directory of initdb and postgres. Under root, the account nobody must be able to read it.",
            )
        return bindir
    if version := os.environ.get("PG_ANON_PG_VERSION"):
        if not version.isdecimal() or int(version) < OLDEST_VERSION:
            raise UsageError(
                f'PG_ANON_PG_VERSION is "{version}".', f"Give a major version, {OLDEST_VERSION} or later, or unset it."
            )
        return _from_conda_forge(int(version))
    return next(filter(_usable, _installed()), None) or _from_conda_forge(NEWEST_VERSION)


def _installed() -> Iterator[Path]:
    if initdb := shutil.which("initdb"):
        yield Path(initdb).resolve().parent
    if pg_config := shutil.which("pg_config"):
        yield Path(subprocess.run([pg_config, "--bindir"], capture_output=True, text=True).stdout.strip())
    yield from sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)


def _usable(bindir: Path) -> bool:
    try:
        version = re.search(r"\d+", run_as_server(bindir / "postgres", "--version").stdout)
    except OSError:
        return False
    return version is not None and int(version[0]) >= OLDEST_VERSION and (bindir / "initdb").exists()


def _cache_directory() -> Path:
    if server_account():  # Root's home is closed to that account.
        return Path("/var/cache/pg-anon")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "pg-anon"


def _from_conda_forge(version: int) -> Path:
    cache = _cache_directory()
    prefix = cache / f"postgresql-{version}"
    complete = prefix / ".complete"
    if not complete.exists():
        umask = os.umask(0o022)
        try:
            cache.mkdir(parents=True, exist_ok=True)
            with (cache / "lock").open("w") as lock:
                fcntl.flock(lock, fcntl.LOCK_EX)
                if not complete.exists():
                    _install(version, prefix, cache)
                    complete.touch()
        except OSError as error:
            raise DatabaseError(
                f"Cannot write to {cache}: {error.strerror}.", "Install PostgreSQL, or set XDG_CACHE_HOME."
            ) from None
        finally:
            os.umask(umask)
    return prefix / "bin"


def _install(version: int, prefix: Path, cache: Path) -> None:
    import asyncio

    try:
        import rattler
    except ImportError:
        raise UsageError(
            "No PostgreSQL server is installed, and py-rattler, which fetches one, is missing.",
            'Install PostgreSQL, or install pg-anon with its demo extra: pip install ".[demo]" in its checkout.',
        ) from None

    async def fetch() -> None:
        records = await rattler.solve(
            ["conda-forge"],
            [f"postgresql {version}.*"],
            gateway=rattler.Gateway(cache_dir=cache / "repodata"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(records, prefix, cache_dir=cache / "packages", show_progress=False)

    print(f"Fetching PostgreSQL {version} from conda-forge into {prefix} (once).", file=sys.stderr)
    try:
        asyncio.run(fetch())
    except Exception as error:  # The errors of rattler share no narrower base.
        raise DatabaseError(
            f"Cannot fetch PostgreSQL {version} from conda-forge: {error}",
            "Check the network, or install PostgreSQL and name its programs' directory in PG_ANON_BINDIR.",
        ) from None
