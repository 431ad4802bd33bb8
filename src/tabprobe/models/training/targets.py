"""Training the built-in target models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from tabprobe.base.errors import blamed_on
from tabprobe.base.parallel import workers
from tabprobe.models.preprocessor import MAX_LEVELS

NETWORK = "tabprobe.models.training.neural.Recipe"


@dataclass(frozen=True)
class Trainer:
    """Trains one of the built-in target models.

    Args:
        estimator: The dotted name of a scikit-learn classifier, or NETWORK.
        params: Its hyperparameters.
        seed: For its random draws.
        shape: Channels, height and width, when a row is an image.
    """

    estimator: str
    params: Mapping[str, Any]
    seed: int = 0
    shape: Sequence[int] | None = None

    @classmethod
    def of(
        cls, settings: Mapping[str, Any], tuned: Mapping[str, Any] | None = None, **rest: Any
    ) -> Trainer:
        """From a file of `conf/model`. `params` win over tuned values, and those over `untuned`."""
        fixed = {key: value for key, value in settings["params"].items() if value is not None}
        return cls(settings["estimator"], {**settings["untuned"], **(tuned or {}), **fixed}, **rest)

    def fit(self, frame: pd.DataFrame, labels: pd.Series, n_jobs: int = -1) -> Any:
        """A model with its preprocessing, fitted on `frame` and `labels` on `n_jobs` threads."""
        with blamed_on(f"training {self.estimator} failed"):
            if self.estimator == NETWORK:
                from tabprobe.models.training.neural import Recipe
                from tabprobe.models.training.neural_classifier import NeuralClassifier

                recipe = Recipe(**self.params)
                return NeuralClassifier.trained(recipe, frame, labels, self.shape, self.seed)
            return self._fit_pipeline(frame, labels, n_jobs)

    def bare(self, n_jobs: int = -1) -> Any:
        """The unfitted estimator alone, for a matrix of numbers."""
        estimator = resolve_name(self.estimator)(**self.params)
        common = {"random_state": self.seed, "n_jobs": workers(n_jobs)}
        accepted = common.keys() & estimator.get_params().keys()
        return estimator.set_params(**{key: common[key] for key in accepted})

    def _fit_pipeline(self, frame: pd.DataFrame, labels: pd.Series, n_jobs: int) -> Any:
        from sklearn.compose import ColumnTransformer
        from sklearn.impute import SimpleImputer
        from sklearn.pipeline import Pipeline
        from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder

        estimator = self.bare(n_jobs)
        numbers = [name for name in frame if is_numeric_dtype(frame[name])]
        ranked = [name for name in frame if getattr(frame[name].dtype, "ordered", False)]
        nominal = list(frame.columns.difference([*numbers, *ranked], sort=False))
        orders = [[*frame[name].cat.categories, np.nan] for name in ranked]
        ranks = OrdinalEncoder(categories=orders, encoded_missing_value=-1)
        one_hot = OneHotEncoder(
            handle_unknown="ignore", max_categories=MAX_LEVELS, sparse_output=False
        )
        keep = "passthrough" if _takes_missing(estimator) else SimpleImputer(strategy="median")
        encode = ColumnTransformer(
            [("numbers", keep, numbers), ("ranks", ranks, ranked), ("levels", one_hot, nominal)]
        )
        # XGBoost accepts no other labels than 0, 1, ..., which stand for the sorted ones.
        if self.estimator.startswith("xgboost."):
            labels = pd.Series(np.unique(labels.to_numpy(), return_inverse=True)[1])
        return Pipeline([("encode", encode), ("model", estimator)]).fit(frame, labels.to_numpy())


def _takes_missing(estimator: Any) -> bool:
    from sklearn.utils import get_tags

    return get_tags(estimator).input_tags.allow_nan
