"""Merging or leaving out the classes that fall short."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_anon.columns import NO_CLASS
from pg_anon.engine.grouping.repair import drop_short, repair
from pg_anon.engine.rows import class_sizes, compact
from tests.support.tasks import QUASI, REQUIREMENTS, SENSITIVE, cloud, people, repaired, task_for


def line(xs, illnesses=None, **policy):
    frame = pd.DataFrame({"x": xs, "illness": list(illnesses or "a" * len(xs))})
    task = task_for(frame, {"x": QUASI | {"step": "exact"}, "illness": SENSITIVE}, **{"k": 2} | policy)
    return task.table, task.requirement


def groups(classes):
    return sorted(np.flatnonzero(classes == each).tolist() for each in set(classes.tolist()) - {NO_CLASS})


def numbers(*classes):
    return np.array(classes, np.int32)


@pytest.mark.parametrize("requirement", REQUIREMENTS, ids=str)
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), rows=st.integers(1, 400), share=st.sampled_from([0, 0.05]))
def test_classes_stay_whole_and_all_that_remain_satisfy_the_requirement(requirement, seed, rows, share):
    task, rng = task_for(*people(seed, rows), **requirement), np.random.default_rng(seed)
    before = rng.integers(rng.integers(rows) + 1, size=rows, dtype=np.int32)
    after = repair(task.table, task.requirement, before, int(share * rows))
    assert task.requirement.against(after != NO_CLASS).met(compact(after)).all()
    assert len(set(zip(before, after, strict=True))) == len(set(before))
    if not share and task.requirement.met(np.zeros(rows, np.int32))[0]:
        assert (after != NO_CLASS).all()


def test_a_short_class_joins_the_nearest():
    assert groups(repair(*line([0, 1, 10, 11, 9]), numbers(0, 0, 1, 1, 2))) == [[0, 1], [2, 3, 4]]


def test_a_partner_that_cures_beats_a_nearer_one_that_does_not():
    table, requirement = line([0, 1, 2, 3, 8, 9], "aaabcd", l=2, diversity="frequency")
    assert groups(repair(table, requirement, numbers(0, 0, 1, 1, 2, 2))) == [[0, 1, 4, 5], [2, 3]]


def test_an_outlier_is_left_out_only_where_that_is_allowed():
    table, requirement = line([0, 0, 0, 1000])
    assert repair(table, requirement, numbers(0, 0, 0, 1), may_suppress=1).tolist() == [0, 0, 0, NO_CLASS]
    assert groups(repair(table, requirement, numbers(0, 0, 0, 1))) == [[0, 1, 2, 3]]


def test_boxes_already_shown_count():
    table, requirement = line([0, 1, 10, 11, 9])
    low, high = table.codes[[0, 2, 4]], table.codes[[4, 3, 4]]
    after = repair(table, requirement, numbers(0, 0, 1, 1, 2), at_least=(low, high))
    assert groups(after) == [[0, 1], [2, 3, 4]]
    low[2] = table.codes[0]
    assert groups(repair(table, requirement, numbers(0, 0, 1, 1, 2), at_least=(low, high))) == [[0, 1, 4], [2, 3]]


def test_what_nothing_can_cure_does_not_take_sound_classes_with_it():
    table, requirement = line(range(6), "abaaaa", l=2, diversity="frequency")
    assert groups(repair(table, requirement, numbers(0, 0, 1, 1, 2, 2))) == [[0, 1]]


@pytest.mark.parametrize("requirement", [{"t": 0.15}, {"l": 3, "diversity": "entropy"}], ids=str)
def test_many_short_classes_do_not_end_in_one(requirement):
    frame, columns = cloud(4000)
    frame["illness"] = (frame.x0 * 3 + np.random.default_rng(1).random(4000) * 2).astype(int).astype(str)
    task = task_for(frame, columns | {"illness": SENSITIVE}, **requirement)
    classes = repair(task.table, task.requirement, repaired(task_for(frame, columns)))
    assert task.requirement.met(compact(classes)).all() and class_sizes(classes).max() < 500


def test_a_long_chain_of_equal_rows_is_repaired():
    table, requirement = line(np.zeros(200_000, int))
    assert class_sizes(compact(repair(table, requirement, np.arange(200_000, dtype=np.int32)))).min() >= 2


def test_leaving_out_a_class_can_put_another_too_far_from_the_rest():
    _, requirement = line(range(16), "aaaa" + "aaab" + "abbb" * 2, t=0.32)
    assert groups(drop_short(requirement, np.repeat(numbers(0, 1, 2, 3), 4))) == [[8, 9, 10, 11], [12, 13, 14, 15]]
