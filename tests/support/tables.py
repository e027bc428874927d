"""Small sources, and an oracle for their releases that knows nothing of the engine."""

from collections import Counter

from psycopg.sql import SQL, Identifier

import pg_anon

QUASI, SENSITIVE, PERSON = ({"role": role} for role in ("quasi", "sensitive", "person"))
KEEP = {"role": "keep", "accept": "A test may keep any column, even a copy of the key that lets it follow each row"}


def create(db, columns, rows, table="source"):
    """The kept column `tag` lets a test follow a row into the release."""
    db.sql(f"CREATE TABLE {table} (tag int GENERATED ALWAYS AS IDENTITY, {columns})")
    with db.connect() as conn, conn.cursor().copy(f"COPY {table} FROM STDIN") as copy:
        for tag, row in enumerate(rows, 1):
            copy.write_row((tag, *(row if isinstance(row, tuple) else [row])))


def publish(db, columns, table="source", fresh=True, **settings):
    pg_anon.apply_policy(db.dsn, {"table": table, "k": 2, "columns": columns} | settings, fresh=fresh)
    return pg_anon.publish(db.dsn, table=table, fresh=fresh)


def labels(db, column="x", release="source"):
    """By tag."""
    query = SQL("SELECT tag, {} FROM anonymized.{}").format(Identifier(column), Identifier(release))
    return dict(db.sql(query))


def class_sizes(db, *columns, release="source"):
    query = SQL("SELECT {} FROM anonymized.{}").format(SQL(", ").join(map(Identifier, columns)), Identifier(release))
    return Counter(db.sql(query))


def false_bounds(db, column="x", release="source"):
    """How many rows have a label that is not true of them. PostgreSQL compares, in the source's own type."""
    query = SQL(
        """SELECT count(*) FROM anonymized.{release} r JOIN {release} s USING (tag)
           WHERE NOT CASE WHEN r.{label} = '*' THEN num_nonnulls({low}, {high}) = 0
                          WHEN r.{label} IS NULL OR s.{label} IS NULL THEN num_nonnulls(r.{label}, s.{label}) = 0
                          ELSE coalesce({low} <= s.{label}, true) AND coalesce(s.{label} <= {high}, true) END"""
    )
    names = {"label": column, "low": f"{column}_low", "high": f"{column}_high", "release": release}
    return db.value(query.format(**{key: Identifier(name) for key, name in names.items()}))


def is_published(db, release="source"):
    return db.value("SELECT to_regclass(format('anonymized.%%I', %s::text)) IS NOT NULL", [release])
