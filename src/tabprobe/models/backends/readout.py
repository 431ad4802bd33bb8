"""How a back end's outputs become the scores that the model's user sees."""

import numpy as np

from tabprobe.base.compiled import compiled, internal
from tabprobe.base.struct import Floats, Struct

RAW, MIRRORED, EXPONENTS, PROBABILITIES, LOGITS, SIGMOIDS, SIGMOID_SHARES = range(7)


class Readout(Struct):
    """Turns a row's outputs into scores, and into logits on which to measure margins.

    Attributes:
        form: What the outputs are. RAW: the scores themselves. MIRRORED: a cut-off and a margin,
            which scores one class up and the other down. EXPONENTS: the logarithms of the scores.
            PROBABILITIES: the scores, from 0 to 1. LOGITS: those of a softmax, or of a sigmoid if
            there is one. SIGMOIDS: the log-odds of each class against the rest. SIGMOID_SHARES:
            the same, with probabilities that are then scaled to a sum of 1.
        width: The number of outputs.
        cut: The log-odds from which a binary model answers its second class. LOGITS hold it in
            their first output already, and PROBABILITIES do not.
        floor: What is added to a probability before its logarithm is taken.
        knots: Rising outputs at which a calibrator was read, if there is one.
        log_odds: Its answer at each of them.
    """

    form: int = RAW
    width: int = 0
    cut: float = 0.0
    floor: float = 1e-100
    knots: Floats = np.zeros(0)
    log_odds: Floats = np.zeros(0)

    @compiled
    def logit(self, output: float) -> float:
        """One output, or a cut on it, as a logit. What is no probability keeps its own scale."""
        if self.form == EXPONENTS:
            return np.exp(output)
        if np.isinf(output):
            return output
        if self.form == PROBABILITIES:
            rest = max(0.0, 1 - output) + self.floor if self.width == 1 else 1.0
            return np.log((max(0.0, output) + self.floor) / rest)
        return _calibrated(self, output) if len(self.knots) else output

    @compiled
    def read(self, outputs: np.ndarray, logits: np.ndarray, scores: np.ndarray) -> None:
        """Fill in one row's `scores`, and its `logits`, of which the highest is its label."""
        for k in range(self.width):
            logits[k] = self.logit(outputs[k])
            scores[k] = outputs[k] if self.form == PROBABILITIES else logits[k]
        if self.form == PROBABILITIES:
            logits[0] += self.cut
        elif self.form == MIRRORED:
            scores[0] = -scores[1]
        elif self.form == LOGITS and self.width > 1:
            scores[0] -= self.cut
            _softmax(scores)
        elif self.form >= LOGITS:
            for k in range(self.width):
                scores[k] = 1 / (1 + np.exp(-scores[k]))
            if self.form == SIGMOID_SHARES:
                _normalise(scores)


@internal
def _calibrated(readout: Readout, output: float) -> float:
    knots, log_odds = readout.knots, readout.log_odds
    k = min(max(1, int(np.searchsorted(knots, output))), len(knots) - 1)
    share = (output - knots[k - 1]) / (knots[k] - knots[k - 1])
    return log_odds[k - 1] + share * (log_odds[k] - log_odds[k - 1])


@internal
def _softmax(values: np.ndarray) -> None:
    top = values.max()
    for k in range(len(values)):
        values[k] = np.exp(values[k] - top)
    _normalise(values)


@internal
def _normalise(values: np.ndarray) -> None:
    total = values.sum()
    for k in range(len(values)):
        values[k] /= total
