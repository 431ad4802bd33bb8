"""Telling a library's own model from code that may do anything, such as call a service."""

from typing import Any

from tabprobe.models.backends.http.endpoint import Endpoint
from tabprobe.models.inspection.classes import LIBRARIES, is_instance, library_of


def is_from_library(model: Any) -> bool:
    """Whether a known library answers in this process, so that a query costs only time."""
    is_pyfunc = is_instance(model, "tabprobe.models.loading.mlflow_signatures", "PyfuncModel")
    if is_pyfunc or isinstance(model, Endpoint):
        return False
    return library_of(model) in LIBRARIES or is_instance(model, "torch.nn", "Module")


def is_function(model: Any) -> bool:
    """Whether it is an endpoint, or the user's code that is simply called on rows."""
    return not (hasattr(model, "predict") or is_from_library(model))
