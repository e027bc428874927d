"""A series over years, and the mishaps that come with them."""

import pytest

import pg_anon
from pg_anon.errors import UsageError
from tests.support.clinic import COLUMNS, Clinic

WINDOW = 24
A_MONTH = 15
DATED = f"""CREATE VIEW dated AS
            SELECT *, (date '2020-01-01' + (id - 1) / {A_MONTH} * interval '1 month')::date AS day FROM visits"""


@pytest.mark.parametrize(
    ("method", "day"),
    [("kam-rct", {}), ("kam-rct", {"level": 0}), ("full-domain", {"step": "quarter"})],
    ids=["free dates", "one month a class", "full-domain"],
)
def test_a_rolling_window_misses_only_the_rows_that_wait(db, method, day):
    clinic = Clinic(db, rows=WINDOW * A_MONTH)
    db.sql(DATED)
    columns = COLUMNS | {"day": {"role": "quasi"} | day}
    limits = {"max_suppression": 0, "max_gone": 0.5}
    clinic.apply(table="dated", name="visits", key=["id"], columns=columns, method=method, **limits)
    clinic.publish(table="dated")
    # Later releases lie further apart, so that few of them turn the whole window over.
    for months in (1, 1, 2, 7, 7, 7):
        clinic.add(months * A_MONTH)
        db.sql("DELETE FROM visits WHERE id <= %s", [clinic.last_id - WINDOW * A_MONTH])
        result = clinic.publish(table="dated")
        assert len(clinic.rows()) == WINDOW * A_MONTH - result.rows_waiting
        assert clinic.release().keys() <= clinic.source().keys()
        assert result.rows_waiting == 0 or method == "full-domain"
        assert result.rows_withheld == 0 or "level" not in day, "whole classes expire"
    assert clinic.verify().passed


def test_under_keep_a_year_of_birthdays_loses_no_row(db):
    clinic = Clinic(db, rows=400)
    pg_anon.save_hierarchy(db.dsn, "ages", pg_anon.Bands([5, 10, 20]))
    columns = COLUMNS | {"age": {"role": "quasi", "hierarchy": "ages"}}
    clinic.apply(method="full-domain", columns=columns, outdated="keep", max_drift=0.1)
    clinic.publish()
    before = clinic.rows()
    for quarter in range(4):
        db.sql("UPDATE visits SET age = age + 1 WHERE id %% 4 = %s", [quarter])
        result = clinic.publish()
        assert clinic.rows() == before
    assert result.rows_outdated > 0


def test_a_draft_prefers_a_birth_date_to_an_age(db):
    Clinic(db)
    db.sql("CREATE TABLE people AS SELECT id, age, date '2026-01-01' - age * 365 - id AS birth_date, sex FROM visits")
    assert pg_anon.draft_policy(db.dsn, table="people").policy.having("quasi").keys() == {"birth_date", "sex"}


def test_a_draft_takes_a_positive_test_for_sensitive(db):
    Clinic(db)
    db.sql("CREATE TABLE tests AS SELECT id, age, sex, id % 9 = 0 AS hiv_positive FROM visits")
    assert "hiv_positive" in pg_anon.draft_policy(db.dsn, table="tests").policy.having("sensitive")


def test_approval_says_which_audiences_come_and_go_and_refuses_a_missing_role(db):
    clinic = Clinic(db)
    clinic.apply(audiences={"staff": {"k": 10}})
    clinic.publish()
    with pytest.raises(UsageError, match='no role "nobody_yet"'):
        clinic.apply(audiences={"public": {"k": 10, "grant": ["nobody_yet"]}})
    policy = {"table": "visits", "k": 5, "columns": COLUMNS, "accept": "Tests count rows"}
    added, dropped = pg_anon.apply_policy(db.dsn, policy | {"audiences": {"public": {"k": 10}}}).effects
    assert '"public" is added' in added
    assert '"staff" is dropped' in dropped


def test_verify_puts_no_stray_detail_beside_a_model(db):
    clinic = Clinic(db)
    clinic.publish()
    assert {check.detail for check in clinic.verify().checks if check.model} == {None}


def test_a_bad_load_of_one_column_among_many_is_refused(db):
    flags = [f"flag{bit}" for bit in range(8)]
    clinic = Clinic(db, rows=400)
    db.sql("".join(f"ALTER TABLE visits ADD {flag} bool DEFAULT false;" for flag in flags))
    clinic.apply(columns=COLUMNS | {flag: {"role": "quasi"} for flag in flags}, max_drift=0.1)
    clinic.publish()
    db.sql("UPDATE visits SET age = NULL WHERE id % 10 < 3")
    clinic.refused('loss of column "age" for good.*max_drift(?!.*--fresh)')


def test_an_erasure_tells_the_rows_on_show_from_those_that_had_left(db, cli):
    clinic = Clinic(db)
    clinic.publish()
    clinic.delete([1])
    clinic.publish()
    printed = cli("erase", "visits", "--key", "1", "--key", "2").stdout
    assert "Erased 2 row(s) from the series" in printed
    assert "1 of them were in anonymized.visits" in printed
    assert "3 (erasure)" in cli("releases").stdout
    assert clinic.publish().warnings == [
        "The source still has 1 erased row(s). They stay out, and count as suppressed."
    ]


def test_under_full_domain_the_summary_says_how_to_let_waiting_rows_in(db):
    clinic = Clinic(db, rows=0)
    pg_anon.save_hierarchy(db.dsn, "ages", pg_anon.Bands([10, 50]))
    for age in range(20, 25):
        clinic.add_diverse(10, age=age, job="cook", sex="F")
    age = {"role": "quasi", "hierarchy": "ages"}
    clinic.apply(method="full-domain", columns=COLUMNS | {"age": age})
    clinic.publish()
    for years in range(30, 40):
        clinic.add_diverse(2, age=years, job="cook", sex="F")
    result = clinic.publish()
    assert result.rows_waiting == 20
    assert any("min_level" in advice for advice in result.advice)
    clinic.apply(method="full-domain", columns=COLUMNS | {"age": age | {"min_level": 1}})
    clinic.add(1, age=20, job="cook", sex="F", diagnosis="flu")
    assert clinic.publish().rows_new == 20


def test_a_load_that_loses_the_people_is_refused(db):
    clinic = Clinic(db, columns=COLUMNS | {"person": {"role": "person"}}, max_drift=0.1)
    clinic.publish()
    db.sql("UPDATE visits SET person = NULL WHERE id % 10 < 3")
    clinic.refused('lost their value in the person column "person"')


def test_rows_that_left_long_ago_are_not_blamed_for_a_bad_load(db):
    clinic = Clinic(db, rows=400, max_gone=1)
    clinic.publish()
    clinic.delete(range(1, 401))
    clinic.add(100, age=40, job="cook", sex="F")  # Their labels are alike, so that merging adds no loss.
    clinic.publish()
    clinic.apply(max_drift=0.1)
    db.sql("UPDATE visits SET diagnosis = NULL WHERE id % 10 < 3")
    clinic.refused('column "diagnosis" has changed')
