"""What a series asks of a recoding: classes for newcomers, repairs, and which changed rows can be followed."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from pg_anon.columns import NO_CLASS
from pg_anon.engine.grouping.recoding import recoding_for
from pg_anon.engine.methods import group
from tests.support.tasks import QUASI, SENSITIVE, task_for

METHODS = ["kam-rct", "full-domain"]
JOB = QUASI | {"hierarchy": "jobs"}


def newcomers(task, rows):
    return replace(task, table=task.table.take(rows), requirement=task.requirement.take(rows))


@pytest.mark.parametrize("method", METHODS)
def test_newcomers_are_measured_against_the_released_table(method):
    frame = pd.DataFrame({"job": "nurse", "illness": ["flu"] * 20 + ["none"] * 20})
    task = task_for(frame, {"job": JOB, "illness": SENSITIVE}, t=0.2, method=method)
    recoding = recoding_for(task.policy)
    assert (recoding.new_classes(group, newcomers(task, np.arange(20)), None) == NO_CLASS).all()
    mixed = newcomers(task, np.arange(10, 30))
    classes = recoding.new_classes(group, mixed, None)
    assert (classes != NO_CLASS).all() and mixed.requirement.met(classes).all()


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [0, 4])
def test_fewer_than_k_newcomers_wait(method, count):
    task = task_for(pd.DataFrame({"job": ["nurse"] * 9}), {"job": JOB}, method=method)
    classes = recoding_for(task.policy).new_classes(group, newcomers(task, np.arange(count)), None)
    assert classes.tolist() == [NO_CLASS] * count


def test_full_domain_newcomers_need_equal_bands():
    task = task_for(pd.DataFrame({"job": ["nurse"] * 5 + ["medic"] * 4}), {"job": JOB}, method="full-domain")
    assert recoding_for(task.policy).new_classes(group, task, None).tolist() == [0] * 5 + [NO_CLASS] * 4


@pytest.mark.parametrize(("method", "cost"), [("kam-rct", 2 / 5), ("full-domain", 1)])
def test_a_class_whose_values_are_withheld_merges(method, cost):
    frame = pd.DataFrame({"job": ["nurse"] * 5 + ["medic"] * 5, "illness": [None] * 5 + list("ababa")})
    task = task_for(frame, {"job": JOB, "illness": SENSITIVE}, l=2, method=method)
    recoding = recoding_for(task.policy)
    table = recoding.series_table(task.table)
    classes = np.repeat(np.array([1, 3], np.int32), 5)
    merged = recoding.repair(table, task.requirement, classes, table.spans(classes))
    assert set(merged) in ({1}, {3})
    assert table.loss(merged) == pytest.approx(cost)


def test_a_short_class_prefers_the_partner_that_already_shows_its_labels():
    task = task_for(pd.DataFrame({"x": [50] + [52] * 5 + [60] * 5}), {"x": QUASI | {"step": 1}})
    classes = np.array([0] + [1] * 5 + [2] * 5, np.int32)
    shown = task.table.spans(classes)
    recoding = recoding_for(task.policy)
    assert recoding.repair(task.table, task.requirement, classes, shown)[[0, 1]].std() == 0
    shown[2, 0, 0] = shown[0, 0, 0]
    shown[0, 0, 1] = shown[2, 0, 1]
    assert recoding.repair(task.table, task.requirement, classes, shown)[[0, 6]].std() == 0


@pytest.mark.parametrize(
    ("method", "cap", "lost"),
    [
        ("kam-rct", {}, [False, False, False, False]),
        ("kam-rct", {"max_level": 1}, [False, False, True, False]),
        ("kam-rct", {"level": 0}, [False, True, True, False]),
        ("full-domain", {}, [False, True, True, False]),
    ],
)
def test_labels_follow_a_changed_row_as_far_as_they_may(method, cap, lost):
    task = task_for(pd.DataFrame({"job": ["nurse", "medic", "judge", "clerk"]}), {"job": JOB | cap}, method=method)
    shown = task.table.take(np.arange(1)).spans(np.zeros(1, np.int32))
    classes = np.array([0, 0, 0, NO_CLASS], np.int32)
    assert recoding_for(task.policy).cannot_follow(task.table, classes, shown).tolist() == lost
