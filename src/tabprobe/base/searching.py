"""Searching sorted arrays in compiled code."""

import numpy as np

from tabprobe.base.compiled import compiled


@compiled
def count_below(ordered: np.ndarray, value: float) -> int:
    """How many entries are less than `value`, by a binary search without branches.

    Args:
        ordered: Sorted numbers. Missing values, which sort last, are never below.
        value: The number to compare them with.
    """
    start, size = 0, len(ordered)
    while size > 1:
        half = size // 2
        start += half * (ordered[start + half - 1] < value)
        size -= half
    return start + (size > 0 and ordered[start] < value)
