"""Every name that a release documented, or wrote into users' files, must keep working."""

import inspect
from annotationlib import Format
from dataclasses import fields
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe.base.plain import CLASSES, with_present_names
from tabprobe.base.struct import Struct
from tabprobe.oracle.oracle import Oracle

NAMES = yaml.safe_load(Path(__file__).with_name("released").joinpath("names.yaml").read_bytes())
ORACLE_MEMBERS = (
    *("ask", "asked", "price", "batch", "submit", "capacity", "fooled", "sizes", "left", "best"),
    *("distance", "donors", "region", "random", "below", "shuffle", "scores", "margins"),
)
RESULT_TABLES = (
    *("adversarial", "rows", "directions", "detection", "robustness", "convergence", "features"),
    "at_epsilon",
)


@pytest.mark.parametrize(("name", "parameters"), NAMES["importable"].items())
def test_released_name_resolves_with_its_parameters_in_order(name, parameters):
    target = resolve_name(name)
    assert callable(target)
    if parameters:
        signature = inspect.signature(target, annotation_format=Format.FORWARDREF)
        assert list(signature.parameters)[: len(parameters)] == parameters


@pytest.mark.parametrize(("name", "saved_fields"), NAMES["saved_fields"].items())
def test_saved_class_accepts_its_saved_fields(name, saved_fields):
    cls = resolve_name(f"tabprobe.{CLASSES[name]}:{name}")
    if not saved_fields:
        assert callable(cls.from_plain)
        return
    field_names = cls.fields if issubclass(cls, Struct) else [field.name for field in fields(cls)]
    assert with_present_names(dict.fromkeys(saved_fields)).keys() <= set(field_names)


def test_oracle_has_documented_members():
    assert set(ORACLE_MEMBERS) <= set(vars(Oracle))


def test_result_has_documented_attributes():
    frame = pd.DataFrame({"x": np.arange(200) % 50})
    labels = (frame["x"] >= 25).astype(int)
    model = DecisionTreeClassifier().fit(frame, labels)
    result = tabprobe.evaluate(
        model, frame[:50], labels[:50], (frame, labels), detectors=["iforest"], epsilon=0.1
    )
    for name in RESULT_TABLES:
        assert len(getattr(result, name)), name
    for name in ("verified", "edits", "columns"):
        assert len(getattr(result.weak_spots, name)), name
    # 0.1 of the range is 4.9, so four rows on each side of the threshold are evaded.
    assert result.robust_accuracy(0.1, certified=True) == pytest.approx(42 / 50)
    low, high = result.robust_accuracy_interval(0.1)
    assert low < 42 / 50 < high
    assert result.size == 0.1
    assert result.metrics["attacked_rows"] == 50
    assert "0.1" in result.verdict
    assert {check.state for check in result.checks} <= {"passed", "failed", "skipped"}
    assert all(isinstance(text, str) for text in [*result.warnings, *result.notes])
    assert result.baseline is None
    assert result.hardening is None
