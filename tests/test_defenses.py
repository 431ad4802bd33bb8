import numpy as np
import pandas as pd
import pytest

import tabprobe
from tabprobe import InputError
from tabprobe.base.presets import names
from tabprobe.contract.tables import SCHEMA, assert_valid, mixed_model, mixed_table
from tabprobe.models.model import Traits

FRAME, LABELS = mixed_table()
SMALL = {"adv_training": {"rounds": 2, "rows_per_round": 200, "queries": 100, "pgd_steps": 2}}


@pytest.fixture(autouse=True)
def short_searches(monkeypatch):
    """Every run that retrains also measures a radius and compares the two models."""
    monkeypatch.setattr("tabprobe.defenses.radius.ROWS", 10)
    monkeypatch.setattr("tabprobe.defenses.radius.QUERIES", 100)
    monkeypatch.setattr("tabprobe.results.before_and_after.MIN_QUERIES", 1)


def run(kind, defense, attack="whittle", rows=8, **options):
    defense = (
        tabprobe.make("defense", defense, **SMALL.get(defense, {}))
        if isinstance(defense, str)
        else defense
    )
    defaults = {"detectors": ["iforest"], "budget": 300, "defense": defense}
    return tabprobe.evaluate(
        mixed_model(kind),
        FRAME[:rows],
        LABELS[:rows],
        (FRAME, LABELS),
        SCHEMA,
        attack,
        **defaults | options,
    )


@pytest.mark.parametrize("defense", ["adv_training", "distillation", "region", "reject"])
@pytest.mark.parametrize("kind", ["lgb", pytest.param("mlp", marks=pytest.mark.slow)])
def test_every_attack_runs_or_is_refused(kind, defense, tmp_path, monkeypatch):
    from tabprobe.base.store import Store

    if defense == "distillation":  # The comparison is the same as after adv_training.
        monkeypatch.setattr("tabprobe.hardening.Retraining.judged", lambda _, result, *rest: result)

    traits, store = Traits(trees=kind == "lgb", network=kind == "mlp"), Store(tmp_path)
    for attack in names("attack"):
        unfit = (
            (defense == "distillation" and traits.trees)
            or (attack in ("cw", "capgd") and traits.trees)
            or (attack == "exact" and (traits.network or defense in ("region", "reject")))
        )
        if unfit:
            with pytest.raises(InputError, match="needs"):
                run(kind, defense, attack)
            continue
        result = run(kind, defense, attack, store=store)
        assert result.rows["success"].any() or attack == "transfer"
        for name in result.adversarial.index:
            assert_valid(result.adversarial.loc[[name]], FRAME.loc[name], FRAME)


@pytest.mark.parametrize(("kind", "attack"), [("lgb", "exact"), ("mlp", "cw")])
def test_adversarial_training_moves_the_boundary_away(kind, attack):
    frame, labels = mixed_table(1_500)
    # A narrow column that gives the label away: accurate, and cheap to edit.
    leak = np.where(labels == "good", 0.02, -0.02) + np.random.default_rng(0).normal(
        0, 0.005, len(frame)
    )
    frame, schema = frame.assign(leak=leak), {"features": {"leak": {"min": -1, "max": 1}}}
    from tabprobe.contract.tables import fit

    model = fit(kind, frame[100:], labels[100:])
    distances = [
        tabprobe.evaluate(
            model,
            frame[:30],
            labels[:30],
            (frame[100:], labels[100:]),
            schema,
            attack,
            detectors=[],
            defense=defense,
        ).metrics["distance_median"]
        for defense in (
            "none",
            tabprobe.make(
                "defense", "adv_training", radius=0.1, rounds=4, queries=100, pgd_steps=3
            ),
        )
    ]
    assert distances[1] > 2 * distances[0]


def test_an_evasion_of_a_vote_is_no_lucky_draw():
    result = run(
        "lgb", tabprobe.make("defense", "region", samples=3, radius=0.1), rows=15, budget=1_500
    )
    evading = result.schema.encode(result.adversarial[result.rows["success"]])
    true = np.array(
        [result.model.position(label) for label in result.rows["label"][result.rows["success"]]]
    )
    fresh = [
        result.model.labels(evading, np.full(len(evading), 10**9 + draw)) != true
        for draw in range(400)
    ]
    assert len(evading) > 8
    assert np.mean(fresh, axis=0).min() > 0.5


def test_a_guard_is_evaded_unflagged_and_loads_again(tmp_path):
    result = run("lgb", "reject", rows=30, detectors=["csad", "ocscore"])
    result.model.save(tmp_path / "guard.npz", result.schema.encode(FRAME[:50]))
    guard = tabprobe.load_guard(tmp_path / "guard.npz", mixed_model("lgb"))
    scored = guard.score(result.adversarial[result.rows["success"]])
    assert len(scored) > 15
    assert not scored["refused"].any()
    assert (scored["label"] != LABELS[scored.index]).all()
    pd.testing.assert_frame_equal(guard.score(FRAME), result.model.score(FRAME))
    assert guard.score(FRAME.assign(income=1e4))["refused"].all()


def test_a_guard_needs_a_detector():
    with pytest.raises(InputError, match="needs a detector"):
        run("lgb", "reject", detectors=[])
