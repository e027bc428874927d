"""What an earlier version stored opens whole, and its series go on."""

import pytest

import pg_anon
from pg_anon.errors import UsageError
from tests.support.clinic import Clinic, narrowed

# Version 0.1.0's routine of this name had other columns, so it cannot simply be replaced.
OLD_ROUTINE = "CREATE FUNCTION pganon._ledger(bigint) RETURNS TABLE (key bigint) LANGUAGE sql AS 'SELECT 1::bigint';"


@pytest.fixture(params=["0001", "0002"])
def clinic(db, request):
    clinic = Clinic(db, rows=0)
    db.sql("DROP SCHEMA pganon CASCADE; DROP TABLE visits")
    db.load(f"catalog_{request.param}.sql")
    db.sql(OLD_ROUTINE)
    clinic.last_id = 200
    return clinic


def test_an_unchanged_source_gives_every_row_that_it_gave_before(clinic):
    db, before = clinic.db, clinic.release()
    analyst = db.role("analyst")
    db.sql(f"GRANT USAGE ON SCHEMA anonymized TO {analyst.name}; GRANT SELECT ON anonymized.visits TO {analyst.name}")
    db.sql("CREATE VIEW total AS SELECT count(*) FROM anonymized.visits")
    assert clinic.verify().passed
    assert pg_anon.report(db.dsn, "visits").verdict == "verified"
    last = pg_anon.releases(db.dsn)[-1]
    with pytest.raises(UsageError, match="Publish once"):
        pg_anon.erase(db.dsn, "visits", key=2)

    clinic.apply()
    result = clinic.publish()
    assert (result.number, result.rows_new, result.rows_gone) == (last.number + 1, 0, 0)
    assert clinic.release() == before
    held_back = last.figures.get("rows_held_back", 0)
    assert result.rows_withheld + result.rows_held_back == held_back
    assert bool(result.rows_withheld) == bool(held_back), "rows that were held back return without their values"
    assert analyst.value("SELECT count(*) FROM anonymized.visits") == db.value("TABLE total") == result.rows_published
    assert clinic.verify().passed

    leaver = min(before)
    clinic.delete([leaver])
    clinic.add(10)
    assert 0 < clinic.publish().rows_withheld - result.rows_withheld <= 3
    assert not narrowed(before, clinic.release())
    assert clinic.verify().passed


@pytest.mark.parametrize(
    "change", ["DELETE FROM visits", "UPDATE visits SET diagnosis = 'mumps'", "UPDATE visits SET tag = 999"]
)
def test_a_change_before_the_first_new_release_is_not_shown_alone(clinic, change):
    before = clinic.release()
    changed = min(before)
    clinic.db.sql(f"{change} WHERE tag = %s", [changed])
    clinic.apply()
    clinic.publish()
    after = clinic.release()
    vanished = [before[tag] for tag in before.keys() - after.keys()]
    assert before[changed] in vanished
    assert len({row["diagnosis"] for row in vanished}) >= 2
    assert all(row["diagnosis"] == before[tag]["diagnosis"] for tag, row in after.items() if tag in before)
    assert 999 not in after
    assert clinic.verify().passed


def test_the_key_is_offered_where_a_swap_has_dropped_it(clinic):
    clinic.db.sql("CREATE TABLE load AS TABLE visits; DROP TABLE visits; ALTER TABLE load RENAME TO visits")
    with pytest.raises(pg_anon.PrivacyError, match=r'Add key = \["id"\]'):
        clinic.apply()
        clinic.publish()
