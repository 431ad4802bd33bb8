"""A linear model's margin as one constraint on the moves."""

import numpy as np

from tabprobe.attacks.exact.milp.moves import Moves
from tabprobe.attacks.exact.milp.program import Terms
from tabprobe.attacks.exact.task import Margin
from tabprobe.models.backends.linear.scorecard import Scorecard


def require_margin(scorecard: Scorecard, moves: Moves, margin: Margin, room: float) -> None:
    """Make the moves reach a margin.

    Args:
        scorecard: The model.
        moves: The row's edits.
        margin: What has to come to 0 or more.
        room: At 0, rounding counts in the attacker's favour. Above, the margin clears it by this.
    """
    box, (weights, offset) = moves.box, margin
    origin = box.task.oracle.region.origin

    def points(column: int, value: float) -> float:
        return scorecard.cell_points(np.array([column]), np.array([value]), weights)[0]

    terms: Terms = {}
    for j, start in enumerate(box.origin):
        if box.toggles(j):
            toggled = start if box.starts_blank[j] else np.nan
            terms[moves.toggle(j)] = points(j, toggled) - points(j, origin[j])
        if box.schema.features[j].levels is not None:
            for level in np.flatnonzero(np.isfinite(box.level_costs(j))).astype(float):
                terms[moves.reaches(j, level)] = points(j, level) - points(j, start)
        elif box.has_room(j):
            variable, unit = moves.shift(j)
            terms[variable] = weights @ scorecard.slopes[:, j] * unit
    needed = -(weights @ scorecard.score(origin[:, None].copy())[:, 0] + offset)
    scale = max(abs(needed), *map(abs, terms.values()), 1e-300)
    needed += 1.01 * scorecard.min_margin + room * scale if room else -scorecard.min_margin
    moves.milp.require(
        {variable: gain / scale for variable, gain in terms.items()}, low=needed / scale
    )
