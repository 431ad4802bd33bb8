"""Where claims of robustness rest on inferred limits, and when the rows cannot support those."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tabprobe.base.statistics import evenly_spread
from tabprobe.models.coverage import find_open_bounds
from tabprobe.oracle.problem import Problem
from tabprobe.runner.records import Record
from tabprobe.schema.decimals import is_within

NO_REFERENCE_WARNING = (
    "Without `reference`, the bounds of the columns are only those of the attacked rows, so "
    "nothing is proven about edits past them. Pass `reference`, or declare `min` and `max`."
)
MISSING_CLASS_WARNING = (
    "The model gives no reference row the attacker's goal, so the columns' ranges may be those of "
    "one class, and nothing is proven about edits past them. Pass reference rows of every class, "
    "or declare `min` and `max`."
)
MAX_PREDICTED_ROWS = 5_000


def limit_extrapolated_bounds(
    problem: Problem, records: Sequence[Record]
) -> tuple[list[Record], list[str]]:
    """Lower each certificate to the nearest inferred bound that the reference rows do not support.

    Rows of every class span the values that matter well enough for a smallest edit. If they are
    only the attacked rows, they never support the claim that there is no edit at all.

    Args:
        problem: The rows that were attacked.
        records: What the attack found for them.

    Returns:
        The records, and a warning if any `lower_bound` changed.
    """
    if not any(record.lower_bound for record in records):
        return list(records), []
    schema = problem.schema
    if problem.has_reference:
        is_open = find_open_bounds(problem.model)
    else:
        is_open = np.tile(schema.array("mutable") & ~schema.array("fully_bounded"), (2, 1))
    if not is_open.any():
        return list(records), []
    is_goal_observed = _is_goal_observed(problem)
    edge_distances = measure_distances_to_bounds(problem, is_open).min(axis=1)

    def limit_record(record: Record) -> Record:
        is_supported = problem.has_reference or record.lower_bound < np.inf
        edge = float(edge_distances[record.index])
        if (is_supported and is_goal_observed[record.index]) or edge >= record.lower_bound:
            return record
        return record.with_lower_bound(edge)

    limited = list(map(limit_record, records))
    if all(new is old for new, old in zip(limited, records, strict=True)):
        return limited, []
    return limited, [MISSING_CLASS_WARNING if problem.has_reference else NO_REFERENCE_WARNING]


def _is_goal_observed(problem: Problem) -> np.ndarray:
    """Per original row, whether the model gives any reference row one of its goal classes."""
    if problem.model.traits.relative:
        return np.ones(len(problem.originals), bool)
    order = np.argsort(problem.attacker_labels, kind="stable")
    labels = problem.model.labels(problem.attacker_rows[evenly_spread(order, MAX_PREDICTED_ROWS)])
    return problem.criterion.goals[:, np.unique(labels[labels >= 0])].any(axis=1)


def measure_distances_to_bounds(problem: Problem, is_open: np.ndarray) -> np.ndarray:
    """Return a (rows, columns) array of the smallest edit that passes a bound of each column.

    Args:
        problem: The original rows.
        is_open: A (2, columns) mask of the lower and upper bounds to consider.
    """
    schema = problem.schema
    rows = problem.originals
    distances = np.full(rows.shape, np.inf)
    for side, (attribute, sign) in enumerate((("low", -1), ("high", 1))):
        bounds = schema.array(attribute).astype(float)
        can_pass = schema.limits.room(rows, side) > np.maximum(sign * (bounds - rows), 0)
        can_pass = np.where(np.isnan(rows), schema.may_blank, can_pass) & is_open[side]
        # A row that lies beyond a bound has that bound at its own value.
        beyond = np.nextafter(sign * np.fmax(sign * bounds, sign * rows), sign * np.inf)
        changes = problem.metric.changes(rows, beyond)
        distances = np.where(can_pass, np.minimum(distances, changes), distances)
    return distances


def list_inferred_limits(problem: Problem, claimed_distances: np.ndarray) -> dict[str, list[Any]]:
    """Return the names of the columns on whose inferred limits the claims of robustness rest.

    Args:
        problem: The attacked rows.
        claimed_distances: Per row, the distance up to which it is called robust, or NaN.

    Returns:
        Non-empty lists under the keys `frozen`, `retyped`, `grouped` and `bounded`.
    """
    if np.isnan(claimed_distances).all():
        return {}
    schema = problem.schema
    edge_distances = measure_distances_to_bounds(problem, find_open_bounds(problem.model))
    is_reached = is_within(edge_distances, claimed_distances[:, None])
    grouped_indices = [
        index
        for index, feature in enumerate(schema.features)
        if "group" in feature.inferred_keys and feature.mutable
    ]
    masks = {
        "frozen": ["mutable" in feature.inferred_keys for feature in schema.features],
        "retyped": [
            "type" in feature.inferred_keys and feature.mutable for feature in schema.features
        ],
        "grouped": grouped_indices,
        "bounded": is_reached.any(axis=0),
    }
    names = {limit_type: schema.names[mask].tolist() for limit_type, mask in masks.items()}
    return {limit_type: columns for limit_type, columns in names.items() if columns}
