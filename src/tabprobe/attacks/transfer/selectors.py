"""Which columns the gradient attack may move, and from which round on."""

import numpy as np

from tabprobe.attacks.transfer.surrogates import surrogate_trees
from tabprobe.base.errors import require_known
from tabprobe.base.presets import preset
from tabprobe.models.explain import Explainer
from tabprobe.models.model import Model
from tabprobe.models.preprocessor import correlations
from tabprobe.models.training.targets import Trainer
from tabprobe.oracle.problem import Problem

SELECTORS = ("random", "gb", "lgb", "xgb", "rf")
EXPLAINED_ROWS = 500
NEVER = np.iinfo(np.int32).max


def as_selector(name: str) -> Trainer | None:
    """The model whose importances rank the columns, or None for a random order."""
    require_known(name, SELECTORS, "selector")
    return None if name == "random" else Trainer.of(preset("model", name))


class Selector:
    """Adds columns round by round, in the order of a ranking.

    Args:
        problem: Gives the attacker's rows.
        ranker: The model whose SHAP values rank the columns, or None for a random order.
        k: How many columns of the ranking each round takes.
        n: How many of the most correlated columns join with each.
        limit: The most columns in all.
    """

    def __init__(self, problem: Problem, ranker: Trainer | None, k: int, n: int, limit: int):
        self.k, self.n, self.limit = k, n, limit
        strength = correlations(problem.schema, problem.attacker_rows)
        self.neighbours = np.argsort(-strength, axis=1, kind="stable")
        self.ranking, self.training_seconds = None, 0.0
        if ranker:
            model, self.training_seconds = surrogate_trees(problem, ranker)
            self.ranking = _by_importance(problem, model)

    def rounds(self, movable: np.ndarray, seed: int) -> np.ndarray:
        """For one row, the round in which each column joins."""
        ranking = self.ranking
        if ranking is None:
            ranking = np.random.default_rng(seed).permutation(len(movable))
        joins = np.full(len(movable), NEVER)
        waiting = movable.copy()
        taken = leaders = 0
        for leader in ranking:
            if taken >= self.limit:
                break
            if waiting[leader]:
                waiting[leader] = False
                near = self.neighbours[leader]
                chosen = [leader, *near[waiting[near]][: self.n]][: self.limit - taken]
                joins[chosen], waiting[chosen] = leaders // self.k, False
                taken, leaders = taken + len(chosen), leaders + 1
        return joins


def _by_importance(problem: Problem, model: Model) -> np.ndarray:
    rows = problem.attacker_rows[:: len(problem.attacker_rows) // EXPLAINED_ROWS + 1]
    explainers = [Explainer.of(model, label, rows) for label in range(len(model.classes))]
    importance = sum(np.abs(explain(model, rows)).mean(axis=0) for explain in explainers)
    return np.argsort(-importance, kind="stable")
