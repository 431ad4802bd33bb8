import os
import signal
import subprocess
import sys
import time
from dataclasses import dataclass

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe import InputError
from tabprobe.attacks.base import Attack
from tabprobe.audit import Interrupted
from tabprobe.base.statistics import auc, rate_with_interval
from tabprobe.contract.tables import SCHEMA, mixed_model, mixed_table
from tabprobe.results.selection import Selection

X = pd.DataFrame(np.random.default_rng(0).random((600, 5)), columns=list("abcde"))
Y = (X["a"] + 2 * X["b"] - X["c"] > 1).astype(int)
UNIT = {"features": {"*": {"min": 0, "max": 1}}}
LINEAR = LogisticRegression(C=100).fit(X, Y)
BOOSTED = xgboost.XGBClassifier(n_estimators=15, max_depth=3).fit(X, Y)


def run(model, rows=X[:8], labels=Y, **options):
    defaults = {"reference": (X, labels), "detectors": [], "budget": 1_000}
    return tabprobe.evaluate(model, rows, labels[: len(rows)], **defaults | options)


@pytest.mark.parametrize(
    ("attack", "norm", "slack"),
    [
        ("hsj", "l2", 1.03),
        ("hsj", "linf", 1.05),
        ("boundary", "l2", 1.03),
        ("signopt", "l2", 1.03),
        ("rambo", "l2", 1.03),
        ("whittle", "l2", 1.03),
        ("whittle", "l1", 1.05),
        ("whittle", "linf", 1.1),
        ("cw", "l2", 1.03),
    ],
)
def test_attacks_reach_a_plane_at_its_known_distance(attack, norm, slack):
    layer = torch.nn.Linear(5, 1)
    layer.load_state_dict(
        {"weight": torch.tensor(LINEAR.coef_), "bias": torch.tensor(LINEAR.intercept_)}
    )
    result = run(
        layer,
        X,
        schema={"features": {"*": {"min": -5, "max": 5}}},
        attack=attack,
        norm=norm,
        budget=8_000,
        select=Selection(10),
    )
    dual = np.linalg.norm(LINEAR.coef_[0], {"l1": np.inf, "l2": 2, "linf": 1}[norm])
    ratios = result.distances / (np.abs(LINEAR.decision_function(result.original)) / dual / 10)
    assert ratios.min() > 0.999
    assert np.median(ratios) < slack


def test_rambo_leaves_the_toy_problems_local_minimum():
    def above(rows):
        z = rows["z1"]
        return (rows["z2"] > (z - 2) * (z - 1) ** 2 * (z + 1) ** 3).astype(int)

    source = pd.DataFrame({"z1": [2.0], "z2": [-3.5]})
    start = pd.DataFrame({"z1": [-0.5], "z2": [0.0]})
    schema = {"features": {"*": {"type": "numeric", "min": -5, "max": 5}}}
    result = tabprobe.evaluate(
        above, source, [0], (start, [1]), schema, "rambo", 20_000, detectors=[]
    )
    assert result.rows["l2_raw"].item() == pytest.approx(0.627, rel=0.05)


@pytest.mark.parametrize("attack", ["hsj", "whittle"])
def test_every_shape_of_answer_gives_the_engines_result(attack):
    names = np.array(["no", "yes"])
    expected = run(BOOSTED, attack=attack, budget=400)
    assert expected.model.traits.on_engine

    def probabilities(rows):
        return BOOSTED.predict_proba(rows.to_numpy())

    models = [
        BOOSTED.get_booster(),
        probabilities,
        lambda rows: probabilities(rows)[:, 1],
        lambda rows: probabilities(rows)[:, 1:],
        lambda rows: probabilities(rows)[:, 1] > 0.5,
        lambda rows: names[probabilities(rows).argmax(axis=1)],
    ]
    for model in models:
        result = run(model, labels=pd.Series(names[Y]), attack=attack, budget=400)
        pd.testing.assert_frame_equal(result.adversarial, expected.adversarial, check_exact=True)


def test_a_lightgbm_booster_and_plain_arrays():
    booster = lightgbm.train(
        {"objective": "binary", "verbose": -1}, lightgbm.Dataset(X.to_numpy(), Y), 10
    )
    result = tabprobe.evaluate(
        booster, X.to_numpy()[:8], Y[:8], (X.to_numpy(), Y), detectors=[], budget=500
    )
    assert result.model.traits.on_engine
    assert result.metrics["success_rate"] == 1


def test_a_stump_is_solved_by_one_column():
    stump = DecisionTreeClassifier(max_depth=1).fit(X, Y)
    result = run(stump, schema=UNIT, labels=pd.Series(stump.predict(X)), budget=3_000)
    gaps = (X[:8].iloc[:, stump.tree_.feature[0]] - stump.tree_.threshold[0]).abs()
    np.testing.assert_allclose(result.rows["l2"], gaps, rtol=0.01)


def test_learned_columns_follow_their_inputs_on_every_query():
    frame = X.assign(
        double=2 * X["a"] + 0.01 * X["e"], side=np.where(X["b"] > 0.5, "right", "left")
    )
    frame["more"] = frame["double"] + 1
    asked = []

    def spy(rows):
        asked.append(rows)
        return LINEAR.predict(rows[X.columns])

    features = {
        "more": {"formula": "double + 1"},
        "double": {"learned": True},
        "side": {"learned": ["b"]},
    }
    run(spy, frame[:3], reference=(frame, Y), schema={"features": features}, attack="hsj")
    queries = pd.concat(asked[1:])
    assert queries["a"].nunique() > 100
    assert (queries["double"] - 2 * queries["a"]).abs().max() < 0.1
    np.testing.assert_allclose(queries["more"], queries["double"] + 1)
    clear = queries[(queries["b"] - 0.5).abs() > 0.02]
    assert ((clear["b"] > 0.5) == (clear["side"] == "right")).all()


def test_an_original_outside_the_schema_is_tolerated_and_reported():
    rows = X[:8].assign(d=5.0, e=np.linspace(0, 1, 8))
    result = run(BOOSTED, rows, schema={"rules": ["d < 2"]})
    assert result.metrics["success_rate"] == 1
    assert (result.adversarial["d"] <= 5).all()
    assert any("break a rule" in warning for warning in result.warnings)


def test_metrics_agree_with_scikit_learn_and_scipy():
    from scipy.stats import binomtest

    result = run(BOOSTED, X, select=Selection(40), detectors=["ae"], threshold=0.8)
    predicted = BOOSTED.predict_proba(X)[:, 1] >= 0.8
    for name, score in {
        "f1": f1_score,
        "precision": precision_score,
        "recall": recall_score,
    }.items():
        assert result.metrics[f"model/{name}"] == pytest.approx(score(Y, predicted))
    assert result.rows["label"].value_counts().tolist() == [20, 20]
    assert result.robust_accuracy(0) == pytest.approx((predicted == Y).mean())
    scores = np.round(X["a"].to_numpy(), 1)
    assert auc(scores[Y == 1], scores[Y == 0]) == pytest.approx(roc_auc_score(Y, scores))
    interval = binomtest(7, 30).proportion_ci(method="wilson")
    assert list(rate_with_interval("x", np.arange(30) < 7).values())[1:] == pytest.approx(
        list(interval)
    )


def test_detectors_are_calibrated_alike_and_catch_incoherent_rows():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        random.normal(size=(6_000, 1)) + 0.1 * random.normal(size=(6_000, 8))
    ).add_prefix("x")
    labels = (frame["x0"] > 0).astype(int)
    model = DecisionTreeClassifier(max_depth=1).fit(frame, labels)
    far = frame[frame["x0"].abs() > 1][:60]
    metrics = tabprobe.evaluate(model, far, labels[far.index], (frame, labels), budget=300).metrics
    assert metrics["ae/detection_rate"] > 0.95
    assert metrics["ae/false_positive_rate"] < 0.08
    assert metrics["iforest/false_positive_rate"] == pytest.approx(
        metrics["ae/false_positive_rate"], abs=0.04
    )


@pytest.mark.parametrize(
    ("model", "options", "warning"),
    [
        (lambda rows: rows["a"] > 0.995, {}, "near-constant"),
        (lambda rows: rows["e"] > 0.5, {}, "no better than random"),
        (BOOSTED, {"attack": "boundary", "budget": 100}, "still falling"),
        (
            BOOSTED,
            {"detectors": ["iforest"], "reference": (X[:100], Y[:100])},
            "Calibration of iforest",
        ),
    ],
)
def test_suspect_evaluations_are_called_out(model, options, warning):
    assert any(warning in text for text in run(model, X[:200], **{"budget": 20} | options).warnings)


def test_a_sound_evaluation_is_not():
    assert run(BOOSTED, X[:100], budget=5_000).warnings == []


def fails_later():
    calls = []

    def model(rows):
        calls.append(1)
        if len(calls) > 5:
            raise RuntimeError("out of order")
        return LINEAR.predict(rows)

    return model


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        (BOOSTED, {"attack": "cw"}, "needs the gradients.*these fit here: auto, boundary"),
        (LINEAR.predict, {"attack": "exact"}, "needs a compiled tree ensemble or linear model"),
        (BOOSTED, {"attack": "hsj", "norm": "l0"}, "needs norm l2 or linf"),
        (BOOSTED, {"attack": "hjs"}, "unknown attack"),
        (BOOSTED, {"target": 7}, "unknown class"),
        (BOOSTED, {"budget": 0}, "`budget` must be"),
        (BOOSTED, {"rows": X[:8].drop(columns="c")}, "expects columns that the table lacks: c"),
        (BOOSTED, {"rows": X[:8].assign(c=np.inf)}, "'c' holds an infinity"),
        (BOOSTED, {"rows": X[:8].set_axis(list("abcdd"), axis=1)}, "repeats the column names d"),
        (BOOSTED, {"rows": X[:0]}, "must have rows"),
        (LINEAR, {"detectors": ["ocscore"]}, "ocscore detector needs a tree"),
        (lambda rows: np.full(len(rows), np.nan), {}, "returned NaN"),
        (fails_later(), {}, "the model failed: RuntimeError: out of order"),
    ],
)
def test_mistakes_are_named(model, options, message):
    with pytest.raises(InputError, match=message):
        run(model, **options)


@pytest.fixture
def ctrl_c():
    """A process started in the background inherits an ignored SIGINT."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("route", ["engine", "merged"])
def test_an_interrupt_keeps_the_finished_rows(route, ctrl_c):
    @dataclass(frozen=True, kw_only=True)
    class Stalls(Attack):
        def search(self, oracle):
            oracle.ask(oracle.donors[0])
            if oracle.index == 7:
                oracle.ask(oracle.donors[0])
                ctrl_c()
                deadline = time.monotonic() + 30
                while oracle.left():
                    assert time.monotonic() < deadline, "the interrupt never arrived"
                    time.sleep(0.01)

    model = BOOSTED if route == "engine" else lambda rows: BOOSTED.predict(rows)
    with pytest.raises(Interrupted) as interruption:
        run(model, labels=pd.Series(BOOSTED.predict(X)), attack=Stalls(), n_jobs=1)
    result = interruption.value.result
    assert result.model.opaque == (route == "merged")
    assert list(result.rows.index) == list(range(7))


def test_the_api_needs_no_hydra_or_mlflow_and_writes_nothing(tmp_path):
    script = (
        "import sys, tabprobe; assert 'numpy' not in sys.modules\n"
        "from tabprobe.contract.tables import *\n"
        "tabprobe.evaluate(mixed_model('lgb'), *mixed_table(50), mixed_table(), budget=50, "
        "detectors=['shap'])\n"
        "assert not {'hydra', 'mlflow'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert not list(tmp_path.iterdir())


def test_pairs_are_balanced_and_start_where_they_say():
    frame, labels = mixed_table(classes=3)
    options = {"schema": SCHEMA, "attack": "hsj", "budget": 200, "detectors": []}
    result = tabprobe.evaluate(
        mixed_model("lgb", 3), frame, labels, select=Selection(12, pairs=True, starts=2), **options
    )
    assert result.rows.groupby(["label", "target"]).size().tolist() == [4] * 6
    assert (labels[result.rows["start_row"]].to_numpy() == result.rows["target"]).all()
    evaded = result.rows[result.rows["success"]]
    assert len(evaded) > 20
    assert (evaded["adversarial_label"] == evaded["target"]).all()
