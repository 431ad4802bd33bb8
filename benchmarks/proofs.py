"""How long `exact` takes and how much it proves, on one core, with set-up counted.

    python benchmarks/proofs.py [real|large] [rows] [seconds a row]

`real` uses the product's data sets. `large` uses generated tables and models of sizes that no
setting was tuned to. The gap is how far an unproven row's bound lies below its best evasion.
"""

import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from common import TREES, cell, show
from sklearn.datasets import make_classification
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import tabprobe

LARGE = {
    "1,000 trees of depth 8": (XGBClassifier(n_estimators=1_000, max_depth=8), 30, 2),
    "forest of unlimited depth": (RandomForestClassifier(100, random_state=0), 30, 2),
    "1,000 columns": (XGBClassifier(), 1_000, 2),
    "7 classes": (XGBClassifier(), 30, 7),
}


def real_cells():
    """Every column of the credit table may change here, which is harder than its own schema."""
    mirror = Path(cell("adult", "xgb").workspace.settings["paths"]["mirror"])
    credit = f"dataset.path={mirror / 'credit/UCI_Credit_Card.csv'}"
    for model in TREES:
        for name in ("hate", "url", "adult"):
            yield f"{name} {model}", cell(name, model).evaluate
        free = cell("url", model).workspace.dataset.schema | {"rules": []}
        yield f"url {model}, no rules", partial(cell("url", model).evaluate, schema=free)
        own = cell("file", model, credit, "dataset.label=default_payment_next_month")
        yield f"credit {model}", own.evaluate


def large_cells():
    for name, (estimator, width, classes) in LARGE.items():
        values, y = make_classification(
            6_000, width, n_informative=20, n_classes=classes, random_state=0
        )
        frame = pd.DataFrame(values.round(3)).add_prefix("x")
        reference = frame[1_000:], y[1_000:]
        yield name, partial(_on_first_rows, estimator.fit(*reference), frame, reference)


def _on_first_rows(model, frame, reference, attack, rows, **options):
    return tabprobe.evaluate(
        model, frame[:rows], None, reference[0], attack=attack, detectors=[], **options
    )


def measure(name, evaluate, rows, seconds):
    evaluate({"name": "exact", "time_limit": 0.05}, 2, n_jobs=1)  # trains, imports and compiles
    started = time.process_time()
    result = evaluate({"name": "exact", "time_limit": seconds}, rows, n_jobs=1)
    spent, found = time.process_time() - started, result.rows[result.attacked]
    gaps = (1 - found["lower_bound"] / found["l2"])[found["success"]]
    record = {
        "cell": name,
        "seconds": spent,
        "proven": result.metrics["proven_rate"],
        "median gap": np.median(gaps[gaps > 1e-3]) if (gaps > 1e-3).any() else 0.0,
        "peak MB": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024,
    }
    print(*record.values(), sep=",", file=sys.stderr)
    return record


def main(which="real", rows=50, seconds=10):
    cells = real_cells() if which == "real" else large_cells()
    table = show([measure(*own, int(rows), float(seconds)) for own in cells])
    print(f"in all: {table['seconds'][~table['cell'].str.endswith('no rules')].sum():.1f} s")


if __name__ == "__main__":
    main(*sys.argv[1:])
