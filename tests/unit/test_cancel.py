"""After Ctrl-C a block that is running ends at its next kernel call, and does not hold up the exit."""

import threading
from dataclasses import replace

import pytest

from pg_anon.engine.grouping import executor
from pg_anon.engine.methods import group
from pg_anon.engine.methods.kam_rct import attach, growth, local_search, search
from tests.support.tasks import cloud, task_for


@pytest.mark.parametrize(
    ("module", "kernel"), [(growth, "_accept"), (attach, "_place_batches"), (local_search, "sweep")]
)
def test_a_running_block_stops_at_its_next_kernel_call(monkeypatch, module, kernel):
    task = task_for(*cloud(6000, 6), k=10)
    real, calls, started = getattr(module, kernel), [], threading.Event()

    def counted(*arguments):
        calls.append(kernel)
        return real(*arguments)

    def waits_for_ctrl_c(*arguments):
        started.set()
        assert executor._worker.closing.wait(60)
        return counted(*arguments)

    monkeypatch.setattr(module, kernel, counted)
    group(task)
    assert len(calls) > 1

    calls.clear()
    monkeypatch.setattr(module, kernel, waits_for_ctrl_c)
    with pytest.raises(KeyboardInterrupt), executor.open_executor(2) as threads:
        threads.submit(search.group, replace(task, executor=threads))
        assert started.wait(60)
        raise KeyboardInterrupt
    assert len(calls) == 1
