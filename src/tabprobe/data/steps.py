"""Preprocessing steps: scikit-learn transformers on DataFrames that say what they did."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from sklearn.base import BaseEstimator, TransformerMixin

from tabprobe.base.errors import listed
from tabprobe.base.presets import build
from tabprobe.data.dates import date_format, date_parts
from tabprobe.schema.columns import identifies_rows, looks_like_dates


@dataclass(kw_only=True, repr=False)
class Step(TransformerMixin, BaseEstimator):
    """A preprocessing step. After `fit`, `log_` holds sentences about what it does.

    Args:
        protected: The columns that the schema needs as they are.
    """

    protected: Collection[str] = ()

    def kept_rows(self, frame: pd.DataFrame) -> np.ndarray:
        """Which training rows to go on with. Test rows are never dropped."""
        return np.ones(len(frame), bool)


def number_columns(frame: pd.DataFrame) -> list[str]:
    """The names of the columns that hold numbers."""
    return list(frame.select_dtypes("number", exclude="timedelta"))


def _as_matrix(frame: pd.DataFrame) -> np.ndarray:
    """Levels as codes, and missing cells at the median."""
    numbers = frame.apply(
        lambda c: c.astype(float) if is_numeric_dtype(c) else c.astype("category").cat.codes
    )
    return numbers.fillna(numbers.median()).fillna(0).to_numpy(float)


@dataclass(kw_only=True, repr=False)
class ColumnFilter(Step):
    """A step that drops the columns that `unwanted` names, unless they are protected."""

    def unwanted(self, frame: pd.DataFrame, labels: pd.Series) -> list[str]:
        raise NotImplementedError

    def fit(self, frame: pd.DataFrame, labels: pd.Series) -> Self:
        unwanted = self.unwanted(frame, labels)
        self.dropped_ = [name for name in unwanted if name not in self.protected]
        self.log_ = []
        if self.dropped_:
            self.log_.append(
                f"removed {len(self.dropped_)} columns: {listed(self.dropped_, 10_000)}"
            )
        if spared := [name for name in unwanted if name in self.protected]:
            self.log_.append(f"kept {listed(spared, 10_000)}, which the schema needs")
        return self

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame.drop(columns=self.dropped_)


@dataclass(kw_only=True, repr=False)
class DropIdsAndText(ColumnFilter):
    """Drops the columns that tell rows apart, such as names."""

    def unwanted(self, frame: pd.DataFrame, labels: pd.Series) -> list[str]:
        return [name for name in frame if identifies_rows(frame[name])]


@dataclass(kw_only=True, repr=False)
class DropEmptyColumns(ColumnFilter):
    """Drops columns that are mostly missing.

    Args:
        share: The greatest share of missing cells that a column may have.
    """

    share: float

    def unwanted(self, frame: pd.DataFrame, labels: pd.Series) -> list[str]:
        return list(frame.columns[frame.isna().mean() > self.share])


@dataclass(kw_only=True, repr=False)
class DropNearConstant(ColumnFilter):
    """Drops columns that hardly vary.

    Args:
        share: The greatest share of its cells that one value may fill.
    """

    share: float

    def unwanted(self, frame: pd.DataFrame, labels: pd.Series) -> list[str]:
        return [
            name
            for name in frame
            if frame[name].value_counts().max() > self.share * frame[name].count()
        ]


@dataclass(kw_only=True, repr=False)
class DropCorrelated(ColumnFilter):
    """Drops one of each pair of correlated columns.

    Args:
        limit: The greatest absolute correlation that is allowed.
    """

    limit: float

    def unwanted(self, frame: pd.DataFrame, labels: pd.Series) -> list[str]:
        """Of each correlated pair the later column, with protected ones counted first."""
        names = sorted(number_columns(frame), key=lambda name: name not in self.protected)
        strength = frame[names].astype(float).corr().abs().to_numpy()
        kept: list[int] = []
        for j in range(len(names)):
            if not (strength[j, kept] > self.limit).any():
                kept.append(j)
        return [name for j, name in enumerate(names) if j not in kept]


@dataclass(kw_only=True, repr=False)
class KeepTopFeatures(ColumnFilter):
    """Keeps the columns that some model finds important.

    Args:
        models: The settings of each such model.
        top: How many columns each may choose.
        min_importance: The share of a model's importance that a column must exceed.
    """

    models: Sequence[Mapping[str, Any]]
    top: int
    min_importance: float

    def unwanted(self, frame: pd.DataFrame, labels: pd.Series) -> list[str]:
        matrix = _as_matrix(frame)
        positions = pd.factorize(labels, sort=True)[0]
        wanted = set()
        for settings in self.models:
            importance = build(settings).fit(matrix, positions).feature_importances_
            best = np.argsort(-importance, kind="stable")[: self.top]
            wanted |= set(best[importance[best] > self.min_importance * importance.sum()])
        return [name for j, name in enumerate(frame) if j not in wanted]


@dataclass(kw_only=True, repr=False)
class DropEmptyRows(Step):
    """Drops training rows that are mostly missing.

    Args:
        share: The greatest share of missing cells that a row may have.
    """

    share: float

    def kept_rows(self, frame: pd.DataFrame) -> np.ndarray:
        return frame.isna().to_numpy().mean(axis=1) <= self.share

    def fit(self, frame: pd.DataFrame, labels: pd.Series) -> Self:
        self.log_ = [f"removed {(~self.kept_rows(frame)).sum()} training rows"]
        return self

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        return frame


@dataclass(kw_only=True, repr=False)
class ClipOutliers(Step):
    """Clips cells, since on a wide table most rows have an outlier somewhere.

    Args:
        tail: The share of each column to clip at either end.
    """

    tail: float

    def fit(self, frame: pd.DataFrame, labels: pd.Series) -> Self:
        self.limits_, clipped = {}, 0
        for name, column in frame[number_columns(frame)].items():
            if name not in self.protected and column.nunique() > 2:
                low = column.quantile(self.tail, interpolation="lower")
                high = column.quantile(1 - self.tail, interpolation="higher")
                self.limits_[name] = low, high
                clipped += ((column < low) | (column > high)).sum()
        self.log_ = [f"clipped {clipped} training cells"]
        return self

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        clipped = {name: frame[name].clip(*limits) for name, limits in self.limits_.items()}
        return pd.DataFrame(dict(frame.items()) | clipped)


@dataclass(kw_only=True, repr=False)
class SplitTimestamps(Step):
    """Dates become year, month, day, weekday and, if they have times, seconds into the day."""

    def fit(self, frame: pd.DataFrame, labels: pd.Series) -> Self:
        self.formats_ = {
            name: date_format(column.dropna().astype(str))
            for name, column in frame.items()
            if name not in self.protected and looks_like_dates(column)
        }
        unclear = "its day and month could be either way round; write it as 2024-12-31"
        self.log_ = [
            f"split {name} into date and time parts" if form else f"removed {name}: {unclear}"
            for name, form in self.formats_.items()
        ]
        return self

    def transform(self, frame: pd.DataFrame) -> pd.DataFrame:
        parts: dict[str, pd.Series] = {}
        for name, form in self.formats_.items():
            if form:
                parts |= date_parts(frame[name], form)
        return frame.drop(columns=list(self.formats_)).assign(**parts)
