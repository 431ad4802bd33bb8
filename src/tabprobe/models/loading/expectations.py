"""Asking a model that was trained elsewhere how its table must be read."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.data.conversion import as_levels
from tabprobe.data.expectations import Expectations
from tabprobe.data.labels import label_among
from tabprobe.data.levels import Levels
from tabprobe.models.inspection import kinds
from tabprobe.models.inspection.catboost_spelling import known_spellings
from tabprobe.models.inspection.categories import model_levels
from tabprobe.models.inspection.inputs import expected_columns, input_columns
from tabprobe.models.loading.onnx_graph import Onnx
from tabprobe.models.signature import get_signature
from tabprobe.schema.columns import matching


def expectations_of(
    model: Any, settings: Mapping[str, Any], cells: pd.DataFrame, headers: Mapping[str, str]
) -> Expectations:
    """How `model` takes each of a table's columns.

    Args:
        model: Any fitted model, or a function.
        settings: The data set's, which name the label and the other columns that are no inputs.
        cells: The table as text, under names without padding.
        headers: Each of those names as the file spells it.
    """
    label = label_among(cells.columns, settings["label"])
    if label is not None and label not in cells:  # This is refused later, with a suggestion.
        return Expectations()
    if isinstance(model, Onnx):
        model = model.for_columns(cells.columns)
    names = expected_columns(model)
    others = [] if names else [*settings["drop"], settings["split"]["group"]]
    named = (str(name).strip() for name in (label, *others) if name is not None)
    unread = matching(cells.columns, list(named))
    if isinstance(model, Onnx):
        model = model.for_values(cells.drop(columns=unread))
    inputs = cells[input_columns(model, cells.drop(columns=unread))]
    levels = model_levels(model, inputs)
    ready = _get_text_inputs(model, inputs, levels) | known_spellings(model, inputs)
    is_function = kinds.is_function(model)
    known = {name.replace(" ", "_") for name in map(str, names)}
    return Expectations(
        levels=levels,
        ready=ready | ({} if label is None else _as_classes(cells[label], model)),
        inputs=set(inputs),
        is_function=is_function,
        padded=[name for name in inputs if is_function or headers[name].replace(" ", "_") in known],
    )


def _get_text_inputs(
    model: Any, cells: pd.DataFrame, levels: Mapping[Any, Levels]
) -> dict[str, pd.Series]:
    """The columns that the model's signature declares as strings, spelled as in the file."""
    signature = get_signature(model, cells.columns)
    specs = zip(cells, signature.columns if signature else (), strict=False)
    return {
        name: as_levels(cells[name], levels.get(name, Levels()))
        for name, spec in specs
        if spec.is_text
    }


def _as_classes(labels: pd.Series, model: Any) -> dict[str, pd.Series]:
    """A class may be called "None" or " <=50K" too."""
    own = np.ravel(getattr(model, "classes_", [])).tolist()
    if not own or not all(isinstance(name, str) for name in own):
        return {}
    classes = Levels.of(own)
    spelt = as_levels(labels, classes)
    return {labels.name: classes.respell(spelt)} if classes.share_known(spelt) == 1 else {}
