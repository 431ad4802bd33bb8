"""Putting a Result together from an attack's records."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from tabprobe.detectors.assessment import Monitoring, quality_metrics
from tabprobe.models.model import Model
from tabprobe.results.checks import run_checks
from tabprobe.results.claims import check_claims, list_claimed_epsilons
from tabprobe.results.metrics import performance_metrics, risk_metrics
from tabprobe.results.result import Result
from tabprobe.results.robustness import RobustAccuracy
from tabprobe.results.rows import curves_of, row_table
from tabprobe.results.selection import AttackSet
from tabprobe.runner.records import Record

BOUNDED = (
    "This attack looks for an evasion within each epsilon, and not for the smallest. So distances, "
    "and robust accuracy at other sizes, can be too high."
)


def assemble(
    chosen: AttackSet,
    records: Sequence[Record],
    test: pd.DataFrame,
    monitoring: Monitoring,
    metrics: Mapping[str, float],
    warnings: Sequence[str],
    other_rows: pd.DataFrame | None = None,
    is_finished: bool = True,
    baseline_epsilons: Sequence[float] = (),
) -> Result:
    """Verify the evasions, score them, and build the Result.

    Args:
        chosen: The rows of the result.
        records: One for each of those that was attacked, in order.
        test: All test rows, as the user gave them.
        monitoring: The detectors that score the evasions.
        metrics: What earlier stages measured.
        warnings: What earlier stages found to doubt.
        other_rows: A sample of the test rows that the chosen ones do not stand for.
        is_finished: False for a stopped run, which calls no row robust.
        baseline_epsilons: The distances at which a baseline is compared if none is given.
    """
    problem, attacked, model = chosen.problem, chosen.attacked, chosen.problem.model
    original = test.iloc[chosen.positions]
    epsilons = list_claimed_epsilons(problem, chosen.searched_within) if is_finished else ()
    claims = check_claims(
        chosen.to_attack, records, original[attacked], epsilons, baseline_epsilons
    )
    verified = claims.verified
    # A monitor does not know the original row, so it cannot tell that a score has changed.
    seen_as = chosen.to_attack.labels if model.traits.relative else verified.answers
    readings = monitoring.read(verified.rows[verified.evaded], seen_as[verified.evaded])
    table = row_table(chosen, claims, readings[0] if readings else None)
    table["status"] = table["status"].mask(_out_of_scope(chosen), "out_of_scope")
    table.index, starts = original.index, None
    if chosen.start_positions is not None:
        starts = test.iloc[chosen.start_positions]
        table["target"] = pd.Index(model.classes)[problem.criterion.targets]
        table["start_row"] = starts.index
    rows, curves = problem.originals.copy(), curves_of(records)
    progress = np.full((len(rows), curves.shape[1]), np.inf)
    rows[attacked], progress[attacked] = verified.rows, curves
    adversarial = problem.schema.rewrite(original, problem.originals, rows)
    if model.bands:
        table["score"] = chosen.truth.scores[chosen.positions]
        table["adversarial_score"] = _scores_after(model, adversarial, table["success"].to_numpy())
    checks = list(run_checks(chosen, table[attacked], curves, monitoring.monitors, claims))
    accuracy = RobustAccuracy(
        table,
        problem.norm,
        chosen.weights,
        chosen.rows_in_scope,
        chosen.searched_within,
        other_rows,
    )
    measured = {
        **accuracy.metrics(problem.epsilon),
        **risk_metrics(table, problem.norm),
        **(quality_metrics(*readings) if readings else {}),
        **_model_metrics(chosen),
        **metrics,
        **monitoring.metrics,
        **model.classifier.tally.metrics,
    }
    return Result(
        original=original,
        adversarial=adversarial,
        rows=table,
        metrics={name: float(value) for name, value in measured.items()},
        warnings=[
            *(check.detail for check in checks if check.state == "failed"),
            *claims.warnings,
            *warnings,
        ],
        notes=[
            f"Queries ran through {model.route}.",
            *[BOUNDED] * bool(chosen.searched_within < np.inf),
            *model.classifier.notes,
            *monitoring.notes,
            *model.schema.notes,
        ],
        checks=checks,
        norm=problem.norm,
        model=model,
        monitors=dict(monitoring.monitors),
        readings=readings,
        weights=chosen.weights,
        progress=progress,
        rows_in_scope=chosen.rows_in_scope,
        starts=starts,
        has_classes=chosen.truth.has_classes,
        criterion=problem.criterion,
        epsilon=problem.epsilon,
        other_rows=other_rows,
        searched_within=chosen.searched_within,
        gate_distance=problem.gate_distance,
        inferred_limits=claims.inferred_limits,
        is_finished=is_finished,
        class_counts=_count_classes(chosen),
    )


def _count_classes(chosen: AttackSet) -> pd.DataFrame:
    """Return `Result.class_counts`, which covers all test rows."""
    names = list(map(str, chosen.problem.model.classes))
    labels = chosen.test_labels
    counts = {
        "rows": np.bincount(labels, minlength=len(names)),
        "correct": np.bincount(labels[labels == chosen.test_predicted], minlength=len(names)),
    }
    return pd.DataFrame(counts, names)


def _out_of_scope(chosen: AttackSet) -> np.ndarray:
    """The rows with no goal to reach. One that is truly of the target class counts as wrong."""
    criterion = chosen.problem.criterion
    return ~criterion.in_scope & ~(
        chosen.truth.has_classes & (criterion.labels == criterion.targets)
    )


def _scores_after(model: Model, adversarial: pd.DataFrame, evaded: np.ndarray) -> np.ndarray:
    scores = np.full(len(evaded), np.nan)
    if evaded.any():
        scores[evaded] = model.predict_scores(adversarial[evaded])
    return scores


def _model_metrics(chosen: AttackSet) -> dict[str, float]:
    classes = len(chosen.problem.model.classes)
    metrics = performance_metrics(chosen.test_labels, chosen.test_predicted, classes)
    refused = {"model/refused_rate": metrics["model/refused_rate"]}
    return metrics if chosen.truth.has_classes else chosen.truth.metrics | refused
