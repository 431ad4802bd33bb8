"""A comparison with a missing value is unknown, and a rule is waived only clause by clause."""

import numpy as np
import pandas as pd
import pytest
from highs_alone import HighsAlone
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe.oracle.constraints import compile_constraints
from tabprobe.oracle.region import Region
from tabprobe.results.validity import is_valid
from tabprobe.schema.inference import infer_schema

NAN = np.nan
TABLE = pd.MultiIndex.from_product(
    [range(20, 60), [*range(40), NAN]], names=["age", "years"]
).to_frame(index=False)
ATTACKS = pytest.mark.parametrize(
    "attack", ["exact", HighsAlone(), "whittle"], ids=["exact", "highs", "whittle"]
)


def evaluate_row(labels, row, schema, attack):
    model = DecisionTreeClassifier(random_state=0).fit(TABLE, labels)
    rows = pd.DataFrame([row], columns=TABLE.columns).astype(TABLE.dtypes)
    options = {"norm": "l1", "budget": 500, "detectors": [], "n_jobs": 1}
    return tabprobe.evaluate(model, rows, None, (TABLE, labels), schema, attack, **options)


@pytest.mark.parametrize(
    ("rule", "original", "candidate", "expected"),
    [
        ("years <= age - 16", [24, 3], [24, NAN], True),
        ("years <= age - 16", [24, NAN], [24, 8], True),
        ("years <= age - 16", [24, NAN], [24, 9], False),
        ("not (years > age - 16)", [24, NAN], [24, 9], False),
        ("not (years > 5 or age > 30)", [24, 3], [24, NAN], True),
        ("not (years > 5 or age > 30)", [24, 3], [31, NAN], False),
        ("years < 5 and age < 30 or age > 50", [24, 3], [29, NAN], True),
        ("years < 5 and age < 30 or age > 50", [24, 3], [40, NAN], False),
        ("years in [1, 2]", [24, 1], [24, NAN], True),
        ("years <= old(years) + 1", [24, NAN], [24, 30], True),
        ("years == old(years)", [24, 3], [24, NAN], False),
        ("years == old(years)", [24, NAN], [24, 3], False),
        ("years == old(years)", [24, NAN], [30, NAN], True),
        ("not (years != old(years)) or age > 50", [24, 3], [24, NAN], False),
        ("years / (age - 20) <= 1", [24, 0], [20, 0], False),
        ("years < 5 and age < 30", [24, 10], [24, 20], True),
        ("years < 5 and age < 30", [24, 10], [30, 10], False),
    ],
)
def test_projection_and_validity_follow_three_valued_logic(rule, original, candidate, expected):
    schema = infer_schema(TABLE, {"rules": [rule]})
    before, after = np.array([original], float), np.array([candidate], float)
    batch = after.T.copy()
    Region.around(before[0], schema, compile_constraints(schema, {})).project(batch)
    assert is_valid(schema, before, after).item() == expected
    assert np.array_equal(batch.T, after, equal_nan=True) == expected
    assert is_valid(schema, before, batch.T).item()


@ATTACKS
@pytest.mark.parametrize("settings", [{}, {"blank": True}], ids=["inferred", "declared"])
@pytest.mark.parametrize("rule", ["years <= age - 16", "years < 10", "years * age < 500"])
def test_rule_does_not_disable_a_blank(rule, settings, attack):
    schema = {"features": {"years": settings}, "rules": [rule]}
    result = evaluate_row(TABLE["years"].isna(), [24, 3], schema, attack)
    np.testing.assert_array_equal(result.adversarial, [[24, NAN]])


@ATTACKS
def test_blank_frees_the_other_column_of_a_rule(attack):
    schema = {"features": {"years": {"direction": "up"}}, "rules": ["years <= age - 16"]}
    result = evaluate_row(TABLE["age"] < 30, [50, 30], schema, attack)
    np.testing.assert_array_equal(result.adversarial, [[29, NAN]])
    assert attack == "whittle" or result.rows["proven"].item()


@ATTACKS
@pytest.mark.parametrize(("age", "expected"), [(41, NAN), (42, 26)])
def test_filled_cell_obeys_the_rule(age, expected, attack):
    schema = {"features": {"age": {"mutable": False}}, "rules": ["years <= age - 16"]}
    result = evaluate_row(TABLE["years"] > 25, [age, NAN], schema, attack)
    np.testing.assert_array_equal(result.adversarial["years"], [expected])
    assert result.rows["rules_waived"].item() == 0
    assert attack == "whittle" or result.rows["proven"].item()


@ATTACKS
def test_only_the_violated_clause_is_waived(attack):
    result = evaluate_row(
        TABLE["age"] > 40, [24, 10], {"rules": ["years < 5 and age < 30"]}, attack
    )
    assert result.rows["rules_waived"].item() == 1
    assert result.rows["status"].item() == ("not_found" if attack == "whittle" else "proven_robust")


@pytest.mark.parametrize(("settings", "expected"), [({}, [NAN, NAN]), ({"blank": False}, [3, 21])])
def test_formula_does_not_disable_a_declared_blank(settings, expected):
    table = TABLE.dropna().eval("start = age - years")
    features = {"years": {"blank": True}, "start": {"formula": "age - years"} | settings}
    schema = infer_schema(table, {"features": features})
    batch = np.array([[24], [NAN], [21]])
    Region.around(np.array([24.0, 3, 21]), schema, compile_constraints(schema, {})).project(batch)
    np.testing.assert_array_equal(batch[1:, 0], expected)
