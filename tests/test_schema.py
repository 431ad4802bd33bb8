import numpy as np
import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tabprobe import InputError
from tabprobe.contract.tables import PLANS, SCHEMA, assert_valid, mixed_table
from tabprobe.oracle.constraints import compile_constraints
from tabprobe.oracle.program import Program
from tabprobe.oracle.region import Region
from tabprobe.schema.draft import draft_schema
from tabprobe.schema.inference import infer_schema
from tabprobe.schema.parsing import parse

FRAME = mixed_table()[0]
MIXED = infer_schema(FRAME, SCHEMA)
CONSTRAINTS = compile_constraints(MIXED, {})
terms = st.recursive(
    st.sampled_from(["income", "age", "score", "2", "0.5"]),
    lambda inner: st.builds("({} {} {})".format, inner, st.sampled_from("+-*/"), inner),
    max_leaves=4,
)
conditions = st.recursive(
    st.builds(
        "debt - {} {} {}".format, terms, st.sampled_from(["<", "<=", ">", ">=", "==", "!="]), terms
    )
    | st.sampled_from(
        ["job == 'pilot'", "job not in ['clerk', 'smith']", "grade >= 'mid'", "late in [0, 2]"]
    ),
    lambda inner: (
        st.builds("({}) {} ({})".format, inner, st.sampled_from(["and", "or"]), inner)
        | st.builds("not ({})".format, inner)
    ),
    max_leaves=3,
)


def test_types_and_groups_are_inferred():
    schema = infer_schema(FRAME)
    types = {feature.name: feature.type for feature in schema.features}
    assert [types[name] for name in ("income", "age", "owner", "grade", "job")] == [
        "numeric",
        "integer",
        "boolean",
        "ordinal",
        "categorical",
    ]
    assert [list(schema.names[list(group)]) for group in schema.one_hot] == [PLANS]


def test_every_dtype_survives_encoding():
    frame = FRAME.assign(
        nullable=pd.array([1, None, 3] * 200, "Int32"),
        maybe=pd.array([True, None, False] * 200, "boolean"),
        objects=pd.Series(["a", "b", np.nan] * 200, FRAME.index, object),
        day=pd.date_range("2020-01-01", periods=600),
        zoned=pd.date_range("2020-01-01", periods=600, tz="UTC"),
    ).reset_index(drop=True)
    schema = infer_schema(frame)
    pd.testing.assert_frame_equal(schema.decode(schema.encode(frame)), frame)
    assert not schema.features[-1].mutable


@given(conditions)
def test_rules_mean_what_pandas_says(text):
    frame = FRAME.dropna().astype({"score": float})  # pandas' != is true of a missing cell
    try:
        expected = frame.eval(text, engine="python").to_numpy()
    except ZeroDivisionError:
        return
    rule, rows = parse(text, MIXED.features, "rule"), MIXED.encode(FRAME)
    np.testing.assert_array_equal(rule.evaluate(MIXED.encode(frame)) > 0, expected)
    np.testing.assert_array_equal(Program.of(rule).run(rows.T.copy(), rows[0]), rule.evaluate(rows))


@given(
    position=st.integers(0, 599),
    scale=st.sampled_from([0.01, 0.3, 10]),
    count=st.sampled_from([1, 40]),
)
def test_projection_gives_valid_rows_and_leaves_them_alone(position, scale, count):
    origin = MIXED.encode(FRAME)[position]
    region = Region.around(origin, MIXED, CONSTRAINTS)
    noise = np.random.default_rng(position).normal(size=(len(origin), count))
    batch = np.nan_to_num(origin)[:, None] + scale * noise / MIXED.weights[:, None]
    region.project(batch)
    assert_valid(MIXED.decode(batch.T), FRAME.iloc[position], FRAME)
    again, sizes = batch.copy(), np.zeros(count)
    region.project(again)
    np.testing.assert_array_equal(again, batch)
    for norm, order in {"l0": 0.0, "l1": 1.0, "l2": 2.0, "linf": np.inf}.items():
        MIXED.metric(norm).measure(origin, batch, sizes)
        gaps = np.nan_to_num(np.abs(batch.T - origin))
        changes = np.where(MIXED.nominal, gaps > 0, gaps) * MIXED.weights
        np.testing.assert_allclose(sizes, np.linalg.norm(changes, order, axis=1))
        np.testing.assert_allclose(sizes, MIXED.distances(origin, batch.T, norm), atol=1e-7)


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        ({"feature": {}}, "did you mean 'features'"),
        ({"features": {"incom": {}}}, "did you mean 'income'"),
        ({"features": {"age": {"mutible": False}}}, "did you mean 'mutable'"),
        ({"features": {"age": {"type": "integr"}}}, "did you mean 'integer'"),
        ({"features": {"age": {"min": 5, "max": 1}}}, "'age' has `min` above `max`"),
        ({"features": {"age": {"mutable": "maybe"}}}, "must be true or false"),
        ({"features": {"job": {"direction": "up"}}}, "'job' is categorical"),
        (
            {
                "features": {
                    "debt": {"formula": "load * income"},
                    "load": {"formula": "debt / income"},
                }
            },
            "cycle: debt -> load -> debt",
        ),
        ({"one_hot": [["plan_a", "age"]]}, "'age' must be 0 or 1"),
        ({"rules": ["__import__('os').system('true') > 0"]}, "functions cannot be called"),
        ({"rules": ["age.real > 0"]}, "is not a column"),
        ({"rules": ["age >"]}, "rule 'age >'"),
        ({"rules": ["age + 1"]}, "compares nothing"),
        ({"rules": ["job == 'pilto'"]}, "did you mean 'pilot'"),
        ({"rules": ["job < 'pilot'"]}, "has no order"),
        ({"rules": ["age > 40", "age < 30"]}, "'age < 30' contradicts"),
    ],
)
def test_mistakes_are_named(declared, message):
    with pytest.raises(InputError, match=message):
        infer_schema(FRAME, declared)


def test_a_suggested_schema_loads_and_names_what_the_rows_show():
    text = draft_schema(FRAME.rename(columns={"age": 'age: "odd"\nname'}))
    assert '"late <= loans"' in text
    assert 'formula: "debt / income"' in text
    declared = yaml.safe_load(text)
    assert declared["one_hot"] == [PLANS]
    schema = infer_schema(FRAME.rename(columns={"age": 'age: "odd"\nname'}), declared)
    np.testing.assert_array_equal(schema.weights, infer_schema(FRAME).weights)
