"""The attacker's own models, fitted on the attacker's rows and never on the target's answers."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tabprobe.base.clock import working_seconds
from tabprobe.base.presets import preset
from tabprobe.data.balance import oversampled
from tabprobe.models.compile import compile_model
from tabprobe.models.loading.adapters import adapt
from tabprobe.models.model import Model
from tabprobe.models.training.targets import Trainer
from tabprobe.oracle.problem import Problem

if TYPE_CHECKING:
    from tabprobe.models.backends.torch.network import Network


def _fitted[T](
    problem: Problem, name: str, settings: object, fit: Callable[[np.ndarray, np.ndarray], T]
) -> tuple[T, float]:
    """A fit and the seconds that it took, which count for the attacker even when it is reused."""

    def timed() -> tuple[T, float]:
        started = working_seconds()
        balanced = oversampled(problem.attacker_labels, problem.seed)
        fitted = fit(problem.attacker_rows[balanced], problem.attacker_labels[balanced])
        return fitted, working_seconds() - started

    key = (settings, problem.schema, problem.attacker_rows, problem.attacker_labels, problem.seed)
    return problem.store.get(f"surrogates/{name}", key, timed)


def network_settings(overrides: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of conf/model/surrogate.yaml, with some of them changed."""
    return {**Trainer.of(preset("model", "surrogate")).params, **overrides}


def surrogate_network(problem: Problem, settings: Mapping[str, Any]) -> tuple[Network, float]:
    """The attacker's network with these `network_settings`, and the seconds that it took."""
    from tabprobe.models.training.neural import Recipe
    from tabprobe.models.training.neural_classifier import network_parts, rebuilt_network

    recipe, schema, classes = Recipe(**settings), problem.schema, len(problem.model.classes)

    def fit(rows: np.ndarray, labels: np.ndarray) -> dict[str, Any]:
        return network_parts(recipe.fit(schema, rows, labels, classes, problem.seed))

    parts, seconds = _fitted(problem, "network", (recipe, classes), fit)
    return rebuilt_network(recipe, schema, classes, **parts), seconds


def surrogate_trees(problem: Problem, trainer: Trainer) -> tuple[Model, float]:
    """A tree ensemble on the engine, whose classes are positions, and the seconds that it took."""
    trainer, schema = replace(trainer, seed=problem.seed), problem.schema

    def fit(rows: np.ndarray, labels: np.ndarray) -> Any:
        return trainer.fit(schema.decode(rows), pd.Series(labels), problem.model.n_jobs)

    sample = problem.attacker_rows[:200]
    classes = np.unique(problem.attacker_labels).tolist()
    estimator, seconds = _fitted(problem, "trees", trainer, fit)
    classifier = adapt(estimator, schema.decode(sample), classes)
    return compile_model(classifier, schema, sample, problem.model.n_jobs), seconds


def usual_margin(scores: np.ndarray) -> float:
    """The median gap between the top two classes. Margins are multiples of it."""
    second, first = np.sort(scores, axis=1)[:, -2:].T
    return max(float(np.median(first - second)), 1e-9)
