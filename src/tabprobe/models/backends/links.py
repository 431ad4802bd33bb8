"""The monotone link from a model's margin to its score: a probability, or a prediction.

Since the link never falls, any edge on the score is a cut-off on the margin.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from tabprobe.models.backends.probing import Unsupported, last_false
from tabprobe.models.inspection.layers import Layers

Curve = Callable[[np.ndarray], np.ndarray]
ANY_MARGIN = -1e15, 1e15
MAX_ERROR = 1e-5


@dataclass(frozen=True)
class Link:
    """A model as a function of its margin alone.

    Args:
        curve: Gives its score. Without one, the score is the margin itself.
        span: The least and the greatest margin.
        is_second: Gives whether a binary classifier answers its second class.
    """

    curve: Curve | None = None
    span: tuple[float, float] = ANY_MARGIN
    is_second: Curve | None = None

    @classmethod
    def of(
        cls, layers: Layers, probability: Curve, cut: float, span: tuple[float, float] = ANY_MARGIN
    ) -> Link:
        """The link of a whole binary classifier, given that of its estimator.

        Args:
            layers: The model.
            probability: The estimator's probability of its second class, by margin.
            cut: The greatest margin for which the estimator answers its first class.
            span: The least and the greatest margin.
        """
        if not layers.wrappers:
            return cls(probability, span, lambda margins: margins > cut)
        from tabprobe.models.backends.wrappers import on_margins

        curve, is_second = on_margins(layers, probability, cut)
        return cls(curve, span, is_second)

    def score(self, margins: np.ndarray) -> np.ndarray:
        """The model's score at each margin."""
        with np.errstate(over="ignore"):
            return (self.curve(margins) if self.curve else margins).astype(float)

    def cut(self, threshold: float | None = None) -> float:
        """The greatest margin that falls short of a binary classifier's second class.

        Args:
            threshold: The probability from which that class is answered; by default, as the model
                itself decides.
        """
        is_second = self.is_second if threshold is None else lambda m: self.score(m) >= threshold
        if not is_second or is_second(np.array(self.span)).tolist() != [False, True]:
            raise Unsupported("its calibrator or threshold does not rise through a cut-off")
        return float(last_false(is_second, np.array([self.span]))[0])

    def cuts(self, edges: np.ndarray) -> np.ndarray:
        """For each edge, the greatest margin whose score does not pass it."""
        if not self.curve or not edges.size:
            return edges
        least, most = self.score(np.array(self.span))
        if least > most:
            raise Unsupported("its calibrator falls as the margin rises")
        distinct, places = np.unique(edges.ravel(), return_inverse=True)
        spans = np.tile(self.span, (len(distinct), 1))
        cuts = last_false(lambda margins: self.score(margins) > distinct, spans)
        cuts = np.select([distinct < least, distinct >= most], [-np.inf, np.inf], cuts)
        return cuts[places].reshape(edges.shape)

    def check(self, margins: np.ndarray, scores: np.ndarray) -> None:
        """Raises Unsupported unless the model's own `scores` follow from its `margins`."""
        if not np.allclose(self.score(margins), scores, rtol=0, atol=MAX_ERROR):
            raise Unsupported("its probability does not follow from its margin in the usual way")


IDENTITY = Link()


def regression_link(margins: np.ndarray, predictions: np.ndarray) -> tuple[Link, np.ndarray]:
    """Of the two links that regressors use, the one that fits, and the margins that it implies.

    Args:
        margins: What compiled code sums for some rows.
        predictions: The regressor's own predictions for them.
    """
    if (predictions > 0).all():
        logs = np.log(predictions)
        if np.abs(logs - margins).max() < np.abs(predictions - margins).max():
            return Link(np.exp), logs
    return IDENTITY, predictions
