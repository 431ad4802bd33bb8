"""Compiling in a second process."""

import importlib
import sys
from pathlib import Path
from threading import Timer

import pytest
from filelock import FileLock

from tabprobe.base.ahead import compile_elsewhere
from tabprobe.base.clock import working_seconds
from tabprobe.base.code_cache import one_compiler_at_a_time

SOURCE = """
from tabprobe.base.compiled import compiled
from tabprobe.base.struct import Struct

class Pair(Struct):
    a: int
    b: int

@compiled
def total(pair: Pair):
    return pair.a + pair.b
"""


@pytest.fixture
def pairs(tmp_path, monkeypatch):
    (tmp_path / "pairs.py").write_text(SOURCE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    yield importlib.import_module("pairs")
    del sys.modules["pairs"]


def test_code_from_the_second_process_is_used_and_not_made_again(pairs):
    with compile_elsewhere(pairs.total) as process:
        assert process.wait(120) == 0
    assert pairs.total(pairs.Pair(a=2, b=3)) == 5
    assert not pairs.total.stats.cache_misses
    compile_elsewhere.cache_clear()
    assert compile_elsewhere(pairs.total) is None


def test_waiting_for_another_compiler_uses_up_no_time_limit(pairs):
    other = FileLock(Path(pairs.total.stats.cache_path, "total.lock"), thread_local=False)
    other.acquire()
    started = working_seconds()
    Timer(1, other.release).start()
    with one_compiler_at_a_time(pairs.total):
        assert not other.is_locked
    assert working_seconds() - started < 0.5
