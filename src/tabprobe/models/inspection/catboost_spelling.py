"""CatBoost keeps only hashes of its levels, so it is asked which spelling of a column it knows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.data.numerals import plain_numbers
from tabprobe.models.inspection.inputs import library_of
from tabprobe.models.inspection.provenance import steps_with_inputs

ASKED_ROWS = 500
NO_LEVEL = "a level that no model has seen"


def known_spellings(model: Any, cells: pd.DataFrame) -> dict[str, pd.Series]:
    """Each categorical column in the spelling with most levels that the model tells from a new one.

    Args:
        model: Any fitted model. Only the CatBoost models in it count.
        cells: The columns that it reads, in its order, as text.
    """
    found: dict[str, pd.Series] = {}
    for step, inputs in steps_with_inputs(model, list(cells.columns)):
        if library_of(step) != "catboost":
            continue
        names = [own.column if own.intact and not own.imputers else None for own in inputs]
        if None not in names and len(set(names)) == len(names):
            found |= _asked(step, cells[names])
        else:  # Its other inputs are computed, so it cannot be asked.
            marked = {names[j] for j in step.get_cat_feature_indices()} - {None}
            found |= {name: next(_spellings(cells[name])) for name in marked}
    return found


def _asked(model: Any, cells: pd.DataFrame) -> dict[str, pd.Series]:
    names = cells.columns[model.get_cat_feature_indices()]
    asked = cells.iloc[:: len(cells) // ASKED_ROWS + 1].astype(object)
    for name in cells.columns.difference(names):
        asked[name] = pd.to_numeric(asked[name], errors="coerce")

    def margins(name: str, column: Any) -> np.ndarray:
        rows = asked.assign(**{name: column}).to_numpy(object)
        return model.predict(rows, prediction_type="RawFormulaVal").reshape(len(rows), -1)

    def best(name: str) -> pd.Series:
        unseen = margins(name, NO_LEVEL)

        def known(spelt: pd.Series) -> int:
            return spelt.loc[asked.index][(margins(name, spelt) != unseen).any(axis=1)].nunique()

        return max(_spellings(cells[name]), key=known)

    return {name: best(name) for name in names}


def _spellings(column: pd.Series) -> Iterator[pd.Series]:
    """The likeliest first. CatBoost takes no missing level, so NA and a blank are text to it."""
    stripped = column.str.strip()
    numbers = plain_numbers(stripped)
    whole = [numbers] if numbers is not None and numbers.dtype.kind == "i" else []
    if whole and whole[0].map(str).tolist() == column.tolist():
        yield whole.pop()
    if stripped.isin(["True", "False"]).all():
        yield (stripped == "True").astype(bool)
    for text in (column, stripped, column.replace("", "nan")):
        yield pd.Series(text.tolist(), column.index)
    yield from whole
