"""Reading labels from an (outputs, rows) array of scores.

With no `cuts`, each output is a class. Otherwise the classes are the ranges between the cuts, on a
single output.
"""

import numpy as np

from tabprobe.base.compiled import compiled, internal
from tabprobe.models.classifier import NO_LABEL


@compiled
def top_output(scores: np.ndarray, i: int) -> int:
    """The first output with the highest score for row `i`."""
    best = 0
    for output in range(1, len(scores)):
        best = output if scores[output, i] > scores[best, i] else best
    return best


@compiled
def range_of(score: float, cuts: np.ndarray) -> int:
    """The position of the range that a score is in."""
    label = 0
    for k in range(len(cuts)):
        label += score > cuts[k]
    return label


@compiled
def margin(scores: np.ndarray, i: int) -> float:
    """The gap between the two highest scores of row `i`."""
    first = second = -np.inf
    for output in range(len(scores)):
        second = max(second, min(first, scores[output, i]))
        first = max(first, scores[output, i])
    return first - second


@compiled
def margin_to_cuts(score: float, cuts: np.ndarray) -> float:
    """The gap between a score and the nearest cut."""
    gap = np.inf
    for k in range(len(cuts)):
        gap = min(gap, abs(score - cuts[k]))
    return gap


@internal
def fill_labels(scores: np.ndarray, cuts: np.ndarray, labels: np.ndarray) -> None:
    """`top_output` or `range_of` for as many rows as there are `labels`."""
    if len(scores) == 2 and not len(cuts):  # The usual case, in a form that vectorises.
        for i in range(len(labels)):
            labels[i] = scores[1, i] > scores[0, i]
        return
    for i in range(len(labels)):
        labels[i] = range_of(scores[0, i], cuts) if len(cuts) else top_output(scores, i)


@internal
def margins(scores: np.ndarray, cuts: np.ndarray) -> np.ndarray:
    """`margin` or `margin_to_cuts` for each row."""
    gaps = np.empty(scores.shape[1])
    if len(scores) == 2 and not len(cuts):
        for i in range(len(gaps)):
            gaps[i] = abs(scores[1, i] - scores[0, i])
        return gaps
    for i in range(len(gaps)):
        gaps[i] = margin_to_cuts(scores[0, i], cuts) if len(cuts) else margin(scores, i)
    return gaps


@compiled
def clear_labels(
    scores: np.ndarray, cuts: np.ndarray, absolute: float, relative: float
) -> np.ndarray:
    """Each row's label, or NO_LABEL where rounding could turn it.

    Args:
        scores: An (outputs, rows) array.
        cuts: A (rows, cuts) array, or a (1, cuts) array for all rows.
        absolute: The margin that a label must exceed.
        relative: The share of the top score that its margin must exceed too.
    """
    labels = np.empty(scores.shape[1], np.int64)
    for i in range(len(labels)):
        if cuts.shape[1]:
            top, own = scores[0, i], cuts[i % len(cuts)]
            label, gap = range_of(top, own), margin_to_cuts(top, own)
        else:
            label, gap = top_output(scores, i), margin(scores, i)
            top = scores[label, i]
        labels[i] = label if gap > max(absolute, relative * abs(top)) else NO_LABEL
    return labels
