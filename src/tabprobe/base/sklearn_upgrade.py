"""Upgrading estimators that were saved before scikit-learn 1.10, so that they predict as before."""

import inspect
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import FunctionType, ModuleType
from typing import Any

import numpy as np
import sklearn
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import InconsistentVersionWarning

from tabprobe.base.errors import InputError, listed

CURRENT_LAYOUT = (1, 10)
VERIFIED_VERSION = (1, 9)
TREE_CLASS = "sklearn.tree._tree.Tree"
TREE_ARGUMENT_COUNT = 4
LEGACY_NAMES = {
    "scipy._lib.array_api_compat.numpy._aliases.asarray": "numpy.asarray",
    "scipy.interpolate._bsplines.BSpline": f"{__name__}.StoredSpline",
    "sklearn.linear_model._passive_aggressive.PassiveAggressiveClassifier": (
        "sklearn.linear_model._stochastic_gradient.SGDClassifier"
    ),
    "sklearn.linear_model._passive_aggressive.PassiveAggressiveRegressor": (
        "sklearn.linear_model._stochastic_gradient.SGDRegressor"
    ),
}
"""The current dotted name for each one that an older file may store."""
CATEGORICAL_ATTRIBUTES = (
    *("is_categorical_", "_categorical_counts", "_categorical_encoder", "_preprocessor"),
)


class StoredTree:
    """The state of a Tree in an older node layout, until `upgrade_estimators` converts it."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.state = state


class StoredSpline:
    """Becomes a BSpline when its state is set, in the layout of any SciPy version."""

    def __setstate__(self, state: Any) -> None:
        from scipy.interpolate import BSpline

        if isinstance(state, dict):
            knots = state.get("_t", state.get("t"))
            coefficients = state.get("_c", state.get("c"))
            spline = BSpline.construct_fast(knots, coefficients, state["k"], state["extrapolate"])
            state = spline.__getstate__()
        self.__class__ = BSpline
        self.__setstate__(state)


class LegacyCalibratedFold:
    """One fold of a CalibratedClassifierCV that was fitted before scikit-learn 1.10.

    Its calibrators take the estimator's `decision_function`, or else its probabilities unchanged.
    The current class would pass them probabilities or their logits, and so predict differently.

    Args:
        fold: The stored `_CalibratedClassifier`.
    """

    def __init__(self, fold: Any) -> None:
        self.estimator = fold.estimator
        self.calibrators = fold.calibrators
        self.classes = fold.classes
        self.method = fold.method

    def predict_proba(self, inputs: Any) -> np.ndarray:
        """Return the calibrated probabilities of the rows in `inputs`."""
        from sklearn.calibration import _CalibratedClassifier

        response = _LegacyResponse(self.estimator, self.method)
        fold = _CalibratedClassifier(
            response, self.calibrators, classes=self.classes, method=self.method
        )
        return fold.predict_proba(inputs)


class _LegacyResponse(ClassifierMixin, BaseEstimator):
    """Exposes the calibrators' input as `decision_function`, which is passed on unchanged."""

    def __init__(self, estimator: Any, method: str) -> None:
        self.estimator = estimator
        self.method = method
        self.classes_ = estimator.classes_

    def decision_function(self, inputs: Any) -> np.ndarray:
        if hasattr(self.estimator, "decision_function"):
            return self.estimator.decision_function(inputs)
        probabilities = self.estimator.predict_proba(inputs)
        is_binary = probabilities.shape[1] == 2 and self.method != "temperature"
        return probabilities[:, 1] if is_binary else probabilities


def create_tree(*arguments: Any) -> Any:
    """Stand in for the Tree constructor when unpickling, for `arguments` of any version."""
    from sklearn.tree._tree import Tree

    return Tree(*arguments) if len(arguments) == TREE_ARGUMENT_COUNT else StoredTree()


@contextmanager
def track_saved_versions(known_versions: Iterable[str] = ()) -> Iterator[set[str]]:
    """Collect the other scikit-learn versions that saved what is loaded, and name them in errors.

    Args:
        known_versions: The versions that the file is already known to hold.
    """
    versions = set(known_versions) - {sklearn.__version__}
    show_warning = warnings.showwarning

    def record_version(message: Any, *arguments: Any) -> None:
        if not isinstance(message, InconsistentVersionWarning):
            show_warning(message, *arguments)
            return
        versions.add(message.original_sklearn_version)

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("always", InconsistentVersionWarning)
            warnings.showwarning = record_version  # type: ignore[assignment]
            yield versions
    except InputError:
        raise
    except Exception as error:
        if not versions:
            raise
        raise ValueError(
            f"it was saved with scikit-learn {listed(sorted(versions))}, and the installed "
            f"{sklearn.__version__} cannot read it. Fit it again, or export it to ONNX with the "
            f"version that saved it ({type(error).__name__}: {error})"
        ) from error
    for version in sorted(versions):
        if _parse_version(version) not in (VERIFIED_VERSION, CURRENT_LAYOUT):
            warnings.warn(
                f"The model was saved with scikit-learn {version}; check that it predicts the same "
                f"with the installed {sklearn.__version__}.",
                stacklevel=1,
            )


def upgrade_estimators(model: Any, versions: Iterable[str]) -> None:
    """Convert the objects in `model` to the current layout, in place.

    Args:
        model: What was loaded from a file.
        versions: The other scikit-learn versions that saved parts of it.
    """
    if all(_parse_version(version) >= CURRENT_LAYOUT for version in versions):
        return
    for part in list(iterate_objects(model)):
        class_names = {
            base.__name__ for base in type(part).__mro__ if base.__module__.startswith("sklearn.")
        }
        if "BaseEstimator" in class_names:
            _add_default_parameters(part)
        for class_name in class_names & UPGRADES.keys():
            UPGRADES[class_name](part)


def _parse_version(version: str) -> tuple[int, ...]:
    return tuple(int(part) if part.isdecimal() else 0 for part in version.split(".")[:2])


def iterate_objects(root: Any) -> Iterator[Any]:
    """Yield each instance that can be reached through attributes and containers, once."""
    pending = [root]
    visited: dict[int, Any] = {}
    while pending:
        item = pending.pop()
        if id(item) in visited or isinstance(item, type | ModuleType | FunctionType):
            continue
        visited[id(item)] = item
        if isinstance(item, dict):
            pending.extend(item.values())
        elif isinstance(item, list | tuple):
            pending.extend(item)
        elif isinstance(item, np.ndarray):
            pending.extend(item.flat if item.dtype == object else ())
        elif hasattr(item, "__dict__"):
            pending.extend(vars(item).values())
            yield item


def _add_default_parameters(estimator: Any) -> None:
    for name, parameter in inspect.signature(type(estimator)).parameters.items():
        if parameter.default is not parameter.empty and not hasattr(estimator, name):
            vars(estimator)[name] = parameter.default


def _upgrade_forest(forest: Any) -> None:
    for name in ("categorical_features", *CATEGORICAL_ATTRIBUTES):
        vars(forest).setdefault(name, None)


def _upgrade_decision_tree(estimator: Any) -> None:
    from sklearn.tree._tree import NODE_DTYPE, Tree

    _upgrade_forest(estimator)
    if not isinstance(stored := vars(estimator).get("tree_"), StoredTree):
        return
    stored_nodes = stored.state["nodes"]
    nodes = np.zeros(len(stored_nodes), NODE_DTYPE)
    nodes["split_kind"] = np.where(stored_nodes["left_child"] < 0, -1, 0)  # Leaf or numeric
    for name in stored_nodes.dtype.names:
        nodes[name] = stored_nodes[name]
    values = stored.state["values"]
    class_counts = np.ones(estimator.n_outputs_, np.intp)
    if hasattr(estimator, "classes_"):
        class_counts[:] = estimator.n_classes_
        totals = values.sum(axis=2, keepdims=True)
        if not np.allclose(totals, 1):  # Before 1.4, nodes held counts, not fractions.
            values = values / np.where(totals == 0, 1, totals)
    category_counts = np.full(estimator.n_features_in_, -1, np.intp)
    tree = Tree(estimator.n_features_in_, class_counts, estimator.n_outputs_, category_counts)
    tree.__setstate__(stored.state | {"nodes": nodes, "values": values})
    estimator.tree_ = tree


def _upgrade_calibrator(calibrator: Any) -> None:
    folds = vars(calibrator).get("calibrated_classifiers_", [])
    for index, fold in enumerate(folds):
        if hasattr(fold.estimator, "predict_proba") and not isinstance(fold, LegacyCalibratedFold):
            folds[index] = LegacyCalibratedFold(fold)


def _upgrade_logistic_regression(estimator: Any) -> None:
    """Express the removed `penalty` in the current parameters, which retraining clones."""
    penalty = vars(estimator).pop("penalty", "deprecated")
    if "l1_ratio" in vars(estimator) and penalty in ("l1", "l2", None):
        estimator.l1_ratio = float(penalty == "l1")
        if penalty is None:
            estimator.C = np.inf


def _upgrade_spline_transformer(transformer: Any) -> None:
    if hasattr(transformer, "bsplines_"):
        is_constant = [np.ptp(spline.t) == 0 for spline in transformer.bsplines_]
        vars(transformer).setdefault("_unique_knot_mask", np.array(is_constant))


def _upgrade_metadata_request(request: Any) -> None:
    arguments = [request.owner, request.method] if hasattr(request, "method") else [request.owner]
    for name, value in vars(type(request)(*arguments)).items():
        vars(request).setdefault(name, value)


UPGRADES = {
    "BaseDecisionTree": _upgrade_decision_tree,
    "BaseForest": _upgrade_forest,
    "CalibratedClassifierCV": _upgrade_calibrator,
    "LogisticRegression": _upgrade_logistic_regression,
    "SplineTransformer": _upgrade_spline_transformer,
    "MetadataRequest": _upgrade_metadata_request,
    "MethodMetadataRequest": _upgrade_metadata_request,
}
"""By the name of a scikit-learn class or base class."""
