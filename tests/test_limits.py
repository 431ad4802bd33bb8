"""Blanks, largest changes, transitions, old values and prices, against plain pandas."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pytest
import yaml
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

import tabprobe
from tabprobe.attacks.base import Attack
from tabprobe.base.errors import InputError
from tabprobe.base.plain import load_plain, save_plain
from tabprobe.contract.limits import LIMITS, assert_within_limits
from tabprobe.contract.tables import mixed_model, mixed_table
from tabprobe.oracle.constraints import compile_constraints
from tabprobe.oracle.region import Region
from tabprobe.results.validity import is_valid
from tabprobe.runner.records import Certificate
from tabprobe.schema.draft import draft_schema
from tabprobe.schema.inference import infer_schema

FRAME, LABELS = mixed_table()
GRID = pd.DataFrame(np.random.default_rng(0).integers(0, 101, (500, 3)), columns=list("abc"))


def region_of(schema, row):
    return Region.around(row, schema, compile_constraints(schema, {}))


def projected(declared, origin, candidate, table=GRID):
    batch = np.array(candidate, float).reshape(-1, 1)
    region_of(infer_schema(table, declared), np.array(origin, float)).project(batch)
    return batch.ravel().tolist()


def test_projection_and_the_final_check_agree_with_pandas():
    schema, random = infer_schema(FRAME, LIMITS), np.random.default_rng(0)
    rows, refused = schema.encode(FRAME), 0
    for position, origin in enumerate(rows[:40]):
        wild = np.where(random.random(rows.shape) < 0.05, np.nan, rows)
        wild = np.where(random.random(rows.shape) < 0.25, wild, origin)[:200]
        region, batch = region_of(schema, origin), wild.T.copy()
        region.project(batch)
        assert_within_limits(schema.decode(batch.T), FRAME.iloc[position])
        before = np.tile(origin, (200, 1))
        assert is_valid(schema, before, batch.T).all()
        # A candidate is valid exactly if projecting leaves it alone, by itself or in a batch.
        for candidate, made, valid in zip(
            wild, batch.T, is_valid(schema, before, wild), strict=True
        ):
            for start in (candidate, made):
                region.project(alone := start.reshape(-1, 1).copy())
                np.testing.assert_array_equal(alone.ravel(), made)
            assert valid == np.array_equal(candidate, made, equal_nan=True)
            refused += not valid
    assert refused > 1_000


@pytest.mark.parametrize(
    ("rule", "candidate", "expected"),
    [
        ("a <= old(a) + 3", [90, 20, 30], [13, 20, 30]),
        ("a < old(a) + 3", [90, 20, 30], [12, 20, 30]),
        ("a <= b", [90, 50, 30], [50, 50, 30]),
        ("a + 2 * b <= 90", [50, 40, 99], [30, 30, 99]),
        ("a - old(a) == old(b) - b", [25, 15, 30], [15, 15, 30]),
        ("5 <= a <= 15 and b <= 25", [0, 99, 30], [5, 25, 30]),
        ("a <= b and b <= c", [90, 80, 40], [40, 40, 40]),
        ("a / c <= 0.5", [90, 20, 30], [15, 20, 30]),
        ("a < 50 or b > 50", [90, 21, 31], [10, 20, 31]),
    ],
)
def test_an_edit_is_clipped_to_a_linear_rule(rule, candidate, expected):
    assert projected({"rules": [rule]}, [10, 20, 30], candidate) == expected


def test_an_edit_is_clipped_to_the_bounds_of_a_formula_and_to_rules_on_it():
    pays_off = {"features": {"b": {"formula": "old(b) - (a - old(a))"}}}
    assert projected(pays_off, [10, 20, 30], [90, 20, 30]) == [30, 0, 30]
    assert projected(pays_off | {"rules": ["b >= 5"]}, [10, 20, 30], [90, 20, 30]) == [25, 5, 30]


def test_a_limit_is_reached_although_floats_fall_short_of_it():
    declared = {"features": {"*": {"max_change": 0.1, "step": 0.01}}}
    assert projected(declared, [0.7, 0.3, 0.5], [1, 0, 0.55], GRID / 100) == [0.8, 0.2, 0.55]


def test_a_formula_goes_blank_and_comes_back_with_its_input():
    table = GRID.assign(a=GRID["a"].mask(GRID.index < 20), c=lambda own: own["a"] + own["b"])
    declared = {"features": {"c": {"formula": "a + b"}}}
    assert projected(declared, [np.nan, 20, np.nan], [5, 20, np.nan], table) == [5, 20, 25]
    assert np.isnan(projected(declared, [5, 20, 25], [np.nan, 20, 25], table)).tolist() == [1, 0, 1]
    declared["features"]["c"]["blank"] = False
    assert projected(declared, [5, 20, 25], [np.nan, 20, 25], table) == [5, 20, 25]


def only_a_blank_helps(blanked=True):
    """A table whose class is 1 exactly where `a` is blank, or exactly where it is not."""
    table = GRID.assign(a=GRID["a"].mask(GRID.index % 3 == 0))
    labels = (table["a"].isna() == blanked).astype(int)
    return (
        LGBMClassifier(n_estimators=5, learning_rate=1, verbose=-1).fit(table, labels),
        table,
        labels,
    )


@pytest.mark.parametrize("blanked", [True, False])
@pytest.mark.parametrize("norm", ["l0", "l2", "linf"])
def test_blanking_and_filling_are_on_where_the_reference_has_blanks(blanked, norm):
    model, table, labels = only_a_blank_helps(blanked)
    rows = table[labels == 0][:5].astype({"a": int if blanked else float})
    arguments = model, rows, [0] * 5, (table, labels)
    result = tabprobe.evaluate(*arguments, norm=norm, budget=200, detectors=["shap", "iforest"])
    assert result.model.traits.trees
    assert result.rows[["l0", norm]].eq(1).all(axis=None)
    assert model.predict(result.adversarial).all()
    barred = tabprobe.evaluate(*arguments, {"features": {"a": {"blank": False}}}, detectors=[])
    assert not barred.rows["success"].any()


@pytest.mark.parametrize("blanked", [True, False])
def test_a_proof_that_overlooks_blanks_is_refuted(blanked):
    @dataclass(frozen=True, kw_only=True)
    class Boasts(Attack):
        def search(self, oracle):
            return {"certificate": Certificate(np.inf, True)}

    model, table, labels = only_a_blank_helps(blanked)
    rows = table[labels == 0][:3]
    result = tabprobe.evaluate(model, rows, [0] * 3, (table, labels), attack=Boasts(), detectors=[])
    assert result.metrics["refuted_proofs"] == 3
    assert result.rows["success"].all()


@pytest.mark.parametrize("kind", ["lgb", "xgb", "rf"])
def test_the_engine_scores_a_batch_in_which_only_some_rows_are_blank(kind):
    @dataclass(frozen=True, kw_only=True)
    class Mixes(Attack):
        seen: Any

        def search(self, oracle):
            oracle.batch(100)[:] = oracle.donors[:100].T
            oracle.batch(100)[:4, 1::3] = [[np.nan], [-np.nan], [np.nan], [np.nan]]
            oracle.submit(100)
            self.seen.append((oracle.batch(100).T.copy(), oracle.fooled[:100].copy()))

    model, seen, schema = mixed_model(kind), [], {"features": {"[ida]*": {"blank": True}}}
    own = model.predict(FRAME[:1])
    labels = pd.Series(model.predict(FRAME), FRAME.index)
    result = tabprobe.evaluate(
        model, FRAME[:1], own, (FRAME, labels), schema, Mixes(seen=seen), detectors=[]
    )
    ((rows, fooled),) = seen
    assert result.model.traits.trees
    assert np.isnan(rows[:, :4]).any(axis=0).all()
    assert (fooled == (model.predict(result.schema.decode(rows)) != own)).all()


def test_no_blank_is_sent_to_a_model_that_cannot_take_one():
    _, gappy, _ = only_a_blank_helps()
    labels = (GRID["b"] > 50).astype(int)
    model = LogisticRegression().fit(GRID, labels)
    arguments = lambda rows: model.predict(rows), GRID[:5], labels[:5]
    result = tabprobe.evaluate(*arguments, (gappy, labels), budget=200, detectors=[])
    assert result.rows["success"].all()
    assert any("fails on a blank in a" in note for note in result.notes)
    with pytest.raises(InputError, match="column 'c' has `blank: true`, but"):
        tabprobe.evaluate(*arguments, (GRID, labels), {"features": {"c": {"blank": True}}})


@pytest.mark.parametrize("dtype", ["int8", "bool", "Int64", "category"])
@pytest.mark.parametrize("kind", [None, "categorical"])
def test_a_column_of_any_dtype_can_be_blanked(dtype, kind):
    table = GRID.assign(a=(GRID["a"] % 2).astype(dtype))
    labels = (table["b"] > 90).astype(int)
    schema = {
        "features": {"*": {"mutable": False}, "a": {"mutable": True, "blank": True, "type": kind}}
    }

    def run(model):
        rows = table[labels == 0][:4]
        return tabprobe.evaluate(
            model, rows, [0] * 4, (table, labels), schema, budget=30, detectors=[]
        )

    assert run(lambda rows: rows["a"].isna().astype(int)).adversarial["a"].isna().all()
    unmoved = run(lambda rows: np.zeros(len(rows), int))
    pd.testing.assert_frame_equal(unmoved.adversarial, table[labels == 0][:4])


def test_the_cheapest_evasion_is_found_and_free_columns_move_no_more_than_they_must():
    labels = (GRID["a"] + GRID["b"] > 150).astype(int)
    rows = pd.DataFrame({"a": [20, 70], "b": [20, 30], "c": [5, 5]})
    prices = {"a": {"price": 3}, "b": {"max_change": 60}}

    def run(features):
        return tabprobe.evaluate(
            lambda own: (own["a"] + own["b"] > 150).astype(int),
            *(rows, [0, 0], (GRID, labels), {"features": features}),
            norm="cost",
            budget=1_000,
            detectors=[],
        )

    result = run(prices)
    assert result.adversarial.to_numpy().tolist() == [[71, 80, 5], [70, 81, 5]]
    assert result.rows["cost"].tolist() == [153, 0]
    assert any("b, c cost no money" in note for note in result.notes)
    with pytest.raises(InputError, match="norm=cost needs a `price` or a `fee`"):
        run({})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("max_edits: 1.5", "`max_edits` .* must be a whole number"),
        ("features: {age: {max_change: [-3, 3]}}", "`max_change` of schema column 'age'"),
        ("features: {age: {max_change: 3 years}}", "`max_change` of schema column 'age'"),
        ("features: {job: {max_change: 1}}", "categorical, so it takes no `max_change`"),
        ("features: {grade: {max_change: 10%}}", "counts levels"),
        ("features: {age: {price: -1}}", "`price` of schema column 'age'"),
        ("features: {job: {price: [1, 2]}}", "takes one `price`"),
        ("features: {job: {transitions: {clerk: smith}}}", "lists of levels"),
        ("features: {job: {transitions: {clerk: [smiht]}}}", "smiht"),
        ("features: {age: {type: integer, transitions: {30: [31]}}}", "takes no `transitions`"),
        ("features: {job: {levels: [clerk], transitions: {clerk: [smith]}}}", "cannot choose"),
        ("{features: {plan_a: {blank: true}}, one_hot: [[plan_a, plan_b, plan_c]]}", "cannot have"),
        ("rules: ['old(age + 1) > 0']", "other than old"),
        ("rules: ['age >= old(aeg)']", "aeg"),
    ],
)
def test_a_mistake_is_refused_with_its_line(text, message, tmp_path):
    (path := tmp_path / "schema.yaml").write_text(text)
    with pytest.raises(InputError, match=f"line 1: .*{message}"):
        infer_schema(FRAME, path)


def test_every_key_survives_a_file_and_storage(tmp_path):
    (path := tmp_path / "schema.yaml").write_text(yaml.safe_dump(LIMITS, sort_keys=False))
    save_plain(infer_schema(FRAME, path), tmp_path / "schema.npz")
    assert load_plain(tmp_path / "schema.npz") == infer_schema(FRAME, LIMITS)


def test_the_draft_shows_blanks_and_names_every_key(tmp_path):
    draft = draft_schema(FRAME)
    (path := tmp_path / "schema.yaml").write_text(draft)
    features = yaml.safe_load(draft)["features"]
    assert [name for name, own in features.items() if own.get("blank")] == ["score", "job"]
    assert (infer_schema(FRAME, path).may_blank == infer_schema(FRAME).may_blank).all()
    for key in ("max_change", "transitions", "price", "fee", "currency", "max_edits", "old("):
        assert key in draft
