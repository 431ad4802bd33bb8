"""Settings of the wrong type or out of range are refused by name."""

import math
from dataclasses import dataclass, fields

import numpy as np
import pandas as pd
import pytest

import tabprobe
from tabprobe.attacks.base import Attack, as_attack
from tabprobe.base.presets import names, preset
from tabprobe.planning import default_budget

COMPONENTS = [
    *(("attack", name) for name in names("attack")),
    *(("defense", name) for name in names("defense")),
    *(("detector", name) for name in ("ae", "iforest", "ocscore", "shap")),
    ("dependents", "default"),
]


@dataclass(frozen=True, kw_only=True)
class UserAttack(Attack):
    budget: int = 5_000
    passes: int = 1


@pytest.mark.parametrize(("group", "name"), COMPONENTS)
def test_every_setting_refuses_invalid_values(group, name):
    settings = preset(group, name).get(name) or preset(group, name)
    for field in fields(tabprobe.make(group, name)):
        if field.name not in settings:
            continue
        wrong_type = 1 if isinstance(settings[field.name], bool) else True
        for value in ("1m", "false", -5, math.nan, [1], wrong_type):
            with pytest.raises(tabprobe.InputError, match=field.name):
                tabprobe.make(group, name, **{field.name: value})


@pytest.mark.parametrize(
    ("attack", "message"),
    [
        (
            {"name": "exact", "time_limit": -5},
            "`attack.time_limit` must be greater than or equal to 0, not -5",
        ),
        ({"name": "whittle", "scores": "false"}, "`attack.scores` must be .*boolean, not 'false'"),
        ({"name": "hsj", "steps": 2.5}, "`attack.steps` must be .*integer, not 2.5"),
        ({"name": "hsj", "start": "nerest"}, "did you mean 'nearest'"),
        ({"name": "default", "proof": {"name": "exact", "within": "1"}}, "`proof`.*within"),
        ({"name": "default", "otherwise": None}, "`otherwise` cannot be None"),
    ],
)
def test_error_gives_name_constraint_and_value(attack, message):
    with pytest.raises(tabprobe.InputError, match=message):
        as_attack(attack)


def test_numpy_scalars_and_whole_floats_are_converted():
    attack = tabprobe.make("attack", "hsj", steps=np.int32(3), budget=1e4, radius=np.float32(0.5))
    assert repr((attack.steps, attack.budget, attack.radius)) == "(3, 10000, 0.5)"
    assert (attack.numbers.steps, attack.numbers.radius) == (3, 0.5)
    assert tabprobe.make("attack", "exact", time_limit=math.inf).time_limit == math.inf


def test_user_attack_is_validated_by_its_annotations():
    with pytest.raises(tabprobe.InputError, match=r"attack\.passes"):
        UserAttack(passes="2")


def test_endpoint_caps_only_a_budget_that_the_user_did_not_set():
    endpoint = tabprobe.Endpoint("http://127.0.0.1")
    for name in ("whittle", "hsj", "default"):
        assert default_budget(endpoint, as_attack(name).for_gate(0.1)) == 1_000
        for budget in (10_000, preset("attack", name)["budget"]):
            attack = as_attack({"name": name, "budget": budget}).for_gate(0.1)
            assert default_budget(endpoint, attack) == budget
    assert default_budget(endpoint, UserAttack()) == 1_000
    assert default_budget(endpoint, UserAttack(budget=5_000)) == 5_000


@pytest.mark.parametrize(
    "name",
    [
        *("attack", "budget", "norm", "detectors", "seed", "n_jobs", "epsilon", "baseline"),
        *("bands", "goal", "defense", "threshold", "classes", "select", "learner", "store"),
        *("executor", "resume", "weak_spots", "schema"),
    ],
)
def test_evaluate_refuses_an_argument_of_the_wrong_type(name):
    rows = pd.DataFrame({"x": range(20)})
    options = {"detectors": [], "n_jobs": 1, name: 1j}
    with pytest.raises(tabprobe.InputError, match=name):
        tabprobe.evaluate(lambda frame: frame["x"] > 9, rows, **options)
