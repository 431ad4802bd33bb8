"""scikit-learn's classic trees, read from their own arrays. treelite takes eight times as long."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from tabprobe.models.backends.probing import Unsupported
from tabprobe.models.backends.trees.ensemble import Ensemble
from tabprobe.models.inspection.classes import sklearn_name

SPLIT_BITSET, SPLIT_HASH = 1, 2  # Values of `Tree.split_kind`.


def from_forest(estimator: Any) -> Ensemble:
    """A random forest, extra trees or a single tree. A classifier's leaves hold shares of votes."""
    if estimator.n_outputs_ > 1:
        raise Unsupported("it predicts several targets")
    ensemble = _joined(getattr(estimator, "estimators_", [estimator]))
    values = ensemble.values
    if hasattr(estimator, "classes_"):
        values = values / np.where(ensemble.leaf, values.sum(axis=1), 1)[:, None]
    return replace(ensemble, values=values, averaged=True)


def from_boosting(estimator: Any) -> Ensemble:
    """A GradientBoostingClassifier or a GradientBoostingRegressor."""
    init = estimator.init_
    name = sklearn_name(init)
    is_constant = name == "DummyRegressor" or (
        name == "DummyClassifier" and init.strategy == "prior"
    )
    if init != "zero" and not is_constant:
        raise Unsupported(f"it starts from a {type(init).__name__}")
    base = estimator._raw_predict_init(np.zeros((1, estimator.n_features_in_)))[0].astype(float)
    ensemble = _joined(estimator.estimators_.ravel())
    first_output = np.arange(len(ensemble.roots)) % len(base)
    if len(getattr(estimator, "classes_", ())) == 2:
        # A margin of exactly zero goes to the second class.
        base, first_output = np.array([-np.finfo(float).tiny, base[0]]), first_output + 1
    return replace(
        ensemble,
        values=ensemble.values * estimator.learning_rate,
        missing_right=ensemble.leaf,
        base=base,
        first_output=first_output,
        log_odds=2.0 if estimator.loss == "exponential" else 1.0,
    )


def _joined(estimators: Sequence[Any]) -> Ensemble:
    trees = [estimator.tree_ for estimator in estimators]

    def joined(name: str) -> np.ndarray:
        return np.concatenate([getattr(tree, name) for tree in trees])

    sizes, left = np.array([tree.node_count for tree in trees]), joined("children_left")
    roots, leaf = np.cumsum(sizes) - sizes, left < 0
    offsets, values = np.repeat(roots, sizes), joined("value")[:, 0]
    category_tests = {
        int(root + node): (_get_left_codes(tree, int(node)), False)
        for root, tree in zip(roots, trees, strict=True)
        for node in np.flatnonzero(
            np.isin(tree.split_kind, (SPLIT_BITSET, SPLIT_HASH)) & (tree.children_left >= 0)
        )
    }
    return Ensemble(
        roots=roots,
        first_output=np.zeros(len(trees), int),
        leaf=leaf,
        feature=np.where(leaf, 0, joined("feature")),
        threshold=np.where(leaf, 0.0, joined("threshold")),
        left=left + offsets,
        right=joined("children_right") + offsets,
        missing_right=(joined("missing_go_to_left") == 0) | leaf,
        values=np.where(leaf[:, None], values, 0.0),
        cover=joined("weighted_n_node_samples"),
        base=np.zeros(values.shape[1]),
        category_tests=category_tests,
    )


def _get_left_codes(tree: Any, node: int) -> np.ndarray:
    """Return the category codes that go left at the categorical split `node` of `tree`."""
    codes = np.arange(tree._n_categories[tree.feature[node]], dtype=np.uint32)
    words = tree._left_cat_bitset[node]
    if tree.split_kind[node] == SPLIT_BITSET:
        bits = words[codes // 32] >> (codes % 32)
    else:  # A random split is the low bit of the "lowbias32" hash, seeded with the first word.
        bits = codes ^ words[0]
        bits = (bits ^ (bits >> 16)) * np.uint32(0x7FEB352D)
        bits = (bits ^ (bits >> 15)) * np.uint32(0x846CA68B)
        bits ^= bits >> 16
    return codes[bits & 1 == 1]
