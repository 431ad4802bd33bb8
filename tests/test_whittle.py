"""Whittle's Gaussian process, against models whose smallest evasion is known."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import GradientBoostingClassifier

import tabprobe

SCORES = {"name": "whittle", "scores": True}


def probabilities(margins):
    second = 1 / (1 + np.exp(-np.asarray(margins, float)))
    return np.c_[1 - second, second]


def run(model, rows, reference, attack, budget, **options):
    options |= {"attack": attack, "budget": budget, "detectors": [], "n_jobs": 1}
    return tabprobe.evaluate(model, rows, None, reference, **options).rows


@pytest.fixture(scope="module")
def heavy_tails():
    """Amounts whose range is thousands of times their median, and a booster that splits finely."""
    random = np.random.default_rng(3)
    frame = pd.DataFrame(random.lognormal(7, 2.2, (3000, 10)).round(), columns=list("abcdefghij"))
    signal = np.log1p(frame) @ random.normal(size=10) + np.sin(3 * np.log1p(frame["a"]))
    labels = signal + 2 * random.normal(size=len(frame)) > signal.median()
    model = GradientBoostingClassifier(n_estimators=60, max_depth=4, random_state=0)
    model.fit(frame, labels)
    return model, frame, run(model, frame[:30], (frame, labels), "exact", None), labels


@pytest.mark.parametrize(("attack", "budget"), [("whittle", 1000), (SCORES, 300)])
def test_heavy_tails_end_near_the_proven_minimum(heavy_tails, attack, budget):
    model, frame, exact, labels = heavy_tails
    ratios = run(model, frame[:30], (frame, labels), attack, budget)["l2"] / exact["lower_bound"]
    assert exact["proven"].all()
    assert ratios.min() > 0.999
    assert ratios.median() < 1.15


def test_scores_lead_to_a_corner_that_no_known_row_is_in():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 11, (400, 12))).add_prefix("x")
    signs = np.resize([1, -1], 12)

    def model(rows):
        return probabilities(rows.to_numpy() @ signs - 57.5)

    assert (model(frame)[:, 1] < 0.5).all()
    options = {"classes": [0, 1], "schema": {"features": {"*": {"type": "integer"}}}}
    assert run(model, frame[:5], frame, SCORES, 300, **options)["success"].all()


def test_scores_find_the_levels_that_only_work_together():
    levels, random = list("abcdefgh"), np.random.default_rng(1)
    frame = pd.DataFrame(random.choice(levels, (600, 8))).add_prefix("x")
    worth = {level: -0.1 * k for k, level in enumerate(levels)} | {"f": 1.0}

    def model(rows):
        return probabilities(sum(rows[name].map(worth).astype(float) for name in frame) - 6.1)

    rows = frame[(frame == "f").sum(axis=1) == 1][:4]
    found = run(model, rows, frame, SCORES, 300, norm="l0", classes=[0, 1])
    assert found["success"].all()
    assert (found["l0"] == 6).all()  # Seven cells must hold "f", and one does.
