"""Functions that compiled code calls get no machine code of their own, and act as if they did."""

import numba
import numpy as np
import pytest

from tabprobe.base.callees import Entry
from tabprobe.base.compiled import OPTIONS, compiled, internal


def own(function):
    """As the package's functions are compiled, but with no cache."""
    return Entry(function, {}, OPTIONS)


@own
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


@internal
def checked(values, i):
    if i >= len(values):
        raise IndexError("past the end")
    return values[i]


@compiled
def shown(value):
    print(value)


def test_a_function_serves_python_and_compiled_callers_alike():
    assert numba.njit(lambda n: factorial(n) + 1)(5) == 121
    assert not factorial.signatures
    assert factorial(5) == 120


def test_constants_do_not_compile_a_function_again_and_its_errors_reach_python():
    ends = numba.njit(lambda values: checked(values, 0) + checked(values, 2))
    assert ends(np.array([1.0, 2.0, 4.0])) == 5
    assert len(checked.signatures) == 1
    with pytest.raises(IndexError, match="past the end"):
        ends(np.ones(2))


def test_python_cannot_call_an_internal_function():
    with pytest.raises(TypeError, match="only compiled code can call checked"):
        checked(np.ones(1), 0)


def test_a_users_helper_can_print(capsys):
    numba.njit(lambda: shown(7))()
    assert capsys.readouterr().out == "7\n"
