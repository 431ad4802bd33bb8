"""BlockDescent, RamBoAttack's middle stage: move a few related coordinates back at a time."""

import numpy as np

from tabprobe.attacks.chart import Chart, length
from tabprobe.attacks.descent import Stall
from tabprobe.base.compiled import compiled
from tabprobe.models.preprocessor import correlations
from tabprobe.schema.schema import Schema

IDLE_CYCLES = 3

Moves = tuple[int, float, bool]
"""How many blocks one proposal moves, what the step is divided by after each cycle, and whether a
coordinate may pass the original's value, as the paper's pixels do."""


def blocks_of(schema: Schema, rows: np.ndarray, size: int) -> np.ndarray:
    """For each column, the columns of its block, padded with -1.

    On a grid that is a `size` by `size` patch in one channel. On a table it is the column's
    one-hot group, or the column with those most correlated to it, `size` in all.
    """
    if schema.shape:
        grid = np.arange(len(schema.features)).reshape(schema.shape)
        margin = (size // 2, (size - 1) // 2)
        padded = np.pad(grid, ((0, 0), margin, margin), constant_values=-1)
        patches = np.lib.stride_tricks.sliding_window_view(padded, (size, size), (1, 2))
        return patches.reshape(grid.size, -1).copy()
    size = max(1, min(size, schema.free.sum() // 3))  # Larger blocks would only bisect.
    strength = np.where(schema.free, correlations(schema, rows), -1)
    np.fill_diagonal(strength, 2)
    blocks = np.full((len(strength), max(size, *map(len, schema.groups), 1)), -1)
    blocks[:, :size] = np.argsort(-strength, axis=1, kind="stable")[:, :size]
    for group in map(list, schema.groups):
        blocks[group] = -1
        blocks[group, : len(group)] = group
    return blocks


@compiled
def block_descent(
    chart: Chart, point: np.ndarray, stall: Stall, blocks: np.ndarray, delta: float, moves: Moves
) -> np.ndarray:
    """Move random blocks of a fooling point towards the original, and give the closest point.

    Args:
        chart: The space round the row.
        point: A point that fools the model.
        stall: Says when to stop.
        blocks: From `blocks_of`.
        delta: The first step of each coordinate.
        moves: How the blocks move.
    """
    per_move, decay, overshoot = moves
    first_axis = np.searchsorted(chart.column, np.arange(len(blocks) + 1))
    centres = np.unique(chart.column)
    distance = length(point)
    idle = 0
    while idle < IDLE_CYCLES:
        chart.oracle.shuffle(centres)
        idle += 1
        for start in range(0, len(centres), per_move):
            proposal = point.copy()
            for centre in centres[start : start + per_move]:
                for j in blocks[centre]:
                    for axis in range(first_axis[j], first_axis[j + 1] if j >= 0 else 0):
                        step = delta if overshoot else min(delta, abs(point[axis]))
                        proposal[axis] = point[axis] - np.sign(point[axis]) * step
            closer = length(chart.clip(proposal))
            if closer < distance:
                idle = 0
                if chart.ask(proposal, 1.0):
                    point, distance = proposal, closer
                if stall.reached(chart.oracle, distance):
                    return point
        delta /= decay
    return point
