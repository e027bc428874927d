"""A series outlives pg_dump and a restore into another cluster."""

import subprocess

import pytest

from pg_anon.errors import SeriesError
from tests.support.clinic import COLUMNS, Clinic, narrowed
from tests.support.databases import OwnServer


def test_verify_passes_and_the_series_continues_after_a_restore(own_server, tmp_path):
    db = own_server.database()
    analyst, etl = db.role("analyst"), db.role("etl")
    clinic = Clinic(db, columns=COLUMNS | {"person": {"role": "person"}})
    db.sql("ALTER TABLE visits ALTER id TYPE text")  # the ledger holds hashes of such keys
    db.sql("CALL pganon.allow_requests('visits', %s)", [etl.name])
    clinic.publish(grant=analyst.name)
    clinic.add(20)
    clinic.publish()
    before, dump = clinic.release(), tmp_path / "clinic.dump"
    subprocess.run([own_server.bindir / "pg_dump", "--format=custom", "--file", dump, db.dsn], check=True)

    with OwnServer({"fsync": "off"}) as server:
        clinic.db = restored = server.database(db.dbname, db.name)
        restored.sql("CREATE TABLE first (); DROP TABLE first")  # so that no object gets its old OID
        analyst, etl = restored.role(name=analyst.name), restored.role(name=etl.name)
        subprocess.run([server.bindir / "pg_restore", "--exit-on-error", "-d", restored.admin_dsn, dump], check=True)
        assert clinic.verify().passed
        assert clinic.publish().number == 3
        assert clinic.release() == before

        clinic.delete([1, 2, 3])
        clinic.add(30)
        result = clinic.publish()
        assert (result.number, result.rows_new > 0, result.rows_gone) == (4, True, len(before.keys() & {1, 2, 3}))
        assert not narrowed(before, clinic.release())
        assert clinic.verify().passed
        assert analyst.value("SELECT count(*) FROM anonymized.visits") == result.rows_published
        etl.sql("CALL pganon.request_release('visits')")
        with pytest.raises(SeriesError, match="reads the same rows"):
            clinic.publish(name="copy")


def test_a_series_over_a_materialized_view_survives_a_restore(own_server, tmp_path):
    """A view that relies on a primary key is restored after the data, so nothing stored may refer to it."""
    db = own_server.database()
    clinic = Clinic(db)
    db.sql("CREATE MATERIALIZED VIEW grouped AS SELECT visits.* FROM visits GROUP BY id")
    clinic.apply(name="visits", table="grouped", key=["id"])
    clinic.publish(table=None, name="visits")
    before, dump = clinic.release(), tmp_path / "clinic.dump"
    subprocess.run([own_server.bindir / "pg_dump", "--format=custom", "--file", dump, db.dsn], check=True)
    clinic.db = restored = own_server.database()
    restore = [own_server.bindir / "pg_restore", "--exit-on-error", "--no-owner", "--no-acl", "-d", restored.dsn, dump]
    subprocess.run(restore, check=True)
    assert clinic.publish(table=None, name="visits").number == 2
    assert clinic.release() == before
