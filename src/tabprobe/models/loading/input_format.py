"""Selection of the table format in which a model receives its rows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import ModelError
from tabprobe.data.table_format import TableFormat
from tabprobe.models.backends.http.endpoint import Endpoint
from tabprobe.models.classifier import Function, checked_answer
from tabprobe.models.inspection.inputs import inner_estimators
from tabprobe.models.inspection.kinds import is_from_library

MAX_FORMAT_PROBE_ROWS = 20


def select_input_format(
    model: Any,
    sample: pd.DataFrame,
    user_format: TableFormat | None,
    build_predict: Callable[[TableFormat], Function],
) -> TableFormat:
    """Return `user_format` or the internal format, whichever `model` accepts.

    The result of preprocessing steps and of user code can depend on the format, so they receive
    `user_format` unless they fail on it. A bare estimator reads the same numbers from either, so it
    receives the faster internal format unless it fails on that.

    Args:
        model: The user's model.
        sample: Rows in the internal format, of which the model is sent MAX_FORMAT_PROBE_ROWS.
        user_format: The format of the user's table, if it is known.
        build_predict: Returns the model as a function that converts rows to the given format.
    """
    if not user_format:
        return TableFormat()
    if isinstance(model, Endpoint):
        return replace(user_format, library=None)
    formats = [user_format, TableFormat()]
    if _is_bare_estimator(model):
        formats.reverse()
    missing_counts = sample.isna().to_numpy().sum(axis=1)
    probe_rows = sample.iloc[np.argsort(-missing_counts, kind="stable")[:MAX_FORMAT_PROBE_ROWS]]
    try:
        checked_answer(build_predict(formats[0]), probe_rows)
    except ModelError as error:
        if error.is_outage:
            raise
        return formats[1]
    return formats[0]


def _is_bare_estimator(model: Any) -> bool:
    if not is_from_library(model) or hasattr(model, "steps"):
        return False
    return all(map(_is_bare_estimator, inner_estimators(model)))
