"""Audiences: further releases that merge whole classes of the main one."""

from collections import Counter

import numpy as np
import pytest

import pg_anon
from pg_anon.engine.series import audience as engine
from pg_anon.errors import PrivacyError, UsageError
from pg_anon.policy.model import METHODS
from tests.support.clinic import COLUMNS, Clinic, classes, narrowed

PUBLIC = {"public": {"k": 15, "l": 4}}


def shown(clinic):
    """The audience's rows whose tag is not withheld, by tag."""
    return clinic.by_tag("anonymized.visits_public")


def assert_nested(clinic):
    main, public = clinic.release(), shown(clinic)
    merged = classes(public)
    assert all(any(each <= whole for whole in merged) or not each & public.keys() for each in classes(main))
    assert not narrowed({tag: main[tag] for tag in public}, public)
    assert all(row["diagnosis"] == main[tag]["diagnosis"] for tag, row in public.items())
    query = """SELECT min(n), min(l) FROM (
                   SELECT count(*) AS n, count(DISTINCT diagnosis) AS l
                   FROM anonymized.visits_public GROUP BY age, job, sex
               ) classes"""
    [(k, l)] = clinic.db.sql(query)
    assert k >= 15
    assert l >= 4
    assert clinic.verify().passed


@pytest.mark.parametrize("method", METHODS)
def test_it_nests_in_the_release_month_after_month_and_only_widens(db, method):
    clinic = Clinic(db, rows=200, method=method, audiences=PUBLIC, max_suppression=0.2)
    release = clinic.publish()
    assert release.audiences["anonymized.visits_public"].rows_published == release.rows_published
    assert_nested(clinic)
    for month in range(3):
        before = shown(clinic)
        clinic.delete(range(1 + month, 200, 23))
        clinic.add(20)
        clinic.publish()
        assert_nested(clinic)
        assert not narrowed(before, shown(clinic))
    assert [entry.number for entry in pg_anon.releases(db.dsn, "visits_public")] == [1, 2, 3, 4]


def test_newcomers_wait_until_they_make_a_class_of_the_audience(db):
    clinic = Clinic(db, audiences=PUBLIC)
    clinic.publish()
    first = clinic.add_diverse(6, age=30, job="cook", sex="F")
    release = clinic.publish()
    assert (release.rows_waiting, release.audiences["anonymized.visits_public"].rows_waiting) == (0, 6)
    second = clinic.add_diverse(12, age=60, job="cook", sex="F")
    clinic.publish()
    assert first | second in classes(shown(clinic))


@pytest.mark.parametrize("form", ["view", "table"])
def test_it_has_its_own_columns_steps_grants_estimates_and_exports(db, form, tmp_path):
    reader = db.role("reader").name
    public = {"k": 15, "columns": ["age", "diagnosis"], "steps": {"age": 10}, "grant": [reader]}
    clinic = Clinic(db, audiences={"public": public}, estimates=True, **{"as": form})
    clinic.publish()
    clinic.publish()
    [row, *_] = rows = [row for (row,) in db.sql("SELECT to_jsonb(r) FROM anonymized.visits_public r")]
    assert set(row) == {"age", "age_low", "age_high", "diagnosis"}
    assert {row["age_low"] % 10 for row in rows if row["age_low"] is not None} <= {0}
    assert Counter(row["diagnosis"] for row in rows) == Counter(row["diagnosis"] for row in clinic.rows())
    may_read = "SELECT has_table_privilege(%s, %s, 'SELECT')"
    names = "visits", "visits_estimated", "visits_public", "visits_public_estimated"
    assert [db.value(may_read, [reader, f"anonymized.{name}"]) for name in names] == [False, False, True, True]
    for name in names[2:]:
        assert pg_anon.export(db.dsn, name, tmp_path / "out.csv").rows == 120
    assert pg_anon.verify(db.dsn, "visits_public").k >= 15


def test_it_can_be_added_later_dropped_and_brought_back_without_narrowing(db):
    clinic = Clinic(db)
    clinic.publish()
    clinic.apply(audiences=PUBLIC, estimates=True)
    clinic.publish()
    before = shown(clinic)
    clinic.apply()
    clinic.publish()
    assert db.sql("SELECT name FROM pganon.publication") == [("visits",)]
    assert db.value("SELECT to_regclass('anonymized.visits_public')") is None
    clinic.apply(audiences={"public": {"k": 6}})
    clinic.publish()
    assert shown(clinic) == before
    clinic.publish(fresh=True)
    assert len(classes(shown(clinic))) > len(classes(before))


def test_it_follows_a_renamed_column_and_counts_people(db):
    columns = COLUMNS | {"person": {"role": "person"}}
    clinic = Clinic(db, rows=200, columns=columns, audiences=PUBLIC, max_suppression=0.2)
    clinic.publish()
    assert all(len({tag // 2 for tag in each}) >= 15 for each in classes(shown(clinic)))
    before = {tag: row["age"] for tag, row in shown(clinic).items()}
    db.sql("ALTER TABLE visits RENAME age TO years")
    del columns["age"]
    clinic.apply(columns=columns | {"years": {"role": "quasi", "renamed_from": "age"}}, audiences=PUBLIC)
    clinic.publish()
    assert {tag: row["years"] for tag, row in shown(clinic).items()} == before


def test_erase_and_withdraw_reach_it(db):
    clinic = Clinic(db, audiences=PUBLIC | {"few": {"k": 120}}, estimates=True)
    clinic.publish()
    pg_anon.erase(db.dsn, "visits_public", key=1)
    assert_nested(clinic)
    counts = "SELECT " + ", ".join(
        f"(SELECT count(*) FROM anonymized.visits{name})" for name in ("", "_public", "_public_estimated", "_few")
    )
    assert db.sql(counts) == [(119, 119, 119, 0)]
    pg_anon.withdraw(db.dsn, "visits_public")
    assert db.sql(counts) == [(119, 0, 0, 0)]
    assert clinic.verify().passed
    with pytest.raises(UsageError, match="was withdrawn"):
        clinic.publish(approved_only=True)
    clinic.apply(audiences=PUBLIC, estimates=True)
    clinic.publish()
    assert_nested(clinic)
    pg_anon.withdraw(db.dsn, "visits")
    assert db.value("SELECT count(*) FROM anonymized.visits_public_estimated") == 0
    assert pg_anon.releases(db.dsn, "visits_public")[-1].state == "withdrawn"


@pytest.mark.parametrize(
    ("audience", "message"),
    [
        ({"k": 4}, "below the release's 5"),
        ({"columns": ["agee"]}, 'Did you mean "age"'),
        ({"columns": ["diagnosis"]}, "no quasi-identifier"),
        ({"steps": {"job": 2}}, "has a step"),
    ],
)
def test_one_that_cannot_be_is_refused_at_approval(db, audience, message):
    with pytest.raises(UsageError, match=message):
        Clinic(db, audiences={"public": audience})


def test_one_with_no_class_stops_the_release_and_its_name_is_taken(db):
    clinic = Clinic(db, audiences={"public": {"k": 500}})
    with pytest.raises(PrivacyError, match='audience "visits_public"'):
        clinic.publish()
    assert pg_anon.releases(db.dsn) == []
    clinic.apply(audiences=PUBLIC)
    clinic.publish()
    with pytest.raises(UsageError, match="exists, and is not a release"):
        clinic.publish(name="visits_public", fresh=True)


def leave_a_row_out(step):
    ledger = step.series.ledger
    entry = np.flatnonzero(ledger.classes == step.outcome.sizes.argmax())[0]
    ledger.shown[entry] = False


def show_finer_labels(step):
    ages = step.series.labels["age"]
    ages.text[0], ages.low[0], ages.high[0] = "50", "50", "50"


@pytest.mark.parametrize("fault", [leave_a_row_out, show_finer_labels])
def test_sql_stops_an_engine_that_shows_more_than_the_release(db, monkeypatch, fault):
    clinic = Clinic(db, audiences=PUBLIC)
    merge = engine.merge_for_audience

    def faulty(*arguments):
        fault(step := merge(*arguments))
        return step

    monkeypatch.setattr(engine, "merge_for_audience", faulty)
    with pytest.raises(PrivacyError, match="audience nests in its release"):
        clinic.publish()
    assert pg_anon.releases(db.dsn) == []


def test_verify_finds_a_changed_value_in_an_audience(db):
    clinic = Clinic(db, audiences=PUBLIC, **{"as": "table"})
    clinic.publish()
    db.sql("UPDATE anonymized.visits_public SET tag = -1 WHERE tag = 1")
    assert "visits_public: audience nests in its release" in clinic.verify().failures
