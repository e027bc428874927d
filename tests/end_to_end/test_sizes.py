"""Wide tables and long values, inside the documented limits."""

import pg_anon
from pg_anon.db.source import reader

QUASI = {"age": {"role": "quasi"}}


def test_840_kept_columns(db):
    kept = [f"flag_{number}" for number in range(840)]
    cells = ", ".join(f"(hashint4(id * 1000 + {number}) & 1)::int2 AS {name}" for number, name in enumerate(kept))
    db.sql(f"CREATE TABLE wide AS SELECT id, 20 + id % 8 AS age, {cells} FROM generate_series(1, 80) id")
    columns = QUASI | {name: {"role": "keep"} for name in kept}
    pg_anon.apply_policy(db.dsn, {"table": "wide", "key": ["id"], "k": 5, "columns": columns})
    for number in (1, 2):
        assert pg_anon.publish(db.dsn, table="wide", jobs=1).number == number
    rows = f"SELECT ARRAY[{', '.join(kept)}] FROM {{}} ORDER BY 1"
    assert db.sql(rows.format("anonymized.wide")) == db.sql(rows.format("wide"))
    assert pg_anon.verify(db.dsn, "wide").passed


def test_1100_sensitive_values_of_a_megabyte(db):
    """They differ only at their end, and together pass the gigabyte that one PostgreSQL value can hold."""
    db.sql(
        """CREATE TABLE texts AS SELECT kind, repeat('x', 1000000) || kind AS letter FROM generate_series(0, 2) kind;
           CREATE TABLE letters AS
           SELECT id, 20 + id % 10 AS age, letter FROM generate_series(1, 1100) id JOIN texts ON kind = id % 3"""
    )
    columns = QUASI | {"letter": {"role": "sensitive", "l": 3}}
    pg_anon.apply_policy(db.dsn, {"table": "letters", "key": ["id"], "k": 5, "columns": columns})
    release = pg_anon.publish(db.dsn, table="letters", jobs=1)
    assert (release.rows_published, release.l) == (1100, 3)
    assert db.value("SELECT sum(octet_length(letter)) FROM anonymized.letters") == 1100 * 1_000_001


def test_long_quasi_identifiers_are_read_in_chunks_of_bytes(db, monkeypatch):
    monkeypatch.setattr(reader, "CHUNK_BYTES", 50_000)
    db.sql(
        """CREATE TABLE posts AS
           SELECT id, id % 4 AS kind,
                  (SELECT string_agg(md5(nullif(id % 4, 0) || ' ' || n), '') FROM generate_series(1, 313) n) AS title
           FROM generate_series(1, 40) id"""
    )
    columns = {"title": {"role": "quasi"}, "kind": {"role": "quasi"}}
    pg_anon.apply_policy(db.dsn, {"table": "posts", "key": ["id"], "k": 10, "columns": columns})
    chunks = []
    pg_anon.publish(db.dsn, table="posts", jobs=1, progress=lambda stage, done: chunks.append((stage, bool(done))))
    assert chunks.count(("read", True)) >= 6
    rows = "SELECT title FROM {} ORDER BY kind"
    assert db.sql(rows.format("anonymized.posts")) == db.sql(rows.format("posts"))
