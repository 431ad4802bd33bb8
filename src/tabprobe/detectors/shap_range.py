"""The SHAP range rule (Itzhakev and others, 2024): a value outside all those of benign rows."""

from dataclasses import dataclass, field, replace
from math import inf
from typing import Literal

import numpy as np

from tabprobe.base.settings import PositiveInt
from tabprobe.detectors.base import Detector
from tabprobe.detectors.reference import Reference
from tabprobe.models.explain import Explainer
from tabprobe.models.inspection.kinds import is_from_library
from tabprobe.models.model import Model
from tabprobe.models.surrogate import Surrogate

MIN_ROWS = 500


@dataclass(frozen=True, kw_only=True)
class ShapRange(Detector):
    """Scores a row by how far its SHAP values lie outside those of the benign rows of its class.

    Args:
        max_cells: Where SHAP values are sampled, the most rows times columns to explain.
        method: How to explain a model that only gives answers. `surrogate` explains trees that
            are fitted to those. `permutation` asks about mixtures of rows, which need not be
            valid. `auto` does that only with a known library's model.
        surrogates: One for each class, which `prepared` sets.
    """

    max_cells: PositiveInt
    method: Literal["auto", "surrogate", "permutation"] = "auto"
    surrogates: tuple[Surrogate, ...] = field(default=(), repr=False, compare=False)

    @property
    def may_ask(self) -> bool:
        return self.method == "permutation"

    def affordable_rows(self, model: Model) -> float:
        if not model.opaque or self._needs_surrogate(model):
            return inf
        return max(MIN_ROWS, self.max_cells // len(model.schema.features))

    def prepared(self, reference: Reference) -> ShapRange:
        if self._needs_surrogate(reference.model):
            return replace(self, surrogates=tuple(reference.surrogates))
        return self

    def fit(self, model: Model, rows: np.ndarray, label: int, seed: int) -> Ranges:
        if self.surrogates:
            explainer = Explainer(label, rows[:0], surrogate=self.surrogates[label])
        else:
            if model.opaque or model.traits.network:
                rows = rows[: max(100, self.max_cells // rows.shape[1])]
            explainer = Explainer.of(model, label, rows)
        values = explainer(model, rows)
        return Ranges(explainer, values.min(axis=0), values.max(axis=0), np.abs(values).sum(axis=0))

    def _needs_surrogate(self, model: Model) -> bool:
        if self.method == "auto":
            return model.opaque and not is_from_library(model.classifier.original)
        return model.opaque and self.method == "surrogate"


@dataclass(frozen=True)
class Ranges:
    """The SHAP values that benign rows of one class have.

    Args:
        explainer: Gives the values, by the method that set the ranges.
        low: The least benign value of each column.
        high: The greatest.
        importance: The sum of their sizes. A guard from an earlier release has none.
    """

    explainer: Explainer
    low: np.ndarray
    high: np.ndarray
    importance: np.ndarray | None = None

    def excess(self, values: np.ndarray) -> np.ndarray:
        """How far each of some SHAP values lies outside its range, in widths of that range."""
        width = self.high - self.low
        rounding = 1e-6 * width.max() + 1e-12
        outside = np.maximum(self.low - values, values - self.high) - rounding
        return np.maximum(outside, 0) / (width + 1e3 * rounding)

    def __call__(self, model: Model, rows: np.ndarray) -> np.ndarray:
        return self.excess(self.explainer(model, rows)).sum(axis=1)
