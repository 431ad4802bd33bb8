"""An isolation forest, fitted by scikit-learn and scored on the tree engine."""

from dataclasses import dataclass

import numpy as np

from tabprobe.base.settings import PositiveInt
from tabprobe.detectors.base import Detector
from tabprobe.models.backends.trees.folding import plain_forest
from tabprobe.models.backends.trees.forest import Forest
from tabprobe.models.backends.trees.libraries import read_ensemble
from tabprobe.models.model import Model
from tabprobe.models.preprocessor import Preprocessor


@dataclass(frozen=True, kw_only=True)
class IsolationForest(Detector):
    """Scores a row by how few random splits set it apart (Liu and others, 2008).

    Args:
        trees: The size of the forest.
    """

    trees: PositiveInt

    def fit(self, model: Model, rows: np.ndarray, label: int, seed: int) -> Isolation:
        from sklearn import ensemble

        preprocessor = Preprocessor.fit(model.schema, rows)
        forest = ensemble.IsolationForest(n_estimators=self.trees, random_state=seed)
        trees = read_ensemble(forest.fit(preprocessor(rows)))
        return Isolation(preprocessor, plain_forest(trees, len(preprocessor.column)))


@dataclass(frozen=True)
class Isolation:
    """A fitted isolation forest.

    Args:
        preprocessor: Makes the trees' inputs from encoded rows.
        forest: The trees, whose leaves hold their depths.
    """

    preprocessor: Preprocessor
    forest: Forest

    def __call__(self, model: Model, rows: np.ndarray) -> np.ndarray:
        """Minus the mean depth at which a row is isolated."""
        return -self.forest.scores(self.preprocessor(rows), model.n_jobs)[:, 0]
