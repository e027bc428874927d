"""Who may read a release."""

from typing import Any

from psycopg.sql import SQL, Composable, Identifier

from pg_anon.db.connection import Connection, lock, records, value, values
from pg_anon.errors import DatabaseError, UsageError, did_you_mean

PUBLIC = "public"


def require_roles(conn: Connection, roles: list[str]) -> None:
    """Refuse any of `roles` that does not exist, before the long work."""
    known = values(conn, "SELECT rolname FROM pg_roles") if roles else []
    for role in roles:
        if role not in known and role.lower() != PUBLIC:
            raise UsageError(f'There is no role "{role}" to grant to.', did_you_mean(role, known, "Create it first."))


def grant(conn: Connection, relation: str, schema: str, roles: list[str]) -> None:
    """Let `roles` read `relation`, and use its `schema`."""
    for role in roles:
        is_public = role.lower() == PUBLIC and not value(conn, "SELECT true FROM pg_roles WHERE rolname = $1", role)
        _grant(conn, relation, schema, PUBLIC if is_public else role, SQL("SELECT"))


def readers(conn: Connection, relation: str) -> list[dict[str, Any]]:
    """Each SELECT grant: its role, whether it may be passed on, and its column unless it is on the whole relation."""
    query = """
        SELECT CASE grantee WHEN 0 THEN 'public' ELSE pg_get_userbyid(grantee) END AS role,
               is_grantable, attname AS column
        FROM (SELECT NULL::name AS attname, relacl AS acl FROM pg_class WHERE oid = $1::regclass
              UNION ALL SELECT attname, attacl FROM pg_attribute WHERE attrelid = $1::regclass) acls, aclexplode(acl)
        WHERE privilege_type = 'SELECT' AND pg_get_userbyid(grantee) <> current_user"""
    return records(conn, query, relation)


def restore(conn: Connection, relation: str, schema: str, earlier: list[dict[str, Any]]) -> None:
    """Give a new `relation` in `schema` the grants that `readers` found `earlier`, on the columns that it still has."""
    columns = values(conn, "SELECT attname FROM pg_attribute WHERE attrelid = $1::regclass", relation)
    for each in earlier:
        if each["column"] in (None, *columns):
            right = SQL("SELECT ({})").format(Identifier(each["column"])) if each["column"] else SQL("SELECT")
            _grant(conn, relation, schema, each["role"], right, each["is_grantable"])


def _grant(conn: Connection, relation: str, schema: str, role: str, right: Composable, grantable: bool = False) -> None:
    grantee = Identifier(role)
    may_use = "SELECT has_schema_privilege($1, $2, 'USAGE')"
    option = SQL("WITH GRANT OPTION" if grantable else "")
    conn.execute(SQL("GRANT {} ON {} TO {} {}").format(right, SQL(relation), grantee, option))
    if not value(conn, may_use, role, schema):
        lock(conn, "schemas")  # Two grants on one schema at once would fail.
        conn.execute(SQL("GRANT USAGE ON SCHEMA {} TO {}").format(Identifier(schema), grantee))
        if not value(conn, may_use, role, schema):
            raise DatabaseError(f'Role "{role}" may not use schema "{schema}".', "Have its owner grant USAGE on it.")
