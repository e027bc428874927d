"""What an earlier version stored opens whole."""

from pathlib import Path

import pg_anon
from tests.database.test_install import psql
from tests.support.clinic import Clinic, narrowed

OLD_ROUTINE = "CREATE FUNCTION pganon._ledger(bigint) RETURNS TABLE (key bigint) LANGUAGE sql AS 'SELECT 1::bigint';"


def test_a_series_from_revision_0001_continues_with_cover(db):
    clinic = Clinic(db, rows=0)
    db.sql("DROP SCHEMA pganon CASCADE; DROP TABLE visits")
    psql(db.dsn, (Path(__file__).parents[1] / "support/catalog_0001.sql").read_text() + OLD_ROUTINE)
    before, clinic.last_id = clinic.release(), 100

    assert clinic.verify().passed
    assert [(entry.number, entry.policy_version) for entry in pg_anon.releases(db.dsn)] == [(1, 1), (2, 1)]
    assert pg_anon.report(db.dsn, "visits").verdict == "verified"
    assert clinic.publish().number == 3
    assert clinic.release() == before

    clinic.add(10)
    assert clinic.publish(l=5).rows_held_back == 0, "its origins answer to the l that they had"
    clinic.delete([41, 42, 43, 44])
    result = clinic.publish(l=5)
    assert (result.rows_gone, result.rows_held_back) == (4, 4)
    assert not narrowed(before, clinic.release())
    assert clinic.verify().passed
