"""Rows that leave or change must not expose the rows that stay."""

import pytest

import pg_anon
from pg_anon.engine.series import release as series
from pg_anon.errors import PrivacyError
from pg_anon.policy.model import METHODS
from tests.support.clinic import DIAGNOSES, Clinic, K, classes, labels, narrowed

OTHERS = 30


def one_class(db, diagnoses, **policy):
    """A clinic that has published a class of rows 1, 2, ... with these diagnoses, far from the other rows."""
    clinic = Clinic(db, rows=0, **policy)
    for diagnosis in diagnoses:
        clinic.add(1, age=20, job="cook", sex="F", diagnosis=diagnosis)
    for row in range(OTHERS):
        clinic.add(1, age=70, job="miner", sex="M", diagnosis=DIAGNOSES[row % 6])
    clinic.publish()
    assert set(range(1, len(diagnoses) + 1)) in classes(clinic.release())
    return clinic


def shown(clinic, size):
    assert clinic.verify().passed
    return clinic.release().keys() & range(1, size + 1)


def take_away(clinic, tags):
    """Returns a function that puts them back."""
    rows = [clinic.source()[tag] for tag in tags]
    clinic.delete(tags)
    columns = ("id", "person", "age", "job", "sex", "diagnosis", "tag")
    return lambda **changed: clinic.insert({name: (row | changed)[name] for name in columns} for row in rows)


def test_a_class_that_falls_short_loses_a_row_as_cover_and_merges(db):
    clinic = one_class(db, DIAGNOSES[:K])
    before = clinic.release()
    clinic.delete([1])
    result, after = clinic.publish(), clinic.release()
    assert (result.rows_gone, result.rows_held_back, result.rows_suppressed) == (1, 1, 1)
    assert len(rest := shown(clinic, K)) == K - 2
    assert any(rest < tags and len(tags) >= K for tags in classes(after))
    assert not narrowed(before, after)
    assert clinic.publish(seed=3).rows_held_back == 1
    assert clinic.release() == after
    clinic.add(2 * K)
    clinic.publish()
    assert shown(clinic, K) == rest, "the row that came back would be known to have stayed"


def test_a_merged_class_still_covers_each_of_its_parts(db):
    clinic = one_class(db, DIAGNOSES, k=6)
    clinic.delete([1])
    clinic.publish()
    clinic.delete([min(shown(clinic, 6))])
    assert clinic.publish().rows_held_back == 2
    assert len(shown(clinic, 6)) == 2


@pytest.mark.parametrize("method", ["kam-rct", "full-domain"])
@pytest.mark.parametrize("change", ["DELETE FROM visits", "UPDATE visits SET diagnosis = 'flu'"])
def test_rows_that_are_left_with_one_value_are_not_shown(db, method, change):
    clinic = one_class(db, ["gout"] * 3 + ["flu"] * 7, k=10, method=method)
    db.sql(f"{change} WHERE id <= 3")
    for diagnosis in DIAGNOSES * 2:  # with the same labels, these would make the class pass
        clinic.add(1, age=20, job="cook", sex="F", diagnosis=diagnosis)
    assert clinic.publish().rows_new == 12
    assert not shown(clinic, 10)
    db.sql("UPDATE visits SET diagnosis = 'gout' WHERE id = 10")
    clinic.publish()
    assert len(shown(clinic, 10)) == (0 if "DELETE" in change else 10)


@pytest.mark.parametrize("method", ["kam-rct", "full-domain"])
def test_a_class_with_rows_to_spare_just_loses_them(db, method):
    clinic = one_class(db, DIAGNOSES + DIAGNOSES[:1], method=method)
    before = clinic.release()
    clinic.delete([1, 2])
    assert clinic.publish().rows_suppressed == 0
    assert clinic.release() == {tag: row for tag, row in before.items() if tag > 2}


def test_a_change_that_could_have_made_a_class_alike_holds_it_back_until_the_next(db):
    clinic = one_class(db, ["flu", "gout", "ulcer"], k=3)
    db.sql("UPDATE visits SET diagnosis = 'acne' WHERE id = 1")  # a new value, which moves the codes of all others
    for _ in range(2):  # whichever other row is drawn, one value would be left
        clinic.add(1)
        assert clinic.publish().rows_held_back == 3
        assert not shown(clinic, 3)
    db.sql("UPDATE visits SET diagnosis = 'stroke' WHERE id <= 2")
    clinic.publish()
    assert len(shown(clinic, 3)) == 3


def test_rows_come_back_from_under_cover_together_or_not_at_all(db):
    clinic = one_class(db, DIAGNOSES * 2, k=12)
    first, second = take_away(clinic, [1]), take_away(clinic, [2])
    clinic.publish()
    covered = shown(clinic, 12)
    first()
    assert clinic.publish().rows_held_back == 3
    assert shown(clinic, 12) == covered
    second()
    assert clinic.publish().rows_held_back == 0
    assert len(shown(clinic, 12)) == 12


def test_a_row_that_was_seen_to_leave_is_no_cover_once_it_returns(db):
    clinic = one_class(db, DIAGNOSES)
    put_back = take_away(clinic, [1])
    assert clinic.publish().rows_held_back == 0
    put_back()
    assert clinic.publish().rows_held_back == 0
    clinic.delete([2])
    assert clinic.publish().rows_held_back == 1
    assert 1 in shown(clinic, 6)


def test_someone_else_under_a_departed_rows_key_is_not_shown(db):
    clinic = one_class(db, DIAGNOSES)
    reuse_key = take_away(clinic, [1])
    clinic.publish()
    before = clinic.release()
    reuse_key(age=50, diagnosis="stroke")
    assert clinic.publish().rows_held_back == 1
    assert clinic.release() == before


def test_a_higher_l_merges_classes_and_holds_nothing_back(db):
    clinic = one_class(db, ["flu", "flu", "flu", "gout", "gout"])
    clinic.apply(l=3)
    for _ in range(2):
        clinic.add(1)
        result = clinic.publish()
        assert (result.l >= 3, result.rows_held_back) == (True, 0)


def test_newcomers_answer_to_the_l_that_they_arrived_under(db):
    clinic = one_class(db, ["flu"] * K, l=1)
    clinic.apply(l=2)
    new = set().union(*(clinic.add(1, age=45, job="nurse", sex="F", diagnosis=each) for each in DIAGNOSES[:K]))
    assert clinic.publish().rows_new == K
    db.sql("UPDATE visits SET diagnosis = 'flu' WHERE age = 45")
    clinic.publish()
    assert clinic.source().keys() - clinic.release().keys() == new


@pytest.mark.parametrize("method", METHODS)
def test_spare_rows_absorb_deletions(db, method):
    clinic = Clinic(db, rows=200, method=method, l=1, spare=2)
    assert clinic.publish().k >= K + 2
    clinic.add(K + 1, age=40, job="cook", sex="F")
    before = clinic.release()
    leaving = [tag for tags in classes(before) for tag in sorted(tags)[:2]]
    clinic.delete(leaving)
    result = clinic.publish()
    assert (result.rows_gone, result.rows_held_back, result.rows_new) == (len(leaving), 0, 0)
    assert all(labels(row) == labels(before[tag]) for tag, row in clinic.release().items())
    clinic.add(1, age=40, job="cook", sex="F")
    assert clinic.publish().rows_new >= K + 2


def test_a_source_smaller_than_k_and_spare_is_refused(db):
    with pytest.raises(PrivacyError, match=r"6 rows, fewer than k \+ spare = 7"):
        Clinic(db, rows=6, spare=2).publish()


def test_plan_forecasts_the_cover_that_publish_draws(db):
    clinic = Clinic(db)
    clinic.publish()
    clinic.delete(range(1, 20))
    forecast, result = pg_anon.plan(db.dsn, table="visits").options[0].forecast, clinic.publish()
    assert (forecast.rows_suppressed, forecast.loss) == (result.rows_suppressed, result.loss)
    assert result.rows_held_back > 0


@pytest.mark.parametrize(
    ("change", "failure"),
    [
        ("DELETE FROM visits WHERE id = 1", "departures are covered"),
        ("UPDATE visits SET diagnosis = 'flu' WHERE id <= 5", "earlier rows' distinct l-diversity of diagnosis"),
    ],
)
def test_sql_refuses_a_release_from_an_engine_that_only_merges(db, monkeypatch, change, failure):
    clinic = one_class(db, DIAGNOSES[:K])
    before = clinic.release()
    monkeypatch.setattr(series, "cover_departures", lambda ledger, *_: ledger)
    db.sql(change)
    with pytest.raises(PrivacyError, match=failure):
        clinic.publish()
    assert clinic.release() == before


def test_sql_refuses_a_release_that_shows_the_cover_again(db):
    clinic = one_class(db, DIAGNOSES[:K])
    clinic.delete([1])
    clinic.publish()
    clinic.add(1)
    clinic.publish()
    latest = "release = (SELECT latest FROM pganon.series)"
    db.sql(f"UPDATE pganon.ledger_rows SET shown[2:5] = '{{t,t,t,t}}', states[2:5] = '{{0,0,0,0}}' WHERE {latest}")
    assert "departures are covered" in clinic.verify().failures
