"""Telling a model that hardening made robust from one that it only ruined.

Within a large radius, rows of different classes overlap. Training on them then teaches nothing, and
the model ends up no better than guessing. Rows that are kept out of training show this.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tabprobe.base.statistics import auc
from tabprobe.defenses.random_edits import random_edits
from tabprobe.defenses.training import Training
from tabprobe.models.model import Model

SHARE = 0.15
MAX_ROWS = 3_000
DRAWS = 8
SMALL_LOSS = 0.04
"""In skill, which makes it 0.02 of ROC AUC."""


@dataclass(frozen=True)
class Split:
    """The positions of the training rows, by what happens to them.

    Args:
        validation: Those that are kept out of training until its last fit.
        editable: Those that may be replaced by an edit, in random order.
    """

    validation: np.ndarray
    editable: np.ndarray

    @classmethod
    def of(cls, training: Training, random: np.random.Generator) -> Split:
        """One row of each class and category is in neither, or a fit could forget that value."""
        rows = training.originals
        levels = [training.labels, *rows.T[training.schema.nominal]]
        kept = [i for column in levels for i in np.unique(column, return_index=True)[1]]
        others = random.permutation(np.setdiff1d(np.arange(len(rows)), kept))
        # Copies of a row stay together, as an oversampled table has many.
        contents = pd.util.hash_pandas_object(pd.DataFrame(rows), index=False).to_numpy()
        distinct = pd.unique(contents[others][~np.isin(contents[others], contents[kept])])
        chosen = distinct[: int(min(SHARE, MAX_ROWS / len(rows)) * len(distinct))]
        is_chosen = np.isin(contents[others], chosen)
        return cls(others[is_chosen], others[~is_chosen])


def is_worthwhile(model: Model, baseline: Model, validation: Training) -> bool:
    """Whether `model` lost little skill against `baseline`, or keeps half as much under attack.

    Args:
        model: The hardened model.
        baseline: One that was not hardened against edits within the radius.
        validation: Rows that `model` was not trained on, with that radius.
    """
    if len(np.unique(validation.outcomes)) < 2:
        return True
    own, rows = replace(validation, model=model), validation.originals
    loss = _skill(replace(validation, model=baseline), rows) - _skill(own, rows)
    if loss <= SMALL_LOSS:
        return True
    random = np.random.default_rng(own.seed)
    return _skill(own, own.worst_of(random_edits(own, random) for _ in range(DRAWS))) >= loss / 2


def _skill(training: Training, rows: np.ndarray) -> float:
    """0 for guessing and 1 for no errors: R² for a quantity, and else 2 × ROC AUC − 1."""
    scores, labels = training.model.scores(rows), training.labels
    if training.is_of_quantity:
        return float(1 - np.mean((scores[:, 0] - training.outcomes) ** 2) / training.outcomes.var())
    if training.model.bands:
        scores = scores[:, :1] * [-1, 1]
    areas = [auc(scores[labels == k, k], scores[labels != k, k]) for k in np.unique(labels)]
    return float(2 * np.mean(areas) - 1)
