"""LightGBM keeps its pandas categories in order, but not the columns that they belong to."""

import re
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.data.levels import Levels, number_in

SAMPLE_ROWS = 2_000


def value_ranges(booster: Any) -> list[str]:
    """Per column: "[low:high]" for a number, its codes for a category, or "none" if constant."""
    header = booster.model_to_string(num_iteration=1)
    return re.findall(r"^feature_infos=(.*)$", header, re.M)[0].split()


def is_category(value_range: str) -> bool:
    """Whether one of `value_ranges` is that of a category."""
    return value_range != "none" and not value_range.startswith("[")


def read_category_codes(booster: Any) -> dict[int, list[int]]:
    """Return the sorted codes that `booster` tells apart in each category, by feature index."""
    return {
        index: sorted(code for code in map(int, value_range.split(":")) if code >= 0)
        for index, value_range in enumerate(value_ranges(booster))
        if is_category(value_range)
    }


def pandas_categories(booster: Any, columns: Iterable[pd.Series | None]) -> dict[int, list[Any]]:
    """The stored levels by position: the placement, in order, that fits `columns` best."""
    stored = booster.pandas_categorical or []
    if not stored:
        return {}
    candidates = [Levels.of(levels) for levels in stored]
    # best[k] is the best placement of the first k lists among the columns so far.
    best: list[tuple[float, tuple[int, ...]]] = [(0.0, ())]
    best += [(-np.inf, ())] * len(stored)
    for j, (column, seen) in enumerate(zip(columns, value_ranges(booster), strict=False)):
        for k in reversed(range(min(j + 1, len(stored)))):
            total = best[k][0] + _fit(candidates[k], column, seen)
            if total > best[k + 1][0]:
                best[k + 1] = total, (*best[k][1], j)
    return dict(zip(best[-1][1], stored, strict=False))


def _fit(levels: Levels, column: pd.Series | None, seen: str) -> float:
    """LightGBM saw codes from 0, also for an ordered category, which it takes as a number."""
    codes = [] if seen == "none" else [float(code) for code in seen.strip("[]").split(":")]
    if any(code % 1 or not -1 <= code < len(levels.values) for code in codes):
        return -np.inf
    fit = 0.5 * is_category(seen) + 0.25 * (max(codes, default=-1) == len(levels.values) - 1)
    if column is None:
        return fit
    column = column.iloc[:: len(column) // SAMPLE_ROWS + 1]
    # A cell that cannot be the number that LightGBM saw must have been coded.
    numbers = [number_in(cell) for cell in column.dropna().unique() if levels.knows(cell)]
    low, high = min(codes, default=0), max(codes, default=0)
    coded = any(number is None or not low <= float(number) <= high for number in numbers)
    return fit + levels.share_known(column) * (1 + coded)
