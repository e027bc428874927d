"""The relation with the estimates: its columns, its checks, its grants, and its life beside the release."""

from dataclasses import replace

import psycopg
import pyarrow.parquet
import pytest

import pg_anon
from pg_anon.engine import estimates as engine
from pg_anon.hierarchy.kinds import Prefixes, Tree

QUASI = {"role": "quasi"}
COLUMNS = {
    "age": QUASI,
    "job": QUASI | {"hierarchy": "jobs"},
    "zip": QUASI | {"hierarchy": "zip", "min_level": 1},
    "illness": {"role": "sensitive"},
}
ESTIMATED = "anonymized.people_estimated"
ROWS = f"SELECT * FROM {ESTIMATED} e ORDER BY e::text"
INSIDE, SAME_ROWS = "estimates are inside their labels", "estimates are the release's rows"


@pytest.fixture
def people(db):
    db.sql(
        """CREATE TABLE people AS
           SELECT id, 20 + id * 37 % 61 AS age,
                  (ARRAY['nurse', 'medic', 'clerk', 'judge', NULL])[1 + id * id % 7] AS job,
                  '02' || 100 + id * 13 % 190 AS zip, 'illness ' || left(md5(id::text), 1) AS illness
           FROM generate_series(1, 300) id;
           ALTER TABLE people ADD PRIMARY KEY (id)"""
    )
    jobs = Tree([("nurse", "care"), ("medic", "care"), ("clerk", "office"), ("judge", "office")])
    pg_anon.save_hierarchy(db.dsn, "jobs", jobs)
    pg_anon.save_hierarchy(db.dsn, "zip", Prefixes([4, 3], digits=5))
    return db


def publish(db, columns=COLUMNS, table="people", **settings):
    pg_anon.apply_policy(db.dsn, {"table": table, "k": 5, "estimates": True, "columns": columns} | settings)
    return pg_anon.publish(db.dsn, table=table)


def failures(db):
    return [check.check_name for check in pg_anon.verify(db.dsn, "people").checks if not check.passed]


def types(db, relation):
    query = "SELECT attname, atttypid::regtype::text FROM pg_attribute WHERE attrelid = %s::regclass AND attnum > 0"
    return dict(db.sql(query % f"'{relation}'"))


@pytest.mark.parametrize("method", ["kam-rct", "full-domain"])
def test_every_type_keeps_its_name_and_type(db, method):
    db.sql(
        """CREATE TYPE mood AS ENUM ('sad', 'calm', 'glad', 'rare');
           CREATE TABLE kinds AS SELECT
               (n % 9)::int2 AS small, CASE WHEN n % 31 > 0 THEN n * 92233720368547 END AS big,
               (n % 50 / 7.0)::real AS real,
               CASE n % 12 WHEN 0 THEN 'NaN' WHEN 1 THEN '-Infinity' ELSE n % 40 / 8.0 END::numeric AS "odd ""name",
               CASE WHEN n % 10 = 0 THEN 'infinity' ELSE date '2024-01-01' + n * 3 END AS day,
               timestamptz '2024-03-30 12:00Z' + n % 200 * interval '7 minutes' AS instant,
               n % 3 = 0 AS flag, (enum_range(NULL::mood))[CASE WHEN n = 1 THEN 4 ELSE 1 + n % 3 END] AS mood,
               (ARRAY['ab', 'c''d', 'e"f'])[1 + n % 3]::char(4) AS padded, (n % 100)::varchar(2) AS short,
               md5((n % 4)::text)::uuid AS token, (n % 2 * 5)::bit(3) AS bits,
               (ARRAY['0', '1e-45', '3e-45'])[1 + n % 7 % 3]::real AS tiny, ascii(md5(n::text)) % 4 AS illness
           FROM generate_series(1, 240) n"""
    )
    names = [name for name in types(db, "kinds") if name != "illness"]
    exact = dict.fromkeys(("instant", "tiny"), QUASI | {"step": "exact"})
    columns = dict.fromkeys(names, QUASI) | exact | {"illness": {"role": "sensitive"}}
    release = publish(db, columns, "kinds", method=method, time_zone="Europe/Berlin", accept="Made up")
    assert release.estimates == "anonymized.kinds_estimated"
    assert types(db, release.estimates) == types(db, "kinds")
    assert {INSIDE, SAME_ROWS} <= {check.check_name for check in release.checks}
    assert pg_anon.verify(db.dsn, "kinds").passed
    counts = "SELECT count(*) FILTER (WHERE flag), count(*) FILTER (WHERE day = 'infinity')"
    assert db.sql(f"{counts} FROM {release.estimates}")[0] == pytest.approx((80, 24), abs=4)
    assert db.value(f"SELECT count(*) FROM {release.estimates} WHERE mood = 'rare'") == 0


def test_comments_say_that_the_values_are_drawn(people):
    publish(people)
    assert "proves nothing about k" in people.value(f"SELECT obj_description('{ESTIMATED}'::regclass)")
    assert "not the row's true value" in people.value(f"SELECT col_description('{ESTIMATED}'::regclass, 1)")


@pytest.mark.parametrize("outdated", ["hide", "keep"])
def test_estimates_follow_a_series(people, outdated):
    publish(people, outdated=outdated)
    first = people.sql(ROWS)
    pg_anon.publish(people.dsn, table="people")
    assert people.sql(ROWS) == first
    people.sql(
        """DELETE FROM people WHERE id < 6; UPDATE people SET age = age + 9 WHERE id = 50;
           INSERT INTO people SELECT id + 300, age + 1, job, zip, illness FROM people WHERE id < 40;
           UPDATE people SET job = 'astronaut' WHERE id = 310"""
    )
    release = pg_anon.publish(people.dsn, table="people")
    assert len(people.sql(ROWS)) == release.rows_published and failures(people) == []


def swap_codes(name, change):
    draw = engine.estimate

    def broken(*given, **options):
        estimates = draw(*given, **options)
        return estimates | {name: replace(estimates[name], codes=change(estimates[name].codes))}

    return broken


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("age", lambda codes: codes[::-1]),
        ("age", lambda codes: codes * 0 - 1),
        ("job", lambda codes: codes[::-1].clip(min=0)),
        ("zip", lambda codes: codes[::-1]),
        ("zip", lambda codes: codes * 0 - 1),
    ],
)
def test_an_engine_that_draws_outside_the_labels_publishes_nothing(people, monkeypatch, name, change):
    publish(people)
    before = people.sql(ROWS)
    people.sql("INSERT INTO people SELECT id + 300, age + 1, job, zip, illness FROM people WHERE id < 40")
    monkeypatch.setattr(engine, "estimate", swap_codes(name, change))
    with pytest.raises(pg_anon.PrivacyError, match="outside its label"):
        pg_anon.publish(people.dsn, table="people")
    assert people.sql(ROWS) == before and len(pg_anon.releases(people.dsn, "people")) == 1


@pytest.mark.parametrize("form", ["view", "table"])
def test_verify_finds_tampering(people, form):
    publish(people, **{"as": form})
    table = people.value("SELECT storage FROM pganon.publication WHERE part_of = 'people'")
    one = f"ctid = (SELECT min(ctid) FROM {table} WHERE age BETWEEN 40 AND 60 AND job = 'nurse')"
    for change, failed in (
        (f"UPDATE {table} SET age = 200 WHERE {one}", INSIDE),
        (f"UPDATE {table} SET zip = '9999*'", INSIDE),
        (f"UPDATE {table} SET illness = 'other' WHERE {one}", SAME_ROWS),
        (f"DELETE FROM {table} WHERE {one}", SAME_ROWS),
    ):
        people.sql(change)
        assert failures(people) == [failed]
        pg_anon.publish(people.dsn, table="people")
    people.sql(f"DROP {form} {ESTIMATED}")
    assert failures(people) == ["estimates are in place"]
    pg_anon.publish(people.dsn, table="people")
    assert failures(people) == []


def test_the_estimates_have_the_releases_readers_and_no_others(people):
    analyst, former = people.role("analyst"), people.role("former")
    publish(people, estimates=False)
    pg_anon.publish(people.dsn, table="people", grant=[analyst.name, former.name])
    publish(people)
    assert len(former.sql(ROWS)) == 300
    people.sql(f"REVOKE ALL ON anonymized.people FROM {former.name}")
    assert any("lost its grant" in warning for warning in pg_anon.publish(people.dsn, table="people").warnings)
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        former.sql(ROWS)
    assert len(analyst.sql(ROWS)) == 300

    pg_anon.withdraw(people.dsn, "people")
    assert people.sql(ROWS) == []
    with pytest.raises(psycopg.errors.InsufficientPrivilege):
        analyst.sql(ROWS)
    pg_anon.publish(people.dsn, table="people")
    assert len(people.sql(ROWS)) == 300 and failures(people) == []


def test_turning_estimates_off_removes_them(people):
    publish(people)
    people.sql(f"CREATE VIEW chart AS SELECT age FROM {ESTIMATED}")
    with pytest.raises(pg_anon.UsageError, match="chart"):
        publish(people, estimates=False)
    people.sql("DROP VIEW chart")
    assert publish(people, estimates=False).estimates is None
    assert people.sql("SELECT relname FROM pg_class WHERE relname ~ '_estimated$|^copy_'") == []
    assert failures(people) == []


def test_a_relation_of_that_name_is_left_alone(people):
    people.sql(f"CREATE SCHEMA anonymized; CREATE TABLE {ESTIMATED} AS SELECT 1 AS mine")
    with pytest.raises(pg_anon.UsageError, match="exists"):
        publish(people)
    publish(people, estimates=False)
    assert people.sql(f"TABLE {ESTIMATED}") == [(1,)]


def test_export_writes_the_estimates(people, tmp_path):
    publish(people)
    pg_anon.export(people.dsn, "people_estimated", tmp_path / "out.parquet")
    table = pyarrow.parquet.read_table(tmp_path / "out.parquet")
    assert table.column_names == list(COLUMNS)
    assert sorted(table["age"].to_pylist()) == sorted(age for age, *_ in people.sql(ROWS))


def test_erasing_keeps_the_estimates_row_for_row(people):
    publish(people)
    pg_anon.erase(people.dsn, "people", key=list(range(1, 25)))
    pg_anon.erase(people.dsn, "people", key=30)
    assert len(people.sql(ROWS)) == people.value("SELECT count(*) FROM anonymized.people") <= 275
    assert failures(people) == []
