"""The branch and bound against HiGHS, on ensembles that are too large for brute force."""

import os

import numpy as np
import pandas as pd
from highs_alone import HighsAlone
from hypothesis import given, settings
from hypothesis import strategies as st
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from xgboost import XGBClassifier

import tabprobe

ESTIMATORS = [
    XGBClassifier(n_estimators=12, max_depth=5, min_child_weight=0, n_jobs=1),
    LGBMClassifier(n_estimators=12, num_leaves=12, min_child_samples=3, verbose=-1, n_jobs=1),
    RandomForestClassifier(7, max_depth=6, random_state=0),
]


@settings(max_examples=int(os.environ.get("TABPROBE_CASES", 150)) // 6)
@given(
    seed=st.integers(0, 10_000),
    estimator=st.sampled_from(ESTIMATORS),
    width=st.integers(2, 6),
    norm=st.sampled_from(["l0", "l1", "l2", "linf"]),
    max_edits=st.sampled_from([2, 10]),
)
def test_both_prove_the_same_minimum(seed, estimator, width, norm, max_edits):
    """Few columns make a path ask about each one several times."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(random.normal(size=(400, width)).round(1)).add_prefix("x")
    labels = (frame.sum(axis=1) + random.normal(size=400) > 1.5).astype(int)
    frame["x0"] = frame["x0"].mask(random.random(400) < 0.1)
    model = estimator.fit(frame, labels)
    schema = {"features": {"x0": {"cost": 0.4}}, "max_edits": max_edits}
    ours, theirs = (
        tabprobe.evaluate(
            model, frame[:3], None, frame, schema, attack, norm=norm, detectors=[], n_jobs=1
        )
        for attack in ("exact", HighsAlone())
    )
    assert np.allclose(ours.distances, theirs.distances, rtol=1e-3)
    assert np.allclose(ours.rows["lower_bound"], theirs.rows["lower_bound"], rtol=1e-3)
