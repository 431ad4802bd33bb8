"""The networks that are trained here: the paper's embedding network, and a small CNN."""

from collections import OrderedDict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Literal

import numpy as np
import torch
from pydantic import Field
from torch import nn

from tabprobe.base.errors import InputError
from tabprobe.base.settings import (
    Fraction,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    validate_fields,
)
from tabprobe.models.backends.torch.network import Network, best_device
from tabprobe.models.backends.torch.optimiser import minimise, seeded
from tabprobe.models.preprocessor import Preprocessor
from tabprobe.schema.schema import Schema

ACTIVATIONS = {"relu": nn.ReLU, "prelu": nn.PReLU}
LayerWidths = Annotated[Sequence[PositiveInt], Field()]


@dataclass(frozen=True)
class Recipe:
    """How to build and train a network: an embedding followed by a classifier head.

    Args:
        hidden: The widths of the hidden layers, or of the stages of convolutions.
        embedding: The width of the embedding.
        activation: `relu` or `prelu`.
        dropout: The rate of dropout in the head.
        epochs: Passes over the training rows.
        batch_size: Rows per step.
        learning_rate: Adam's highest rate.
        weight_decay: Adam's weight decay.
        convolutional: Whether to take rows as images.
        convolutions: How many convolutions each stage has before it pools.
        batch_norm: Whether each convolution's outputs are normalised.
        dense: The widths of the dense layers between the convolutions and the embedding.
        mirror: Whether half the training images are flipped left to right, anew in each epoch.
        schedule: How the rate changes: `cosine` or `one_cycle`.
    """

    hidden: LayerWidths
    embedding: PositiveInt
    activation: Literal["relu", "prelu"]
    dropout: Fraction
    epochs: NonNegativeInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    convolutional: bool = False
    convolutions: PositiveInt = 1
    batch_norm: bool = False
    dense: LayerWidths = ()
    mirror: bool = False
    schedule: Literal["constant", "cosine", "one_cycle"] = "cosine"

    def __post_init__(self) -> None:
        validate_fields(self, "model.params")

    def build(self, schema: Schema, preprocessor: Preprocessor, classes: int) -> Network:
        """An untrained network that takes `preprocessor`'s inputs and has `classes` outputs."""
        activation = ACTIVATIONS[self.activation]
        shape = schema.shape if self.convolutional else None
        if shape:
            layers = [*self._stages(shape[0]), nn.Flatten()]
            flat = nn.Sequential(*layers).eval()(torch.zeros(1, *shape))
            widths = [flat.shape[1], *self.dense]
        elif self.convolutional:
            raise InputError("model=cnn needs images; use model=mlp on a table")
        else:
            layers, widths = [], [len(preprocessor.column), *self.hidden]
        for before, after in pairwise(widths):
            layers += [nn.Linear(before, after), activation()]
        embedding = nn.Sequential(*layers, nn.Linear(widths[-1], self.embedding))
        head = nn.Sequential(
            nn.Linear(self.embedding, self.embedding),
            activation(),
            nn.Dropout(self.dropout),
            nn.Linear(self.embedding, classes),
        )
        module = nn.Sequential(OrderedDict(embedding=embedding, head=head))
        device = best_device()
        if device.type == "cpu":  # It pools and normalises several times as fast in this layout.
            module = module.to(memory_format=torch.channels_last)
        return Network(module.to(device), preprocessor, shape)

    def _stages(self, channels: int) -> Iterator[nn.Module]:
        for width in self.hidden:
            for number in range(1, self.convolutions + 1):
                yield nn.Conv2d(channels, width, 3, padding=1)
                if self.batch_norm:
                    yield nn.BatchNorm2d(width)
                if number == self.convolutions:
                    yield nn.MaxPool2d(2, ceil_mode=True)
                yield ACTIVATIONS[self.activation]()
                channels = width

    def train(
        self,
        network: Network,
        rows: np.ndarray,
        targets: np.ndarray,
        temperature: float = 1.0,
        perturb: Callable[[np.ndarray], np.ndarray] | None = None,
    ) -> None:
        """Train a network in place.

        Args:
            network: One that `build` gave.
            rows: Encoded rows.
            targets: Their class positions, or soft labels.
            temperature: What the logits are divided by.
            perturb: Gives the rows to train on in place of those at a batch's positions.
        """
        inputs = network.inputs(rows)
        wanted = torch.tensor(targets, device=network.device)

        def loss(batch: torch.Tensor) -> torch.Tensor:
            seen = network.inputs(perturb(batch.numpy())) if perturb else inputs[batch]
            if self.mirror and network.shape:
                seen = _half_mirrored(seen.reshape(-1, *network.shape))
            return nn.functional.cross_entropy(network.logits(seen) / temperature, wanted[batch])

        adam = self.batch_size, self.learning_rate, self.weight_decay
        minimise(loss, network.module, len(rows), self.epochs, *adam, self.schedule)

    def fit(
        self, schema: Schema, rows: np.ndarray, labels: np.ndarray, classes: int, seed: int
    ) -> Network:
        """A network trained on encoded `rows` and their `labels`, which are below `classes`."""
        with seeded(seed):
            network = self.build(schema, Preprocessor.fit(schema, rows), classes)
            self.train(network, rows, labels)
        return network


def _half_mirrored(images: torch.Tensor) -> torch.Tensor:
    flips = torch.rand(len(images), 1, 1, 1) < 0.5
    return torch.where(flips.to(images.device), images.flip(-1), images)
