"""Containers' limits, an install that cannot be written to, and faults of our own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

import pg_anon
from pg_anon import limits
from pg_anon.cli import main
from pg_anon.run.memory import MB, parse_budget

VERSION_2 = {"pod/memory.max": 500 * MB, "pod/job/memory.max": "max", "pod/job/cpu.max": "250000 100000"}
VERSION_1 = {
    "memory/memory.limit_in_bytes": 500 * MB,
    "cpu,cpuacct/cpu.cfs_quota_us": 250_000,
    "cpu,cpuacct/cpu.cfs_period_us": 100_000,
}
UNLIMITED = {"memory.max": "max", "cpu.max": "max 100000", "cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100_000}


@pytest.mark.parametrize(
    ("groups", "files", "is_limited"),
    [
        ("0::/pod/job", VERSION_2, True),
        ("4:memory:/docker/a1\n2:cpu,cpuacct:/docker/a1\n1:name=systemd:/", VERSION_1, True),
        ("0::/\n2:cpu:/", UNLIMITED, False),
    ],
)
def test_the_defaults_are_the_containers(tmp_path, monkeypatch, groups, files, is_limited):
    for name, content in (files | {"own": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}\n")
    monkeypatch.setattr(limits, "CGROUPS", tmp_path)
    monkeypatch.setattr(limits, "OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    assert (parse_budget(None), limits.cores()) == ((500 * MB, 3) if is_limited else (machine, 64))


def test_kernels_run_where_nothing_can_be_written(tmp_path):
    """Files stand where the directories would go, which stops root too."""
    install, home = tmp_path / "install", tmp_path / "home"
    shutil.copytree(Path(pg_anon.__file__).parent, install / "pg_anon", ignore=shutil.ignore_patterns("__pycache__"))
    for package in list(install.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    home.touch()
    program = """if True:
        import numpy as np
        from pg_anon.engine import jit_cache, pipeline, rows
        rows.members(np.zeros(3, np.int32), 1)
        print(rows.__file__, jit_cache.cache_directory())"""
    environment = {"HOME": str(home), "NUMBA_CACHE_DIR": str(home), "PYTHONPATH": str(install)}
    result = subprocess.run(
        [sys.executable, "-c", program], cwd=install, env=environment, capture_output=True, text=True
    )
    assert (result.stderr, result.stdout) == ("", f"{install}/pg_anon/engine/rows.py None\n")


def test_an_unexpected_error_exits_with_4_and_shows_no_data(monkeypatch):
    def fail(*_):
        raise KeyError("Jane" + " Doe")

    monkeypatch.setattr("pg_anon.api.releases.open_catalog", fail)
    result = CliRunner().invoke(main, ["releases", "--json"], env={"PG_ANON_DEBUG": None})
    assert (result.exit_code, json.loads(result.stdout)["exit_code"]) == (4, 4)
    assert "KeyError at api/releases.py:" in result.stderr
    assert "Jane Doe" not in result.output
    assert "Jane Doe" in CliRunner().invoke(main, ["releases"], env={"PG_ANON_DEBUG": "1"}).stderr
