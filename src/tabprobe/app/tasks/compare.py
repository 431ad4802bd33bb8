"""task=compare: tables, tests and figures over finished runs."""

import tempfile
from glob import glob
from pathlib import Path
from typing import Any

from tabprobe.app import tracking
from tabprobe.app.job import Job
from tabprobe.base.errors import InputError, TrackingError, blamed_on
from tabprobe.base.output_directory import replace_files
from tabprobe.base.progress import track
from tabprobe.comparison.document import PAGE, write_comparison
from tabprobe.comparison.runs import FILES, GROUPS, Run, read_run
from tabprobe.report import terminal
from tabprobe.results.older_runs import without_seed
from tabprobe.results.robustness import as_sizes

UNLABELLED = ("seed", "epsilon", "baseline", "dataset.path", "dataset.label", "model.path")
MAX_LINES = 30  # of a table in the terminal


def run(job: Job) -> None:
    task, epsilon = job.settings["task"], as_sizes(job.settings["epsilon"])
    if task["folders"]:
        runs = _runs_in(task["folders"])
    else:
        with blamed_on("cannot read runs from MLflow", TrackingError):
            runs = _tracked_runs(job)
    if not runs:
        raise InputError(
            "there is no finished run to compare; start with, say, `-m attack=hsj,whittle`"
        )
    with replace_files(job.folder, "comparison") as staging_directory:
        tables = write_comparison(runs, task["thresholds"], staging_directory, epsilon)
    shown = (
        text
        for name, text in tables.items()
        if name.startswith("robust_accuracy") or (name != "tests" and text.count("\n") <= MAX_LINES)
    )
    terminal.say(*shown, f"All tables, tests and figures: {job.folder / PAGE}")


def _runs_in(patterns: str | list[str]) -> list[Run]:
    """From the oldest to the newest."""
    patterns = patterns if isinstance(patterns, list) else [patterns]
    # A pattern may be absolute, which pathlib's own glob refuses.
    found = {Path(own) for pattern in patterns for own in glob(str(pattern))}  # noqa: PTH207
    ends = sorted(filter(Path.exists, (folder / "metrics.json" for folder in found)))
    return [read_run(end.parent) for end in sorted(ends, key=lambda end: end.stat().st_mtime)]


def _setting(run: Any) -> tuple[object, ...]:
    """What was typed for a tracked run. Earlier releases kept the seed in the data set's label."""
    tags, parameters = run.data.tags, run.data.params
    detectors = {key.split(".")[1] for key in parameters if key.startswith("detector.")}
    labels = (without_seed(tags[group]) for group in GROUPS)
    others = (parameters.get(key, "None") for key in UNLABELLED)
    return *labels, *others, *sorted(detectors)


def _tracked_runs(job: Job) -> list[Run]:
    """The newest run of each setting."""
    sweep = job.settings["task"]["sweep"]
    tags = {"task": "evaluate"} | ({"sweep": str(sweep)} if sweep else {})
    found = tracking.finished_runs(tracking.connect(job.settings["tracking"]), tags)
    newest = {_setting(run): run.info.artifact_uri for run in reversed(found)}
    return [_downloaded(uri) for uri in track(list(newest.values()), "Reading runs")]


def _downloaded(uri: str) -> Run:
    """By the files' own address, as by the run's id each file would cost two more queries."""
    artifacts = tracking.mlflow.artifacts
    with tempfile.TemporaryDirectory() as scratch:
        for name in {Path(own.path).name for own in artifacts.list_artifacts(uri)} & set(FILES):
            artifacts.download_artifacts(f"{uri}/{name}", dst_path=scratch)
        return read_run(Path(scratch))
