"""The edits that raise one margin of a linear model, with what each gains and costs."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tabprobe.attacks.exact.task import Task
from tabprobe.models.backends.linear.scorecard import Scorecard

# A column without a step moves in steps of this share of its range.
FINEST = 1e-12


class Options(NamedTuple):
    """Each option sets one column to `value`, and may go up to `steps` steps further.

    At most one option of each variable can be taken. A variable is a column or a group of flags.

    Attributes:
        variable: Per option, its variable, by the position of its first column.
        column: The column that it sets.
        value: Its first value.
        gain: What that adds to the margin.
        change: What that counts towards the distance.
        steps: How many further steps there are.
        value_step: What each adds to the value,
        gain_step: to the gain,
        change_step: and to the change.
    """

    variable: np.ndarray
    column: np.ndarray
    value: np.ndarray
    gain: np.ndarray
    change: np.ndarray
    steps: np.ndarray
    value_step: np.ndarray
    gain_step: np.ndarray
    change_step: np.ndarray


def helpful_options(task: Task, scorecard: Scorecard, weights: np.ndarray) -> Options:
    """The options for one row.

    Args:
        task: The row.
        scorecard: The model.
        weights: The margin, as weights over the model's outputs.
    """
    schema, origin, metric = task.problem.schema, task.oracle.region.origin, task.metric
    slopes = weights @ scorecard.slopes
    is_number = np.diff(scorecard.level_start) == 0
    is_number[[j for group in schema.groups for j in group]] = False
    column, value, far = _number_moves(task, np.flatnonzero(is_number), slopes)
    step = np.where(
        schema.grid.steps[column] > 0,
        schema.grid.steps[column],
        FINEST * np.abs(far - value) + 1e-300,
    )
    steps, step = np.rint(np.abs(far - value) / step), step * np.sign(slopes[column])
    rate = np.where(step > 0, metric.up[column], metric.down[column])
    further = [steps, step, step * slopes[column], np.abs(step) * rate]

    jumps = np.reshape(list(_jumps(task, np.flatnonzero(~is_number))), (-1, 2))
    column, value = np.append(column, jumps[:, 0]).astype(int), np.append(value, jumps[:, 1])
    gain = scorecard.cell_points(column, value, weights) - scorecard.cell_points(
        column, origin[column], weights
    )
    change, variable = metric.cell_changes(column, origin, value), column.copy()
    for group in map(np.array, schema.groups):
        variable[np.isin(column, group)] = group[0]
        for held in group[origin[group] == 1]:  # Setting another flag clears this one too.
            others = np.isin(column, group) & (column != held)
            gain[others] -= slopes[held]
            cleared = metric.change(held, 1.0, 0.0)
            change[others] = [
                metric.root(metric.add(metric.add(0.0, own), cleared)) for own in change[others]
            ]
    further = [np.pad(part, (0, len(jumps))) for part in further]
    options = Options(variable, column, value, np.maximum(gain, 0), change, *further)
    # Without a step, the first value is the next float, whose gain can round to 0.
    is_helpful = (gain > 0) | ((options.steps > 0) & (options.gain_step > 0))
    return Options(*(field[is_helpful] for field in options))


def row_with(task: Task, options: Options, taken: np.ndarray) -> np.ndarray:
    """The row for so many steps of each option, where -1 means that it is not taken."""
    row, chosen = task.oracle.region.origin.copy(), taken >= 0
    for group in map(list, task.problem.schema.groups):
        if group[0] in options.variable[chosen]:
            row[group] = 0
    values = options.value + taken * options.value_step
    row[options.column[chosen]] = task.problem.schema.grid.nearest(options.column, values)[chosen]
    return row


def _number_moves(task: Task, columns: np.ndarray, slopes: np.ndarray) -> tuple[np.ndarray, ...]:
    """The numbers that can move with their slope, each with its first and its last value."""
    low, high = (bounds[columns] for bounds in task.bounds)
    origin, side = task.oracle.region.origin[columns], np.where(slopes[columns] > 0, 1, -1)
    far = np.where(side > 0, high, low)
    first = side * task.problem.schema.grid.first_above(columns, side * origin)
    first = np.where(np.isnan(origin), far, first)  # Filling a blank costs the same at any value.
    moves = side * first <= side * far
    return columns[moves], first[moves], far[moves]


def _jumps(task: Task, coded: np.ndarray) -> Iterator[tuple[int, float]]:
    """Each blank, each level and each flag of a group that a column can be set to."""
    region, (low, high) = task.oracle.region, task.bounds
    one_hot = {j for group in task.problem.schema.one_hot for j in group}
    yield from ((j, np.nan) for j in np.flatnonzero(task.may_blank).tolist())
    for j in coded[low[coded] <= high[coded]]:
        for value in np.arange(low[j], high[j] + 1):
            if (
                value != region.origin[j]
                and region.snap(j, value) == value
                and (value or j not in one_hot)
            ):
                yield j, value
