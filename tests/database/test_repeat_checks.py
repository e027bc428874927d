"""The SQL checks on people with several rows."""

import json

import pytest

import pg_anon
from tests.support.databases import Database

SHARED, CROWDED = "values shared by a person's repeats", "cohorts that one person crowds"


@pytest.fixture(scope="module")
def catalog(admin_dsn):
    with Database(admin_dsn) as db:
        pg_anon.init(db.dsn)
        db.sql('CREATE TABLE stored (pganon_cohort int, pganon_person int8, "ill ness" text, pay numeric)')
        yield db


def check(db, cohorts, from_cohort=0, **rule):
    """A cohort is written as its rows' people and values, like "Aa Bb". A dash is NULL."""
    with db.connect() as conn:
        conn.execute("TRUNCATE stored")
        for number, cohort in enumerate(cohorts):
            for person, value in cohort.split():
                row = [number, ord(person) if person != "-" else None, value if value != "-" else None, ord(value)]
                conn.execute("INSERT INTO stored VALUES (%s, %s, %s, %s)", row)
        conn.execute("SET default_transaction_read_only = on")
        rules = json.dumps([{"column": "ill ness", "l": 2} | rule])
        query = "SELECT check_name, achieved, passed FROM pganon._check_repeats('stored', %s, %s)"
        return {name: (achieved, passed) for name, achieved, passed in conn.execute(query, [rules, from_cohort])}


@pytest.mark.parametrize(
    ("cohorts", "options", "verdict"),
    [
        ([], {}, (None, True)),
        (["Aa Bb", "Ab Cc"], {}, (None, True)),
        (["Aa Bb", "Aa Cb"], {}, (2, True)),
        (["Aa Bb", "Aa Cc"], {}, (1, False)),
        (["Aa Bb Cc", "Aa Db Ed", "Aa Fc Gd"], {}, (1, False)),
        (["Aa Bb", "Aa Cb"], {"l": 3}, (2, False)),
        (["Aa Aa Bb Cc"], {}, (1, False)),
        (["Aa Aa Bb Cb"], {}, (2, True)),
        (["Aa Bb", "Aa Cc"], {"harmless": ["a"]}, (None, True)),
        (["Aa Bb", "Aa Cb"], {"missing": ["b"]}, (1, False)),
        (["Aa Bb", "A- C-"], {}, (None, True)),
        (["-a Bb", "-a Cc"], {}, (None, True)),
        (["Aa Bb", "Aa Cc", "Ad Ec"], {"from_cohort": 2}, (None, True)),
        (["Aa Bb", "Aa Cc"], {"from_cohort": 1}, (1, False)),
        (["Aa Bb", "Aa Cb"], {"from_cohort": 1}, (2, True)),
        (["Aa Bx", "Ab Cy"], {"column": "pay", "edges": [ord("m")]}, (2, True)),
        (["Aa Bx", "Ab Cy"], {"column": "pay", "edges": [ord("m"), ord("y")]}, (1, False)),
    ],
)
def test_the_cohorts_of_a_repeat_must_share_l_values(catalog, cohorts, options, verdict):
    assert check(catalog, cohorts, **options)[SHARED] == verdict


@pytest.mark.parametrize(
    ("cohort", "options", "verdict"),
    [
        ("Aa Ab Ba", {}, (1, False)),
        ("Aa Ab Bc", {}, (0, True)),
        ("Aa Ab Ba", {"harmless": ["a"]}, (0, True)),
        ("Aa A- Bb", {}, (0, True)),
        ("Aa Ab Ba", {"from_cohort": 1}, (0, True)),
    ],
)
def test_nobody_may_own_so_much_of_a_cohort_that_a_value_is_certain(catalog, cohort, options, verdict):
    assert check(catalog, [cohort], **options)[CROWDED] == verdict


def test_a_column_without_l_diversity_is_not_checked(catalog):
    assert check(catalog, ["Aa Bb", "Aa Cc"], l=1) == {}
