"""MOEVA's crossover, mutation and survival."""

from typing import Any

import numpy as np

from tabprobe.attacks.bounded.ball import Ball
from tabprobe.attacks.starts import random_value
from tabprobe.base.compiled import internal
from tabprobe.oracle.oracle import Oracle

# Of the mutations of a cell that may be emptied, the share that empty it.
BLANKING = 0.1


@internal
def breed(
    oracle: Oracle,
    ball: Ball,
    rows: np.ndarray,
    parents: np.ndarray,
    genes: np.ndarray,
    child: np.ndarray,
    settings: Any,
) -> None:
    """Fill in `child` from two random parents, by two-point crossover and mutation of `genes`."""
    mother, father = parents[oracle.below(len(parents))], parents[oracle.below(len(parents))]
    for j in range(len(child)):
        child[j] = rows[mother, j]
    if oracle.random() < settings.crossover:
        one, other = oracle.below(len(genes) + 1), oracle.below(len(genes) + 1)
        for j in genes[min(one, other) : max(one, other)]:
            child[j] = rows[father, j]
    while True:
        j = genes[oracle.below(len(genes))]
        child[j] = _mutated(oracle, ball, j, child[j], settings)
        if oracle.random() * settings.mutations < 1:
            return


@internal
def _mutated(oracle: Oracle, ball: Ball, j: int, value: float, settings: Any) -> float:
    """A number moves by at least one step, so that a flag can flip. Levels have no order."""
    region = ball.region
    if np.isnan(value) and oracle.random() < 0.5:
        return region.origin[j]
    if region.may_blank[j] and ball.metric.blank[j] <= ball.radius and oracle.random() < BLANKING:
        return np.nan
    if np.isnan(value) or ball.metric.nominal[j] or len(region.codes(j)):
        return random_value(oracle, region, j)
    if oracle.random() < settings.jumps:
        return ball.low[j] + oracle.random() * (ball.high[j] - ball.low[j])
    span, step = region.high[j] - region.low[j], region.constraints.steps[j]
    if not span > 0:
        return value
    draw, power = oracle.random(), settings.index + 1
    side = -1.0 if draw < 0.5 else 1.0
    room = (value - region.low[j] if draw < 0.5 else region.high[j] - value) / span
    tail = 2 * min(draw, 1 - draw)
    share = 1 - (tail + (1 - tail) * (1 - room) ** power) ** (1 / power)
    return value + side * max(share * span, step)


@internal
def fittest_first(
    oracle: Oracle, margins: np.ndarray, distances: np.ndarray, count: int
) -> np.ndarray:
    """All positions, with the `count` that NSGA-III keeps first.

    Whole fronts are taken while they fit. The last is thinned by reference directions, of which
    there is one for each survivor: the least used direction goes first.
    """
    shortfalls = np.maximum(-margins, 0.0)
    fronts = _fronts(shortfalls, distances)
    last = fronts[np.argsort(fronts, kind="mergesort")[count - 1]]
    kept = (fronts <= last) & (shortfalls < np.inf)
    near, far = _scaled(shortfalls, kept), _scaled(distances, kept)
    directions = ((count - 1) * near / (near + far + 1e-300)).astype(np.int64)
    ranks, used = fronts.copy(), np.zeros(count)
    for direction in directions[fronts < last]:
        used[direction] += 1
    shuffled = np.arange(len(fronts))
    oracle.shuffle(shuffled)
    for i in shuffled:
        if fronts[i] == last:
            used[directions[i]] += 1
            ranks[i] += (used[directions[i]] - oracle.random()) / (len(fronts) + 1)
    return np.argsort(ranks, kind="mergesort")


@internal
def _fronts(shortfalls: np.ndarray, distances: np.ndarray) -> np.ndarray:
    """Each row's non-dominated front. A refused row is in the last.

    A row that only ties with a nearer one joins its front, so that a tree's plateau is explored. A
    copy does not.
    """
    count = len(distances)
    fronts, least, reached = np.empty(count), np.full(count, np.inf), np.full(count, -1.0)
    order = np.argsort(shortfalls, kind="mergesort")
    for i in order[np.argsort(distances[order], kind="mergesort")]:
        front, shortfall, distance = 0, shortfalls[i], distances[i]
        while least[front] < shortfall or (least[front], reached[front]) == (shortfall, distance):
            front += 1
        least[front], reached[front] = shortfall, distance
        fronts[i] = front if shortfall < np.inf else count
    return fronts


@internal
def _scaled(values: np.ndarray, kept: np.ndarray) -> np.ndarray:
    """From 0 at the least of the kept values to 1 at the greatest, and 0 for the others."""
    low, high, scaled = np.inf, -np.inf, np.zeros(len(values))
    for i in np.flatnonzero(kept):
        low, high = min(low, values[i]), max(high, values[i])
    for i in np.flatnonzero(kept):
        scaled[i] = (values[i] - low) / (high - low + 1e-300)
    return scaled
