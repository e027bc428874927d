"""Erasing a row or a person from a release at once."""

import pytest

import pg_anon
from pg_anon.errors import UsageError
from pg_anon.policy.model import METHODS
from tests.support.clinic import COLUMNS, TWO_CLASSES_WORTH, Clinic, K, cohort_of, narrowed, one_class

BY_PERSON = COLUMNS | {"person": {"role": "person"}}


def erase(clinic, **who):
    return pg_anon.erase(clinic.db.dsn, "visits", **who)


@pytest.mark.parametrize("outdated", ["hide", "keep"])
@pytest.mark.parametrize("method", METHODS)
def test_the_row_goes_its_cohort_is_withheld_and_nothing_else_changes(db, method, outdated):
    clinic = one_class(db, TWO_CLASSES_WORTH, method=method, outdated=outdated)
    before, cohort = clinic.release(), cohort_of(db, 1)
    result = erase(clinic, key=1)
    assert (result.number, result.rows_erased, result.rows_withheld) == (2, 1, len(cohort) - 1)
    assert clinic.release() == {tag: row for tag, row in before.items() if tag not in cohort}
    assert len(after := clinic.rows()) == len(before) - 1
    assert clinic.verify().passed
    assert clinic.publish().rows_suppressed == 1, "the source still has the row"
    assert clinic.rows() == after


def test_it_works_while_the_source_is_broken_and_merges_a_short_class(db):
    clinic = Clinic(db, columns=COLUMNS | {"age": {"role": "quasi", "top": 75}})
    clinic.publish()
    before = clinic.release()
    db.sql("TRUNCATE visits")
    assert erase(clinic, key=list(range(1, 11))).rows_erased == 10
    assert (len(clinic.rows()), clinic.verify().k >= K) == (110, True)
    assert not narrowed(before, clinic.release())


def test_the_ledger_and_the_statistics_forget_the_row(db):
    clinic = Clinic(db, **{"as": "table"})
    clinic.add(1, id=987654321, diagnosis="kuru")
    clinic.publish()
    clinic.publish()
    db.sql("ANALYZE anonymized.visits")
    traces = """SELECT (SELECT count(*) FROM pganon.ledger_rows WHERE 987654321 = ANY (keys)),
                       (SELECT count(*) FROM pg_stats s WHERE schemaname <> 'public' AND s::text ~ 'kuru'),
                       (SELECT count(*) FROM pganon.ledger_withheld WHERE marks <> '{0,0}')"""
    assert db.sql(traces)[0][0] == 1
    erase(clinic, key=987654321)
    assert db.sql(traces) == [(0, 0, 0)]


def test_a_rare_value_leaves_the_statistics_of_a_table(db):
    clinic = Clinic(db, **{"as": "table"})
    rare = clinic.add(2, diagnosis="kuru")
    clinic.publish()
    seen = "SELECT count(*) FROM pg_stats s WHERE schemaname = 'anonymized' AND s::text ~ 'kuru'"
    assert db.value(seen) == 1
    clinic.delete(rare)
    clinic.publish()
    assert db.value(seen) == 0


def test_a_person_goes_with_all_their_rows_and_stays_out(db, cli):
    clinic = Clinic(db, columns=BY_PERSON)
    db.sql("UPDATE visits SET diagnosis = 'acne' WHERE id = 11; ALTER TABLE visits ALTER person TYPE text")
    clinic.publish()
    assert {10, 11} <= clinic.release().keys()
    assert "Erased 2 row(s)" in cli("erase", "visits", "--person", "5").stdout
    later = clinic.add(1, person=5)
    clinic.add(30)
    clinic.publish()
    assert not ({10, 11} | later) & clinic.release().keys()
    assert [event["action"] for event in pg_anon.releases(db.dsn)[1].events] == ["erase"]


def test_a_key_of_several_columns(db, cli):
    clinic = Clinic(db, key="")
    db.sql("ALTER TABLE visits ALTER id TYPE text")
    clinic.apply(key=["person", "id"])
    clinic.publish()
    assert "id, person" in cli("erase", "visits", "--key", "7").stderr
    assert cli("erase", "visits", "--key", "7,3").exit_code == 0
    assert 7 not in clinic.release()


@pytest.mark.parametrize(
    ("who", "message"),
    [
        ({}, "Nothing says"),
        ({"key": [1, 999]}, "no row for 1 of the 2"),
        ({"key": "x"}, "type"),
        ({"person": 1}, "no person"),
    ],
)
def test_a_mistake_erases_nothing(db, who, message):
    clinic = Clinic(db, rows=20)
    clinic.publish()
    with pytest.raises(UsageError, match=message):
        erase(clinic, **who)
    assert len(clinic.release()) == 20


def test_a_withdrawn_release_stays_withdrawn(db):
    clinic = Clinic(db)
    clinic.publish()
    pg_anon.withdraw(db.dsn, "visits")
    assert erase(clinic, key=1).withdrawn
    assert not clinic.rows()
    assert clinic.publish().rows_published == 119
    assert clinic.verify().passed


def test_erasing_from_the_only_class_withdraws_the_release(db):
    clinic = Clinic(db, rows=0)
    clinic.add_diverse(K)
    clinic.publish()
    assert erase(clinic, key=1).withdrawn
    assert not clinic.rows()
