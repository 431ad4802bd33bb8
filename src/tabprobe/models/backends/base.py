"""What every back end has."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar

import numpy as np

from tabprobe.models.backends.links import IDENTITY, Link
from tabprobe.models.backends.queries import Responder

if TYPE_CHECKING:
    from tabprobe.models.backends.linear.scorecard import Scorecard
    from tabprobe.models.backends.torch.network import Network
    from tabprobe.models.backends.trees.forest import Forest

# A larger array comes fresh from the system each time, which costs more than a further call.
MAX_CELLS = 2**21

Splits = tuple[np.ndarray, np.ndarray]
"""The column and the threshold of each split on a number."""
NO_SPLITS: Splits = np.zeros(0, int), np.zeros(0)
Scored = tuple[np.ndarray, np.ndarray]
"""Each row's label, and a (rows, outputs) array of what was computed for it."""


@dataclass(frozen=True)
class Traits:
    """What decides whether an attack, detector or defence fits. It is known before any training.

    Args:
        trees: The back end has a compiled `forest`.
        network: The back end has a torch `network`, which gives gradients.
        wrapped: A defence has the last word on labels.
        linear: The back end has a compiled `scorecard`.
        ranges: The classes are ranges of one score, as with `bands` or a `goal`.
        relative: Those ranges are measured from each row's own score.
        labels_only: The model gives no scores.
    """

    trees: bool = False
    network: bool = False
    wrapped: bool = False
    linear: bool = False
    ranges: bool = False
    relative: bool = False
    labels_only: bool = False

    @property
    def on_engine(self) -> bool:
        """Whether the compiled trees alone decide the labels."""
        return self.trees and not self.wrapped

    @property
    def is_provable(self) -> bool:
        """Whether compiled trees or a compiled scorecard alone decide the labels."""
        return (self.trees or self.linear) and not self.wrapped


class Backend:
    """One route by which encoded rows reach a model.

    Attributes:
        route: That route, in words.
        link: How a score follows from its one margin, under bands, a threshold or a calibrator.
        traits: Which of the next three it has. White-box code checks this before it reads one.
        forest: The compiled trees.
        scorecard: The compiled linear model.
        network: The torch module.
    """

    route: str
    link: Link = IDENTITY
    traits: ClassVar[Traits] = Traits()
    forest: Forest
    scorecard: Scorecard
    network: Network

    def labels(self, rows: np.ndarray, cuts: np.ndarray, n_jobs: int) -> np.ndarray:
        """Each row's class position, or NO_LABEL where it is too close to call.

        Args:
            rows: Encoded rows.
            cuts: The edges of the ranges on its one output, for each row or in one row for all.
                It has no columns where each output is a class.
            n_jobs: The threads that compiled code may use.
        """
        return self.answers(rows, cuts, n_jobs)[0]

    def answers(self, rows: np.ndarray, cuts: np.ndarray, n_jobs: int) -> Scored:
        """`labels`, together with the outputs that a Readout makes scores of."""
        raise NotImplementedError

    def scores(self, rows: np.ndarray, n_jobs: int) -> np.ndarray:
        """A (rows, outputs) array of margins, logits or probabilities, whichever it computes."""
        raise NotImplementedError

    def shap_values(
        self, rows: np.ndarray, label: int, background: np.ndarray, n_jobs: int
    ) -> np.ndarray:
        """Each cell's share of a class's score, or of the only one. No row depends on another.

        Args:
            rows: The rows to explain.
            label: The position of the class.
            background: Typical rows, for the methods that measure from such rows.
            n_jobs: The threads that compiled code may use.
        """
        raise NotImplementedError

    def fingerprint(self) -> tuple[object, ...]:
        """All that decides its answers, or nothing if the model cannot be looked into."""
        return ()

    def responder(self) -> Responder | None:
        """How compiled code gets labels, or None if Python has to call the model."""
        return None

    def splits(self) -> Splits:
        """Where its score jumps."""
        return NO_SPLITS

    def rows_per_call(self, width: int) -> int:
        """The best size for a batch of rows with `width` columns."""
        return max(1, MAX_CELLS // width)
