"""Cases in which a proof could be false, each with the edit that would show it."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import tabprobe
from tabprobe.models import wrapping

ONLY_CATEGORY = {"features": {"amount": {"mutable": False}}}


def run(model, rows, frame, labels, schema=None, attack="exact", **options):
    reference = None if frame is None else (frame, labels[frame.index])
    return tabprobe.evaluate(
        model, rows, labels[rows.index], reference, schema, attack, detectors=[], **options
    )


@pytest.mark.parametrize("secret", [{"job": "staff"}, {"amount": 0}, {"amount": 99}])
@pytest.mark.parametrize("attack", ["exact", "auto"])
def test_a_bound_that_the_model_breaks_is_withdrawn_with_the_engine(secret, attack, monkeypatch):
    """The model changes after the engine was checked, so only the challenge can notice."""
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "amount": random.integers(0, 200, 400),
            "job": pd.Categorical(random.choice(["clerk", "staff", "smith"], 400)),
            "age": random.integers(18, 80, 400),
        }
    )
    labels = (frame["age"] > 50).astype(int)
    ((column, value),) = secret.items()

    class Backdoored(XGBClassifier):
        armed = False

        def predict(self, rows):
            return super().predict(rows) * ~(self.armed & (rows[column] == value).to_numpy())

    honest = XGBClassifier(n_estimators=3, enable_categorical=True).fit(frame, labels)
    compile_model = wrapping.compile_model

    def compile_then_arm(*arguments, **keywords):
        model = compile_model(*arguments, **keywords)
        honest.__class__, honest.armed = Backdoored, True
        object.__setattr__(model.classifier, "decide", honest.predict)
        return model

    monkeypatch.setattr(wrapping, "compile_model", compile_then_arm)
    rows = frame[(labels == 1) & (frame[column] != value)][:5]
    result = run(
        honest, rows, frame, labels, {"features": {"age": {"mutable": False}}}, attack, budget=300
    )
    assert result.rows["success"].all()
    assert (result.adversarial[column] == value).all()
    assert "lower_bound" not in result.rows
    assert "own predict" in result.notes[0]
    assert any("broke 5 proofs" in warning for warning in result.warnings)


@pytest.mark.parametrize("top", [1e6, 1e9, 1e12])
@pytest.mark.parametrize("kind", [int, float])
@pytest.mark.parametrize("warm_start", [None, "whittle"])
def test_a_rule_over_very_large_integers(top, kind, warm_start):
    random = np.random.default_rng(0)
    assets = random.integers(0, top, 400)
    frame = pd.DataFrame({"loan": (assets * random.random(400)).astype(kind), "assets": assets})
    labels = (frame["loan"] > top / 2).astype(int)
    stump = DecisionTreeClassifier(max_depth=1).fit(frame, labels)
    rows = frame[frame["assets"] < 0.4 * top][:3]
    attack = {"name": "exact", "warm_start": warm_start}
    result = run(stump, rows, frame, labels, {"rules": ["loan <= assets"]}, attack)
    cut = stump.tree_.threshold[0]
    by_hand = np.linalg.norm((cut - rows) / (frame.max() - frame.min()), axis=1)
    np.testing.assert_allclose(result.distances, by_hand, rtol=1e-3)
    assert (result.rows["lower_bound"] <= by_hand * (1 + 1e-5)).all()
    assert (result.rows["lower_bound"] >= by_hand * 0.999).all()


def test_rows_of_one_class_prove_nothing_past_their_own_values():
    frame = pd.DataFrame(np.random.default_rng(0).random((400, 2)), columns=["a", "b"])
    labels = (frame["a"] > 0.5).astype(int)
    stump, rows = DecisionTreeClassifier(max_depth=1).fit(frame, labels), frame[labels == 1][:40]
    result = run(stump, rows, None, labels)
    assert set(result.rows["status"]) == {"evaded"}
    minimum = (rows["a"] - stump.tree_.threshold[0]) / np.ptp(rows["a"])
    assert np.allclose(result.rows["l2"], minimum, atol=1e-5)
    assert (result.rows["lower_bound"] <= result.rows["l2"]).all()
    assert any("Without `reference`" in warning for warning in result.warnings)
    declared = run(stump, rows, None, labels, {"features": {"*": {"min": 0.6, "max": 1}}})
    assert set(declared.rows["status"][rows["a"] > 0.6]) == {"proven_robust"}


def test_a_category_of_very_many_levels_can_be_edited():
    random = np.random.default_rng(0)
    codes = random.integers(0, 1_200, 12_000)
    frame = pd.DataFrame(
        {"shop": pd.Categorical([f"m{c}" for c in codes]), "amount": random.random(12_000)}
    )
    labels = ((frame["amount"] > 0.5) & (codes % 10 != 0)).astype(int)
    # By default XGBoost splits off one level at a time, which is too few for ten trees.
    model = XGBClassifier(n_estimators=10, max_depth=3, enable_categorical=True)
    model.set_params(max_cat_to_onehot=4).fit(frame, labels)
    rows = frame[(labels == 1) & (model.predict(frame) == 1)][:5]
    every_shop = pd.DataFrame({"shop": frame["shop"].unique()})
    for amount in rows["amount"]:
        assert not model.predict(every_shop.assign(amount=amount)).all()
    assert run(model, rows, frame, labels, ONLY_CATEGORY).rows["success"].all()


@pytest.mark.parametrize("stored_as", ["category", str])
def test_a_level_that_only_the_model_knows_can_be_chosen(stored_as):
    random = np.random.default_rng(0)
    channel = pd.Categorical(random.choice(["web", "shop", "staff"], 900))
    frame = pd.DataFrame({"channel": channel, "amount": random.random(900)})
    labels = ((frame["amount"] > 0.5) & (frame["channel"] != "staff")).astype(int)
    model = XGBClassifier(n_estimators=10, max_depth=3, enable_categorical=True).fit(frame, labels)
    seen = frame[channel != "staff"].astype({"channel": str}).astype({"channel": stored_as})
    result = run(model, seen[labels[seen.index] == 1][:5], seen, labels, ONLY_CATEGORY)
    assert result.adversarial["channel"].tolist() == ["staff"] * 5


@pytest.mark.parametrize("estimator", [XGBClassifier(n_estimators=10), LogisticRegression()])
def test_rules_and_formulas_hold_on_columns_that_the_model_does_not_read(estimator):
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 100, (900, 2)), columns=["a", "b"])
    frame = frame.assign(total=frame["a"] + frame["b"], cap=frame["a"] + 30).query("total <= 100")
    labels = (frame["a"] > 40).astype(int)
    model = estimator.fit(frame[["a", "b"]], labels)
    features = {"total": {"formula": "a + b", "max": 100}, "cap": {"mutable": False}}
    result = run(
        model, frame[:40], frame, labels, {"features": features, "rules": ["a <= cap"]}, "whittle"
    )
    assert result.adversarial.eval("total == a + b <= 100 and a <= cap").all()
    reachable = frame["cap"][:40] > 42
    assert result.rows["success"][reachable & result.attacked].all()
    assert not result.rows["success"][frame["cap"][:40] < 39].any()
