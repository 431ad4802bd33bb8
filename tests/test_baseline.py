"""An old and a new model on the same rows, and the gate that requires the new to be no worse."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from test_epsilon import Idle

import tabprobe
from tabprobe.app.compose import settings_for
from tabprobe.app.gate import Gate
from tabprobe.attacks.base import as_attack
from tabprobe.base.statistics import paired_interval
from tabprobe.results.selection import Selection

RELEASED = Path(__file__).with_name("released") / "format1"
# Each model is one split on a column from 0 to 100, so every row's smallest edit is known.
X = pd.DataFrame({"x": np.arange(101), "other": np.arange(101) % 7}, index=np.arange(101) + 500)
Y = X["x"] > 50
SCHEMA = {"features": {"other": {"mutable": False}}}
NO_WORSE = Gate(None, None, no_worse=True)


def split_at(edge):
    return DecisionTreeClassifier().fit(X, X["x"] > edge)


def steps(edge):
    """How far each row must move, and 0 for one that is wrong already."""
    away = np.where(X["x"] > edge, X["x"] - edge, edge + 1 - X["x"])
    return pd.Series(np.where((X["x"] > edge) == Y, away, 0), X.index)


def run(model, rows=X, labels=Y, **settings):
    usual = {"attack": "exact", "schema": SCHEMA, "detectors": (), "n_jobs": 1}
    return tabprobe.evaluate(model, rows, labels, (X, Y), **usual | settings)


@pytest.fixture(scope="module")
def old():
    return run(split_at(50), epsilon=0.1)


def test_the_rows_fixed_and_broken_are_those_of_the_known_minima(old, tmp_path):
    old.save(tmp_path / "old")
    shuffled = X.sample(frac=1, random_state=0)
    new = run(split_at(58), shuffled, Y[shuffled.index], baseline=tmp_path / "old")
    page = new.save(tmp_path / "new").read_text("utf-8")
    before, after = steps(50) > 10, steps(58) > 10
    rows = pd.read_csv(tmp_path / "new" / "baseline_rows.csv", index_col="row")
    assert rows.index[rows["at_0.1"] == "fixed"].equals(X.index[after & ~before])
    assert rows.index[rows["at_0.1"] == "newly broken"].equals(X.index[before & ~after])
    np.testing.assert_allclose(rows["new_distance"], steps(58) / 100)
    metrics = json.loads((tmp_path / "new" / "metrics.json").read_text())
    assert metrics["baseline/epsilon_0.1/change"] == pytest.approx(after.mean() - before.mean())
    harder, easier = (steps(58) > steps(50)).sum(), (steps(58) < steps(50)).sum()
    expected = stats.binomtest(int(harder), int(harder + easier)).pvalue
    assert metrics["baseline/p_value"] == pytest.approx(expected)
    assert "8 are fixed and 8 newly broken" in page
    assert (tmp_path / "new" / "baseline.png").exists()


@pytest.mark.parametrize("attack", ["exact", "whittle"])
def test_a_model_ties_with_itself_on_the_baselines_sample(attack):
    first = run(split_at(47), attack=attack, budget=400, select=Selection(rows=30))
    again = run(split_at(47), attack=attack, budget=400, select=Selection(rows=5), baseline=first)
    assert again.rows.index.equals(first.rows.index)
    assert again.robust_accuracy(0.2) == first.robust_accuracy(0.2)
    assert not again.baseline.table[["fixed", "broken"]].to_numpy().any()
    assert NO_WORSE.judge(again).passed


@pytest.mark.parametrize("name", ["moeva", "auto"])
def test_what_a_gate_tells_the_attack_is_no_reason_to_doubt_it(name):
    def decide(rows):
        return 1 / (1 + np.exp(np.outer(rows["x"] - 50.5, [1, -1])))

    attack = as_attack(name)
    settings = {"rows": X[::25], "labels": Y[::25], "budget": 60, "epsilon": 0.1}
    first = run(decide, attack=attack, **settings)
    assert not run(decide, attack=attack.for_gate(0.1), baseline=first, **settings).baseline.doubts


def test_rows_that_only_the_new_model_gets_right_count_for_it(tmp_path):
    # The sample holds every row that the first model gets right, so no figure is an estimate.
    run(split_at(30), select=Selection(rows=101), epsilon=0.05).save(tmp_path / "first")
    second = run(split_at(50), baseline=tmp_path / "first")
    second.save(tmp_path / "second")
    third = run(split_at(40), baseline=tmp_path / "second")
    assert len(second.rows) == len(third.rows) == (steps(30) > 0).sum()
    for result, before, after in ((second, 30, 50), (third, 50, 40)):
        old, new = ((steps(edge) > 5).mean() for edge in (before, after))
        line = result.baseline.table.iloc[0]
        np.testing.assert_allclose(line[["old", "new", "change"]], [old, new, new - old])
        assert result.metrics["epsilon_0.05/certified_accuracy"] == pytest.approx(new)


def test_the_gate_follows_the_known_change_and_its_tolerance():
    first = run(split_at(50), source=True, epsilon=0.1)
    worse, better = (run(split_at(edge), source=True, baseline=first) for edge in (55, 45))
    verdict = NO_WORSE.judge(worse)
    assert (verdict.passed, verdict.metrics["gate/change"]) == (False, pytest.approx(-5 / 50))
    assert Gate(0.1, None, no_worse=True, tolerance=0.1).judge(worse).passed
    # The better split misclassifies 5 of the 51 rows of the other class.
    assert not Gate(0.1, None, no_worse=True, tolerance=0.09).judge(better).passed
    assert Gate(0.1, None, no_worse=True, tolerance=0.1).judge(better).passed
    assert not Gate(0.1, 0.95, no_worse=True, tolerance=0.1).judge(better).passed


def test_a_baseline_that_nothing_evades_is_compared_where_the_new_model_gives_way():
    def priced(model, **settings):
        schema = {"features": {"x": {"mutable": False}, "other": {"fee": 500, "max": 9}}}
        return run(model, norm="cost", schema=schema, **settings)

    rows = pd.concat([X, X.assign(other=9)])
    leaky = DecisionTreeClassifier().fit(rows, (rows["x"] > 50) | (rows["other"] > 7))
    first = priced(split_at(50))
    assert not first.rows["success"].any()
    verdict = NO_WORSE.judge(priced(leaky, baseline=first))
    assert (verdict.passed, verdict.metrics["gate/change"]) == (False, pytest.approx(-51 / 101))


def test_rows_that_a_single_edit_evades_pass_no_gate():
    def searched(edge, **settings):
        return run(split_at(edge), attack=Idle(), epsilon=0.1, **settings)

    # The rows that only the new model gets right lift its figure over the level.
    lifted = searched(50, baseline=searched(30, select=Selection(rows=101)))
    assert lifted.robust_accuracy(0.1) == pytest.approx(1)
    assert "that the attack missed" in Gate(0.1, 0.95).judge(lifted).text

    # Rows 46 to 50 seem fixed and rows 51 to 55 are broken, but only the second is true.
    moved = searched(55, baseline=searched(45))
    assert moved.baseline.change(0.1)[0] == pytest.approx(0)
    assert "take the change down to -5.0 points" in NO_WORSE.judge(moved).text


def test_rows_that_are_now_wrong_or_decided_otherwise_are_broken():
    for labels in (Y, None):
        first = run(split_at(50), labels=labels, epsilon=0.01)
        new = run(split_at(80), labels=labels, baseline=first)
        flipped = new.baseline.rows["at_0.01"][X["x"].between(52, 80)]
        assert set(flipped) == {"newly broken"}
        assert not NO_WORSE.judge(new).passed


def test_a_row_in_a_third_band_is_still_attacked_towards_the_target():
    def banded(approve, review, **settings):
        model = DecisionTreeRegressor().fit(X.assign(other=0), X["x"])
        bands = {"approve": approve, "review": review, "decline": np.inf}
        return run(model, labels=None, bands=bands, source="decline", target="approve", **settings)

    first = banded(20, 60, epsilon=0.3, select=Selection(rows=101))
    outcomes = banded(40, 80, baseline=first).baseline.rows["at_0.3"]
    assert sorted(X["x"][outcomes.index[outcomes == "newly broken"]]) == list(range(61, 71))
    assert (outcomes == "holds in both").sum() == 30


def test_the_baselines_evasions_are_replayed_where_the_attack_misses_them(old):
    new = run(model := split_at(48), attack=Idle(), baseline=old)
    # Rows below the split were moved up past both splits. Those above it stop short of the new one.
    assert new.rows["replayed"].equals(X["x"] <= 48)
    assert model.predict(new.adversarial[new.rows["success"]]).all()
    np.testing.assert_allclose(new.rows["l2"].dropna(), steps(50)[X["x"] <= 48] / 100)


@pytest.mark.parametrize(
    ("before", "now", "reason"),
    [
        ({}, {"attack": "whittle"}, "had proofs"),
        ({"attack": "whittle"}, {"attack": "hsj"}, "name was whittle and is now hsj"),
        ({"attack": "hsj"}, {"attack": {"name": "hsj", "steps": 1}}, "steps was 50 and is now 1"),
        ({"attack": "whittle"}, {"attack": "whittle", "budget": 100}, "below the baseline's 300"),
        ({}, {"schema": {"features": {"*": {"direction": "up"}}}}, "`direction` of column x"),
        ({"epsilon": 2}, {}, "no model could be worse"),
    ],
)
def test_a_gate_is_not_passed_by_an_easier_test(before, now, reason):
    first = run(split_at(50), **{"budget": 300} | before)
    verdict = NO_WORSE.judge(run(split_at(50), baseline=first, **{"budget": 300} | now))
    assert not verdict.passed
    assert reason in verdict.text


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"norm": "l1"}, "`norm`: it had l2"),
        ({"target": True}, "`target`"),
        ({"source": True}, "`source`"),
        ({"labels": None}, "true classes"),
        ({"bands": {"low": 0.5, "high": 1}}, "bands"),
        ({"rows": X[1:], "labels": Y[1:]}, "Row 500 is missing"),
        ({"rows": X.assign(other=1)}, "Row 500 differs in other"),
        ({"labels": Y ^ (X["x"] == 3)}, "Row 503 differs in its label"),
        ({"schema": {"features": {"x": {"scale": 10}}}}, "`scale` of column x was 100"),
        ({"baseline": "nowhere"}, "no finished run in nowhere"),
        ({"baseline": 3}, "`baseline` must be"),
    ],
)
def test_a_baseline_of_another_question_is_refused_by_name(old, settings, named):
    with pytest.raises(tabprobe.InputError, match=named):
        run(split_at(50), **{"baseline": old} | settings)


def test_nothing_is_compared_beyond_what_the_baseline_searched():
    first = run(split_at(50), attack=Idle(), epsilon=0.1)
    new = run(split_at(50), baseline=first, epsilon=[0.1, 0.2])
    assert new.baseline.table["epsilon"].tolist() == [0.1]
    assert "not known for both runs" in NO_WORSE.judge(new).text


def test_rows_are_found_by_content_in_a_table_that_was_numbered_anew(old):
    new = run(split_at(50), X[::-1].reset_index(drop=True), Y[::-1], baseline=old)
    assert new.original["x"].tolist() == old.original["x"].tolist()
    assert new.baseline.overall == {"harder_rows": 0, "easier_rows": 0, "p_value": 1}


def test_the_interval_of_a_change_covers_the_truth_on_a_balanced_sample():
    random, weights = np.random.default_rng(0), np.repeat([0.9 / 50, 0.1 / 50], 50)
    odds, covered = ([0.05, 0.85, 0.1], [0.3, 0.6, 0.1]), 0
    for _ in range(1_000):
        gains = np.concatenate([random.choice([-1, 0, 1], 50, p=own) for own in odds])
        _, low, high = paired_interval(gains, weights)
        covered += low <= 0.9 * 0.05 - 0.1 * 0.2 <= high
    assert 930 <= covered <= 990


def test_a_released_run_serves_as_a_baseline(tmp_path):
    table, folder = pd.read_parquet(RELEASED / "rows.parquet"), RELEASED / "run_with_rows"
    rows, labels = table.drop(columns="default"), table["default"]
    model = tabprobe.load_model(str(RELEASED / "tree_model.ubj"))

    def against(baseline, **settings):
        settings |= {"detectors": (), "n_jobs": 1, "baseline": baseline}
        return tabprobe.evaluate(model, rows, labels, (rows, labels), **settings)

    new, stored = against(folder), pd.read_parquet(folder / "rows.parquet")
    assert new.rows.index.equals(stored.index)
    assert not new.baseline.doubts
    # The model is the same, and the new run finds each row's minimum.
    assert new.baseline.overall["harder_rows"] == 0
    assert new.weights.sum() == pytest.approx(new.metrics["model/accuracy"])
    assert "below the baseline's 2,000" in against(folder, attack="whittle", budget=99).warnings[-1]
    locked = against(folder, schema={"features": {"debt": {"mutable": False}}})
    assert "no longer allowed, most of which edit debt" in locked.warnings[-1]
    several = (stored["l0"] > 1).sum()
    assert f"{several} of its evasions" in against(folder, schema={"max_edits": 1}).warnings[-1]
    bare = shutil.copytree(
        folder, tmp_path / "bare", ignore=shutil.ignore_patterns("orig*", "*.csv")
    )
    assert "matched by their ids alone" in against(bare).baseline.doubts[0]


@pytest.mark.parametrize(
    "settings",
    [
        ["gate.no_worse=true"],
        ["gate.no_worse=yes", "baseline=old"],
        ["gate.tolerance=0.1"],
        ["gate.no_worse=true", "baseline=old", "gate.min_robust_accuracy=0.5"],
    ],
)
def test_a_gate_that_lacks_a_part_is_refused(settings):
    with pytest.raises(tabprobe.InputError, match="gate"):
        Gate.of(settings_for(*settings))


def test_the_command_fails_a_worse_model_and_spares_the_baseline(command, tmp_path, old):
    from tabprobe.models.training.export import save_model

    X.assign(label=Y).reset_index(drop=True).to_csv(tmp_path / "rows.csv", index=False)
    (tmp_path / "schema.yaml").write_text(json.dumps(SCHEMA))
    old.save(tmp_path / "old")
    settings = [
        *("dataset=file", "dataset.path=rows.csv", "dataset.reference=rows.csv", "detector=none"),
        *("dataset.label=label", "dataset.schema=schema.yaml", "baseline=old", "n_jobs=1"),
        *("model=file", f"model.path={save_model(split_at(75), tmp_path)}", "gate.no_worse=true"),
    ]
    failed = command(*settings, "gate.distance=0.05", status=3)
    before, after = ((steps(edge) > 5).mean() for edge in (50, 75))
    assert f"is {after:.1%} against the baseline's {before:.1%}" in failed.stderr
    assert "newly broken" in failed.stdout
    assert "would replace" in command(*settings, "hydra.run.dir=old", status=2).stderr
    assert (tmp_path / "old" / "metrics.json").exists()
