"""top, bottom, step and hierarchies on sensitive and kept columns, in SQL and in DataFrames."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from psycopg.sql import SQL

import pg_anon
from pg_anon import Bands, Dates, Prefixes, Tree
from pg_anon.db.catalog import hierarchies
from pg_anon.db.catalog.install import open_catalog
from pg_anon.db.connection import values
from pg_anon.db.source.relation import open_source
from pg_anon.db.source.snapshot import take_snapshot
from pg_anon.errors import PrivacyError, UsageError
from pg_anon.formats.coarsening import coarsen_frame
from pg_anon.policy.validation import parse_policy
from tests.support.databases import Database

CHAPTERS = Tree([("flu",), ("gout", "joints"), ("lupus", "joints"), ("asthma", "lungs"), ("Ödem", "lungs")])
BERLIN_NEW_YEAR = datetime(2023, 12, 31, 23, 30, tzinfo=UTC)


@pytest.fixture(scope="module")
def conn(admin_dsn):
    with Database(admin_dsn) as db, open_catalog(db.dsn) as conn:
        yield conn


def both_ways(conn, sql_type, cells, rule, zone="UTC", role="keep"):
    """The released values, which SQL and pandas must agree on. `rule` holds its hierarchy itself."""
    trees = {"h": rule["hierarchy"]} if "hierarchy" in rule else {}
    columns = {"q": {"role": "quasi"}, "x": {"role": role} | rule | dict.fromkeys(["hierarchy"] * len(trees), "h")}
    policy = parse_policy({"table": "t", "k": 2, "time_zone": zone, "max_drift": 1, "columns": columns})
    with conn.transaction(force_rollback=True):
        conn.execute(f"CREATE TABLE public.t AS SELECT 1 AS q, unnest($1::{sql_type}[]) AS x", [cells])
        for name, tree in trees.items():
            hierarchies.save(conn, name, tree)
        snapshot = take_snapshot(conn, open_source(conn, "t"), policy)
        in_sql = values(conn, SQL("SELECT {} FROM {} ORDER BY n").format(snapshot.column("x"), snapshot.relation))
    frame = pd.DataFrame({"q": 1, "x": pd.Series(cells, dtype=object)})
    in_pandas = [None if pd.isna(cell) else cell for cell in coarsen_frame(frame, policy, trees)["x"]]
    assert in_sql == in_pandas
    if sql_type == "numeric":
        assert [cell and format(cell) for cell in in_sql] == [cell and format(cell) for cell in in_pandas]
    return in_sql


def at(hierarchy, level=1):
    return {"hierarchy": hierarchy, "min_level": level}


@pytest.mark.parametrize(
    ("sql_type", "rule", "released"),
    [
        ("numeric", {"top": 2000, "step": 100}, {Decimal("18777.20"): 2000, Decimal("1249.99"): 1200, None: None}),
        ("int2", {"step": 1000}, {32767: 33000, 500: 1000, -500: -1000, 499: 0}),
        ("int8", {"step": 10}, {2**63 - 1: 2**63 - 8}),
        ("int", {"bottom": 18, "top": 90, "missing": [999]}, {3: 18, 40: 40, 109: 90, 999: None}),
        ("float8", {"step": 0.1, "top": 5}, {0.25: 0.3, 0.1 + 0.2: 0.3, float("inf"): 5, -0.01: 0}),
        ("date", {"step": "quarter"}, {date(2024, 6, 30): date(2024, 4, 1)}),
        ("date", {"bottom": "1936-01-01"}, {date(1915, 3, 2): date(1936, 1, 1), date(1990, 3, 2): date(1990, 3, 2)}),
        ("timestamptz", {"step": "year"}, {BERLIN_NEW_YEAR: datetime(2023, 12, 31, 23, tzinfo=UTC)}),
        ("timestamptz", at(Dates(["month", "decade"])), {BERLIN_NEW_YEAR: "2024-01"}),
        ("date", at(Dates(["month", "decade"]), 2), {date(2024, 6, 30): "2020 to 2029"}),
        ("int", at(Bands([10], [18, 65])), {12: "10-17", 18: "18-19", 37: "30-39", -3: "-10 to -1"}),
        ("int", at(Bands([10], [18, 65]), 2), {12: "<=17", 18: "18-64", 65: "65+"}),
        ("float8", at(Bands([2.5])), {2.5: "2.5 to <5", -0.1: "-2.5 to <0"}),
        ("text", at(Prefixes([3, 1])), {"250.83": "250*", "V5": "V5"}),
        ("text", at(Prefixes([3], 5)), {"2139": "021**", "02139-4307": "021**", "114 55": "114**"}),
        ("int", at(Prefixes([3], 5)), {2139: "021**", 123456: None, -1: None}),
        ("text", at(CHAPTERS), {"flu": "flu", "lupus": "joints", " O\u0308dem": "lungs", "new": None}),
        ("text", at(Tree(CHAPTERS.paths, other="rare")), {"new": "rare", None: None}),
        ("text", at(Tree([("it's 100% \\ {x}", '"$1" \\'), ("b", "c")])), {"it's 100% \\ {x}": '"$1" \\'}),
        ("int", at(Tree([("007", "low"), ("8.0", "high")])), {7: "low", 8: "high"}),
        ("bool", at(Tree([("YES", "asked"), ("no", "asked")])), {True: "asked", False: "asked"}),
        ("date", at(Tree([("2024-12-25", "holiday")], other="workday")), {date(2024, 12, 25): "holiday"}),
    ],
)
def test_each_kind_of_coarsening(conn, sql_type, rule, released):
    assert both_ways(conn, sql_type, list(released), rule, "Europe/Berlin", "sensitive") == list(released.values())


def cuts(kind):
    return (
        st.lists(kind, min_size=2, max_size=2, unique=True)
        .map(sorted)
        .flatmap(lambda pair: st.fixed_dictionaries({}, optional={"bottom": st.just(pair[0]), "top": st.just(pair[1])}))
    )


def rounded(steps, bounds):
    return st.builds(lambda step, more: {"step": step} | more, st.sampled_from(steps), cuts(bounds))


def at_levels(hierarchy, levels):
    return st.builds(at, st.just(hierarchy), st.integers(1, levels))


UNITS = ["hour", "day", "month", "quarter", "year", "decade"]
MOMENTS = st.datetimes(datetime(1970, 1, 1), datetime(2036, 1, 1))
# Around the nights on which the clocks of the zones below changed.
CHANGES = st.sampled_from(["2018-10-28", "2018-03-25", "2018-11-04", "2018-02-18"]).flatmap(
    lambda day: st.integers(-8, 16).map(lambda half_hours: pd.Timestamp(day) + pd.Timedelta(minutes=30 * half_hours))
)
FRACTIONS = rounded([0.01, 0.25, 3, 1000], st.integers(-5000, 5000).map(lambda tenths: tenths / 10))
FRACTIONS |= at_levels(Bands([0.5, 10], [-1.25, 18]), 3)
PERIODS = rounded(UNITS, MOMENTS.map(lambda moment: moment.date().isoformat())) | at_levels(Dates(UNITS), 6)
CASES = {
    "int8": (
        st.integers(-(2**63), 2**63 - 1) | st.integers(-200, 200),
        rounded([1, 7, 10], st.integers(-100, 100)) | at_levels(Bands([1, 10], [-5, 17.5]), 3),
    ),
    # Past 2**53, PostgreSQL and Python can print one float with different last digits.
    "float8": (st.floats(-(2**53), 2**53) | st.integers(-999, 999).map(lambda eighths: eighths / 8), FRACTIONS),
    "numeric": (st.decimals(-(10**25), 10**25, places=3) | st.decimals(-9, 9, places=3), FRACTIONS),
    "date": (MOMENTS.map(datetime.date), PERIODS),
    "timestamp": (MOMENTS, PERIODS),
    "timestamptz": (
        (MOMENTS | CHANGES.map(pd.Timestamp.to_pydatetime)).map(lambda moment: moment.replace(tzinfo=UTC)),
        PERIODS,
    ),
    "text": (
        st.text("0123456789 -aÖ", max_size=11) | st.sampled_from(["flu", "gout\u00a0", "Ödem", "2139-4307"]),
        at_levels(Prefixes([4, 1], 5), 2) | at_levels(Prefixes([3]), 1) | at_levels(CHAPTERS, 1),
    ),
}


@pytest.mark.parametrize("sql_type", CASES)
@settings(max_examples=20)
@given(data=st.data(), zone=st.sampled_from(["UTC", "Europe/Berlin", "America/Sao_Paulo", "America/Havana"]))
def test_sql_and_pandas_release_the_same_values(conn, sql_type, data, zone):
    cells, rules = CASES[sql_type]
    drawn = data.draw(st.lists(cells, min_size=8, max_size=20))
    released = both_ways(conn, sql_type, [*drawn, None], data.draw(rules), zone if sql_type == "timestamptz" else "UTC")
    assert released[-1] is None


@pytest.mark.parametrize(
    ("sql_type", "cell", "rule", "message"),
    [
        ("text", "a", {"step": 5}, "neither numbers nor dates"),
        ("int", 1, {"step": 0.5}, "whole number"),
        ("int", 1, {"top": "many"}, "whole number"),
        ("int", 1, {"top": 1, "bottom": 2}, "not below its top"),
        ("date", date(2020, 1, 1), {"step": 7}, "one of: hour"),
        ("date", date(2020, 1, 1), {"top": "1/2/2020"}, "a date such as"),
        ("text", "flu", {"hierarchy": CHAPTERS}, "both hierarchy and min_level"),
        ("text", "flu", {"min_level": 1}, "both hierarchy and min_level"),
        ("text", "flu", at(CHAPTERS, 2), "shows nothing"),
        ("text", "flu", at(Bands([5])), "does not fit"),
        ("int", 1, at(Bands([5])) | {"top": 9}, "both a hierarchy and a top"),
    ],
)
def test_a_setting_that_does_not_suit_the_column_is_refused(conn, sql_type, cell, rule, message):
    with pytest.raises(UsageError, match=message):
        both_ways(conn, sql_type, [cell], rule)


COLUMNS = {
    "age": {"role": "quasi"},
    "wage": {"role": "sensitive", "top": 5000, "step": 1000},
    "diagnosis": {"role": "sensitive", "hierarchy": "chapters", "min_level": 1},
    "left_on": {"role": "keep", "step": "year"},
}


@pytest.fixture
def staff(db):
    db.sql(
        """CREATE TABLE staff AS
           SELECT id, 20 + id * 7 % 41 AS age, (id * id * 131 % 6007 + 0.37)::numeric(8, 2) AS wage,
                  (ARRAY['flu', 'gout', 'lupus', 'asthma'])[id * id % 13 % 4 + 1] AS diagnosis,
                  date '2020-01-02' + id * 53 % 700 AS left_on
           FROM generate_series(1, 200) id;
           ALTER TABLE staff ADD PRIMARY KEY (id);
           UPDATE staff SET wage = 18777.20 WHERE id = 1"""
    )
    pg_anon.save_hierarchy(db.dsn, "chapters", CHAPTERS)
    pg_anon.apply_policy(db.dsn, {"table": "staff", "k": 5, "columns": COLUMNS})
    return db


def released(db):
    return db.sql("SELECT age, wage, diagnosis, left_on FROM anonymized.staff ORDER BY 1, 2, 3, 4")


def test_a_release_holds_only_coarsened_values_and_ignores_changes_below_them(staff):
    pg_anon.publish(staff.dsn, table="staff", jobs=1)
    first = released(staff)
    _, wages, diagnoses, days = map(set, zip(*first, strict=True))
    assert {str(wage) for wage in wages} == {"0", "1000", "2000", "3000", "4000", "5000"}
    assert (diagnoses, days) == ({"flu", "joints", "lungs"}, {date(2020, 1, 1), date(2021, 1, 1)})
    assert pg_anon.verify(staff.dsn, "staff").passed
    assert pg_anon.report(staff.dsn, "staff").verdict == "verified"

    staff.sql("UPDATE staff SET wage = wage + 0.01, diagnosis = replace(diagnosis, 'gout', 'lupus')")
    pg_anon.publish(staff.dsn, table="staff", jobs=1)
    assert released(staff) == first


def test_diversity_counts_what_is_released(staff):
    staff.sql("UPDATE staff SET diagnosis = (ARRAY['gout', 'lupus'])[id % 2 + 1]")
    with pytest.raises(PrivacyError, match="diagnosis"):
        pg_anon.publish(staff.dsn, table="staff", jobs=1)
    pg_anon.apply_policy(
        staff.dsn, {"table": "staff", "k": 5, "columns": COLUMNS | {"diagnosis": {"role": "sensitive"}}}
    )
    assert pg_anon.publish(staff.dsn, table="staff", jobs=1).rows_published > 190


def test_a_few_values_that_the_hierarchy_lacks_are_withheld_and_many_are_refused(staff, caplog):
    staff.sql("UPDATE staff SET diagnosis = 'kuru' WHERE id <= 21")
    with pytest.raises(UsageError, match=r'21 row.*"chapters" lacks') as error:
        pg_anon.publish(staff.dsn, table="staff", jobs=1)
    assert staff.sql(error.value.fix.partition("\n")[2]) == [("kuru",)]

    staff.sql("UPDATE staff SET diagnosis = 'flu' WHERE id BETWEEN 2 AND 21")
    pg_anon.publish(staff.dsn, table="staff", jobs=1)
    assert {diagnosis for _, _, diagnosis, _ in released(staff)} == {"flu", "joints", "lungs", None}
    assert "released as NULL" in caplog.text
    assert "kuru" not in caplog.text + str(error.value)


def test_anonymize_releases_what_publish_does(staff):
    pg_anon.publish(staff.dsn, table="staff", jobs=1)
    frame = pd.DataFrame(staff.sql("TABLE staff ORDER BY id"), columns=["id", *COLUMNS])
    result = pg_anon.anonymize(frame, {"k": 5, "columns": COLUMNS}, {"chapters": CHAPTERS}, jobs=1)
    assert sorted(result[list(COLUMNS)[1:]].itertuples(index=False)) == sorted(row[1:] for row in released(staff))
    assert frame["wage"].max() == Decimal("18777.20"), "the caller's frame is left as it was"
