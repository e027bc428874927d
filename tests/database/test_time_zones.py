"""Labels of timestamps follow the policy's time_zone, and their bounds stay true instants."""

import pytest
from psycopg.sql import SQL

import pg_anon
from pg_anon.db.connection import connect
from pg_anon.db.source.relation import SourceColumn
from pg_anon.db.source.time_zones import instant_bound
from pg_anon.errors import UsageError


def publish(db, **policy):
    columns = {"at": {"role": "quasi", "step": "year"}}
    pg_anon.apply_policy(db.dsn, {"table": "calls", "k": 2, "columns": columns} | policy)
    pg_anon.publish(db.dsn, table="calls", jobs=1)


@pytest.fixture
def calls(db):
    db.sql(
        """CREATE TABLE calls (id serial PRIMARY KEY, at timestamptz);
           INSERT INTO calls (at) SELECT make_timestamptz(year, 1, 1, 0, 30, 0, 'Europe/Berlin')
           FROM generate_series(2020, 2024, 2) year, generate_series(1, 2)"""
    )
    return db


@pytest.mark.parametrize(("zone", "year"), [("Europe/Berlin", 2022), ("UTC", 2021)])
def test_half_past_midnight_on_new_years_day_in_berlin(calls, zone, year):
    publish(calls, time_zone=zone)
    middle = """SELECT DISTINCT at, (at_low AT TIME ZONE %(zone)s)::text, (at_high AT TIME ZONE %(zone)s)::text
                FROM anonymized.calls WHERE '2022-01-01 00:30+01' BETWEEN at_low AND at_high"""
    assert calls.sql(middle, {"zone": zone}) == [(f"{year}", f"{year}-01-01 00:00:00", f"{year}-12-31 23:59:59.999999")]
    assert pg_anon.verify(calls.dsn, "calls").passed


@pytest.mark.parametrize("zone", ["Europe/Berlim", "CET", "UTC+1"])
def test_a_zone_that_is_no_place_is_refused(calls, zone):
    with pytest.raises(UsageError, match="time_zone"):
        publish(calls, time_zone=zone)


def test_bounds_are_true_and_tight_where_clocks_change(db):
    """Each quarter of an hour on the clock is a bound, and is set against every instant of those two days."""
    column = SourceColumn("at", "timestamp", "timestamp with time zone", unique=False, foreign=False)
    query = """
        SELECT bool_and({low} <= first), bool_and({high} >= last),
               bool_and(NOT occurs OR ({low}, {high}) = (first, last))
        FROM generate_series({day}::timestamptz - '3h'::interval, {day}::timestamptz + '5h', '15min') label, LATERAL (
            SELECT min(at) FILTER (WHERE clock >= label) AS first, max(at) FILTER (WHERE clock <= label) AS last,
                   bool_or(clock = label) AS occurs
            FROM generate_series({day}::timestamptz - '1d'::interval, {day}::timestamptz + '1d', '15min') at,
                 LATERAL (SELECT at AT TIME ZONE {zone} AT TIME ZONE 'UTC' AS clock) shown
        ) truth"""
    with connect(db.dsn) as conn:
        for zone, days in {
            "Europe/Berlin": ("2024-03-31", "2024-10-27", "2024-10-28"),
            "America/Sao_Paulo": ("2018-11-04", "2018-02-18"),
            "Australia/Lord_Howe": ("2024-04-07", "2024-10-06"),
        }.items():
            low, high = (instant_bound(SQL("label"), column, zone, side) for side in ("low", "high"))
            for day in days:
                found = conn.execute(SQL(query).format(low=low, high=high, day=day, zone=zone)).fetchone()
                assert found == (True, True, True), (zone, day)
