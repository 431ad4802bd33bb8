"""A resumed run keeps its gate and its nested settings, and may be judged at another distance."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe.app.compose import settings_for
from tabprobe.app.gate import Gate
from tabprobe.app.resuming import with_saved_settings
from tabprobe.attacks.base import as_attack
from tabprobe.attacks.bounded.base import Bounded

X = pd.DataFrame({"x": np.arange(101)})
Y = X["x"] > 50
MODEL = DecisionTreeClassifier().fit(X, Y)
MIN_DISTANCES = np.where(Y, X["x"] - 50, 51 - X["x"]) / 100
GATE = "gate={distance:0.4,min_robust_accuracy:0.9}"


@pytest.fixture
def resume_settings(tmp_path):
    """Return the settings of `resume=DIRECTORY`, given the saved and the typed overrides."""

    def compose(saved, typed=(), config=None):
        (directory := tmp_path / ".hydra").mkdir(exist_ok=True)
        (directory / "overrides.yaml").write_text(yaml.safe_dump(saved))
        if config:
            (directory / "config.yaml").write_text(yaml.safe_dump(config))
        return settings_for(*with_saved_settings([f"resume={tmp_path}", *typed], False))

    return compose


@pytest.mark.parametrize(
    ("saved", "typed", "expected_distance"),
    [
        ([GATE], [], 0.4),
        ([f"++{GATE}"], [], 0.4),
        (["++gate.distance=0.4", "++gate.min_robust_accuracy=0.9"], [], 0.4),
        ([GATE], ["gate.distance=0.1"], 0.1),
        ([GATE], ["gate={distance:0.1}"], 0.1),
        (["gate.distance=${epsilon}", "gate.min_robust_accuracy=0.9"], ["gate={distance:1}"], 1),
    ],
)
def test_gate_is_kept_in_any_notation(resume_settings, saved, typed, expected_distance):
    assert Gate.of(resume_settings(saved, typed)) == Gate(expected_distance, 0.9)


def test_gate_from_config_file_is_kept(resume_settings):
    settings = resume_settings([], ["gate.distance=0.1"], config=settings_for(GATE))
    assert Gate.of(settings) == Gate(0.1, 0.9)


def test_new_gate_keeps_row_count(resume_settings, tmp_path):
    resume_settings([], config=(config := settings_for()))
    arguments = with_saved_settings([f"resume={tmp_path}", GATE], False)
    assert f"dataset.rows={config['rows']}" in arguments


def test_nested_settings_are_kept(resume_settings):
    saved = ["model=file", "model={path:m.json,bands:{low:0.2,high:1}}", "goal={above:500}"]
    saved += ["+attack.proof.time_limit=5", "epsilon=[0.1,0.2]"]
    settings = resume_settings(saved)
    expected = settings_for(*saved)
    for key in ("model", "goal", "attack", "epsilon"):
        assert settings[key] == expected[key]


@pytest.mark.parametrize(
    ("override", "expected_key"),
    [
        ("gate.distance=${oc.env:DISTANCE}", "gate.distance"),
        ("model={path:'module:function'}", "model.path"),
        ("model={allow_pickle:true}", "model.allow_pickle"),
        ("model.allow_insecure_http=true", "model.allow_insecure_http"),
        ("++attack={proof:{_target_:module.Attack}}", "attack.proof._target_"),
        ("dataset.steps=[{_target_:module.Step}]", "dataset.steps"),
    ],
)
def test_untrusted_setting_must_be_repeated(resume_settings, override, expected_key):
    with pytest.raises(tabprobe.InputError, match=f"repeat its {expected_key};"):
        resume_settings([override])


def run_audit(attack, checkpoint_directory):
    options = {"detectors": (), "n_jobs": 1, "budget": 300, "resume": checkpoint_directory}
    return tabprobe.evaluate(MODEL, X, Y, (X, Y), attack=attack, **options)


@pytest.mark.parametrize("name", ["default", "exact", "auto"])
def test_proven_rows_serve_new_gate_distance(name, tmp_path, monkeypatch):
    run_audit(as_attack(name), tmp_path)
    monkeypatch.setattr("tabprobe.runner.records.Record.of", lambda *_: pytest.fail("searched"))
    for distance in (0.1, 0.3):
        resumed = run_audit(as_attack(name).for_gate(distance), tmp_path)
        expected = np.mean(distance < MIN_DISTANCES)
        assert resumed.robust_accuracy(distance, certified=True) == pytest.approx(expected)


@dataclass(frozen=True, kw_only=True)
class ExhaustiveAttack(Bounded):
    """Tries every value of `x` within the radius."""

    def plan(self, problem):
        max_steps = round(100 * self.searches_within(problem))

        def search(oracle):
            for step in range(-max_steps, max_steps + 1):
                oracle.ask(oracle.region.origin + step)

        return search


def test_bounded_attack_searches_again_within_new_gate_distance(tmp_path):
    for distance in (0.1, 0.3, 0.3):
        result = run_audit(ExhaustiveAttack().for_gate(distance), tmp_path)
        assert result.robust_accuracy(distance) == pytest.approx(np.mean(distance < MIN_DISTANCES))


def test_search_that_ignores_gate_distance_is_not_repeated(tmp_path):
    def count_queries(distance):
        attack = as_attack("default").for_gate(distance)
        options = {"attack": attack, "detectors": (), "budget": 60, "resume": tmp_path}
        result = tabprobe.evaluate(lambda rows: rows["x"] > 50, X[::25], Y[::25], (X, Y), **options)
        return result.metrics["rows_sent/attack"]

    assert count_queries(0.1) == count_queries(0.3) > 0
