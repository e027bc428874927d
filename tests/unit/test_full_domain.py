from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_anon.api.anonymize import anonymize, read_frame
from pg_anon.columns import NO_CLASS
from pg_anon.engine.encode.quasi import encode
from pg_anon.engine.grouping.repair import drop_short
from pg_anon.engine.grouping.task import Task
from pg_anon.engine.methods import group
from pg_anon.engine.methods.full_domain import search
from pg_anon.engine.privacy.requirement import build_requirement
from pg_anon.engine.rows import number_equal_rows
from pg_anon.errors import PrivacyError
from pg_anon.hierarchy.kinds import Bands, Tree
from pg_anon.policy.validation import parse_policy

HIERARCHIES = {
    "jobs": Tree([("nurse", "care", "staff"), ("medic", "care", "staff"), ("clerk", "office", "staff"), ("none",)]),
    "ages": Bands([10, 20]),
}
REQUIREMENTS = [
    {"l": 1},
    {"l": 2},
    {"l": 2, "diversity": "entropy"},
    {"l": 2, "diversity": "frequency"},
    {"l": 2, "diversity": "recursive", "c": 2},
    {"l": 1, "t": 0.15},
    {"l": 2, "t": 0.3, "diversity": "frequency"},
]


def task_for(frame, columns, **policy):
    policy = parse_policy({"method": "full-domain", "columns": columns} | policy)
    source = read_frame(frame, policy)
    table, requirement = encode(source, policy, HIERARCHIES, {}), build_requirement(source, policy, {})
    return Task(table, requirement, policy, int(policy.max_suppression * len(frame)), ThreadPoolExecutor(1))


def loss_at(task, levels):
    """By the shared steps alone; infinite where too many rows are left out."""
    table = task.table.coarsen(levels)
    classes = drop_short(task.requirement, number_equal_rows(table.codes)[0])
    suppressed = (classes == NO_CLASS).sum()
    return table.loss(classes) if suppressed <= min(task.may_suppress, len(table) - 1) else np.inf


def random_task(seed, requirement, **policy):
    rng = np.random.default_rng(seed)
    rows = rng.integers(10, 120)

    def skewed(values):
        return rng.choice(np.array(values, object), rows, p=rng.dirichlet(np.full(len(values), 2)))

    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 60, rows),
            "job": skewed(["nurse", "medic", "clerk", "none", None]),
            "sex": skewed(["f", "m"]),
            "floor": pd.array(skewed([1, 2, 3, 9, None]), "Int64"),
            "illness": skewed(["a", "b", "c", "d", None]),
            "pay": rng.integers(0, 6, rows),
            "person": pd.array(skewed([*range(rows // 2), None]), "Int64"),
        }
    )
    columns = {
        "age": {"role": "quasi", "hierarchy": "ages", "min_level": int(rng.integers(2))},
        "job": {"role": "quasi", "hierarchy": "jobs", "weight": float(rng.choice([0.5, 1, 3]))},
        "sex": {"role": "quasi", "max_level": int(rng.random() < 0.8)},
        "floor": {"role": "quasi"},
        "illness": {"role": "sensitive"},
        "pay": {"role": "sensitive"},
        "person": {"role": "person"},
    }
    for optional in ("illness", "pay")[rng.integers(2) :][:1], ("person",):
        if rng.random() < 0.6:
            del columns[optional[0]]
    share = float(rng.choice([0, 0.05, 0.2, 0.5, 1]))
    return task_for(frame, columns, k=int(rng.integers(2, 6)), max_suppression=share, **requirement, **policy)


@pytest.mark.parametrize("requirement", REQUIREMENTS, ids=str)
@settings(max_examples=15)
@given(seed=st.integers(0, 10**6))
def test_the_search_equals_brute_force(requirement, seed):
    task = random_task(seed, requirement)
    lattice = product(*(range(axis.highest_level + 1) for axis in task.table.axes))
    least = min(loss_at(task, levels) for levels in lattice)
    if least == np.inf:
        with pytest.raises(PrivacyError):
            group(task)
        return
    grouping = group(task)
    assert grouping.details["optimal"]
    assert loss_at(task, grouping.levels) == pytest.approx(least)
    equal_rows = number_equal_rows(task.table.coarsen(grouping.levels).codes)[0]
    assert len({*zip(equal_rows, grouping.classes, strict=True)}) == len({*equal_rows}) == len({*grouping.classes})


@settings(max_examples=40)
@given(seed=st.integers(0, 10**6), requirement=st.sampled_from(REQUIREMENTS))
def test_the_patent_rule_stops_at_the_first_levels_that_work(seed, requirement):
    task = random_task(seed, requirement, effort="paper")
    try:
        grouping = group(task)
    except PrivacyError:
        assert loss_at(task, [axis.highest_level for axis in task.table.axes]) == np.inf
        return
    levels = {axis.name: 0 for axis in task.table.axes}
    for step in grouping.details["rounds"]:
        assert loss_at(task, list(levels.values())) == np.inf
        levels[step["column"]] += 1
    assert list(levels.values()) == grouping.levels
    assert loss_at(task, grouping.levels) < np.inf


def test_each_criterion_of_the_patent_decides_a_round():
    values = {
        "even": "aaabbbcccddd",
        "twin": "dddcccbbbaaa",
        "skewed": "aabbccdddddd",
        "flatter": "aabbccccdddd",
        "many": "aabbccddeeff",
        "rare": "abbbbbbbbbbb",
    }
    frame = pd.DataFrame({name: list(text) for name, text in values.items()} | {"age": [21] * 6 + [35] * 6})
    columns = {name: {"role": "quasi"} for name in values} | {"age": {"role": "quasi", "hierarchy": "ages"}}
    details = group(task_for(frame, columns, k=12, effort="paper")).details
    assert [tuple(step.values()) for step in details["rounds"]] == [
        ("age", 1, "greatest height"),
        ("age", 2, "greatest height"),
        ("rare", 1, "rarest value"),
        ("many", 1, "most values"),
        ("skewed", 1, "smallest entropy"),
        ("flatter", 1, "rarest value"),
        ("even", 1, "column order"),
        ("twin", 1, "rarest value"),
    ]
    assert not details["optimal"]


def test_levels_are_reported_as_the_policy_numbers_them():
    frame = pd.DataFrame({"age": [21, 22, 35, 36] * 3, "job": ["nurse", "medic"] * 6})
    columns = {
        "age": {"role": "quasi", "hierarchy": "ages", "min_level": 1},
        "job": {"role": "quasi", "hierarchy": "jobs", "level": 2},
    }
    released = anonymize(frame, {"k": 3, "method": "full-domain", "columns": columns}, HIERARCHIES)
    assert released.attrs["pg_anon"]["details"]["levels"] == {"age": 1, "job": 2}
    assert set(released.age) == {"20-29", "30-39"}
    assert set(released.job) == {"staff"}


@pytest.mark.parametrize("effort", ["paper", "normal"])
def test_a_max_level_that_is_too_low_is_named(effort):
    frame = pd.DataFrame({"age": [*[20] * 15, *range(30, 50), *[59] * 15], "sex": ["f", "m"] * 25})
    columns = {"age": {"role": "quasi", "hierarchy": "ages", "max_level": 1}, "sex": {"role": "quasi"}}
    with pytest.raises(PrivacyError, match=r'max_level on "age", raise'):
        group(task_for(frame, columns, k=15, effort=effort))


def wide_task(values, **policy):
    frame = pd.DataFrame(values).add_prefix("c")
    return task_for(frame, {name: {"role": "quasi"} for name in frame}, k=5, **policy)


def test_a_wide_table_gets_a_bounded_search_that_beats_the_patent_rule(monkeypatch):
    monkeypatch.setattr(search, "BASE_BUDGET", 300_000_000)
    rng = np.random.default_rng(0)
    values = np.where(rng.random((1000, 70)) < rng.random(70) ** 3 / 2, "yes", "no")
    task = wide_task(values)
    found = group(task)
    assert not found.details["optimal"]
    assert found.levels == group(wide_task(values[::-1])).levels
    assert loss_at(task, group(wide_task(values, effort="max")).levels) <= loss_at(task, found.levels)
    assert loss_at(task, found.levels) < loss_at(task, group(wide_task(values, effort="paper")).levels)


def test_a_wide_table_that_is_already_anonymous_is_left_as_it_is():
    grouping = group(wide_task(np.random.default_rng(0).integers(0, 9, (20, 70)).astype(str).repeat(5, axis=0)))
    assert grouping.levels == [0] * 70
    assert grouping.details["optimal"]
    assert np.bincount(grouping.classes).tolist() == [5] * 20
