"""What the plan and the report read, besides a snapshot."""

from typing import Any

import numpy as np
from psycopg.sql import SQL, Identifier

from pg_anon.columns import NUMBERS, Array
from pg_anon.db.connection import Connection, value, values
from pg_anon.db.source.relation import Source, open_source
from pg_anon.db.source.snapshot import Snapshot
from pg_anon.results.report import Reader


def class_counts(conn: Connection, release: int, by_person: bool) -> tuple[Array, Array]:
    """The rows and the people of each class, from the ledger."""
    found = conn.execute(
        """SELECT size, (SELECT count(DISTINCT person) FROM unnest(people) person)
           FROM pganon.ledger_class LEFT JOIN pganon.ledger_people USING (release, class)
           WHERE release = $1 AND size > 0""",
        [release],
    ).fetchall()
    rows, people = np.array(found, np.int64).reshape(-1, 2).T
    return rows, people if by_person else rows


def unchanged_cells(conn: Connection, taken: Snapshot, rows: list[int]) -> dict[int, dict[str, str | None]]:
    """The sensitive and kept values of a few rows, as text."""
    names = list(taken.policy.having("sensitive", "keep"))
    cells = [SQL("n - 1"), *(SQL("{}::text").format(taken.column(name)) for name in names)]
    query = SQL("SELECT {} FROM {} WHERE n = ANY ($1::int[])").format(SQL(", ").join(cells), taken.relation)
    found = conn.execute(query, [[row + 1 for row in rows]])
    return {row: dict(zip(names, texts, strict=True)) for row, *texts in found}


def plain_check(conn: Connection, relation: str, requirement: dict[str, Any]) -> str:
    """A GROUP BY that any reader of the release can run. It holds no band edge, and no value that the release lacks."""
    release = open_source(conn, relation)
    counts = {"smallest_class": "count(*)"}
    for place, rule in enumerate(requirement["sensitive"], 1):
        name, quoted = rule["column"], value(conn, "SELECT quote_ident($1)", rule["column"])
        counted = f"count(DISTINCT {quoted})"
        if missing := _missing_that_show(conn, release, name, rule["missing"]):
            cast_to = "numeric" if release.columns[name].kind in NUMBERS else "text"
            counted += f" FILTER (WHERE {quoted}::{cast_to} NOT IN ({', '.join(missing)}))"
        counts["fewest_values" + f"_{place}" * (len(requirement["sensitive"]) > 1)] = counted
    quasi = values(conn, "SELECT quote_ident(name) FROM unnest($1::text[]) name", requirement["quasi"])
    least = ",\n       ".join(f"min({count}) OVER () AS {name}" for name, count in counts.items())
    grouped = ",\n         ".join(", ".join(quasi[start : start + 6]) for start in range(0, len(quasi), 6))
    return f"SELECT {least}\nFROM {relation}\nGROUP BY {grouped}\nLIMIT 1;"


def _missing_that_show(conn: Connection, release: Source, column: str, missing: list[str]) -> list[str]:
    """The words for a missing value that the release shows, as SQL literals."""
    query = SQL(
        """SELECT quote_literal(word) FROM unnest($1::text[]) listed (word)
           WHERE EXISTS (SELECT FROM {0} shown WHERE shown.{1}::{2} = listed.word::{2})"""
    ).format(release.view, Identifier(column), SQL("numeric" if release.columns[column].kind in NUMBERS else "text"))
    return values(conn, query, missing)


def full_check(conn: Connection, name: str) -> str:
    """The statement that repeats every check of the release `name`."""
    return value(conn, "SELECT format('SELECT * FROM pganon.verify(%L);', $1::text)", name)


def readers(conn: Connection, relation: str) -> list[Reader]:
    """Who holds a grant on a relation. Superusers and publishers can read everything, and are no members here."""
    query = """
        SELECT CASE grantee WHEN 0 THEN 'PUBLIC' ELSE pg_get_userbyid(grantee) END, ARRAY(
            SELECT rolname::text FROM pg_roles member
            WHERE CASE grantee WHEN 0 THEN false ELSE pganon._acts_as(member.oid, grantee) END
              AND rolcanlogin AND member.oid <> grantee
              AND NOT pganon._acts_as(member.oid, (SELECT nspowner FROM pg_namespace WHERE nspname = 'pganon'))
            ORDER BY 1
        ) FROM pganon._grantees(to_regclass($1)) grantee ORDER BY 1"""
    return [Reader(*row) for row in conn.execute(query, [relation])]
