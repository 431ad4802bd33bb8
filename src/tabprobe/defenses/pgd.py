"""Training a network on the rows that projected gradient ascent (PGD) finds in each batch."""

from typing import TYPE_CHECKING, Any

import numpy as np

from tabprobe.defenses.retraining import trainable_copy
from tabprobe.defenses.training import Training

if TYPE_CHECKING:
    from tabprobe.models.backends.torch.network import Network


def trained_with_pgd(training: Training, steps: int) -> Any:
    """A copy of the network of `training`, trained on with `steps` of PGD on each batch."""
    from tabprobe.models.backends.torch.optimiser import seeded

    hardened, network = trainable_copy(training)

    def perturb(batch: np.ndarray) -> np.ndarray:
        return _ascended(training.part(batch), network, steps)

    with seeded(training.seed):
        hardened.recipe.train(network, training.originals, training.labels, perturb=perturb)
    return hardened


def _ascended(batch: Training, network: Network, steps: int) -> np.ndarray:
    """Valid rows, in an L∞ box or else an L2 ball."""
    import torch

    from tabprobe.attacks.relaxation import Relaxation

    relaxed, radius = Relaxation(batch, network), batch.radius
    stride = 2 * radius / steps
    offset, unit = relaxed.zero_offset(), relaxed.unit_change
    for _ in range(steps):
        margin = relaxed.margin(network.logits(relaxed.forward(offset)[1])).sum()
        slope = torch.autograd.grad(margin, offset)[0] / unit * (relaxed.low < relaxed.high)
        change = offset.detach() * unit
        if batch.norm == "linf":
            change = (change + stride * slope.sign()).clamp(-radius, radius)
        else:
            change += stride * torch.nn.functional.normalize(slope)
            change = change.renorm(2, 0, radius)
        offset.data = change / unit
    return relaxed.rows(offset)
