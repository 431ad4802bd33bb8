"""Seeded cases with a declared threat model in decimals, small enough to enumerate every edit."""

from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from itertools import product

import numpy as np
import pandas as pd
from decimal_brute_force import ThreatModel, is_violated, read_rows, split_clauses
from declared_models import (
    CATEGORY,
    MODEL_FORMATS,
    NUMERIC_ONLY_FORMATS,
    OBJECT_DTYPE_FORMATS,
    UserModel,
)

ROW_COUNT = 240
ATTACKED_ROW_COUNT = 3
VALUE_COUNT = 8
# The first value and the step of a decimal column.
DECIMAL_GRIDS = [
    "0 0.1",
    "0.3 0.1",
    "-0.4 0.1",
    "0.55 0.01",
    "1.05 0.05",
    "1000.1 0.1",
    "19.97 0.01",
]
LEVELS = {"text": ["clerk", "nurse", "pilot"], "codes": [10, 20, 70]}
RULE_TEMPLATES = [
    "x <= old(x) + {x_shift}",
    "x - old(x) < {x_shift} and old(y) - y < {y_shift}",
    "x + y <= {sum}",
    "x + y < {sum}",
    "x + y > {sum}",
    "x - y >= {difference}",
    "x + y != {sum}",
    "x + y == old(x) + old(y)",
    "x == {x} or y <= {y}",
    "not (x > {x} and visits > 1)",
    "3 * x + 0.1 * visits <= 3 * {x} + 0.2",
    "x / 0.1 < {x} * 10 or visits == 0",
    "x * y <= {x} * {y}",
]
FORMULA_RULE_TEMPLATES = ["total <= {sum}", "total - old(total) < {x_shift}"]
CATEGORY_RULE_TEMPLATES = ["job != 'pilot' or x >= {x}"]


@dataclass
class DeclaredCase:
    """One audit, with all that brute force needs.

    Args:
        model_format: A key of MODEL_FORMATS.
        model: The fitted model.
        rows: The rows to attack.
        reference: The reference rows.
        threat_model: The declaration, in exact fractions.
        candidates: Every combination of the columns' values, as exact rows.
        candidate_labels: The label that the user's model gives each of those.
    """

    model_format: str
    model: UserModel
    rows: pd.DataFrame
    reference: pd.DataFrame
    threat_model: ThreatModel
    candidates: list[dict]
    candidate_labels: np.ndarray


def build_declared_case(seed, directory, choices):
    """The case for `seed`. Model files go to `directory`, and each random choice to `choices`."""
    rng = np.random.default_rng(seed)

    def choose(options):
        choices.append(choice := list(options)[rng.integers(len(options))])
        return choice

    formats = [*MODEL_FORMATS, "pipeline", "booster"]
    choices.append(model_format := formats[seed % len(formats)])
    values = {name: _list_decimals(choose(DECIMAL_GRIDS)) for name in ("x", "y")}
    values["visits"] = [0, 1, 2, 3]
    if model_format not in NUMERIC_ONLY_FORMATS:
        values[CATEGORY] = LEVELS[choose(LEVELS)]
    has_formula = choose(["no formula", "no formula", "formula"]) == "formula"
    if model_format == "array":  # An array of mixed columns would widen float32.
        dtype = choose(["float64", "object"])
    else:
        dtype = choose(["float64", "float32", *["object"] * (model_format in OBJECT_DTYPE_FORMATS)])
    candidates = _list_candidates(values, has_formula)
    table = _build_frame(candidates, dtype)
    has_blanks = choose(["no blanks", "blanks"]) == "blanks"
    training = (table if has_blanks else table.dropna()).sample(
        ROW_COUNT, replace=True, random_state=rng
    )
    training = training.reset_index(drop=True)
    model = MODEL_FORMATS[model_format](training, _draw_labels(training, rng), choose, directory)
    reference = _select_reference(training, model, choose)
    exact_reference = read_rows(reference, [CATEGORY])
    norm = choose(["l0", "l1", "l2", "linf", "cost"])
    declaration = _draw_declaration(values, has_formula, norm, rng)
    if CATEGORY in values and model_format in ("category_encoders", "feature_engine"):
        declaration["features"][CATEGORY]["type"] = "categorical"
    for name in ("x", "y", "visits"):  # A constant's inferred scale comes from the model's splits.
        if reference[name].nunique() == 1 and "min" not in declaration["features"][name]:
            declaration["features"][name]["scale"] = 1
    declaration["rules"] = _draw_rules(values, has_formula, exact_reference, rng)
    choices.append(declaration)
    return DeclaredCase(
        model_format,
        model,
        reference.drop_duplicates().head(ATTACKED_ROW_COUNT),
        reference,
        ThreatModel(declaration, exact_reference, [CATEGORY], norm),
        candidates,
        np.ravel(model.predict(table)),
    )


def _list_decimals(grid):
    start, step = map(Fraction, grid.split())
    return [start + index * step for index in range(VALUE_COUNT)]


def _list_candidates(values, has_formula):
    combinations = product(*(values | {"x": [*values["x"], None]}).values())
    rows = [dict(zip(values, combination, strict=True)) for combination in combinations]
    for row in rows if has_formula else ():
        row["total"] = None if row["x"] is None else row["x"] + row["y"]
    return rows


def _build_frame(rows, dtype):
    frame = pd.DataFrame(rows)
    decimal_columns = frame.columns.intersection(["x", "y", "total"])
    frame = frame.astype(dict.fromkeys(decimal_columns, float))
    return frame.astype(dict.fromkeys(frame if dtype == "object" else decimal_columns, dtype))


def _draw_labels(frame, rng):
    """Each column adds a trend and a random effect per value."""
    scores = rng.normal(0, 0.2, len(frame))
    for name in frame:
        codes, distinct = pd.factorize(frame[name], sort=True)
        effects = rng.normal(0, 0.4, len(distinct) + 1)
        scores += effects[codes] + 2 * rng.normal() * codes / len(distinct)
    return pd.Series(scores > np.median(scores)).astype(int)


def _select_reference(training, model, choose):
    reference_type = choose(["all rows", "all rows", "one class", "constant column"])
    if reference_type == "one class":
        labels = np.ravel(model.predict(training))
        return training[labels == labels[0]]
    if reference_type == "constant column":
        name = choose(training.columns.intersection(["y", "visits", CATEGORY]))
        return training[training[name] == training[name].mode()[0]]
    return training


def _draw_item(options, rng):
    return options[rng.integers(len(options))]


def _draw_settings(options, rng):
    return {key: _draw_item(values, rng) for key, values in options.items() if rng.random() < 0.25}


def _draw_declaration(values, has_formula, norm, rng):
    features = {}
    for name in ("x", "y", "visits"):
        step = values[name][1] - values[name][0]
        options = {
            "direction": ["up", "down"],
            "max_change": [float(step), float(3 * step), "25%"],
            "cost": [0.3, 2],
            "fee": [0.1, 0.7],
        }
        features[name] = _draw_settings(
            options | ({"blank": [True, False]} if name == "x" else {}), rng
        )
        if rng.random() < 0.1:
            features[name]["mutable"] = False
        if has_formula or rng.random() < 0.6:
            features[name] |= {
                "min": float(values[name][rng.integers(2)]),
                "max": float(values[name][-1 - rng.integers(2)]),
                "step": float(step * _draw_item([1, 1, 1, 2], rng)),
            }
    if CATEGORY in values:
        features[CATEGORY] = _draw_settings({"levels": [values[CATEGORY]], "cost": [0.3]}, rng)
    for settings in features.values() if norm == "cost" else ():
        settings["price"] = _draw_item([0.1, 1, 3], rng)
    if norm == "cost":
        features["y"].pop("mutable", None)
    if has_formula:
        low = values["x"][0] + values["y"][0]
        high = values["x"][-1] + values["y"][-1 - rng.integers(4)]
        features["total"] = {
            "formula": "x + y",
            "min": float(low),
            "max": float(high),
            "step": 0.01,
        }
    return {"features": features} | _draw_settings({"max_edits": [1, 2]}, rng)


def _draw_rules(values, has_formula, reference, rng):
    """Rules whose limits lie exactly on reachable values, and that some reference row meets."""
    templates = RULE_TEMPLATES + FORMULA_RULE_TEMPLATES * has_formula
    templates += CATEGORY_RULE_TEMPLATES * (values.get(CATEGORY) == LEVELS["text"])
    rules = []
    for _ in range(rng.integers(3)):
        x, y = (_draw_item(values[name][2:], rng) for name in ("x", "y"))
        constants = {"x": x, "y": y, "sum": x + y, "difference": x - y}
        constants |= {"x_shift": x - values["x"][1], "y_shift": y - values["y"][1]}
        decimals = {key: Decimal(c.numerator) / c.denominator for key, c in constants.items()}
        rule = _draw_item(templates, rng).format(**decimals)
        clauses = [clause for text in (*rules, rule) for clause in split_clauses(text)]
        if any(not any(is_violated(clause, row, row) for clause in clauses) for row in reference):
            rules.append(rule)
    return rules
