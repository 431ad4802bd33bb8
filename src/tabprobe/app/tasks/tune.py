"""task=tune: search a model's hyperparameters, and leave the best where training finds them."""

from pathlib import Path

import numpy as np
import optuna
import yaml
from filelock import FileLock

from tabprobe.app import parameters, tracking
from tabprobe.app.job import Job
from tabprobe.app.workspace import Workspace
from tabprobe.base.errors import blamed_on
from tabprobe.base.output_directory import replace_files
from tabprobe.base.store import fingerprint
from tabprobe.models.training.tuning import Tuning, folds_of
from tabprobe.report import terminal


def run(job: Job) -> None:
    settings, workspace = job.settings, Workspace(job.settings)
    task, model = settings["task"], settings["model"]["name"]
    tuning, digest = _tuning(workspace)
    name = f"{settings['dataset']['name']}-{model}-{digest}"
    experiment = tracking.connect(settings["tracking"])
    with tracking.tracked(job, experiment, parameters.of_tuning(settings), {"study": name}):
        study = _open_study(name, task["storage"], Path(settings["paths"]["cache"]))
        tuning.run(study, task["trials"], _log_trial)
        path = workspace.tuned_path(model)
        with (
            FileLock(Path(settings["paths"]["cache"], "tuned.lock")),  # Jobs share the manifest.
            replace_files(path.parent, model, back_up=True) as staging_directory,
        ):
            (staging_directory / path.name).write_text(yaml.safe_dump(study.best_params))
        tracking.log_params(study.best_params, prefix="best.")
        tracking.log_metrics({"log_loss": study.best_value})
        terminal.say(f"{job.title}: log loss {study.best_value:.4f} with {study.best_params}")
        terminal.say(f"Written to {path}")


def _tuning(workspace: Workspace) -> tuple[Tuning, str]:
    """The search, and a digest that tells which earlier study it continues."""
    settings = workspace.settings
    untuned = workspace.trainer({})
    dataset = workspace.dataset
    task = settings["task"]
    model = settings["model"]
    seed = settings["seed"]
    space = {key: own for key, own in model["search"].items() if model["params"].get(key) is None}
    training = dataset.parts[workspace.training_part]
    rows = np.random.default_rng(seed).permutation(training)[: task["max_rows"]]
    frame = dataset.frame.iloc[rows]
    labels = dataset.labels.iloc[rows]
    groups = rows if dataset.groups is None else dataset.groups[rows]
    folds = folds_of(labels, groups, task["folds"], seed)
    tuning = Tuning(workspace.trainer, space, frame, labels, folds, seed, settings["n_jobs"])
    return tuning, fingerprint(workspace.data_digest, untuned, space, rows, task["folds"])


@tracking.forgiven
def _log_trial(trial: optuna.trial.FrozenTrial) -> None:
    with tracking.mlflow.start_run(
        experiment_id=tracking.current_run().experiment_id,
        run_name=f"trial {trial.number}",
        nested=True,
        tags={"state": trial.state.name},
    ):
        tracking.log_params(trial.params)
        tracking.log_metrics({"log_loss": trial.intermediate_values[trial.last_step or 0]})


def _open_study(name: str, storage: str, locks: Path) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    locks.mkdir(parents=True, exist_ok=True)
    # Jobs must not create the tables at once.
    with FileLock(locks / "optuna.lock"), blamed_on(f"cannot use task.storage={storage}"):
        return optuna.create_study(
            study_name=name,
            storage=storage,
            pruner=optuna.pruners.MedianPruner(),
            load_if_exists=True,
        )
