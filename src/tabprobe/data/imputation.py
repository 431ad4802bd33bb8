"""Preprocessing steps that fill missing cells."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype

from tabprobe.data.steps import Step, number_columns
from tabprobe.schema.inference import infer_schema
from tabprobe.schema.parsing import names_in, parse


@dataclass(kw_only=True, repr=False)
class FillFromFormula(Step):
    """Fills the missing cells of a column that can be computed.

    Args:
        column: Its name.
        formula: The expression that gives it.
    """

    column: str
    formula: str

    def fit(self, frame: pd.DataFrame, labels: pd.Series) -> Self:
        inputs = frame.columns.intersection(sorted(names_in(self.formula)))
        self.schema_ = infer_schema(frame[inputs])
        self.expression_ = parse(self.formula, self.schema_.features, "formula")
        filled = self.transform(frame)[self.column].count() - frame[self.column].count()
        self.log_ = [f"filled {filled} training cells of {self.column}"]
        return self

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        values = pd.Series(self.expression_.evaluate(self.schema_.encode(frame)), frame.index)
        return frame.assign(**{self.column: frame[self.column].fillna(values[np.isfinite(values)])})


@dataclass(kw_only=True, repr=False)
class ImputeByRegression(Step):
    """Fills each number from correlated ones, within its column's range and type.

    Args:
        neighbours: How many columns each is predicted from.
    """

    neighbours: int

    def fit(self, frame: pd.DataFrame, labels: pd.Series) -> Self:
        from sklearn.experimental import enable_iterative_imputer  # noqa: F401
        from sklearn.impute import IterativeImputer
        from sklearn.linear_model import Ridge

        varying = [name for name in number_columns(frame) if frame[name].nunique() > 1]
        numbers = frame[varying].astype(float)
        self.mean_ = numbers.mean()
        self.scale_ = numbers.std()
        self.range_ = (numbers.min(), numbers.max())
        self.whole_ = numbers.columns[(numbers.fillna(0) % 1 == 0).all()]
        imputer = IterativeImputer(
            Ridge(), max_iter=1, n_nearest_features=self.neighbours, random_state=0
        )
        with warnings.catch_warnings(action="ignore"):  # One pass is meant, converged or not.
            self.imputer_ = imputer.fit(self._standardised(frame))
        self.log_ = [f"filled {numbers.isna().to_numpy().sum()} training cells"]
        return self

    def _standardised(self, frame: pd.DataFrame) -> np.ndarray:
        return np.asfortranarray((frame[self.mean_.index] - self.mean_) / self.scale_, float)

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        filled = self.imputer_.transform(self._standardised(frame))
        guesses = pd.DataFrame(filled, frame.index, self.mean_.index)
        guesses = (guesses * self.scale_ + self.mean_).clip(*self.range_, axis=1)
        return frame.fillna(guesses.round(dict.fromkeys(self.whole_, 0)))


@dataclass(kw_only=True, repr=False)
class ImputeByMedian(Step):
    """Levels without an order have no median, so they take the commonest."""

    def fit(self, frame: pd.DataFrame, labels: pd.Series) -> Self:
        self.values_ = {
            name: _middle(frame[name].dropna()) for name in frame if frame[name].count()
        }
        self.log_ = [f"filled {frame.isna().to_numpy().sum()} training cells"]
        return self

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.fillna(self.values_).infer_objects()


def _middle(column: pd.Series) -> object:
    if is_numeric_dtype(column) or getattr(column.dtype, "ordered", False):
        return column.sort_values().iloc[len(column) // 2]
    return column.mode().iloc[0]
