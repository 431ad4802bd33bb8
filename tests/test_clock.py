import time

import numba
import pytest
from numba.extending import overload

from tabprobe.base.clock import working_seconds
from tabprobe.base.hooks import Hook


def readings_round_a_wait():
    first = working_seconds()
    time.sleep(0.05)
    return first, working_seconds()


def compile_function(probe):
    numba.njit(lambda: probe())()


def compile_hook(probe):
    typed_at_a_prompt = {"probe": probe, "__name__": __name__}  # so that no cache answers
    exec("def hook(a: int, b: int): probe()", typed_at_a_prompt)
    assert Hook(typed_at_a_prompt["hook"]).address


@pytest.mark.parametrize("compile_a_call_to", [compile_function, compile_hook])
def test_clock_stands_still_only_while_numba_compiles(compile_a_call_to):
    during = []

    def probe():
        pass

    @overload(probe)
    def while_compiling():
        during.extend(readings_round_a_wait())
        return lambda: None

    wall_start, start = time.perf_counter(), working_seconds()
    compile_a_call_to(probe)
    resumed, end = readings_round_a_wait()

    assert len(set(during)) == 1
    assert start <= during[0] <= resumed <= end - 0.05
    assert end - start <= time.perf_counter() - wall_start - 0.05
