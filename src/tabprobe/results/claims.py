"""The checks that every attack's records pass before a row is called evaded or robust."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.oracle.problem import Problem
from tabprobe.results.directions import round_size
from tabprobe.results.extrapolation import limit_extrapolated_bounds, list_inferred_limits
from tabprobe.results.inference_challenge import (
    OutOfSchemaEvasion,
    challenge_inference,
    get_claimed_distances,
)
from tabprobe.results.verification import Verified, verify
from tabprobe.runner.records import Record


@dataclass(frozen=True)
class CheckedClaims:
    """What remains of an attack's claims once the user's model has judged them.

    Args:
        records: The records, without the lower bounds that the checks do not support.
        verified: The evasions that the model confirmed.
        distances: Per row, the smallest valid edit that fooled the model, confirmed or not.
        warnings: Why lower bounds were limited, if they were.
        out_of_schema_evasions: By row index, evasions that only an inferred limit forbids.
        trial_count: How many such edits were tried.
        inferred_limits: The columns on whose inferred limits robustness rests, by type of limit.
    """

    records: list[Record]
    verified: Verified
    distances: np.ndarray
    warnings: list[str]
    out_of_schema_evasions: dict[int, OutOfSchemaEvasion]
    trial_count: int
    inferred_limits: dict[str, list[Any]]

    @property
    def out_of_schema_distances(self) -> np.ndarray:
        """Per row, the distance of its entry in `out_of_schema_evasions`, or infinity."""
        distances = np.full(len(self.records), np.inf)
        for index, evasion in self.out_of_schema_evasions.items():
            distances[index] = evasion.distance
        return distances


def list_claimed_epsilons(problem: Problem, searched_within: float) -> list[float] | None:
    """Return the distances at which a run reports robustness, or None if it was given none.

    Args:
        problem: The run's problem.
        searched_within: The largest edit that the attack looked for.
    """
    epsilons = [*problem.epsilon]
    if problem.gate_distance is not None:
        epsilons.append(problem.gate_distance)
    if not epsilons and searched_within == np.inf:
        return None
    return sorted({min(epsilon, searched_within) for epsilon in epsilons or [np.inf]})


def check_claims(
    problem: Problem,
    records: Sequence[Record],
    original_rows: pd.DataFrame,
    epsilons: Sequence[float] | None,
    baseline_epsilons: Sequence[float] = (),
) -> CheckedClaims:
    """Confirm the evasions, and challenge the inferred limits on the rows that seem robust.

    Args:
        problem: The attacked rows.
        records: What the attack found for each, in order.
        original_rows: The same rows as the user gave them.
        epsilons: The distances at which robustness is claimed, in ascending order. None stands for
            the round distance that the verdict then uses, and `baseline_epsilons`.
        baseline_epsilons: The distances at which a baseline is compared if none is given.
    """
    verified = verify(problem, records, original_rows)
    confirmed_distances = np.where(
        verified.evaded, problem.metric(problem.originals, verified.rows), np.inf
    )
    distances = np.where(verified.evaded, confirmed_distances, [r.distance for r in records])
    if epsilons is None:
        epsilons = sorted({round_size(confirmed_distances), *baseline_epsilons})
    records, warnings = limit_extrapolated_bounds(problem, records)
    evasions, trial_count = challenge_inference(problem, original_rows, distances, epsilons)
    # A solver's row that `predict` did not confirm makes its lower bound no evidence either.
    unconfirmed_indices = np.flatnonzero(np.isfinite(distances) & ~verified.evaded)
    for index in (*unconfirmed_indices, *evasions):
        records[index] = records[index].with_lower_bound(0.0)
    claimed_distances = get_claimed_distances(distances, epsilons)
    claimed_distances[[record.lower_bound == np.inf for record in records]] = np.inf
    inferred_limits = list_inferred_limits(problem, claimed_distances)
    return CheckedClaims(
        records, verified, distances, warnings, evasions, trial_count, inferred_limits
    )
