"""task=train: train a target, and log it as an MLflow model."""

import numpy as np

from tabprobe.app import parameters, tracking
from tabprobe.app.job import Job
from tabprobe.app.logged_models import log_model
from tabprobe.app.workspace import Workspace
from tabprobe.base.output_directory import METRICS_FILE, validate_replaceable
from tabprobe.models.loading.adapters import adapt
from tabprobe.models.training.export import save_model
from tabprobe.report import terminal
from tabprobe.report.folder import replace_run
from tabprobe.report.numbers import percent
from tabprobe.report.outputs import write_metrics
from tabprobe.results.metrics import performance_metrics


def run(job: Job) -> None:
    workspace = Workspace(job.settings)
    validate_replaceable(job.folder, [METRICS_FILE])
    trainer = workspace.trainer()
    frame, labels = workspace.dataset.part("test")
    classes = np.unique(workspace.dataset.labels.to_numpy())
    experiment = tracking.connect(job.settings["tracking"])
    with tracking.tracked(job, experiment, parameters.of_training(workspace)):
        tracking.log_dataset(job.labels["dataset"], workspace.data_digest)
        tracking.log_params(trainer.params, prefix="trained.")
        predicted = adapt(workspace.model, frame.head(), classes.tolist()).predict(frame)
        truth = np.searchsorted(classes, labels.to_numpy())
        metrics = performance_metrics(truth, predicted, len(classes))
        with replace_run(job.folder) as staging_directory:
            path = job.folder / save_model(workspace.model, staging_directory).name
            write_metrics(metrics, staging_directory)
        terminal.say(f"\n{job.title}", style="bold")
        terminal.show_table(
            (name.removeprefix("model/"), percent(value)) for name, value in metrics.items()
        )
        terminal.say(f"Model:  {path}")
        uri = log_model(workspace.model, "model", workspace.model_digest)
        tracking.log_metrics(metrics)
    terminal.say(f"MLflow: {uri}")
