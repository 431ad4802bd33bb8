"""Rows in the user's spelling, turned into the form that a model was fitted on."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.models.inspection.categories import model_levels, trained_categories, with_categories
from tabprobe.models.inspection.inputs import get_fitted_columns, is_instance


def feeder(model: Any, sample: pd.DataFrame) -> Callable[[pd.DataFrame], Any]:
    """A function that gives rows the model's own levels, categories and column names.

    Args:
        model: Any fitted model.
        sample: Rows of the columns that it reads, in its order.
    """
    categories = trained_categories(model, sample)
    encoded = {
        name: levels
        for name, levels in model_levels(model, sample, intact_only=True).items()
        if levels.values and name not in categories
    }
    names = get_fitted_columns(model)
    is_renamed = names and names != list(sample.columns)
    # An estimator that was fitted on an array warns about column names.
    takes_array = hasattr(model, "n_features_in_")
    if is_instance(model, "lightgbm", "Booster"):  # It rounds integers in an array, not in a frame.
        takes_array = sample.columns.dtype.kind == "i" and all(
            isinstance(dtype, np.dtype) and dtype.kind in "iu" for dtype in sample.dtypes
        )
    on_array = takes_array and not names and not categories

    def feed(frame: pd.DataFrame) -> Any:
        frame = frame.copy(deep=False) if encoded else frame
        for name, levels in encoded.items():
            column = frame[name]
            if (spelt := levels.respell(column)) is not column:
                frame[name] = spelt
        frame = frame.to_numpy() if on_array else with_categories(frame, categories)
        return frame.set_axis(names, axis=1) if is_renamed else frame

    return feed
