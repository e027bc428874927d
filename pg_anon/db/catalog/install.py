"""Installing and upgrading the catalog: Alembic's migrations, then the functions in sql/."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from importlib.resources import files

from psycopg.sql import SQL, Identifier

from pg_anon.db.connection import Connection, Dsn, connect, lock, value
from pg_anon.errors import DatabaseError

ROUTINES = 2  # raise this when sql/ changes in a way that an older program must not undo
CREATE_SCHEMA = """\
-- A schema made beforehand spares the publisher the CREATE privilege on the database.
-- Whoever runs this script, the schema's owner owns all that is in it.
DO $$ BEGIN
    IF to_regnamespace('pganon') IS NULL THEN
        CREATE SCHEMA pganon;
    END IF;
    PERFORM set_config('role', pg_get_userbyid(nspowner), true) FROM pg_namespace WHERE nspname = 'pganon';
END $$;
"""


@contextmanager
def open_catalog(dsn: Dsn) -> Iterator[Connection]:
    """A connection that acts as the catalog's owner, with the catalog installed and current."""
    with connect(dsn) as conn:
        install(conn)
        yield conn


@contextmanager
def editing_catalog(dsn: Dsn) -> Iterator[Connection]:
    """In a transaction that other edits wait for."""
    with open_catalog(dsn) as conn, conn.transaction():
        lock(conn, "edit")
        yield conn


def install(conn: Connection) -> bool:
    """Was there anything to do?"""
    if _is_current(installed_version(conn)):
        return False
    with conn.transaction():
        lock(conn, "install")
        version = installed_version(conn)
        if _is_current(version):
            return False
        conn.execute(script(version and version[0]).encode())
    return True


def installed_version(conn: Connection) -> tuple[str, str] | None:
    """The revision of the tables and the stamp of the routines. Also takes on the role of the catalog's owner."""
    # Not to_regclass: within a transaction, its cache can miss what another has just committed.
    found = conn.execute(
        """SELECT pg_get_userbyid(nspowner), pg_has_role(session_user, nspowner, 'MEMBER'), session_user,
                  EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'alembic_version')
           FROM pg_namespace n WHERE nspname = 'pganon'"""
    ).fetchone()
    if not found:
        return None
    owner, is_member, user, has_tables = found
    if not is_member:
        raise DatabaseError(
            f'The catalog belongs to role "{owner}", and "{user}" is not a member of it.',
            f'Connect as "{owner}", or have it granted to you.',
        )
    conn.execute(SQL("SET ROLE {}").format(Identifier(owner)))
    if not has_tables:
        return None
    revision = value(conn, "SELECT version_num FROM pganon.alembic_version")
    stamp = value(conn, "SELECT obj_description('pganon.alembic_version'::regclass, 'pg_class')") or "0"
    if revision > head() or int(stamp.split()[0]) > ROUTINES:
        raise DatabaseError(f"The catalog (revision {revision}) is newer than this program.", "Upgrade pg-anon.")
    return revision, stamp


def _is_current(version: tuple[str, str] | None) -> bool:
    return version == (head(), _stamp())


def head() -> str:
    return max(file.name[:4] for file in files("pg_anon._migrations.versions").iterdir() if file.name[0].isdigit())


@cache
def routines() -> dict[str, str]:
    scripts = sorted((file for file in files("pg_anon._sql").iterdir() if file.name.endswith(".sql")), key=str)
    return {file.name: file.read_text(encoding="utf-8") for file in scripts}


def _stamp() -> str:
    return f"{ROUTINES} {sha256(''.join(routines().values()).encode()).hexdigest()[:16]}"


def script(revision: str | None = None) -> str:
    """What brings a catalog at `revision`, or none, up to date. Run it in one transaction."""
    from alembic import command
    from alembic.config import Config

    tables = io.StringIO()
    config = Config(output_buffer=tables)
    config.set_main_option("script_location", str(files("pg_anon._migrations")).replace("%", "%%"))
    command.upgrade(config, f"{revision}:head" if revision else "head", sql=True)
    stamp = f"COMMENT ON TABLE pganon.alembic_version IS '{_stamp()}';\n"
    path = "SET LOCAL search_path = pg_catalog, pg_temp;\nSET LOCAL check_function_bodies = off;\n"
    return "\n".join([path, CREATE_SCHEMA, tables.getvalue(), *routines().values(), stamp])


def install_models_for_session(conn: Connection) -> None:
    """The privacy models as temporary functions, for any role and with no catalog."""
    conn.execute(routines()["10_models.sql"].replace("pganon.", "pg_temp.").encode())
