"""Finding out whether a model can answer for a row with a blank in it."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, ModelError, listed
from tabprobe.schema.schema import Schema

Ask = Callable[[pd.DataFrame], object]


def without_refused_blanks(schema: Schema, ask: Ask, answered: pd.DataFrame) -> Schema:
    """The schema, with blanking turned off in the columns where it makes the model fail.

    The model is asked about one row for each column that may be blanked and has no blank in
    `answered`, and once more about each of them if that call fails.

    Args:
        schema: The threat model. A column that it declares `blank: true` raises an InputError.
        ask: The model, as a function of a DataFrame of its inputs.
        answered: Rows that the model has answered already.
    """
    read = np.flatnonzero(schema.may_blank[: len(schema.inputs)])
    untried = [j for j in read if not answered[schema.names[j]].isna().any()]
    if not untried:
        return schema
    trials = np.tile(schema.encode(answered.iloc[:1]), (len(untried), 1))
    trials[np.arange(len(untried)), untried] = np.nan
    frame = schema.decode(trials)[schema.inputs]
    if not get_failure_message(ask, frame):
        return schema
    features, refused = list(schema.features), []
    for position, j in enumerate(untried):
        if failure := get_failure_message(ask, frame.iloc[[position]]):
            if features[j].blank_declared:
                raise InputError(
                    f"column {schema.names[j]!r} has `blank: true`, but on a blank {failure}"
                )
            features[j] = replace(features[j], blank=False, dtype=answered[schema.names[j]].dtype)
            refused.append(schema.names[j])
    notes = [f"The model fails on a blank in {listed(refused)}, so none was tried."] * bool(refused)
    return replace(schema, features=tuple(features), notes=(*schema.notes, *notes))


def get_failure_message(ask: Ask, frame: pd.DataFrame) -> str | None:
    """Return the error that `ask` raises for `frame`, or None. An outage is raised again."""
    try:
        ask(frame)
    except InputError as error:
        if isinstance(error, ModelError) and error.is_outage:
            raise
        return str(error)
    return None
