"""People with several rows, from the source table to what a reader sees."""

from collections import Counter

import pandas as pd
import pytest

import pg_anon
from pg_anon.engine.grouping import cohorts
from pg_anon.engine.series import state
from pg_anon.errors import PrivacyError
from tests.support import chronic
from tests.support.tables import KEEP

COLUMNS = chronic.COLUMNS | {"tag": KEEP}
REPEATS_CHECK = "values shared by a person's repeats"


class Hospital:
    """The kept column `tag` lets a reader follow each row."""

    def __init__(self, db, **policy):
        self.db, self.people = db, []
        db.sql("CREATE TABLE stays (id int PRIMARY KEY, person int, age int, town int, illness text, tag int)")
        self.policy = {"table": "stays", "k": 10, "columns": COLUMNS, "max_drift": 1, "max_gone": 1} | policy

    def admit(self, frame):
        with self.db.connect() as conn, conn.cursor().copy("COPY stays FROM STDIN") as copy:
            for row in frame.itertuples():
                copy.write_row([len(self.people), row.person, row.age, row.town, row.illness, len(self.people)])
                self.people.append(row.person)
        pg_anon.apply_policy(self.db.dsn, self.policy)

    def publish(self):
        return pg_anon.publish(self.db.dsn, table="stays", jobs=1)

    def shown(self):
        """By tag: the labels and the illness."""
        rows = self.db.sql("SELECT tag, age, town, illness FROM anonymized.stays WHERE illness IS NOT NULL")
        return {tag: ((age, town), illness) for tag, age, town, illness in rows}


def stays(text):
    """Rows are written as person and illness, like "1a", and have the same quasi-identifiers."""
    return pd.DataFrame([{"person": int(row[:-1]), "age": 40, "town": 1, "illness": row[-1]} for row in text.split()])


def read_months(hospital, frame, keeps_months=None):
    """Publish monthly. The reader subtracts each release from the next, and so sees each month's classes apart."""
    seen = {}
    for month, rows in frame.groupby("month"):
        hospital.admit(rows)
        if keeps_months:
            hospital.db.sql("DELETE FROM stays WHERE id < %s", [int((frame.month <= month - keeps_months).sum())])
        hospital.publish()
        for tag, (labels, illness) in hospital.shown().items():
            seen.setdefault(tag, (hospital.people[tag], (month, labels), illness))
    return *chronic.read_off(seen.values()), len(seen) / len(frame)


@pytest.fixture(autouse=True)
def fixed_secret(monkeypatch):
    monkeypatch.setattr(state, "new_seed", lambda: 0)


@pytest.fixture
def without_the_rule(monkeypatch):
    monkeypatch.setattr(cohorts, "guarded_columns", lambda requirement: [])


def test_a_chronic_illness_cannot_be_read_off_though_old_rows_expire(db):
    hospital = Hospital(db)
    named, guessed, shown = read_months(hospital, chronic.visits(300), keeps_months=2)
    assert named == 0 and guessed <= 0.5
    assert shown > 0.9
    assert pg_anon.verify(db.dsn, "stays").passed


def test_it_can_where_the_policy_names_no_person(db):
    columns = {name: rule for name, rule in COLUMNS.items() if name != "person"}
    hospital = Hospital(db, columns=columns, accept="The negative control")
    named, _, _ = read_months(hospital, chronic.visits(300))
    assert named > 0


def test_what_vanishes_when_a_person_leaves_has_two_values_for_all_their_rows(db):
    hospital, frame = Hospital(db), chronic.visits(200, months=3, chance=0.7)
    read_months(hospital, frame)
    before = hospital.shown()
    rows_of = Counter(hospital.people[tag] for tag in before)
    person = next(person for person, rows in rows_of.items() if rows == 3)

    db.sql("DELETE FROM stays WHERE person = %s", [person])
    hospital.publish()

    vanished = before.keys() - hospital.shown().keys()
    assert sum(rows >= 3 for rows in Counter(before[tag][1] for tag in vanished).values()) >= 2


def test_a_repeat_waits_for_its_companion_and_does_not_count_as_suppression(db):
    hospital = Hospital(db, k=2, max_suppression=0)
    hospital.admit(stays("1a 2b"))
    hospital.publish()
    hospital.admit(stays("1a 3c 4d"))
    hospital.publish()
    assert hospital.shown().keys() == {0, 1, 3, 4}

    # A row that has its own value beside it too is never a decoy.
    hospital.admit(stays("5b 6a 7c"))
    hospital.publish()
    assert hospital.shown().keys() == set(range(8))


def test_a_corrected_value_that_comes_again_in_the_same_release_is_not_exposed(db):
    hospital = Hospital(db, k=2)
    hospital.admit(stays("1a 2b 3c 4d 5e 6f"))
    hospital.publish()
    db.sql("UPDATE stays SET illness = chr(ascii(illness) + 6)")
    hospital.admit(stays("1g 7x 8y 9z"))
    hospital.publish()
    assert not {0, 6} <= hospital.shown().keys()


def test_anonymize_follows_the_rule_too():
    frame = chronic.visits(1000).assign(tag=lambda frame: frame.index)

    def named(columns, **policy):
        released = pg_anon.anonymize(frame, {"k": 10, "columns": columns} | policy)
        classes = zip(released.age, released.town, strict=True)
        return chronic.read_off(zip(frame.person[released.tag], classes, released.illness, strict=True))[0]

    assert named(COLUMNS) == 0
    assert named({name: rule for name, rule in COLUMNS.items() if name != "person"}, accept="A control") > 0


@pytest.mark.usefixtures("without_the_rule")
def test_a_first_release_that_breaks_the_rule_is_rolled_back(db):
    hospital = Hospital(db)
    hospital.admit(chronic.visits(100))
    with pytest.raises(PrivacyError, match=REPEATS_CHECK):
        hospital.publish()
    assert db.value("SELECT to_regclass('anonymized.stays')") is None


@pytest.mark.usefixtures("without_the_rule")
def test_a_later_release_that_breaks_the_rule_is_rolled_back(db):
    hospital = Hospital(db, k=2)
    hospital.admit(stays("1a 2b"))
    hospital.publish()
    before = hospital.shown()
    hospital.admit(stays("1a 3c"))
    with pytest.raises(PrivacyError, match=REPEATS_CHECK):
        hospital.publish()
    assert hospital.shown() == before
