"""The final check, where the model disowns what it said during the attack."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest

import tabprobe
from tabprobe.attacks.base import Attack
from tabprobe.data.labelled import Labelled
from tabprobe.inputs import Inputs
from tabprobe.results.before_and_after import BeforeAndAfter

X = pd.DataFrame({"a": np.arange(101) / 100})
Y = (X["a"] > 0.5).astype(int)


class Cut:
    def __init__(self):
        self.at = 0.5

    def __call__(self, rows):
        return (rows["a"] > self.at).astype(int)


@dataclass(frozen=True, kw_only=True)
class ThenMoveTheCut(Attack):
    model: Cut
    to: float

    def search(self, oracle):
        self.model.at = 0.5
        assert oracle.ask(np.array([0.8]))
        assert oracle.ask(np.array([0.51]))
        self.model.at = self.to


@pytest.mark.parametrize(
    ("cut", "status", "value"),
    [(0.5, "evaded", 0.51), (0.6, "evaded", 0.8), (0.9, "unconfirmed", 0.1)],
)
def test_a_farther_evasion_replaces_one_that_the_model_disowns(cut, status, value):
    model = Cut()
    attack = ThenMoveTheCut(model=model, to=cut)
    result = tabprobe.evaluate(model, X[10:11], Y[10:11], (X, Y), attack=attack, detectors=[])
    assert result.rows["status"].tolist() == [status]
    assert result.adversarial["a"].tolist() == [value]
    if status == "evaded":
        assert result.rows["l2"].item() == pytest.approx(value - 0.1)
    else:
        assert result.robust_accuracy(0.45) == 0


def test_hardening_gets_no_credit_for_an_evasion_that_the_model_disowns():
    model, inputs = Cut(), Inputs(Labelled(X[10:11], Y[10:11]), Labelled(X, Y))
    learner = tabprobe.make("dependents", "default")
    problem = inputs.build_problem(inputs.wrap_model(model), None, "l2", 100, learner)
    attacks = [ThenMoveTheCut(model=model, to=0.9)]
    rows, _ = BeforeAndAfter(
        problem, problem, X[10:11], np.ones(1, bool), 1, attacks, [1.0]
    ).measure()
    assert rows["distance"].tolist() == pytest.approx([0.41] * 3)


def test_the_column_to_verify_is_the_one_that_matters_though_an_attack_moves_them_all():
    frame = pd.DataFrame(np.random.default_rng(0).random((400, 10))).add_prefix("x")

    def model(rows):
        return (rows["x7"] > 0.5).astype(int)

    options = {"attack": "hsj", "budget": 500, "detectors": [], "epsilon": 0.6}
    result = tabprobe.evaluate(model, frame[:20], None, frame, **options)
    assert result.rows["l0"].median() == 10
    assert result.weak_spots.verified["verified"].iloc[1] == ("x7",)
