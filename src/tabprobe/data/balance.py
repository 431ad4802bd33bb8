"""Evening out classes."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike


def oversampled(labels: ArrayLike, seed: int) -> np.ndarray:
    """Positions of all rows, with those of smaller classes repeated up to the largest's size."""
    codes = pd.factorize(np.asarray(labels), sort=True)[0]
    random = np.random.default_rng(seed)
    counts = np.bincount(codes)
    extra = [
        np.resize(random.permutation(np.flatnonzero(codes == code)), counts.max() - count)
        for code, count in enumerate(counts)
    ]
    return random.permutation(np.concatenate([np.arange(len(codes)), *extra]))


def in_turns(groups: np.ndarray) -> np.ndarray:
    """Positions that visit each group in turn, keeping the order within it."""
    return np.argsort(pd.Series(groups).groupby(groups).cumcount().to_numpy(), kind="stable")
