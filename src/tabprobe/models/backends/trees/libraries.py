"""Reading each library's trees, with the quirks that decide its labels."""

import copy
import json
from dataclasses import replace
from typing import Any

import numpy as np
import treelite

from tabprobe.models.backends.probing import Unsupported
from tabprobe.models.backends.trees.ensemble import Ensemble
from tabprobe.models.backends.trees.from_catboost import from_catboost
from tabprobe.models.backends.trees.from_sklearn import from_boosting, from_forest
from tabprobe.models.backends.trees.from_treelite import from_treelite
from tabprobe.models.inspection.inputs import booster_of, library_of
from tabprobe.models.inspection.missing_markers import reads_zero_as_missing
from tabprobe.models.loading.xgboost_models import missing_value, xgboost_predict

# The largest margin whose float32 sigmoid still rounds to one half.
XGBOOST_CUT = 1.5 * 2.0**-24
# LightGBM reads any value this near zero as zero.
LIGHTGBM_ZERO = float(np.float32(1e-35))
XGBOOST_OBJECTIVES = (
    *("binary:logistic", "binary:logitraw", "reg:logistic"),
    *("multi:softprob", "multi:softmax"),
    *("reg:squarederror", "reg:squaredlogerror", "reg:absoluteerror", "reg:pseudohubererror"),
    *("reg:quantileerror", "reg:gamma", "reg:tweedie", "count:poisson"),
)
FORESTS = ("RandomForest", "ExtraTree", "DecisionTree")


def read_ensemble(estimator: Any) -> Ensemble:
    """The trees of a fitted estimator. Raises Unsupported if it has none that can be read."""
    library = library_of(estimator)
    readers = {
        "xgboost": _xgboost,
        "lightgbm": _lightgbm,
        "sklearn": _sklearn,
        "catboost": from_catboost,
    }
    if library not in readers:
        raise Unsupported(f"{type(estimator).__name__} is not a tree ensemble")
    try:
        return readers[library](estimator)
    except (treelite.TreeliteError, NotImplementedError, ValueError) as error:
        raise Unsupported(f"its trees could not be read ({str(error).splitlines()[0]})") from error


def library_scores(estimator: Any, inputs: Any) -> np.ndarray:
    """The sums of the trees as their own library gives them: margins, or a forest's votes."""
    library = library_of(estimator)
    if library == "xgboost":
        return xgboost_predict(estimator, inputs, margin=True)
    if library == "lightgbm":
        return estimator.predict(inputs, raw_score=True)
    if library == "catboost":
        return estimator.predict(inputs, prediction_type="RawFormulaVal")
    return (getattr(estimator, "decision_function", None) or estimator.predict_proba)(inputs)


def _xgboost(estimator: Any) -> Ensemble:
    booster = estimator
    if not np.isnan(missing := missing_value(estimator)):
        raise Unsupported(f"it reads {missing:g} as missing")
    if hasattr(estimator, "get_booster"):
        booster = estimator.get_booster()
        if hasattr(booster, "best_iteration"):  # The wrapper's predict stops there.
            booster = booster[: booster.best_iteration + 1]
    learner = json.loads(booster.save_config())["learner"]
    if learner["objective"]["name"] not in XGBOOST_OBJECTIVES:
        raise Unsupported(f"its objective is {learner['objective']['name']}")
    if learner["gradient_booster"]["name"] != "gbtree":
        raise Unsupported(f"its booster is {learner['gradient_booster']['name']}")
    if "c" in (booster.feature_types or ()):
        # treelite refuses a model that recodes categories, so the recoding is done outside it.
        document = json.loads(booster.save_raw("json"))
        document["learner"]["gradient_booster"]["model"].pop("cats", {})
        model = treelite.frontend.from_xgboost_json(json.dumps(document))
    else:
        model = treelite.frontend.from_xgboost(booster)
    raw = learner["objective"]["name"] == "binary:logitraw"
    # XGBClassifier cuts whatever its booster gives at one half, even a raw margin.
    is_classifier = hasattr(estimator, "classes_")
    ensemble = from_treelite(model, 0.5 * is_classifier if raw else XGBOOST_CUT, raw)
    if raw and is_classifier:  # Its predict_proba applies the sigmoid that the booster leaves out.
        ensemble = replace(ensemble, log_odds=1.0)
    return replace(ensemble, float32_sums=True, absent_is_missing=True)


def _lightgbm(estimator: Any) -> Ensemble:
    booster = booster_of(estimator)
    text = booster.model_to_string(num_iteration=1)
    if reads_zero_as_missing(booster) or "is_linear=1" in text or "\naverage_output" in text:
        raise Unsupported("it uses zero_as_missing, linear trees or averaging")
    ensemble = from_treelite(treelite.frontend.from_lightgbm(booster), 0.0)
    cuts = ensemble.threshold
    cuts[(cuts >= 0) & (cuts < LIGHTGBM_ZERO)] = LIGHTGBM_ZERO
    cuts[(cuts < 0) & (cuts >= -LIGHTGBM_ZERO)] = np.nextafter(-LIGHTGBM_ZERO, -1)
    return replace(ensemble, float32_inputs=False)


def _sklearn(estimator: Any) -> Ensemble:
    kind = type(estimator).__name__
    if kind.startswith(FORESTS):
        return from_forest(estimator)
    if kind.startswith("GradientBoosting"):
        return from_boosting(estimator)
    if not kind.startswith(("HistGradient", "Isolation")):
        raise Unsupported(f"{kind} is not a tree ensemble")
    histogram = kind.startswith("Hist")
    if histogram and estimator.is_categorical_ is not None:
        estimator = copy.copy(estimator)  # Its own encoder is folded in like a Pipeline's.
        estimator._preprocessor = None
    ensemble = from_treelite(treelite.sklearn.import_model(estimator), 0.0)
    return replace(ensemble, float32_inputs=not histogram)
