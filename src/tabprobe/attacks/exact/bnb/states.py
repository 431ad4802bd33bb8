"""One row's variables as lists of states, each with a cost and an answer to every question.

A number has a state for each stretch between its questions, at the value nearest the original.
Any other variable has a state for each of its values. A blank is a variable's last state.
"""

import numpy as np

from tabprobe.attacks.exact.bnb.encoding import Encoding
from tabprobe.attacks.exact.bnb.scratch import Scratch, as_int, follow, originals
from tabprobe.attacks.exact.bnb.values import (
    answer,
    answer_at,
    crossing,
    helpful_steps,
    listed_values,
    rows_with,
    set_value,
)
from tabprobe.base.compiled import compiled, internal
from tabprobe.base.searching import count_below
from tabprobe.base.struct import Flags, Floats, Ints, Matrix, Struct
from tabprobe.schema.distance import Distance, differs

COST, EDITS, FIRST_RULE = 0, 1, 2


class States(Struct):
    """The states of all variables, one variable after another.

    Attributes:
        encoding: The variables and their questions.
        scratch: The row under attack, and room for trial rows.
        metric: What an edit costs.
        low: The least that each column can become.
        high: The most.
        may_blank: Whether each column can be emptied.
        slopes: Per linear rule, what a unit of each column adds to its left side.
        start: Where each variable's states begin.
        home: Per variable, the state of the original row.
        value: Per state, the column's value, or for a group the column that is set.
        usage: Per resource and state, how much it uses. The resources are the cost, which is the
            distance's total, the number of edits, and the left side of each linear rule.
        cut: For a question about a number, the first state past its crossing. For any other
            question, where its answers begin in `answers`.
        falls: For a question about a number, whether it is the states before `cut` that go right.
        if_blank: For a question about a number, whether a blank goes right.
        answers: For the other questions, each state's answer.
    """

    encoding: Encoding
    scratch: Scratch
    metric: Distance
    low: Floats
    high: Floats
    may_blank: Flags
    slopes: Matrix
    start: Ints
    home: Ints
    value: Floats
    usage: Matrix
    cut: Ints
    falls: Flags
    if_blank: Flags
    answers: Flags

    @classmethod
    def of(
        cls,
        encoding: Encoding,
        scratch: Scratch,
        metric: Distance,
        bounds: tuple[np.ndarray, np.ndarray],
        may_blank: np.ndarray,
        slopes: np.ndarray,
    ) -> States:
        """List the states. `bounds` are `low` and `high`; the class describes the others."""
        low, high = bounds
        ruled = slopes.any(axis=0)
        steps = (high - low)[ruled] / scratch.region.constraints.steps[ruled] + 3
        room, questions = encoding.most_states + int(steps.sum()), len(encoding.source)
        states = cls(
            encoding=encoding,
            scratch=scratch,
            metric=metric,
            low=low,
            high=high,
            may_blank=may_blank,
            slopes=slopes,
            start=np.zeros(len(encoding.ordered) + 1, int),
            home=np.empty(len(encoding.ordered), int),
            value=np.empty(room),
            usage=np.zeros((FIRST_RULE + len(slopes), room)),
            cut=np.empty(questions, int),
            falls=np.zeros(questions, bool),
            if_blank=np.zeros(questions, bool),
            answers=np.empty(encoding.most_answers, bool),
        )
        list_states(states)
        return states


@internal
def goes_right(states: States, question: int, state: int) -> bool:
    variable = states.encoding.asker[question]
    if states.encoding.ordered[variable]:
        if np.isnan(states.value[state]):
            return states.if_blank[question]
        return (state >= states.cut[question]) != states.falls[question]
    return states.answers[states.cut[question] + state - states.start[variable]]


@internal
def row_of(states: States, choice: np.ndarray) -> np.ndarray:
    """The scratch row, with each variable in its chosen state."""
    encoding, batch = states.encoding, originals(states.scratch, 1)
    for v in range(len(choice)):
        if choice[v] != states.home[v]:
            set_value(encoding, batch, 0, v, states.value[choice[v]])
    if len(encoding.tied):
        chosen = batch.copy()
        follow(states.scratch, 1)
        for j in encoding.relaxed:
            batch[j, 0] = chosen[j, 0]
    return batch.reshape(-1)


@compiled
def list_states(states: States) -> None:
    """Fill in the states of every variable, and their answers."""
    encoding, answered = states.encoding, 0
    for v in range(len(encoding.ordered)):
        if encoding.ordered[v]:
            _add_number(states, v)
            continue
        region = states.scratch.region
        values = listed_values(encoding, region, v, states.low, states.high, states.may_blank)
        batch = _add_rows(states, v, values, 0)
        for q in range(encoding.question_start[v], encoding.question_start[v + 1]):
            states.cut[q] = answered
            for i in range(len(values)):
                states.answers[answered] = answer(encoding, region, q, batch, i)
                answered += 1


@internal
def _add_rows(states: States, variable: int, values: np.ndarray, home: int) -> np.ndarray:
    """Add a state for each value, and give their rows. An invalid one costs infinitely much."""
    encoding, region, metric = states.encoding, states.scratch.region, states.metric
    batch, valid = rows_with(encoding, states.scratch, variable, values, home)
    first, origin, usage = states.start[variable], region.origin, states.usage
    states.home[variable], states.start[variable + 1] = first + home, first + len(values)
    for i in range(len(values)):
        states.value[first + i] = values[i]
        usage[COST, first + i] = 0.0 if valid[i] else np.inf
    for j in range(len(origin)):
        for i in range(len(values) if encoding.owner[j] == variable else 0):
            change = metric.get_decimal_change(j, origin[j], batch[j, i])
            usage[COST, first + i] = metric.add(usage[COST, first + i], change)
            usage[EDITS, first + i] += encoding.free[j] and differs(batch[j, i], origin[j])
    return batch


@internal
def _add_number(states: States, variable: int) -> None:
    encoding, metric, start = states.encoding, states.metric, states.start[variable]
    j = encoding.columns[encoding.column_start[variable]]
    origin, size = states.scratch.region.origin[j], _stretches(states, variable, j)
    home = size if np.isnan(origin) else count_below(states.value[start : start + size], origin)
    if states.may_blank[j] or np.isnan(origin):
        states.value[start + size] = np.nan
        size += 1
        for q in range(encoding.question_start[variable], encoding.question_start[variable + 1]):
            states.if_blank[q] = answer_at(encoding, states.scratch, variable, q, np.nan)
    values = states.value[start : start + size]
    if encoding.has_tied[variable]:
        _add_rows(states, variable, values, home)
        return
    # Whole rows are not needed to price one column, and on a wide table they are slow to make.
    states.home[variable], states.start[variable + 1] = start + home, start + size
    for i in range(size):
        states.usage[COST, start + i] = metric.add(
            0.0, metric.get_decimal_change(j, origin, values[i])
        )
        states.usage[EDITS, start + i] = encoding.free[j] and i != home
        for k in range(len(states.slopes)):
            if states.slopes[k, j] and np.isnan(values[i]):
                states.usage[FIRST_RULE + k, start + i] = -_get_max_usage(states, k)
            elif states.slopes[k, j]:
                shift = metric.get_shift(j, origin, values[i])
                states.usage[FIRST_RULE + k, start + i] = states.slopes[k, j] * shift


@internal
def _get_max_usage(states: States, k: int) -> float:
    """A bound on the left side of linear rule `k`. A missing value offsets all of it."""
    total = 0.0
    for j, slope in enumerate(states.slopes[k]):
        total += abs(slope) * (states.high[j] - states.low[j]) if slope else 0.0
    return total


@internal
def _stretches(states: States, variable: int, j: int) -> int:
    """List a value for each stretch of column `j`, set its questions' cuts, and give the count."""
    encoding, region, start = states.encoding, states.scratch.region, states.start[variable]
    first, low, high = encoding.question_start[variable], states.low[j], states.high[j]
    # Any value costs the same in the place of a blank, so the stretches start from the middle.
    centre = region.snap(j, (low + high) / 2) if np.isnan(region.origin[j]) else region.origin[j]
    crossings = np.empty(encoding.question_start[variable + 1] - first)
    values, size = states.value[start:], as_int(not np.isnan(centre))
    values[0] = centre
    for value in helpful_steps(region, j, low, high, states.slopes):
        size = _insert(values, size, value)
    for k in range(len(crossings)):
        right, value = crossing(encoding, states.scratch, variable, first + k, centre, low, high)
        crossings[k], states.falls[first + k] = value, right != (value < centre)
        size = size if np.isnan(value) else _insert(values, size, value)
    for k, value in enumerate(crossings):
        past = size if np.isnan(value) else count_below(values[:size], value)
        states.cut[first + k] = start + past + (value < centre)
    return size


@internal
def _insert(values: np.ndarray, size: int, value: float) -> int:
    """Add a value to the first `size`, which are sorted and distinct. Most come in order."""
    place = size
    while place and values[place - 1] > value:
        place -= 1
    if place and values[place - 1] == value:
        return size
    for i in range(size, place, -1):
        values[i] = values[i - 1]
    values[place] = value
    return size + 1
