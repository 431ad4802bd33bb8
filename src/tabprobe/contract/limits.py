"""A threat model with every kind of limit and price, and a judge of its rows in plain pandas."""

from typing import Any

import numpy as np
import pandas as pd

from tabprobe.contract.tables import JOBS, PLANS

NEXT_JOBS = {"clerk": ["smith"], "smith": ["pilot", "tutor"], "pilot": []}
LIMITS: dict[str, Any] = {
    "currency": "EUR",
    "max_edits": 3,
    "features": {
        "*": {"fee": 1},
        "income": {"max_change": "20%", "price": [0.5, 2], "fee": 0},
        "debt": {"max_change": [30, 0.5], "step": 0.01, "price": 1, "blank": True, "fee": 9},
        "load": {"formula": "debt / income", "blank": True, "fee": 0},
        "score": {"price": 4, "fee": 3},  # It has blanks, so it can be blanked and filled.
        "age": {"max_change": 3, "price": 1, "blank": True, "fee": 6},
        "job": {"transitions": NEXT_JOBS, "fee": 5},
        "grade": {"transitions": {"low": ["high"]}, "price": 2, "fee": 0},
        "region": {"mutable": False},
    },
    "one_hot": [PLANS],
    "rules": [
        "late <= loans",
        "-1 <= loans - old(loans) <= 2",
        "old(late) - late + (income - old(income)) / 4 <= 5",
        "old(job) != 'tutor' or job == old(job)",
    ],
}


def edited_cells(rows: pd.DataFrame, before: pd.Series) -> pd.DataFrame:
    """Per cell of `rows`, whether it differs from the original `before`."""
    same = {
        name: rows[name].isna() if pd.isna(own) else rows[name] == own
        for name, own in before.items()
    }
    return ~pd.DataFrame(same)


def assert_within_limits(rows: pd.DataFrame, before: pd.Series) -> None:
    """That each of `rows` is an edit of `before` that LIMITS allows."""
    edited = edited_cells(rows, before)
    shift = rows[["income", "debt", "age", "loans", "late"]].apply(lambda c: c - before[c.name])
    assert (edited.drop(columns="load").sum(axis=1) <= 3).all(), "too many columns changed"
    assert not edited["region"].any(), "a frozen column changed"
    never_blank = rows.drop(columns=["debt", "load", "score", "age", "job"])
    assert never_blank.notna().all(axis=None), "a cell was blanked that may not be"
    assert (shift["income"].abs() <= 0.2 * before["income"] + 1e-9).all(), "a share was exceeded"
    assert shift["debt"].dropna().between(-30 - 1e-9, 0.5 + 1e-9).all(), "a limit was exceeded"
    assert shift["age"].dropna().isin(range(-3, 4)).all(), "a limit was exceeded"
    jobs = rows["job"][edited["job"]]
    assert jobs.dropna().isin(NEXT_JOBS.get(before["job"], JOBS)).all(), "a transition broke"
    assert before["grade"] != "low" or (rows["grade"] != "mid").all(), "a transition broke"
    assert (np.sort(rows[PLANS]) == [0, 0, 1]).all(), "a one-hot group broke"
    assert np.allclose(rows["load"], rows["debt"] / rows["income"], equal_nan=True), (
        "a formula broke"
    )
    assert (rows["late"] <= rows["loans"]).all(), "a rule broke"
    assert shift["loans"].between(-1, 2).all(), "a rule on old values broke"
    assert (shift["income"] / 4 - shift["late"] <= 5 + 1e-9).all(), "a rule on old values broke"
    assert before["job"] != "tutor" or jobs.empty, "a rule on an old category broke"


def money(rows: pd.DataFrame, before: pd.Series) -> pd.Series:
    """What each of `rows` costs under LIMITS, as an edit of `before`."""
    fees = pd.Series(1, rows.columns)
    fees[["income", "load", "grade", "debt", "score", "age", "job"]] = 0, 0, 0, 9, 3, 6, 5
    numbers = rows[["income", "debt", "score", "age"]].astype(float)
    shift = (numbers - before[numbers.columns].astype(float)).fillna(0)
    ranks = rows["grade"].cat.codes - rows["grade"].cat.categories.get_loc(before["grade"])
    for_income = np.maximum(2 * shift["income"], -0.5 * shift["income"])
    for_others = shift[["debt", "score", "age"]].abs() @ [1, 4, 1] + 2 * ranks.abs()
    return edited_cells(rows, before)[fees.index] @ fees + for_income + for_others
