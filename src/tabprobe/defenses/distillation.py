"""Defensive distillation (Papernot and others, 2016)."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from tabprobe.base.settings import PositiveFloat
from tabprobe.defenses.base import Defense
from tabprobe.defenses.retraining import trainable_copy
from tabprobe.defenses.training import Training
from tabprobe.models.model import Traits


@dataclass(frozen=True, kw_only=True)
class Distillation(Defense):
    """Trains a network again on the softened answers of a teacher (Papernot and others, 2016).

    Args:
        temperature: What the logits are divided by during training.
    """

    temperature: PositiveFloat
    retrains: ClassVar[bool] = True

    def unmet_need(self, model: Traits) -> str | None:
        return None if model.network else "a network"

    def retrain(self, training: Training) -> Any:
        """A student learns a teacher's softened answers; both train at the temperature."""
        from tabprobe.models.backends.torch.optimiser import seeded

        rows, targets = training.originals, training.labels
        with seeded(training.seed):
            for _ in ("teacher", "student"):
                classifier, network = trainable_copy(training)
                for layer in network.module.modules():
                    getattr(layer, "reset_parameters", lambda: None)()
                classifier.recipe.train(network, rows, targets, self.temperature)
                targets = network.probabilities(rows, self.temperature).astype(np.float32)
        return classifier
