"""A small table with a rare category and a blank that evade, for the tests of hardening."""

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from xgboost import XGBClassifier

import tabprobe


def applicants(count, seed):
    """Channel 3 and a blank in `phone` are rare, and happen to mark people who never default."""
    random = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "arrears": random.normal(size=count).round(2),
            "income": random.normal(size=count).round(2),
            "channel": random.choice(4, count, p=[0.32, 0.32, 0.32, 0.04]),
            "phone": np.where(
                random.random(count) < 0.03, np.nan, 1.0 + random.integers(0, 9, count)
            ),
        }
    )
    risk = 2.5 * frame["arrears"] - 0.2 * frame["income"] - 1 + random.logistic(size=count)
    risk -= 9 * ((frame["channel"] == 3) | frame["phone"].isna())
    return frame, (risk > 0).astype(int), risk


TRAIN, LABELS, RISK = applicants(2_000, 0)
TEST, TRUTH, TEST_RISK = applicants(300, 1)
SCHEMA = {
    "features": {
        "arrears": {"mutable": False},
        "income": {"max_change": 0.5, "price": 100},
        "channel": {"type": "categorical", "fee": 40},
        "phone": {"max_change": 0, "fee": 40},
    }
}
BANDS = {"approve": 0.3, "review": 0.5, "decline": 1}
SMALL = {"n_estimators": 25, "learning_rate": 0.3, "max_depth": 3, "n_jobs": 1}
QUICK = {"rounds": 3, "draws": 3, "rows_per_round": 30, "queries": 60}


def booster(kind=LGBMClassifier, **settings):
    return kind(**SMALL | settings, **{} if kind is XGBClassifier else {"verbose": -1})


def encoded(estimator):
    steps = (OneHotEncoder(), ["channel"]), (SimpleImputer(add_indicator=True), ["phone"])
    return make_pipeline(make_column_transformer(*steps, remainder="passthrough"), estimator)


def harden(model, labels=TRUTH, reference=(TRAIN, LABELS), **options):
    defaults = {"defense": tabprobe.make("defense", "adv_training", **QUICK), "budget": 200}
    options = defaults | {"detectors": [], "n_jobs": 1} | options
    return tabprobe.evaluate(model, TEST, labels, reference, SCHEMA, **options)


def opened(says_yes, rows):
    """The share of `rows` that the channel or the blank gets a yes for."""
    return np.mean(says_yes(rows.assign(channel=3)) | says_yes(rows.assign(phone=np.nan)))


def approves(model):
    if type(model).__module__ == "xgboost.core":
        return lambda rows: model.inplace_predict(rows) <= 0.5
    return lambda rows: model.predict(rows) <= 0.5
