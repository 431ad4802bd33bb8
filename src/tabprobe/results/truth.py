"""What the user's labels say about the model, whatever kind they are."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pandas as pd

from tabprobe.base.statistics import auc


@dataclass(frozen=True)
class Truth:
    """The test rows' labels, beside the model's scores.

    Args:
        has_classes: Whether the labels say which of the model's decisions are right.
        labels: The labels as they were given, if they were.
        scores: The model's one score for each row, where it has bands or a goal.
    """

    has_classes: bool = True
    labels: pd.Series | None = None
    scores: np.ndarray = field(default_factory=lambda: np.zeros(0))

    @cached_property
    def metrics(self) -> dict[str, float]:
        """How well the score tells two outcomes apart, or predicts a quantity."""
        labels, scores = self.labels, self.scores
        if labels is None or self.has_classes or labels.nunique() < 2:
            return {}
        if labels.nunique() == 2:
            second = pd.factorize(labels, sort=True)[0] == 1
            return {"model/roc_auc": auc(scores[second], scores[~second])}
        if labels.dtype.kind not in "iuf":
            return {}
        values = labels.to_numpy(float)
        ranks = pd.DataFrame({"true": values, "predicted": scores}).corr("spearman")
        return {
            "model/r2": 1 - np.mean((scores - values) ** 2) / values.var(),
            "model/mean_absolute_error": np.abs(scores - values).mean(),
            "model/rank_correlation": np.nan_to_num(ranks.iloc[0, 1]),
        }
