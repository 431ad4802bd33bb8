"""Choosing the fastest back end that provably gives a classifier's own labels."""

from dataclasses import replace

import numpy as np
import pandas as pd

from tabprobe.models.backends.base import Backend
from tabprobe.models.backends.linear.compile import compile_linear, is_linear
from tabprobe.models.backends.probing import Unsupported
from tabprobe.models.backends.trees.compile import compile_trees
from tabprobe.models.classifier import Classifier
from tabprobe.models.inspection.layers import Layers
from tabprobe.models.model import Model
from tabprobe.schema.schema import Schema

CHECKED_ROWS = 1_000


def compile_model(
    classifier: Classifier,
    schema: Schema,
    sample: np.ndarray,
    n_jobs: int = -1,
    attacked: pd.DataFrame | None = None,
) -> Model:
    """The classifier behind the fastest back end that acts as it does.

    Args:
        classifier: The model.
        schema: Its columns.
        sample: Encoded rows on which to check compiled code against the library.
        n_jobs: The threads that compiled code may use.
        attacked: The rows that will be edited, if they are known.
    """
    original, sample = classifier.original, sample[:CHECKED_ROWS]
    backend: Backend
    try:
        if hasattr(original, "as_network") and (network := original.as_network(schema)):
            from tabprobe.models.backends.torch.backend import torch_backend

            network = replace(network, tally=classifier.tally)
            backend = torch_backend(network, classifier)
        elif is_linear(Layers.of(original).estimator):
            backend = compile_linear(classifier, schema, sample)
        else:
            backend = compile_trees(classifier, schema, sample, attacked, n_jobs)
        return Model(classifier, schema, backend, n_jobs, backend.link.cuts(classifier.edges))
    except Unsupported as reason:
        return Model.called(classifier, schema, str(reason), n_jobs)
