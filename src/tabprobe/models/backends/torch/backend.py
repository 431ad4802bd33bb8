"""The route through a torch module."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from tabprobe.base.parallel import in_chunks
from tabprobe.models.backends.base import Backend, Scored, Traits
from tabprobe.models.backends.links import IDENTITY, Link
from tabprobe.models.backends.scores import clear_labels
from tabprobe.models.backends.torch.network import CHUNK_CELLS, Network
from tabprobe.models.classifier import Classifier

# Sums in float32 differ with the batch, so a smaller margin could flip when the row is asked again.
MIN_MARGIN = 2e-5


@dataclass(frozen=True)
class TorchBackend(Backend):
    """Calls the module on tensors, without building a DataFrame.

    Args:
        network: The module, over encoded rows.
        link: How the score follows from its margin, where the classes are ranges of a score.
    """

    network: Network
    link: Link = IDENTITY
    route = "its own torch network"
    traits = Traits(network=True)

    def answers(self, rows: np.ndarray, cuts: np.ndarray, n_jobs: int) -> Scored:
        scores = self.scores(rows, n_jobs).T.astype(float, order="C")
        min_margin = max(MIN_MARGIN, torch.finfo(self.network.dtype).eps)
        return clear_labels(scores, cuts, min_margin * self.network.spread, min_margin), scores.T

    def scores(self, rows: np.ndarray, n_jobs: int) -> np.ndarray:
        return self.network.scores(rows)

    def shap_values(
        self, rows: np.ndarray, label: int, background: np.ndarray, n_jobs: int
    ) -> np.ndarray:
        """Expected gradients, at evenly spread points between the background rows and the row."""
        network, count = self.network, len(background)

        def explain(part: np.ndarray) -> np.ndarray:
            inputs = network.inputs(part)
            total = torch.zeros_like(inputs)
            for k, start in enumerate(network.inputs(background)):
                between = start + (k + 0.5) / count * (inputs - start)
                total += network.gradients(between, label) * (inputs - start)
            values = np.zeros(part.shape)
            np.add.at(values.T, network.preprocessor.column, total.cpu().numpy().T / count)
            return values

        return in_chunks(explain, rows, max(1, CHUNK_CELLS // rows.shape[1]))

    def fingerprint(self) -> tuple[object, ...]:
        tensors = self.network.module.state_dict().values()
        # NumPy has no bfloat16.
        weights = [item.float() if item.dtype == torch.bfloat16 else item for item in tensors]
        return (*(tensor.cpu().numpy() for tensor in weights), self.network.threshold)

    def rows_per_call(self, width: int) -> int:
        return self.network.rows_per_call


def torch_backend(network: Network, classifier: Classifier) -> TorchBackend:
    """The back end that reads `network` as `classifier` reads its own answers."""
    if not classifier.bands:
        return TorchBackend(replace(network, threshold=classifier.threshold))
    link = IDENTITY if network.gives_score else Link(lambda margins: 1 / (1 + np.exp(-margins)))
    cuts = tuple(link.cuts(np.array(classifier.bands.edges)).tolist())
    spread = float(classifier.sample_scores.std()) if network.gives_score else 1.0
    return TorchBackend(replace(network, cuts=cuts, spread=spread or 1.0), link)
