"""An audit of any model format agrees with brute force over the user's declaration.

TABPROBE_CASES sets how many cases run, and TABPROBE_FIRST_CASE the seed of the first.
"""

import math
import os
import re
import warnings
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from decimal_brute_force import read_rows
from declared_tables import build_declared_case
from threadpoolctl import threadpool_limits

import tabprobe

CASE_COUNT = int(os.environ.get("TABPROBE_CASES", "20"))
FIRST_SEED = int(os.environ.get("TABPROBE_FIRST_CASE", "0"))
# The solver stops within this relative gap of the minimum.
OPTIMALITY_GAP = 3e-4
DISTANCE_TOLERANCE = 1e-9


def find_minimum(case, original, label):
    """The distance of the nearest valid candidate whose label is not `label`, and that row."""
    threat_model = case.threat_model
    evasions = [
        (threat_model.compute_distance(original, row), row)
        for row, candidate_label in zip(case.candidates, case.candidate_labels, strict=True)
        if candidate_label != label and threat_model.is_valid(original, row)
    ]
    return min(evasions, key=lambda evasion: evasion[0], default=(math.inf, None))


def index_columns(declaration, columns):
    """The `declaration` for an array, in which each of `columns` is named by its index."""

    def replace_names(text):
        return re.sub(rf"\b({'|'.join(columns)})\b", lambda m: f"`{columns.get_loc(m[1])}`", text)

    features = {
        columns.get_loc(name): {
            key: replace_names(value) if key == "formula" else value
            for key, value in settings.items()
        }
        for name, settings in declaration["features"].items()
    }
    return declaration | {
        "features": features,
        "rules": list(map(replace_names, declaration["rules"])),
    }


def run_audit(case, epsilon):
    rows, reference = case.rows, case.reference
    declaration = case.threat_model.declaration
    if case.model_format == "array":
        declaration = index_columns(declaration, rows.columns)
        rows, reference = rows.to_numpy(), reference.to_numpy()
    return tabprobe.evaluate(
        case.model.audited,
        rows,
        np.ravel(case.model.predict(case.rows)),
        (reference, np.ravel(case.model.predict(case.reference))),
        declaration,
        budget=100,
        norm=case.threat_model.norm,
        detectors=[],
        n_jobs=1,
        epsilon=epsilon,
        weak_spots=False,
    )


def check_case(case):
    """Assert the properties of one audit, and count the evasions and proofs that were checked."""
    threat_model = case.threat_model
    originals = read_rows(case.rows, threat_model.categorical)
    labels = np.ravel(case.model.predict(case.rows))
    minima = [find_minimum(case, *pair) for pair in zip(originals, labels, strict=True)]
    result = run_audit(case, [distance for distance, _ in minima if distance < math.inf] or None)
    adversarial = pd.DataFrame(result.adversarial).set_axis(case.rows.columns, axis=1)
    adversarial = adversarial.astype(object) if case.rows["x"].dtype == object else adversarial
    evasions = read_rows(adversarial, threat_model.categorical)
    adversarial_labels = np.ravel(case.model.predict(adversarial))
    counts = Counter()
    for index, (minimum, nearest) in enumerate(minima):
        record, original, evasion = result.rows.iloc[index], originals[index], evasions[index]
        context = f"from {original} to {evasion}; brute force: {minimum} at {nearest}"
        assert record["status"] in ("evaded", "not_found", "proven_robust"), record["status"]
        lower_bound = record.get("lower_bound", 0)
        assert lower_bound <= minimum * (1 + DISTANCE_TOLERANCE), f"bound {lower_bound} {context}"
        if minimum < math.inf:
            assert record["status"] != "proven_robust", f"false proof {context}"
            assert not result.withstands(minimum, certified=True)[index], f"certified {context}"
        if record["success"]:
            distance = threat_model.compute_distance(original, evasion)
            assert threat_model.is_valid(original, evasion), f"invalid {context}"
            assert adversarial_labels[index] != labels[index], f"unconfirmed {context}"
            assert result.distances[index] == pytest.approx(distance, rel=DISTANCE_TOLERANCE), (
                f"distance {result.distances[index]} is not {distance} {context}"
            )
            assert not result.withstands(distance)[index], f"not within epsilon {context}"
            if record.get("proven"):
                assert distance <= minimum * (1 + OPTIMALITY_GAP), f"not minimal {context}"
        counts.update(evasions=int(record["success"]), proofs=int(record.get("proven", 0)))
    return counts


def test_audit_agrees_with_brute_force_over_the_declaration(tmp_path):
    failures = []
    counts = Counter()
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for seed in range(FIRST_SEED, FIRST_SEED + CASE_COUNT):
            (directory := tmp_path / str(seed)).mkdir()
            choices = []
            try:
                counts += check_case(build_declared_case(seed, directory, choices))
            except pytest.skip.Exception:  # The library of this model format is not installed.
                counts.update(skipped=1)
            except Exception as error:
                message = str(error).partition("\n")[0]
                failures.append(f"seed {seed}: {type(error).__name__}: {message}\n    {choices}")
    print(f"{CASE_COUNT} cases: {dict(counts)}")
    assert not failures, "\n".join(failures)
    assert counts["evasions"] > CASE_COUNT
    assert counts["proofs"] > CASE_COUNT / 2
