"""A schema file means what its writer meant, or is refused with its line."""

import json
import time

import numpy as np
import pandas as pd
import pytest

from tabprobe import InputError
from tabprobe.schema.draft import draft_schema
from tabprobe.schema.inference import infer_schema

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "amount": RANDOM.integers(0, 1000, 300),
        "rate": RANDOM.random(300).round(2),
        "insured": RANDOM.choice(["yes", "no", "unknown"], 300),
        "zip": RANDOM.choice(["01001", "02139", "10001"], 300),
        "band": RANDOM.choice(["1.50", "10", "12:30"], 300),
        "code": RANDOM.choice([10, 20, 30], 300),
        " term": RANDOM.choice([" 36 months", " 60 months"], 300),
        "mood😀": RANDOM.random(300),
    }
)


@pytest.fixture
def read(tmp_path):
    def schema(text):
        (tmp_path / "s.yaml").write_text(text, "utf-8")
        return infer_schema(FRAME, tmp_path / "s.yaml")

    return schema


@pytest.mark.parametrize(
    ("entry", "attribute", "value"),
    [
        ("amount: {max: 1e6}", "high", 1_000_000),
        ("amount: {max: 1_500}", "high", 1_500),
        ("amount: {min: 010}", "low", 10),
        ("amount: {mutable: no}", "mutable", False),
        ("amount: {<<: {cost: 2, max: 5}, cost: 3}", "cost", 3),
        ("amount: {step: 2.5}", "step", 5),
        (
            "insured: {type: ordinal, levels: [unknown, no, yes]}",
            "levels",
            ("unknown", "no", "yes"),
        ),
        ("zip: {levels: [10001, 01001, 02139]}", "levels", ("10001", "01001", "02139")),
        ("band: {levels: [12:30, 10, 1.50]}", "levels", ("12:30", "10", "1.50")),
        ("code: {levels: ['30', 20.0, 10, 40]}", "levels", (30, 20, 10, 40)),
        ("term: {levels: [60 months, 36 months]}", "levels", (" 60 months", " 36 months")),
    ],
)
def test_values_are_read_as_written(read, entry, attribute, value):
    schema = read(f"features:\n  {entry}\n")
    assert getattr(schema.features[schema.position(entry.split(":")[0])], attribute) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("  amount: {min: 0, max: 1,000}", "line 3: '000' has no value"),
        ("  amount: {mutable:false}", "line 3: 'mutable:false' has no value"),
        ("  amount: {direction up, cost=5}", "line 3: 'direction up' has no value"),
        ("  amount:\n    max: 1,000", "line 4: `max` .* must be a number"),
        ("  amount:\n    mutable:", "line 4: 'mutable' has no value"),
        ("  amount: {max: true}", "line 3: `max` .* must be a number"),
        ("  amount: {type: integer, levels: [1, 2]}", "line 3: .* takes no `levels`"),
        ("  insured: {levels: [yes, no, null]}", "line 3: `levels` .* without null"),
        ("  insured: {levels: [yes, no, unknwon]}", "line 3: .* did you mean 'unknown'"),
        ("  code: {levels: [10, twenty]}", "line 3: .* 'twenty' is no level"),
        ("  rate: {direction: up}", "line 3: 'rate' is given twice; see s.yaml, line 2"),
        ("  amuont: {}", "line 3: .* did you mean 'amount'"),
        ("rules: [rate < 2]\nrules: [rate < 3]", "line 4: 'rules' is given twice"),
        ("rules:\n  - rate < 2\n  - rtae < 2", "line 5: .* did you mean 'rate'"),
        ("one_hot:\n  - [rate, amount]", "line 4: .* must be 0 or 1"),
        ("  amount: {formula: rate +}", "line 3: formula"),
        ("  amount: {max: 5", "line 3"),
    ],
)
def test_mistakes_name_their_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(f"features:\n  rate: {{max: 1}}\n{text}\n")


def test_a_formula_follows_although_a_pattern_froze_everything(read):
    schema = read("features:\n  '*': {mutable: false}\n  rate: {formula: amount / 1000}")
    assert [feature.name for feature in schema.features if feature.mutable] == ["rate"]


def test_a_draft_reads_back_as_the_inferred_schema(read):
    drafted, inferred = read(draft_schema(FRAME)), infer_schema(FRAME)
    for attribute in ("type", "low", "high", "step", "span", "levels"):
        pairs = zip(drafted.features, inferred.features, strict=True)
        assert all(getattr(a, attribute) == getattr(b, attribute) for a, b in pairs)
    assert '"rate": {type: numeric, min: 0.0, max: 1.0, step: 0.01}' in draft_schema(FRAME)


ALIASES = "".join(f"  - &a{i} [{','.join([f'*a{i - 1}'] * 10)}]\n" for i in range(1, 10))


@pytest.mark.parametrize(
    "text",
    [
        f"rules:\n  - &a0 [x,x,x,x,x,x,x,x,x,x]\n{ALIASES}",
        "rules: &self [*self]",
        json.dumps({"rules": ["(0<" * 22 + "rate" + "<2)" * 22]}),
        json.dumps({"rules": ["-" * 2_000 + "rate < 2"]}),
        json.dumps({"rules": ["rate*" * 900 + "1 < 2"]}),
    ],
    ids=["aliases", "cycle", "chains", "signs", "product"],
)
def test_what_grows_without_bound_is_refused_at_once(read, text):
    started = time.process_time()
    with pytest.raises(InputError, match=r"line \d+: .*(limit of|deeper than)"):
        read(text)
    assert time.process_time() - started < 10


def test_long_lists_and_sums_are_rules_like_any_other():
    rules = [f"amount in [{','.join(map(str, range(0, 2000, 2)))}]", "rate+" * 900 + "0 < 450.5"]
    schema = infer_schema(FRAME, {"rules": rules})
    even, small = (rule.evaluate(schema.encode(FRAME)) > 0 for rule in schema.rules.values())
    np.testing.assert_array_equal(even, FRAME["amount"] % 2 == 0)
    np.testing.assert_array_equal(small, FRAME["rate"] <= 0.5)


@pytest.mark.parametrize("rule", ["a != 5", "a not in [5]", "job != 'y'", "job not in ['y']"])
def test_every_comparison_with_a_missing_cell_is_false(rule):
    frame = pd.DataFrame({"a": [1.0, 5, np.nan], "job": ["x", "y", None]})
    schema = infer_schema(frame, {"rules": [rule]})
    assert schema.rules[rule].evaluate(schema.encode(frame)).tolist() == [1, 0, 0]
