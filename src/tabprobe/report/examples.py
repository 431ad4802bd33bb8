"""Example edits, in the user's own values."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import ModelError
from tabprobe.report import terms
from tabprobe.report.numbers import beside, cell, money
from tabprobe.results.directions import MAX_EXAMPLES
from tabprobe.results.result import Result
from tabprobe.schema.decimals import is_within

EDITS_SHOWN = 8
MAX_ALIKE = 3  # Examples that change the same columns.


def example_edits(result: Result, unused_columns: Collection[Any] = ()) -> Iterator[dict[str, Any]]:
    """A few evasions of each direction, from the smallest to the largest, for the page.

    Args:
        result: The evaluation to show.
        unused_columns: The columns whose values to leave out.
    """
    positions = chosen_examples(result)
    for i, move in zip(positions, _score_moves(result, positions), strict=True):
        edits = [] if result.schema.shape else list(_edits(result, i))
        edits = [edit for edit in edits if edit["column"] not in unused_columns]
        yield {
            "caption": _caption(result, i),
            "score": move,
            "edits": edits[:EDITS_SHOWN],
            "more": len(edits[EDITS_SHOWN:]),
        }


def chosen_examples(result: Result) -> list[int]:
    """The positions of typical evasions within the verdict's size, and of a few larger ones."""
    ordered, chosen = result.examples(len(result.rows)), []
    sources = result.directions["source"]
    for source in sources:
        own = ordered if source is None else ordered[result.rows["label"].iloc[ordered] == source]
        within, beyond = np.split(own, [is_within(result.distances[own], result.size).sum()])
        count = MAX_EXAMPLES // len(sources)
        larger = beyond[len(beyond) // 2 :][: int(count > 1 or not len(within))]
        count = min(count - len(larger), len(within))
        chosen += [
            *(part[len(part) // 2] for part in np.array_split(within, count or 1)[:count]),
            *larger,
        ]
    if result.schema.shape:
        return chosen
    columns = pd.Series([own.tobytes() for own in result.changes[chosen] > 0], dtype=object)
    repeats = columns.groupby(columns).cumcount()
    return [i for i, count in zip(chosen, repeats, strict=True) if count < MAX_ALIKE]


def _caption(result: Result, i: int) -> str:
    row, index = result.rows.iloc[i], result.rows.index
    names, keys = (index.names, index[i]) if index.nlevels > 1 else ([index.name], [index[i]])
    parts = (f"{name or 'Row'} {cell(key)}" for name, key in zip(names, keys, strict=True))
    direction = terms.direction(result, row["label"], (row["adversarial_label"],))
    return f"{', '.join(parts)}: {direction}, {terms.sized(result, result.distances[i])}"


def _score_moves(result: Result, positions: list[int]) -> list[str]:
    """A sentence for each example. It is empty where the model gives no scores."""
    classifier = result.model.classifier
    if result.model.bands:
        subject, rows = f"The {terms.score_name(result)}", result.rows
        pairs = rows[["score", "adversarial_score"]].to_numpy()
        return [_move(subject, pairs[i], result.criterion.edges[i]) for i in positions]
    if classifier.score and positions:
        with suppress(ModelError), result.asking():  # The examples stand without their scores.
            return list(_class_scores(result, positions))
    return [""] * len(positions)


def _class_scores(result: Result, positions: list[int]) -> Iterator[str]:
    model, classifier = result.model, result.model.classifier
    frames = (
        own.iloc[positions][result.schema.names] for own in (result.original, result.adversarial)
    )
    scores = np.stack([classifier.scores(frame) for frame in frames], axis=-1)
    kind = "probability of" if classifier.probabilities else "score for"
    for own, label in zip(scores, result.rows["adversarial_label"].iloc[positions], strict=True):
        # A threshold is about the second class, whichever way the row crosses it.
        shown = model.position(label) if classifier.threshold is None else 1
        edge = classifier.threshold or 0.5 * classifier.probabilities
        yield _move(
            f"The model's {kind} {terms.quoted(result, model.classes[shown])}", own[shown], [edge]
        )


def _move(subject: str, pair: np.ndarray, edges: Any) -> str:
    before, after = (beside(score, edges) for score in pair)
    return f"{subject} goes from {before} to {after}."


def _edits(result: Result, i: int) -> Iterator[dict[str, Any]]:
    """The changed cells: those that the attacker sets before those that follow, largest first."""
    schema, frames = result.schema, (result.original, result.adversarial)
    changes, costs = result.changes[i], None
    if schema.is_priced:
        costs = schema.metric("cost").changes(*(schema.encode(f.iloc[[i]]) for f in frames))[0]
    for j in (j for j in np.lexsort((-changes, ~schema.free)) if changes[j]):
        values = (frame[schema.names[j]].iloc[i] for frame in frames)
        before, after = (None if pd.isna(value) else cell(value) for value in values)
        yield {
            "column": schema.names[j],
            "follows": not schema.free[j],
            "before": before,
            "after": after,
            "cost": None if costs is None else money(costs[j], schema.currency),
        }
