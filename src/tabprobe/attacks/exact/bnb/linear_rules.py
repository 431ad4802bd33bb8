"""Linear rules over several columns, as resources that the search can count."""

from collections.abc import Iterable

import numpy as np

from tabprobe.attacks.exact.milp.box import Box
from tabprobe.attacks.exact.milp.linear import NotLinear, difference
from tabprobe.attacks.exact.task import Task

# Each step that could help a rule becomes a state. A rule with more of them is left to HiGHS.
MAX_STEPS = 5_000


def countable_rules(task: Task, indices: Iterable[int]) -> dict[int, tuple[np.ndarray, float]]:
    """For those of the clauses that suit, a slope per column and the most that they may add up to.

    Args:
        task: The row.
        indices: The clauses to try, by index in `Problem.clauses`.
    """
    schema, (low, high) = task.problem.schema, task.bounds
    box, steps = Box(task, low, high), schema.grid.steps
    involved = {j for d in schema.dependents for j in (d.column, *d.inputs)}.union(*schema.groups)
    found = {}
    for index in sorted(indices):
        rule = task.own(task.problem.clauses[index].on_values)
        if rule.operator not in ("<", "<=") or box.starts_blank[list(rule.columns)].any():
            continue
        try:
            gap = difference(rule.operands[0], rule.operands[1], box)
        except NotLinear:
            continue
        # Emptying a cell satisfies the clause, which the states record only along a slope.
        if any(task.may_blank[j] for j in rule.columns.difference(gap.slopes)):
            continue
        if all(
            j not in involved
            and schema.features[j].levels is None
            and high[j] - low[j] <= MAX_STEPS * steps[j]
            for j in gap.slopes
        ):
            slopes = np.zeros(len(low))
            slopes[list(gap.slopes)] = list(gap.slopes.values())
            rounding = 1e-12 * np.nansum(np.abs(slopes) * np.maximum(-low, high))
            resolution = gap.get_resolution(box) if rule.operator == "<" else 0.0
            found[index] = slopes, rounding - gap.value - resolution
    return found
