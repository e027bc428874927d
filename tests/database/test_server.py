import stat

import psycopg
import pytest

from pg_anon.demo.server import Server
from pg_anon.errors import DatabaseError, UsageError


def test_tests_run_without_superuser_rights(db):
    assert db.sql("SELECT rolsuper, rolcreaterole FROM pg_roles WHERE rolname = current_user") == [(False, False)]
    db.sql("CREATE TABLE t (a int)")
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        db.role("reader").sql("SELECT * FROM t")


def test_server_is_private(own_server):
    db = own_server.database()
    assert db.value("SHOW listen_addresses") == ""
    assert db.value("SHOW server_encoding") == "UTF8"
    assert stat.S_IMODE(own_server.directory.stat().st_mode) == 0o700


def test_data_survives_a_crash_and_a_restart_until_the_server_is_removed(own_server):
    db = own_server.database()
    db.sql("CREATE TABLE t AS SELECT 7 AS a")
    own_server.crash()
    with pytest.raises(psycopg.OperationalError):
        db.connect()
    own_server.start()
    own_server.restart()
    assert db.value("SELECT a FROM t") == 7
    own_server.remove()
    assert not own_server.directory.exists()


def test_a_failed_start_says_why_and_leaves_nothing():
    server = Server({"no_such_setting": 1})
    with pytest.raises(DatabaseError, match="no_such_setting"), server:
        pass
    assert not server.directory.exists()


@pytest.mark.parametrize(("variable", "value"), [("PG_ANON_BINDIR", "/nonexistent"), ("PG_ANON_PG_VERSION", "9.6")])
def test_a_bad_choice_of_binaries_is_refused(monkeypatch, variable, value):
    monkeypatch.delenv("PG_ANON_BINDIR", raising=False)
    monkeypatch.setenv(variable, value)
    with pytest.raises(UsageError, match=variable):
        Server()
