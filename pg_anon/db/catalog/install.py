"""Installing and upgrading the catalog: Alembic's migrations, then the functions in sql/."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from hashlib import sha256
from importlib.resources import files

from pg_anon.db.connection import Connection, Dsn, connect, lock, require_writable, value
from pg_anon.errors import DatabaseError

ROUTINES = 2  # Raise this when sql/ changes in a way that an older program must not undo.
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
REFUSE_PUBLICATIONS = """\
-- A subscriber stops at the first change to a table that it lacks, and then receives no other table either.
DO $$
DECLARE
    publications text := (
        SELECT string_agg(DISTINCT quote_ident(pubname), ', ') FROM pg_publication_tables WHERE schemaname = 'pganon'
    );
BEGIN
    IF publications IS NOT NULL THEN
        RAISE object_not_in_prerequisite_state USING
            MESSAGE = format('publication %s would include pg-anon''s tables, which would stall its subscribers',
                             publications),
            HINT = 'Make it list its tables, or read docs/servers.md and run `pg-anon init --replicated`.';
    END IF;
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
    """Like `open_catalog`, inside a transaction that other edits wait for."""
    with open_catalog(dsn) as conn, conn.transaction():
        require_writable(conn)
        lock(conn, "edit")
        yield conn


def install(conn: Connection, replicated: bool = False) -> bool:
    """Install or upgrade the catalog, and tell whether there was anything to do.

    `replicated` accepts that a publication sends a new catalog's tables to its subscribers.
    """
    if _is_current(installed_version(conn)):
        return False
    if conn.is_read_only:
        raise DatabaseError(
            "The catalog must be installed or upgraded, and the connection is read-only.",
            "Run `pg-anon init` on the primary first.",
        )
    with conn.transaction():
        lock(conn, "install")
        version = installed_version(conn)
        if _is_current(version):
            return False
        conn.execute(script(version and version[0], replicated).encode())
    return True


def installed_version(conn: Connection) -> tuple[str, str] | None:
    """The revision of the tables and the stamp of the routines. Also takes on the role of the catalog's owner."""
    # From PostgreSQL 16, a member needs the SET option to take on a role.
    right = "SET" if conn.info.server_version >= 160_000 else "MEMBER"
    # This avoids to_regclass, whose cache can miss what another transaction has just committed.
    found = conn.execute(
        """SELECT pg_get_userbyid(nspowner), pg_has_role(session_user, nspowner, $1), session_user,
                  EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = 'alembic_version')
           FROM pg_namespace n WHERE nspname = 'pganon'""",
        [right],
    ).fetchone()
    if not found:
        return None
    owner, is_member, user, has_tables = found
    if not is_member:
        raise DatabaseError(
            f'The catalog belongs to role "{owner}", and "{user}" is not a member of it.',
            f'Connect as "{owner}", or run GRANT "{owner}" TO "{user}".',
        )
    conn.act_as(owner)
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
    """The newest revision of the tables."""
    return max(file.name[:4] for file in files("pg_anon._migrations.versions").iterdir() if file.name[0].isdigit())


@cache
def routines() -> dict[str, str]:
    """The scripts in sql/, by name, in the order that they run."""
    scripts = sorted((file for file in files("pg_anon._sql").iterdir() if file.name.endswith(".sql")), key=str)
    return {file.name: file.read_text(encoding="utf-8") for file in scripts}


def _stamp() -> str:
    return f"{ROUTINES} {sha256(''.join(routines().values()).encode()).hexdigest()[:16]}"


def script(revision: str | None = None, replicated: bool = False) -> str:
    """What brings a catalog at `revision`, or none, up to date. Run it in one transaction.

    Unless `replicated`, a first install fails where a publication would include its tables.
    """
    from alembic import command
    from alembic.config import Config

    tables = io.StringIO()
    config = Config(output_buffer=tables)
    config.set_main_option("script_location", str(files("pg_anon._migrations")).replace("%", "%%"))
    command.upgrade(config, f"{revision}:head" if revision else "head", sql=True)
    stamp = f"COMMENT ON TABLE pganon.alembic_version IS '{_stamp()}';\n"
    path = "SET LOCAL search_path = pg_catalog, pg_temp;\nSET LOCAL check_function_bodies = off;\n"
    guard = "" if revision or replicated else REFUSE_PUBLICATIONS
    return "\n".join([path, CREATE_SCHEMA, tables.getvalue(), guard, *routines().values(), stamp])


def install_models_for_session(conn: Connection) -> str:
    """Make the privacy models callable in this transaction, and return their schema.

    They become temporary functions, which any role may create with no catalog. A read-only connection cannot, so it
    uses the catalog's.
    """
    if not conn.is_read_only:
        scripts = [text for name, text in routines().items() if name.startswith("1") and "retired" not in name]
        conn.execute("SET LOCAL check_function_bodies = off")  # A function may call one that comes later.
        conn.execute("\n".join(scripts).replace("pganon.", "pg_temp.").encode())
        return "pg_temp"
    stamp = """SELECT obj_description(c.oid, 'pg_class') FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
               WHERE (nspname, relname) = ('pganon', 'alembic_version') AND has_schema_privilege(n.oid, 'USAGE')"""
    if value(conn, stamp) != _stamp():
        raise DatabaseError(
            "The connection is read-only, so the checks need the catalog's functions, which this role cannot use.",
            "Run `pg-anon init` on the primary, and grant this role USAGE on schema pganon.",
        )
    return "pganon"
