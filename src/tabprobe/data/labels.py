"""Taking the label out of a table, and refusing one that cannot be classified."""

from collections.abc import Collection, Mapping
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed, require_known
from tabprobe.data.file_formats import SPREADSHEETS
from tabprobe.data.readers import Table
from tabprobe.schema.columns import matching

MAX_CLASSES = 1_000
FOR_A_REGRESSOR = "To audit a regressor of your own, set `goal`"


def read_labelled(
    files: list[Path], settings: Mapping[str, Any], as_is: bool = False
) -> tuple[Table, pd.Series | None, list[str]]:
    """The table without its label, the labels if it has any, and what was done on the way.

    Args:
        files: The data set's files.
        settings: Its settings. With `scored`, the label may be a quantity.
        as_is: Whether the rows are for a model trained elsewhere, so that no cell may change.
    """
    table: Table = resolve_name(settings["reader"])(files, settings)
    where = files[0] if files else settings["name"]
    if files and files[0].suffix.lower() in SPREADSHEETS:
        where = f"{where} (dataset.sheet={settings.get('sheet')})"
    frame, log = table.frame, list(table.notes)
    label = label_among(frame.columns, settings["label"])
    if label is None and not as_is:
        raise InputError("training a model needs labels; name their column in dataset.label")
    kept = np.ones(len(frame), bool) if label is None else _has_label(frame, label, where, log)
    if not kept.all():
        log.append(f"Left out {(~kept).sum()} rows without a label.")
    infinite = _infinite_cells(
        frame.drop(columns=matching(frame.columns, settings.get("drop", ())))
    )
    if not infinite.empty:
        count, columns = infinite.any(axis=1).sum(), listed(infinite.columns)
        if as_is:
            kept = kept & ~infinite.any(axis=1).to_numpy()
            log.append(f"Left out {count} rows with an infinity in {columns}.")
        else:
            frame = frame.replace(dict.fromkeys(infinite, (-np.inf, np.inf)), np.nan)
            log.append(f"Took the infinities in {count} rows of {columns} as missing cells.")
    frame = frame[kept]
    labels = None if label is None else frame.pop(label)
    if labels is not None and not settings.get("scored"):
        labels = _as_classes(labels, where)
    is_test = None if table.is_test is None else table.is_test[kept]
    return Table(frame, is_test, table.shape), labels, log


def _has_label(frame: pd.DataFrame, label: Any, where: object, log: list[str]) -> np.ndarray:
    try:
        require_known(label, frame.columns, f"label column in {where}")
    except InputError as error:
        raise InputError(". ".join([str(error), *log])) from None
    return frame[label].notna().to_numpy()


def label_among(columns: Collection[Any], wanted: object) -> Any:
    """The column that a setting names, whatever its case and padding; else the name as given."""
    if wanted is None:
        return None
    key = str(wanted).strip().casefold()
    alike = [name for name in columns if str(name).strip().casefold() == key]
    return alike[0] if len(alike) == 1 else str(wanted)


def _infinite_cells(frame: pd.DataFrame) -> pd.DataFrame:
    """Flags for the columns that hold an infinity."""
    floats = frame.select_dtypes("floating")
    flags = np.isinf(floats).fillna(False).astype(bool)
    return flags.loc[:, flags.any()]


def _as_classes(labels: pd.Series, where: object) -> pd.Series:
    labels = labels.infer_objects()  # Flags were objects only because of the gaps among them.
    if labels.dtype.kind == "f" and (labels % 1 == 0).all():
        labels = labels.astype(int)
    classes = labels.drop_duplicates()
    subject = f"label {labels.name!r} in {where}"
    if not 2 <= len(classes) <= MAX_CLASSES or labels.dtype.kind == "f":
        raise InputError(
            f"{subject} must hold 2 to {MAX_CLASSES} classes, "
            f"not {len(classes)}: {listed(classes, 5)}. {FOR_A_REGRESSOR}"
        )
    if (respelled := classes.astype(str).str.casefold().duplicated(keep=False)).any():
        raise InputError(f"{subject} spells a class in several ways: {listed(classes[respelled])}")
    return labels
