"""Finding a first row that fools the model."""

import numpy as np

from tabprobe.attacks.chart import dot
from tabprobe.base.compiled import compiled
from tabprobe.oracle.oracle import Oracle
from tabprobe.oracle.region import Region

NEAREST_IN_TURN = 8


@compiled
def donors_by_distance(oracle: Oracle) -> np.ndarray:
    """The positions of the oracle's donors, nearest first once they are clipped to the bounds."""
    region, donors = oracle.region, oracle.donors
    origin, low, high = region.origin, region.low, region.high
    weights, nominal = region.constraints.euclidean.up, region.constraints.nominal
    distances, changes = np.empty(len(donors)), np.empty(len(origin))
    for k in range(len(donors)):
        for j in range(len(origin)):
            value = low[j] if donors[k, j] < low[j] else donors[k, j]
            gap = abs((high[j] if value > high[j] else value) - origin[j])
            changes[j] = weights[j] * (1.0 if nominal[j] else gap) if gap > 0 else 0.0
        distances[k] = dot(changes, changes)
    return np.argsort(distances, kind="mergesort")


@compiled
def random_value(oracle: Oracle, region: Region, j: int) -> float:
    """Any value that column `j` may hold within a region, with its extremes favoured."""
    draw, codes = oracle.random(), region.codes(j)
    if len(codes):
        return codes[int(draw * len(codes))]
    if region.constraints.nominal[j]:
        return float(oracle.below(int(region.constraints.last_level[j]) + 1))
    return region.low[j] + min(max(2 * draw - 0.5, 0.0), 1.0) * (region.high[j] - region.low[j])


@compiled
def _ask_with_own_blanks(oracle: Oracle, row: np.ndarray) -> bool:
    origin, candidate = oracle.region.origin, oracle.candidate()
    for j in range(len(row)):
        candidate[j] = origin[j] if np.isnan(origin[j] + row[j]) else row[j]
    oracle.submit(1)
    return oracle.fooled[0]


@compiled
def find_start(oracle: Oracle, order: np.ndarray, random_tries: int) -> bool:
    """Try donors, then ever more random rows, until one fools the model: `oracle.asked()`.

    No cell is blanked or filled, so the start differs from the original only by numbers and levels.

    Args:
        oracle: The row's oracle.
        order: The positions of the donors to try. Later ones are sampled ever more thinly.
        random_tries: The most random rows to try.
    """
    origin, movable, donors = oracle.region.origin, oracle.region.movable, oracle.donors
    if not len(movable):
        return False
    position = 0
    while position < len(order):
        if _ask_with_own_blanks(oracle, donors[order[position]]):
            return True
        position += 1 + position // NEAREST_IN_TURN
    for attempt in range(min(random_tries, oracle.left())):
        from_donor = len(donors) and attempt % 4
        row = donors[oracle.below(len(donors))].copy() if from_donor else origin.copy()
        share = oracle.random() ** (1 + attempt % 2)
        for j in movable:
            if oracle.random() < share:
                row[j] = random_value(oracle, oracle.region, j)
        if _ask_with_own_blanks(oracle, row):
            return True
    return False
