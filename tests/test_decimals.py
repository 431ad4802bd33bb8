"""Bounds, rules, formulas and distances follow exact decimals, in float64 and in float32."""

import operator
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
import pytest
from highs_alone import HighsAlone
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe.oracle.program import Program
from tabprobe.schema.decimals import read_decimals
from tabprobe.schema.inference import infer_schema
from tabprobe.schema.parsing import parse

DTYPES = pytest.mark.parametrize("dtype", ["float64", "float32"])
ATTACKS = pytest.mark.parametrize(
    "attack", ["exact", HighsAlone(), "whittle"], ids=["exact", "highs", "whittle"]
)
TENTHS = [Fraction(count, 10) for count in range(11)]
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    "==": operator.eq,
    "!=": operator.ne,
    ">": operator.gt,
    ">=": operator.ge,
}


def build_table(dtype, offset=0):
    pairs = [(float(x + offset), float(y)) for x, y in product(TENTHS, TENTHS)]
    return pd.DataFrame(pairs, columns=["x", "y"]).astype(dtype)


def evaluate_row(table, labels, index, schema, attack="exact", model=None, **options):
    model = (DecisionTreeClassifier() if model is None else model).fit(table, labels)
    assert (model.predict(table) == labels).all()
    options = {"norm": "l1", "budget": 500, "detectors": [], "n_jobs": 1} | options
    rows = table.iloc[[index]]
    return tabprobe.evaluate(
        model, rows, labels[rows.index], (table, labels), schema, attack, **options
    )


def test_float32_is_read_as_the_decimal_that_numpy_prints():
    rng = np.random.default_rng(0)
    values = rng.normal(size=20_000) * 10.0 ** rng.integers(-9, 12, 20_000)
    values = np.concatenate([values, values.round(2), [0, np.inf, np.nan]]).astype("float32")
    np.testing.assert_array_equal(read_decimals(values, True), [float(str(v)) for v in values])


@DTYPES
@pytest.mark.parametrize("offset", [0, 12_345])
@pytest.mark.parametrize(
    ("left", "right", "compute_sides"),
    [
        ("x + y - {0}", "0.3", lambda x, y: (x + y, Fraction(3, 10))),
        ("(x - {0}) * 3", "y", lambda x, y: (x * 3, y)),
        ("(x - {0}) / 0.1", "10 * y", lambda x, y: (x, y)),
        ("(x - {0}) ** 2", "y / 10", lambda x, y: (x**2, y / 10)),
        ("x - old(x)", "y - old(y)", lambda x, y: (x - Fraction(7, 10), y - Fraction(1, 10))),
    ],
)
def test_comparisons_match_fractions(left, right, compute_sides, offset, dtype):
    table = build_table(dtype, offset)
    schema = infer_schema(table)
    rows = schema.encode(table)
    origin = rows[7 * 11 + 1]
    for symbol, compare in COMPARISONS.items():
        rule = parse(f"{left.format(offset)} {symbol} {right}", schema.features, "rule")
        expected = [compare(*compute_sides(x, y)) for x, y in product(TENTHS, TENTHS)]
        np.testing.assert_array_equal(rule.evaluate(rows, origin), expected)
        np.testing.assert_array_equal(Program.of(rule).run(rows.T.copy(), origin), expected)


@pytest.mark.parametrize(("dtype", "offset"), [("float32", 10**4), ("float64", 10**9)])
def test_adjacent_decimals_stay_distinct_and_one_step_apart(dtype, offset):
    table = pd.DataFrame({"x": [float(offset + Decimal(n) / 100) for n in range(100)]}, dtype=dtype)
    schema = infer_schema(table, {"features": {"x": {"step": 0.01, "price": 1}}})
    rows = schema.encode(table)
    rule = parse("old(x) < x <= old(x) + 0.01", schema.features, "rule")
    assert rule.evaluate(rows[1:], rows[:-1]).all()
    assert not rule.evaluate(rows[2:], rows[:-2]).any()
    np.testing.assert_allclose(schema.distances(rows[1:], rows[:-1], "cost"), 0.01, rtol=1e-9)


@pytest.mark.parametrize("dtype", ["float64", "float32", "Float32", "float[pyarrow]"])
@pytest.mark.parametrize("step", [0.1, 1e-6])
def test_bounds_and_max_change_include_their_decimal(dtype, step):
    table = build_table(dtype, 100)[["x"]]
    for low, high in product(TENTHS[:5], TENTHS[6:]):
        limits = [float(100 + low), float(100 + high)]
        for settings in (
            {"min": limits[0], "max": limits[1]},
            {"max_change": [float(Fraction(1, 2) - low), float(high - Fraction(1, 2))]},
        ):
            schema = infer_schema(table, {"features": {"x": settings | {"step": step}}})
            bounds = np.ravel(schema.bounds(schema.encode(table)[55]))
            np.testing.assert_array_equal(bounds, pd.array(limits, dtype).astype(float))


@DTYPES
@ATTACKS
@pytest.mark.parametrize(
    ("schema", "is_reachable"),
    [
        ({"features": {"x": {"max": 0.8}}}, True),
        ({"features": {"x": {"max_change": 0.1}}}, True),
        ({"rules": ["x <= old(x) + 0.1"]}, True),
        ({"rules": ["x - old(x) < 0.1"]}, False),
        ({"rules": ["x + y <= 0.8"]}, True),
        ({"rules": ["x + y < 0.8"]}, False),
        ({"rules": ["x == 0.7 or x == 0.7 + 0.1"]}, True),
        ({"rules": ["x != 0.7 + 0.1 and x < 0.9"]}, False),
    ],
)
def test_limit_decides_whether_threshold_is_reachable(schema, is_reachable, attack, dtype):
    table = build_table(dtype)
    result = evaluate_row(table, table["x"] > 0.75, 7 * 11, schema, attack)
    if is_reachable:
        assert result.adversarial.astype(str).iloc[0].tolist() == ["0.8", "0.0"]
    else:
        assert result.rows["status"].item() == (
            "not_found" if attack == "whittle" else "proven_robust"
        )


@DTYPES
@pytest.mark.parametrize("attack", ["exact", HighsAlone()], ids=["exact", "highs"])
@pytest.mark.parametrize(
    "model",
    [DecisionTreeClassifier(), make_pipeline(StandardScaler(), LogisticRegression(alpha=1e-4))],
)
@pytest.mark.parametrize(("symbol", "expected"), [("<=", 0.7), ("<", 0.8)])
def test_minimum_under_a_rule_on_two_columns_is_proven(symbol, expected, model, attack, dtype):
    table = build_table(dtype, 100)
    schema = {"rules": [f"x - 100.1 {symbol} y"], "features": {"*": {"price": 1}}}
    result = evaluate_row(
        table, table["x"] > 100.65, 3 * 11 + 3, schema, attack, model, norm="cost"
    )
    assert result.distances[0] == pytest.approx(expected, rel=1e-9)
    assert result.rows["proven"].item()


@DTYPES
def test_formula_reaches_its_declared_bound(dtype):
    table = pd.DataFrame({"x": [0.0, 0.1], "y": 0.2, "total": [0.2, 0.3]}, dtype=dtype)
    features = {"y": {"mutable": False}, "total": {"formula": "x + y", "max": 0.3}}
    features["x"] = {"step": 0.1}
    result = evaluate_row(table, table["x"] > 0.05, 0, {"features": features})
    assert result.adversarial.astype(str).iloc[0].tolist() == ["0.1", "0.2", "0.3"]


@DTYPES
@pytest.mark.parametrize("offset", [0, 1_000])
@pytest.mark.parametrize("attack", ["exact", {"name": "exact", "within": 0.1}, "whittle", "moeva"])
def test_edit_of_exactly_epsilon_is_within_epsilon(attack, offset, dtype):
    table = build_table(dtype, offset)
    labels = table["x"] > offset + 0.75
    result = evaluate_row(table, labels, 7 * 11, None, attack, epsilon=0.1)
    assert not result.withstands(0.1).item()
    assert result.withstands(0.0999).item()
