"""The forecast of `plan --months`, beside series that are really published."""

import pytest

import pg_anon
from pg_anon.run import outlook
from tests.support.browser import text_of
from tests.support.clinic import COLUMNS, DIAGNOSES, Clinic

ROWS = 3000
RATES = {"arrivals": 0.05, "deletions": 0.04, "changes": 0.03}


def pass_month(clinic, arrivals, deletions, changes):
    rng, rows = clinic.rng, clinic.db.sql("SELECT id, diagnosis FROM visits ORDER BY id")
    clinic.delete(rng.sample([key for key, _ in rows], round(deletions * len(rows))))
    changed = rng.sample(rows, round(changes * len(rows)))
    new_values = [rng.choice([other for other in DIAGNOSES if other != diagnosis]) for _, diagnosis in changed]
    clinic.db.sql(
        "UPDATE visits SET diagnosis = new FROM unnest(%s::int[], %s::text[]) changed (key, new) WHERE id = key",
        [[key for key, _ in changed], new_values],
    )
    clinic.add(round(arrivals * len(rows)))


@pytest.mark.parametrize("outdated", ["hide", "keep"])
def test_the_forecast_matches_a_real_series(db, outdated):
    clinic = Clinic(db, rows=ROWS, outdated=outdated)
    course = pg_anon.plan(db.dsn, table="visits", months=3, **RATES).outlook.courses[outdated]
    assert course.months[0].loss == pytest.approx(clinic.publish().loss)
    for _ in range(3):
        pass_month(clinic, **RATES)
        release = clinic.publish()
    last = course.months[-1]
    # Each share is near 0.25 and counts about 1,500 pairs, so two runs differ with a standard error of 0.016.
    assert last.withheld == pytest.approx(release.rows_withheld / release.rows_published, abs=0.06)
    assert last.outdated == pytest.approx(release.rows_outdated / release.rows_published, abs=0.06)
    assert last.loss == pytest.approx(release.loss, abs=0.02)
    assert last.month == 3 and max(last.withheld, last.outdated) > 0.12


def test_a_source_that_never_changes_costs_nothing_more(db):
    Clinic(db, columns=COLUMNS | {"person": {"role": "person"}})
    for course in pg_anon.plan(db.dsn, table="visits", months=2, deletions=0).outlook.courses.values():
        assert [(each.loss, each.withheld, each.outdated) for each in course.months] == [
            (pytest.approx(course.months[0].loss), 0, 0)
        ] * 3


def test_rates_come_from_the_series_so_far(db):
    clinic = Clinic(db, rows=1000)
    clinic.publish()
    for _ in range(2):
        db.sql("UPDATE pganon.release SET published_at = published_at - interval '730.5 hours'")
        pass_month(clinic, **RATES)
        clinic.publish()
    found = pg_anon.plan(db.dsn, table="visits", months=1).outlook
    # A change to a row that is deleted later goes unseen.
    assert found.rates_from_log and vars(found.rates) == pytest.approx(RATES, rel=0.15)


def test_a_refusal_is_forecast_and_the_other_setting_recommended(db, cli, tmp_path):
    Clinic(db, rows=600, max_drift=0.1)
    page = tmp_path / "plan.html"
    printed = cli("plan", "--table", "visits", "--months", 2, "--changes", 0.3, "--output", page).stdout
    for shown in (printed, text_of(page)):
        assert "onth 1 is refused" in shown and "max_drift" in shown and 'Set outdated = "keep"' in shown


@pytest.mark.parametrize("method", ["kam-rct", "full-domain"])
def test_a_large_source_is_sampled(db, monkeypatch, method):
    monkeypatch.setattr(outlook, "MOST_ROWS", 400)
    Clinic(db, rows=1200, columns=COLUMNS | {"person": {"role": "person"}}, method=method, max_suppression=0.2)
    found = pg_anon.plan(db.dsn, table="visits", months=2, **RATES).outlook
    assert 300 < found.sampled_rows < 500
    assert [len(course.months) for course in found.courses.values()] == [3, 3]
