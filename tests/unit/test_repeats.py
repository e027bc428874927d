"""People with several rows, on arrays. The oracle counts with plain Python."""

from collections import Counter, defaultdict
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_anon.columns import NO_CLASS
from pg_anon.engine.grouping.cohort_split import Splitter
from pg_anon.engine.grouping.cohorts import form_cohorts
from pg_anon.engine.grouping.recoding import FullDomainRecoding, LocalRecoding
from pg_anon.engine.grouping.repeats import EarlierRows, regrouping, sensitive_marks
from pg_anon.engine.methods import group
from pg_anon.engine.rows import class_count, class_sizes, offset
from pg_anon.errors import PrivacyError
from tests.support import chronic
from tests.support.tasks import QUASI, REQUIREMENTS, SENSITIVE, people, task_for

PERSON = {"role": "person"}
LOCAL, FULL_DOMAIN = LocalRecoding(), FullDomainRecoding()


def ledger(task, cohorts):
    person = task.requirement.person.astype(np.int64)
    return EarlierRows(person, cohorts, sensitive_marks(task.requirement), np.arange(class_count(person)))


def release(task, batches, recoding=LOCAL, seed=0, follows_rule=True):
    """Add the rows batch by batch, with those that still wait. Gives each row's class and cohort."""
    random = np.random.default_rng(seed)
    classes, cohorts = np.full((2, len(batches)), NO_CLASS, np.int32)
    for batch in np.unique(batches):
        rows = np.flatnonzero((batches <= batch) & (classes == NO_CLASS))
        new = task.take(rows)
        new_classes = recoding.new_classes(group, new, None)
        new_cohorts = Splitter(new.requirement, random).split(new_classes)
        if follows_rule:
            earlier = ledger(task, cohorts)
            formed = form_cohorts(new.table, new.requirement, new_classes, random, earlier, recoding=recoding)
            new_classes, new_cohorts = formed.classes, formed.cohorts
        classes[rows] = offset(new_classes, class_count(classes))
        cohorts[rows] = offset(new_cohorts, class_count(cohorts))
    return classes, cohorts


def exposed(task, sets):
    """The people for whom intersecting their sets, or counting within one, leaves too few values."""
    found = set()
    for column in task.requirement.sensitive_columns:
        harmless = set(column.bands[column.harmless])
        contents, repeats, owned = defaultdict(Counter), defaultdict(Counter), Counter()
        for person, where, value in zip(task.requirement.person, sets, column.bands, strict=True):
            if where != NO_CLASS and value >= 0:
                contents[where][value] += 1
                if person >= 0 and column.l > 1:
                    owned[person, where] += 1
                    repeats[person, value][where] += 1
        for (person, value), places in repeats.items():
            left = [each for each in set(column.bands) if all(contents[at][each] >= n for at, n in places.items())]
            if value not in harmless and places.total() > 1 and len(left) < column.l:
                found.add(person)
        for (person, where), rows in owned.items():
            if any(contents[where].total() - n < rows for each, n in contents[where].items() if each not in harmless):
                found.add(person)
    return found


def small(rows, illness=SENSITIVE, **policy):
    """Rows are written as place, person and illness, like "0Aa"."""
    frame = pd.DataFrame([(int(row[0]), row[1], row[2]) for row in rows.split()], columns=["x", "who", "illness"])
    columns = {"x": QUASI | {"step": "exact"}, "illness": illness, "who": PERSON}
    return task_for(frame, columns, **{"k": 2, "l": 2} | policy)


def add_to(task, shown, recoding, seed=0):
    """The classes of the later rows, which start as one for each place, where the first two were a cohort."""
    cohorts = np.where(np.arange(len(task.table)) < shown, 0, NO_CLASS)
    new = task.take(np.arange(shown, len(task.table)))
    classes = np.unique(new.table.codes[:, 0], return_inverse=True)[1].astype(np.int32)
    random = np.random.default_rng(seed)
    return form_cohorts(new.table, new.requirement, classes, random, ledger(task, cohorts), recoding=recoding).classes


@pytest.mark.parametrize("requirement", REQUIREMENTS, ids=str)
@settings(max_examples=12)
@given(seed=st.integers(0, 10**6), rows=st.integers(20, 300), recoding=st.sampled_from([LOCAL, FULL_DOMAIN]))
def test_nobody_is_exposed_and_every_class_and_cohort_satisfies_the_requirement(requirement, seed, rows, recoding):
    frame, columns = people(seed, rows)
    if seed % 3 == 0:
        columns["illness"] = SENSITIVE | {"harmless": ["1", "2"]}
    if recoding is FULL_DOMAIN:
        del columns["age"], columns["job"]
    task = task_for(frame, columns | {"person": PERSON}, **requirement)

    classes, cohorts = release(task, np.arange(rows) % (1 + seed % 4), recoding, seed)

    assert not exposed(task, cohorts) and not exposed(task, classes)
    assert task.requirement.met(classes).all()
    assert (replace(task.requirement, k=2).met(cohorts) | only_harmless(task, cohorts)).all()
    shown = classes != NO_CLASS
    assert (shown == (cohorts != NO_CLASS)).all()
    assert len(set(zip(cohorts[shown], classes[shown], strict=True))) == class_count(cohorts)
    assert len(set(zip(classes[shown], recoding.pools(task.table)[shown], strict=True))) == class_count(classes)


def only_harmless(task, cohorts):
    harmless = np.all([column.harmless for column in task.requirement.sensitive_columns], axis=0)
    return class_sizes(cohorts[~harmless], class_count(cohorts)) == 0


@pytest.fixture(scope="module")
def chronic_case():
    frame = chronic.visits(800)
    return frame, task_for(frame, chronic.COLUMNS, k=10, l=2)


def read_off(frame, sets):
    shown = sets != NO_CLASS
    return chronic.read_off(zip(frame.person[shown], sets[shown], frame.illness[shown], strict=True))


def test_in_the_chronic_case_nobody_is_named_and_the_best_guess_is_right_for_at_most_half(chronic_case):
    frame, task = chronic_case
    classes, cohorts = release(task, frame.month.to_numpy())
    named, guessed = read_off(frame, classes)
    assert named == 0 and guessed <= 0.5
    assert read_off(frame, cohorts)[0] == 0
    assert np.mean(classes == NO_CLASS) < 0.03


def test_without_the_rule_the_chronic_case_names_people(chronic_case):
    frame, task = chronic_case
    classes, cohorts = release(task, frame.month.to_numpy(), follows_rule=False)
    assert read_off(frame, classes)[0] > 0
    assert read_off(frame, cohorts)[1] > 0.5
    assert exposed(task, cohorts) and exposed(task, classes)


def test_counting_does_not_tell_a_common_value_from_its_companion(monkeypatch):
    """With few values, nearly every class has the companion anyway, but the person's own row adds to one count."""
    frame = chronic.visits(300, illnesses=8, chance=0.6, skew=0)
    once = chronic.visits(8 * 400, months=1, illnesses=8, chance=1, skew=0, seed=1)
    frame = pd.concat([frame, once.assign(person=once.person + 300, month=once.person % 8)], ignore_index=True)
    task = task_for(frame, chronic.COLUMNS, k=10, l=2)

    def guessed():
        return read_off(frame, release(task, frame.month.to_numpy())[0])[1]

    assert guessed() <= 0.5
    monkeypatch.setattr(regrouping, "BALANCING_ROUNDS", 0)
    assert guessed() > 0.5


def test_a_repeat_is_brought_together_with_its_companion():
    classes = add_to(small("0Aa 0Bb  1Aa 1Ca 1Dc  2Eb 2Fc 2Gd  9Hb 9Ic"), 2, LOCAL)
    assert classes[0] == classes[3] and (classes != NO_CLASS).all()


def test_a_repeat_is_held_back_where_rows_may_not_move():
    classes = add_to(small("0Aa 0Bb  1Aa 1Ca 1Dc  2Eb 2Fc 2Gd"), 2, FULL_DOMAIN)
    assert classes.tolist() == [NO_CLASS, 0, 0, 1, 1, 1]


def test_a_missing_row_does_not_say_which_of_the_two_values_it_has():
    """The class shows a and c, and A's row is missing. That must also happen when A has b."""
    task = small("0Ab 0Ba  1Ab 1Ca 1Dc")
    missing = [add_to(task, 2, FULL_DOMAIN, seed)[0] == NO_CLASS for seed in range(150)]
    assert np.mean(missing) == pytest.approx(1 / 3, abs=0.12)  # This is three standard deviations.


def test_a_companion_that_has_left_the_source_still_counts():
    task = small("0Aa 0Bz  1Aa 1Ca 1Db 1Ec")
    today = small("1Aa 1Ca 1Db 1Ec")
    earlier = EarlierRows(
        np.array([70, 71]), np.zeros(2, int), sensitive_marks(task.requirement)[:2], np.r_[70, 3, 4, 5]
    )
    one_class = np.zeros(4, np.int32)
    formed = form_cohorts(today.table, today.requirement, one_class, np.random.default_rng(0), earlier, recoding=LOCAL)
    assert formed.classes.tolist() == [NO_CLASS, 0, 0, 0]


def test_a_harmless_value_may_repeat_freely():
    task = small("0An 0By  1An 1Cn 1Dn", SENSITIVE | {"harmless": ["n"]})
    assert add_to(task, 2, LOCAL).tolist() == [0, 0, 0]


def test_a_harmless_row_is_a_cohort_by_itself_and_a_harmful_one_takes_one_partner():
    frame = pd.DataFrame({"x": 0, "hiv": ["no"] * 97 + ["yes"] * 3})
    task = task_for(frame, {"x": QUASI, "hiv": SENSITIVE | {"harmless": ["no"]}}, l=2)
    cohorts = Splitter(task.requirement, np.random.default_rng(0)).split(np.zeros(100, np.int32))
    assert Counter(class_sizes(cohorts)) == {1: 94, 2: 3}
    assert class_sizes(cohorts)[cohorts[97:]].tolist() == [2, 2, 2]


def test_someone_with_more_rows_than_the_class_has_other_values_keeps_one():
    task = small("0Aa 0Ab 0Ba 0Ca", max_share=1)
    assert exposed(task, np.zeros(4, int)) == {0}
    for seed in range(5):
        assert not exposed(task, release(task, np.zeros(4), seed=seed)[0])


def test_a_column_that_is_constant_for_each_person_is_refused_if_much_would_be_held_back():
    frame = chronic.visits(150, illnesses=5000, chance=0.8)
    task = task_for(frame, chronic.COLUMNS | {"month": QUASI}, k=10, l=2)
    with pytest.raises(PrivacyError, match="belongs in a table with one row for each person"):
        release(task, np.zeros(len(frame)))


def test_the_same_rows_move_and_are_held_back_in_any_order_of_the_source():
    frame = chronic.visits(200)
    task = task_for(frame, chronic.COLUMNS | {"month": QUASI}, k=10, l=2)
    classes = LOCAL.new_classes(group, task, None)

    def formed(rows):
        part = task.take(rows)
        return form_cohorts(
            part.table, part.requirement, classes[rows], np.random.default_rng(0), recoding=LOCAL
        ).classes

    shuffled = np.random.default_rng(1).permutation(len(frame))
    in_order = formed(np.arange(len(frame)))
    assert (in_order != classes).any()
    assert (formed(shuffled) == in_order[shuffled]).all()
