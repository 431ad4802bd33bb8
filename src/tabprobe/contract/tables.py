"""Small generated tables with every kind of column, and a judge of their rows in plain pandas."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.presets import preset
from tabprobe.models.training.targets import Trainer

Table = tuple[pd.DataFrame, pd.Series]

PLANS = ["plan_a", "plan_b", "plan_c"]
JOBS = ["clerk", "pilot", "smith", "tutor"]
SCHEMA: dict[str, Any] = {
    "features": {
        "age": {"min": 18, "max": 90, "direction": "up"},
        "region": {"mutable": False},
        "debt": {"step": 0.01},
        "score": {"blank": False},
        "job": {"cost": 2, "blank": False},
        "load": {"formula": "debt / income"},
    },
    "one_hot": [PLANS],
    "rules": ["late <= loans", "job != 'pilot' or age >= 21"],
}


def mixed_table(rows: int = 600, classes: int = 2, seed: int = 0) -> Table:
    """Rows with every kind of column that obey SCHEMA, and their labels.

    Args:
        rows: How many.
        classes: 2 or 3.
        seed: Decides the values.
    """
    random = np.random.default_rng(seed)
    loans = random.integers(0, 9, rows)
    plan = random.integers(0, 3, rows)
    frame = pd.DataFrame(
        {
            "income": random.uniform(20, 120, rows),
            "debt": random.uniform(0, 60, rows),
            "score": _with_gaps(random, rows),
            "age": random.integers(21, 70, rows),
            "loans": loans,
            "late": random.integers(0, loans + 1).astype("int16"),
            "owner": random.random(rows) < 0.5,
            "grade": pd.Categorical.from_codes(
                random.integers(0, 3, rows), ["low", "mid", "high"], ordered=True
            ),
            "job": pd.Series(random.choice(JOBS, rows)).mask(random.random(rows) < 0.1),
            "region": random.choice(["north", "south"], rows),
            "constant": 2.0,  # A constant 0 or 1 would be a flag, which can take both values.
            **{name: (plan == k).astype(int) for k, name in enumerate(PLANS)},
        }
    )
    frame["load"] = frame["debt"] / frame["income"]
    merit = frame.eval("income / 25 - debt / 20 + age / 40 - late / 3")
    merit += frame["score"].fillna(0) / 2
    standing = frame["owner"] / 2 + (frame["job"] == "pilot") + frame["plan_b"] / 2
    merit += standing + frame["grade"].cat.codes / 4
    labels = pd.qcut(merit, classes, labels=["bad", "good", "great"][:classes]).astype(str)
    index = pd.Index([f"r{i}" for i in range(rows)])
    return frame.set_axis(index), labels.set_axis(index)


def _with_gaps(random: np.random.Generator, rows: int) -> np.ndarray:
    missing = random.random(rows) < 0.1
    return np.where(missing, np.nan, random.normal(size=rows)).astype("float32")


def assert_valid(rows: pd.DataFrame, before: pd.Series, reference: pd.DataFrame) -> None:
    """That each of `rows` is an edit of `before` that SCHEMA allows."""
    assert (rows.dtypes == reference.dtypes[rows.columns]).all(), "a dtype changed"
    was_missing = before.isna()[rows.columns]
    assert (rows.isna() == was_missing).all(axis=None), "a cell went missing, or came back"
    assert (rows["region"] == before["region"]).all(), "a frozen column changed"
    assert rows["age"].between(before["age"], 90).all(), "a column went the wrong way"
    assert rows["job"].dropna().isin(JOBS).all(), "an unknown level appeared"
    assert (np.sort(rows[PLANS]) == [0, 0, 1]).all(), "a one-hot group broke"
    assert (rows["late"] <= rows["loans"]).all(), "a rule broke"
    assert np.allclose(rows["load"], rows["debt"] / rows["income"]), "a formula broke"
    typed = (rows["debt"] == rows["debt"].round(2)) | (rows["debt"] == before["debt"])
    assert typed.all(), "a number left its step"
    for name in ("income", "debt", "score", "loans", "late", "load", "constant"):
        low = np.fmin(reference[name].min(), before[name])
        high = np.fmax(reference[name].max(), before[name])
        assert rows[name].dropna().between(low, high).all(), f"{name} left its bounds"


def fit(kind: str, frame: pd.DataFrame, labels: pd.Series, shape: list[int] | None = None) -> Any:
    """A small model of a built-in kind. `shape` is that of a row, if it is an image."""
    trees: dict[str, Any] = {"n_estimators": 12, "max_depth": 3}
    network = {"epochs": 40, "hidden": [16], "learning_rate": 0.01}
    small = {"mlp": network, "rf": trees}.get(kind, {**trees, "learning_rate": 0.5})
    return Trainer.of(preset("model", kind), small, shape=shape).fit(frame, labels, n_jobs=1)


@cache
def mixed_model(kind: str, classes: int = 2) -> Any:
    """A small model of a built-in kind, fitted on `mixed_table`."""
    return fit(kind, *mixed_table(classes=classes))
