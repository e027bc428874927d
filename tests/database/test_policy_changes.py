"""A series goes on while its policy and its source's columns change."""

import pytest

import pg_anon
from pg_anon.errors import SeriesError, UsageError
from tests.support.clinic import COLUMNS, Clinic, classes, cohort_of, labels, narrowed

WARD = "ALTER TABLE visits ADD ward text; UPDATE visits SET ward = 'w' || id * 7 % 11"


@pytest.fixture
def clinic(db):
    clinic = Clinic(db)
    clinic.publish()
    return clinic


def change(clinic, columns, **policy):
    """Publish under other columns. No change to the policy may count as drift."""
    clinic.apply(columns={name: rule for name, rule in columns.items() if rule}, max_drift=0.001, **policy)
    result = clinic.publish()
    assert result.number > 1
    assert clinic.verify().passed
    return result


def without(release, *names):
    return {tag: {name: cell for name, cell in row.items() if name not in names} for tag, row in release.items()}


@pytest.mark.parametrize("dropped", [("sex",), ("diagnosis",), ("age", "age_low", "age_high")])
def test_a_column_is_dropped(clinic, dropped):
    before = clinic.release()
    change(clinic, COLUMNS | {dropped[0]: None})
    assert clinic.release() == without(before, *dropped)


@pytest.mark.parametrize("outdated", ["hide", "keep"])
def test_a_kept_column_is_added_and_dependent_views_survive(clinic, outdated):
    before = clinic.release()
    clinic.db.sql(f"{WARD}; CREATE VIEW total AS SELECT count(*) FROM anonymized.visits")
    change(clinic, {"ward": {"role": "keep"}} | COLUMNS, outdated=outdated)
    assert clinic.release() == {tag: row | {"ward": clinic.source()[tag]["ward"]} for tag, row in before.items()}
    assert clinic.db.value("TABLE total") == len(before)


def test_a_sensitive_column_is_added_and_withheld_where_a_cohort_is_alike_in_it(clinic):
    before, alike = clinic.release(), cohort_of(clinic.db, 1)
    clinic.db.sql(WARD)
    clinic.db.sql("UPDATE visits SET ward = 'w0' WHERE tag = ANY (%s)", [list(alike)])
    result = change(clinic, COLUMNS | {"ward": {"role": "sensitive"}})
    after, source = clinic.release(), clinic.source()
    assert without(after, "ward") == before
    withheld = {tag for tag, row in after.items() if row["ward"] is None}
    assert alike <= withheld
    assert len(withheld) == result.rows_withheld < len(after) / 2
    assert all(after[tag]["ward"] == source[tag]["ward"] for tag in after.keys() - withheld)
    clinic.publish()
    assert clinic.release() == after


def test_a_column_that_returns_does_not_show_who_changed_meanwhile(clinic):
    change(clinic, COLUMNS | {"diagnosis": None})
    new = clinic.add(30)
    change(clinic, COLUMNS)
    assert {tag for tag, row in clinic.release().items() if row["diagnosis"]} == new


def test_a_quasi_identifier_is_added_as_a_label_over_each_class(clinic):
    before = clinic.release()
    clinic.db.sql("ALTER TABLE visits ADD weight int; UPDATE visits SET weight = 50 + id * 7 % 40")
    change(clinic, COLUMNS | {"weight": {"role": "quasi"}})
    after, source = clinic.release(), clinic.source()
    assert without(after, "weight", "weight_low", "weight_high") == before
    assert all(
        (row["weight_low"] or 0) <= source[tag]["weight"] <= (row["weight_high"] or 99) for tag, row in after.items()
    )
    assert all(len({after[tag]["weight"] for tag in tags}) == 1 for tags in classes(before) if len(tags) < 20)
    assert len({row["weight"] for row in after.values()}) > 1


def test_a_person_column_is_added(clinic):
    before = clinic.release()
    clinic.db.sql("UPDATE visits SET person = id % 30")
    assert change(clinic, COLUMNS | {"person": {"role": "person"}}).k >= 5
    people = [{tag % 30 for tag in tags} for tags in classes(clinic.release())]
    assert min(map(len, people)) >= 5
    assert not narrowed(before, clinic.release())


def test_columns_are_renamed_and_dependent_views_survive(clinic):
    clinic.db.sql("UPDATE visits SET diagnosis = 'acne' WHERE id = 1")
    withheld = clinic.publish().rows_withheld
    before = clinic.release()
    clinic.db.sql(
        """CREATE VIEW ages AS SELECT age FROM anonymized.visits;
           ALTER TABLE visits RENAME age TO years; ALTER TABLE visits RENAME diagnosis TO illness"""
    )
    columns = COLUMNS | {"age": None, "diagnosis": None, "years": {"role": "quasi", "renamed_from": "age"}}
    with pytest.raises(SeriesError, match='renamed_from = "diagnosis"'):
        change(clinic, columns | {"illness": {"role": "sensitive"}})
    columns["illness"] = {"role": "sensitive", "renamed_from": "diagnosis"}
    for _ in range(2):
        assert change(clinic, columns).rows_withheld == withheld
        after = clinic.release()
        assert {tag: (row["years"], row["illness"]) for tag, row in after.items()} == {
            tag: (row["age"], row["diagnosis"]) for tag, row in before.items()
        }
    assert clinic.db.value("SELECT count(*) FROM ages") == len(before)


def test_types_are_widened(clinic):
    before = clinic.release()
    clinic.db.sql("ALTER TABLE visits ALTER id TYPE bigint, ALTER age TYPE numeric, ALTER tag TYPE numeric(9, 2)")
    assert change(clinic, COLUMNS).rows_withheld == 0
    assert clinic.release() == before


def test_a_widened_type_under_a_dependent_view_is_named(db):
    clinic = Clinic(db)
    db.sql("ALTER TABLE visits ALTER diagnosis TYPE varchar(10)")
    clinic.publish()
    db.sql("CREATE VIEW theirs AS TABLE anonymized.visits; ALTER TABLE visits ALTER diagnosis TYPE varchar(20)")
    with pytest.raises(UsageError, match=r'"diagnosis" changes from character varying\(10\).*public.theirs'):
        clinic.publish()


@pytest.mark.parametrize("outdated", ["hide", "keep"])
def test_a_step_is_coarsened(clinic, outdated):
    before = clinic.release()
    result = change(clinic, COLUMNS | {"age": {"role": "quasi", "step": 10}}, outdated=outdated)
    assert (result.rows_published, result.rows_outdated) == (len(before), 0)
    assert not narrowed(before, clinic.release())
    assert all((row["age_low"] or 0) % 10 == 0 and (row["age_high"] or 9) % 10 == 9 for row in clinic.rows())


@pytest.mark.parametrize(
    ("policy", "message"),
    [
        ({"method": "full-domain"}, "its method was kam-rct"),
        ({"labels": "fixed"}, "its labels was tight"),
        ({"columns": COLUMNS | {"sex": {"role": "keep"}}}, '"sex" was quasi and is keep'),
        ({"columns": COLUMNS | {"person": {"role": "quasi", "level": 0}}}, "no level can bind it"),
    ],
)
def test_what_the_series_cannot_take_is_refused_when_the_policy_is_applied(clinic, policy, message):
    version = pg_anon.get_policy(clinic.db.dsn, "visits").version
    with pytest.raises(SeriesError, match=message):
        clinic.apply(**policy)
    assert pg_anon.get_policy(clinic.db.dsn, "visits").version == version


def test_a_flag_that_the_series_cannot_take_is_refused(clinic):
    clinic.refused("its method was kam-rct", method="full-domain")


def test_a_dropped_quasi_identifier_cannot_return_unprotected(clinic):
    change(clinic, COLUMNS | {"sex": None})
    with pytest.raises(SeriesError, match='"sex" was released as quasi'):
        change(clinic, COLUMNS | {"sex": {"role": "keep"}})


@pytest.mark.parametrize("method", ["kam-rct", "full-domain"])
@pytest.mark.parametrize("years", [1, 2])
def test_everyone_ages(db, method, years):
    clinic = Clinic(db, rows=600, method=method)
    pg_anon.save_hierarchy(db.dsn, "ages", pg_anon.Bands([5, 10, 20]))
    columns = COLUMNS | {"age": {"role": "quasi", "hierarchy": "ages"}}
    clinic.apply(method=method, columns=columns)
    first = clinic.publish()
    before = clinic.rows()
    db.sql("UPDATE visits SET age = age + %s", [years])
    clinic.apply(method=method, columns=columns, outdated="keep", max_drift=0.001)
    assert clinic.publish().rows_suppressed == first.rows_suppressed
    assert clinic.rows() == before
    clinic.apply(method=method, columns=columns)
    result = clinic.publish()
    assert result.rows_outdated == 0
    assert (method == "full-domain") == any('outdated = "keep"' in advice for advice in result.advice)


def test_a_row_with_a_value_that_its_hierarchy_lacks_waits_and_blocks_nothing(clinic):
    [odd] = clinic.add(1, job="pilot")
    new = clinic.add(20)
    clinic.delete([1])
    result = clinic.publish()
    assert (result.rows_waiting, result.rows_gone) == (1, 1)
    assert new <= clinic.release().keys()
    assert any('hierarchy "job" lacks' in warning and "pilot" not in warning for warning in result.warnings)
    clinic.set_jobs([*pg_anon.get_hierarchy(clinic.db.dsn, "job").paths, ("pilot", "trade")])
    clinic.add(20)
    clinic.publish()
    assert labels(clinic.release()[odd])[1] in ("pilot", "trade", "*")
