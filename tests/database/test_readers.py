"""Readers are never disturbed, whatever else goes on."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest

import pg_anon
from pg_anon.db.release import placement
from pg_anon.errors import DatabaseError, SeriesError, UsageError
from tests.support.clinic import COLUMNS, Clinic, K, eventually, is_true, narrowed, waiting_backends

LEVELS = ["READ COMMITTED", "REPEATABLE READ", "SERIALIZABLE"]
DIGEST = "SELECT count(*), md5(string_agg(r::text, '' ORDER BY r::text)) FROM anonymized.visits r"
STORAGE_TABLES = "SELECT count(*) FROM pg_tables WHERE tablename ~ '^(release|copy)_' OR schemaname = 'anonymized'"
WIDER = COLUMNS | {"person": {"role": "keep", "accept": "Made up"}}
NARROWER = {name: rule for name, rule in COLUMNS.items() if name != "sex"}


@pytest.fixture
def analyst(db):
    return db.role("analyst")


@contextmanager
def looping(*jobs):
    """Repeat each job in a thread of its own, from before the block until after it."""
    stop, started = threading.Event(), threading.Barrier(len(jobs) + 1, timeout=60)

    def loop(job):
        try:
            job()
        finally:
            started.wait()
        while not stop.wait(0.02):
            job()

    with ThreadPoolExecutor(len(jobs)) as pool:
        running = [pool.submit(loop, job) for job in jobs]
        try:
            started.wait()
            yield
        finally:
            stop.set()
        for each in running:
            each.result()


@contextmanager
def open_snapshot(login):
    with login.connect() as conn:
        conn.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
        yield conn


def at_once(*jobs):
    """Each job's result, or its error."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        return [each.exception() or each.result() for each in [pool.submit(job) for job in jobs]]


def test_readers_in_a_loop_see_only_whole_releases(db, analyst):
    clinic, seen = Clinic(db, grant=[analyst.name]), set()
    clinic.publish()
    released = set(db.sql(DIGEST))

    def reader(level):
        def read():
            with analyst.connect() as conn:
                conn.execute(f"BEGIN ISOLATION LEVEL {level}; SELECT pg_sleep(0.01)")
                first, second = (conn.execute(DIGEST).fetchone() for _ in range(2))
            assert first == second or level == "READ COMMITTED"
            seen.update([first, second])

        return read

    with looping(*map(reader, LEVELS)):
        for policy in ({}, {"as": "table"}, {"as": "table"}, {}, {"columns": WIDER}, {"columns": NARROWER}):
            clinic.add(10)
            clinic.apply(**policy)
            clinic.publish(fresh="columns" in policy)
            released.update(db.sql(DIGEST))
            eventually(lambda: released <= seen)
    assert seen == released
    assert len(released) == 7


def test_writers_on_the_source_never_make_a_release_inconsistent(db):
    clinic = Clinic(db)
    db.sql("CREATE SEQUENCE ids START 1000")

    def write():  # rows come and go in pairs, and a pair's diagnoses change together
        db.sql(
            """INSERT INTO visits SELECT id, 0, 20 + id % 60, 'cook', 'F', (id % 7)::text, id
               FROM (SELECT nextval('ids') AS id FROM generate_series(1, 2)) new;
               UPDATE visits SET diagnosis = currval('ids') WHERE id IN (1, 120)"""
        )

    clinic.apply(max_suppression=0)
    releases = []
    with looping(write):
        for _ in range(3):
            result = clinic.publish()
            assert (result.rows_published + result.rows_suppressed + result.rows_waiting) % 2 == 0
            releases.append(clinic.release())
    source = clinic.source()
    for release in releases:
        assert release[1]["diagnosis"] == release[120]["diagnosis"]
        assert all(is_true(row, source[tag]) for tag, row in release.items())
        assert not narrowed(releases[0], release)
    assert clinic.verify().passed


def test_two_publishes_of_one_name_take_turns(db):
    clinic = Clinic(db)
    assert sorted(result.number for result in at_once(clinic.publish, clinic.publish)) == [1, 2]
    clinic.add(20)
    results = at_once(clinic.publish, clinic.publish)
    assert sorted(result.number for result in results) == [3, 4]
    assert db.value("SELECT count(*) FROM anonymized.visits") == results[0].rows_published
    assert clinic.verify().passed


def test_of_two_first_releases_of_one_table_at_once_one_is_refused(db):
    clinic = Clinic(db)
    with db.connect(autocommit=False) as holder, ThreadPoolExecutor(1) as pool:
        holder.execute("LOCK pganon.publication IN SHARE MODE")  # so that neither can commit before both have begun
        results = pool.submit(at_once, clinic.publish, lambda: clinic.publish(name="copy"))
        eventually(lambda: len(waiting_backends(db)) == 2)
        holder.commit()
    assert sorted(isinstance(result, SeriesError) for result in results.result()) == [False, True]
    assert db.value("SELECT count(*) FROM pg_views WHERE schemaname = 'anonymized'") == 1


def test_releases_of_two_tables_at_once_share_a_new_schema(db, analyst):
    clinic = Clinic(db, grant=[analyst.name])
    db.sql("CREATE TABLE stays AS TABLE visits")
    clinic.apply(table="stays", grant=[analyst.name])
    for result in at_once(clinic.publish, lambda: clinic.publish(table="stays")):
        assert analyst.value(f"SELECT count(*) FROM {result.relation}") == result.rows_published


@pytest.mark.parametrize("form", ["view", "table"])
def test_an_open_reader_keeps_the_old_release_and_grants_comments_and_views_survive(db, analyst, form):
    clinic = Clinic(db, **{"as": form})
    clinic.publish(grant=analyst.name)
    db.sql(
        f"""CREATE SCHEMA bi; GRANT ALL ON SCHEMA bi TO {analyst.name};
            COMMENT ON {form} anonymized.visits IS 'ours'; COMMENT ON COLUMN anonymized.visits.age IS 'in years'"""
    )
    analyst.sql("CREATE VIEW bi.total AS SELECT count(*) FROM anonymized.visits")
    clinic.add(20)
    with open_snapshot(analyst) as reader:
        before = reader.execute(DIGEST).fetchall()
        result = clinic.publish()
        assert reader.execute(DIGEST).fetchall() == before != analyst.sql(DIGEST)
    assert analyst.value("TABLE bi.total") == result.rows_published
    comments = "SELECT obj_description(r, 'pg_class'), col_description(r, 1) FROM to_regclass('anonymized.visits') r"
    assert db.sql(comments) == [("ours", "in years")]

    other_form = {"as": "table" if form == "view" else "view"}
    for policy in ({"columns": NARROWER, "as": form}, other_form):
        clinic.apply(**policy)
        with pytest.raises(UsageError, match=r"depend on it: bi\.total"):
            clinic.publish(fresh=True)
    analyst.sql("DROP VIEW bi.total")
    with open_snapshot(analyst) as reader:
        assert clinic.publish().number == 3
        assert reader.execute(DIGEST).fetchall() == analyst.sql(DIGEST)
    assert db.sql(comments) == [("ours", "in years")]
    assert db.value(STORAGE_TABLES) == (3 if other_form["as"] == "table" else 2)


def test_a_column_added_at_the_end_keeps_dependent_views(db):
    clinic = Clinic(db)
    clinic.publish()
    db.sql("CREATE VIEW total AS SELECT count(*) FROM anonymized.visits")
    clinic.apply(columns=WIDER)
    assert clinic.publish(fresh=True).rows_published == db.value("TABLE total")
    assert "person" in clinic.release().popitem()[1]


def test_a_change_of_columns_gives_way_to_a_long_reader_and_stalls_no_other(db, analyst, monkeypatch):
    monkeypatch.setattr(placement, "LOCK_ATTEMPTS", 3)
    clinic = Clinic(db, grant=[analyst.name])
    clinic.publish()
    clinic.apply(columns=NARROWER)
    with open_snapshot(analyst) as long_reader:
        before, seen = long_reader.execute(DIGEST).fetchall(), []
        with looping(lambda: seen.extend(analyst.sql(DIGEST))), pytest.raises(DatabaseError, match="open transaction"):
            clinic.publish(fresh=True)
    assert set(seen) == set(before)
    assert clinic.verify().passed


@pytest.mark.parametrize("form", ["view", "table"])
def test_a_new_grant_shows_an_open_snapshot_neither_a_preview_nor_a_withdrawn_release(db, analyst, form):
    clinic = Clinic(db, **{"as": form})
    db.sql("UPDATE pganon.policy SET approved = false")
    assert clinic.publish(k=2).preview
    clinic.apply(**{"as": form})
    with open_snapshot(analyst) as reader:
        clinic.publish(grant=analyst.name)
        assert reader.execute(DIGEST).fetchall() == db.sql(DIGEST)
    with open_snapshot(analyst) as reader:
        pg_anon.withdraw(db.dsn, "visits")
        clinic.publish(k=2 * K, grant=analyst.name)
        assert reader.execute(DIGEST).fetchall() == db.sql(DIGEST)


@pytest.mark.parametrize("form", ["view", "table"])
def test_withdrawing_reaches_an_open_snapshot_and_dependent_views(db, analyst, form):
    clinic = Clinic(db, **{"as": form})
    clinic.publish(grant=analyst.name)
    db.sql(f"CREATE SCHEMA bi; GRANT ALL ON SCHEMA bi TO {analyst.name}")
    analyst.sql("CREATE VIEW bi.total AS SELECT count(*) FROM anonymized.visits")
    with open_snapshot(analyst) as reader:
        reader.execute(DIGEST)
        assert pg_anon.withdraw(db.dsn, "visits").dependents == ["bi.total"]
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            reader.execute(DIGEST)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        analyst.sql("TABLE bi.total")
    assert clinic.publish(grant=analyst.name).rows_published == analyst.value("TABLE bi.total")


def test_a_dropped_view_is_made_again_and_a_strangers_table_is_left_alone(db):
    clinic = Clinic(db)
    clinic.publish()
    before = clinic.release()
    db.sql("DROP VIEW anonymized.visits; CREATE TABLE anonymized.visits AS SELECT 1 AS mine")
    with pytest.raises(UsageError, match="not a release that pg-anon wrote"):
        clinic.publish()
    assert db.sql("TABLE anonymized.visits") == [(1,)]
    db.sql("DROP TABLE anonymized.visits")
    clinic.publish()
    assert clinic.release() == before
    assert db.value(STORAGE_TABLES) == 2


def test_everything_works_under_a_publication_for_all_tables(db):
    db.admin("CREATE PUBLICATION everything FOR ALL TABLES")
    pg_anon.init(db.dsn, replicated=True)
    clinic = Clinic(db, columns=COLUMNS | {"person": {"role": "person"}})
    for form in ("view", "view", "table"):
        clinic.add(20)
        clinic.publish(as_=form)
    assert clinic.verify().passed
    pg_anon.withdraw(db.dsn, "visits")
    assert not clinic.release()
