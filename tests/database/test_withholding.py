"""What a later release shows of rows that left or changed, and of those that were dealt with them."""

import pytest

import pg_anon
from pg_anon.errors import PrivacyError
from pg_anon.policy.model import METHODS
from tests.support.clinic import (
    COLUMNS,
    DIAGNOSES,
    TWO_CLASSES_WORTH,
    Clinic,
    K,
    cohort_of,
    labels,
    narrowed,
    one_class,
)

KEEP = {"outdated": "keep"}


def take_away(clinic, tags):
    """Returns a function that puts them back."""
    rows = [clinic.source()[tag] for tag in tags]
    clinic.delete(tags)
    columns = ("id", "person", "age", "job", "sex", "diagnosis", "tag")
    return lambda **changed: clinic.insert({name: (row | changed)[name] for name in columns} for row in rows)


def set_diagnoses(clinic, by_tag):
    for tag, diagnosis in by_tag.items():
        clinic.db.sql("UPDATE visits SET diagnosis = %s WHERE tag = %s", [diagnosis, tag])
    result = clinic.publish()
    assert clinic.verify().passed
    return result, {tag: clinic.release()[tag]["diagnosis"] for tag in by_tag}


@pytest.mark.parametrize("method", METHODS)
def test_a_deletion_withholds_its_cohort_and_drops_nobody_else(db, method):
    clinic = one_class(db, TWO_CLASSES_WORTH, method=method)
    before, cohort = clinic.release(), cohort_of(db, 1)
    clinic.delete([1])
    result = clinic.publish()
    assert (result.rows_published, result.rows_gone, result.rows_withheld) == (39, 1, len(cohort) - 1)
    assert clinic.release() == {tag: row for tag, row in before.items() if tag not in cohort}
    blank = [row for row in clinic.rows() if row["tag"] is None]
    assert [(labels(row), row["diagnosis"]) for row in blank] == [(labels(before[1]), None)] * (len(cohort) - 1)
    assert clinic.verify().passed


def test_a_class_that_falls_short_merges(db):
    clinic = one_class(db, DIAGNOSES[:K])
    before = clinic.release()
    clinic.delete([1])
    result = clinic.publish()
    assert (result.rows_published, result.rows_suppressed, result.k >= K) == (34, 0, True)
    assert not narrowed(before, clinic.release())


def test_under_keep_a_cohort_stays_until_all_its_rows_have_left(db):
    clinic = one_class(db, DIAGNOSES * 2, **KEEP)
    before, cohort = clinic.release(), cohort_of(db, 1)
    clinic.delete([1])
    db.sql("UPDATE visits SET age = 50, diagnosis = 'acne' WHERE id = 40")
    for gone in (1, 0):
        result = clinic.publish()
        assert clinic.release() == before
        assert (result.rows_gone, result.rows_outdated, result.rows_lingering, result.rows_withheld) == (gone, 2, 1, 0)
    clinic.delete(cohort)
    clinic.publish()
    assert clinic.release() == {tag: row for tag, row in before.items() if tag not in cohort}
    assert clinic.verify().passed


def test_a_cohort_that_is_again_as_it_last_showed_shows_again(db):
    clinic = one_class(db, DIAGNOSES * 2)
    before = clinic.release()
    put_back = take_away(clinic, [1])
    assert set_diagnoses(clinic, {40: "acne"})[0].rows_withheld == 3
    put_back()
    assert set_diagnoses(clinic, {40: before[40]["diagnosis"]})[0].rows_withheld == 0
    assert clinic.release() == before


@pytest.mark.parametrize("policy", [{}, KEEP], ids=["hide", "keep"])
def test_new_values_show_once_the_whole_cohort_has_them(db, policy):
    clinic = one_class(db, DIAGNOSES, **policy)
    before, (one, other) = clinic.release(), sorted(cohort_of(db, 1))
    assert set_diagnoses(clinic, {one: "acne"})[1] == {one: before[one]["diagnosis"] if policy else None}
    assert set_diagnoses(clinic, {one: "acne", other: "mumps"})[1] == {one: "acne", other: "mumps"}


def test_new_values_that_are_alike_are_turned_down_for_good(db):
    clinic = one_class(db, DIAGNOSES)
    one, other = cohort_of(db, 1)
    assert set_diagnoses(clinic, {one: "acne", other: "acne"})[1] == {one: None, other: None}
    assert set_diagnoses(clinic, {one: "acne", other: "mumps"})[1] == {one: None, other: None}


def test_among_three_values_no_new_ones_show_since_turning_them_down_would_name_them(db):
    clinic = Clinic(db, rows=0)
    for diagnosis in ["flu", "gout", "ulcer"] * 2:
        clinic.add(1, age=20, job="cook", sex="F", diagnosis=diagnosis)
    clinic.publish()
    one, other = cohort_of(db, 1)
    swapped = {one: clinic.source()[other]["diagnosis"], other: clinic.source()[one]["diagnosis"]}
    assert set_diagnoses(clinic, swapped)[1] == {one: None, other: None}


@pytest.mark.parametrize("kept_by", ["policy", "column"])
def test_a_harmless_row_leaves_alone_and_may_not_turn_harmful_in_sight(db, kept_by):
    columns = COLUMNS | {"diagnosis": {"role": "sensitive", "harmless": ["no"]}}
    clinic = Clinic(db, rows=0, columns=columns)
    for diagnosis in ["yes", "yes"] + ["no"] * 10:
        clinic.add(1, age=20, job="cook", sex="F", diagnosis=diagnosis)
    clinic.publish()
    leaver, changer, *_ = [tag for tag in range(3, 13) if cohort_of(db, tag) == {tag}]
    clinic.delete([leaver])
    assert clinic.publish().rows_withheld == 0
    db.sql("UPDATE visits SET diagnosis = 'yes' WHERE tag = %s", [changer])
    clinic.refused('harmless value to the only other one.*outdated = "keep"')
    if kept_by == "policy":
        clinic.apply(columns=columns, **KEEP)
    else:
        clinic.apply(columns=columns | {"diagnosis": columns["diagnosis"] | KEEP})
    assert set_diagnoses(clinic, {changer: "yes"})[1] == {changer: "no"}
    assert clinic.publish().rows_outdated == 1
    clinic.delete([1])
    assert clinic.publish().rows_lingering == (kept_by == "policy")


@pytest.mark.parametrize("outdated", ["hide", "keep"])
def test_a_harmless_row_that_returns_looks_the_same_whatever_its_value(db, outdated):
    columns = COLUMNS | {"diagnosis": {"role": "sensitive", "harmless": ["no"]}}
    clinic = Clinic(db, rows=0, columns=columns, outdated=outdated)
    for diagnosis in ["yes", "yes"] + ["no"] * 10:
        clinic.add(1, age=20, job="cook", sex="F", diagnosis=diagnosis)
    clinic.publish()
    unchanged, changed, *_ = [tag for tag in range(3, 13) if cohort_of(db, tag) == {tag}]
    bring_back = take_away(clinic, [unchanged, changed])
    clinic.publish()
    bring_back()
    db.sql("UPDATE visits SET diagnosis = 'yes' WHERE tag = %s", [changed])
    clinic.publish()
    assert [clinic.release()[tag]["diagnosis"] for tag in (unchanged, changed)] == [None, None]


def test_someone_else_under_a_departed_rows_key_is_not_shown(db):
    clinic = one_class(db, DIAGNOSES)
    reuse_key = take_away(clinic, [1])
    clinic.publish()
    before = clinic.rows()
    reuse_key(age=50, diagnosis="stroke")
    assert clinic.publish().rows_held_back == 1
    assert clinic.rows() == before


@pytest.mark.parametrize("method", METHODS)
def test_newcomers_that_were_known_to_be_alike_never_show_their_values(db, method):
    clinic = one_class(db, TWO_CLASSES_WORTH, method=method)
    alike = {"age": 20, "job": "cook", "sex": "F"}
    waiting = clinic.add(K + 1, **alike, diagnosis="flu")
    assert clinic.publish().rows_waiting == K + 1
    later = clinic.add_diverse(K + 1, **alike)
    result = clinic.publish()
    assert (result.rows_waiting, result.rows_withheld, result.rows_published) == (0, K + 1, len(clinic.source()))
    assert later <= clinic.release().keys()
    assert not waiting & clinic.release().keys()
    assert clinic.verify().passed


def test_a_higher_l_merges_classes_and_withholds_nothing(db):
    clinic = one_class(db, ["flu", "flu", "flu", "gout", "gout"], max_drift=0.01)
    clinic.apply(l=3, max_drift=0.01)
    result = clinic.publish()
    assert (result.l >= 3, result.rows_withheld, result.rows_suppressed) == (True, 0, 0)


@pytest.mark.parametrize("method", METHODS)
def test_spare_rows_absorb_deletions_without_merging(db, method):
    clinic = Clinic(db, rows=200, method=method, l=1, spare=2)
    assert clinic.publish().k >= K + 2
    before = {labels(row) for row in clinic.rows()}
    clinic.delete({labels(row): tag for tag, row in clinic.release().items()}.values())
    clinic.publish()
    assert {labels(row) for row in clinic.rows()} == before


def test_a_source_smaller_than_k_and_spare_is_refused(db):
    with pytest.raises(PrivacyError, match=r"6 rows, fewer than k \+ spare = 7"):
        Clinic(db, rows=6, spare=2).publish()


def test_plan_forecasts_what_a_later_release_gives(db):
    clinic = Clinic(db)
    clinic.publish()
    clinic.delete(range(1, 20))
    clinic.add(20)
    forecast, result = pg_anon.plan(db.dsn, table="visits").options[0].forecast, clinic.publish()
    assert (forecast.rows_published, forecast.loss) == (result.rows_published, result.loss)


@pytest.mark.parametrize(
    ("bad_load", "cause"),
    [
        ("UPDATE visits SET age = NULL WHERE id % 10 < 3", 'to the loss for good, most of it in column "age"'),
        ("UPDATE visits SET diagnosis = NULL WHERE id % 10 < 3", 'column "diagnosis" has changed'),
        ("DELETE FROM visits WHERE id % 10 < 3", "to the loss|others have left"),
    ],
)
def test_a_bad_load_is_refused_and_leaves_no_scar(db, bad_load, cause):
    clinic = Clinic(db, rows=400, max_drift=0.1)
    clinic.publish()
    before = clinic.release()
    db.sql(f"CREATE TABLE good AS TABLE visits; {bad_load}")
    clinic.refused(f"({cause}).*max_drift = 0.1")
    db.sql("TRUNCATE visits; INSERT INTO visits TABLE good")
    clinic.publish()
    assert clinic.release() == before


def test_the_summary_says_which_setting_would_suit_better(db, cli):
    clinic = Clinic(db)
    clinic.publish()
    clinic.delete(range(1, 30))
    assert 'With outdated = "keep"' in cli("publish", "--table", "visits").stdout


def test_a_column_whose_domain_forbids_null_can_be_withheld(db):
    clinic = Clinic(db)
    db.sql("CREATE DOMAIN code AS text NOT NULL; ALTER TABLE visits ALTER diagnosis TYPE code")
    clinic.publish()
    clinic.delete([1])
    assert clinic.publish().rows_withheld > 0


def test_a_rolling_window_drops_no_row_that_stays(db):
    clinic = Clinic(db, rows=0)
    months = [clinic.add(40) for _ in range(4)]
    clinic.publish()
    for month in range(6):
        clinic.delete(months[month])
        months.append(clinic.add(40))
        result = clinic.publish()
        assert (result.rows_published, result.rows_suppressed) == (160, 0)
