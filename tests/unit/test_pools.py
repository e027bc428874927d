"""`level` and `max_level` bind every method: no class mixes rows that they keep apart."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import pg_anon
from pg_anon.columns import NO_CLASS
from pg_anon.engine.grouping.recoding import recoding_for
from pg_anon.engine.methods import group
from pg_anon.engine.methods.kam_rct import blocks
from pg_anon.engine.rows import compact
from pg_anon.errors import PrivacyError
from tests.support.tasks import EFFORTS, JOBS, QUASI, REQUIREMENTS, SENSITIVE, cloud, loss, people, repaired, task_for

FIELDS = {"nurse": "care", "medic": "care", "clerk": "office", "judge": "office", "none": "none", None: "unknown"}
LOCAL_METHODS = ["kam-rct", "weighted-buckets", "personalized-buckets"]
CAPPED_JOB = QUASI | {"hierarchy": "jobs", "max_level": 1}


def mixed_classes(keys, classes):
    return int((pd.Series(keys)[classes != NO_CLASS].groupby(classes[classes != NO_CLASS]).nunique() > 1).sum())


def regions(rows, count):
    """A region of so little weight that a method would rather mix it than widen anything else."""
    frame, columns = cloud(rows, 2)
    frame["region"] = np.random.default_rng(1).integers(count, size=rows).astype(str)
    frame["illness"] = np.random.default_rng(2).choice(list("abcdef"), rows)
    return frame, columns | {"region": QUASI | {"level": 0, "weight": 0.01}, "illness": SENSITIVE}


@pytest.mark.parametrize("method", LOCAL_METHODS[:2])
@settings(max_examples=40)
@given(
    seed=st.integers(0, 10**6),
    rows=st.integers(1, 400),
    effort=st.sampled_from(EFFORTS),
    requirement=st.sampled_from(REQUIREMENTS),
    part_rows=st.sampled_from([None, 150]),
    is_first=st.booleans(),
)
def test_no_class_mixes_pools(monkeypatch, method, seed, rows, effort, requirement, part_rows, is_first):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 100)
    monkeypatch.setattr(blocks, "FEWEST_CLASSES", 8)
    frame, columns = people(seed, rows)
    columns |= {"job": CAPPED_JOB, "floor": QUASI | {"level": 0, "step": "exact"}}
    task = task_for(frame, columns, method=method, effort=effort, **requirement)
    recoding = recoding_for(task.policy)
    if is_first:
        classes = recoding.first_classes(group, task, part_rows)[1]
        assert task.requirement.against(classes != NO_CLASS).met(classes).all()
    else:
        classes = recoding.new_classes(group, task, part_rows)
        assert task.requirement.met(classes).all()
    fields = [FIELDS[None if pd.isna(job) else job] for job in frame.job]
    assert mixed_classes(fields, classes) == 0
    assert mixed_classes(frame.floor.fillna(0), classes) == 0


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("method", LOCAL_METHODS)
def test_every_row_of_a_large_enough_pool_is_placed(method, effort):
    frame, columns = regions(600, 7)
    classes = repaired(task_for(frame, columns, method=method, effort=effort, l=2))
    assert (classes != NO_CLASS).all()
    assert mixed_classes(frame.region, classes) == 0
    uncapped = columns | {"region": QUASI | {"weight": 0.01}}
    assert mixed_classes(frame.region, repaired(task_for(frame, uncapped, method=method, effort=effort, l=2))) > 0


@pytest.mark.parametrize("method", LOCAL_METHODS[:2])
def test_pools_lose_about_as_much_together_as_each_does_alone(method):
    frame, columns = regions(2000, 10)
    task = task_for(frame, columns, method=method, l=2)
    alone = [task.take(np.flatnonzero(frame.region == str(region))) for region in range(10)]
    assert loss(task) < 1.05 * np.average([loss(each) for each in alone], weights=[len(each.table) for each in alone])


def test_many_small_pools_share_a_block():
    calls = []

    class Counting(ThreadPoolExecutor):
        def submit(self, work, *arguments):
            calls.append(work)
            return super().submit(work, *arguments)

    frame, columns = regions(12_000, 1000)
    classes = repaired(replace(task_for(frame, columns), executor=Counting(1)))
    assert ((classes != NO_CLASS) == (frame.groupby("region").region.transform("size") >= 5)).all()
    assert len(calls) < 10


def test_a_free_number_stays_within_its_band_at_max_level():
    frame = pd.DataFrame({"age": np.arange(20, 60).repeat(2)})
    task = task_for(frame, {"age": QUASI | {"step": 1, "max_level": 1}}, k=3)
    bands = task.table.axes[0].bands(1)[task.table.cells[:, 0]]
    assert 1 < len(set(bands)) < 40
    assert mixed_classes(bands, repaired(task)) == 0


def test_a_pool_that_is_too_small_is_suppressed_or_refused():
    frame = pd.DataFrame({"job": ["nurse", "medic"] * 10 + ["judge"] * 2})
    policy = {"k": 5, "columns": {"job": CAPPED_JOB}}
    released = pg_anon.anonymize(frame, policy | {"max_suppression": 0.1}, {"jobs": JOBS})
    assert len(released) == 20 and set(released.job) == {"nurse", "medic"}
    with pytest.raises(PrivacyError, match="2 of 22 rows"):
        pg_anon.anonymize(frame, policy | {"max_suppression": 0}, {"jobs": JOBS})


@pytest.mark.parametrize(("method", "placed"), [("kam-rct", 11), ("full-domain", 10)])
def test_a_series_repairs_within_the_cap(method, placed):
    """Under full-domain the nurse could only merge by showing `*`, which the cap forbids."""
    frame = pd.DataFrame({"job": ["nurse"] + ["medic"] * 5 + ["clerk"] * 5 + ["none"]})
    task = task_for(frame, {"job": CAPPED_JOB}, method=method)
    recoding = recoding_for(task.policy)
    table = recoding.series_table(task.table)
    before = compact(table.codes[:, 0])
    classes = recoding.repair(table, task.requirement, before, table.spans(before))
    assert (classes != NO_CLASS).sum() == placed and classes[-1] == NO_CLASS
    assert mixed_classes(frame.job.map(FIELDS), classes) == 0


def test_a_class_from_before_the_cap_does_not_widen_one_that_keeps_it():
    frame = pd.DataFrame({"job": ["nurse"] + ["nurse"] * 5 + ["nurse", "judge"] * 3})
    task = task_for(frame, {"job": CAPPED_JOB})
    classes = np.array([0] + [1] * 5 + [2] * 6, np.int32)
    shown = task.table.spans(classes)
    shown[0] = shown[2]
    merged = recoding_for(task.policy).repair(task.table, task.requirement, classes, shown)
    assert merged[0] == merged[-1] != merged[1]
