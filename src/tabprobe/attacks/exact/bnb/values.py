"""The values of a variable that are worth a state, and what the questions say of them."""

import numpy as np

from tabprobe.attacks.exact.bnb.encoding import Encoding
from tabprobe.attacks.exact.bnb.scratch import Scratch, as_int, follow, originals
from tabprobe.base.compiled import internal
from tabprobe.oracle.region import Region

NO_FLAG = -1.0
MAX_BISECTIONS = 200


@internal
def set_value(encoding: Encoding, batch: np.ndarray, i: int, variable: int, value: float) -> None:
    first, stop = encoding.column_start[variable], encoding.column_start[variable + 1]
    for j in encoding.columns[first:stop]:
        batch[j, i] = value if stop - first == 1 else 1.0 * (j == value)


@internal
def rows_with(
    encoding: Encoding, scratch: Scratch, variable: int, values: np.ndarray, home: int
) -> tuple[np.ndarray, np.ndarray]:
    """The original with each value but the one at `home`, and which of those rows are valid."""
    batch, valid = originals(scratch, len(values)), np.empty(len(values), np.bool_)
    for i in range(len(values)):
        valid[i] = True
        if i != home:
            set_value(encoding, batch, i, variable, values[i])
    if encoding.has_tied[variable]:
        broken = follow(scratch, len(values))
        for j in encoding.tied:
            for i in range(len(values) if encoding.owner[j] == variable else 0):
                valid[i] &= not broken[j, i]
    return batch, valid


@internal
def answer(encoding: Encoding, region: Region, question: int, batch: np.ndarray, i: int) -> bool:
    """Whether row `i` of a (features, count) array goes right."""
    source = encoding.source[question]
    if source >= 0:
        node = encoding.forest.nodes[source]
        return encoding.forest.goes_right(node, batch[node.feature, i])
    row = np.empty((len(batch), 1))
    for j in range(len(batch)):
        row[j, 0] = batch[j, i]
    return encoding.conditions[-1 - source].run(row, region.origin)[0] != 0


@internal
def listed_values(
    encoding: Encoding,
    region: Region,
    variable: int,
    low: np.ndarray,
    high: np.ndarray,
    may_blank: np.ndarray,
) -> np.ndarray:
    """The values of a coded column or a group. The first stands for the original."""
    first, stop = encoding.column_start[variable], encoding.column_start[variable + 1]
    origin, j = region.origin, encoding.columns[first]
    values, count = np.empty(encoding.most_values), 1
    values[0] = origin[j]
    if stop - first == 1 and low[j] <= high[j]:
        for code in range(int(low[j]), int(high[j]) + 1):
            values[count] = code
            count += code != origin[j] and region.snap(j, float(code)) == code
    values[count] = np.nan
    count += may_blank[j]
    for j in encoding.columns[first : stop if stop - first > 1 else first]:
        values[count] = NO_FLAG if origin[j] else j
        count += low[j] < high[j] and (origin[j] == 0 or encoding.may_be_empty[variable])
    return values[:count]


@internal
def helpful_steps(
    region: Region, j: int, low: float, high: float, slopes: np.ndarray
) -> np.ndarray:
    """In ascending order, the values of column `j` that lower the left side of a linear rule.

    Such a rule can make a column move although no question lies in its way.
    """
    first = last = region.origin[j]
    for k in range(len(slopes)):
        first = low if slopes[k, j] > 0 else first
        last = high if slopes[k, j] < 0 else last
    step = region.constraints.steps[j]
    values = np.empty(int((last - first) / step) + 3 if first < last else 0)
    for i in range(len(values)):
        values[i] = region.snap(j, min(last, max(first, (np.floor(first / step) + i) * step)))
    return values


@internal
def crossing(
    encoding: Encoding,
    scratch: Scratch,
    variable: int,
    question: int,
    origin: float,
    low: float,
    high: float,
) -> tuple[bool, float]:
    """The answer at `origin`, and the nearest value with the other one, or NaN if none has it."""
    region, j = scratch.region, encoding.columns[encoding.column_start[variable]]
    right = answer_at(encoding, scratch, variable, question, origin)
    if not np.isnan(encoding.below[question]):
        value = encoding.below[question] if right else encoding.above[question]
        return right, value if low <= value <= high else np.nan
    for far in (low, high):
        if low < high and answer_at(encoding, scratch, variable, question, far) != right:
            near = origin
            for _ in range(MAX_BISECTIONS):
                middle = region.snap(j, (near + far) / 2)
                if middle in (near, far):
                    break
                same = answer_at(encoding, scratch, variable, question, middle) == right
                near, far = (middle, far) if same else (near, middle)
            return right, far
    return right, np.nan


@internal
def answer_at(
    encoding: Encoding, scratch: Scratch, variable: int, question: int, value: float
) -> bool:
    """Whether the original goes right once one variable is set to a value."""
    if not np.isnan(encoding.below[question]):
        return encoding.forest.goes_right(encoding.forest.nodes[encoding.source[question]], value)
    values = np.empty(1)
    values[0] = value
    batch, _ = rows_with(encoding, scratch, variable, values, as_int(-1))
    return answer(encoding, scratch.region, question, batch, 0)
