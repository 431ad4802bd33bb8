"""Closing the holes that jumps leave, by giving those jumps to training rows at random.

The draw ignores labels, so a category that evades comes to say nothing. If each row took the
category that harms it most, whole classes would crowd into rare ones. Those would then say the
opposite of before, and be holes the other way.
"""

import numpy as np
import pandas as pd

from tabprobe.attacks.single_edits import Edits
from tabprobe.defenses.jumps import after_jumps, fooling_jumps, jumps_of
from tabprobe.defenses.training import Training

RANKING_ROWS = 200
ROWS_PER_EVASION = 2


def with_holes_spread(
    training: Training, rows: np.ndarray, evasions: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """`rows`, of which some are also given a jump that evades the model.

    The more rows of any one class such jumps evade, the more rows are given one. The worst jumps
    are given most often.

    Args:
        training: The original rows, and the model.
        rows: An edit of each, with no jump in it.
        evasions: An attack's edit of each, or the original. Their jumps count as holes too.
        random: The source of the draws.
    """
    jumps, largest = jumps_of(training), min(training.largest_jump, float(np.finfo(float).max))
    positions, problem = training.to_attack(RANKING_ROWS)
    evades = fooling_jumps(problem, jumps) <= largest
    evades |= _made(jumps, problem.originals, evasions[positions])
    if not evades.any():
        return rows
    evaded = pd.Series(evades.any(axis=1)).groupby(problem.labels).mean().max()
    drawn = np.flatnonzero(random.random(len(rows)) < ROWS_PER_EVASION * evaded)
    taken = random.choice(len(jumps), len(drawn), p=evades.sum(axis=0) / evades.sum())
    part = training.part(drawn)
    edited = after_jumps(part, jumps.part(taken))
    fits = training.metric(part.originals, edited)[:, None] <= largest
    changed = training.schema.metric("l0").changes(part.originals, edited) > 0
    rows = rows.copy()
    rows[drawn] = np.where(fits & changed, edited, rows[drawn])
    return rows


def _made(jumps: Edits, before: np.ndarray, after: np.ndarray) -> np.ndarray:
    """A (rows, jumps) array of whether the edit of a row holds each jump."""
    had, has = (
        np.isclose(rows[:, jumps.columns], jumps.values, rtol=0, atol=0, equal_nan=True)
        for rows in (before, after)
    )
    return np.asarray(has & ~had)
