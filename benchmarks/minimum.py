"""How near whittle comes to the proven minimum, from labels and from scores.

python benchmarks/minimum.py [norm] [rows] [seconds a row] [data,sets] [models]

Ratios are to the solver's lower bound, so a row that it cannot finish counts against whittle.
`credit` is taken without its schema, which would leave only a few columns to edit.
"""

import os
import sys
from pathlib import Path

import numpy as np
from common import cell, geometric_mean, show

from tabprobe.oracle.history import CHECKPOINTS

BEANS = Path(os.environ.get("TABPROBE_DATA", "data")) / "beans/Dry_Bean_Dataset.csv"
SEARCHES = {"labels": (False, (1_000, 10_000)), "scores": (True, (300, 1_000))}


def solvable(declared):
    """The solver can only relax a learned column, so for a true minimum those are frozen."""
    features = {
        name: {"mutable": False} if "learned" in own else own
        for name, own in declared["features"].items()
    }
    return declared | {"features": features}


def measure(dataset, model, norm, rows, seconds):
    if dataset == "beans":
        own = cell("file", model, f"dataset.path={BEANS}", "dataset.label=Class")
    else:
        own = cell(dataset, model)
    is_free = dataset in ("beans", "credit")
    options = {"norm": norm, "schema": None if is_free else solvable(own.workspace.dataset.schema)}
    exact = own.evaluate({"name": "exact", "time_limit": seconds}, rows, **options)
    evadable = exact.rows["success"]
    record = {"cell": f"{dataset} {model}", "proven": exact.metrics["proven_rate"]}
    for name, (scores, budgets) in SEARCHES.items():
        attack = {"name": "whittle", "scores": scores}
        found = own.evaluate(attack, rows, budget=budgets[-1], **options)
        for budget in budgets:
            distances = found.progress[:, list(CHECKPOINTS).index(budget)]
            record[f"{budget} {name}"] = np.median(
                (distances / exact.rows["lower_bound"])[evadable]
            )
        record[f"evaded, {name}"] = f"{found.rows['success'][evadable].sum()}/{evadable.sum()}"
    return record


def main(norm="l2", rows=50, seconds=10, datasets="hate,url,credit,beans", models="xgb,lgb,gb,rf"):
    table = show(
        [
            measure(dataset, model, norm, int(rows), float(seconds))
            for dataset in datasets.split(",")
            for model in models.split(",")
        ]
    )
    for column in (name for name in table if name[0].isdigit()):
        print(
            f"{column}: geometric mean {geometric_mean(table[column]):.3f}, worst "
            f"{table[column].max():.3f}"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
