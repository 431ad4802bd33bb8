"""What an attack that declares scores sees, against the user's own object on the same rows."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pytest
import torch
from lightgbm import LGBMClassifier
from scipy.special import expit, logit
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, PoissonRegressor, Ridge, SGDClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.svm import SVC, LinearSVC
from test_resume import FRAME, LABELS, assert_same, audit
from xgboost import XGBClassifier

import tabprobe
from tabprobe.attacks.auto import Auto
from tabprobe.attacks.base import Attack, StartingFrom
from tabprobe.attacks.default import Default
from tabprobe.base.compiled import compiled
from tabprobe.base.errors import InputError

TOTAL = FRAME.sum(axis=1)
THREE = pd.qcut(TOTAL, 3, labels=False)
BANDS = {"low": 0.2, "middle": 0.7, "high": 1}


@dataclass(frozen=True, kw_only=True)
class Watch(Attack):
    """Asks about some of the attacker's rows in one batch, and keeps what the oracle shows."""

    scores: bool = True
    seen: list[Any] = field(default_factory=list)

    def search(self, oracle):
        batch = oracle.batch(40)
        batch[:] = FRAME[100:140].to_numpy().T
        oracle.submit(40)
        shown = batch.T, oracle.scores[:40], oracle.margins[:40], oracle.fooled[:40]
        self.seen.append([array.copy() for array in shown])


def watch(model, labels=None, rows=slice(1), **options):
    """The rows that were asked about, their scores, their margins, and which of them fooled."""
    attack, options = Watch(), {"detectors": [], "n_jobs": 1} | options
    reference = FRAME if labels is None else (FRAME, labels)
    result = tabprobe.evaluate(model, FRAME[rows], None, reference, attack=attack, **options)
    asked, scores, margins, fooled = attack.seen[0]
    assert ((margins > 0) == fooled).all()
    return pd.DataFrame(asked, columns=FRAME.columns), scores, margins, result


def boosted(**settings):
    return LGBMClassifier(n_estimators=10, learning_rate=0.3, n_jobs=1, verbose=-1, **settings)


def probability(rows):
    return expit(6 * (rows.to_numpy().sum(axis=1) - 2))


def network():
    layer = torch.nn.Linear(4, 1)
    layer.weight.data[:], layer.bias.data[:] = 6, -12
    return layer


CLASSIFIERS = {
    "lgb": (boosted(), LABELS, True),
    "lgb-three": (boosted(), THREE, True),
    "lgb-against-rest": (boosted(objective="multiclassova"), THREE, True),
    "xgb": (XGBClassifier(n_estimators=8, n_jobs=1), LABELS, True),
    "exponential": (GradientBoostingClassifier(loss="exponential", n_estimators=9), LABELS, True),
    "forest": (RandomForestClassifier(8, random_state=0), THREE, True),
    "sigmoid": (CalibratedClassifierCV(boosted(), cv=2, ensemble=False), LABELS, True),
    "isotonic": (
        CalibratedClassifierCV(LinearSVC(), method="isotonic", cv=2, ensemble=False),
        LABELS,
        True,
    ),
    "logistic": (LogisticRegression(), THREE, True),
    "sgd": (SGDClassifier("log_loss", alpha=0.01, random_state=0), THREE, True),
    "bayes": (GaussianNB(), THREE, False),
}


@pytest.mark.parametrize("name", CLASSIFIERS)
def test_scores_are_the_models_own_probabilities(name):
    model, labels, is_compiled = CLASSIFIERS[name]
    asked, scores, _, result = watch(model.fit(FRAME, labels))
    assert bool(result.model.responder) == is_compiled
    np.testing.assert_allclose(scores, model.predict_proba(asked), atol=1e-5)


@pytest.mark.parametrize("model", [LinearSVC(), SVC()], ids=str)
def test_a_decision_function_serves_as_scores(model):
    asked, scores, _, _ = watch(model.fit(FRAME, LABELS))
    np.testing.assert_allclose(scores, model.decision_function(asked)[:, None] * [-1, 1], atol=1e-9)


@pytest.mark.parametrize("kind", ["lgb", "forest", "logistic", "function", "torch", "wrapper"])
@pytest.mark.parametrize("setting", ["plain", "threshold", "bands"])
def test_margins_are_log_odds_past_the_cut_off(kind, setting):
    estimator = {
        "lgb": boosted(),
        "forest": RandomForestClassifier(8, min_samples_leaf=40, random_state=0),
        "logistic": LogisticRegression(),
        "wrapper": FixedThresholdClassifier(GaussianNB(), threshold=0.4),
    }.get(kind)
    model = estimator.fit(FRAME, LABELS) if estimator is not None else probability
    own = probability if estimator is None else lambda rows: model.predict_proba(rows)[:, 1]
    options = {"plain": {}, "threshold": {"threshold": 0.3}, "bands": {"bands": BANDS}}[setting]
    lowest = int(TOTAL.argmin())
    asked, scores, margins, _ = watch(
        network() if kind == "torch" else model, rows=slice(lowest, lowest + 1), **options
    )
    cut = {"plain": 0.4 if kind == "wrapper" else 0.5, "threshold": 0.3, "bands": 0.2}[setting]
    assert scores.shape[1] == (1 if setting == "bands" else 2)
    np.testing.assert_allclose(scores[:, -1], own(asked), atol=1e-5)
    np.testing.assert_allclose(margins, logit(own(asked)) - logit(cut), atol=5e-3)


def test_margins_respect_a_target_and_do_not_saturate():
    model = LogisticRegression().fit(FRAME, THREE)
    model.coef_, model.intercept_ = 1e3 * model.coef_, 1e3 * model.intercept_
    first = int(np.flatnonzero(model.predict(FRAME) == 0)[0])
    asked, _, margins, _ = watch(model, rows=slice(first, first + 1), target=1)
    logits = model.decision_function(asked)
    assert margins.min() < -800
    np.testing.assert_allclose(margins, logits[:, 1] - logits[:, [0, 2]].max(axis=1), atol=1e-6)


@pytest.mark.parametrize("kind", ["ridge", "poisson", "function"])
def test_a_regressors_margin_is_in_its_own_units(kind):
    fitted = (PoissonRegressor(alpha=0) if kind == "poisson" else Ridge()).fit(FRAME, TOTAL)
    model = fitted.predict if kind == "function" else fitted
    asked, scores, margins, _ = watch(model, goal={"change": 0.5})
    moved = fitted.predict(asked) - fitted.predict(FRAME[:1])
    np.testing.assert_allclose(scores[:, 0], fitted.predict(asked))
    np.testing.assert_allclose(margins, np.abs(moved) - 0.5, atol=1e-9)


def test_rows_past_the_budget_and_refused_rows_have_no_scores():
    _, scores, margins, _ = watch(probability, budget=25)
    assert np.isnan(scores).any(axis=1).tolist() == [False] * 25 + [True] * 15
    assert np.isneginf(margins[25:]).all()
    detector = {"iforest": tabprobe.make("detector", "iforest", false_positive_rate=0.3)}
    guarded = {"defense": "reject", "detectors": detector}
    asked, scores, margins, result = watch(probability, rows=slice(8), **guarded)
    refused = result.model.score(asked)["refused"].to_numpy()
    assert 0 < refused.sum() < 40
    assert np.isneginf(margins).tolist() == np.isnan(scores[:, 1]).tolist() == refused.tolist()


def test_a_vote_shows_the_mean_over_its_points():
    _, scores, _, _ = watch(probability, defense="region")
    error = np.abs(scores[:, 1] - probability(FRAME[100:140]))
    assert 1e-4 < error.max() < 0.1


def test_only_attacks_that_declare_scores_see_them():
    blind, seeing, offered = Watch(scores=False), Watch(), Watch(scores=False)
    members = [("blind", blind), ("seeing", seeing), ("blind", blind)]
    audit(probability, 1, attack=StartingFrom(rows={}, then=Auto(members=members)))
    default = Default(proof=offered, gate_proof=blind, otherwise=blind, scores=True)
    audit(probability, 1, attack=default)
    assert [len(margins) for _, _, margins, _ in blind.seen] == [0, 0]
    assert len(seeing.seen[0][2]) == len(offered.seen[0][2]) == 40


def test_a_model_that_gives_only_labels_is_refused():
    with pytest.raises(InputError, match=r"Watch attack needs scores.*only labels.*whittle"):
        watch(lambda rows: probability(rows) > 0.5)


@compiled
def climb(oracle):
    row, best = oracle.best.copy(), -np.inf
    while oracle.left():
        trial = row.copy()
        trial[oracle.below(len(row))] += 0.02 * (oracle.random() - 0.5)
        if not oracle.ask(trial) and oracle.margins[0] > best:
            row, best = oracle.asked(), oracle.margins[0]


class Climb(Attack):
    scores = True

    def search(self, oracle):
        climb(oracle)


def test_compiled_code_follows_scores_and_resumes_without_asking_again(tmp_path):
    sent = []

    def model(rows):
        if lasts < sum(sent):
            raise TimeoutError("no answer")
        sent.append(len(rows))
        return probability(rows)

    lasts = np.inf
    expected = audit(model, 6, attack=Climb())
    assert expected.rows["success"].any()
    lasts, total, sent = sum(sent) / 2, sum(sent), []
    with pytest.raises(Exception, match="no answer"):
        audit(model, 6, attack=Climb(), resume=tmp_path)
    lasts = np.inf
    assert_same(audit(model, 6, attack=Climb(), resume=tmp_path), expected)
    assert sum(sent) < 1.3 * total
