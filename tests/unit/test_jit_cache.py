"""An edit to anything that is compiled into a kernel must miss the cache, also when it is in another file."""

import importlib
import sys

import pytest

from pg_anon.engine import jit_cache
from pg_anon.engine.jit import on_compile

CALLEE = """
from typing import NamedTuple

import numpy as np

from pg_anon.engine.jit import inlined, inner

FACTOR = 2
TABLE = np.array([10, 20])

class Pair(NamedTuple):
    one: int
    other: int

@inlined
def shift(value):
    return value + TABLE[1]

@inner
def scale(value, extra=0):
    return shift(value) * FACTOR + extra
"""
CALLER = """
from cached_callee import Pair, scale

from pg_anon.engine.jit import kernel

@kernel
def run(pair: Pair):
    return scale(pair.one)
"""
EDITS = {
    "a callee's code": ("* FACTOR", "+ FACTOR", 23),
    "the code of a callee's callee": ("value + TABLE", "value - TABLE", -38),
    "a literal": ("TABLE[1]", "TABLE[0]", 22),
    "a constant": ("FACTOR = 2", "FACTOR = 3", 63),
    "an array": ("10, 20", "10, 30", 62),
    "a default": ("extra=0", "extra=5", 47),
    "the order of a tuple's fields": ("one: int\n    other: int", "other: int\n    one: int", 42),
}


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Imports the two files anew, as a later process would. Gives the result, and whether anything was compiled."""
    monkeypatch.setattr(jit_cache, "cache_directory", lambda: tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "cached_caller.py").write_text(CALLER)

    def run(callee):
        (tmp_path / "cached_callee.py").write_text(callee)
        importlib.invalidate_caches()
        compiled = []
        try:
            caller = importlib.import_module("cached_caller")
            with on_compile(lambda: compiled.append(True)):
                return caller.run(caller.Pair(one=1, other=7)), bool(compiled)
        finally:
            del sys.modules["cached_caller"], sys.modules["cached_callee"]

    return run


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_reaches_the_callers_code(run, edit):
    old, new, expected = EDITS[edit]
    assert run(CALLEE) == (42, True)
    assert run(CALLEE.replace(old, new)) == (expected, True)


def test_an_unchanged_kernel_is_loaded_even_if_its_lines_move(run):
    assert run(CALLEE) == (42, True)
    assert run("# A comment\n" + CALLEE) == (42, False)


def test_a_digest_of_the_caller_alone_would_go_stale(run, monkeypatch):
    """The negative control: this is what numba's own cache does."""
    monkeypatch.setattr(jit_cache, "digest", lambda kernel: kernel.py_func.__name__)
    run(CALLEE)
    assert run(CALLEE.replace("FACTOR = 2", "FACTOR = 3")) == (42, False)


def test_a_kernel_runs_with_nowhere_to_keep_it(run, monkeypatch):
    monkeypatch.setattr(jit_cache, "cache_directory", lambda: None)
    assert run(CALLEE) == run(CALLEE) == (42, True)
