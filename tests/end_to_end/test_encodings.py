"""A series keeps its rows when the encoding of its database changes."""

import subprocess

import pytest

import pg_anon
from pg_anon.demo.binaries import find_bindir
from tests.support.databases import Database


def rows(db, table):
    return db.sql(f'SELECT * FROM anonymized.{table} released ORDER BY released::text COLLATE "C"')


def assert_continues(db, table, number):
    before = rows(db, table)
    release = pg_anon.publish(db.dsn, table=table, jobs=1)
    assert (release.number, release.rows_carried, release.rows_new, release.rows_gone) == (number, 40, 0, 0), table
    assert rows(db, table) == before
    assert pg_anon.verify(db.dsn, table).passed


@pytest.mark.parametrize("encoding", ["LATIN1", "UTF8"])
def test_series_that_0_2_0_began_in_latin1_continue_there_and_after_a_restore(admin_dsn, encoding):
    with Database(admin_dsn, encoding=encoding) as db:
        db.load("latin1_0_2_0.sql")
        for table in ("by_name", "by_bytes", "keyless"):
            assert_continues(db, table, number=2)
            assert_continues(db, table, number=3)


def test_a_series_that_was_upgraded_in_latin1_continues_after_a_restore_into_utf8(admin_dsn, tmp_path):
    with Database(admin_dsn, encoding="LATIN1") as old, Database(admin_dsn) as new:
        old.load("latin1_0_2_0.sql")
        assert_continues(old, "by_name", number=2)
        dump = tmp_path / "dump"
        subprocess.run([find_bindir() / "pg_dump", "--format=custom", "--file", dump, old.dsn], check=True)
        restore = ["--exit-on-error", "--no-owner", "--no-privileges", "--dbname", new.dsn, dump]
        subprocess.run([find_bindir() / "pg_restore", *restore], check=True)
        assert_continues(new, "by_name", number=3)
        assert_continues(new, "by_bytes", number=2)
