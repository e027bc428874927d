"""The checks' short cuts find what grouping the readers' view would find."""

import pytest

import pg_anon
from tests.support.tables import KEEP, QUASI, SENSITIVE, create, publish

IS_PLAIN = "SELECT pganon._is_plain_join('anonymized.source', 1, '{x,x_low,x_high,s,tag}')"


@pytest.fixture
def release(db):
    """Two classes of several groups each, whose cohorts are pairs."""
    create(db, "x int, s text", [(n % 2, "abcde"[n % 5]) for n in range(100)])
    return publish(db, {"x": QUASI, "s": SENSITIVE, "tag": KEEP}, k=5)


def test_groups_that_print_alike_count_as_one_class(db, release):
    assert db.value(IS_PLAIN)
    assert db.value("SELECT count(*) FROM pganon.release_1_labels") > 2
    assert (release.k, release.l) == (50, 5)
    assert db.value("SELECT pganon.k_anonymity('anonymized.source', '{x}')") == 50
    assert db.value("SELECT pganon.l_diversity('anonymized.source', '{x}', 's')") == 5


@pytest.mark.parametrize(
    ("query", "failure"),
    [
        ("SELECT * FROM pganon.release_1 WHERE tag <= 4", "k-anonymity"),
        ("SELECT * FROM pganon.release_1 LIMIT 99", "classes are as written"),
        ("SELECT tag::text AS x, x_low, x_high, s, tag FROM pganon.release_1", "k-anonymity"),
        ("SELECT x, x_low, x_high, x AS s, tag FROM pganon.release_1", "l-diversity of s"),
    ],
)
def test_a_view_that_is_not_the_plain_join_is_checked_as_readers_see_it(db, release, query, failure):
    db.sql(f"CREATE OR REPLACE VIEW anonymized.source AS {query}")
    assert not db.value(IS_PLAIN)
    assert failure in pg_anon.verify(db.dsn, "source").failures


@pytest.mark.parametrize("cohort", ["min", "max"])
def test_one_alike_cohort_is_found_among_many(db, release, cohort):
    rows = "pganon.release_1_rows"
    db.sql(f"UPDATE {rows} SET s = 'a' WHERE pganon_cohort = (SELECT {cohort}(pganon_cohort) FROM {rows})")
    failed = {check.check_name for check in pg_anon.verify(db.dsn, "source").checks if not check.passed}
    assert "cohorts' distinct l-diversity" in failed
    assert "distinct l-diversity" not in failed


def test_late_columns_decide_the_order_of_rows_that_are_otherwise_alike(db):
    alike = [f"c{place}" for place in range(12)]
    rows = [(1, *[0] * len(alike), f"v{n % 10}") for n in range(40)]
    stored = []
    for table, order in (("up", rows), ("down", rows[::-1])):
        create(db, ", ".join(["x int", *(f"{name} int" for name in alike), "last text"]), order, table=table)
        publish(db, {"x": QUASI} | dict.fromkeys([*alike, "last"], KEEP), table=table)
        stored.append(db.sql(f"SELECT last FROM anonymized.{table}"))
    assert stored[0] == stored[1] == sorted(stored[0])
