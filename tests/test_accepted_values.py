"""Edits use only values that the model accepts: no rejected level, and no number near a marker."""

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_transformer
from sklearn.impute import KNNImputer, SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.tree import DecisionTreeClassifier
from xgboost import XGBClassifier

import tabprobe
from tabprobe import InputError

RNG = np.random.default_rng(0)
SMALL = {"n_estimators": 8, "max_depth": 3, "n_jobs": 1}
OPTIONS = {"detectors": [], "weak_spots": False, "n_jobs": 1, "budget": 60}
AGES = pd.DataFrame({"age": RNG.integers(18, 80, 300), "income": RNG.uniform(1, 9, 300).round(2)})
IS_UNKNOWN = RNG.random(300) < 0.2
IS_SENIOR = ((AGES["age"] > 50) | IS_UNKNOWN).astype(int)
FROZEN_INCOME = {"income": {"mutable": False}}

REGIONS = AGES[["income"]].assign(region=RNG.choice(["east", "west", "south"], 300))
IS_EAST = (REGIONS["region"] == "east").astype(int)
WITH_NORTH = REGIONS.assign(region=REGIONS["region"].mask(REGIONS.index >= 280, "north"))


def evaluate_first_rows(model, frame, labels, features=FROZEN_INCOME, **options):
    schema = {"features": features}
    return tabprobe.evaluate(
        model, frame[:12], labels[:12], (frame, labels), schema, **OPTIONS | options
    )


def make_imputing_pipeline(imputer):
    return make_pipeline(imputer, DecisionTreeClassifier(max_depth=3))


@pytest.mark.parametrize(
    ("estimator", "marker", "dtype"),
    [
        (XGBClassifier(missing=-999, **SMALL), -999, "int64"),
        (XGBClassifier(missing=-9.9, **SMALL), -9.9, "float32"),
        (LGBMClassifier(zero_as_missing=True, verbose=-1, **SMALL), 0, "uint8"),
        (make_imputing_pipeline(SimpleImputer(missing_values=-1, add_indicator=True)), -1, "Int64"),
        (
            make_imputing_pipeline(KNNImputer(missing_values=999, add_indicator=True)),
            999,
            "float64",
        ),
    ],
    ids=["xgboost", "float32", "lightgbm", "simple_imputer", "knn_imputer"],
)
def test_missing_marker_is_a_blank(estimator, marker, dtype):
    frame = AGES.assign(age=np.where(IS_UNKNOWN, marker, AGES["age"])).astype({"age": dtype})
    result = evaluate_first_rows(estimator.fit(frame, IS_SENIOR), frame, IS_SENIOR)
    feature = result.schema.features[0]
    assert (feature.low, feature.high, feature.blank) == (18, 79, True)
    ages = result.adversarial["age"]
    assert ages.dtype == dtype
    assert (ages.between(18, 79) | (ages == frame["age"][IS_UNKNOWN].iloc[0])).all()
    assert IS_UNKNOWN[:12].any()
    assert (estimator.predict(result.adversarial) != IS_SENIOR[:12]).all()


def test_blanking_writes_the_marker():
    frame = AGES.assign(age=AGES["age"].mask(IS_UNKNOWN, -999))
    labels = pd.Series(IS_UNKNOWN).astype(int)
    imputer = SimpleImputer(missing_values=-999, add_indicator=True)
    estimator = make_imputing_pipeline(imputer).fit(frame, labels)
    result = evaluate_first_rows(estimator, frame, labels)
    np.testing.assert_array_equal(result.adversarial["age"] == -999, ~IS_UNKNOWN[:12])
    barred = evaluate_first_rows(estimator, frame, labels, {"age": {"blank": False}})
    assert not barred.rows["success"].any()


def test_unedited_cells_keep_their_kind_of_missing_value():
    frame = AGES.assign(age=np.resize([-999, np.nan, 30, 60], len(AGES)))
    labels = (frame["income"] > 5).astype(int)
    estimator = XGBClassifier(missing=-999, **SMALL).fit(frame, labels)
    result = evaluate_first_rows(estimator, frame, labels, {"age": {"mutable": False}})
    assert result.rows["success"].all()
    pd.testing.assert_series_equal(result.adversarial["age"], frame["age"][:12])


@pytest.mark.parametrize("values", [[0, 1], [0, 1, 2, 3], [-1.5, 0, 2.5]])
def test_zero_among_ordinary_values_stays_a_number(values):
    frame = AGES.assign(age=np.resize(values, len(AGES)))
    labels = (frame["age"] == 0).astype(int)
    estimator = LGBMClassifier(zero_as_missing=True, verbose=-1, **SMALL).fit(frame, labels)
    feature = evaluate_first_rows(estimator, frame, labels).schema.features[0]
    assert (feature.low, feature.high, feature.blank) == (min(values), max(values), False)


def fit_strict_model(name):
    """Return a model, and a function that predicts as it does and raises for "north"."""
    if name == "xgboost":
        estimator = XGBClassifier(**SMALL).fit(REGIONS.astype({"region": "category"}), IS_EAST)
        return estimator, lambda rows: estimator.predict(
            rows.astype({"region": str}).astype({"region": "category"})
        )
    columns = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    pipeline = make_pipeline(columns, LogisticRegression()).fit(REGIONS, IS_EAST)
    return (
        pipeline if name == "pipeline" else lambda rows: pipeline.predict(rows)
    ), pipeline.predict


@pytest.mark.parametrize("dtype", ["str", "category", "ordered"])
@pytest.mark.parametrize("name", ["xgboost", "pipeline", "function"])
def test_rejected_level_is_never_chosen(name, dtype):
    model, predict = fit_strict_model(name)
    if dtype == "ordered":
        dtype = pd.CategoricalDtype(["east", "north", "south", "west"], ordered=True)
    frame = WITH_NORTH.astype({"region": dtype})
    with pytest.raises(ValueError, match="north"):
        predict(frame)
    result = evaluate_first_rows(model, frame, IS_EAST)
    assert set(result.schema.features[1].levels) == {"east", "west", "south"}
    assert (predict(result.adversarial) != IS_EAST[:12]).all()
    assert ("compiled" in result.model.route) == (name != "function")
    assert any("'north' in column 'region'" in note for note in result.notes)


@pytest.mark.parametrize("name", ["xgboost", "pipeline"])
def test_rejected_level_in_test_rows_or_declaration_is_named(name):
    model, _ = fit_strict_model(name)
    with pytest.raises(InputError, match="north"):
        evaluate_first_rows(model, WITH_NORTH[::-1], IS_EAST[::-1])
    with pytest.raises(InputError, match="'north' in column 'region'; remove"):
        evaluate_first_rows(model, WITH_NORTH, IS_EAST, {"region": {"levels": ["east", "north"]}})


def test_unseen_level_that_the_model_accepts_can_be_chosen():
    encoder = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer((encoder, ["region"]), remainder="passthrough")
    pipeline = make_pipeline(columns, LogisticRegression()).fit(REGIONS, IS_EAST)
    feature = evaluate_first_rows(pipeline, WITH_NORTH, IS_EAST).schema.features[1]
    assert feature.levels.index("north") <= feature.high
