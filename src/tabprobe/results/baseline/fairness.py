"""What differs between a run and its baseline besides the model, and whom that favours."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tabprobe.base.errors import listed
from tabprobe.results.baseline.loading import Baseline
from tabprobe.results.baseline.matching import encoded, known_columns
from tabprobe.results.baseline.other_classes import compare_other_classes
from tabprobe.results.baseline.paired import PairedComparison
from tabprobe.results.directions import round_size
from tabprobe.results.result import Result
from tabprobe.results.robustness import RobustAccuracy, as_sizes, typical_sizes
from tabprobe.results.threats import describe_threats, differences
from tabprobe.results.validity import is_valid
from tabprobe.runner.digests import SET_BY_GATE
from tabprobe.schema.schema import Schema

# Raising one of these settings cannot weaken a search. None stands for no limit.
EFFORT_LIMITS = ("time_limit", "total_time", "warm_start_queries")
LEARNER = "`dependents`"
RERUN = "Run the baseline again with this run's settings, or this run with the baseline's."


def compared(result: Result, baseline: Baseline) -> Result:
    """The result of a run on the baseline's rows, with its comparison, figures and cautions."""
    old = _remeasured(result, baseline)
    doubts = tuple(_threat_doubts(result, baseline))
    search_doubts = tuple(_attack_doubts(result, baseline))
    if not result.accuracy.has_proofs:  # A proof holds however it was found.
        doubts += search_doubts
    new = _on_old_goals(result, baseline)
    comparison = PairedComparison(
        name=baseline.name,
        old=old,
        new=new,
        sizes=result.epsilon or _usual_sizes(old, new),
        old_metrics=baseline.run.metrics,
        doubts=doubts,
        notes=tuple(_notes(result, baseline)),
        search_doubts=search_doubts if result.accuracy.has_proofs else (),
        other_classes=tuple(compare_other_classes(result, baseline.run)),
    )
    return replace(
        result,
        baseline=comparison,
        metrics=result.metrics | comparison.metrics,
        warnings=[*result.warnings, *doubts],
    )


def _usual_sizes(old: RobustAccuracy, new: RobustAccuracy) -> tuple[float, ...]:
    """The baseline's own distances say nothing of rows that only the new model gives away."""
    if (radius := min(old.searched_within, new.searched_within)) < np.inf:
        return (radius,)
    was_evaded = np.isfinite(old.fooled_at)
    opened = round_size(new.fooled_at[old.attacked & ~was_evaded])
    if np.isinf(opened):
        return typical_sizes(old.fooled_at)
    return as_sizes([opened, *(typical_sizes(old.fooled_at) if was_evaded.any() else ())])


def _on_old_goals(result: Result, baseline: Baseline) -> RobustAccuracy:
    """Without labels, a row whose new decision was the attacker's goal has flipped unedited."""
    new = replace(result.accuracy, weights=baseline.run.accuracy.weights)
    if result.has_classes:
        return new
    goals = baseline.goals(result.model, result.criterion.targets)
    flipped = goals[np.arange(len(goals)), result.criterion.labels]
    status = new.rows["status"].mask(flipped, "already_wrong")
    status = status.where(goals.any(axis=1), "out_of_scope")
    return replace(new, rows=new.rows.assign(status=status))


def _unrecorded_edits(result: Result, baseline: Baseline) -> tuple[np.ndarray, np.ndarray] | None:
    """The encoded rows before and after, of a baseline that did not record its threat model."""
    before, after = baseline.original, baseline.adversarial
    if baseline.run.description["threat_model"] is not None or before is None or after is None:
        return None
    return encoded(before, result.schema), encoded(after, result.schema)


def _remeasured(result: Result, baseline: Baseline) -> RobustAccuracy:
    """An earlier release may have had other scales, so its evasions get today's sizes."""
    old = baseline.run.accuracy
    if (edits := _unrecorded_edits(result, baseline)) is None:
        return old
    stored = old.rows[old.norm]
    # An edit of a column that the new model does not read can only keep its stored size.
    is_whole = result.schema.distances(*edits, "l0") >= old.rows["l0"]
    sizes = stored.mask(is_whole, result.schema.distances(*edits, old.norm))
    return replace(old, rows=old.rows.assign(**{old.norm: sizes}))


def _threat_doubts(result: Result, baseline: Baseline) -> Iterator[str]:
    schema = result.schema
    if baseline.original is None:
        yield (
            "The baseline's folder lacks its original and adversarial rows. Its rows were matched "
            "by their ids alone, its threat model is unknown, and its evasions were not replayed."
        )
    changes = baseline.find_threat_differences(schema)
    if (old_learner := baseline.run.setup.learner) and result.setup.learner:
        changes += differences({LEARNER: old_learner}, {LEARNER: result.setup.learner})
    if texts := [text for _, text in changes]:
        yield (
            f"The threat model differs from the baseline's: {listed(texts, 3)}. So the change "
            "is not that of the model alone."
        )
    elif len(narrowed_columns := _find_narrowed_columns(schema, baseline)):
        yield (
            "The threat model differs from the baseline's, whose evasions lie outside the `min` or "
            f"`max` now declared for {listed(narrowed_columns, 3)}. Run the baseline again with "
            "this schema."
        )
    if (edits := _unrecorded_edits(result, baseline)) is not None:
        barred = ~is_valid(schema, *edits, on_grid=False)
        uses = (schema.metric("l0").changes(*edits)[barred] > 0).sum(axis=0)
        if barred.any():
            yield (
                f"The threat model differs from the baseline's: {barred.sum():,} of its evasions "
                f"are no longer allowed, most of which edit {schema.names[uses.argmax()]}."
            )


def _find_narrowed_columns(schema: Schema, baseline: Baseline) -> pd.Index:
    """Return the columns whose declared bounds exclude a value in one of the baseline's evasions.

    A run records inferred bounds as they were before the model's thresholds widened them, so
    declaring the same numbers narrows the threat model without changing its description.
    """
    if baseline.original is None or baseline.adversarial is None:
        return schema.names[:0]
    if baseline.run.description["threat_format"] == 1:  # Its bounds were never widened.
        return schema.names[:0]
    original_rows = encoded(baseline.original, schema)
    edited_rows = encoded(baseline.adversarial, schema)
    with np.errstate(over="ignore"):  # Either run may have read a column as float32.
        low, high, values = np.array([*schema.bounds(original_rows), edited_rows], np.float32)
    is_narrowed = np.zeros(len(schema.features), bool)
    for key, is_outside in (("min", values < low), ("max", values > high)):
        is_declared = [not f.levels and key not in f.inferred_keys for f in schema.features]
        is_narrowed |= (is_outside & (edited_rows != original_rows)).any(axis=0) & is_declared
    return schema.names[is_narrowed]


def _attack_doubts(result: Result, baseline: Baseline) -> Iterator[str]:
    """A search is a fair match only for the same search, with at least the same effort."""
    old, new = baseline.run.setup, result.setup
    other = [
        key
        for key, value in new.attack.items()
        if _may_weaken_search(key, old.attack.get(key, value), value)
    ]
    budget = old.budget or int(baseline.rows["queries"].max())
    # The solver runs its warm start on each row that it cannot prove.
    is_warm_start = new.attack.get("warm_start.name") == old.attack.get("name", "")
    if is_warm_start and int(new.attack["warm_start_queries"]) >= budget:
        other = []
    donors = baseline.run.metrics.get("attacker_rows", 0), result.metrics["attacker_rows"]
    if baseline.run.accuracy.has_proofs and not result.accuracy.has_proofs:
        yield (
            "The baseline had proofs and this run rests on search, which may miss evasions. "
            f"Run the baseline again with attack={new.attack['name']}."
        )
    elif other:
        named = ["name"] if "name" in other else other
        changes = (f"{key} was {old.attack[key]} and is now {new.attack[key]}" for key in named)
        yield f"The attack may be weaker than the baseline's: its {listed(changes, 3)}. {RERUN}"
    elif new.budget and new.budget < budget:
        yield f"The budget of {new.budget:,} queries is below the baseline's {budget:,}. {RERUN}"
    elif donors[1] < donors[0] / 2:
        yield f"The attacker has under half of the baseline's rows to start from. {RERUN}"


def _may_weaken_search(key: str, old_value: str, new_value: str) -> bool:
    """Whether changing the attack's setting `key` in this way could hide evasions."""
    name = key.rpartition(".")[2]
    if old_value == new_value or name in SET_BY_GATE:
        return False
    if name not in EFFORT_LIMITS:
        return True
    return float(new_value.replace("None", "inf")) < float(old_value.replace("None", "inf"))


def _notes(result: Result, baseline: Baseline) -> Iterator[str]:
    run, schema = baseline.run, result.schema
    has_new_proofs = result.accuracy.has_proofs and not run.accuracy.has_proofs
    has_more_queries = (result.setup.budget or 0) > (run.setup.budget or np.inf)
    if has_new_proofs or (has_more_queries and not run.accuracy.has_proofs):
        yield "This run's attack is stronger, so a newly broken row may have been as weak before."
    if run.accuracy.whole.weights.sum() < 1 - 1e-9:
        yield (
            "The baseline holds only rows that its model got right. Test rows that only the new "
            "model gets right count as not holding, so the new figures are if anything too low."
        )
    recorded = run.description["threat_model"]
    if baseline.original is not None and len(
        added := schema.names[~known_columns(baseline, schema)]
    ):
        yield f"The baseline's table did not have {listed(added, 5)}."
    if dropped := sorted((recorded or {}).keys() - describe_threats(schema, result.norm).keys()):
        yield f"The new model does not read {listed(dropped, 5)}."
    if recorded is None and baseline.original is not None:
        yield (
            "The baseline is from an earlier release, which did not record its threat model. Its "
            "evasions were checked against this run's schema, and measured again."
        )
