from dataclasses import dataclass

import pytest

import tabprobe
from tabprobe.attacks.base import Attack, as_attack
from tabprobe.base.presets import names, preset
from tabprobe.contract.attacks import CHECKS, Subject, finds_a_single_bit

VARIANTS = {
    "whittle-scores": {"name": "whittle", "scores": True},
    "transfer-whittle": {"name": "transfer", "method": "whittle", "committee": {"lgb": {}}},
    "transfer-random": {"name": "transfer", "selector": "random"},
    "rambo-signopt": {"name": "rambo", "first": "signopt"},
}


@pytest.mark.parametrize("check", CHECKS, ids=lambda check: check.__name__)
@pytest.mark.parametrize("attack", [*names("attack"), *VARIANTS])
def test_attack(attack, check):
    check(Subject(as_attack(VARIANTS.get(attack, attack))))


@pytest.mark.parametrize("detector", ["ae", "iforest", "shap", "ocscore", "pooled"])
def test_detector(detector):
    tabprobe.check_detector(detector)


def test_an_attack_that_does_nothing_fails_the_contract():
    @dataclass(frozen=True, kw_only=True)
    class Idle(Attack):
        def search(self, oracle):
            oracle.ask(oracle.region.origin)

    with pytest.raises(AssertionError, match="rarely succeeds"):
        tabprobe.check_attack(Idle())


def test_a_check_that_does_not_apply_is_reported_as_skipped(monkeypatch, caplog):
    caplog.set_level("WARNING")
    monkeypatch.setattr("tabprobe.contract.attacks.CHECKS", [finds_a_single_bit])
    assert tabprobe.check_attack("whittle") == {}
    assert list(tabprobe.check_attack("transfer")) == ["finds_a_single_bit"]
    assert "Skipped finds_a_single_bit" in caplog.text


@pytest.mark.parametrize("name", ["rambo", "auto", "exact", "transfer"])
def test_a_built_attack_reads_no_preset(name, monkeypatch):
    def refuse(group, name):
        raise AssertionError(f"{group}/{name} was read")

    attack, plan = as_attack(name), type(as_attack(name)).plan

    def plan_without_presets(self, problem):
        preset.cache_clear()
        with monkeypatch.context() as patch:
            patch.setattr("tabprobe.base.presets.config_file", refuse)
            return plan(self, problem)

    monkeypatch.setattr(type(attack), "plan", plan_without_presets)
    assert Subject(attack).on_mixed(budget=100).rows["queries"].any()
