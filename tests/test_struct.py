"""`Struct` uses numba's internals, so these are the tests to run on a new version of numba."""

import gc
import pickle

import numba
import numpy as np
import pytest

from tabprobe.base.compiled import compiled
from tabprobe.base.hooks import Hook, call_hook
from tabprobe.base.struct import Flags, Matrix, Singles, Struct


class Part(Struct):
    weights: Singles
    used: bool = True


class Machine(Struct):
    table: Matrix
    flags: Flags
    main: Part
    spares: tuple[Part, ...]
    count: int = 0
    total: float = 0.5

    @compiled
    def add_up(self, factor):
        for part in self.spares:
            self.total += factor * part.used * part.weights.sum()
            self.count += 1
        self.main.used = self.flags[1]
        self.table[1, 2] = self.table[0, 1] + self.main.weights[0]
        return self.table.shape


@Hook
def bump(machine: Machine, amount: int):
    machine.count += amount


def machine():
    spares = Part(weights=[1, 2]), Part(weights=[8], used=False), Part(weights=[])
    table = np.arange(6).reshape(3, 2).T
    return Machine(table=table, flags=[True, False], main=Part(weights=[0.25]), spares=spares)


@pytest.mark.parametrize(
    "copy", [lambda own: own, lambda own: pickle.loads(pickle.dumps(own)), Machine.replace]
)
def test_python_and_compiled_code_see_the_same_fields(copy):
    own = copy(machine())
    gc.collect()
    own.count = 10
    assert own.add_up(2) == (2, 3)
    assert (own.count, own.total, own.main.used) == (13, 6.5, False)
    assert own.table.tolist() == [[0, 2, 4], [1, 3, 2.25]]


def test_a_copy_has_its_own_numbers():
    first = machine()
    second = first.replace(count=4)
    second.add_up(1)
    assert (first.count, first.total, second.count, second.total) == (0, 0.5, 7, 3.5)


def test_a_struct_passes_through_a_hook():
    own = machine()
    numba.njit(lambda address, target: call_hook(address, target, 3))(bump.address, own)
    assert own.count == 3


def test_compiled_code_cannot_replace_an_array_that_python_keeps_alive():
    @numba.njit
    def swap(own):
        own.flags = np.zeros(2, np.bool_)

    with pytest.raises(Exception, match="can fill flags but not replace it"):
        swap(machine())
