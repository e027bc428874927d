"""When one row of a private pair goes, the estimates must not tell which one stayed.

Two databases get the same release. Then one loses the first row of some pairs, and the other the second.
"""

import pytest
from psycopg.sql import SQL

import pg_anon
from pg_anon.db.release import writer
from pg_anon.engine import estimates
from pg_anon.engine.series import state
from tests.support.databases import Database

QUASI = {"role": "quasi"}
POLICY = {
    "table": "people",
    "k": 5,
    "spare": 1,
    "max_drift": 1,
    "estimates": True,
    "columns": {"age": QUASI, "height": QUASI, "illness": {"role": "sensitive"}},
}
# At most one pair from each class with a row to spare, so that no label has to widen.
PAIRS = """
    SELECT DISTINCT ON (pganon_group) array_agg(pganon_entry + 1 ORDER BY pganon_entry) FROM pganon.release_1_rows
    WHERE pganon_group IN (SELECT pganon_group FROM pganon.release_1_rows GROUP BY 1 HAVING count(*) > 5)
    GROUP BY pganon_group, pganon_cohort HAVING count(*) = 2 ORDER BY pganon_group, pganon_cohort"""


def readers_view(admin_dsn, leaver, how):
    with Database(admin_dsn) as db:
        db.sql(
            """CREATE TABLE people AS
               SELECT id, 20 + id * 37 % 61 AS age, 150 + id * id % 47 AS height, left(md5(id::text), 1) AS illness
               FROM generate_series(1, 200) id;
               ALTER TABLE people ADD PRIMARY KEY (id)"""
        )
        pg_anon.apply_policy(db.dsn, POLICY)
        pg_anon.publish(db.dsn, table="people")
        keys = [pair[leaver] for (pair,) in db.sql(PAIRS)]
        assert len(keys) >= 3
        if how == "erase":
            pg_anon.erase(db.dsn, "people", key=keys)
        else:
            db.sql("DELETE FROM people WHERE id = ANY (%s)", [keys])
            pg_anon.publish(db.dsn, table="people")
        return [
            db.sql(f"SELECT * FROM anonymized.{name} r ORDER BY r::text") for name in ("people", "people_estimated")
        ]


@pytest.fixture
def tells_apart(admin_dsn, monkeypatch):
    """The secret seed is the same in both, and so are the totals, which say nothing of rows."""
    monkeypatch.setattr(state, "new_seed", lambda: 1)
    count, counted = estimates.round_totals, {}
    monkeypatch.setattr(
        estimates, "round_totals", lambda axis, *rest: counted.setdefault(axis.name, count(axis, *rest))
    )

    def compare(how):
        (release, estimated), (other_release, other_estimated) = (readers_view(admin_dsn, row, how) for row in (0, 1))
        assert release == other_release
        return estimated != other_estimated

    return compare


@pytest.mark.parametrize("how", ["delete", "erase"])
def test_the_estimates_are_the_same_whichever_row_left(tells_apart, how):
    assert not tells_apart(how)


def test_estimates_that_follow_the_ledgers_order_would_tell(tells_apart, monkeypatch):
    def by_entry(self, store, *more):
        rows = writer.joined(store.rows, writer.LABELS, self._output, *more)
        return SQL("{} ORDER BY pganon_class, pganon_entry").format(rows)

    monkeypatch.setattr(writer.Writer, "in_order", by_entry)
    assert tells_apart("delete")
