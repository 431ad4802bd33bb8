"""The checkpoint and the saved settings of a run, whose output directory may hold earlier runs.

A run in the directory of a finished one works in `.incomplete/` until its results are written. The
checkpoint of a stopped run moves to `stopped/`, `stopped-2/`, ..., where it can still be resumed.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from tabprobe.app.job import INCOMPLETE_DIRECTORY, Job, find_state_directory
from tabprobe.base.errors import InputError
from tabprobe.base.locks import LOCK, exclusive
from tabprobe.base.output_directory import (
    METRICS_FILE,
    RUN_DESCRIPTION,
    SETTINGS_DIRECTORY,
    find_unused_path,
    has_own_settings,
    initialize_manifest,
    remove_own_files,
    replace_files,
)
from tabprobe.runner.checkpoint import (
    FINISHED_MARKER,
    ROWS_FILE,
    Checkpoint,
    list_checkpoint_files,
    validate_rows_file,
)

STOPPED_DIRECTORY = "stopped"


@contextmanager
def open_output_directory(job: Job) -> Iterator[None]:
    """Lock the job's output directory, and save the settings unless it holds an earlier run."""
    directory = job.folder
    with exclusive(directory):
        has_settings = (directory / SETTINGS_DIRECTORY / "hydra.yaml").exists()
        if has_settings and job.settings_files and not has_own_settings(directory):
            raise InputError(
                f"{directory / SETTINGS_DIRECTORY} belongs to another application; "
                "set hydra.run.dir to another directory"
            )
        # Earlier versions wrote neither a manifest nor the marker of a finished checkpoint.
        files = (METRICS_FILE, RUN_DESCRIPTION, ROWS_FILE)
        if initialize_manifest(directory) and all((directory / name).exists() for name in files):
            (directory / FINISHED_MARKER).touch()
        if not has_settings and not _has_results(directory):
            _write_settings(job, directory)
        yield
        if job.settings["task"]["name"] != "evaluate" and not (directory / ROWS_FILE).exists():
            _write_settings(job, directory)


@contextmanager
def stage_run(job: Job, inputs: dict[str, str]) -> Iterator[Checkpoint]:
    """Yield the checkpoint of an evaluation, whose results the block writes.

    If the block is refused before the attack starts, the directory is restored.

    Args:
        job: The evaluation.
        inputs: Digests, by name, of further inputs that a resumed run must have too.
    """
    directory = job.folder
    incomplete_directory = directory / INCOMPLETE_DIRECTORY
    source_directory = None
    if job.settings["resume"] is not None:
        source_directory = find_state_directory(job.saved_in)
        if source_directory.resolve() == find_state_directory(directory).resolve():
            if not (source_directory / SETTINGS_DIRECTORY).exists():
                _write_settings(job, source_directory)
            checkpoint = Checkpoint(source_directory, inputs)
            try:
                yield checkpoint
            finally:
                if checkpoint.has_started:  # A later resume keeps what this one changed.
                    with suppress(OSError):
                        _write_settings(job, source_directory)
            _finish_run(directory, source_directory)
            return
    validate_rows_file(directory)
    state_directory = get_partial_directory(job)
    stopped_directories = {
        origin: _archive_stopped_run(origin, directory)
        for origin in dict.fromkeys([state_directory, incomplete_directory])
        if (origin / ROWS_FILE).exists()
    }
    _write_settings(job, state_directory)
    checkpoint = Checkpoint(source_directory or state_directory, inputs)
    try:
        yield checkpoint
    except Exception as error:
        if not (checkpoint.has_started or isinstance(error, OSError)):
            _remove_checkpoint(state_directory)
            if state_directory in (incomplete_directory, *stopped_directories):
                remove_own_files(state_directory / SETTINGS_DIRECTORY)
            for origin, stopped_directory in stopped_directories.items():
                _move_state(stopped_directory, origin)
                remove_own_files(stopped_directory)
            if not (incomplete_directory / ROWS_FILE).exists():
                remove_own_files(incomplete_directory)
        raise
    _finish_run(directory, state_directory)


def get_partial_directory(job: Job) -> Path:
    """Return the directory for the files of an unfinished run, which replace no finished run."""
    return job.folder / INCOMPLETE_DIRECTORY if _has_results(job.folder) else job.folder


def _has_results(directory: Path) -> bool:
    """DVC removes `metrics.json` before it repeats a stage, but not the checkpoint."""
    return (directory / METRICS_FILE).exists() or (directory / FINISHED_MARKER).exists()


def _write_settings(job: Job, directory: Path) -> None:
    if not job.settings_files:
        return
    initialize_manifest(directory)
    with replace_files(directory / SETTINGS_DIRECTORY, "settings", back_up=True) as staging:
        for name, text in job.settings_files.items():
            (staging / name).write_text(text, "utf-8")


def _finish_run(directory: Path, state_directory: Path) -> None:
    if state_directory.resolve() != directory.resolve():
        if (directory / ROWS_FILE).exists() and not (directory / FINISHED_MARKER).exists():
            _archive_stopped_run(directory, directory)
        _remove_checkpoint(directory)
        remove_own_files(directory / SETTINGS_DIRECTORY)
        _move_state(state_directory, directory)
    remove_own_files(directory / INCOMPLETE_DIRECTORY)
    if (directory / ROWS_FILE).exists():
        (directory / FINISHED_MARKER).touch()


def _archive_stopped_run(state_directory: Path, output_directory: Path) -> Path:
    stopped_directory = find_unused_path(output_directory / STOPPED_DIRECTORY)
    with exclusive(state_directory / ROWS_FILE.parent):
        _move_state(state_directory, stopped_directory)
    _remove_checkpoint(state_directory)
    return stopped_directory


def _move_state(source: Path, destination: Path) -> None:
    for path in list_checkpoint_files(source):
        target = destination / path.relative_to(source)
        target.parent.mkdir(parents=True, exist_ok=True)
        path.rename(target)
    _remove_checkpoint(source)
    if has_own_settings(source):
        initialize_manifest(destination)
        with replace_files(destination / SETTINGS_DIRECTORY, "settings", back_up=True) as staging:
            for path in (source / SETTINGS_DIRECTORY).glob("*.yaml"):
                shutil.copyfile(path, staging / path.name)
        remove_own_files(source / SETTINGS_DIRECTORY)


def _remove_checkpoint(directory: Path) -> None:
    for path in list_checkpoint_files(directory):
        path.unlink()
    checkpoint_directory = directory / ROWS_FILE.parent
    if checkpoint_directory.is_dir():
        (checkpoint_directory / LOCK).unlink(missing_ok=True)
        for path in sorted(checkpoint_directory.glob("fitted/**/"), reverse=True):
            with suppress(OSError):  # It holds the user's files.
                path.rmdir()
        with suppress(OSError):
            checkpoint_directory.rmdir()
