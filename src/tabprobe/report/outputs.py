"""The data files of a run's folder."""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow

from tabprobe.report.shap_plots import shap_samples
from tabprobe.report.sheets import write_csv
from tabprobe.results.result import Result
from tabprobe.results.robustness import WEIGHT
from tabprobe.results.stored import USERS_ROWS

FINDINGS = ("detection", "weak_columns", "weak_edits", "verified_columns")


def write_rows(result: Result, folder: Path) -> list[Path]:
    """Write the result's tables, and give the files.

    Args:
        result: The evaluation to keep.
        folder: Where to write.
    """
    files = [_write_table(result.rows.assign(**{WEIGHT: result.weights}), folder, "rows")]
    files += [_write_table(getattr(result, name), folder, name) for name in USERS_ROWS]
    if result.other_rows is not None:
        files.append(_write_table(result.other_rows, folder, "other_rows"))
    for name, table in (("robustness", result.robustness), ("queries", result.convergence)):
        files.append(folder / f"{name}.csv")
        write_csv(table, files[-1])
    if result.hardening:
        files.append(_write_table(result.hardening.rows, folder, "hardening"))
    if result.readings and result.readings[0].shap_values:
        samples = [
            pd.DataFrame({"feature": feature, "rows": kind, "value": values})
            for feature, pair in shap_samples(result).items()
            for kind, values in zip(("benign", "adversarial"), pair, strict=True)
        ]
        files.append(folder / "shap.parquet")
        pd.concat(samples).to_parquet(files[-1], index=False)
    return files


def write_findings(result: Result, folder: Path) -> list[Path]:
    """Write the tables of the detectors and the weak spots that have lines, and give the files.

    Args:
        result: A finished evaluation.
        folder: Where to write.
    """
    tables, files = [result.detection], []
    if spots := result.weak_spots:
        tables += [spots.columns.reset_index(), spots.edits, spots.verified.map(_joined)]
    for name, table in zip(FINDINGS, tables, strict=False):
        if len(table):
            files.append(folder / f"{name}.csv")
            write_csv(table, files[-1])
    return files


def _joined(cell: object) -> object:
    return "; ".join(cell) if isinstance(cell, tuple) else cell


def write_used_columns(result: Result, folder: Path, unused_columns: list[Any]) -> list[Path]:
    """Write the user's rows with their index and only the columns that the model or schema uses.

    Args:
        result: The evaluation to share.
        folder: Where to write.
        unused_columns: The schema's columns to leave out as well.
    """
    used = result.schema.names.drop(unused_columns)
    return [_write_table(getattr(result, name)[used], folder, name) for name in USERS_ROWS]


def _write_table(table: pd.DataFrame, folder: Path, name: str) -> Path:
    """As Parquet: text formats round numbers, which can move a row back over a split."""
    table = table.rename(columns=str)
    for column in table.columns[table.dtypes.eq(np.dtype(object))]:
        table[column] = _storable(table[column])
    if table.index.nlevels == 1:
        table.index = _storable(table.index)
    table.to_parquet(path := folder / f"{name}.parquet", index=True)
    return path


def _storable(values: Any) -> Any:
    """A column of Parquet has one type, so values of several are kept as text."""
    try:
        pyarrow.array(values, from_pandas=True)
    except pyarrow.ArrowException:
        return values.map(str, na_action="ignore")
    return values


def write_metrics(metrics: dict[str, float], folder: Path) -> Path:
    """Written last: a folder that has this file is a finished run."""
    finite = {name: value if math.isfinite(value) else None for name, value in metrics.items()}
    (path := folder / "metrics.json").write_text(json.dumps(finite, indent=2))
    return path
