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
