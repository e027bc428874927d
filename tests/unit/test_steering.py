"""A weaker policy must not lose much more than a stricter one."""

import numpy as np
import pandas as pd
import pytest

from pg_anon.engine.privacy.sizing import working_requirement
from pg_anon.engine.privacy.steering import least_rows
from tests.support.tasks import SENSITIVE, cloud, loss, task_for

ROWS = 3000


def task_with(values, rule=None, **policy):
    frame, columns = cloud(len(values), 2)
    return task_for(
        frame.assign(s=pd.Series(values, dtype=object)), columns | {"s": SENSITIVE | (rule or {})}, **policy
    )


def test_nulls_do_not_make_every_value_look_scarce():
    rng = np.random.default_rng(0)
    values = rng.integers(14, size=ROWS).astype(str).astype(object)
    with_nulls = np.where(rng.random(ROWS) < 0.3, None, values)
    assert loss(task_with(with_nulls, t=0.2, k=10)) < 2 * loss(task_with(values, t=0.2, k=10))


@pytest.mark.parametrize("rule", [{"l": 5}, {"t": 0.3}, {"disclosure": 0.5}], ids=str)
def test_no_class_is_smaller_than_the_least_size(rule):
    rng = np.random.default_rng(0)
    requirement = task_with(rng.integers(6, size=ROWS).astype(str), rule).requirement.only("s")
    least = least_rows(requirement.constraints)
    assert least > 2
    assert not requirement.met(np.arange(ROWS, dtype=np.int32) // (least - 1)).any()


def test_k_is_raised_only_where_every_class_must_be_larger():
    values = np.random.default_rng(0).integers(100, size=ROWS).astype(str)
    assert working_requirement(task_with(values, l=3, k=10).requirement).k == 10
    assert working_requirement(task_with(values, l=30, k=10).requirement).k == 30
    assert working_requirement(task_with(values, {"harmless": ["0"]}, l=30, k=10).requirement).k == 10


def test_nulls_may_fill_a_class_that_has_enough_values():
    rng = np.random.default_rng(0)
    values = np.where(rng.random(ROWS) < 0.5, None, rng.integers(50, size=ROWS).astype(str))
    assert loss(task_with(values, l=2, diversity="entropy", k=10)) < 1.15 * loss(task_with(values, l=2, k=10))


def test_a_high_entropy_loses_no_more_at_a_small_k_than_at_a_large_one():
    values = (np.random.default_rng(0).zipf(1.1, 2 * ROWS) % 10_000).astype(str)
    weak, strict = (loss(task_with(values, l=50, diversity="entropy", k=k)) for k in (10, 120))
    assert weak < 1.1 * strict


def test_closeness_over_many_values_loses_about_as_much_as_classes_of_the_size_that_it_needs():
    """Random classes of 500 rows lack a share of e ** (-500 / 600) = 0.43 of the 600 values."""
    values = np.random.default_rng(0).integers(600, size=2 * ROWS).astype(str)
    assert loss(task_with(values, t=0.5, k=10)) < 1.1 * loss(task_with(values, k=500))


def test_closeness_adds_little_loss_where_the_default_share_implies_it():
    """With a quarter of the rows high, t = 0.5 only forbids classes that are over three quarters high."""
    frame, columns = cloud(ROWS, 2)
    is_high = np.random.default_rng(1).random(ROWS) < frame["x0"] ** 3
    frame["s"] = np.where(is_high, "high", "low")
    default, both = (loss(task_for(frame, columns | {"s": SENSITIVE}, l=2, k=10, t=t)) for t in (None, 0.5))
    assert both < 1.25 * default


def test_rare_values_get_their_large_classes_under_likeness():
    """A value with a share of 1% needs classes of 34 rows, so k = 34 would be enough if it were evenly spread."""
    values = np.random.default_rng(0).choice(["a", "b", "rare"], ROWS, p=[0.5, 0.49, 0.01])
    assert loss(task_with(values, {"beta": 2}, k=10)) < loss(task_with(values, k=34))
