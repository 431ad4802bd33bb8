"""SHAP values of a surrogate against sampled permutations: rows sent, agreement and detection.

python benchmarks/explanations.py
"""

import time
from typing import Any

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import tabprobe
from tabprobe.app.compose import settings_for
from tabprobe.app.workspace import Workspace
from tabprobe.results.selection import Selection

ESTIMATORS = {
    "network": MLPClassifier((32,), max_iter=25, random_state=0),
    "boosted trees": HistGradientBoostingClassifier(max_iter=60, random_state=0),
}


def fitted(estimator: Any, frame: pd.DataFrame, labels: pd.Series) -> Any:
    numbers = list(frame.select_dtypes("number"))
    steps = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), numbers),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    return make_pipeline(steps, estimator).fit(frame, labels)


def compare(name: str) -> None:
    data = Workspace(settings_for(f"dataset={name}")).dataset
    tables = *data.part("test"), data.part("target"), data.schema
    for kind, estimator in ESTIMATORS.items():
        function = fitted(estimator, *data.part("target")).predict_proba
        for method in ("surrogate", "permutation"):
            detectors = {"shap": tabprobe.make("detector", "shap", method=method)}
            started = time.process_time()
            metrics = tabprobe.evaluate(
                function, *tables, budget=1_000, detectors=detectors, select=Selection(100)
            ).metrics
            print(
                f"{name}, {kind}, {method}: {metrics['rows_sent/detectors']:,.0f} rows, "
                f"agreement {metrics.get('shap/surrogate_agreement', float('nan')):.1%}, "
                f"ROC AUC {metrics['shap/roc_auc']:.2f}, "
                f"{time.process_time() - started:.1f} CPU seconds in all"
            )


if __name__ == "__main__":
    for name in ("adult", "url"):
        compare(name)
