"""Keeping a finished evaluation: in its folder, and in MLflow."""

import json
import tempfile
from pathlib import Path
from typing import Any

import pandas as pd

from tabprobe.app import parameters, tracking
from tabprobe.app.job import Job
from tabprobe.app.logged_models import has_model, log_model
from tabprobe.app.workspace import Workspace
from tabprobe.base.output_directory import RUN_DESCRIPTION
from tabprobe.base.store import fingerprint
from tabprobe.models.inspection.inputs import library_of
from tabprobe.models.training.export import SAVED_LIBRARIES
from tabprobe.report.folder import GUARD_FILE, HARD_SET_FILE
from tabprobe.report.outputs import write_used_columns
from tabprobe.results.result import Result
from tabprobe.results.unused_columns import find_black_box_identifiers, find_unused_columns


def find_hard_set(job: Job, result: Result) -> dict[str, pd.Series]:
    """Return by file name the pairs that ended farther than `attack_set.hard_above`, if set.

    Args:
        job: Gives the setting.
        result: A finished evaluation.
    """
    if (above := job.settings["attack_set"]["hard_above"]) is None:
        return {}
    is_hard = result.attacked & (result.distances > above)
    hard = result.rows[is_hard].iloc[(-result.distances[is_hard]).argsort(kind="stable")]
    return {HARD_SET_FILE: hard["start_row"].rename_axis("row")}


@tracking.forgiven
def log_run(workspace: Workspace, result: Result, files: list[Path]) -> None:
    """Log a run that is written already to the current MLflow run.

    Args:
        workspace: Gives the model.
        result: A finished evaluation.
        files: What `write_run` wrote.
    """
    tracking.log_params(parameters.of_result(result))
    tracking.log_metrics(result.metrics, _curves(result))
    if not workspace.supplied_model and not has_model(workspace.model_digest):
        log_model(workspace.model, "model", workspace.model_digest)
    hardened = result.model.classifier.original
    if result.setup.hardened and library_of(hardened) in SAVED_LIBRARIES:
        log_model(hardened, "hardened", fingerprint(*result.model.identity))
    upload(result, files)


@tracking.forgiven
def upload(result: Result, files: list[Path]) -> None:
    """Log files to MLflow, where others can read them, less the columns that nothing used.

    Args:
        result: The evaluation that the files hold.
        files: What this run wrote.
    """
    unused_columns = [*find_unused_columns(result), *find_black_box_identifiers(result)]
    paths = {path.name: path for path in files}
    with tempfile.TemporaryDirectory() as scratch:
        copies = write_used_columns(result, Path(scratch), unused_columns)
        if unused_columns:
            paths.pop(GUARD_FILE, None)  # It holds every input's levels, and some rows.
            if RUN_DESCRIPTION in paths:
                copies.append(
                    _copy_description(paths[RUN_DESCRIPTION], Path(scratch), unused_columns)
                )
        tracking.log_files((paths | {path.name: path for path in copies}).values())


def _copy_description(path: Path, directory: Path, unused_columns: list[Any]) -> Path:
    """Copy `run.json` to `directory` without the levels and bounds of `unused_columns`."""
    description = json.loads(path.read_bytes())
    for name in unused_columns:
        description["threat_model"].pop(f"column {name}", None)
    unused_notes = tuple(f"Column {name!r} " for name in unused_columns)
    description["notes"] = [
        note for note in description["notes"] if not note.startswith(unused_notes)
    ]
    (copy := directory / path.name).write_text(json.dumps(description, indent=2))
    return copy


def _curves(result: Result) -> dict[str, dict[int, float]]:
    """MLflow's steps are whole numbers."""
    thousandths = (result.robustness["distance"] * 1000).round().astype(int)
    by_distance = result.robustness.drop(columns="distance").groupby(thousandths).last()
    return {
        **result.convergence.set_index("queries").add_prefix("by_queries/").to_dict(),
        **by_distance.add_prefix("by_thousandths_of_distance/").to_dict(),
    }
