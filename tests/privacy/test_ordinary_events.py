"""Ordinary events in a source, and the plain attacks on them: subtract a class's values, or intersect a person's."""

from collections import Counter, defaultdict

import pytest

from tests.privacy.judge.hospital import Hospital, labels
from tests.privacy.judge.requirement import Requirement
from tests.privacy.judge.series import Month
from tests.privacy.judge.subtraction import best_guess
from tests.privacy.judge.verdict import findings, kinds
from tests.support.databases import Database

ROWS = 1500


def readmit(hospital, tag):
    hospital.month = 6
    hospital.change(tag, "admitted", "diagnosis")


def correct(hospital, tag):
    hospital.change(tag, "diagnosis")


def delete(hospital, tag):
    hospital.delete([tag])


EVENTS = {
    "a readmission changes date and diagnosis": (readmit, {}),
    "the same at l = 5": (readmit, {"sensitive": {"diagnosis": Requirement(l=5)}}),
    "a value is corrected": (correct, {}),
    "rows are deleted": (delete, {}),
    "rows are deleted, with a 3% yes or no": (delete, {"sensitive": {"hiv": Requirement()}, "hiv_share": 0.03}),
    "the same where no is harmless": (delete, {"sensitive": {"hiv": Requirement(harmless=("no",))}, "hiv_share": 0.03}),
    "rows are deleted, with spare = 2": (delete, {"spare": 2}),
}


def classes(month, column):
    """For each class, one of its rows and the count of each value that it shows."""
    values = defaultdict(Counter)
    for shown in month.release:
        values[labels(shown)].update([shown[column]] if shown[column] else [])
    return [(shown, values[label]) for label, shown in {labels(shown): shown for shown in month.release}.items()]


def choose_targets(first, column):
    """One row in a hundred, each of a class of its own. The rarest values come first, since they matter most."""
    frequency = Counter(row[column] for row in first.source.values())
    by_class = {}
    for tag in sorted(first.tagged, key=lambda tag: (frequency[first.source[tag][column]], tag)):
        by_class.setdefault(labels(first.tagged[tag]), tag)
    return list(by_class.values())[: ROWS // 100]


def named_by_subtracting(before, after, targets, column):
    """The targets for whom exactly one value, their own, has vanished from the rows that were their class."""
    named = []
    for target in targets:
        label = labels(before.tagged[target])
        members = [tag for tag, shown in before.tagged.items() if labels(shown) == label]
        old = Counter(before.tagged[tag][column] for tag in members)
        new = Counter(after.tagged[tag][column] for tag in members if tag in after.tagged)
        if set(old - new) == {before.source[target][column]}:
            named.append(target)
    return named


def edited_row_by_row(before, source, column):
    """What a publisher shows who just deletes and updates rows."""
    return Month(
        source, [shown | {column: source[tag][column]} for tag, shown in before.tagged.items() if tag in source]
    )


@pytest.mark.parametrize(("event", "options"), EVENTS.values(), ids=EVENTS)
def test_an_event_in_one_row_of_a_hundred_names_nobody(db, event, options):
    hospital = Hospital(db, k=10, **options)
    ((column, requirement),) = hospital.terms.sensitive.items()
    hospital.admit(ROWS)
    before = hospital.publish()
    targets = choose_targets(before, column)
    for tag in targets:
        event(hospital, tag)
    after = hospital.publish()

    at_risk = [tag for tag in targets if before.source[tag][column] not in requirement.harmless]
    assert at_risk
    assert named_by_subtracting(before, after, at_risk, column) == []
    assert findings(hospital.terms, hospital.months) == []

    leaky = edited_row_by_row(before, after.source, column)
    assert named_by_subtracting(before, leaky, at_risk, column) == at_risk
    assert "value named" in kinds(hospital.terms, [before, leaky])


def named_as_the_shared_value(month, batch):
    """A reader who knows that a batch of newcomers all had one value looks for a value that came often enough."""
    shown = Counter(row["diagnosis"] for row in month.release if row["age_low"] == 95 and row["diagnosis"])
    return {value for value, count in shown.items() if count >= len(batch)}


@pytest.mark.parametrize("outdated", ["hide", "keep"])
@pytest.mark.parametrize("arrivals", [[5], [3, 2]], ids=["at once", "in two months"])
def test_newcomers_who_were_seen_to_wait_for_being_alike_never_show_their_value(db, arrivals, outdated):
    hospital = Hospital(db, k=5, outdated=outdated)
    hospital.admit(60)
    first = hospital.publish()
    for count in arrivals:
        hospital.admit(count, age=95, ward="north", diagnosis="lupus")
        waiting = hospital.publish()
    batch = waiting.source.keys() - first.source.keys()
    for value in ("flu", "gout", "ulcer", "stroke", "asthma"):
        hospital.admit(age=95, ward="north", diagnosis=value)
    last = hospital.publish()

    assert len(last.release) == len(first.release) + 10
    assert not named_as_the_shared_value(last, batch)
    assert findings(hospital.terms, hospital.months) == []
    assert named_as_the_shared_value(hospital.publish(fresh=True), batch) == {"lupus"}


def eight_months_of_chronic_patients(hospital, patients):
    """Each month brings new patients, and about half of the chronic ones again. Returns the last month."""
    hospital.admit(patients)
    chronic = list(hospital.rows)
    for month in range(8):
        hospital.month = month
        hospital.admit(patients * 5 // 2)
        for tag in chronic:
            if month and hospital.random.random() < 0.5:
                hospital.readmit(tag, chronic=True)
        hospital.publish()
    return hospital.months[-1]


def intersect_classes(month):
    """Of the patients with several rows shown, the share whose diagnosis is named, and the share best guessed."""
    values_of = {labels(shown): values for shown, values in classes(month, "diagnosis")}
    prior = Counter(row["diagnosis"] for row in month.source.values())
    by_patient = defaultdict(list)
    for tag, shown in month.tagged.items():
        if shown["diagnosis"] is not None:
            by_patient[month.source[tag]["patient"]].append(shown)
    repeaters = [rows for rows in by_patient.values() if len(rows) > 1]
    assert len(repeaters) > 30, "A release that shows few repeats proves little."
    named = guessed = 0
    for rows in repeaters:
        their_classes = [values_of[label] for label in set(map(labels, rows))]
        named += len(set.intersection(*map(set, their_classes))) == 1
        guessed += best_guess(their_classes, prior) == rows[0]["diagnosis"]
    return named / len(repeaters), guessed / len(repeaters)


def test_a_chronic_diagnosis_is_never_named_and_is_harder_to_guess(db, admin_dsn):
    """The share that is guessed varies with the series' secret seed, so test_repeats.py bounds it, with a fixed one."""
    hospital = Hospital(db, k=10, people=True)
    named, guessed = intersect_classes(eight_months_of_chronic_patients(hospital, patients=200))
    assert named == 0
    assert findings(hospital.terms, hospital.months) == []

    with Database(admin_dsn) as other:
        control = Hospital(other, k=10, accept="The control takes each row for a person of its own")
        named_in_control, guessed_in_control = intersect_classes(
            eight_months_of_chronic_patients(control, patients=200)
        )
    assert named_in_control > 0
    assert guessed_in_control > max(guessed, 0.5)
    assert "repeated value named" in kinds(control.terms, control.months)
