"""Finding a baseline's rows among the test rows, and refusing one that asked another question."""

from collections import defaultdict

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed
from tabprobe.oracle.problem import Problem
from tabprobe.results.baseline.loading import Baseline
from tabprobe.results.setup import Setup
from tabprobe.results.stored import describe_change
from tabprobe.results.threats import GOAL, MEASURES, describe_goal, differences
from tabprobe.schema.schema import Schema


def require_same_question(
    baseline: Baseline, problem: Problem, setup: Setup, has_classes: bool
) -> None:
    """Refuse a baseline whose sizes or whose evasions mean something else.

    Args:
        baseline: The earlier run.
        problem: That of all test rows of the new one.
        setup: Gives the new run's source and target.
        has_classes: Whether its labels say which decisions are right.
    """
    old, model = baseline.run.description, problem.model
    labels = {True: "given", False: "not given"}
    for name, before, now in (
        ("`norm`", old["norm"], problem.norm),
        ("the classes, bands or `goal`", sorted(old["classes"]), sorted(map(str, model.classes))),
        ("the change in `goal`", old["change"], describe_change(model.bands)),
        ("`source`", baseline.run.setup.source, setup.source),
        ("`target`", baseline.run.setup.target, setup.target),
        ("true classes", labels[old["has_classes"]], labels[has_classes]),
    ):
        if before != now:
            raise _refusal(baseline, f"{name}: it had {before}, and this run has {now}")
    if old["goal"] is not None:
        for _, text in differences({GOAL: old["goal"]}, {GOAL: describe_goal(model.bands)}):
            raise _refusal(baseline, f"`goal`: {text}")
    changes = baseline.find_threat_differences(problem.schema)
    if measures := [text for key, text in changes if key in MEASURES]:
        raise _refusal(
            baseline,
            f"how edits are measured: {listed(measures, 3)}. Give both runs the same schema and "
            "reference rows, or declare each column's `scale`",
        )


def known_columns(baseline: Baseline, schema: Schema) -> np.ndarray:
    """Which of the schema's columns the baseline's rows have."""
    kept = () if baseline.original is None else baseline.original.columns
    return schema.names.map(str).isin(list(map(str, kept)))


def encoded(table: pd.DataFrame, schema: Schema) -> np.ndarray:
    """A baseline's rows by the new schema, with blanks for the columns that they lack."""
    named = table.rename(columns=str).reindex(columns=schema.names.map(str))
    return schema.encode(named.set_axis(schema.names, axis=1), unknown_as_missing=True)


def find_rows(baseline: Baseline, problem: Problem, ids: pd.Index, has_classes: bool) -> np.ndarray:
    """The position of each of the baseline's rows among the test rows.

    Args:
        baseline: The earlier run.
        problem: That of all test rows of the new one.
        ids: Their index.
        has_classes: Whether they have true classes, which must then agree too.
    """
    schema, known = problem.schema, known_columns(baseline, problem.schema)
    if baseline.original is None:
        wanted = np.empty((len(baseline.rows), len(known)))
    elif known.mean() > 0.5:
        wanted = encoded(baseline.original, schema)
    else:
        raise _refusal(
            baseline, f"its table, which lacks the columns {listed(schema.names[~known])}"
        )
    old = _contents(wanted[:, known], baseline.rows["label"], problem, has_classes)
    labels = pd.Index(problem.model.classes)[problem.labels]

    def new(at: np.ndarray | slice) -> np.ndarray:
        return _contents(problem.originals[at][:, known], labels[at], problem, has_classes)

    by_id = ids.get_indexer(baseline.rows.index) if ids.is_unique else np.full(len(old), -1)
    differs = old.view(np.uint32) != new(by_id).view(np.uint32)
    if not len(strays := np.flatnonzero((by_id < 0) | differs.any(axis=1))):
        return by_id
    # A table may have been sorted or numbered anew, and still hold the same rows.
    if known.all() and (by_content := _by_content(old, new(slice(None)))) is not None:
        return by_content
    first, names = strays[0], pd.Index([*schema.names[known], "its label"])
    fault = f"differs in {listed(names[differs[first]], 3)}"
    raise _refusal(
        baseline,
        f"its table: of its {len(old):,} rows, {len(strays):,} are not among the test rows. Row "
        f"{baseline.rows.index[first]} {fault if by_id[first] >= 0 else 'is missing'}. "
        f"Use the same table and split, which for the command means seed={baseline.run.setup.seed}",
    )


def _contents(
    rows: np.ndarray, labels: pd.Index | pd.Series, problem: Problem, has_classes: bool
) -> np.ndarray:
    """Cells and class as float32, in which a model may have had them read."""
    classes = pd.Index(map(str, problem.model.classes)).get_indexer(list(map(str, labels)))
    cells = np.column_stack([rows, classes * has_classes]) + 0.0  # That makes -0 into 0.
    with np.errstate(over="ignore"):
        return np.where(np.isnan(cells), np.nan, cells).astype(np.float32, order="C")


def _by_content(old: np.ndarray, new: np.ndarray) -> np.ndarray | None:
    places = defaultdict(list)
    for position in reversed(range(len(new))):
        places[new[position].tobytes()].append(position)
    try:
        return np.array([places[row.tobytes()].pop() for row in old])
    except IndexError:
        return None


def _refusal(baseline: Baseline, difference: str) -> InputError:
    return InputError(f"the baseline {baseline.name} differs from this run in {difference}")
