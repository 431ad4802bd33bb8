"""What the folder of an earlier release does not state, worked out from what it does hold."""

import html
import re
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.presets import make, names
from tabprobe.results.metrics import was_attacked
from tabprobe.results.setup import Setup, attack_settings
from tabprobe.results.threats import WHOLE_ROW, format_groups

_SETTING = r"(?<=[( ])([\w.]+)=(.*?)(?=, [\w.]+=|\)$)"


def completed(description: dict[str, Any], rows: pd.DataFrame) -> dict[str, Any]:
    """The `description` with today's keys. Its labels name the settings that were given."""
    given = dict(re.findall(_SETTING, description["dataset"]))
    own = dict(re.findall(_SETTING, description["attack"]))
    name, budget = description["attack"].split()[0], own.pop("budget", "")
    setup = Setup(
        seed=int(given.get("seed", 0)),
        budget=int(budget) if budget.isdigit() else None,
        attack=_attack(name, rows) | own,
        source=given.get("source"),
        target=given.get("target"),
    )
    return description | {
        "dataset": without_seed(description["dataset"]),
        "has_classes": True,
        "change": None,
        "currency": None,
        "epsilon": [],
        "searched_within": None,
        "rows_in_scope": len(rows),
        "setup": asdict(setup),
        "threat_model": None,
    }


def complete_threat_model(description: dict[str, Any], run_directory: Path) -> dict[str, Any]:
    """Return the `description` of a run in threat format 1, with the keys that it lacks.

    Args:
        description: The run's `run.json`.
        run_directory: Its directory, whose report is the only record of each group's kind.
    """
    description = description | {"threat_format": 1, "goal": None, "class_counts": None}
    if (threats := description["threat_model"]) is None:
        return description
    constraints = dict(threats[WHOLE_ROW])
    constraints["one_hot"] = _read_one_hot_groups(run_directory, constraints["groups"])
    if description["norm"] == "cost":
        constraints["currency"] = str(description["currency"])
    return description | {"threat_model": threats | {WHOLE_ROW: constraints}}


def _read_one_hot_groups(run_directory: Path, all_groups: str) -> str:
    """Return the one-hot groups, if the report lists exactly the recorded `all_groups`."""
    report = run_directory / "report.html"
    page = report.read_text("utf-8") if report.exists() else ""
    groups = [
        (quantifier, html.unescape(names).split(", "))
        for quantifier, names in re.findall(r"<li>(Exactly|At most) one of (.*?)</li>", page)
    ]
    if format_groups([names for _, names in groups]) != all_groups:
        return "not recorded"
    return format_groups([names for quantifier, names in groups if quantifier == "Exactly"])


def without_seed(label: str) -> str:
    """A data set's label, in which earlier releases named the seed."""
    return re.sub(r" \(seed=\d+\)$|(?<=\()seed=\d+, |, seed=\d+(?=[,)])", "", label)


def _attack(name: str, rows: pd.DataFrame) -> dict[str, str]:
    if name == "default":
        name = "exact" if "lower_bound" in rows else "whittle"
    return attack_settings(make("attack", name)) if name in names("attack") else {"name": name}


def weights(folder: Path, rows: pd.DataFrame, norm: str, metrics: dict[str, float]) -> np.ndarray:
    """The share of test rows that each row stands for.

    Rows of one class share a weight, and each point of the stored curve is a sum of those weights.
    Without that curve, the rows share the model's accuracy equally.

    Args:
        folder: The run's folder.
        rows: Its table.
        norm: Its norm.
        metrics: Its figures.
    """
    attacked = was_attacked(rows)
    if not (path := folder / "robustness.csv").exists():
        return attacked * metrics["model/accuracy"] / max(1, attacked.sum())
    curve = pd.read_csv(path)
    steps = curve[["distance"]].to_numpy() * (1 + 1e-12)  # Reading text may lose the last digit.
    holds = rows[norm].fillna(np.inf).to_numpy() > steps
    classes = pd.get_dummies(rows["label"], dtype=float).to_numpy() * attacked[:, None]
    return classes @ np.linalg.lstsq(holds @ classes, curve["robust_accuracy"], rcond=None)[0]
