"""MLflow: one run per job."""

import json
import logging
import math
import os
import platform
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import Any

from filelock import FileLock

from tabprobe.app.job import Job
from tabprobe.base.errors import TrackingError, blamed_on
from tabprobe.base.redaction import REDACTED, redact
from tabprobe.base.store import atomic, fingerprint

for name, value in {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",  # the default keeps trying for minutes
    "MLFLOW_HTTP_REQUEST_BACKOFF_FACTOR": "1",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
}.items():
    os.environ.setdefault(name, value)

import mlflow  # noqa: E402  (it reads the variables above as it loads)
from mlflow.entities import Dataset, DatasetInput, Metric  # noqa: E402

SQLITE = "sqlite:///"
# Without this, the UI opens on its pages for language models.
EXPERIMENT_TAGS = {"mlflow.experimentKind": "custom_model_development"}

_failures: list[TrackingError] = []


def connect(settings: Mapping[str, Any]) -> str:
    """Open the store, and give the experiment's id."""
    uri, name = settings["uri"], settings["experiment"]
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    with blamed_on(f"cannot use the MLflow store {redact(uri)}"):
        if uri.startswith(SQLITE):
            _create_database(Path(uri.removeprefix(SQLITE)))
        mlflow.set_tracking_uri(uri)
        client = mlflow.MlflowClient()
        if client.get_experiment_by_name(name) is None:
            with suppress(mlflow.MlflowException):  # another job may have been quicker
                client.create_experiment(name, tags=EXPERIMENT_TAGS)
        return client.get_experiment_by_name(name).experiment_id


def _create_database(path: Path) -> None:
    """Jobs that create it at once, or one killed halfway, would leave it broken for good."""
    if path.exists():
        return
    with FileLock(f"{path}.lock"):
        if not path.exists():
            with atomic(path) as scratch:
                for leftover in scratch.parent.glob(f"{scratch.name}*"):
                    leftover.unlink()
                mlflow.MlflowClient(f"{SQLITE}{scratch}").search_experiments()


def forgiven[**P, T](function: Callable[P, T]) -> Callable[P, T | None]:
    """For what logs to the current run. A failure is kept until the run ends, and ends logging."""

    @wraps(function)
    def attempt(*arguments: P.args, **keywords: P.kwargs) -> T | None:
        if not _failures:
            with _noting_failure():
                return function(*arguments, **keywords)
        return None

    return attempt


@contextmanager
def _noting_failure() -> Iterator[None]:
    store = redact(mlflow.get_tracking_uri())
    try:
        with blamed_on(f"cannot log to the MLflow store {store}", TrackingError):
            yield
    except TrackingError as error:
        if not _failures:
            _failures.append(error)


@contextmanager
def tracked(
    job: Job,
    experiment: str,
    parameters: Mapping[str, str],
    tags: Mapping[str, str] | None = None,
    raises: bool = True,
) -> Iterator[list[TrackingError]]:
    """A run that ends as FINISHED only if the block does, and all of it was logged.

    The block runs even if MLflow fails. It is given a list, which in the end holds that failure.

    Args:
        job: Gives the run's name.
        experiment: The experiment's id.
        parameters: The settings that are known so far.
        tags: Further tags.
        raises: Whether to raise such a failure after the block.
    """
    _failures.clear()
    status = "FAILED"
    try:
        _start(job, experiment, tags or {})
        log_params(parameters)
        yield _failures
        status = "FAILED" if _failures else "FINISHED"
    except KeyboardInterrupt:
        status = "KILLED"
        raise
    finally:
        with _noting_failure():
            mlflow.end_run(status)
    if _failures and raises:
        raise _failures[0]


@forgiven
def _start(job: Job, experiment: str, tags: Mapping[str, str]) -> None:
    task = job.settings["task"]["name"]
    sweep = job.settings["tracking"]["sweep"]
    name = job.run_name if task == "evaluate" else f"{task} {job.title}"
    tags = {**job.labels, **tags, "task": task, "mlflow.runName": name}
    place = fingerprint(platform.node(), job.folder.resolve())
    if job.settings["resume"] is not None:
        _mark_killed(experiment, place)
    # Under `mlflow run` the run exists already, in an experiment of the caller's choosing.
    mlflow.start_run(experiment_id=None if "MLFLOW_RUN_ID" in os.environ else experiment)
    mlflow.set_tags(tags | {"folder": place} | ({"sweep": sweep} if sweep else {}))


def _mark_killed(experiment: str, place: str) -> None:
    """This process holds the folder, so a run that still seems to be using it was killed."""
    client = mlflow.MlflowClient()
    wanted = f"attributes.status = 'RUNNING' and tags.folder = '{place}'"
    for run in client.search_runs([experiment], wanted):
        client.set_terminated(run.info.run_id, "KILLED")


def current_run() -> Any:
    return mlflow.active_run().info


def finished_runs(experiment: str, tags: Mapping[str, str]) -> list[Any]:
    """Newest first."""
    runs = mlflow.search_runs([experiment], "attributes.status = 'FINISHED'", output_format="list")
    return [run for run in runs if tags.items() <= run.data.tags.items()]


def is_finished(experiment: str, key: str) -> bool:
    wanted = f"attributes.status = 'FINISHED' and tags.key = '{key}'"
    return bool(mlflow.search_runs([experiment], wanted, max_results=1, output_format="list"))


@forgiven
def log_params(values: Mapping[str, Any], prefix: str = "") -> None:
    """One that is logged already, as under `mlflow run`, cannot take another value."""
    logged = mlflow.get_run(current_run().run_id).data.params
    named = {re.sub(r"[^\w./ -]", "_", prefix + name): value for name, value in values.items()}
    mlflow.log_params({name: redact(str(named[name]))[:500] for name in named.keys() - logged})


@forgiven
def log_metrics(
    metrics: Mapping[str, float],
    curves: Mapping[str, Mapping[int, float]] | None = None,
) -> None:
    """In one batch. Values that are not finite are left out: MLflow would alter them."""
    now = int(time.time() * 1000)
    series = {name: {0: value} for name, value in metrics.items()} | dict(curves or {})
    points = [
        Metric(name, float(v), now, int(step))
        for name, own in series.items()
        for step, v in own.items()
        if math.isfinite(v)
    ]
    mlflow.MlflowClient().log_batch(current_run().run_id, points)


@forgiven
def log_dataset(name: str, digest: str) -> None:
    client = mlflow.MlflowClient()
    run_id = current_run().run_id
    name = name[:400]
    inputs = [DatasetInput(Dataset(name, digest, "local", json.dumps({"uri": name})))]
    try:
        client.log_inputs(run_id, inputs)
    except mlflow.MlflowException:  # another job registered the same data set at that moment
        client.log_inputs(run_id, inputs)


@forgiven
def log_files(files: Iterable[Path]) -> None:
    for path in files:
        mlflow.log_artifact(str(path))


def where_to_look(settings: Mapping[str, Any]) -> str:
    uri = redact(settings["uri"]).replace(f"{REDACTED}@", "")
    if uri.startswith("http"):
        return uri
    return "mlflow ui" if uri == f"{SQLITE}mlflow.db" else f"mlflow ui --backend-store-uri {uri}"
