"""What `defense=adv_training` buys on credit, measured apart from the run's own comparison.

python benchmarks/hardening.py

The schema, the bands and the budget are the tutorial's. They were fixed before any model was
hardened.
"""

import time

import numpy as np
import pandas as pd
import yaml
from common import cell, show
from credit import BANDS, SCHEMA
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import tabprobe

BUDGET = 5_000
# With no band between the two, every declined row near the cut-off is within reach.
TWO_BANDS = {"approve": 0.5, "decline": 1}


def scorecard():
    levels = OneHotEncoder(handle_unknown="ignore"), ["EDUCATION", "MARRIAGE", "PAY_0", "PAY_2"]
    encode = make_column_transformer(levels, remainder=StandardScaler(), sparse_threshold=0)
    return make_pipeline(encode, LogisticRegression(max_iter=500))


MODELS = {
    "LightGBM": lambda: LGBMClassifier(random_state=0, verbose=-1),
    "XGBoost": lambda: XGBClassifier(max_depth=4, learning_rate=0.1),
    "Logistic": scorecard,
}
CELLS = [
    *((model, seed, BANDS) for model, seed in [("LightGBM", 0), ("LightGBM", 1), ("XGBoost", 1)]),
    *((model, 1, TWO_BANDS) for model in MODELS),
]


def attack(model, rows, reference, bands, **options):
    aim = {"bands": bands, "source": "decline", "target": "approve", "epsilon": BUDGET}
    options |= {"norm": "cost", "detectors": [], "weak_spots": False}
    exact = {"name": "exact", "within": BUDGET}
    return tabprobe.evaluate(
        model, rows, None, reference, yaml.safe_load(SCHEMA), exact, **aim, **options
    )


def approvable(model, rows, reference, bands):
    """Per row, whether the model approves it as it is, or is not proven to withstand the budget."""
    result = attack(model, rows, reference, {"approve": bands["approve"], "decline": 1})
    return ~result.withstands(BUDGET, certified=True)


def measure(name, seed, bands, frame, labels):
    parts = train_test_split(frame, labels, test_size=0.25, stratify=labels, random_state=seed)
    train, test, outcomes, truth = parts
    model = MODELS[name]().fit(train, outcomes)
    started = time.process_time()
    options = {"defense": "adv_training", "seed": seed}
    hardened = attack(model, test[:20], (train, outcomes), bands, **options).hardening.model
    seconds = time.process_time() - started
    old, new = (own.predict_proba(test)[:, 1] for own in (model, hardened))
    cases = {"before": (model, old), "after": (hardened, old), "after, own rows": (hardened, new)}
    shares = {
        f"% {case}": 100 * np.mean(approvable(own, test[scores > 0.5], train, bands))
        for case, (own, scores) in cases.items()
    }
    return {
        "model": name,
        "seed": seed,
        "bands": len(bands),
        "declined": (old > 0.5).sum(),
        "declined after": (new > 0.5).sum(),
        **shares,
        "ROC AUC": f"{roc_auc_score(truth, old):.4f} to {roc_auc_score(truth, new):.4f}",
        "CPU seconds": seconds,
    }


def main():
    workspace = cell("credit", "lgb").workspace
    frame = pd.read_csv(workspace.files[0]).drop(columns="ID")
    labels = frame.pop(workspace.settings["dataset"]["label"])
    show([measure(*own, frame, labels) for own in CELLS])


if __name__ == "__main__":
    main()
