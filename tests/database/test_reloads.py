"""Sources as they really are: reloaded with no key or new keys, joined to lookups, or split into several series."""

import pytest

import pg_anon
from pg_anon.errors import SeriesError, UsageError
from tests.support.clinic import COLUMNS, Clinic, cohort_of, is_true, narrowed

RELOAD = """CREATE TABLE load AS SELECT * FROM visits ORDER BY md5(tag::text); TRUNCATE visits;
            INSERT INTO visits SELECT {}, person, age, job, sex, diagnosis, tag FROM load; DROP TABLE load"""
NEW_KEYS = ["row_number() OVER ()", "10000 + row_number() OVER ()"]


@pytest.mark.parametrize(("key", "ids"), [("", "NULL"), *(("PRIMARY KEY", ids) for ids in NEW_KEYS)])
def test_rows_are_matched_by_content(db, key, ids):
    clinic = Clinic(db, key=key, max_gone=1)
    clinic.publish()
    before = clinic.release()
    touched = cohort_of(db, 4) | cohort_of(db, 2)
    clinic.delete([4])
    db.sql("UPDATE visits SET diagnosis = 'acne' WHERE tag = 2; UPDATE visits SET age = age + 1 WHERE tag = 3")
    new = clinic.add(30)
    db.sql(RELOAD.format(ids))
    result, after = clinic.publish(), clinic.release()
    assert (result.rows_carried, result.rows_new, result.rows_gone) == (119, len(new), 1)
    assert any("by their content" in warning for warning in result.warnings)
    assert not narrowed(before, after)
    assert all(after[tag]["diagnosis"] == before[tag]["diagnosis"] for tag in before.keys() - touched)
    assert all(is_true(row, clinic.source()[tag]) for tag, row in after.items())
    assert clinic.verify().passed


def test_equal_rows_are_matched_one_for_one(db):
    clinic = Clinic(db, key="", rows=0, columns={name: COLUMNS[name] for name in ("age", "diagnosis")})
    clinic.add_diverse(60, age=40)
    clinic.publish()
    clinic.delete([1])
    clinic.add_diverse(13, age=40)
    result = clinic.publish()
    assert (result.rows_published, result.rows_carried, result.rows_new) == (72, 60, 12)


def test_a_row_that_returns_under_a_new_key_is_not_grouped_anew(db):
    clinic = Clinic(db)
    clinic.publish()
    before = clinic.release()
    db.sql("CREATE TABLE away AS SELECT * FROM visits WHERE id = 1; DELETE FROM visits WHERE id = 1")
    clinic.publish()
    db.sql("UPDATE away SET id = 999; INSERT INTO visits TABLE away")
    result = clinic.publish()
    assert (result.rows_new, result.rows_waiting, result.rows_withheld) == (0, 0, 0)
    assert not narrowed(before, clinic.release())


def test_a_swap_that_drops_the_primary_key_goes_on_and_offers_a_key(db):
    clinic = Clinic(db)
    clinic.publish()
    before = clinic.release()
    db.sql("CREATE TABLE load AS TABLE visits; DROP TABLE visits; ALTER TABLE load RENAME TO visits")
    assert any("key = [" in warning for warning in clinic.publish().warnings)
    clinic.apply(key=["id"])
    clinic.publish()
    assert clinic.release() == before


def test_rows_that_cannot_be_followed_are_refused_whatever_max_gone_is(db):
    clinic = Clinic(db, rows=600, max_gone=1)
    clinic.publish()
    db.sql(RELOAD.format(NEW_KEYS[0]) + "; UPDATE visits SET age = age + 1")
    clinic.refused("keys are given out anew")


def test_an_erased_row_stays_out_under_a_new_key(db):
    clinic = Clinic(db)
    clinic.publish()
    pg_anon.erase(db.dsn, "visits", key=1)
    new = clinic.add(30)
    db.sql(RELOAD.format(NEW_KEYS[0]))
    assert clinic.publish().rows_suppressed == 1
    assert new <= clinic.release().keys()
    assert 1 not in clinic.release()


def test_a_second_series_over_the_same_rows_is_refused(db):
    clinic = Clinic(db)
    clinic.publish()
    db.sql("CREATE VIEW adults AS SELECT * FROM visits WHERE age > 30")
    clinic.refused('"visits" reads the same rows.*audience', name="copy")
    for name, source in (("a", {"table": "adults"}), ("b", {"table": None, "query": "SELECT * FROM visits"})):
        clinic.apply(name=name, key=["id"], **source)
        clinic.refused('"visits" reads the same rows', table=None, name=name)
    db.sql("ALTER TABLE visits RENAME TO stays")
    clinic.apply(table="stays")
    clinic.refused('"visits" reads the same rows', table="stays")


def test_series_that_fresh_set_side_by_side_name_each_other(db):
    clinic = Clinic(db)
    clinic.publish()
    clinic.publish(name="copy", k=10, fresh=True)
    assert clinic.publish().number == 2
    for name, other in (("visits", "copy"), ("copy", "visits")):
        assert any(f'"{other}"' in str(check) for check in pg_anon.verify(db.dsn, name).checks)


def test_two_tables_may_each_join_one_lookup(db):
    clinic = Clinic(db)
    db.sql("CREATE TABLE stays AS TABLE visits; CREATE TABLE sexes AS SELECT unnest('{F,M}'::text[]) AS sex")
    for table, lookups in (("visits", ["sexes"]), ("stays", [])):
        query = f"SELECT * FROM {table} JOIN sexes USING (sex)"
        clinic.apply(table=None, name=f"all_{table}", query=query, key=["id"], lookups=lookups)
        assert clinic.publish(table=None, name=f"all_{table}").number == 1
    clinic.apply(table=None, name="again", query="TABLE stays", key=["id"], lookups=["stays"])
    with pytest.raises(UsageError, match="lookups include its source"):
        clinic.publish(table=None, name="again")


def halves(db, **policy):
    clinic = Clinic(db)
    db.sql("ALTER TABLE visits ADD year int; UPDATE visits SET year = 2023 + id % 2")
    for year in (2023, 2024):
        query = f"SELECT * FROM visits WHERE year = {year}"
        clinic.apply(table=None, name=f"y{year}", query=query, key=["id"], **policy)
    clinic.publish(table=None, name="y2023")
    return clinic


def test_disjoint_queries_over_one_table_are_told_apart_by_their_keys(db):
    clinic = halves(db)
    assert clinic.publish(table=None, name="y2024").rows_published == 60
    assert all(check.check_name != "overlapping series" for check in pg_anon.verify(db.dsn, "y2023").checks)
    db.sql("UPDATE visits SET year = 2023 WHERE id < 30")
    result = clinic.publish(table=None, name="y2023")
    assert (result.rows_new, result.rows_waiting) == (0, 15)


def test_disjoint_queries_over_the_same_people_are_refused(db):
    clinic = halves(db, columns=COLUMNS | {"person": {"role": "person"}})
    with pytest.raises(SeriesError, match="other rows of the same people"):
        clinic.publish(table=None, name="y2024")


@pytest.mark.parametrize("role", ["keep", "quasi"])
def test_a_row_with_no_key_that_was_away_while_a_column_was_added_is_known_again(db, role):
    clinic = Clinic(db, key="")
    db.sql("ALTER TABLE visits ADD ward int DEFAULT 1")
    clinic.publish()
    db.sql("CREATE TABLE away AS SELECT * FROM visits WHERE tag = 7; DELETE FROM visits WHERE tag = 7")
    clinic.apply(columns=COLUMNS | {"ward": {"role": role}})
    clinic.publish()
    db.sql("INSERT INTO visits TABLE away")
    release = clinic.publish()
    assert (release.rows_carried, release.rows_new, release.rows_waiting) == (120, 0, 0)
