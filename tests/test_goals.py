"""Own decisions, bands and regressors, each judged by the user's own object."""

import itertools
from functools import cache

import lightgbm
import numpy as np
import pandas as pd
import pytest
import torch
import xgboost
from sklearn import ensemble, linear_model
from sklearn.calibration import CalibratedClassifierCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeRegressor

import tabprobe
from tabprobe import InputError
from tabprobe.data.labelled import Labelled
from tabprobe.inputs import Inputs
from tabprobe.models.training.export import save_model
from tabprobe.schema.bands import band_of, bands_from

RANDOM = np.random.default_rng(0)
X = pd.DataFrame(RANDOM.integers(0, 10, (600, 3)), columns=list("abc"))
GRID = pd.DataFrame(itertools.product(range(10), repeat=3), columns=list("abc"))
PRICE = 100 + 30 * X["a"] + 2 * X["b"] ** 2 + RANDOM.normal(0, 5, len(X))
BAD = (X["a"] + X["b"] / 2 + RANDOM.normal(0, 2, len(X)) > 7).astype(int)
BANDS = {"approve": 0.2, "review": 0.5, "decline": 1}
GOALS = {
    "above": ({"above": 350}, lambda old, new: (old <= 350) & (new > 350)),
    "below": ({"below": 200}, lambda old, new: (old >= 200) & (new < 200)),
    "share": ({"change": "30%"}, lambda old, new: abs(new - old) >= 0.3 * abs(old)),
    "amount": ({"change": 70}, lambda old, new: abs(new - old) >= 70),
}


def boosted(kind=lightgbm.LGBMClassifier, **options):
    return kind(n_estimators=15, learning_rate=0.3, num_leaves=6, verbose=-1, n_jobs=1, **options)


def linear_module(weights, bias):
    module = torch.nn.Linear(3, 1)
    module.weight.data, module.bias.data = torch.tensor([weights]), torch.tensor([bias])
    return module.eval()


def outputs(module, rows):
    return module(torch.tensor(rows.to_numpy(np.float32))).detach().numpy().ravel()


REGRESSORS = {
    "xgb": ("tree", lambda: xgboost.XGBRegressor(n_estimators=10, max_depth=3)),
    "xgb_gamma": ("tree", lambda: xgboost.XGBRegressor(n_estimators=10, objective="reg:gamma")),
    "lgb": ("tree", lambda: boosted(lightgbm.LGBMRegressor)),
    "lgb_poisson": ("tree", lambda: boosted(lightgbm.LGBMRegressor, objective="poisson")),
    "forest": ("tree", lambda: ensemble.RandomForestRegressor(5, max_depth=4, random_state=0)),
    "gb": ("tree", lambda: ensemble.GradientBoostingRegressor(n_estimators=20, learning_rate=0.3)),
    "hist": ("tree", lambda: ensemble.HistGradientBoostingRegressor(loss="gamma", max_iter=20)),
    "tree": ("tree", lambda: DecisionTreeRegressor(max_depth=4)),
    "ridge": ("scorecard", lambda: make_pipeline(StandardScaler(), linear_model.Ridge())),
    "glm": ("scorecard", lambda: make_pipeline(StandardScaler(), linear_model.PoissonRegressor())),
    "neighbours": ("own predict", lambda: KNeighborsRegressor(1, algorithm="kd_tree")),
}
CLASSIFIERS = {
    "isotonic": (
        "tree",
        lambda: CalibratedClassifierCV(boosted(), method="isotonic", ensemble=False),
    ),
    "sigmoid": ("tree", lambda: CalibratedClassifierCV(boosted(), cv=2, ensemble=False)),
    "xgb": ("tree", lambda: xgboost.XGBClassifier(n_estimators=10, max_depth=3)),
    "forest": ("tree", lambda: ensemble.RandomForestClassifier(10, random_state=0)),
    "logistic": ("scorecard", linear_model.LogisticRegression),
    "folds": (
        "own predict",
        lambda: CalibratedClassifierCV(linear_model.LogisticRegression(), cv=2),
    ),
}


@cache
def regressor(kind):
    return REGRESSORS[kind][1]().fit(X, PRICE)


@cache
def classifier(kind):
    return CLASSIFIERS[kind][1]().fit(X, BAD)


def run(model, rows=8, **options):
    defaults = {"reference": X, "detectors": [], "budget": 300, "norm": "l1"}
    return tabprobe.evaluate(model, X[:rows], **defaults | options)


def smallest(result, meets):
    """Each row's least L1 distance to a row of the grid that `meets` allows for it."""
    sizes = np.abs(GRID.to_numpy() - result.original.to_numpy()[:, None]).sum(axis=2) / 9
    return np.where(meets, sizes, np.inf).min(axis=1)


def assert_meets_goal(result, predict, goal, exact=False):
    meets = GOALS[goal][1]
    old, new = (np.asarray(predict(rows), float) for rows in (result.original, result.adversarial))
    assert (meets(old, new) == result.rows["success"]).all()
    least = smallest(result, meets(old[:, None], np.asarray(predict(GRID), float)))
    assert (np.isfinite(least) == result.rows["success"]).all()
    assert result.rows["success"].any()
    np.testing.assert_allclose(result.rows["score"], old, rtol=1e-6)
    evaded = result.rows["success"].to_numpy()
    np.testing.assert_allclose(result.rows["adversarial_score"][evaded], new[evaded], rtol=1e-6)
    if exact:
        np.testing.assert_allclose(result.distances, least)
        assert result.rows["proven"][result.attacked].all()


@pytest.mark.parametrize(("kind", "goal"), list(zip(REGRESSORS, itertools.cycle(GOALS))))
def test_a_regressor_meets_its_goal(kind, goal):
    route = REGRESSORS[kind][0]
    attack = "exact" if route == "tree" else "whittle"
    result = run(regressor(kind), y=PRICE[:8], goal=GOALS[goal][0], attack=attack)
    assert route in result.model.route
    assert_meets_goal(result, regressor(kind).predict, goal, exact=attack == "exact")
    assert "model/accuracy" not in result.metrics
    assert result.metrics["model/r2"] > 0.5


@pytest.mark.parametrize("goal", GOALS)
def test_functions_and_modules_meet_a_goal(goal):
    module = linear_module([30.5, 9.25, 0.0], 100.1)

    def predict(rows):
        return outputs(module, rows)

    for model, route in ((module, "torch"), (predict, "own predict")):
        result = run(model, goal=GOALS[goal][0])
        assert route in result.model.route
        assert_meets_goal(result, predict, goal)


@pytest.mark.parametrize("kind", ["xgb", "lgb", "forest", "ridge", "torch", "catboost"])
def test_a_regressor_is_audited_from_its_file(kind, tmp_path):
    if kind == "torch":
        module, batch = linear_module([30.5, 9.25, 0.0], 100.1), {0: torch.export.Dim.DYNAMIC}
        program = torch.export.export(module, (torch.zeros(2, 3),), dynamic_shapes=(batch,))
        torch.export.save(program, path := tmp_path / "model.pt2")
        predict = lambda rows: outputs(module, rows)  # noqa: E731
    else:
        if kind == "catboost":
            catboost = pytest.importorskip("catboost")
            model = catboost.CatBoostRegressor(20, verbose=0, allow_writing_files=False).fit(
                X, PRICE
            )
        else:
            model = regressor(kind)
        path, predict = save_model(model, tmp_path), model.predict
    loaded = tabprobe.load_model(path, allow_pickle=kind == "torch")
    result = run(loaded, goal={"change": "30%"})
    assert not result.model.opaque
    assert_meets_goal(result, predict, "share")
    for labels in (None, PRICE[:8], PRICE[:8].round()):
        with pytest.raises(InputError, match="`goal`"):
            run(loaded, y=labels)


@pytest.mark.parametrize("kind", CLASSIFIERS)
@pytest.mark.parametrize(
    ("source", "target"), [("decline", "approve"), (None, "review"), (None, None)]
)
def test_bands_divide_the_probability(kind, source, target):
    model, route = classifier(kind), CLASSIFIERS[kind][0]

    def band(rows):
        score = model.predict_proba(rows)[:, 1]
        return np.select([score <= 0.2, score <= 0.5], ["approve", "review"], "decline")

    attack = "exact" if route == "tree" else "whittle"
    result = run(model, 6, y=BAD[:6], bands=BANDS, source=source, target=target, attack=attack)
    assert route in result.model.route
    old, rows = band(result.original), result.rows
    in_scope = (old == source if source else True) & (old != target)
    assert (rows["label"] == old).all()
    assert (rows["status"] == np.where(in_scope, "evaded", "out_of_scope")).all()
    assert (rows["adversarial_label"][in_scope] == band(result.adversarial)[in_scope]).all()
    meets = (band(GRID) == target if target else True) & (band(GRID) != old[:, None])
    if attack == "exact":
        np.testing.assert_allclose(result.distances[in_scope], smallest(result, meets)[in_scope])
    assert not target or set(rows["adversarial_label"].dropna()) == {target}


@pytest.mark.parametrize("attack", ["cw", "hsj", "auto"])
def test_bands_of_a_logit_and_of_any_other_score(attack):
    module = linear_module([0.8, 0.3, 0.0], -5.05)
    options = {"attack": attack, "norm": "l2", "target": "mid", "budget": 1_000}
    for bands, low, high in (((0.2, 0.8, 1), -np.log(4), np.log(4)), ((-1, 1, np.inf), -1, 1)):
        result = run(
            module, 4, bands=dict(zip(["low", "mid", "high"], bands, strict=True)), **options
        )
        logits = outputs(module, result.adversarial)
        assert result.rows["success"].any()
        assert ((low < logits) & (logits <= high)).all()


@pytest.mark.parametrize("kind", ["object", "labels", "probability"])
def test_without_labels_every_decision_is_attacked(kind):
    fitted = classifier("xgb")
    model = {
        "object": fitted,
        "labels": lambda rows: np.where(fitted.predict(rows), "no", "yes"),
        "probability": lambda rows: fitted.predict_proba(rows)[:, 1],
    }[kind]
    assert (fitted.predict(X[:40]) != BAD[:40]).any()
    for reference in (X, (X, None), None):
        result = run(model, 40, reference=reference, budget=60)
        assert (fitted.predict(result.adversarial) != fitted.predict(X[:40])).all()
        assert result.robust_accuracy(0) == pytest.approx(1)
        assert not any("accuracy" in name for name in result.metrics)


def test_source_limits_the_attack_and_the_share():
    fitted = classifier("xgb")
    result = run(fitted, 40, y=BAD[:40], reference=(X, BAD), source=1)
    right = (fitted.predict(X[:40]) == 1) & (BAD[:40] == 1)
    assert (result.rows["success"] == right).all()
    assert set(result.rows["status"][BAD[:40] == 0]) == {"out_of_scope"}
    assert result.robust_accuracy(0) == pytest.approx(right.sum() / BAD[:40].sum())


def test_a_score_on_an_edge_is_in_the_lower_band_but_a_change_may_be_exact():
    tree = DecisionTreeRegressor().fit(X, 10.0 * X["a"])
    for options, reach in (({"goal": {"above": 70}}, 8), ({"bands": {"l": 70, "h": 90}}, 8)):
        result = run(tree, attack="exact", **options)
        assert (result.adversarial["a"][X["a"][:8] < reach] == reach).all()
    result = run(tree, attack="exact", goal=20)
    assert (abs(result.adversarial["a"] - X["a"][:8]) == 2).all()


@pytest.mark.parametrize("defense", ["reject", "region"])
def test_detectors_and_defences_follow_each_row_s_own_goal(defense):
    model = regressor("lgb")
    result = run(model, 4, goal=GOALS["share"][0], defense=defense, detectors=["iforest", "shap"])
    evaded = result.rows["success"].to_numpy()
    assert evaded.any()
    assert np.isfinite(result.metrics["iforest/roc_auc"])
    old, new = (model.predict(rows[evaded]) for rows in (result.original, result.adversarial))
    assert (abs(new - old) >= (0.3 if defense == "reject" else 0.2) * old).all()


@pytest.mark.parametrize(
    ("model", "options"),
    [
        (lambda: regressor("xgb_gamma"), {"goal": {"change": "30%"}}),
        (lambda: regressor("glm"), {"goal": {"below": 150, "above": 400}}),
        (lambda: classifier("isotonic"), {"bands": BANDS}),
        (lambda: classifier("forest"), {}),
    ],
)
def test_the_ways_hold_just_where_the_criterion_is_met(model, options):
    bands = bands_from(options.get("bands"), options.get("goal"))
    inputs = Inputs(Labelled(X[:20], None), Labelled(X, None), bands=bands)
    wrapped = inputs.wrap_model(model())
    problem = inputs.build_problem(wrapped, None, "l2", 10, None)
    scores = wrapped.backend.scores(GRID.to_numpy(float), 1)
    own = wrapped.classifier.single_scores(GRID)
    for row, edges in enumerate(problem.criterion.edges):
        holds = np.zeros(len(GRID), bool)
        for way in problem.ways(row):
            holds |= np.all([scores @ weights + offset >= 0 for weights, offset in way], axis=0)
        answers = band_of(own, edges) if bands else wrapped.predict(GRID)
        assert (holds == problem.criterion.goals[row, answers]).all()


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("regressor", {}, "regressor.*`goal`"),
        ("function", {}, "`goal`"),
        ("function", {"y": PRICE[:8]}, "`goal`"),
        ("regressor", {"goal": {"abov": 1}}, "did you mean 'above'"),
        ("regressor", {"goal": {"change": "-3%"}}, "above 0"),
        ("regressor", {"goal": {"above": "high"}}, "must be a number"),
        ("regressor", {"goal": 5, "bands": BANDS}, "not both"),
        ("regressor", {"bands": BANDS}, "ends at 1"),
        ("regressor", {"goal": 5, "attack": "transfer"}, "Transfer attack needs"),
        ("regressor", {"goal": 5, "defense": "distillation"}, "needs a network"),
        ("classifier", {"goal": 5}, "is for a regressor"),
        ("classifier", {"bands": {"low": 20, "high": 100}}, "between 0 and 1"),
        ("classifier", {"bands": {"low": 0.5}}, "two or more"),
        ("classifier", {"bands": BANDS, "threshold": 0.3}, "do not go with"),
        ("classifier", {"bands": BANDS, "source": "declined"}, "band 'declined'; did you mean"),
        ("classifier", {"source": 1, "target": 1}, "both 1"),
        ("classifier", {"defense": "adv_training"}, "needs labels"),
    ],
)
def test_mistakes_are_named(model, options, message):
    models = {"regressor": regressor("lgb"), "classifier": classifier("xgb")}
    with pytest.raises(InputError, match=message):
        run(models.get(model, lambda rows: regressor("lgb").predict(rows)), **options)


@pytest.mark.parametrize("attack", ["hsj", "transfer"])
def test_other_attacks_reach_a_band_of_a_function(attack):
    def score(rows):
        return 300 + 40 * rows["a"] + 5 * rows["b"]

    bands = {"poor": 450, "fair": 600, "good": 850}
    result = run(score, attack=attack, norm="l2", bands=bands, target="good", budget=500)
    evaded = result.rows["success"].to_numpy()
    assert evaded.any()
    assert (score(result.adversarial[evaded]) > 600).all()


def test_a_saved_guard_keeps_its_bands(tmp_path):
    model = classifier("xgb")
    result = run(model, 2, bands=BANDS, defense="reject", detectors=["iforest"], budget=20)
    result.model.save(tmp_path / "guard.npz", X[:50].to_numpy(float))
    scored = tabprobe.load_guard(tmp_path / "guard.npz", model).score(X)
    expected = pd.cut(model.predict_proba(X)[:, 1], [0, 0.2, 0.5, 1], labels=list(BANDS))
    assert scored["label"].tolist() == expected.tolist()


def test_whole_predictions_are_not_taken_for_classes():
    for labels in (None, PRICE[:60].round()):
        with pytest.raises(InputError, match="`goal`"):
            run(lambda rows: 100 + 31 * rows["a"] + rows["b"], 60, y=labels)
