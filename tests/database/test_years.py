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
