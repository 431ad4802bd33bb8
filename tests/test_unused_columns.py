"""Which columns the user's own Pipeline step ignores, so that their values are not shared."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import tabprobe
from tabprobe.results.selection import Selection
from tabprobe.results.unused_columns import find_unused_columns

ROW_COUNT = 120
NAMES = pd.Series([f"PRIVATE{index}" for index in range(ROW_COUNT)])
TABLE = pd.DataFrame({"x": np.arange(ROW_COUNT) % 40, "region": ["north", "south"] * 60})
LABELS = TABLE["x"] + 10 * (TABLE["region"] == "north") > 25


def encode_used_columns(rows):
    return np.column_stack([rows["x"], rows["region"] == "north"]).astype(float)


@pytest.mark.parametrize(
    ("values", "attacked_count"),
    [
        (NAMES.where(NAMES.index % 7 > 0), 40),
        (NAMES[NAMES.index // 30].to_numpy(), 40),
        (900_000.0 + np.random.default_rng(0).permutation(ROW_COUNT), 40),
        (NAMES, 1),
    ],
    ids=["blanks", "repeated", "floats", "one_row"],
)
def test_column_dropped_by_a_function_is_unused(values, attacked_count):
    table = TABLE.assign(private=values)
    model = make_pipeline(FunctionTransformer(encode_used_columns), LogisticRegression())
    options = {"attack": "hsj", "budget": 60, "detectors": (), "n_jobs": 1}
    options |= {"reference": (table, LABELS), "select": Selection(attacked_count)}
    result = tabprobe.evaluate(model.fit(table, LABELS), table, LABELS, **options)
    assert find_unused_columns(result) == ["private"]
