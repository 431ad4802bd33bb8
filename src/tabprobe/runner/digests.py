"""Digests of all that shapes a run's rows, under names that a refusal to resume can give."""

import re
from collections.abc import Container, Iterator, Mapping
from dataclasses import fields, is_dataclass

import numpy as np
import pandas as pd

from tabprobe.base.sources import named_code_digest
from tabprobe.base.store import fingerprint, software
from tabprobe.base.struct import Struct
from tabprobe.oracle.problem import Problem

# Users' checkpoints hold these names, and a checkpoint of another version is read by them.
SOFTWARE_KEY = "the version of tabprobe or of a library"
SEED_KEY = "the seed"
BUDGET_KEY = "the budget"
NORM_KEY = "the norm"
TEST_ROWS_KEY = "the test rows"
ATTACKED_ROWS_KEY = "the rows to attack"
MODEL_KEY = "the model"
# The settings through which an attack learns the gate's distance.
SET_BY_GATE = ("gate_distance", "within")


def of_settings(problem: Problem, others: Mapping[str, object]) -> dict[str, str]:
    """Of what the user gave.

    Args:
        problem: That of all test rows.
        others: Further objects by name, such as the attack.
    """
    return digests(
        {
            SEED_KEY: problem.seed,
            BUDGET_KEY: problem.budget,
            NORM_KEY: problem.norm,
            TEST_ROWS_KEY: problem.originals,
            "the reference rows": (problem.attacker_rows, problem.attacker_labels),
            SOFTWARE_KEY: software(),
            **others,
        }
    )


def of_consequences(problem: Problem) -> list[dict[str, str]]:
    """Of what also follows from those. Each is worth naming only if the earlier ones agree."""
    model = problem.model
    answers = model.classes, model.classifier.on_sample
    return [
        {"the schema": fingerprint(problem.schema)},
        digests({"the bands or the threshold": (model.cuts, model.classifier.threshold)}),
        digests({MODEL_KEY: (*model.identity, *answers)}),
        digests({"the labels or the goal": problem.criterion}),
        digests({"the dependent columns": problem.constraints}),
    ]


def digests(items: Mapping[str, object]) -> dict[str, str]:
    """By name, a digest that is the same in every process."""
    return {name: fingerprint(*_parts(item)) for name, item in items.items()}


def compute_ungated_digest(attack: object) -> str:
    """Return a digest of `attack` and its members, without the settings in SET_BY_GATE."""
    return fingerprint(*_parts(attack, SET_BY_GATE))


def _parts(item: object, excluded_fields: Container[str] = ()) -> Iterator[object]:
    kind = type(item)
    if isinstance(item, np.ndarray) and item.dtype.kind in "biuf":
        yield from (item.shape, item)
    elif isinstance(item, pd.DataFrame | pd.Series):
        yield item
    elif isinstance(item, Struct):
        yield from _parts(item.__getstate__())
    elif isinstance(item, Mapping):
        yield from _parts(list(item.items()), excluded_fields)
    elif isinstance(item, set | frozenset):
        yield sorted(map(repr, item))
    elif isinstance(item, list | tuple):
        yield len(item)
        yield from (part for own in item for part in _parts(own, excluded_fields))
    elif is_dataclass(item):
        yield kind.__qualname__, named_code_digest(f"{kind.__module__}.{kind.__name__}")
        names = (field.name for field in fields(item) if field.name not in excluded_fields)
        yield from _parts({name: getattr(item, name) for name in names}, excluded_fields)
    else:
        yield re.sub(r" at 0x\w+", "", repr(item))
