"""Blocks give the same grouping on threads and on a Dask cluster of this machine's own processes."""

import os
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
from distributed import LocalCluster

from pg_anon.engine.grouping import executor
from pg_anon.engine.grouping.executor import open_executor, run_in_order
from pg_anon.engine.methods import group
from pg_anon.engine.methods.kam_rct import blocks
from pg_anon.errors import UsageError
from tests.support.tasks import EFFORTS, SENSITIVE, cloud, task_for


def local_cluster(workers):
    return LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard_address": "127.0.0.1:0"},
    )


@pytest.fixture(scope="module")
def cluster():
    with local_cluster(2) as cluster:
        yield cluster


@pytest.fixture
def task(monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_ROWS", 400)
    frame, columns = cloud(5000)
    frame["illness"] = np.random.default_rng(1).choice(["asthma", "gout", "mumps"], len(frame))
    return task_for(frame, columns | {"illness": SENSITIVE}, l=2, t=0.4)


@pytest.mark.parametrize("effort", EFFORTS)
def test_a_cluster_gives_the_same_grouping(cluster, task, effort):
    task = replace(task, policy=task_for(*cloud(5), effort=effort).policy)
    on_threads = group(task).classes
    with open_executor(scheduler=cluster.scheduler_address) as dask:
        assert (group(replace(task, executor=dask)).classes == on_threads).all()


def test_a_killed_worker_changes_nothing(cluster, task):
    on_threads, doomed = group(task).classes, [cluster.workers[0].pid]

    def kill_once(_):
        while doomed:
            os.kill(doomed.pop(), signal.SIGKILL)

    with open_executor(scheduler=cluster.scheduler_address) as dask:
        assert (group(replace(task, executor=dask, advance=kill_once)).classes == on_threads).all()
    assert not doomed


def test_a_worker_gets_numbers_for_the_rows_of_its_block_only(task):
    sent = []

    class Spy(ThreadPoolExecutor):
        def submit(self, work, *arguments):
            sent.extend(part for each in arguments for part in (each if isinstance(each, tuple) else [each]))
            return super().submit(work, *arguments)

    group(replace(task, executor=Spy(1)))
    assert sent and all(np.asarray(part).dtype.kind in "bif" for part in sent)
    assert max(len(np.atleast_1d(part)) for part in sent) < 1000


def test_results_come_in_order_and_arguments_are_made_late():
    made = []

    def calls():
        for number in range(200):
            made.append(number)
            yield number, 2

    with open_executor(3) as threads:
        results = run_in_order(threads, pow, calls())
        assert next(results) == 0 and len(made) == executor.IN_FLIGHT
        assert list(results) == [number**2 for number in range(1, 200)]


def test_a_scheduler_that_is_down_is_named(monkeypatch):
    monkeypatch.setattr(executor, "PATIENCE", 0.3)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{closed.getsockname()[1]}"
        with pytest.raises(UsageError, match="No Dask scheduler answers"), open_executor(scheduler=address):
            pass


def test_a_cluster_with_no_workers_is_refused(monkeypatch):
    monkeypatch.setattr(executor, "PATIENCE", 2)
    with (
        local_cluster(0) as empty,
        pytest.raises(UsageError, match="has no workers"),
        open_executor(scheduler=empty.scheduler_address),
    ):
        pass


def test_a_worker_with_another_version_is_refused(cluster, monkeypatch):
    monkeypatch.setattr("importlib.metadata.version", lambda name: str(os.getpid()))
    with pytest.raises(UsageError, match="lacks"), open_executor(scheduler=cluster.scheduler_address):
        pass
