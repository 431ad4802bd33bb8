"""SHAP values for any model, by the method that its back end has or through a surrogate."""

from dataclasses import dataclass

import numpy as np

from tabprobe.base.errors import InputError
from tabprobe.base.statistics import evenly_spread
from tabprobe.models.backends.callable.backend import STRIDE
from tabprobe.models.model import Model
from tabprobe.models.surrogate import Surrogate

BACKGROUND_ROWS = 16
MAX_STARTS_TIMES_COLUMNS = 1_000


@dataclass(frozen=True)
class Explainer:
    """Explains one class's score. A row's values never depend on the rows beside it.

    Args:
        label: The position of the class.
        background: Typical encoded rows.
        linear: Whether to read the values off a scorecard. Benign ranges hold only for the method
            that set them, and the first guards sampled permutations of linear models.
        surrogate: What to explain in the model's place, which then is not asked at all.
    """

    label: int
    background: np.ndarray
    linear: bool = False
    surrogate: Surrogate | None = None

    @classmethod
    def of(cls, model: Model, label: int, rows: np.ndarray) -> Explainer:
        """The explainer of class `label` of a model, with a background drawn from `rows`."""
        count = BACKGROUND_ROWS
        if model.opaque:
            count = min(count, STRIDE * max(1, MAX_STARTS_TIMES_COLUMNS // rows.shape[1]))
        return cls(label, evenly_spread(rows, count), model.traits.linear)

    def __call__(self, model: Model, rows: np.ndarray) -> np.ndarray:
        if self.surrogate is not None:
            return self.surrogate.shap_values(rows, model.n_jobs)
        if self.linear and not model.traits.linear:
            raise InputError("these SHAP ranges were fitted for a linear model")
        if model.traits.linear and not self.linear:
            model = model.without_engine("its SHAP ranges were sampled")
        return model.backend.shap_values(rows, self.label, self.background, model.n_jobs)
