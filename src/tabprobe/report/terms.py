"""The words that fit a run: for its sizes, its score, its goal and what is left standing."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from tabprobe.report.numbers import exact, money, number
from tabprobe.results.result import Result
from tabprobe.schema.distance import NORM_NAMES


def size(result: Result, distance: float) -> str:
    """A distance in the run's norm, which is money under `cost`."""
    return money(distance, result.schema.currency) if result.norm == "cost" else number(distance)


def size_axis(result: Result) -> str:
    """The title of an axis of such distances."""
    if result.norm != "cost":
        return f"Size of the edit ({NORM_NAMES[result.norm]})"
    return "Cost of the edit" + (f" ({result.schema.currency})" if result.schema.currency else "")


def score_name(result: Result) -> str:
    """What to call the one score of a model that has bands or a goal."""
    return "prediction" if result.model.bands and result.model.bands.goals else "score"


def what_holds(result: Result) -> str:
    """What robust accuracy is a share of, where no labels say which answers are right."""
    return "predictions" if score_name(result) == "prediction" else "decisions"


def share_that_holds(result: Result) -> str:
    """What to call robust accuracy in a sentence."""
    held = f"the share of {what_holds(result)} that hold"
    return "robust accuracy" if result.has_classes else held


def measure(result: Result) -> str:
    """What to call a distance in the run's norm."""
    return "cost" if result.norm == "cost" else "size"


def sized(result: Result, distance: float) -> str:
    """Such a distance with its name: "cost NT$2,000" or "size 0.0334"."""
    return f"{measure(result)} {size(result, distance)}"


def class_name(result: Result, label: object) -> str:
    """What the report calls a class."""
    return result.setup.class_names.get(str(label), str(label))


def quoted(result: Result, label: object) -> str:
    """That name, set off from the words around it."""
    return f'"{class_name(result, label)}"'


def column(name: object) -> str:
    """A column's name in a sentence, where a bare number would read as an amount."""
    return f"column {name}" if str(name).isdigit() else str(name)


def direction(result: Result, source: Any, targets: Sequence[Any]) -> str:
    """From one class to some others. A `source` of None stands for all classes."""
    bands = result.model.bands
    if bands and bands.change:
        return f"prediction {_way(targets)}"
    if bands and bands.goals:
        return f"from {source} to {' or '.join(targets)}"
    start = f"any {_kind(result)}" if source is None else quoted(result, source)
    return f"from {start} to {_destination(result, targets)}"


def rows_of(result: Result, source: Any) -> str:
    """The attacked rows of a class, or with None of all classes, as the subject of a sentence."""
    bands = result.model.bands
    if bands and bands.goals:
        return "predictions" if bands.change else f"predictions that are {source}"
    if pd.isna(source):
        return "rightly classed rows" if result.has_classes else "rows"
    return f"rows {'rightly classed' if result.has_classes else 'given'} {quoted(result, source)}"


def benign_rows(result: Result, target: Any) -> str:
    """The unedited rows among which evasions to a class would have to be found."""
    bands = result.model.bands
    if pd.isna(target) or (bands and bands.change):
        return "benign rows"
    return (
        f"benign rows predicted {target}"
        if bands and bands.goals
        else f"benign rows given {quoted(result, target)}"
    )


def moved(result: Result, targets: Sequence[Any]) -> str:
    """What a successful edit does to such rows, as the rest of a sentence after "can be"."""
    bands = result.model.bands
    if bands and bands.change:
        amount = f"{exact(100 * bands.change)}%" if bands.is_share else exact(bands.change)
        return f"{_way(targets)} by at least {amount}"
    if bands and bands.goals:
        return f"taken {' or '.join(targets)}"
    if result.starts is not None:
        return f"moved to their assigned {_kind(result)}"
    return f"moved to {_destination(result, targets)}"


def reached(result: Result, target: Any) -> str:
    """Where some evasions ended, as the words after their count."""
    bands = result.model.bands
    if bands and bands.goals:
        return _way([target]) if bands.change else str(target)
    return f"to {quoted(result, target)}"


def _kind(result: Result) -> str:
    return "band" if result.model.bands else "class"


def _way(targets: Sequence[Any]) -> str:
    return " or ".join({"lower": "lowered", "higher": "raised"}[name] for name in targets)


def _destination(result: Result, targets: Sequence[Any]) -> str:
    if not 0 < len(targets) <= 2:
        return f"another {_kind(result)}"
    return " or ".join(quoted(result, target) for target in targets)
