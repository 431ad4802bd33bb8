"""Robust accuracy at given sizes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe.app.gate import Gate
from tabprobe.attacks.base import Attack
from tabprobe.report.epsilon import epsilon_table

# One column from 0 to 100 and a split at 50.5, so each row's smallest edit is known.
X = pd.DataFrame({"x": np.arange(101)})
MODEL = DecisionTreeClassifier().fit(X, X["x"] > 50)
Y = (X["x"] > 50) ^ (X["x"] % 25 == 0)
STEPS = np.where(X["x"] > 50, X["x"] - 50, 51 - X["x"])
RIGHT = MODEL.predict(X) == Y


def run(**settings):
    return tabprobe.evaluate(MODEL, X, Y, (X, Y), detectors=(), n_jobs=1, **settings)


def test_robust_and_certified_accuracy_match_the_known_minima():
    result = run(attack="exact", epsilon=[0.3, 0.07, 0, 0.3])
    assert result.epsilon == (0, 0.07, 0.3)
    for name, steps in (("0", 0), ("0.07", 7), ("0.3", 30)):
        held = int((RIGHT & (steps < STEPS)).sum())
        low, high = stats.binomtest(held, len(X)).proportion_ci(method="wilson")
        for kind in ("robust", "certified"):
            ends = ("", "_low", "_high")
            found = [result.metrics[f"epsilon_{name}/{kind}_accuracy{end}"] for end in ends]
            np.testing.assert_allclose(found, [held / len(X), low, high], rtol=1e-6)


@dataclass(frozen=True, kw_only=True)
class Idle(Attack):
    def searches_within(self, problem):
        return problem.epsilon[0]

    def search(self, oracle):
        return None


def test_nothing_is_called_robust_beyond_what_was_searched():
    result = run(attack=Idle(), epsilon=(0.1, 0.2))
    assert result.at_epsilon["robust_accuracy"].isna().tolist() == [False, True]
    assert result.robustness["distance"].max() == 0.1
    assert "not searched" in epsilon_table(result)[1].values()
    verdict = Gate(0.2, 0.0).judge(result)
    assert not verdict.passed
    assert "searched only within 0.1" in verdict.text


@pytest.mark.parametrize("epsilon", [-1, "big", [0.1, None], np.inf, np.nan, True, {"a": 1}])
def test_a_size_that_is_no_size_is_refused(epsilon):
    with pytest.raises(tabprobe.InputError, match="`epsilon`"):
        run(epsilon=epsilon)
