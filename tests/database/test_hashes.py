"""The hashes that ledgers store. The numbers are those that 0.2.0 computed in a UTF8 database."""

import pytest

from pg_anon.db.connection import connect
from pg_anon.db.source.relation import open_source
from pg_anon.db.source.snapshot import take_snapshot
from pg_anon.policy.validation import parse_policy
from pg_anon.progress import Progress
from tests.support.databases import Database

KEYS = {
    ("number",): 7,
    ("name",): -4349777561098212818,
    ("nothing",): 2733329281101762124,
    ("bytes",): -6399068383206323789,
    ("name", "number"): 53573326237020228,
    ("moment", "ratio", "span"): -4338322126045138915,
}
ROW = r"""
    CREATE TABLE t AS SELECT 30 AS age, 7 AS number, text 'Müller 5' AS name, NULL::int AS nothing,
        bytea '\x00ff41' AS bytes, timestamptz '2020-02-01 00:30+01' AS moment, 0.1::float8 + 0.2 AS ratio,
        interval '1 day 2 hours' AS span"""
ODD_SETTINGS = (
    "bytea_output = escape",
    "TimeZone = 'Asia/Tokyo'",
    "DateStyle = German",
    "IntervalStyle = iso_8601",
    "extra_float_digits = -3",
)


@pytest.mark.parametrize("encoding", ["UTF8", "LATIN1", "SQL_ASCII"])
def test_a_key_has_one_hash_in_every_encoding_and_under_any_settings(admin_dsn, encoding):
    with Database(admin_dsn, encoding=encoding) as db:
        db.sql(ROW)
        for setting in ODD_SETTINGS:
            db.sql(f"ALTER ROLE CURRENT_USER SET {setting}")
        for key, expected in KEYS.items():
            policy = parse_policy({"table": "t", "k": 2, "key": list(key), "columns": {"age": {"role": "quasi"}}})
            with connect(db.dsn) as conn, conn.transaction(force_rollback=True):
                rows = take_snapshot(conn, open_source(conn, "t"), policy).read(conn, Progress(None), for_series=True)
            assert rows.keys.tolist() == [expected], key


@pytest.mark.parametrize("encoding", ["LATIN1", "UTF8"])
@pytest.mark.parametrize("table", ["by_name", "by_bytes"])
def test_the_keys_that_0_2_0_stored_in_latin1_are_among_the_former_keys(admin_dsn, encoding, table):
    with Database(admin_dsn, encoding=encoding) as db:
        db.load("latin1_0_2_0.sql")
        stored = db.value(
            "SELECT keys FROM pganon.ledger_rows JOIN pganon.series ON latest = release WHERE name = %s", [table]
        )
        if (encoding, table) == ("UTF8", "by_name"):
            db.sql("INSERT INTO by_name (id) VALUES ('王1')")  # LATIN1 cannot hold this newcomer.
        policy = parse_policy({"table": table, "k": 2, "columns": {"age": {"role": "quasi"}}})
        with connect(db.dsn) as conn, conn.transaction():
            rows = take_snapshot(conn, open_source(conn, table), policy).read(conn, Progress(), True, former=True)
        assert not set(stored) <= set(rows.keys.tolist())
        assert any(set(stored) <= set(keys.tolist()) for keys in rows.former_keys)
