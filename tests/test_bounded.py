"""The attacks that search within `epsilon`, against a plane's known distance and brute force."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
import torch

import tabprobe
from tabprobe.app.compose import settings_for
from tabprobe.app.workspace import Workspace
from tabprobe.attacks.base import as_attack
from tabprobe.contract.attacks import Subject
from tabprobe.contract.tables import SCHEMA, assert_valid, mixed_model, mixed_table

WEIGHTS = np.array([3.0, -2.0, 1.0, 0.5, -1.5])
FRAME = pd.DataFrame(np.random.default_rng(0).uniform(0.3, 0.7, (200, 5))).add_prefix("x")
UNIT = {"features": {"*": {"min": 0, "max": 1}}}


def plane(weights, bias):
    layer = torch.nn.Linear(len(weights), 1)
    layer.weight.data[:], layer.bias.data[:] = torch.tensor(weights), bias
    return layer


def run(attack, rows=30, **options):
    options = {"detectors": [], "n_jobs": 1, "budget": 3_000} | options
    return tabprobe.evaluate(
        plane(WEIGHTS, -0.5), FRAME[:rows], None, FRAME, UNIT, attack, **options
    )


@pytest.mark.parametrize("norm", ["l2", "linf"])
@pytest.mark.parametrize("attack", ["capgd", "moeva", "caa"])
def test_robust_accuracy_is_right_at_every_size(attack, norm):
    sizes = [0.02, 0.05, 0.08]
    result = run(attack, norm=norm, epsilon=sizes)
    dual = np.linalg.norm(WEIGHTS, 2 if norm == "l2" else 1)
    least = np.abs(FRAME[:30] @ WEIGHTS - 0.5).to_numpy() / dual
    assert 0 < (least > sizes[-1]).sum() < (least > sizes[0]).sum() < 30
    for size, found in zip(sizes, result.at_epsilon["robust_accuracy"], strict=True):
        assert (least > size).mean() - 1e-9 <= found <= (least > 0.97 * size).mean() + 1e-9
    assert result.rows[norm].max() <= sizes[-1] + 1e-9
    assert np.isnan(result.accuracy.at(0.09))


def test_the_size_is_a_half_unless_the_run_or_a_gate_gives_one():
    assert run("capgd", 2).epsilon == (0.5,)
    assert run(as_attack("caa").for_gate(0.01), 2, budget=50).searched_within == 0.01
    assert not run("caa", 2, epsilon=0).rows["success"].any()


@pytest.mark.parametrize(
    ("attack", "key", "value"),
    [("capgd", "starts", 0), ("moeva", "population", 0), ("moeva", "mutations", np.inf)],
)
def test_a_setting_out_of_range_is_refused(attack, key, value):
    with pytest.raises(tabprobe.InputError, match=f"attack.{key}"):
        as_attack({"name": attack, key: value})


def test_caa_agrees_with_brute_force_on_whole_numbers_under_a_rule():
    grid = pd.DataFrame(product(range(6), range(6), range(3), range(2))).add_prefix("n")
    grid = grid[grid["n1"] <= grid["n0"]].reset_index(drop=True)
    weights = np.array([-1.0, 1.7, 1.2, 3.0])
    is_second = (grid @ weights > 1.55).to_numpy()
    scaled = grid.to_numpy() / [5, 5, 2, 1]
    gaps = np.linalg.norm(scaled[:, None] - scaled, axis=2)
    least = np.where(is_second[:, None] != is_second, gaps, np.inf).min(axis=1)
    bounds = {name: {"min": 0, "max": int(column.max())} for name, column in grid.items()}
    schema = {"features": bounds, "rules": ["n1 <= n0"], "one_hot": []}
    options = {"epsilon": [0.2, 0.3, 0.55], "budget": 600, "detectors": [], "n_jobs": 1}
    result = tabprobe.evaluate(plane(weights, -1.55), grid, None, grid, schema, "caa", **options)
    expected = [(least > size + 1e-9).mean() for size in options["epsilon"]]
    np.testing.assert_allclose(result.at_epsilon["robust_accuracy"], expected)


def test_moeva_finds_the_one_edit_that_takes_the_whole_radius():
    frame = pd.DataFrame(np.random.default_rng(0).integers(0, 3, (300, 60))).add_prefix("n")
    rows = frame[frame["n7"] == 1][:10]

    def model(rows):
        return np.where(rows["n7"] == 2, 0.9, 0.1 + rows.sum(axis=1) / 1_000)

    result = tabprobe.evaluate(model, rows, None, frame, attack="moeva", budget=200, detectors=[])
    assert (result.distances == 0.5).all()


@pytest.mark.parametrize("norm", ["l1", "l2", "linf"])
def test_no_query_of_moeva_leaves_the_ball(norm):
    frame, labels = mixed_table()
    calls = []

    def model(rows):
        calls.append(rows.copy())
        return mixed_model("lgb").predict_proba(rows)

    options = {"schema": SCHEMA, "epsilon": 0.3, "norm": norm, "budget": 400}
    result = Subject(as_attack("moeva")).run(model, (frame, labels), [0], **options)
    start = int(result.metrics["rows_sent/setup"])
    asked = pd.concat(calls).iloc[start : start + int(result.metrics["rows_sent/attack"])]
    assert_valid(asked, frame.iloc[0], frame)
    schema = result.schema
    sizes = schema.distances(schema.encode(frame[:1]), schema.encode(asked), norm)
    assert len(sizes) >= 400
    assert 0.05 < sizes.max() <= 0.3 + 1e-9


def test_the_tabularbench_experiment_has_their_columns_scaling_and_split(mirrored, tmp_path):
    from sklearn.model_selection import train_test_split

    table = pd.read_csv(mirrored("url") / "dataset_B_05_2020.csv")
    words = "experiment=tabularbench", "defense=adv_training", "seed=3"
    settings = settings_for(*words, f"paths.cache={tmp_path}", f"paths.artifacts={tmp_path}")
    assert (settings["defense"]["radius"], settings["attack"]["budget"]) == (0.3, 10_000)
    data, names = Workspace(settings).dataset, [*table.columns[1:57], *table.columns[-8:-1]]
    _, test = train_test_split(table, test_size=0.2, stratify=table["status"], random_state=42)
    pd.testing.assert_frame_equal(data.part("test")[0], test[names].sort_index())
    limits = {name: {"min": table[name].min(), "max": table[name].max()} for name in names}
    assert data.schema["features"] == limits
    assert all(table.eval(rule).all() for rule in data.schema["rules"])
