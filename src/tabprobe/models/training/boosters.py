"""The settings with which a booster was trained, read from the fitted model or its file.

Early stopping needs rows that a new fit lacks, so the rounds at which it stopped take its place.
"""

import copy
import json
from typing import Any

import numpy as np

from tabprobe.models.inspection.categories import marked_as_categories
from tabprobe.models.inspection.inputs import is_instance
from tabprobe.models.loading.xgboost_models import missing_value, objective

# Settings are dropped by how their names begin. Those of a file may name other files to read or
# write, and other machines to train with.
LIGHTGBM_STOPPING = ("early_stopping", "n_iter_no_change")
LIGHTGBM_PLACES = (
    *("valid", "forced", "fs", "parser_config", "output", "input_model"),
    *("machine", "num_machine", "mlist", "workers", "nodes", "tree_learner"),
)
CATBOOST_STOPPING = ("use_best_model", "early_stopping_rounds", "od_type", "od_wait", "od_pval")
CATBOOST_ROUNDS = ("n_estimators", "num_boost_round", "num_trees")
CATBOOST_LOGGING = ("verbose", "silent", "verbose_eval", "metric_period")
CATBOOST_PLACES = (
    *("train_dir", "save_snapshot", "snapshot_file", "input_borders", "output_borders"),
    *("node_", "file_with_hosts"),
)
XGBOOST_SETTINGS = (
    *("eta", "max_depth", "min_child_weight", "gamma", "lambda", "alpha", "subsample"),
    *("colsample_bytree", "max_leaves", "grow_policy", "monotone_constraints"),
)
XGBOOST_ETA, XGBOOST_DEPTH = 0.3, 6


def is_estimator(model: Any) -> bool:
    """Whether it is an estimator of XGBoost, LightGBM or CatBoost."""
    kinds = ("xgboost", "XGBModel"), ("lightgbm", "LGBMModel"), ("catboost", "CatBoost")
    return any(is_instance(model, *kind) for kind in kinds)


def unfitted(model: Any) -> Any:
    """A new estimator with the settings of a fitted one for which `is_estimator` holds."""
    settings = copy.deepcopy(model.get_params())
    if is_instance(model, "xgboost", "XGBModel"):
        return type(model)(**settings | _xgboost_changes(model))
    if is_instance(model, "lightgbm", "LGBMModel"):
        rounds = {"n_estimators": model.best_iteration_} if model.best_iteration_ else {}
        return type(model)(**_without(settings, (*LIGHTGBM_STOPPING, *LIGHTGBM_PLACES)) | rounds)
    dropped = (*CATBOOST_STOPPING, *CATBOOST_ROUNDS, *CATBOOST_LOGGING, *CATBOOST_PLACES)
    changes = {
        "iterations": model.tree_count_,
        "learning_rate": model.learning_rate_,
        "cat_features": tuple(model.get_cat_feature_indices()) or None,
        "logging_level": "Silent",
        "allow_writing_files": False,
    }
    return type(model)(**_without(settings, dropped) | changes)


def trained_like_lightgbm(booster: Any, inputs: Any, outcomes: np.ndarray) -> Any:
    """A new Booster with the settings of `booster`, for these `inputs` and `outcomes`."""
    import lightgbm

    stored = lightgbm.Booster(model_str=booster.model_to_string())  # It ends at its best round.
    settings = _without(stored.params, (*LIGHTGBM_STOPPING, *LIGHTGBM_PLACES, "categorical_"))
    changes = {"num_iterations": stored.current_iteration(), "verbosity": -1}
    table = lightgbm.Dataset(inputs, outcomes, **lightgbm_categories(booster))
    return lightgbm.train(settings | changes, table)


def lightgbm_categories(booster: Any) -> dict[str, Any]:
    """The argument that names the columns which `booster` takes as categories, if there are any."""
    positions = marked_as_categories(booster)
    return {"categorical_feature": positions} if positions else {}


def trained_like_xgboost(booster: Any, inputs: Any, outcomes: np.ndarray) -> Any:
    """A new Booster with the settings of `booster`, for these `inputs` and `outcomes`."""
    import xgboost

    learner = json.loads(booster.save_config())["learner"]
    stated = learner["gradient_booster"].get("tree_train_param", {})
    of_loss = (own for own in learner["objective"].values() if isinstance(own, dict))
    settings = {
        **{name: stated[name] for name in XGBOOST_SETTINGS if name in stated},
        **{name: value for own in of_loss for name, value in own.items()},
        **_read_from_trees(booster),
        "objective": objective(booster),
        "booster": learner["gradient_booster"]["name"],
    }
    settings["eta"] = settings.pop("learning_rate", settings.get("eta", XGBOOST_ETA))
    missing = missing_value(booster)
    kinds = {"feature_names": booster.feature_names, "feature_types": booster.feature_types}
    table = xgboost.DMatrix(inputs, outcomes, missing=missing, enable_categorical=True, **kinds)
    fresh = xgboost.train(settings, table, _xgboost_rounds(booster))
    fresh.missing, fresh.missing_is_known = missing, True
    return fresh


def _xgboost_changes(model: Any) -> dict[str, Any]:
    booster = model.get_booster()
    changes: dict[str, Any] = {"early_stopping_rounds": None, "callbacks": None}
    if hasattr(booster, "best_iteration"):
        changes["n_estimators"] = _xgboost_rounds(booster)
    is_forest = any(
        is_instance(model, "xgboost", f"XGBRF{task}") for task in ("Classifier", "Regressor")
    )
    if model.n_estimators is None and not is_forest:
        # A model that was loaded from a file has no settings of its own.
        changes |= {"n_estimators": _xgboost_rounds(booster), **_read_from_trees(booster)}
        changes["enable_categorical"] = "c" in (booster.feature_types or ())
    return changes


def _xgboost_rounds(booster: Any) -> int:
    return int(getattr(booster, "best_iteration", booster.num_boosted_rounds() - 1)) + 1


def _read_from_trees(booster: Any) -> dict[str, Any]:
    """An XGBoost file holds no training settings, so a loaded model claims the library's defaults.

    Its depth and learning rate show in its trees.
    """
    config = json.loads(booster.save_config())["learner"]["gradient_booster"]
    stated = config.get("tree_train_param")
    if config["name"] != "gbtree" or not stated:
        return {}
    claimed = float(stated["eta"]), int(stated["max_depth"])
    if not np.allclose(claimed, (XGBOOST_ETA, XGBOOST_DEPTH)):
        return {}
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    rates = np.concatenate([_learning_rates(tree) for tree in trees])
    rate = float(f"{np.median(rates):.2g}") if len(rates) else XGBOOST_ETA
    return {
        "learning_rate": rate if 0 < rate <= 1 else XGBOOST_ETA,
        "max_depth": max(1, *map(_depth, trees)),
    }


def _learning_rates(tree: dict[str, Any]) -> np.ndarray:
    """A node's gradient is the sum of its children's, and only leaves are scaled by the rate."""
    left, right = np.array(tree["left_children"]), np.array(tree["right_children"])
    cover = np.array(tree["sum_hessian"]) + 1
    own, as_leaf = cover * tree["base_weights"], cover * tree["split_conditions"]
    nodes = np.flatnonzero((left >= 0) & (left[left] < 0) & (left[right] < 0) & (own != 0))
    return np.asarray((as_leaf[left[nodes]] + as_leaf[right[nodes]]) / own[nodes])


def _depth(tree: dict[str, Any]) -> int:
    children = np.array([tree["left_children"], tree["right_children"]])
    level, depth = np.zeros(1, int), -1
    while len(level):
        below = children[:, level].ravel()
        level, depth = below[below >= 0], depth + 1
    return depth


def _without(settings: dict[str, Any], prefixes: tuple[str, ...]) -> dict[str, Any]:
    return {name: value for name, value in settings.items() if not name.startswith(prefixes)}
