"""Hardening, checked with the hardened estimator's own predict on the user's own rows."""

import pickle

import numpy as np
import pytest
from applicants import (
    LABELS,
    QUICK,
    RISK,
    TEST,
    TEST_RISK,
    TRAIN,
    TRUTH,
    approves,
    booster,
    encoded,
    harden,
    opened,
)
from lightgbm import LGBMRegressor, early_stopping
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import IsolationForest, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.svm import LinearSVC
from xgboost import XGBClassifier

import tabprobe
from tabprobe import InputError
from tabprobe.app.compose import settings_for
from tabprobe.app.gate import Gate
from tabprobe.app.job import Job
from tabprobe.app.options import evaluation_options, under_gate
from tabprobe.app.tasks import evaluate
from tabprobe.app.workspace import Workspace
from tabprobe.models.training.export import save_hardened, save_model
from tabprobe.models.training.refitting import fitter, require_refittable
from tabprobe.report.hardening import hardening_sentences
from tabprobe.results.selection import Selection


def frozen_and_calibrated():
    frozen = pytest.importorskip("sklearn.frozen").FrozenEstimator
    return CalibratedClassifierCV(frozen(booster().fit(TRAIN, LABELS))).fit(TRAIN, LABELS)


def catboost():
    module = pytest.importorskip("catboost")
    model = module.CatBoostClassifier(
        30, 0.3, 3, verbose=0, allow_writing_files=False, thread_count=1
    )
    return model.fit(TRAIN, LABELS, eval_set=(TEST, TRUTH), use_best_model=True)


MODELS = {
    "stopped_lightgbm": lambda: booster().fit(
        TRAIN, LABELS, eval_set=[(TEST, TRUTH)], callbacks=[early_stopping(3, verbose=False)]
    ),
    "stopped_xgboost": lambda: booster(XGBClassifier, early_stopping_rounds=3).fit(
        TRAIN, LABELS, eval_set=[(TEST, TRUTH)], verbose=False
    ),
    "xgboost_booster": lambda: booster(XGBClassifier).fit(TRAIN, LABELS).get_booster(),
    "lightgbm_booster": lambda: booster().fit(TRAIN, LABELS).booster_,
    "catboost": catboost,
    "frozen": frozen_and_calibrated,
    "search": lambda: GridSearchCV(
        encoded(LogisticRegression()), {"logisticregression__C": [1, 10]}, cv=2
    ).fit(TRAIN, LABELS),
    "threshold": lambda: FixedThresholdClassifier(booster(), threshold=0.4).fit(TRAIN, LABELS),
    "no_probabilities": lambda: encoded(LinearSVC()).fit(TRAIN, LABELS),
}


@pytest.mark.parametrize("kind", MODELS)
def test_a_category_and_a_blank_are_closed_without_a_radius(kind, tmp_path):
    model = MODELS[kind]()
    declined, untouched = TEST[~approves(model)(TEST) & (TRUTH == 1)], pickle.dumps(model)
    hardening = harden(model, source=1).hardening
    before, after = (opened(approves(own), declined) for own in (model, hardening.model))
    assert before > 0.7
    assert after < before / 2
    assert hardening.evaded("before", "jump")[0] >= before - 1e-9
    assert hardening.evaded("after", "jump")[0] >= after - 1e-9
    assert type(hardening.model) is type(model)
    assert pickle.dumps(model) == untouched
    assert hardening.quality["after"]["roc_auc"] > hardening.quality["before"]["roc_auc"] - 0.05
    loaded = [tabprobe.load_model(path) for path in save_hardened(hardening.model, tmp_path)]
    assert type(loaded[0]) is type(model)
    for own in loaded:
        np.testing.assert_array_equal(approves(own)(TEST), approves(hardening.model)(TEST))


@pytest.mark.parametrize("norm", ["l0", "l1", "linf"])
def test_every_norm_closes_the_holes(norm):
    model = booster().fit(TRAIN, LABELS)
    hardened, declined = (
        harden(model, norm=norm, select=Selection(2)).hardening.model,
        TEST[model.predict(TEST) == 1],
    )
    assert opened(approves(hardened), declined) < opened(approves(model), declined) / 2


def test_a_radius_that_would_ruin_the_model_is_lowered():
    model = booster().fit(TRAIN, LABELS)
    options = {"select": Selection(2), "detectors": [], "epsilon": 0.5}
    defense = tabprobe.make("defense", "adv_training", **QUICK | {"rounds": 6})
    result = tabprobe.evaluate(model, TEST, TRUTH, (TRAIN, LABELS), defense=defense, **options)
    hardening = result.hardening
    assert hardening.radius < hardening.wanted_radius == 0.5
    assert roc_auc_score(TRUTH, hardening.model.predict_proba(TEST)[:, 1]) > 0.8
    assert "radius was lowered" in " ".join(hardening_sentences(result))


@pytest.mark.parametrize("rounds", [1, 2, 3])
def test_a_closed_hole_does_not_open_the_other_way(rounds):
    model = encoded(LogisticRegression()).fit(TRAIN, LABELS)
    defense = tabprobe.make("defense", "adv_training", **QUICK | {"rounds": rounds})
    options = {"select": Selection(2), "norm": "cost", "epsilon": 50, "defense": defense}
    hardened = harden(model, **options).hardening.model
    approved = TEST[(hardened.predict(TEST) == 0) & (TRUTH == 0)]
    assert opened(hardened.predict, approved) < 0.1


@pytest.mark.parametrize("goal", [{"below": -1}, {"change": 4}])
def test_a_regressor_is_hardened(goal):
    model = booster(LGBMRegressor).fit(TRAIN, RISK)
    hardening = harden(model, TEST_RISK, (TRAIN, RISK), goal=goal, select=Selection(2)).hardening
    drops = [
        own.predict(TEST) - own.predict(TEST.assign(channel=3)) for own in (model, hardening.model)
    ]
    assert drops[1].mean() < drops[0].mean() / 2
    errors = np.abs(hardening.model.predict(TEST) - TEST_RISK).mean()
    assert hardening.quality["after"]["mean_absolute_error"] == pytest.approx(errors)


class OwnScorecard(ClassifierMixin, BaseEstimator):
    def fit(self, rows, labels):
        self.inner_ = LogisticRegression().fit(self._inputs(rows), labels)
        self.classes_ = self.inner_.classes_
        return self

    def predict_proba(self, rows):
        return self.inner_.predict_proba(self._inputs(rows))

    def predict(self, rows):
        return self.predict_proba(rows).argmax(axis=1)

    def _inputs(self, rows):
        values = rows.to_numpy(float)
        return np.column_stack([values[:, :2], values[:, 2] == 3, np.isnan(values[:, 3])])


def test_a_users_own_estimator_is_judged_by_search_and_saved(tmp_path):
    options = {"norm": "cost", "epsilon": 50, "select": Selection(20), "source": 1, "budget": 50}
    result = harden(OwnScorecard().fit(TRAIN, LABELS), **options)
    hardening = result.hardening
    assert hardening.evaded("after", 50)[0] < hardening.evaded("before", 50)[0] / 2
    assert "search alone" in " ".join(hardening_sentences(result))
    loaded = tabprobe.load_model(save_model(hardening.model, tmp_path), allow_pickle=True)
    np.testing.assert_array_equal(loaded.predict_proba(TEST), hardening.model.predict_proba(TEST))


@pytest.mark.parametrize(
    ("model", "name"),
    [
        (booster(XGBClassifier, learning_rate=0.07, max_depth=4), "model.json"),
        (booster(learning_rate=0.07, num_leaves=5), "model.txt"),
    ],
)
def test_a_boosters_file_gives_its_settings(model, name, tmp_path):
    arguments = {"categorical_feature": ["channel"]} if name == "model.txt" else {}
    model.fit(TRAIN, LABELS, **arguments)
    getattr(model, "booster_", model).save_model(tmp_path / name)
    again = fitter(tabprobe.load_model(tmp_path / name), 0)(TRAIN, LABELS.to_numpy())
    scores = getattr(again, "inplace_predict", again.predict)(TEST)
    np.testing.assert_allclose(scores, model.predict_proba(TEST)[:, 1], atol=1e-5)


def test_a_gates_distance_is_the_radius():
    settings = settings_for(
        "defense=adv_training", "gate.distance=0.3", "gate.min_robust_accuracy=0"
    )
    options = under_gate(evaluation_options(Workspace(settings)), Gate.of(settings), True)
    assert options["epsilon"] == (0.3,)


def test_the_users_model_file_is_not_overwritten(tmp_path, loans, monkeypatch):
    monkeypatch.chdir(tmp_path)
    given = "model=file", f"model.path={tmp_path}/model.skops", "defense=adv_training"
    with pytest.raises(InputError, match="could overwrite"):
        evaluate.run(Job(settings_for(*loans, *given), {}, [], tmp_path, False))


def test_a_resumed_run_hardens_alike(tmp_path):
    model = RandomForestClassifier(5, max_depth=3).fit(TRAIN.fillna(0), LABELS)
    options = {"select": Selection(10), "epsilon": 0.1, "resume": tmp_path}
    first, second = (harden(model, **options).hardening.model for _ in range(2))
    np.testing.assert_array_equal(first.predict_proba(TEST), second.predict_proba(TEST))


def test_what_cannot_be_refitted_is_refused():
    sent = []

    def endpoint(rows):
        sent.append(len(rows))
        return (rows["arrears"] > 0).astype(int)

    with pytest.raises(InputError, match="can be fitted again"):
        harden(endpoint)
    assert sum(sent) < 2 * len(TEST)
    with pytest.raises(InputError, match="learns from labels"):
        require_refittable(IsolationForest())
    with pytest.raises(InputError, match=r"defense\.radius"):
        tabprobe.make("defense", "adv_training", radius=-1)
