"""Negative controls: the judge of whole tables finds each kind of violation in doctored releases."""

from dataclasses import replace
from datetime import date

import pytest

from tests.privacy.judge.hospital import KEPT, Terms
from tests.privacy.judge.requirement import Requirement
from tests.privacy.judge.series import Month
from tests.privacy.judge.verdict import findings, kinds

TERMS = Terms({"diagnosis": Requirement()}, k=4)
DAY = date(2024, 1, 1)


def first_month():
    """Rows 1 to 6 are one class, and rows 7 to 12 another."""
    source, release = {}, []
    diagnoses = ["flu", "flu", "gout", "gout", "ulcer", "lupus", *["asthma", "migraine"] * 3]
    for tag, diagnosis in enumerate(diagnoses, 1):
        age = 50 if tag <= 6 else 70
        shared = {"ward": "north", "diagnosis": diagnosis, "room": "A"}
        source[tag] = shared | {"patient": tag, "age": age, "admitted": DAY}
        bounds = {"age_low": age, "age_high": age, "admitted_low": DAY, "admitted_high": date(2024, 1, 31)}
        release.append(shared | bounds | {"tag": tag, "age": str(age), "admitted": "2024-01"})
    return Month(source, release)


FIRST = first_month()
BLANK = dict.fromkeys(["diagnosis", *KEPT])
WITHHELD = {"diagnosis": None}
STROKE = {"diagnosis": "stroke"}
WIDER = {"ward": "*"}

# Each control has the source's edits, the release's edits, and all that the judge must find.
CONTROLS = {
    "a lawful deletion": ({1: None}, {1: None, 3: BLANK}, set()),
    "a lawful change": ({1: STROKE}, {1: WITHHELD, 3: WITHHELD}, set()),
    "one row vanishes": ({1: None}, {1: None}, {"value named"}),
    "one value changes": ({1: STROKE}, {1: STROKE}, {"value named"}),
    "one value is withheld": ({1: STROKE}, {1: WITHHELD}, {"value named"}),
    "one kept value changes": ({1: {"room": "Z"}}, {1: {"room": "Z"}}, {"value named"}),
    "the cohort is alike": ({1: None}, {1: None, 2: BLANK}, {"value named"}),
    "the new values are alike": ({1: STROKE, 3: STROKE}, {1: STROKE, 3: STROKE}, {"value named"}),
    "the row that stays keeps its tag": ({1: None}, {1: None, 3: WITHHELD}, {"value named"}),
    "one label widens": (
        {1: {"ward": "east"}},
        {1: WIDER},
        {"value named", "class below k", "class below the requirement"},
    ),
    "a label is false": ({1: {"age": 30}}, {}, {"false label"}),
    "a withheld row's label is false": ({1: None, 3: {"age": 30}}, {1: None, 3: BLANK}, {"false label", "missing"}),
    "a value is outdated": ({1: STROKE}, {}, {"false value"}),
    "a deleted row stays": ({1: None}, {}, {"not in the source"}),
    "a row that stayed is dropped": ({1: None}, {1: None, 3: None}, {"missing"}),
    "a value outlives its tag": ({1: None}, {1: None, 3: {"tag": None}}, {"value without a tag"}),
}


@pytest.mark.parametrize(("source", "release", "expected"), CONTROLS.values(), ids=CONTROLS)
def test_a_doctored_month(source, release, expected):
    assert kinds(TERMS, [FIRST, FIRST.edited(source, release)]) == expected


def test_a_row_that_is_shown_twice():
    assert kinds(TERMS, [replace(FIRST, release=[*FIRST.release, FIRST.tagged[1]])]) == {"shown twice"}


def test_newcomers_who_join_an_old_class():
    before = FIRST.edited({1: None, 3: None}, {1: None, 3: None})
    assert kinds(TERMS, [before, FIRST]) == {"fewer than k candidates"}


def test_keep_excuses_what_was_once_true_and_nothing_else():
    terms = replace(TERMS, outdated="keep")
    assert not kinds(terms, [FIRST, FIRST.edited({1: None, 2: STROKE, 3: {"age": 30}})])
    assert kinds(terms, [FIRST, FIRST.edited(release={1: STROKE, 3: {"diagnosis": "flu"}})]) == {"false value"}
    assert kinds(terms, [FIRST, replace(FIRST.edited({1: None}), erased={1})]) == {"not in the source"}


@pytest.mark.parametrize(
    ("patients", "withheld", "expected"),
    [
        ({3: 1}, [1, 2, 3], "value named by counting a person's rows"),
        ({2: 1}, [1, 3, 4], "repeated value named"),
        ({2: 1}, [1, 2, 5, 6], "repeated value named"),
    ],
    ids=["two rows of three", "a repeat in two groups", "a repeat in one group"],
)
def test_people_with_several_rows(patients, withheld, expected):
    edits = dict.fromkeys(withheld, WITHHELD)
    assert expected not in kinds(TERMS, [FIRST, FIRST.edited(release=edits)])
    first = FIRST.edited({tag: {"patient": patient} for tag, patient in patients.items()})
    assert expected in kinds(TERMS, [first, first.edited(release=edits)])


@pytest.mark.parametrize(
    "requirement",
    [
        Requirement(l=3),
        Requirement(diversity="entropy"),
        Requirement(diversity="recursive", c=2),
        Requirement(diversity="frequency"),
    ],
    ids=lambda requirement: requirement.diversity,
)
def test_a_group_that_fails_a_stricter_model(requirement):
    months = [FIRST, FIRST.edited(release=dict.fromkeys([1, 2, 5], WITHHELD))]
    finding = ("group below the requirement", {1: "flu", 2: "flu", 5: "ulcer"})
    assert finding not in findings(TERMS, months)
    assert finding in findings(replace(TERMS, sensitive={"diagnosis": requirement}), months)


@pytest.mark.parametrize(("t", "expected"), [(0.5, set()), (0.49, {"class below the requirement"})])
def test_a_class_that_is_too_far_from_the_table(t, expected):
    assert kinds(replace(TERMS, sensitive={"diagnosis": Requirement(t=t)}), [FIRST]) == expected


def test_a_group_that_is_nearly_all_one_minority_value():
    flu = {tag: {"diagnosis": "flu"} for tag in (3, 4, 5)}
    assert kinds(TERMS, [FIRST.edited(flu, flu)]) == {"group below the requirement"}


def test_only_a_harmless_value_may_be_named():
    terms = replace(TERMS, sensitive={"diagnosis": Requirement(harmless=("flu",))})
    assert not kinds(terms, [FIRST, FIRST.edited({1: None}, {1: None})])
    assert kinds(terms, [FIRST, FIRST.edited({3: None}, {3: None})]) == {"value named"}
