"""Closed-form statistics for every run, without the second that importing scipy.stats takes."""

import numpy as np

Z_95 = 1.959964


def rate_with_interval(name: str, hits: np.ndarray) -> dict[str, float]:
    """A share with its 95% Wilson interval, as `name`, `name_low` and `name_high`."""
    rate = mean(hits)
    low, high = wilson(rate, len(hits)) if len(hits) else (np.nan, np.nan)
    return {name: rate, f"{name}_low": low, f"{name}_high": high}


def wilson(rate: float, count: float) -> tuple[float, float]:
    """The 95% Wilson interval of a share.

    Args:
        rate: The share that was seen.
        count: The size of the sample.
    """
    rate, pull = min(rate, 1.0), Z_95**2 / count
    centre = (rate + pull / 2) / (1 + pull)
    margin = float(np.sqrt(pull * rate * (1 - rate) + pull**2 / 4)) / (1 + pull)
    return max(0.0, centre - margin), min(1.0, centre + margin)


def weighted_interval(hits: np.ndarray, weights: np.ndarray, count: int) -> tuple[float, float]:
    """The 95% interval of `hits @ weights`, where a sample stands for part of `count` rows.

    There are two sources of error: the rows are themselves a sample, and only some were looked at.
    Each gets a Wilson interval, the second at its effective size, and the margins add in squares.

    Args:
        hits: Per sampled row, from 0 to 1.
        weights: The share of the `count` rows that each stands for. The remainder are misses.
        count: The number of rows that the sample was drawn from.
    """
    estimate, covered = float(hits @ weights), weights.sum()
    margins = np.array(wilson(estimate, count)) - estimate
    if (unseen := weights @ (weights - 1 / count)) > 1e-12:
        sampling = covered * np.array(wilson(estimate / covered, covered**2 / unseen)) - estimate
        margins = np.hypot(margins, sampling)
    low, high = np.clip(estimate + np.abs(margins) * [-1, 1], 0, 1)
    return float(low), float(high)


def paired_interval(gains: np.ndarray, weights: np.ndarray) -> tuple[float, float, float]:
    """The difference of two shares that were measured on the same rows, and its 95% interval.

    As in Bonett and Price's interval, one imagined gain and one loss keep it from being empty.

    Args:
        gains: Per row, 1, 0 or -1.
        weights: The share that each row stands for.
    """
    change, squares = float(gains @ weights), weights**2
    variance = gains**2 @ squares + 2 * squares.mean() - change**2 / len(gains)
    margin = Z_95 * float(np.sqrt(variance))
    return change, max(-1.0, change - margin), min(1.0, change + margin)


def sign_test(ups: int, downs: int) -> float:
    """The exact two-sided p-value of so many changes each way. On flags, it is McNemar's test."""
    from scipy.special import bdtr

    return min(1.0, 2 * float(bdtr(min(ups, downs), ups + downs, 0.5))) if ups + downs else 1.0


def auc(positives: np.ndarray, negatives: np.ndarray) -> float:
    ordered = np.sort(negatives)
    beaten = np.searchsorted(ordered, positives, "left")
    beaten_or_tied = np.searchsorted(ordered, positives, "right")
    return float((beaten + beaten_or_tied).mean() / 2 / len(ordered))


def median(values: np.ndarray) -> float:
    return float(np.median(values)) if len(values) else np.nan


def mean(values: np.ndarray) -> float:
    return float(np.mean(values)) if len(values) else np.nan


def commonest(values: np.ndarray, count: int) -> np.ndarray:
    distinct, counts = np.unique(values, return_counts=True)
    return distinct[np.argsort(-counts, kind="stable")[:count]]


def evenly_spread(items: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the items, from the first to the last."""
    return items[np.linspace(0, len(items) - 1, min(count, len(items))).astype(int)]


def logit(probability: float) -> float:
    return float(np.log(probability / (1 - probability)))
