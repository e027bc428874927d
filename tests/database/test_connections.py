"""SQLAlchemy Engines, the role's timeouts, and waits for locks."""

import time
from concurrent.futures import ThreadPoolExecutor

import psycopg2
import pytest
import sqlalchemy
from psycopg.conninfo import conninfo_to_dict, make_conninfo

import pg_anon
from pg_anon.db.connection import connect, lock, value
from pg_anon.errors import ConnectionLostError, DatabaseError, SeriesError, UsageError
from tests.support.clinic import Clinic, eventually, waiting_backends
from tests.support.databases import Database


def url(dsn, driver):
    parts = conninfo_to_dict(dsn)
    user, password, database = (parts.pop(key) for key in ("user", "password", "dbname"))
    return sqlalchemy.URL.create(f"postgresql+{driver}", user, password, database=database, query=parts)


def engine_of(address, **options):
    return sqlalchemy.create_engine(address, poolclass=sqlalchemy.NullPool, **options)


@pytest.mark.parametrize("driver", ["psycopg", "psycopg2"])
def test_an_engine_with_an_odd_password_and_options_on_a_latin1_database(own_server, driver):
    db = own_server.database(encoding="LATIN1")
    db.sql("CREATE SCHEMA mine; CREATE TABLE mine.t AS SELECT 'Köln' AS town FROM generate_series(1, 4)")
    db.sql("ALTER ROLE CURRENT_USER PASSWORD 'a b+c%'")
    (own_server.data / "pg_hba.conf").write_text("local all all scram-sha-256")
    own_server.restart()
    dsn = make_conninfo(db.dsn, password="a b+c%", options="-c search_path=mine -c work_mem=8MB")
    engine = engine_of(url(dsn, driver))
    pg_anon.apply_policy(engine, {"table": "t", "k": 2, "columns": {"town": {"role": "quasi"}}})
    assert pg_anon.publish(engine, table="t", jobs=1).rows_published == 4
    with connect(engine) as conn:
        assert value(conn, "SELECT town FROM anonymized.t") == "Köln"
    with pytest.raises(ConnectionLostError, match="password authentication failed"):
        pg_anon.releases(engine_of(url(db.dsn, driver)))


@pytest.mark.parametrize("how", ["connect_args", "creator"])
def test_a_psycopg2_engine_works_in_its_own_database_and_not_the_environments(db, admin_dsn, monkeypatch, how):
    option = conninfo_to_dict(db.dsn) if how == "connect_args" else lambda: psycopg2.connect(db.dsn)
    with Database(admin_dsn) as other:
        for name, setting in other.environment.items():
            monkeypatch.setenv(name, setting)
        assert pg_anon.init(engine_of("postgresql+psycopg2://", **{how: option}))
        assert [each.value("SELECT to_regnamespace('pganon')") for each in (db, other)] == ["pganon", None]


def test_an_engine_that_cannot_be_followed_is_refused(db):
    db.sql("CREATE SCHEMA mine")
    engine = engine_of(url(db.dsn, "psycopg2"))
    sqlalchemy.event.listen(engine, "connect", lambda conn, _: conn.cursor().execute("SET search_path = mine; COMMIT"))
    with pytest.raises(UsageError, match="search path"):
        pg_anon.init(engine)
    with pytest.raises(UsageError, match="for sqlite"):
        pg_anon.init(engine_of("sqlite://"))


def test_two_series_over_one_table_cannot_both_commit_through_an_engine_at_repeatable_read(db):
    clinic = Clinic(db)
    clinic.apply(name="other")
    engine = engine_of(url(db.dsn, "psycopg"), isolation_level="REPEATABLE READ")
    with ThreadPoolExecutor(2) as pool:
        with db.connect(autocommit=False) as holder:
            holder.execute("LOCK pganon.release IN SHARE MODE")
            runs = [pool.submit(pg_anon.publish, engine, name=name, jobs=1) for name in ("visits", "other")]
            eventually(lambda: len(waiting_backends(db)) == 2)
        assert {type(run.exception()) for run in runs} == {type(None), SeriesError}
    assert len(pg_anon.releases(db.dsn)) == 1


@pytest.mark.parametrize("setting", ["statement_timeout", "transaction_timeout"])
def test_a_timeout_of_the_roles_is_named(db, setting):
    if not db.value("SELECT current_setting(%s, true)", [setting]):
        pytest.skip("transaction_timeout came with PostgreSQL 17")
    db.sql(f"ALTER ROLE CURRENT_USER SET {setting} = '500ms'")
    with pytest.raises(DatabaseError, match=rf"outlasted {setting} \(500ms\).*SET {setting} = 0"), connect(db.dsn) as c:
        c.execute("SELECT pg_sleep(5)")
    if setting == "transaction_timeout":  # It also ends a transaction that is waiting for the engine.
        with pytest.raises(DatabaseError, match=setting), connect(db.dsn) as conn, conn.transaction():
            time.sleep(0.7)


@pytest.mark.parametrize("held", ["table", "table of a query", "release"])
def test_a_wait_says_whom_it_waits_for_and_ends_at_the_roles_lock_timeout(db, caplog, held):
    clinic = Clinic(db)
    if held == "table of a query":
        clinic.apply(table=None, name="visits", query="TABLE visits", key=["id"])
    db.sql("ALTER ROLE CURRENT_USER SET lock_timeout = '300ms'")
    with connect(make_conninfo(db.dsn, application_name="loader")) as holder, holder.transaction():
        lock(holder, "release visits") if held == "release" else holder.execute("LOCK public.visits")
        session = f"session {holder.info.backend_pid} ({db.name}, loader)"
        with pytest.raises(DatabaseError, match=r"lock_timeout \(300ms\)") as error:
            clinic.publish(table=None, name="visits")
    assert session in str(error.value)
    assert f"Waiting for {session}" in caplog.text


def test_a_release_that_outlasts_idle_session_timeout_is_made_once(db):
    Clinic(db).apply(table=None, name="visits", query="SELECT v.* FROM visits v, pg_sleep(1)", key=["id"])
    db.sql("CALL pganon.request_release('visits'); ALTER ROLE CURRENT_USER SET idle_session_timeout = '500ms'")
    [request] = pg_anon.worker(db.dsn, once=True, jobs=1)
    assert (request.attempts, request.error) == (1, None)
    assert db.sql("SELECT state FROM pganon.requests") == [("done",)]
    assert len(pg_anon.releases(db.dsn)) == 1
