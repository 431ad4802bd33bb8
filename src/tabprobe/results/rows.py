"""A result's table, with an entry for each row."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from tabprobe.detectors.assessment import Readings
from tabprobe.oracle.history import CHECKPOINTS
from tabprobe.oracle.problem import Problem
from tabprobe.results.claims import CheckedClaims
from tabprobe.results.robustness import OUT_OF_SCHEMA_DISTANCE
from tabprobe.results.selection import AttackSet
from tabprobe.results.verification import Verified
from tabprobe.runner.records import Record
from tabprobe.schema.clauses import count_violated_rules

REPORTED_BUDGETS = (1_000, 5_000, 10_000, 25_000, 50_000)
FLAGS = ("success", "proven", "surrogate_fooled", "replayed")


def row_table(chosen: AttackSet, claims: CheckedClaims, readings: Readings | None) -> pd.DataFrame:
    """The table of all chosen rows.

    Args:
        chosen: The rows of the result.
        claims: What was found and checked for those that were attacked.
        readings: What the detectors say of the evading ones.
    """
    problem = chosen.to_attack
    records = claims.records
    verified = claims.verified
    parts = [
        _measures(problem, records, verified),
        pd.DataFrame(map(_own_columns, records), range(len(records))),
        pd.DataFrame(_scores(readings) if readings else {}, np.flatnonzero(verified.evaded)),
    ]
    table = pd.concat(parts, axis=1)
    if "lower_bound" in table:
        unbounded = np.isinf(table["lower_bound"]) & (table["status"] == "not_found")
        table.loc[unbounded, "status"] = "proven_robust"
    if claims.out_of_schema_evasions:
        distances = claims.out_of_schema_distances
        table[OUT_OF_SCHEMA_DISTANCE] = np.where(np.isfinite(distances), distances, np.nan)
    table = table.set_axis(np.flatnonzero(chosen.attacked)).reindex(range(len(chosen.attacked)))
    table = table.fillna({"status": "already_wrong", "queries": 0})
    for name in table:
        if name in FLAGS or name.endswith("_flag"):
            table[name] = table[name].eq(True)
    table["label"] = pd.Index(problem.model.classes)[chosen.problem.labels]
    return table.astype({"status": str, "queries": int})


def curves_of(records: Sequence[Record]) -> np.ndarray:
    """Per record, the distance so far at each of CHECKPOINTS."""
    return np.reshape([record.curve for record in records], (len(records), len(CHECKPOINTS)))


def _own_columns(record: Record) -> dict[str, object]:
    if not (proof := record.certificate):
        return dict(record.extras)
    return {**record.extras, **vars(proof), "relaxed": "; ".join(proof.relaxed)}


def _measures(problem: Problem, records: Sequence[Record], verified: Verified) -> pd.DataFrame:
    schema = problem.schema
    before = problem.originals
    evaded = verified.evaded
    curves = curves_of(records)
    unconfirmed = np.isfinite(curves[:, -1]) & ~evaded
    status = np.select([evaded, unconfirmed], ["evaded", "unconfirmed"], "not_found")
    table = {"status": status, "success": evaded, "queries": [record.queries for record in records]}
    distances = {name: schema.distances(before, verified.rows, name) for name in schema.norms}
    table |= {name: np.where(evaded, values, np.nan) for name, values in distances.items()}
    if unconfirmed.any():
        table["unconfirmed_distance"] = np.where(unconfirmed, curves[:, -1], np.nan)
    final = np.where(evaded, distances[problem.norm], curves[:, -1])
    for budget in REPORTED_BUDGETS:
        if budget <= problem.budget:
            so_far = curves[:, np.searchsorted(CHECKPOINTS, budget)]
            table[f"distance_at_{budget}"] = np.maximum(so_far, final)
    answers = pd.Series(pd.Index(problem.model.classes)[verified.answers]).convert_dtypes()
    table["adversarial_label"] = answers.where(evaded)
    if schema.rules:
        table["rules_waived"] = count_violated_rules(problem.clauses, before)
    return pd.DataFrame(table)


def _scores(readings: Readings) -> dict[str, np.ndarray]:
    columns: dict[str, np.ndarray] = {}
    for name, scores in readings.scores.items():
        columns |= {f"{name}_score": scores, f"{name}_flag": readings.flags[name]}
    for name, counts in readings.anomalous_features.items():
        columns[f"{name}_anomalous_features"] = counts
    return columns
