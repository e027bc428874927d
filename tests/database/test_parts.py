"""Past the memory budget."""

import pytest

import pg_anon
from pg_anon.errors import UsageError
from pg_anon.run import memory
from tests.support.tables import KEEP, QUASI, SENSITIVE, false_bounds

ROWS = 24_000


@pytest.mark.parametrize("settings", [{}, {"t": 0.4}, {"method": "weighted-buckets"}])
def test_grouping_in_parts_loses_little_more(db, monkeypatch, settings):
    monkeypatch.setattr(memory, "SMALLEST_PART", 1000)
    db.sql(
        f"""SELECT setseed(0);
            CREATE TABLE source AS
            SELECT n AS id, n + 0 AS tag, (random() * 90)::int AS x, random() * random() AS y,
                   'c' || (random() * random() * 9)::int AS c, 's' || (random() * 8)::int AS s
            FROM generate_series(1, {ROWS}) n"""
    )
    columns = {"x": QUASI, "y": QUASI, "c": QUASI, "s": SENSITIVE, "tag": KEEP}
    stored = pg_anon.apply_policy(db.dsn, {"table": "source", "key": "id", "k": 10, "columns": columns} | settings)
    whole = pg_anon.publish(db.dsn, table="source")
    budget = memory.held_bytes(ROWS, stored.policy) + ROWS * memory.WORK_PER_ROW // 2
    parted = pg_anon.publish(db.dsn, table="source", memory=budget, fresh=True)
    assert parted.details["parts"] >= 3
    assert parted.loss <= 1.03 * whole.loss
    assert false_bounds(db, "x") == false_bounds(db, "y") == 0

    db.sql("INSERT INTO source SELECT -id, -tag, x, y, c, s FROM source WHERE id % 2 = 0")
    budget += ROWS * memory.WORK_PER_ROW // 2
    with pytest.raises(UsageError, match="Raise --memory"):  # enough for these rows, but not for their ledger
        pg_anon.publish(db.dsn, table="source", memory=budget)
    budget += 3 * ROWS // 2 * memory.LEDGER_PER_ROW
    assert pg_anon.publish(db.dsn, table="source", memory=budget).rows_new > 0.45 * ROWS
