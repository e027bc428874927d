"""kam-rct on arrays: what it promises for any table, and its loss on tables whose best grouping is plain to see."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pg_anon.columns import NO_CLASS
from pg_anon.engine.methods import group
from pg_anon.engine.methods.kam_rct import blocks
from pg_anon.engine.methods.kam_rct.index import build_index
from pg_anon.engine.methods.kam_rct.paper import _gather
from pg_anon.engine.methods.kam_rct.points import Geometry, Points
from pg_anon.engine.rows import class_sizes, compact
from tests.support.tasks import EFFORTS, QUASI, REQUIREMENTS, SENSITIVE, cloud, loss, people, repaired, task_for


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 100)
    monkeypatch.setattr(blocks, "FEWEST_CLASSES", 8)


@pytest.mark.parametrize("requirement", REQUIREMENTS, ids=str)
@settings(max_examples=25)
@given(seed=st.integers(0, 10**6), rows=st.integers(1, 600), k=st.integers(2, 30), effort=st.sampled_from(EFFORTS))
def test_every_row_is_placed_if_the_table_as_a_whole_satisfies_the_requirement(
    small_blocks, requirement, seed, rows, k, effort
):
    task = task_for(*people(seed, rows), k=k, effort=effort, **requirement)
    classes = repaired(task)
    assert task.requirement.against(classes != NO_CLASS).met(classes).all()
    if task.requirement.met(np.zeros(rows, np.int32))[0]:
        assert (classes != NO_CLASS).all()


@pytest.mark.parametrize("requirement", REQUIREMENTS, ids=str)
def test_the_search_itself_meets_the_requirement(requirement):
    for seed in range(4):
        task = task_for(*people(seed, 1500), k=8, **requirement)
        classes = compact(group(task).classes)
        assert task.requirement.met(classes)[classes].mean() > 0.99


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("requirement", [REQUIREMENTS[0], REQUIREMENTS[1], REQUIREMENTS[5]], ids=str)
def test_the_result_owes_nothing_to_row_order_or_threads(small_blocks, effort, requirement):
    def release(frame, columns, threads):
        task = task_for(frame, columns, threads, effort=effort, **requirement)
        others = (map(str, frame[name]) for name in columns if columns[name]["role"] != "quasi")
        return Counter(zip(group(task).classes, *task.table.codes.T, *others, strict=True))

    for seed in range(3):
        frame, columns = people(seed, 700)
        assert release(frame, columns, 1) == release(frame.sample(frac=1, random_state=1), columns, 3)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("rows", [0, 1, 4, 200])
def test_newcomers_that_can_form_no_class_come_back_short(effort, rows):
    frame, columns = cloud(1000)
    frame["illness"] = np.where(frame.index < 200, "flu", "none")
    task = task_for(frame, columns | {"illness": SENSITIVE}, effort=effort, t=0.1)
    new = np.arange(rows)
    task = replace(task, table=task.table.take(new), requirement=task.requirement.take(new))
    classes = group(task).classes
    assert len(classes) == rows
    assert not task.requirement.met(compact(classes)).any()


def test_points_price_a_box_as_the_table_does():
    task = task_for(*people(3, 300))
    points, rng = Geometry.of(task.table).points(np.arange(300)), np.random.default_rng(0)
    for _ in range(50):
        rows = rng.choice(300, rng.integers(1, 5))
        priced = points.base[rows[0]] + np.minimum(np.ptp(points.x[rows], axis=0), points.cap[rows[0]]).sum()
        assert priced == pytest.approx(task.table.take(rows).loss(np.zeros(len(rows), np.int32)), abs=1e-5)


def test_the_index_finds_the_nearest_free_rows():
    x = np.random.default_rng(0).random((3000, 4), np.float32) / 4
    points, centres = Points(x, np.ones_like(x), np.zeros(3000, np.float32)), np.arange(100, dtype=np.int32)
    classes = np.append(centres, np.full(2900, NO_CLASS, np.int32))
    index = build_index(points, np.ones((3000, 1), np.int32), visits=3000)
    _gather(points, index, centres, 20, np.empty(3001, np.int32), classes)
    free = np.arange(100, 3000)
    for centre in centres:
        nearest = free[np.argsort(np.abs(x[free] - x[centre]).sum(axis=1))[:19]]
        assert (classes[nearest] == centre).all()
        free = np.setdiff1d(free, nearest)


def test_tight_clusters_are_found(small_blocks):
    frame = pd.DataFrame({"x": np.repeat(np.arange(64) * 1000, 5) + np.tile(np.arange(5), 64)})
    classes = repaired(task_for(frame, {"x": QUASI | {"step": "exact"}}))
    assert (classes.reshape(64, 5) == classes[::5, None]).all() and classes.max() == 63


def test_an_outlier_borrows_from_a_large_set_of_equal_rows_and_leaves_the_rest_alone():
    task = task_for(pd.DataFrame({"job": ["nurse"] * 10_000 + ["clerk"]}), {"job": QUASI})
    classes = repaired(task)
    assert class_sizes(classes)[classes[-1]] <= 11
    assert class_sizes(classes).min() >= 5


def test_more_effort_loses_less():
    losses = [loss(task_for(*cloud(2000), effort=effort)) for effort in EFFORTS]
    assert losses[0] * 0.8 > losses[1] > losses[2]


def test_blocks_cost_little(monkeypatch):
    task = task_for(*cloud(8000))
    whole = loss(task)
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 1000)
    assert loss(task) < whole * 1.05


def test_nearly_every_row_of_a_rare_value_makes_a_class():
    frame, columns = cloud(5000)
    frame["test"] = np.where(frame.index % 250 == 0, "positive", "negative")
    assert repaired(task_for(frame, columns | {"test": SENSITIVE}, l=2)).max() + 1 >= 18


def test_a_column_that_decides_the_sensitive_value_is_the_only_one_given_up(small_blocks):
    frame, columns = cloud(4000)
    frame["side"] = np.where(frame.x0 < 0.5, "left", "right")
    task = task_for(frame, columns | {"side": SENSITIVE}, l=2)
    classes = repaired(task)
    assert task.table.column_losses(classes, task.table.spans(classes))[1:].max() < 0.25


def test_k_counts_people():
    frame, columns = cloud(60)
    frame = frame.loc[frame.index.repeat(40)].reset_index(names="person")
    assert (
        frame.groupby(repaired(task_for(frame, columns | {"person": {"role": "person"}}))).person.nunique() >= 5
    ).all()


def test_a_heavy_column_is_kept_narrow():
    frame, columns = cloud(1000)
    task = task_for(frame, columns | {"x0": columns["x0"] | {"weight": 10}})
    classes = repaired(task)
    heavy, *others = task.table.column_losses(classes, task.table.spans(classes))
    assert heavy * 5 < min(others)


def test_paper_reports_its_delta_and_follows_its_seed():
    task = task_for(*cloud(500), effort="paper")
    chosen = group(task)
    again = group(task_for(*cloud(500), effort="paper", delta=chosen.details["delta"]))
    assert (compact(again.classes) == compact(chosen.classes)).all() and again.details == chosen.details
    assert (group(task_for(*cloud(500), effort="paper", seed=1)).classes != chosen.classes).any()


def test_paper_dissolves_the_classes_above_delta_unless_that_is_all_of_them():
    def classes(delta):
        return compact(group(task_for(*cloud(500), effort="paper", delta=delta)).classes)

    first, task = classes(1e9), task_for(*cloud(500))
    assert (class_sizes(first) == 5).all()
    assert (classes(0) == first).all()
    losses = [15 * task.table.take(first == each).loss(np.zeros(5, np.int32)) for each in range(100)]
    assert classes(float(np.median(losses))).max() + 1 == 50


@pytest.mark.parametrize("effort", EFFORTS)
def test_progress_rises_to_one(small_blocks, effort):
    told = []
    group(replace(task_for(*cloud(1000), effort=effort), advance=told.append))
    assert len(told) > 10 and told == sorted(told) and told[0] > 0 and told[-1] == 1
