"""task=evaluate: attack a model, score the rows, and record the run."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

import numpy as np

from tabprobe.app import parameters, tracking
from tabprobe.app.gate import Gate, Verdict
from tabprobe.app.job import INCIDENTAL, Job
from tabprobe.app.options import evaluation_options, under_gate
from tabprobe.app.recording import find_hard_set, log_run, upload
from tabprobe.app.resuming import spare_baseline
from tabprobe.app.run_folder import get_partial_directory, stage_run
from tabprobe.app.user_code import named_code
from tabprobe.app.workspace import Workspace
from tabprobe.base.errors import GateFailed, InputError, TrackingError, is_out_of_space
from tabprobe.base.output_directory import validate_replaceable
from tabprobe.base.parallel import workers
from tabprobe.base.progress import bar
from tabprobe.base.sources import named_code_digest
from tabprobe.base.store import fingerprint, software
from tabprobe.defenses.base import Defense
from tabprobe.evaluation import evaluate
from tabprobe.models.training.export import EXPORTED_NETWORK, MODEL_FILES
from tabprobe.report import terminal
from tabprobe.report.folder import (
    COMMON_FILES,
    GUARD_FILE,
    HARD_SET_FILE,
    REPORT,
    replace_run,
    write_run,
)
from tabprobe.report.outputs import write_rows
from tabprobe.report.printout import show_result
from tabprobe.results.baseline.loading import Baseline
from tabprobe.results.result import Result
from tabprobe.results.selection import Selection
from tabprobe.runner.checkpoint import ROWS_FILE, Checkpoint


def run(job: Job) -> None:
    settings, workspace = job.settings, Workspace(job.settings)
    spare_baseline(settings["baseline"], job.folder)
    gate = Gate.of(settings)
    options = evaluation_options(workspace)
    options = under_gate(options, gate, job.sets_rows) if gate else options
    if options["defense"].retrains:
        _refuse_overwriting(workspace, job)
    if not workspace.supplied_model and workers(settings["n_jobs"]) > 1:
        traits = options["defense"].traits(workspace.traits)
        options["attack"].compile_ahead(traits, settings["norm"])  # Training takes a while.
    validate_replaceable(job.folder, _list_output_files(job, options["defense"]))
    _ = workspace.dataset  # A mistake in the table ends the command before a run is opened.
    experiment = tracking.connect(settings["tracking"])
    key = _key(workspace, options["select"], options["baseline"])
    skips = settings["tracking"]["skip_finished"]
    skips = job.in_sweep if skips is None else skips
    if skips and not gate and tracking.is_finished(experiment, key):  # a gate is always judged
        terminal.say(f"{job.title}: finished before, skipped")
        return
    known = parameters.of_evaluation(workspace, options)
    is_file = workspace.supplied_model and workspace.model_path.exists()
    inputs = {"the model's file": workspace.model_digest} if is_file else {}
    with tracking.tracked(job, experiment, known, {"key": key}, raises=False) as failures:
        tracking.log_dataset(job.labels["dataset"], workspace.data_digest)
        with stage_run(job, inputs) as checkpoint, _saying_how_to_resume(job):
            result = _evaluate(job, workspace, options, checkpoint)
            formative = parameters.formative(workspace, options, result)
            setup = replace(result.setup, labels=job.labels, settings=formative)
            setup = replace(setup, class_names=workspace.class_names)
            verdict = _keep(job, workspace, replace(result, setup=setup), gate)
    _conclude(job, verdict, failures)


def _list_output_files(job: Job, defense: Defense) -> list[str]:
    """Return the names that are known before the attack, so that a conflict costs no time."""
    names = list(COMMON_FILES)
    if defense.retrains:
        names += [*MODEL_FILES, EXPORTED_NETWORK]
    if defense.needs_detectors:
        names.append(GUARD_FILE)
    if job.settings["attack_set"]["hard_above"] is not None:
        names.append(HARD_SET_FILE)
    return names


def _refuse_overwriting(workspace: Workspace, job: Job) -> None:
    given = workspace.model_path.resolve() if workspace.supplied_model else None
    if given and given.stem == "model" and given.parent == job.folder.resolve():
        raise InputError(
            f"the hardened model could overwrite {workspace.model_path}; "
            "give hydra.run.dir another folder"
        )


def _keep(job: Job, workspace: Workspace, result: Result, gate: Gate | None) -> Verdict | None:
    """MLflow comes last, so that nothing waits for it or is lost with it."""
    verdict = gate.judge(result) if gate else None
    result.metrics.update(verdict.metrics if verdict else {})
    with bar("Writing the report"):
        text, hard_set = verdict.text if verdict else None, find_hard_set(job, result)
        files, notes = write_run(result, job.folder, workspace.dataset.log, text, hard_set)
    show_result(result, job.title, notes)
    terminal.say(f"\nReport: {job.folder / REPORT}")
    terminal.say(*(f"Hardened model: {path}" for path in files if path.stem == "model"))
    with bar("Logging to MLflow"):
        log_run(workspace, result, files)
    return verdict


def _conclude(job: Job, verdict: Verdict | None, failures: list[TrackingError]) -> None:
    """A failed gate decides the exit status, whatever became of MLflow."""
    if not failures:
        terminal.say(f"Runs:   {tracking.where_to_look(job.settings['tracking'])}")
    if verdict and not verdict.passed:
        for failure in failures:
            print(f"error: {failure}", file=sys.stderr)
        raise GateFailed(verdict.text)
    if verdict:
        terminal.say(verdict.text)
    for failure in failures:
        failure.add_note(f"The results are in {job.folder}; {job.resume_setting} logs them again.")
        raise failure


@contextmanager
def _saying_how_to_resume(job: Job) -> Iterator[None]:
    """Also writes the tables of the finished rows, where an error carries them."""
    try:
        yield
    except (Exception, KeyboardInterrupt) as error:
        result = getattr(error, "result", None)
        if isinstance(result, Result) and not is_out_of_space(error):
            with suppress(OSError, InputError):
                directory = get_partial_directory(job)
                with replace_run(directory) as staging_directory:
                    files = write_rows(result, staging_directory)
                upload(result, [directory / path.name for path in files])
                if count := result.attacked.sum():
                    error.add_note(f"The {count:,} finished rows are in {directory}.")
        if isinstance(result, Result) or isinstance(error, OSError | KeyboardInterrupt):
            error.add_note(f"To go on from here, add {job.resume_setting} to the command.")
        raise


def _key(workspace: Workspace, select: Selection, baseline: Baseline | None) -> str:
    """Alike for two runs only if they would find the same."""
    essential = {k: value for k, value in workspace.settings.items() if k not in INCIDENTAL}
    inputs = workspace.data_digest, workspace.model_digest, workspace.tuned("surrogate")
    code = map(named_code_digest, named_code(workspace.settings))
    rows = select.rows, select.hard_set, baseline and baseline.digest
    return fingerprint(essential, *inputs, *rows, software(), *code)


def _evaluate(
    job: Job, workspace: Workspace, options: dict[str, Any], checkpoint: Checkpoint
) -> Result:
    dataset = workspace.dataset
    positions = dataset.parts["attacker"], dataset.parts["target"]
    attacker = None if np.array_equal(*positions) else dataset.part("attacker")
    # Copies of the rows that detectors are fitted on would set their thresholds too low.
    unseen = None if np.isin(*positions).any() else attacker
    if job.settings["resume"] is not None and not (checkpoint.folder / ROWS_FILE).exists():
        terminal.say(f"Nothing is saved in {job.saved_in} yet, so the run starts afresh.")
    return evaluate(
        workspace.model,
        *dataset.part("test"),
        dataset.part("target"),
        dataset.schema,
        attacker=attacker,
        calibration=unseen,
        store=workspace.store,
        resume=checkpoint,
        **options,
    )
