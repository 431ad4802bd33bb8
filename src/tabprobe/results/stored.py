"""A finished run as its folder holds it: what is written for later comparisons, and read back."""

import json
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, blamed_on
from tabprobe.results import older_runs
from tabprobe.results.robustness import WEIGHT, RobustAccuracy
from tabprobe.results.setup import Setup
from tabprobe.results.threats import THREAT_FORMAT, describe_goal, describe_threats
from tabprobe.schema.bands import Bands

if TYPE_CHECKING:
    from tabprobe.results.result import Result

OTHER_ROWS = "other_rows.parquet"
USERS_ROWS = ("original", "adversarial")


def describe(result: Result) -> dict[str, Any]:
    """The keys of `run.json` that say what was run."""
    setup, within = asdict(result.setup), result.searched_within
    counts = result.class_counts
    return {
        **setup.pop("labels"),
        "norm": result.norm,
        "classes": list(map(str, result.model.classes)),
        "has_classes": result.has_classes,
        "change": describe_change(result.model.bands),
        "currency": result.schema.currency,
        "epsilon": list(result.epsilon),
        "searched_within": float(within) if np.isfinite(within) else None,
        "rows_in_scope": int(result.rows_in_scope),
        "setup": setup,
        "threat_model": describe_threats(result.schema, result.norm),
        "threat_format": THREAT_FORMAT,
        "goal": describe_goal(result.model.bands),
        "class_counts": None if counts is None else counts.to_dict("index"),
    }


def describe_change(bands: Bands | None) -> str | None:
    """The amount in a `goal` of the form `{change: 30%}`, which the bands' names leave out."""
    if not (bands and bands.change):
        return None
    return f"{100 * bands.change:.12g}%" if bands.is_share else f"{bands.change:.12g}"


@dataclass(frozen=True)
class StoredRun:
    """A finished run, without its model.

    Args:
        description: Its `run.json`, with the keys that older versions lack filled in.
        metrics: Its figures.
        accuracy: Its table of rows, with their weights.
    """

    description: dict[str, Any]
    metrics: dict[str, float]
    accuracy: RobustAccuracy

    @classmethod
    def of(cls, result: Result) -> StoredRun:
        """What saving a result and reading it back would give."""
        return cls(describe(result), result.metrics, result.accuracy)

    @classmethod
    def read(cls, folder: Path) -> StoredRun:
        """The run whose files are in `folder`."""
        if not (folder / "metrics.json").exists():
            raise InputError(f"there is no finished run in {folder}: it has no metrics.json")
        with blamed_on(f"cannot read the run in {folder}"):
            description = json.loads((folder / "run.json").read_bytes())
            written = json.loads((folder / "metrics.json").read_bytes())
            metrics = {name: np.nan if value is None else value for name, value in written.items()}
            rows = pd.read_parquet(folder / "rows.parquet")
            if "setup" not in description:
                description = older_runs.completed(description, rows)
                rows[WEIGHT] = older_runs.weights(folder, rows, description["norm"], metrics)
            if "threat_format" not in description:
                description = older_runs.complete_threat_model(description, folder)
            weights, within = rows.pop(WEIGHT).to_numpy(), description["searched_within"]
            has_others = (
                OTHER_ROWS in description.get("files", ()) and (folder / OTHER_ROWS).exists()
            )
            accuracy = RobustAccuracy(
                rows,
                description["norm"],
                weights,
                description["rows_in_scope"],
                np.inf if within is None else within,
                pd.read_parquet(folder / OTHER_ROWS) if has_others else None,
            )
            return cls(description, metrics, accuracy)

    @property
    def class_counts(self) -> pd.DataFrame | None:
        """Its `Result.class_counts`, or None if its release did not record them."""
        counts = self.description["class_counts"]
        return None if counts is None else pd.DataFrame.from_dict(counts, orient="index")

    @property
    def setup(self) -> Setup:
        """How it was obtained."""
        given = self.description["setup"]
        return Setup(**{own.name: given[own.name] for own in fields(Setup) if own.name in given})
