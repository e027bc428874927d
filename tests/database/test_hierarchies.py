"""Hierarchies in the catalog."""

import psycopg
import pytest

import pg_anon
from pg_anon import Bands, Dates, Prefixes, Tree, UsageError
from tests.support.tables import QUASI, class_sizes, create, publish

FOOD = Tree([("apple", "fruit"), ("pear", "fruit"), ("leek", "green", "vegetable"), ("salt",)])


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        (["--widths", "5, 10", "--edges", "18,65.5"], Bands([5, 10], [18, 65.5])),
        (["--dates", "year,month"], Dates(["month", "year"])),
        (["--prefixes", "2,3", "--digits", "5"], Prefixes([3, 2], 5)),
        (["--query", "SELECT id, kind FROM lookup"], Tree([("3", "a"), ("1", "b"), ("2", "b")])),
        (["--parents", "SELECT kind, 'all' AS top FROM lookup"], Tree([("a",), ("b",), ("all",)])),
    ],
)
def test_build(db, cli, flags, expected):
    create(db, "id int, kind text", [(1, "b"), (2, "b"), (3, "a")], table="lookup")
    assert cli("hierarchy", "build", "h", *flags).exit_code == 0
    assert pg_anon.get_hierarchy(db.dsn, "h") == expected
    assert cli("hierarchy", "show", "h").stdout


@pytest.mark.parametrize("flags", [[], ["--widths", "5,7"], ["--widths", "5", "--dates", "year"], ["--table", "t"]])
def test_a_bad_build_stores_nothing(db, cli, flags):
    assert cli("hierarchy", "build", "h", *flags).exit_code == 2
    assert pg_anon.list_hierarchies(db.dsn) == []


def test_a_grouping_by_frequency_covers_new_values(db, cli):
    create(db, "x text", ["common"] * 200 + ["odd", "rare"])
    cli("hierarchy", "build", "h", "--table", "source", "--column", "x")
    db.sql("INSERT INTO source (x) VALUES ('new')")
    publish(db, {"x": QUASI | {"hierarchy": "h"}}, k=3, max_suppression=0)
    assert sorted(class_sizes(db, "x").values()) == [3, 200]


def test_export_import_and_drop(db, cli, tmp_path):
    pg_anon.save_hierarchy(db.dsn, "food", FOOD)
    cli("hierarchy", "export", "food", "--output", tmp_path / "food.csv")
    assert "version 1: 4 values" in cli("hierarchy", "import", "food", tmp_path / "food.csv").stdout
    create(db, "x text", ["apple", "pear"])
    publish(db, {"x": QUASI | {"hierarchy": "food"}})
    assert 'Policy "source" uses' in cli("hierarchy", "drop", "food").stderr
    cli("policy", "drop", "source")
    assert cli("hierarchy", "drop", "food").exit_code == 0
    assert pg_anon.verify(db.dsn, "source").passed


def test_an_edit_in_sql_is_used_and_recorded(db):
    pg_anon.save_hierarchy(db.dsn, "food", FOOD)
    create(db, "x text", ["apple", "plum"])
    db.sql(
        """INSERT INTO pganon.hierarchy_node (hierarchy, parent, label)
           SELECT hierarchy, id, 'plum' FROM pganon.hierarchy_node WHERE label = 'fruit'"""
    )
    publish(db, {"x": QUASI | {"hierarchy": "food"}})
    assert class_sizes(db, "x") == {("fruit",): 2}
    assert pg_anon.releases(db.dsn)[0].hierarchy_versions == {"food": 2}


def test_a_cycle_is_refused_by_name(db):
    pg_anon.save_hierarchy(db.dsn, "food", FOOD)
    cycle = """UPDATE pganon.hierarchy_node SET parent = (SELECT id FROM pganon.hierarchy_node WHERE label = 'green')
               WHERE label = 'vegetable'"""
    with pytest.raises(psycopg.errors.CheckViolation, match=r'"vegetable".*own ancestor'):
        db.sql(cycle)
    db.sql(f"ALTER TABLE pganon.hierarchy_node DISABLE TRIGGER USER; {cycle}")
    with pytest.raises(UsageError, match=r'"(green|vegetable)".*cycle'):
        pg_anon.get_hierarchy(db.dsn, "food")


def test_a_large_hierarchy(db):
    pg_anon.save_hierarchy(db.dsn, "big", Tree([(f"v{n}", f"g{n // 10}", f"h{n // 1000}") for n in range(20_000)]))
    create(db, "x text", [f"v{n}" for n in range(0, 20_000, 5)])
    publish(db, {"x": QUASI | {"hierarchy": "big"}})
    assert class_sizes(db, "x") == {(f"g{n}",): 2 for n in range(2000)}
