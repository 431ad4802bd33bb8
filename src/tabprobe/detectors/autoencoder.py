"""Reconstruction error of a small autoencoder (Itzhakev and others, 2024)."""

from dataclasses import dataclass
from math import ceil

import numpy as np

from tabprobe.base.parallel import in_chunks
from tabprobe.base.settings import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from tabprobe.detectors.base import Detector
from tabprobe.models.model import Model
from tabprobe.models.preprocessor import Preprocessor


@dataclass(frozen=True, kw_only=True)
class Autoencoder(Detector):
    """Scores a row by how badly a network that was trained on benign rows reconstructs it.

    Args:
        width: The units of the one hidden layer.
        epochs: Passes over the benign rows.
        min_steps: The fewest gradient steps, for which a small class gets more epochs.
        batch_size: Rows in each step.
        learning_rate: Adam's step size.
        weight_decay: Adam's penalty on large weights.
        deviations: The threshold is the mean benign error plus this many standard deviations.
    """

    width: PositiveInt
    epochs: PositiveInt
    min_steps: NonNegativeInt
    batch_size: PositiveInt
    learning_rate: PositiveFloat
    weight_decay: NonNegativeFloat
    deviations: NonNegativeFloat

    def fit(self, model: Model, rows: np.ndarray, label: int, seed: int) -> Reconstruction:
        import torch
        from torch import nn

        from tabprobe.models.backends.torch.network import best_device
        from tabprobe.models.backends.torch.optimiser import minimise, seeded

        preprocessor = Preprocessor.fit(model.schema, rows)
        inputs = torch.from_numpy(preprocessor(rows)).to(best_device())
        epochs = max(self.epochs, ceil(self.min_steps / ceil(len(rows) / self.batch_size)))
        with seeded(seed):
            size = inputs.shape[1]
            module = nn.Sequential(
                nn.Linear(size, self.width), nn.ReLU(), nn.Linear(self.width, size)
            ).to(inputs.device)

            def loss(batch: torch.Tensor) -> torch.Tensor:
                return nn.functional.mse_loss(module(inputs[batch]), inputs[batch])

            adam = self.batch_size, self.learning_rate, self.weight_decay
            minimise(loss, module, len(rows), epochs, *adam)
        return Reconstruction(
            preprocessor, [p.double().numpy(force=True) for p in module.parameters()]
        )

    def own_threshold(self, scores: np.ndarray) -> float:
        return float(scores.mean() + self.deviations * scores.std())


@dataclass(frozen=True)
class Reconstruction:
    """The trained layers in NumPy. Scoring needs no torch, and float64 is alike in any batch.

    Args:
        preprocessor: Makes the network's inputs from encoded rows.
        parameters: The weights and the bias of the encoder, and then of the decoder.
    """

    preprocessor: Preprocessor
    parameters: list[np.ndarray]

    def __call__(self, model: Model, rows: np.ndarray) -> np.ndarray:
        encoder, encoder_bias, decoder, decoder_bias = self.parameters

        def error(part: np.ndarray) -> np.ndarray:
            inputs = self.preprocessor(part)
            code = np.maximum(inputs @ encoder.T + encoder_bias, 0)
            return np.mean((code @ decoder.T + decoder_bias - inputs) ** 2, axis=1)

        return in_chunks(error, rows, 4096)
