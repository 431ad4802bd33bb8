"""A run's folder, as the command and `Result.save` both write it."""

import json
import math
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import asdict
from pathlib import Path

import pandas as pd

from tabprobe.base.errors import InputError
from tabprobe.base.output_directory import (
    METRICS_FILE,
    RUN_DESCRIPTION,
    RUN_GROUP,
    replace_files,
    validate_replaceable,
)
from tabprobe.base.plain import NotSavable
from tabprobe.base.store import content_digest
from tabprobe.defenses.guard import Guard
from tabprobe.models.training.export import EXPORTED_NETWORK, save_hardened
from tabprobe.report import baseline
from tabprobe.report.outputs import write_findings, write_metrics, write_rows
from tabprobe.report.page import write_report
from tabprobe.report.plots import draw_plots
from tabprobe.report.verdict import headlines
from tabprobe.report.wording import renamed_classes
from tabprobe.results.result import Result
from tabprobe.results.stored import describe

# 2 adds `threat_format`, `goal`, `class_counts` and `setup.learner`.
RUN_FORMAT = 2
REPORT = "report.html"
GUARD_SAMPLE_ROWS = 50
GUARD_FILE = "guard.npz"
HARD_SET_FILE = "hard_set.csv"
# These outlast their run, since a later run may take them as its input.
KEPT_FILES = ("model.*", EXPORTED_NETWORK, GUARD_FILE, HARD_SET_FILE)
TABLE_FILES = ("rows.parquet", "original.parquet", "adversarial.parquet")
COMMON_FILES = (
    METRICS_FILE,
    RUN_DESCRIPTION,
    REPORT,
    *TABLE_FILES,
    "robustness.csv",
    "queries.csv",
)


def replace_run(directory: Path) -> AbstractContextManager[Path]:
    """Return the context of `replace_files` for a run that replaces the one in `directory`."""
    return replace_files(directory, RUN_GROUP, keep=KEPT_FILES)


def write_run(
    result: Result,
    folder: Path,
    notes: Sequence[str] = (),
    gate: str | None = None,
    extra_tables: Mapping[str, pd.Series] | None = None,
) -> tuple[list[Path], list[str]]:
    """Write the run's files in the place of an earlier run's, and give them and all its notes.

    Args:
        result: A finished evaluation.
        folder: Where to write.
        notes: What was done to the data.
        gate: The gate's verdict, if there is one.
        extra_tables: Further tables to write as CSV, by file name.
    """
    validate_replaceable(folder, COMMON_FILES)
    if not result.is_finished and (folder / METRICS_FILE).exists():
        raise InputError(f"a stopped run cannot replace the finished run in {folder}")
    with replace_run(folder) as staging_directory:
        for name, table in (extra_tables or {}).items():
            table.to_csv(staging_directory / name)
        files, notes = _write_files(result, staging_directory, notes, gate)
    return [folder / path.name for path in files], notes


def _write_files(
    result: Result, folder: Path, notes: Sequence[str], gate: str | None
) -> tuple[list[Path], list[str]]:
    files = list(folder.iterdir())
    files += [*write_rows(result, folder), *write_findings(result, folder)]
    files += baseline.write_tables(result, folder)
    try:
        files += _save_defended(result, folder)
    except NotSavable as error:
        what = "guard" if isinstance(result.model, Guard) else "hardened model"
        notes = [f"The {what} was not saved: {error}.", *notes]
    plots, notes = draw_plots(result, folder), [*result.notes, *renamed_classes(result), *notes]
    write_report(result, folder / REPORT, plots, notes, gate)
    files += [*plots, folder / REPORT]
    files.append(_write_description(result, folder, notes, files))
    if result.is_finished:
        files.append(write_metrics(result.metrics, folder))
    return files, notes


def _write_description(result: Result, folder: Path, notes: list[str], files: list[Path]) -> Path:
    description = {
        "format": RUN_FORMAT,
        **describe(result),
        "verdict": {
            "size": result.size if result.size < math.inf else None,
            "text": headlines(result),
        },
        "warnings": result.warnings,
        "checks": list(map(asdict, result.checks)),
        "notes": notes,
        "files": {path.name: content_digest(path) for path in files},
    }
    (path := folder / RUN_DESCRIPTION).write_text(json.dumps(description, indent=2))
    return path


def _save_defended(result: Result, folder: Path) -> list[Path]:
    """Save what a defence made of the model."""
    hardened = result.model.classifier.original
    if isinstance(result.model, Guard):
        sample = result.schema.encode(result.original.head(GUARD_SAMPLE_ROWS))
        result.model.save(folder / GUARD_FILE, sample)
        return [folder / GUARD_FILE]
    return save_hardened(hardened, folder) if result.setup.hardened else []
