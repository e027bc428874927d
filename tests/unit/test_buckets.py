from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_anon.api.anonymize import anonymize, read_frame
from pg_anon.columns import NO_CLASS
from pg_anon.engine.encode.quasi import encode
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.methods import group
from pg_anon.engine.privacy.requirement import build_requirement
from pg_anon.errors import UsageError
from pg_anon.policy.validation import parse_policy

METHODS = ["weighted-buckets", "personalized-buckets"]
QUASI, SENSITIVE = {"role": "quasi"}, {"role": "sensitive"}
EXAMPLE = pd.DataFrame(
    {
        "age": range(30, 40),
        "salary": [20, 22, 24, 50, 52, 54, 80, 82, 120, 122],
        "bonus": [1, 10, 20, 2, 11, 3, 21, 12, 30, 22],
    }
)
STAFF = {"age": QUASI, "distance": QUASI, "town": QUASI, "salary": SENSITIVE, "bonus": SENSITIVE}


def task_for(frame, columns, **policy):
    policy = parse_policy({"method": METHODS[0], "k": 6, "l": 3, "columns": columns} | policy)
    source = read_frame(frame, policy)
    table, requirement = encode(source, policy, {}, {}), build_requirement(source, policy, {})
    return Task(table, requirement, policy, int(policy.max_suppression * len(frame)), ThreadPoolExecutor(2))


def grouped(task):
    """The classes, checked against the whole requirement."""
    classes = group(task).classes
    assert task.requirement.against(classes != NO_CLASS).met(classes).all()
    return classes


def staff(rows, seed=0):
    """Pay rises with age, so that near rows tend to share their bands."""
    rng = np.random.default_rng(seed)
    age = rng.integers(20, 65, rows)
    salary = (age * 1000 + rng.normal(0, 9000, rows)).round()
    return pd.DataFrame(
        {
            "age": age,
            "distance": rng.integers(0, 50, rows),
            "town": rng.choice(list("abc"), rows),
            "salary": salary,
            "bonus": (salary / 10 + rng.normal(0, 1500, rows)).round(),
            "person": rng.integers(0, rows // 3 + 1, rows),
        }
    )


@pytest.mark.parametrize(
    ("method", "groups", "measures"),
    [
        (METHODS[0], [{10, 8, 4}, {3, 9, 5}, {7, 2, 6}], (0.1, 0, 1)),
        (METHODS[1], [{9, 7, 5, 1}, {10, 8, 4}], (0.3, 1 / 6, 1)),
    ],
)
def test_the_worked_example(method, groups, measures):
    columns = {
        "age": QUASI,
        "salary": SENSITIVE | {"bands": 4, "weight": 0.6},
        "bonus": SENSITIVE | {"bands": 4, "weight": 0.4},
    }
    found = group(task_for(EXAMPLE, columns, method=method, effort="paper", k=3, max_suppression=0.3))
    assert [set(np.flatnonzero(found.classes == number) + 1) for number in range(found.classes.max() + 1)] == groups
    names = ("suppression_ratio", "additional_loss", "important_published")
    assert found.details == pytest.approx(dict(zip(names, measures, strict=True)))


@pytest.mark.parametrize("method", METHODS)
def test_normal_loses_at_most_half_of_paper(method):
    paper, normal = (task_for(staff(5000), STAFF, method=method, effort=effort) for effort in ("paper", "normal"))
    assert normal.table.loss(grouped(normal)) <= paper.table.loss(grouped(paper)) / 2


@settings(max_examples=150)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([12, 40, 300, 1500]),
    k=st.integers(2, 12),
    ls=st.tuples(st.integers(1, 4), st.integers(1, 3)),
    method=st.sampled_from(METHODS),
    effort=st.sampled_from(["paper", "normal"]),
    diversity=st.sampled_from(["frequency", "frequency", "distinct", "entropy", "recursive"]),
    t=st.sampled_from([None, None, None, 0.3]),
    people=st.booleans(),
    nulls=st.sampled_from([0, 0.2, 0.9]),
)
def test_a_table_that_stands_as_a_whole_needs_no_suppression(seed, rows, ls, people, nulls, **policy):
    frame, rng = staff(rows, seed), np.random.default_rng(seed)
    frame["bonus"] = frame.bonus.mask(rng.random(rows) < nulls)
    columns = STAFF | {name: SENSITIVE | {"l": l, "bands": 6} for name, l in zip(("salary", "bonus"), ls, strict=True)}
    task = task_for(frame, columns | ({"person": {"role": "person"}} if people else {}), max_suppression=0, **policy)
    classes = grouped(task)
    if policy["effort"] == "normal" and task.requirement.met(np.zeros(rows, np.int32))[0]:
        assert (classes != NO_CLASS).all()


def test_the_release_is_frequency_diverse_by_default_and_null_counts_for_nothing():
    frame = staff(2000).assign(illness=np.random.default_rng(1).choice(["flu", "gout", "cold", "rash", None], 2000))
    columns = {"age": QUASI, "town": QUASI, "illness": SENSITIVE, "distance": SENSITIVE | {"l": 2, "bands": [10, 30]}}
    released = anonymize(frame, {"method": METHODS[0], "k": 4, "l": 3, "columns": columns})
    assert len(released) >= 1980
    for _, rows in released.groupby(["age", "town"]):
        assert rows.illness.value_counts().max() * 3 <= rows.illness.count()
        assert np.bincount(np.digitize(rows.distance, [10, 30])).max() * 2 <= len(rows)


@pytest.mark.parametrize("method", METHODS)
def test_a_band_that_is_too_common_gives_up_its_least_important_rows(method):
    frame = staff(3000).assign(illness=["flu"] * 1600 + ["gout", "cold"] * 700, ward=list("abcde") * 600)
    wards = SENSITIVE | {"value_weights": {"b": 0.1}}
    columns = {"age": QUASI, "illness": SENSITIVE, "ward": wards}
    classes = grouped(task_for(frame, columns, method=method, l=2, max_suppression=200.5 / 3000))
    assert frame[classes == NO_CLASS].value_counts(["illness", "ward"]).to_dict() == {("flu", "b"): 200}


def test_column_weights_decide_who_is_important():
    frame = staff(600).assign(illness=["flu"] * 320 + ["gout"] * 280, a=[0, 1] * 300, b=[1, 0] * 300)
    for heavy, light in ("ab", "ba"):
        weights = {heavy: SENSITIVE | {"l": 1, "weight": 9}, light: SENSITIVE | {"l": 1}}
        columns = {"age": QUASI, "illness": SENSITIVE} | weights
        classes = grouped(task_for(frame, columns, method=METHODS[1], l=2, max_suppression=40.5 / 600))
        assert frame[heavy][classes == NO_CLASS].tolist() == [0] * 40


@pytest.mark.parametrize("method", METHODS)
def test_the_release_depends_on_neither_row_order_nor_threads(method):
    frame, policy = staff(6000), {"method": method, "k": 5, "l": 4, "columns": STAFF | {"person": {"role": "person"}}}
    shuffled = frame.sample(frac=1, random_state=1)
    pd.testing.assert_frame_equal(anonymize(frame, policy, jobs=1), anonymize(shuffled, policy, jobs=4))


@pytest.mark.parametrize("effort", ["paper", "normal"])
def test_blocks_run_in_other_processes(effort):
    task = task_for(staff(5000), STAFF, effort=effort)
    expected = grouped(task)
    with ProcessPoolExecutor(1, get_context("spawn")) as processes:
        assert (grouped(replace(task, executor=processes)) == expected).all()


@pytest.mark.parametrize("effort", ["paper", "normal"])
@pytest.mark.parametrize("k", [2, 500])
def test_thousands_of_bands_in_a_source_sorted_by_them(effort, k):
    frame = staff(12_000).assign(code=np.sort(np.random.default_rng(0).integers(0, 3000, 12_000)).astype(str))
    classes = grouped(task_for(frame, STAFF | {"code": SENSITIVE}, k=k, l=2, effort=effort))
    assert (classes == NO_CLASS).sum() <= 120
    assert classes.max() + 1 >= 12_000 / k / 3


def test_rows_with_only_nulls_in_one_region_do_not_swamp_the_rest():
    frame = staff(8000)
    frame.loc[frame.town == "a", ["salary", "bonus"]] = np.nan
    classes = grouped(task_for(frame, STAFF))
    assert (classes == NO_CLASS).sum() <= 80
    assert np.bincount(classes[classes >= 0]).max() < 500


def test_people_with_many_rows_each_still_get_small_classes():
    frame = staff(20_000).assign(person=lambda rows: rows.age // 3)
    classes = grouped(task_for(frame, STAFF | {"person": {"role": "person"}}, l=2))
    assert (classes == NO_CLASS).sum() <= 200
    assert classes.max() > 1000


@pytest.mark.parametrize("effort", ["paper", "normal"])
@pytest.mark.parametrize("rows", [0, 1, 5, 40])
def test_newcomers_that_cannot_stand_get_no_class(effort, rows):
    task = task_for(staff(1000), STAFF, effort=effort)
    bands = task.requirement.sensitive_columns[0].bands
    alike = np.flatnonzero(bands == np.bincount(bands).argmax())[:rows]
    newcomers = replace(task, table=task.table.take(alike), requirement=task.requirement.take(alike), may_suppress=0)
    assert group(newcomers).classes.tolist() == [NO_CLASS] * rows


@pytest.mark.parametrize(
    ("column", "rule", "message"),
    [
        ("salary", {"bands": 4, "value_weights": [1, 2, 3]}, "has 4 bands and 3 value_weights"),
        ("salary", {"value_weights": {"20": 1}}, "must be a list"),
        ("town", {"value_weights": [1, 2, 3]}, "must be a table"),
        ("town", {"value_weights": {"A": 2}}, 'name "A", which no row holds'),
    ],
)
def test_value_weights_that_do_not_fit_are_refused(column, rule, message):
    with pytest.raises(UsageError, match=message):
        group(task_for(staff(100), {"age": QUASI, column: SENSITIVE | rule}))
