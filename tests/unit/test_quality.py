"""The loss of kam-rct against exact optima, which these tests compute on their own, and against full-domain."""

from dataclasses import replace
from functools import cache
from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pg_anon
from pg_anon.engine.grouping.recoding import recoding_for
from pg_anon.engine.methods import group
from pg_anon.engine.methods.kam_rct import runs, small
from pg_anon.errors import PrivacyError
from tests.support.tasks import QUASI, SENSITIVE, cloud, loss, repaired, task_for

EXACT = QUASI | {"step": "exact"}
SHAPES = {
    "even": lambda rng, rows: rng.random(rows),
    "skewed": lambda rng, rows: rng.lognormal(size=rows),
    "clustered": lambda rng, rows: rng.integers(8, size=rows) * 100 + rng.normal(size=rows),
    "few values": lambda rng, rows: rng.integers(rows // 4 + 2, size=rows).astype(float),
}
SMALL_POLICIES = [{}, {"l": 2}, {"t": 0.45}, {"t": 0.2}, {"l": 2, "diversity": "entropy"}]


def widths(values, classes):
    """The sum over rows of their class's range."""
    by_class = pd.Series(values).groupby(classes)
    return (by_class.transform("max") - by_class.transform("min")).sum()


def least_widths(values, k):
    """Some best grouping of one column consists of runs of k to 2k - 1 sorted values."""
    values = np.sort(values)
    least = np.append(0, np.full(len(values), np.inf))
    for end in range(k, len(values) + 1):
        starts = np.arange(max(end - 2 * k + 1, 0), end - k + 1)
        least[end] = (least[starts] + (end - starts) * (values[end - 1] - values[starts])).min()
    return least[-1]


def least_loss(task):
    """By trying every partition."""

    @cache
    def class_loss(rows):
        part, together = task.take(np.array(rows)), np.zeros(len(rows), np.int32)
        return part.table.loss(together) * len(rows) if part.requirement.met(together)[0] else np.inf

    @cache
    def least(rows):
        if not rows:
            return 0.0
        partners = (
            others for size in range(task.requirement.k - 1, len(rows)) for others in combinations(rows[1:], size)
        )
        losses = (
            class_loss((rows[0], *others)) + least(tuple(row for row in rows[1:] if row not in others))
            for others in partners
        )
        return min(losses, default=np.inf)

    return least(tuple(range(len(task.table)))) / len(task.table)


def small_table(seed, rows):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "ward": rng.integers(rng.integers(2, 5), size=rows).astype(str),
            "age": rng.integers(rng.choice([4, 100]), size=rows),
            "job": rng.choice(["nurse", "medic", "clerk", "judge"], rows),
            "illness": rng.integers(rng.integers(2, 6), size=rows).astype(str),
        }
    )
    quasis = [("ward", QUASI), ("age", QUASI), ("job", QUASI | {"hierarchy": "jobs"})]
    chosen = rng.permutation(3)[: rng.integers(1, 4)]
    return frame, dict(quasis[each] for each in chosen) | {"illness": SENSITIVE}


@pytest.mark.parametrize("shape", SHAPES)
@settings(max_examples=8)
@given(seed=st.integers(0, 10**6), rows=st.integers(300, 1500), k=st.sampled_from([2, 3, 10, 25, 130]))
def test_one_column_is_within_two_per_cent_of_the_optimum(shape, seed, rows, k):
    values = SHAPES[shape](np.random.default_rng(seed), rows)
    classes = repaired(task_for(pd.DataFrame({"x": values}), {"x": EXACT}, k=k))
    assert np.bincount(classes).min() >= k
    assert widths(values, classes) <= 1.02 * least_widths(values, k) + 1e-9


def test_the_search_alone_misses_that_optimum(monkeypatch):
    monkeypatch.setattr(runs, "only_column", lambda table: None)
    values = np.arange(1000.0)
    classes = repaired(task_for(pd.DataFrame({"x": values}), {"x": EXACT}, k=10))
    assert widths(values, classes) > 1.02 * least_widths(values, 10)


@pytest.mark.parametrize("part_rows", [None, 500])
def test_one_to_a_thousand_becomes_runs_of_ten(part_rows):
    task = task_for(pd.DataFrame({"x": np.arange(1, 1001)}), {"x": EXACT}, k=10)
    classes = recoding_for(task.policy).first_classes(group, task, part_rows)[1]
    assert np.bincount(classes).tolist() == [10] * 100
    assert widths(np.arange(1000), classes) == 9000


def test_one_column_within_each_pool_is_cut_at_its_optimum():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"region": rng.integers(5, size=900).astype(str), "x": rng.random(900)})
    classes = repaired(task_for(frame, {"region": QUASI | {"level": 0}, "x": EXACT}))
    assert widths(frame.x, classes) <= 1.02 * frame.groupby("region").x.agg(least_widths, 5).sum()


@settings(max_examples=15)
@given(seed=st.integers(0, 10**6), rows=st.integers(3, 8), policy=st.sampled_from(SMALL_POLICIES))
def test_a_tiny_table_gets_its_optimum(seed, rows, policy):
    task = task_for(*small_table(seed, rows), k=3, **policy)
    if (least := least_loss(task)) < np.inf:
        assert loss(task) == pytest.approx(least)


def test_the_search_alone_is_near_the_optimum_of_tiny_tables(monkeypatch):
    monkeypatch.setattr(small, "exhaustive_groupings", lambda task: [])
    tasks = [task_for(*small_table(seed, 8), k=2) for seed in range(12)]
    assert sum(map(loss, tasks)) <= 1.05 * sum(map(least_loss, tasks))


@settings(max_examples=30)
@given(
    seed=st.integers(0, 10**6),
    rows=st.sampled_from([9, 14, 24, 60]),
    policy=st.sampled_from(SMALL_POLICIES),
    may_suppress=st.sampled_from([0, 2]),
)
def test_a_small_table_loses_no_more_than_under_full_domain(seed, rows, policy, may_suppress):
    def released_loss(method):
        task = task_for(*small_table(seed, rows), k=3, method=method, **policy)
        task = replace(task, may_suppress=0 if "t" in policy else may_suppress)
        table, classes, _ = recoding_for(task.policy).first_classes(group, task, None)
        return table.loss(classes)

    try:
        full_domain = released_loss("full-domain")
    except PrivacyError:
        full_domain = 1
    assert released_loss("kam-rct") <= full_domain + 1e-9


def test_a_grid_comes_within_a_fifth_of_squares():
    frame = pd.DataFrame({"x": np.arange(3600) // 60, "y": np.arange(3600) % 60})
    assert loss(task_for(frame, {"x": EXACT, "y": EXACT}, k=9)) < 1.2 * 2 / 59


def test_no_class_is_left_with_stragglers_from_all_over():
    frame, columns = cloud(3000, 2)
    classes = repaired(task_for(frame, columns, k=10))
    sides = frame.groupby(classes).agg(np.ptp).sum(axis=1)
    assert sides.max() < 5 * sides.median()


def test_a_weight_steers_but_the_reported_loss_is_unweighted():
    frame, columns = cloud(500)
    policy = {"k": 5, "columns": columns | {"x0": columns["x0"] | {"weight": 100}}}
    summary = pg_anon.anonymize(frame, policy).attrs["pg_anon"]
    heavy, *others = summary["loss_by_column"].values()
    assert heavy * 5 < min(others)
    assert summary["loss"] == pytest.approx(np.mean([heavy, *others]), abs=1e-4)
