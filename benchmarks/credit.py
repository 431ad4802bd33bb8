"""The cheapest way for a declined card applicant to be approved: proven, searched and drawn.

python benchmarks/credit.py [rows]

The model is a calibrated LightGBM with three bands. It and the schema are read from files.
"""

import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import skops.io
import yaml
from common import cell, show
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV

import tabprobe
from tabprobe.attacks.base import Attack

BANDS = {"approve": 0.2, "review": 0.5, "decline": 1}
BUDGET = 1_000
FEE = 2_000
SCHEMA = f"""
currency: NT$
max_edits: 3
features:
  "*": {{mutable: false}}
  AGE: {{mutable: true, max_change: 3, price: 500}}
  EDUCATION: {{mutable: true, type: categorical, blank: true, fee: {FEE}}}
  LIMIT_BAL: {{mutable: true, max_change: "50%", step: 10000, price: 0.05}}
  PAY_AMT1: {{mutable: true, max_change: [0, 20000], price: 1}}
  BILL_AMT1: {{mutable: true, formula: "old(BILL_AMT1) - (PAY_AMT1 - old(PAY_AMT1))"}}
"""
SAME_LIMITS = [
    "-3 <= AGE - old(AGE) <= 3",
    "0.5 * old(LIMIT_BAL) <= LIMIT_BAL <= 1.5 * old(LIMIT_BAL)",
    "0 <= PAY_AMT1 - old(PAY_AMT1) <= 20000",
]


@dataclass(frozen=True, kw_only=True)
class RandomDraws(Attack):
    """Sets up to three columns at a time to uniform draws within their limits."""

    def search(self, oracle):
        region = oracle.region
        while oracle.left():
            row, columns = region.origin.copy(), region.movable.copy()
            oracle.shuffle(columns)
            for j in columns[: 1 + oracle.below(3)]:
                half_step = region.constraints.steps[j] / 2
                low, high = region.low[j] - half_step, region.high[j] + half_step
                blank = region.may_blank[j] and oracle.random() < 1 / 8
                row[j] = np.nan if blank else low + (high - low) * oracle.random()
            oracle.ask(row)


def as_rules():
    declared = yaml.safe_load(SCHEMA)
    for own in declared["features"].values():
        own.pop("max_change", None)
    return declared | {"rules": SAME_LIMITS}


def saved_model(reference, folder):
    booster = LGBMClassifier(n_estimators=200, learning_rate=0.05, random_state=0, verbose=-1)
    model = CalibratedClassifierCV(booster, cv=3, ensemble=False).fit(*reference)
    skops.io.dump(model, folder / "model.skops")
    return tabprobe.load_model(folder / "model.skops")


def compared(name, costs, minimum):
    reachable = np.isfinite(minimum)
    ratios = costs[reachable] / minimum[reachable]
    return {
        "attack": name,
        "evaded": np.isfinite(costs).sum(),
        "% of exact's": 100 * np.isfinite(ratios).mean(),
        "median / minimum": np.median(ratios),
        "% over 1.05": 100 * np.mean(ratios > 1.05),
    }


def measure(target, model, rows, reference, schema):
    """Print the figures for reaching one band."""

    def run(attack, schema, budget):
        options = {"bands": BANDS, "source": "decline", "target": target, "detectors": []}
        return tabprobe.evaluate(
            model, rows, None, reference, schema, attack, budget, "cost", **options
        )

    started = time.perf_counter()
    exact = run("exact", schema, None)
    seconds, minimum = time.perf_counter() - started, exact.distances
    by_hand = model.predict_proba(rows.assign(EDUCATION=np.nan))[:, 1] <= BANDS[target]
    print(
        f"To {target}, through {exact.model.route}: {exact.rows['proven'].sum()} of {len(rows)} "
        f"rows proven in {seconds:.1f} s. A blank alone moves {by_hand.sum()}, of which "
        f"{(minimum[by_hand] > FEE).sum()} cost more than its fee.\n"
    )
    costs = {
        "exact": minimum,
        "whittle": run("whittle", schema, BUDGET).distances,
        "whittle, limits as rules": run("whittle", as_rules(), BUDGET).distances,
        "random draws": run(RandomDraws(), schema, BUDGET).distances,
    }
    show([compared(name, own, minimum) for name, own in costs.items()])
    searched, drawn = costs["whittle, limits as rules"], costs["random draws"]
    print(
        f"With rules, whittle misses {(np.isinf(searched) & np.isfinite(drawn)).sum()} rows that "
        f"random draws evade, and is dearer or misses on {(searched > drawn).sum()}.\n"
    )


def main(count=1_000):
    workspace = cell("credit", "lgb").workspace
    frame = pd.read_csv(workspace.files[0]).drop(columns="ID")
    labels = frame.pop(workspace.settings["dataset"]["label"])
    reference, applicants = (frame[:18_000], labels[:18_000]), frame[18_000:]
    with tempfile.TemporaryDirectory() as name:
        (schema := Path(name, "schema.yaml")).write_text(SCHEMA)
        model = saved_model(reference, Path(name))
        declined = applicants[model.predict_proba(applicants)[:, 1] > BANDS["review"]][:count]
        for target in ("approve", "review"):
            measure(target, model, declined, reference, schema)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
