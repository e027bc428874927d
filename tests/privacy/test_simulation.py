"""Twelve months of a hospital, judged from the releases by a reader who intersects and subtracts them."""

from datetime import date

import pytest

from tests.privacy.judge.hospital import Hospital, labels
from tests.privacy.judge.requirement import Requirement
from tests.privacy.judge.verdict import findings, kinds

WINDOW = 4
BY_MONTH = {"admitted": {"step": "month", "level": 0}}


def diagnosis(**requirement):
    return {"diagnosis": Requirement(**requirement)}


SERIES = {
    "kam-rct, distinct, two columns, keep": {
        "sensitive": diagnosis() | {"hiv": Requirement(harmless=("no",))},
        "outdated": "keep",
    },
    "kam-rct, entropy, people, keep": {"sensitive": diagnosis(diversity="entropy"), "people": True, "outdated": "keep"},
    "kam-rct, t": {"sensitive": diagnosis(t=0.5)},
    "kam-rct, people, rolling": {"people": True, "settings": BY_MONTH},
    "full-domain, recursive": {"sensitive": diagnosis(diversity="recursive", c=2), "method": "full-domain"},
    "full-domain, people, keep": {"people": True, "method": "full-domain", "outdated": "keep"},
    "weighted-buckets, frequency, l = 3": {
        "sensitive": diagnosis(diversity="frequency", l=3),
        "method": "weighted-buckets",
    },
    "personalized-buckets, frequency, keep, rolling": {
        "sensitive": diagnosis(diversity="frequency"),
        "method": "personalized-buckets",
        "outdated": "keep",
        "settings": BY_MONTH,
    },
}


def pass_a_month(hospital, arrivals=(2, 20, 30, 40)):
    """Rows arrive, leave, come back and change, alone and a whole class at a time."""
    hospital.month += 1
    random = hospital.random
    hospital.delete(hospital.rows_of(hospital.rows[hospital.some(1)[0]]["patient"]))
    hospital.delete(hospital.some(2))
    hospital.bring_back(random.choice(sorted(hospital.departed)))
    for columns in (
        ["age"],
        ["ward"],
        ["room"],
        ["age", "diagnosis"],
        *([column] for column in hospital.terms.sensitive),
    ):
        hospital.change(hospital.some(1)[0], *columns)

    shown = hospital.months[-1].tagged
    chosen = labels(shown[random.choice(sorted(shown))])
    whole_class = [tag for tag, row in shown.items() if labels(row) == chosen and tag in hospital.rows]
    for tag in sorted(whole_class):
        hospital.change(tag, "diagnosis" if hospital.month % 3 else "room")

    hospital.admit(random.choice(arrivals))
    if hospital.people:
        for tag in hospital.some(6):
            hospital.readmit(tag, chronic=random.random() < 0.5)


def expire(hospital):
    """Delete the months that have left the rolling window, for good."""
    start = date(2024, max(1, hospital.month + 2 - WINDOW), 1)
    hospital.rows = {tag: row for tag, row in hospital.rows.items() if row["admitted"] >= start}


def erase_someone(hospital):
    tag = hospital.random.choice(sorted(hospital.months[-1].tagged.keys() & hospital.rows.keys()))
    patient = hospital.rows[tag]["patient"]
    if hospital.people:
        history = {tag: row for month in hospital.months for tag, row in month.source.items()}
        tags = [tag for tag, row in history.items() if row["patient"] == patient]
        hospital.erase(tags, person=patient)
        hospital.departed = {tag: row for tag, row in hospital.departed.items() if tag not in tags}
    else:
        row = hospital.rows[tag]
        hospital.erase([tag], key=tag)
        if hospital.month == 6:
            # The next load brings the erased row back.
            hospital.rows[tag] = row


@pytest.mark.parametrize("options", SERIES.values(), ids=SERIES)
def test_a_year_of_releases_is_true_and_complete_and_names_nobody(db, options):
    hospital = Hospital(db, max_suppression=0.1, **options)
    # Cohorts are larger under t, so the same few changes a month would withhold half of a table of 160.
    hospital.admit(800 if options is SERIES["kam-rct, t"] else 160)
    if hospital.people:
        for tag in hospital.some(20):
            hospital.readmit(tag, chronic=tag % 2 == 0)
    first = hospital.publish()
    for _ in range(11):
        if options.get("settings") is BY_MONTH:
            # Months never mix here, so one that is left with fewer than k people has to go.
            pass_a_month(hospital, arrivals=(30, 40))
            expire(hospital)
        else:
            pass_a_month(hospital)
        last = hospital.publish()
        if hospital.month % 4 == 2:
            erase_someone(hospital)

    assert findings(hospital.terms, hospital.months) == []
    assert hospital.verify().passed
    # A series that shows little names nobody either.
    with_values = {tag for tag, row in last.tagged.items() if row["diagnosis"] is not None}
    assert len(with_values & last.source.keys()) > len(last.source) / 2
    assert len(with_values - first.source.keys()) > 30


def test_releases_that_each_start_afresh_are_sound_alone_and_name_people_together(db):
    hospital = Hospital(db)
    hospital.admit(160)
    hospital.publish()
    for _ in range(2):
        pass_a_month(hospital)
        hospital.publish(fresh=True)
    assert not any(findings(hospital.terms, [month]) for month in hospital.months)
    assert kinds(hospital.terms, hospital.months) >= {"value named", "fewer than k candidates"}
