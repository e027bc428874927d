"""The guards on real tables, views and queries, and the sample that they read."""

import pytest
from psycopg.conninfo import make_conninfo

import pg_anon
from pg_anon.db.connection import connect
from pg_anon.db.source.profile import MOST_ROWS, draw_sample
from pg_anon.db.source.relation import open_source
from pg_anon.errors import UsageError
from pg_anon.policy.validation import parse_policy
from pg_anon.run.guards import refuse_unsafe_policy
from tests.support.databases import Database

QUASI = {name: {"role": "quasi"} for name in ("age", "sex", "zip", "admitted", "stay")}
STAYS = """
    SELECT setseed(0);
    CREATE TABLE stays AS
    SELECT *, 'town ' || zip::int / 10 AS town, admitted + stay AS discharged FROM (
        SELECT id, 'Nemo ' || translate(id::text, '0123456789', 'abcdefghij') AS full_name,
               18 + floor(70 * random())::int AS age, (ARRAY['F', 'M'])[1 + floor(2 * random())] AS sex,
               (10000 + floor(200 * random()))::text AS zip, date '2020-01-01' + floor(900 * random())::int AS admitted,
               floor(30 * random())::int AS stay, round((1e5 * random())::numeric, 2) AS cost
        FROM generate_series(1, 600) id) drawn;
    ALTER TABLE stays ADD PRIMARY KEY (id);
    CREATE VIEW renamed AS SELECT *, full_name AS a, md5(id::text) AS b, id AS c FROM stays"""
# Of 60,000 rows, one in 30 is the second of a person whose first row is far away.
LARGE = """
    CREATE TABLE large AS
    SELECT id, 2 * id AS copy, person AS c1, abs(hashtext('a' || person)) % 70 AS age,
           hashtext('s' || person) > 0 AS sex, id > 50000 AS "50%"
    FROM generate_series(1, 60000) id, LATERAL (SELECT id % 58000 AS person) p"""


@pytest.fixture(scope="module")
def tables(admin_dsn):
    with Database(admin_dsn) as db:
        db.sql(STAYS)
        db.sql(LARGE)
        yield db


def apply(db, table, columns, **settings):
    return pg_anon.apply_policy(db.dsn, {"table": table, "k": 10, "columns": columns} | settings)


def sampled(db, **source):
    with connect(db.dsn) as conn, conn.transaction():
        return draw_sample(conn, open_source(conn, **source))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("full_name", "a person's name"),
        ("a", "text that differs for most people"),
        ("b", "keys or tokens"),
        ("c", "a copy of a key"),
        ("town", 'follows from "zip"'),
        ("discharged", '"admitted"'),
    ],
)
def test_a_kept_column_is_refused_through_a_view_until_it_is_accepted(tables, name, reason):
    with pytest.raises(UsageError, match=f'"{name}" .*{reason}.*accept') as refused:
        apply(tables, "renamed", QUASI | {name: {"role": "keep"}}, name=name)
    assert "Nemo" not in str(refused.value)
    assert name not in [each.name for each in pg_anon.list_policies(tables.dsn)]
    assert apply(tables, "renamed", QUASI | {name: {"role": "keep", "accept": "Made up"}}, name=name).approved


def test_an_amount_passes_although_every_value_differs(tables):
    assert apply(tables, "stays", QUASI | {"cost": {"role": "keep"}}).approved


def test_a_key_is_refused_through_a_query_that_hides_it(tables):
    query = "SELECT age, 3 * id + 7 AS x FROM stays"
    with pytest.raises(UsageError, match="serial number"):
        apply(tables, None, {"age": {"role": "quasi"}, "x": {"role": "sensitive"}}, query=query, name="hidden")


def test_a_sample_sees_the_few_repeated_people_of_a_large_table(tables):
    columns = {"age": {"role": "quasi"}, "sex": {"role": "quasi"}}
    with pytest.raises(UsageError, match='Give "c1" role = "person"'):
        apply(tables, "large", columns)
    assert apply(tables, "large", columns | {"c1": {"role": "person"}}).approved
    with pytest.raises(UsageError, match="serial number"):
        apply(tables, "large", columns | {"c1": {"role": "person"}, "copy": {"role": "keep"}})


def test_the_sample_is_bounded_repeatable_and_spread_over_a_sorted_table(tables):
    first = sampled(tables, table="large")
    late = first.columns["50%"]
    assert first.source_rows == 60_000
    assert late.filled == pytest.approx(MOST_ROWS, rel=0.05)
    assert late.counts["true"] / late.filled == pytest.approx(1 / 6, abs=0.02)
    assert sampled(tables, table="large").columns == first.columns


def test_a_table_with_a_key_gives_the_same_sample_in_any_order(db):
    db.sql("CREATE TABLE t (id int PRIMARY KEY); INSERT INTO t SELECT generate_series(1, 9000)")
    first = sampled(db, table="t")
    db.sql("UPDATE t SET id = id WHERE id < 4000")
    assert sampled(db, table="t").columns == first.columns


def test_a_key_is_unique_only_in_its_own_table(db):
    db.sql("CREATE TABLE p (patient_id int PRIMARY KEY)")
    db.sql("CREATE TABLE v (patient_id int, n int, PRIMARY KEY (patient_id, n))")
    assert sampled(db, table="p").columns["patient_id"].unique
    for source in ({"table": "v"}, {"query": "SELECT * FROM p JOIN v USING (patient_id)"}):
        assert not sampled(db, **source).columns["patient_id"].unique


def test_the_publisher_needs_no_right_to_the_columns_that_it_leaves_out(db):
    db.admin("CREATE TABLE public.t AS SELECT n % 50 AS age, n::text AS hidden FROM generate_series(1, 100) n")
    db.admin(f'GRANT SELECT (age) ON public.t TO "{db.name}"')
    assert apply(db, "t", {"age": {"role": "quasi"}}).approved


def test_the_row_key_does_not_pass_for_the_person_column(db):
    db.sql("CREATE TABLE t AS SELECT n AS id, n / 4 AS patient_id, n % 50 AS age FROM generate_series(1, 100) n")
    db.sql("ALTER TABLE t ADD PRIMARY KEY (id)")
    with pytest.raises(UsageError, match='Give "patient_id" role = "person"'):
        apply(db, "t", {"age": {"role": "quasi"}, "id": {"role": "person"}})


def test_the_guards_judge_a_coarsened_column_by_what_is_released(db):
    db.sql(
        """CREATE TABLE t AS SELECT abs(hashtext(n::text)) % 60 AS age, 1000 + n AS x, date '1950-01-01' + 40 * n AS dob
           FROM generate_series(1, 400) n"""
    )
    pg_anon.save_hierarchy(db.dsn, "hundreds", pg_anon.Bands([100]))
    age = {"age": {"role": "quasi"}}
    for name, too_fine in (("x", {}), ("x", {"step": 1}), ("dob", {"step": "day"})):
        with pytest.raises(UsageError, match="lead back to a person"):
            apply(db, "t", age | {name: {"role": "keep"} | too_fine})
    for name, coarse in (
        ("x", {"step": 50}),
        ("x", {"hierarchy": "hundreds", "min_level": 1}),
        ("dob", {"step": "year"}),
    ):
        assert apply(db, "t", age | {name: {"role": "keep"} | coarse}).approved


def test_the_guards_run_in_a_read_only_transaction(tables):
    policy = parse_policy({"k": 10, "columns": QUASI | {"b": {"role": "keep"}}})
    read_only = make_conninfo(tables.dsn, options="-c default_transaction_read_only=on")
    with connect(read_only) as conn, conn.transaction():
        for source in ({"table": "renamed"}, {"query": "TABLE renamed"}):
            with pytest.raises(UsageError, match="keys or tokens"):
                refuse_unsafe_policy(conn, open_source(conn, **source), policy)
