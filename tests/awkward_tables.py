"""Seeded cases for audits from files: an awkward table, a model fitted on it, and both saved."""

from dataclasses import dataclass
from decimal import Decimal

import joblib
import numpy as np
import pandas as pd
import pytest
import skops.io
from lightgbm import LGBMClassifier
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import ColumnTransformer
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
    StackingClassifier,
    VotingClassifier,
)
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import FixedThresholdClassifier, GridSearchCV
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import OneHotEncoder, OrdinalEncoder, StandardScaler, TargetEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

ROWS = 160
NUMBERS = {
    "counts": [0, 1, 2, 3, 5],
    "decimals": [0.0, 0.1, 0.2, 0.3, 0.7],
    "money": [0.99, 1.05, 1.1, 1.25],
    "thousands": [900, 1200, 1500, 12000],
    "sentinel": [-1, 0, 1, 2, 4],
    "blanks": [0.0, 0.5, 1.5, 2.0, np.nan],
}
LEVELS = {
    "words": ["web", "shop", "staff"],
    "padded": [" 36 months", " 60 months", "12 months "],
    "zips": ["02139", "01001", "1001", "94110"],
    "text codes": ["10", "20", "30"],
    "codes": [10, 20, 40],
    "small codes": [2, 0, 1],
    "codes with gaps": [1.0, 2.0, 7.0, np.nan],
    "markers": ["NA", "EU", "None", "null"],
    "markers with gaps": ["NA", "EU", np.nan],
    "blanks": ["a", "b, c", np.nan],
    "flags with gaps": [True, False, np.nan],
    "bands": ["1-5", "10%", "3+", "?"],
}
ESTIMATORS = {
    "xgboost": lambda: XGBClassifier(
        n_estimators=4, max_depth=3, n_jobs=1, enable_categorical=True
    ),
    "lightgbm": lambda: LGBMClassifier(
        n_estimators=4,
        num_leaves=5,
        learning_rate=0.6,
        min_child_samples=4,
        min_data_per_group=4,
        cat_smooth=1,
        n_jobs=1,
        verbose=-1,
    ),
    "histogram": lambda: HistGradientBoostingClassifier(
        max_iter=3,
        learning_rate=0.6,
        max_depth=3,
        min_samples_leaf=4,
        categorical_features="from_dtype",
    ),
    "catboost": lambda: pytest.importorskip("catboost").CatBoostClassifier(
        4, 0.6, 3, thread_count=1, verbose=False, allow_writing_files=False
    ),
    "forest": lambda: RandomForestClassifier(3, max_depth=4, random_state=0),
    "tree": lambda: DecisionTreeClassifier(max_depth=4, random_state=0),
    "linear": LogisticRegression,
}
ENCODERS = {
    "one-hot": lambda: OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    "sparse": lambda: OneHotEncoder(handle_unknown="ignore"),
    "ordinal": lambda: OrdinalEncoder(
        handle_unknown="use_encoded_value", unknown_value=-1, encoded_missing_value=-2
    ),
    "target": lambda: TargetEncoder(cv=2),
}
WRAPPERS = {
    "search": lambda model: GridSearchCV(model, {}, cv=2),
    "calibrator": lambda model: CalibratedClassifierCV(model, cv=2),
    "threshold": lambda model: FixedThresholdClassifier(model, threshold=0.4),
    "voting": lambda model: VotingClassifier([("only", model)], voting="soft"),
    "stacking": lambda model: StackingClassifier([("only", model)], cv=2),
    "pipeline": lambda model: Pipeline([("inner", model)]),
}
TABLE_FILES = {
    "t.csv": {},
    "t.tsv": {"sep": "\t"},
    "semicolons.csv": {"sep": ";", "decimal": ","},
    "t.csv.gz": {},
    "t.zip": {"quoting": 1},
    "t.parquet": {},
    "t.xlsx": {},
}


@dataclass
class Case:
    """`frame` is what `model` was fitted on. `groups` are its columns, with dummies together."""

    frame: pd.DataFrame
    labels: pd.Series
    groups: list[list[str]]
    categories: list[str]
    model: object
    table_file: str
    model_file: str
    description: str


def build_case(seed, folder):
    random = np.random.default_rng(seed)
    choices = []

    def pick(options):
        choices.append(choice := list(options)[random.integers(len(options))])
        return choice

    library = pick(ESTIMATORS)
    has_own_categories = library in ("xgboost", "lightgbm", "histogram", "catboost")
    encoding = pick([*ENCODERS, *["native"] * 4 * has_own_categories])
    if encoding == "sparse" and library == "histogram":
        encoding = "one-hot"
    frame, categories, groups = _table(random, pick)
    labels = _labels(frame, random)
    if encoding == "native":
        frame, model = _native(frame, categories, library, pick)
    else:
        model = _pipeline(frame, categories, encoding, library, pick)
    wrapper = pick([*WRAPPERS, "frozen", *[None] * 7])
    if library == "catboost" and encoding == "native":  # scikit-learn cannot clone this one
        wrapper = None
    if wrapper == "frozen":
        model = CalibratedClassifierCV(FrozenEstimator(model.fit(frame, labels)), cv=2)
    elif wrapper:
        model = WRAPPERS[wrapper](model)
    model.fit(frame, labels)
    table_file = _save_table(frame.assign(y=labels), folder, pick)
    model_file = _save_model(model, folder, library, pick)
    return Case(
        frame, labels, groups, categories, model, table_file, model_file, f"{seed}: {choices}"
    )


def _table(random, pick):
    """Two numbers, two categories and perhaps dummies, in any order."""

    def drawn(values):
        return pd.Series(values).sample(ROWS, replace=True, random_state=random).to_list()

    pad = pick(["", "", " "])
    columns = {f"{pad}n{j}": drawn(NUMBERS[pick(NUMBERS)]) for j in range(2)}
    categories = [f"{pad}kind {j}" for j in range(2)]
    columns |= {name: drawn(LEVELS[pick(LEVELS)]) for name in categories}
    frame = pd.DataFrame(columns)[random.permutation(list(columns)).tolist()]
    groups = [[name] for name in frame]
    if dummies := pick([None, None, "all", "drop first"]):
        cities = pd.Series(drawn(["a", "b", "c"]))
        flags = pd.get_dummies(cities, "city", drop_first=dummies != "all", dtype=pick([bool, int]))
        frame, groups = frame.join(flags), [*groups, list(flags)]
    return frame, categories, groups


def _labels(frame, random):
    """Every column matters, so a misread one shows."""
    codes = (pd.factorize(column, use_na_sentinel=False)[0] for _, column in frame.items())
    score = sum(random.normal(size=own.max() + 1)[own] for own in codes)
    score += random.normal(0, 0.2, ROWS)
    return pd.Series(score > np.median(score)).astype(int)


def _native(frame, categories, library, pick):
    model = ESTIMATORS[library]()
    if library == "catboost":  # it takes neither gaps nor floats
        spelt = {name: frame[name].map(str) for name in categories if frame[name].hasnans}
        return frame.assign(**spelt), model.set_params(cat_features=categories)
    for name in categories:
        if library == "xgboost" and frame[name].hasnans:  # nor does this take flags or floats
            frame[name] = frame[name].map(str, na_action="ignore")
        levels = frame[name].dropna().unique().tolist()
        frame[name] = pd.Categorical(frame[name], levels, pick([False, False, True]))
    return frame, model


def _pipeline(frame, categories, encoding, library, pick):
    numbers = [name for name in frame if name.strip().startswith("n")]
    gaps = frame[numbers].isna().any(axis=None)
    sentinel = not gaps and frame[numbers].eq(-1).any(axis=None)
    imputer = SimpleImputer(missing_values=-1 if sentinel else np.nan, strategy="median")
    takes_gaps = library in ("xgboost", "lightgbm", "histogram", "catboost")
    treatment = pick(["impute", "scale", *["pass"] * (takes_gaps or not gaps)])
    numeric = {
        "impute": imputer,
        "scale": make_pipeline(imputer, StandardScaler()),
        "pass": "passthrough",
    }[treatment]
    encoder, steps = ENCODERS[encoding](), []
    placing = pick(["first", "first", "imputed", "second"])
    if placing == "imputed":
        encoder = make_pipeline(SimpleImputer(strategy="most_frequent"), encoder)
    elif placing == "second":
        front = ColumnTransformer([("n", numeric, numbers)], remainder="passthrough")
        steps, numeric = [front.set_output(transform="pandas")], "passthrough"
        categories = [f"remainder__{name}" for name in categories]
        numbers = [f"n__{name}" for name in numbers]
    branches = [(f"c{j}", encoder, [name]) for j, name in enumerate(categories)]
    columns = ColumnTransformer(
        [*branches, ("n", numeric, numbers)],
        remainder=StandardScaler(with_mean=False, with_std=False),
        sparse_threshold=float(encoding == "sparse"),
    )
    estimator = ESTIMATORS[library]()
    if library == "tree" and pick(["alone", "bagged"]) == "bagged":
        estimator = BaggingClassifier(estimator, 2, random_state=0)
    return make_pipeline(*steps, columns, estimator)


def _save_table(table, folder, pick):
    path = folder / pick(TABLE_FILES)
    if path.suffix == ".parquet":
        if pick(["floats", "decimals"]) == "decimals":
            money = [name for name in table.select_dtypes(float) if name.strip().startswith("n")]
            table[money] = table[money].map(lambda cell: Decimal(str(cell)), na_action="ignore")
        table.to_parquet(path)
    elif path.suffix == ".xlsx":
        table.to_excel(path, index=False)
    else:
        table.to_csv(path, index=False, **TABLE_FILES[path.name])
    return str(path)


def _save_model(model, folder, library, pick):
    path = folder / "model"
    if isinstance(model, LGBMClassifier):
        model.booster_.save_model(path)
    elif isinstance(model, XGBClassifier):
        model.save_model(path := path.with_suffix(pick([".json", ".ubj"])))
    elif type(model).__name__ == "CatBoostClassifier":
        model.save_model(str(path))
    elif library != "catboost" and pick(["skops", *["pickle"] * 3]) == "skops":
        skops.io.dump(model, path)
    else:
        joblib.dump(model, path)
    return str(path)
