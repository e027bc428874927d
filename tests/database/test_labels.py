"""Open bounds and fixed labels, as published and through a series."""

import pytest

import pg_anon
from pg_anon import Tree
from tests.support.tables import QUASI, class_sizes, publish


def add(db, ages):
    db.sql("INSERT INTO source (age) SELECT unnest(%s::int[])", [list(ages)])


@pytest.mark.parametrize("settings", [{}, {"labels": "fixed"}, {"method": "full-domain"}], ids=str)
def test_the_oldest_stays_hidden_and_released_labels_stay(db, settings):
    db.sql("CREATE TABLE source (id serial PRIMARY KEY, age int)")
    add(db, [*range(20, 90), 109])
    publish(db, {"age": QUASI}, k=10, max_drift=1, **settings)
    first = class_sizes(db, "age", "age_low", "age_high")
    assert sum(first.values()) == 71
    assert all(high is None or high <= 81 for _, _, high in first)

    pg_anon.publish(db.dsn, table="source")
    assert class_sizes(db, "age", "age_low", "age_high") == first
    add(db, [*[45] * 10, *range(110, 120)])
    pg_anon.publish(db.dsn, table="source")
    later = class_sizes(db, "age", "age_low", "age_high")
    assert later >= first
    assert sum(later.values()) == 91
    assert all(high is None or high <= 110 for _, _, high in later)
    assert pg_anon.verify(db.dsn, "source").passed


def test_a_file_in_another_encoding_labels_a_boolean(db, cli, tmp_path):
    (tmp_path / "h.csv").write_bytes("TRUE;bestätigt;*\nFALSE;offen;*\n".encode("windows-1252"))
    assert cli("hierarchy", "import", "h", tmp_path / "h.csv", "--encoding", "windows-1252").exit_code == 0
    assert pg_anon.get_hierarchy(db.dsn, "h") == Tree([("TRUE", "bestätigt"), ("FALSE", "offen")])
    db.sql("CREATE TABLE source AS SELECT n > 2 AS x FROM generate_series(1, 4) n")
    publish(db, {"x": QUASI | {"hierarchy": "h", "min_level": 1}})
    assert class_sizes(db, "x") == {("bestätigt",): 2, ("offen",): 2}
