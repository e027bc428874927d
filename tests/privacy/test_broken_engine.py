"""SQL does not trust the engine: for each check, an engine that is broken in that way gets its release rolled back."""

from dataclasses import replace

import numpy as np
import pytest

from pg_anon.engine import pipeline
from pg_anon.engine.grouping.recoding import Recoding
from pg_anon.engine.series import admit, advance, spans, withhold
from pg_anon.errors import PrivacyError
from pg_anon.ledger import Action, Flag
from pg_anon.run import write
from tests.support.clinic import COLUMNS, DIAGNOSES, Clinic, K, cohort_of, one_class


def alter(monkeypatch, module, name, change):
    """Pass what a function returns through `change`."""
    original = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *args, **keywords: change(original(*args, **keywords)))


def rolled_back(clinic, check):
    def state():
        has_view = clinic.db.value("SELECT to_regclass('anonymized.visits')")
        return has_view and clinic.rows(), clinic.db.value("SELECT count(*) FROM pganon.release")

    before = state()
    with pytest.raises(PrivacyError, match=f"failed their check.*{check}"):
        clinic.publish()
    assert state() == before


def weaken(monkeypatch, **changes):
    alter(monkeypatch, pipeline, "build_requirement", lambda requirement: replace(requirement, **changes))


def test_it_forgets_its_sensitive_columns(db, monkeypatch):
    clinic = Clinic(db, columns=COLUMNS | {"diagnosis": {"role": "sensitive", "accept": "It follows from sex"}})
    db.sql("UPDATE visits SET diagnosis = CASE sex WHEN 'F' THEN 'flu' ELSE 'gout' END")
    weaken(monkeypatch, sensitive_columns=[])
    rolled_back(clinic, "distinct l-diversity of diagnosis")


def test_it_counts_rows_for_people(db, monkeypatch):
    clinic = Clinic(db, columns=COLUMNS | {"person": {"role": "person"}}, l=1)
    db.sql("UPDATE visits SET person = age / 5")
    weaken(monkeypatch, person=None)
    monkeypatch.setattr(pipeline, "form_cohorts", lambda _, __, classes, *___, **____: pipeline.Cohorts(*[classes] * 3))
    rolled_back(clinic, "k-anonymity of person")


def test_it_deals_cohorts_of_one(db, monkeypatch):
    alter(monkeypatch, pipeline, "form_cohorts", lambda dealt: replace(dealt, cohorts=np.arange(120, dtype=np.int32)))
    rolled_back(Clinic(db, l=1), "cohorts have two people")


def test_it_deals_cohorts_of_one_persons_rows(db, monkeypatch):
    clinic = Clinic(db, rows=0, columns=COLUMNS | {"person": {"role": "person"}}, l=1)
    for person in range(2 * K):
        clinic.add_diverse(2, person=person, age=40, job="cook", sex="F")
    pairs = np.arange(4 * K, dtype=np.int32) // 2
    alter(monkeypatch, pipeline, "form_cohorts", lambda dealt: replace(dealt, cohorts=pairs, groups=dealt.classes))
    rolled_back(clinic, "cohorts have two people")


def test_it_deals_cohorts_that_are_alike(db, monkeypatch):
    clinic = Clinic(db, rows=0)
    clinic.add_diverse(12, age=40, job="cook", sex="F")
    alter(
        monkeypatch, pipeline, "form_cohorts", lambda dealt: replace(dealt, cohorts=np.arange(12, dtype=np.int32) % 6)
    )
    rolled_back(clinic, "cohorts' distinct l-diversity of diagnosis")


@pytest.mark.parametrize("change", ["DELETE FROM visits", "UPDATE visits SET diagnosis = 'acne'"])
def test_it_lets_one_row_leave_or_change_alone(db, monkeypatch, change):
    def show_all(display):
        display.actions[:] = Action.SHOW
        display.is_replaced[0] = display.is_outdated[0]
        return display

    clinic = one_class(db, DIAGNOSES)
    db.sql(f"{change} WHERE id = 1")
    alter(monkeypatch, withhold, "decide", show_all)
    rolled_back(clinic, "cohorts change together")


def test_it_shows_new_values_that_are_alike(db, monkeypatch):
    clinic = one_class(db, DIAGNOSES)
    db.sql("UPDATE visits SET diagnosis = 'acne' WHERE tag = ANY (%s)", [list(cohort_of(db, 1))])
    monkeypatch.setattr(withhold, "turn_down", lambda *_: False)
    rolled_back(clinic, "cohorts' distinct l-diversity of diagnosis")


def test_it_forgets_that_it_turned_new_values_down(db, monkeypatch):
    clinic = one_class(db, DIAGNOSES)
    db.sql("UPDATE visits SET diagnosis = 'acne' WHERE tag = ANY (%s)", [list(cohort_of(db, 1))])
    clinic.publish()
    db.sql("UPDATE visits SET diagnosis = 'mumps' WHERE tag = 1")
    decide = withhold.decide

    def forgetful(ledger, *rest):
        ledger.unflag(slice(None), Flag.FINAL)
        return decide(ledger, *rest)

    monkeypatch.setattr(withhold, "decide", forgetful)
    rolled_back(clinic, "cohorts change together")


def test_it_leaves_a_short_class(db, monkeypatch):
    clinic = one_class(db, DIAGNOSES[:K])
    clinic.delete([1])
    monkeypatch.setattr(Recoding, "repair", lambda self, table, requirement, classes, shown: classes)
    rolled_back(clinic, "k-anonymity")


def test_it_narrows_a_label(db, monkeypatch):
    clinic = one_class(db, DIAGNOSES)
    db.sql("UPDATE visits SET job = 'baker' WHERE id = 1")
    clinic.publish()
    db.sql("UPDATE visits SET job = 'cook' WHERE id = 1")
    alter(
        monkeypatch,
        spans,
        "earlier_spans",
        lambda earlier: np.broadcast_to(spans.EMPTY, earlier.shape).astype(np.int32),
    )
    rolled_back(clinic, "labels only widen")


def test_it_admits_too_few_newcomers(db, monkeypatch):
    clinic = one_class(db, DIAGNOSES)
    clinic.add_diverse(2, age=20, job="cook", sex="F")
    together = np.zeros(2, np.int32)
    monkeypatch.setattr(advance, "admit", lambda *_: admit.Admission(pipeline.Cohorts(*[together] * 3), together > 0))
    monkeypatch.setattr(Recoding, "repair", lambda self, table, requirement, classes, shown: classes)
    rolled_back(clinic, "newcomers arrive in groups")


def spoil_ledger(monkeypatch, spoil):
    save = write.ledger.save
    monkeypatch.setattr(write.ledger, "save", lambda conn, release, ledger: save(conn, release, spoil(ledger)))


def test_it_forgets_a_row_that_left(db, monkeypatch):
    clinic = one_class(db, DIAGNOSES)
    clinic.delete([1])
    spoil_ledger(monkeypatch, lambda ledger: replace(ledger, classes=np.where(ledger.shown, ledger.classes, -1)))
    rolled_back(clinic, "no row is forgotten")


def test_it_records_other_cohorts_than_it_wrote(db, monkeypatch):
    spoil_ledger(monkeypatch, lambda ledger: replace(ledger, cohorts=ledger.cohorts[::-1]))
    rolled_back(Clinic(db), "ledger is whole")


def test_it_records_other_sizes_than_it_wrote(db, monkeypatch):
    alter(monkeypatch, pipeline, "label", lambda made: (replace(made[0], sizes=made[0].sizes + 1), made[1]))
    rolled_back(Clinic(db), "classes are as written")


def test_it_does_not_record_its_series(db, monkeypatch):
    monkeypatch.setattr(write.series, "begin", lambda *_: None)
    rolled_back(Clinic(db), "series is on record")


def test_it_writes_another_column(db, monkeypatch):
    create = write.Store.create_views

    def with_entries(store, conn, output, *rest):
        create(store, conn, [*output, output[0]._replace(name="pganon_entry")], *rest)

    def show_every_column(placement, command):
        placement._conn.execute(f"{command} VIEW {placement.relation} AS TABLE {placement.storage}".encode())

    monkeypatch.setattr(write.Store, "create_views", with_entries)
    monkeypatch.setattr(write.Placement, "_create_view", show_every_column)
    rolled_back(Clinic(db), "columns are the policy's")


def test_it_writes_a_withheld_value(db):
    clinic = one_class(db, DIAGNOSES)
    db.sql(
        """CREATE FUNCTION spoil() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN NEW.tag := 1; RETURN NEW; END';
           CREATE TRIGGER spoil BEFORE INSERT ON pganon.release_1_rows FOR EACH ROW EXECUTE FUNCTION spoil()"""
    )
    clinic.delete([1])
    rolled_back(clinic, "withheld values are NULL")
