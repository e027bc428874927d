"""What readers have now: finding it, and withdrawing it."""

from dataclasses import dataclass

from pg_anon.db.catalog import log
from pg_anon.db.connection import Connection, records, value, values
from pg_anon.db.release import ledger
from pg_anon.errors import UsageError, did_you_mean


@dataclass(frozen=True)
class Publication:
    """Relations are qualified and quoted names. With `as = "table"` the relation is the storage."""

    name: str
    release: int
    relation: str
    storage: str
    withdrawn: bool
    preview: bool
    policy_name: str
    part_of: str | None  # the release or audience that it is made from, if any
    logged_as: str  # its name in the log; estimates go by that of their release or audience
    series: str  # the name of the main release


def find(conn: Connection, name: str) -> Publication | None:
    query = """
        SELECT p.name, release, relation, storage, withdrawn, r.number IS NULL AS preview, r.policy_name, part_of,
               r.name AS logged_as, main.name AS series
        FROM pganon.publication p JOIN pganon.release r ON r.id = release
        JOIN pganon.release main ON main.id = coalesce(r.made_from, r.id) WHERE p.name = $1"""
    return next((Publication(**row) for row in records(conn, query, name)), None)


def require(conn: Connection, name: str) -> Publication:
    """By its name, or by that of its view."""
    known = dict(conn.execute("SELECT relation, name FROM pganon.publication").fetchall())
    if found := find(conn, name) or find(conn, known.get(name, "")):
        return found
    raise UsageError(f'There is no release named "{name}".', did_you_mean(name, known.values(), "Publish one first."))


def parts(conn: Connection, name: str) -> list[Publication]:
    """The relations that are made from a release."""
    names = values(conn, "SELECT name FROM pganon.publication WHERE part_of = $1 ORDER BY name", name)
    return [found for each in names if (found := find(conn, each))]


def audiences(conn: Connection, name: str) -> list[Publication]:
    return [part for part in parts(conn, name) if part.logged_as == part.name]


def is_ours(conn: Connection, relation: str, storage: str) -> bool:
    return value(conn, "SELECT pganon._is_ours(to_regclass($1), to_regclass($2))", relation, storage)


def dependents(conn: Connection, relation: str) -> list[str]:
    return values(
        conn,
        """SELECT DISTINCT ev_class::regclass::text
           FROM pg_depend JOIN pg_rewrite r ON (classid, objid) = ('pg_rewrite'::regclass, r.oid)
           WHERE (refclassid, refobjid) = ('pg_class'::regclass, to_regclass($1)) AND ev_class <> refobjid
           ORDER BY 1""",
        relation,
    )


def refuse_if_renamed(conn: Connection, published: Publication) -> None:
    """Under another name it would keep its rows and readers, out of our sight."""
    if is_ours(conn, published.relation, published.storage):
        return
    if published.relation != published.storage:
        moved = dependents(conn, published.storage)
    else:
        marked = """SELECT conrelid::regclass::text FROM pg_constraint
                    WHERE conname = 'written_by_pg_anon' AND obj_description(oid, 'pg_constraint') = $1
                      AND connamespace <> 'pganon'::regnamespace"""
        moved = values(conn, marked, published.name)
    if moved:
        raise UsageError(
            f"{published.relation} was renamed or redefined, and {', '.join(moved)} still shows its rows.",
            "Put it back as it was, or drop it.",
        )


def withdraw(conn: Connection, published: Publication) -> None:
    """Revoking reaches even the snapshots that are already open."""
    for part in parts(conn, published.name):
        withdraw(conn, part)
    is_view = published.relation != published.storage
    if not is_view:  # A view is found from its storage, whatever it is called.
        refuse_if_renamed(conn, published)
    if is_ours(conn, published.storage, published.storage):
        views = dependents(conn, published.storage) if is_view else []
        for relation in (published.storage, *views):
            conn.execute("CALL pganon._make_private($1)", [relation])
        # A store shows nothing without its labels. Its values stay, as the series' record of what it last showed.
        labels = value(conn, "SELECT to_regclass($1)::text", f"{published.storage}_labels") if is_view else None
        conn.execute(f"DELETE FROM {labels or published.storage}".encode())
    conn.execute("UPDATE pganon.publication SET withdrawn = true WHERE name = $1", [published.name])
    if published.logged_as == published.name:
        log.add_event(conn, published.release, "withdraw")
        ledger.forget_people(conn, published.release)


def advance(conn: Connection, published: Publication, release: int) -> None:
    """Note that a later release has been written, which readers do not get because this one is withdrawn."""
    conn.execute("UPDATE pganon.publication SET release = $2 WHERE release = $1", [published.release, release])
