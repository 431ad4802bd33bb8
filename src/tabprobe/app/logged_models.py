"""Trained models as MLflow models, without pickle."""

import tempfile
from importlib.metadata import version
from pathlib import Path
from typing import Any

from tabprobe.app.tracking import current_run, forgiven, mlflow
from tabprobe.base.skops_files import skops_io
from tabprobe.models.inspection.inputs import library_of

LIBRARIES = ["scikit-learn", "skops", "xgboost", "lightgbm"]


def has_model(digest: str) -> bool:
    """In the current run's experiment."""
    experiments = [current_run().experiment_id]
    found = mlflow.MlflowClient().search_logged_models(experiments, f"tags.digest = '{digest}'")
    return any(model.status == "READY" for model in found)


@forgiven
def log_model(model: Any, name: str, digest: str) -> str:
    """Gives its URI."""
    library = library_of(model)
    # Naming the requirements saves MLflow the seconds that it takes to infer them.
    packages = ["tabprobe"] if library == "tabprobe" else LIBRARIES
    requirements = [f"{package}=={version(package)}" for package in packages]
    options = {"name": name, "tags": {"digest": digest}, "pip_requirements": requirements}
    if library == "tabprobe":
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model.npz"))
            options |= {"loader_module": "tabprobe.models.files", "data_path": str(path)}
            return mlflow.pyfunc.log_model(**options).model_uri
    if library == "sklearn":
        trusted = skops_io().get_untrusted_types(data=skops_io().dumps(model))
        options |= {"serialization_format": "skops", "skops_trusted_types": trusted}
    return getattr(mlflow, library).log_model(model, **options).model_uri
