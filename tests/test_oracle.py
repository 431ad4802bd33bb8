"""The oracle's guards against an attack that is written wrongly."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pytest

from tabprobe.attacks.base import Attack
from tabprobe.contract.attacks import Subject


@dataclass(frozen=True, kw_only=True)
class Scripted(Attack):
    script: Any

    def search(self, oracle):
        self.script(oracle)


def queries_of(script):
    rows = Subject(Scripted(script=script)).on_mixed(rows=[0], budget=100).rows
    return rows["queries"].tolist()


@pytest.mark.parametrize("method", ["ask", "price"])
@pytest.mark.parametrize("extra", [-1, 1])
def test_a_row_of_the_wrong_length_is_refused(method, extra):
    with pytest.raises(ValueError, match="one value for each column"):
        queries_of(lambda oracle: getattr(oracle, method)(np.zeros(len(oracle.best) + extra)))


def test_batches_that_do_not_divide_the_budget_use_it_up():
    def script(oracle):
        while oracle.left():
            oracle.batch(64)[:] = oracle.region.origin[:, None]
            oracle.submit(64)

    assert queries_of(script) == [100]


def test_a_loop_that_never_asks_ends():
    def script(oracle):
        for _ in range(5_000_000):
            if not oracle.left():
                return
        raise AssertionError("the loop would spin for ever")

    assert queries_of(script) == [0]
