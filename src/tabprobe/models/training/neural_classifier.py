"""A network trained here, as a model that predicts, saves and loads."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from tabprobe.base.plain import load_plain, save_plain, with_present_names
from tabprobe.models.backends.torch.network import Network
from tabprobe.models.backends.torch.optimiser import seeded
from tabprobe.models.preprocessor import Preprocessor
from tabprobe.models.training.neural import Recipe
from tabprobe.schema.inference import infer_schema
from tabprobe.schema.schema import Schema


@dataclass(frozen=True)
class NeuralClassifier:
    """A trained network with scikit-learn's prediction methods.

    Args:
        recipe: How it was built and trained.
        schema: That of its training rows.
        network: The trained module.
        classes_: Its labels, sorted.
    """

    recipe: Recipe
    schema: Schema
    network: Network
    classes_: np.ndarray

    @classmethod
    def trained(
        cls,
        recipe: Recipe,
        frame: pd.DataFrame,
        labels: pd.Series,
        shape: Sequence[int] | None,
        seed: int,
    ) -> NeuralClassifier:
        schema = infer_schema(frame, {"shape": shape, "one_hot": []})
        classes, positions = np.unique(labels.to_numpy(), return_inverse=True)
        network = recipe.fit(schema, schema.encode(frame), positions, len(classes), seed)
        return cls(recipe, schema, network, classes)

    @property
    def feature_names_in_(self) -> list[str]:
        return list(self.schema.names)

    def predict_proba(self, frame: pd.DataFrame) -> np.ndarray:
        return self.network.probabilities(self.schema.encode(frame, unknown_as_missing=True))

    def predict(self, frame: pd.DataFrame) -> np.ndarray:
        return self.classes_[self.predict_proba(frame).argmax(axis=1)]

    def to_plain(self) -> dict[str, Any]:
        """Its parts, none of which holds code."""
        parts = {"recipe": self.recipe, "schema": self.schema, "classes": self.classes_.tolist()}
        return parts | network_parts(self.network)

    @classmethod
    def from_plain(
        cls, recipe: Recipe, schema: Schema, classes: list[Any], **parts: Any
    ) -> NeuralClassifier:
        """The reverse of `to_plain`, whose keys are the arguments."""
        network = rebuilt_network(recipe, schema, len(classes), **parts)
        return cls(recipe, schema, network, np.array(classes))

    def save(self, path: Path) -> None:
        save_plain(self.to_plain(), path)

    @classmethod
    def load(cls, path: Path) -> NeuralClassifier:
        return cls.from_plain(**with_present_names(load_plain(path)))

    def export(self, path: Path) -> None:
        """Save the module alone, for use without tabprobe. It takes the preprocessor's outputs."""
        network, any_batch = self.network, {0: torch.export.Dim.DYNAMIC}
        shape = network.shape or network.preprocessor.column.shape
        # The file must open without a GPU too, and torch saves weights in their usual layout.
        module = copy.deepcopy(network.module).to("cpu", memory_format=torch.contiguous_format)
        program = torch.export.export(
            module, (torch.zeros(2, *shape),), dynamic_shapes=(any_batch,)
        )
        torch.export.save(program, path)

    def as_network(self, schema: Schema) -> Network | None:
        """The network over another schema's encoded rows, if their coding allows that."""
        rebased = self.network.preprocessor.rebased(self.schema, schema)
        return replace(self.network, preprocessor=rebased) if rebased else None


def network_parts(network: Network) -> dict[str, Any]:
    """The `preprocessor` and `weights` that `rebuilt_network` takes.

    Args:
        network: One that a Recipe built.
    """
    state = network.module.state_dict()
    weights = {name: tensor.cpu().numpy() for name, tensor in state.items()}
    return {"preprocessor": network.preprocessor, "weights": weights}


def rebuilt_network(
    recipe: Recipe,
    schema: Schema,
    classes: int,
    preprocessor: Preprocessor,
    weights: dict[str, np.ndarray],
) -> Network:
    """A trained network from its parts.

    Args:
        recipe: Gives the layers.
        schema: That of the rows that it was trained on.
        classes: The number of outputs.
        preprocessor: How rows become its inputs.
        weights: The module's state, by name.
    """
    with seeded(0):
        network = recipe.build(schema, preprocessor, classes)
    network.module.load_state_dict({name: torch.from_numpy(w) for name, w in weights.items()})
    network.module.eval()
    return network
