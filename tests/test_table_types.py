"""Numbers of dtype object, polars frames and Arrow tables as the input of `evaluate`."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe.data.object_columns import convert_object_columns
from tabprobe.data.table_format import TableFormat, convert_to_pandas

OPTIONS = {"detectors": None, "weak_spots": False, "n_jobs": 1, "budget": 300}
ROW_COUNT = 120
X = pd.DataFrame(
    {
        "age": np.arange(ROW_COUNT) * 7 % 60 + 18,
        "income": np.arange(ROW_COUNT) + 0.5,
        "job": np.resize(["clerk", "nurse", "driver"], ROW_COUNT),
    }
)
Y = (X["income"] > 60).to_numpy(int)


def evaluate_first_rows(model, table, labels=Y, **options):
    return tabprobe.evaluate(model, table[:3], labels[:3], (table, labels), **OPTIONS | options)


def assert_minimal_income_edits(result, column="income"):
    """Every model here changes its class between the incomes 59.5 and 60.5."""
    assert result.rows["status"].eq("evaded").all()
    assert result.adversarial[column].between(59.5, 60.6).all()


def test_object_array_gives_the_result_of_a_float_array():
    array = pd.get_dummies(X).to_numpy()
    assert array.dtype == object
    model = DecisionTreeClassifier().fit(array, Y)
    result = evaluate_first_rows(model, array, Y.astype(object))
    assert_minimal_income_edits(result, 1)
    pd.testing.assert_frame_equal(result.rows, evaluate_first_rows(model, array.astype(float)).rows)


@pytest.mark.parametrize("object_table", ["X", "reference", "attacker", "calibration"])
def test_object_numbers_in_any_one_table_are_numbers(object_table):
    from xgboost import XGBClassifier

    numbers = X[["age", "income"]]
    model = XGBClassifier(n_estimators=2, n_jobs=1).fit(numbers, Y)
    tables = {"X": numbers[:3], "reference": numbers, "attacker": numbers, "calibration": numbers}
    tables[object_table] = tables[object_table].astype(object)
    assert_minimal_income_edits(tabprobe.evaluate(model, **tables, **OPTIONS))


@pytest.mark.parametrize(
    ("values", "other_values", "expected"),
    [
        ([1, 2], [3], "int64"),
        ([1, 2], [2.5], "float64"),
        ([None, None], [3], "float64"),
        ([Decimal("0.1"), 2], [pd.NA], "float64"),
        ([True, np.False_], [True], "bool"),
        ([2**60 + 1, None], [1], "Int64"),
        ([True, None], [False], "object"),
        ([1, 2], ["3+"], "object"),
        ([None], [None], "object"),
    ],
)
def test_dtype_is_selected_from_all_tables(values, other_values, expected):
    frames = [pd.DataFrame({"a": cells}, dtype=object) for cells in (values, other_values)]
    converted, forms = convert_object_columns(frames)
    assert [frame["a"].dtype for frame in converted] == [expected, expected]
    restored = TableFormat(object_columns=forms).restore_objects(converted[0])
    assert restored["a"].tolist() == values
    assert frames[0]["a"].dtype == object


def test_function_receives_the_python_objects_of_the_table():
    def predict(frame):
        assert all(isinstance(age, int | None) for age in frame["age"])
        return [int(income * Decimal("0.5") > 30) for income in frame["income"]]

    ages = pd.Series([None, *X["age"].tolist()[1:]], dtype=object)
    result = evaluate_first_rows(predict, X.assign(age=ages, income=X["income"].map(Decimal)))
    assert_minimal_income_edits(result)
    assert result.metrics["rows_sent"] <= result.metrics["rows_sent_at_most"]


def test_function_that_fails_on_decimals_receives_floats():
    table = X.assign(income=X["income"].map(Decimal))
    assert_minimal_income_edits(evaluate_first_rows(lambda rows: rows["income"] * 0.5 > 30, table))


def test_flag_with_blanks_can_take_its_unseen_value():
    table = X.assign(is_owner=pd.Series([False] * (ROW_COUNT - 1) + [None]))
    labels = np.zeros(ROW_COUNT, int)
    result = evaluate_first_rows(
        lambda rows: rows["is_owner"].eq(True).to_numpy(float) * 0.8 + 0.1,
        table,
        labels,
        classes=[0, 1],
    )
    assert result.adversarial["is_owner"].tolist() == [True] * 3


def test_catboost_receives_integer_categories_from_an_object_array():
    catboost = pytest.importorskip("catboost")
    array = X.assign(job=np.resize([1, 2, 3], ROW_COUNT)).astype(object).to_numpy()
    options = {"silent": True, "allow_writing_files": False, "thread_count": 1}
    model = catboost.CatBoostClassifier(10, cat_features=[2], **options).fit(array, Y)
    result = evaluate_first_rows(model, array)
    assert model.predict(result.adversarial.astype(object).to_numpy()).tolist() == [1] * 3


@pytest.mark.parametrize("library", ["polars", "pyarrow"])
def test_arrow_tables_keep_names_and_types_in_both_directions(library):
    pl = pytest.importorskip("polars")
    table = pl.DataFrame(
        [
            pl.Series("count", [1, None], pl.Int16),
            pl.Series("rate", [0.1, 0.2], pl.Float32),
            pl.Series("amount", [Decimal("1.25"), None], pl.Decimal(9, 2)),
            pl.Series("flag", [True, None]),
            pl.Series("text", ["a", None]),
            pl.Series("job", ["b", None], pl.Categorical),
            pl.Series("grade", ["high", None], pl.Enum(["low", "high"])),
            pl.Series("day", [19_000, None], pl.Int32).cast(pl.Date),
        ]
    )
    table = table if library == "polars" else table.to_arrow()
    frame, table_format = convert_to_pandas(table)
    (frame,), _ = convert_object_columns([frame])
    assert frame.dtypes[["rate", "amount", "job"]].tolist() == ["float32", "float64", "category"]
    restored = TableFormat.deserialize(table_format.serialize()).restore_library(frame)
    assert restored.schema == table.schema
    assert pl.DataFrame(restored).rows() == pl.DataFrame(table).rows()


def test_pipeline_fitted_on_polars_is_proven_as_on_pandas():
    pl = pytest.importorskip("polars")
    table = pl.from_pandas(X)
    encoder = make_column_transformer(
        (OneHotEncoder(sparse_output=False), ["job"]), remainder="passthrough"
    ).set_output(transform="polars")
    model = make_pipeline(encoder, DecisionTreeClassifier()).fit(table, Y)
    result = tabprobe.evaluate(model, table[:3], pl.Series(Y[:3]), table.lazy(), **OPTIONS)
    assert_minimal_income_edits(result)
    assert result.rows["proven"].all()


@pytest.mark.parametrize("library", ["xgboost", "lightgbm"])
def test_booster_fitted_on_polars(library):
    pl = pytest.importorskip("polars")
    module = pytest.importorskip(library)
    table = pl.from_pandas(X).cast({"job": pl.Enum(["nurse", "driver", "clerk"])})
    labels = (X["job"] == "nurse").to_numpy(int)
    if library == "xgboost":
        model = module.XGBClassifier(n_estimators=5, n_jobs=1, enable_categorical=True)
    else:
        table = table.with_columns(pl.col("job").to_physical())  # It takes no Arrow categories.
        model = module.LGBMClassifier(n_estimators=20, n_jobs=1, verbose=-1)
    result = evaluate_first_rows(model.fit(table, labels), table, labels)
    adversarial = pl.from_pandas(result.adversarial).cast(table.schema)
    assert model.predict(adversarial).tolist() == (1 - labels[:3]).tolist()


def test_step_with_polars_expressions_receives_polars(tmp_path):
    pl = pytest.importorskip("polars")
    table = pl.from_pandas(X)
    step = FunctionTransformer(lambda rows: rows.select(pl.col("income") * 2))
    model = make_pipeline(step, DecisionTreeClassifier()).fit(table, Y)
    assert_minimal_income_edits(evaluate_first_rows(model, table))
    guard = evaluate_first_rows(model, table, detectors="iforest", defense="reject").model
    guard.save(tmp_path / "guard.npz", guard.schema.encode(X))
    scores = tabprobe.load_guard(tmp_path / "guard.npz", model).score(table)
    assert scores["label"].tolist() == Y.tolist()


def test_function_of_an_arrow_table_receives_one():
    def predict(table):
        return table.column("income").to_numpy() > 60

    result = evaluate_first_rows(predict, pa.Table.from_pandas(X), pa.chunked_array([Y]))
    assert_minimal_income_edits(result)
