"""An audit from files agrees with the fitted object on its own DataFrame, however awkward that is.

TABPROBE_CASES sets how many cases run, and TABPROBE_FIRST_CASE the seed of the first.
"""

import os
import warnings
from functools import cache
from itertools import product

import numpy as np
import pandas as pd
import pytest
from awkward_tables import build_case
from decimal_brute_force import ThreatModel, read_rows
from threadpoolctl import threadpool_limits

import tabprobe
from tabprobe import InputError
from tabprobe.app.compose import settings_for
from tabprobe.app.workspace import Workspace
from tabprobe.results.selection import Selection

CASES = int(os.environ.get("TABPROBE_CASES", "40"))
FIRST_CASE = int(os.environ.get("TABPROBE_FIRST_CASE", "0"))
ATTACKED_ROWS = 3
MAX_REFUSED = 0.02


@cache
def usual_settings():
    files = "dataset=file", "dataset.label=y", "model=file", "model.path=model"
    return settings_for(*files, "model.allow_pickle=true")


def audit(case, folder):
    """The prepared data and the result: by the solver if the model is on the engine."""
    usual = usual_settings()
    workspace = Workspace(
        usual
        | {
            "dataset": usual["dataset"] | {"path": case.table_file},
            "model": usual["model"] | {"path": case.model_file},
            "paths": usual["paths"] | {"cache": str(folder), "artifacts": str(folder)},
        }
    )
    data = workspace.dataset
    arguments = workspace.model, *data.part("test"), data.part("target"), data.schema
    options = {"norm": "l1", "detectors": [], "n_jobs": 1, "select": Selection(ATTACKED_ROWS)}
    try:
        return data, tabprobe.evaluate(*arguments, "exact", **options)
    except InputError as error:
        if "exact" not in str(error).lower():
            raise
    return data, tabprobe.evaluate(*arguments, "whittle", 12, **options | {"norm": "l2"})


def as_fitted(rows, case):
    """Exported rows in the dtypes of the user's DataFrame. No cell is respelt."""
    rows = rows[list(case.frame)]
    typed = rows.astype(object).where(rows.notna(), np.nan).astype(case.frame.dtypes)
    assert (typed.isna() == rows.isna()).all(axis=None), "a level is spelt as the user's is not"
    return typed


def nearest_evasion(case, data, result, row):
    """The smallest distance among all rows that combine the reference's values, by the object."""
    reference = case.frame.iloc[data.parts["target"]]
    sources = [
        [row]
        if case.frame.loc[row, group].hasnans
        else [row, *reference[group].dropna().drop_duplicates().index]
        for group in case.groups
    ]
    grid = np.array(list(product(*sources)))

    pairs = zip(case.groups, grid.T, strict=True)
    candidates = pd.concat(
        [case.frame.loc[rows, group].reset_index(drop=True) for group, rows in pairs], axis=1
    )[list(case.frame)]
    flips = np.ravel(case.model.predict(candidates)) != case.labels[row]
    # A table file may keep the order of a category, and a change of rank counts for at most 1.
    threat_model = ThreatModel(
        {}, read_rows(reference, case.categories), case.categories, result.norm
    )
    original = read_rows(candidates[:1], case.categories)[0]
    evasions = read_rows(candidates[flips], case.categories)
    return min((threat_model.compute_distance(original, row) for row in evasions), default=np.inf)


def check(case, data, result):
    """Returns how many evasions and how many bounds were checked."""
    test = data.parts["test"]
    assert len(data.frame) == len(case.frame)
    pd.testing.assert_frame_equal(as_fitted(data.frame, case), case.frame)
    right = np.ravel(case.model.predict(case.frame.iloc[test])) == case.labels.iloc[test]
    assert result.metrics["model/accuracy"] == right.mean()
    assert result.metrics["unconfirmed_rows"] == 0
    evasions = result.adversarial[result.rows["success"]]
    if len(evasions):
        answers = np.ravel(case.model.predict(as_fitted(evasions, case)))
        assert (answers != case.labels[evasions.index]).all()
    bounds = result.rows.get("lower_bound", pd.Series(dtype=float)).dropna()
    for row, bound in bounds.items():
        assert bound <= nearest_evasion(case, data, result, row) * (1 + 1e-9)
    return len(evasions), len(bounds)


def test_an_audit_from_files_agrees_with_the_fitted_object(tmp_path):
    refusals, faults, checked = [], [], np.zeros(2, int)
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        for seed in range(FIRST_CASE, FIRST_CASE + CASES):
            (folder := tmp_path / str(seed)).mkdir()
            try:
                case = build_case(seed, folder)
            except pytest.skip.Exception:  # CatBoost is not installed.
                continue
            try:
                checked += check(case, *audit(case, folder))
            except InputError as error:
                refusals.append(f"{case.description}: {error}")
            except Exception as error:
                faults.append(f"{case.description}: {error!r}")
    print(f"{CASES} cases: {checked[0]} evasions, {checked[1]} bounds, {len(refusals)} refusals")
    assert not faults, "\n".join(faults)
    # A model that fails on rows that it was fitted on was misread, not refused.
    assert not [text for text in refusals if "the model failed" in text], "\n".join(refusals)
    assert len(refusals) <= MAX_REFUSED * CASES, "\n".join(refusals)
    assert checked[0] > CASES
    assert checked[1] > CASES / 2
