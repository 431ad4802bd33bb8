"""Boosted trees that imitate a model, so that explaining it takes no further queries."""

from dataclasses import dataclass

import numpy as np

from tabprobe.models.backends.trees.folding import plain_forest
from tabprobe.models.backends.trees.forest import Forest
from tabprobe.models.backends.trees.libraries import read_ensemble
from tabprobe.models.backends.trees.shapley import shap_values
from tabprobe.models.preprocessor import Preprocessor
from tabprobe.schema.schema import Schema

TREES = 100
# On wide tables, all the classes of a model share this many cells of training rows.
MAX_CELLS, MIN_ROWS = 2**23, 500
SETTINGS = {
    "objective": "cross_entropy",
    "learning_rate": 0.15,
    "num_leaves": 16,
    "min_data_in_leaf": 5,
    "lambda_l2": 0.1,
    "max_bin": 127,
    "deterministic": True,
    "force_col_wise": True,
    "num_threads": 1,
    "verbosity": -1,
}


@dataclass(frozen=True)
class Agreement:
    """How often surrogates give the model's own label to rows that they were not fitted on.

    Args:
        rows: How many such rows there were.
        overall: The share of all of them.
        least: The share in the model's class for which it is lowest.
        subject: What they agree on, in words.
    """

    rows: int
    overall: float
    least: float
    subject: str = "the label"

    @classmethod
    def of(cls, guessed: np.ndarray, labels: np.ndarray) -> Agreement:
        """From the classes that the surrogates `guessed`, and the model's `labels`."""
        agrees = guessed == labels
        least = min(agrees[labels == label].mean() for label in np.unique(labels))
        return cls(len(labels), float(agrees.mean()), float(least))


@dataclass(frozen=True)
class Surrogate:
    """The log-odds of one class, or of the rank of a model's one score, as learned from answers.

    Args:
        preprocessor: Turns encoded rows into the trees' inputs.
        forest: The trees, on the engine.
        sign: -1 where the trees were fitted for the other of two classes.
        agreement: That of all the classes' surrogates together, once it is measured.
    """

    preprocessor: Preprocessor
    forest: Forest
    sign: float = 1.0
    agreement: Agreement | None = None

    def margins(self, rows: np.ndarray, n_jobs: int = -1) -> np.ndarray:
        """The log-odds of the class, for each encoded row."""
        return self.sign * self.forest.scores(_inputs(self.preprocessor, rows), n_jobs)[:, 1]

    def shap_values(self, rows: np.ndarray, n_jobs: int = -1) -> np.ndarray:
        """Each column's share of `margins`. The levels of a column count together."""
        mix, values = np.array([0.0, self.sign]), np.zeros(rows.shape)
        shares = shap_values(self.forest, _inputs(self.preprocessor, rows), mix, n_jobs)
        np.add.at(values.T, self.preprocessor.column, shares.T)
        return values


def fit_surrogates(schema: Schema, rows: np.ndarray, shares: np.ndarray) -> list[Surrogate]:
    """A surrogate for each column of `shares`.

    Args:
        schema: The model's columns.
        rows: Encoded rows, in random order.
        shares: The model's probability of each class for each row, or any other numbers
            from 0 to 1. Two columns must add up to 1.
    """
    import lightgbm

    preprocessor = _preprocessor(schema, rows)
    targets = shares.T[1:] if shares.shape[1] == 2 else shares.T
    count = max(MIN_ROWS, MAX_CELLS // (len(preprocessor.column) * len(targets)))
    inputs, forests = _inputs(preprocessor, rows[:count]), []
    for target in targets:
        booster = lightgbm.train(SETTINGS, lightgbm.Dataset(inputs, target[:count].copy()), TREES)
        forests.append(plain_forest(read_ensemble(booster), inputs.shape[1]))
    first = [Surrogate(preprocessor, forests[0], sign=-1.0)] if shares.shape[1] == 2 else []
    return first + [Surrogate(preprocessor, forest) for forest in forests]


def _preprocessor(schema: Schema, rows: np.ndarray) -> Preprocessor:
    """Only the columns that the model reads can explain it."""
    whole = Preprocessor.fit(schema, rows)
    read = whole.column < len(schema.inputs)
    return Preprocessor(whole.column[read], whole.level[read], whole.mean[read], whole.scale[read])


def _inputs(preprocessor: Preprocessor, rows: np.ndarray) -> np.ndarray:
    """A blank stays blank, since trees can learn what it means to the model."""
    return np.where(np.isnan(rows[:, preprocessor.column]), np.nan, preprocessor(rows)).astype(
        float
    )
