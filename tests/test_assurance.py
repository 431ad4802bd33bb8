"""No assurance without evidence: checks, robust accuracy, the gate, and what a run shares."""

import json
import re
import shutil
from base64 import b64encode
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe.app.compose import settings_for
from tabprobe.app.gate import Gate
from tabprobe.app.job import GROUPS, Job
from tabprobe.app.user_code import allow_imports
from tabprobe.attacks.base import Attack
from tabprobe.base.errors import GateFailed
from tabprobe.base.statistics import weighted_interval
from tabprobe.models.training.export import save_model
from tabprobe.report import explanations
from tabprobe.results import checks
from tabprobe.results.selection import Selection

X = pd.DataFrame(np.random.default_rng(0).random((1_000, 3)), columns=list("abc"))
Y = (X["a"] > 0.5).astype(int)
STUMP = DecisionTreeClassifier(max_depth=1).fit(X, Y)
UNIT = {"features": {"*": {"min": 0, "max": 1}}}


def run(model, rows=X, labels=Y, **options):
    defaults = {"schema": UNIT, "detectors": [], "budget": 600, "select": Selection(40)}
    defaults["attack"] = "whittle"
    return tabprobe.evaluate(model, rows, labels[rows.index], (X, labels), **defaults | options)


def states(result):
    return {check.name: check.state for check in result.checks}


@pytest.mark.parametrize("rows", [X, X[Y == 1], X[:12]], ids=["all", "one class", "few"])
def test_the_gate_fails_a_constant_model(rows):
    verdict = Gate(0.05, 0.3).judge(run(lambda rows: np.ones(len(rows), int), rows, budget=100))
    assert not verdict.passed
    assert "near-constant" in verdict.text


def test_the_gate_fails_a_random_model():
    verdict = Gate(0, 0.3).judge(run(lambda rows: rows["b"] > 0.5, budget=100))
    assert not verdict.passed
    assert "no better than random" in verdict.text


def test_a_sound_model_passes_on_one_class_and_with_few_calibration_rows():
    result = run(STUMP, X[Y == 1][:60], detectors=["iforest"], calibration=(X[:40], Y[:40]))
    assert states(result)[checks.CONSTANT] == states(result)[checks.RANDOM] == "passed"
    assert states(result)["Calibration of detectors"] == "failed"
    verdict = Gate(0.05, 0.5).judge(result)
    assert verdict.passed
    assert "search alone" in verdict.text


def test_a_check_without_evidence_is_skipped_and_passes_no_gate():
    result = run(lambda rows: np.ones(len(rows), int), X[Y == 1][:5], select=None)
    assert "passed" not in states(result).values()
    assert not Gate(0.05, 0.5).judge(result).passed


def test_an_unconfirmed_evasion_is_not_robustness():
    random = np.random.default_rng(0)
    result = run(lambda rows: rows["a"] + random.normal(0, 0.002, len(rows)) > 0.5)
    unconfirmed = result.rows[result.rows["status"] == "unconfirmed"]
    assert len(unconfirmed) == result.metrics["unconfirmed_rows"] > 10
    assert not unconfirmed["success"].any()
    gaps = (result.original["a"] - 0.5).abs()
    np.testing.assert_allclose(
        unconfirmed["unconfirmed_distance"], gaps[unconfirmed.index], atol=0.05
    )
    assert result.robust_accuracy(0.6) == result.robustness["robust_accuracy"].iloc[-1] == 0
    assert result.metrics["distance_median"] == pytest.approx(gaps.median(), abs=0.05)
    verdict = Gate(0.01, 0.5).judge(result)
    assert not verdict.passed
    assert "not when checked" in verdict.text


def test_three_queries_settle_nothing():
    result = run(STUMP, budget=3)
    assert states(result)[checks.SETTLED] == "failed"
    assert "too small" in Gate(0.05, 0.1).judge(result).text
    assert [Gate(distance, 0.1).judge(result).passed for distance in (0, 0.05)] == [True, False]


@dataclass(frozen=True, kw_only=True)
class Creeps(Attack):
    """Walks from a far row towards the original, so slowly that any budget cuts it short."""

    def search(self, oracle):
        row = oracle.region.origin.copy()
        boundary, far = 0.5, float(row[0] < 0.5)
        for row[0] in np.linspace(far, boundary, oracle.left(), endpoint=False):
            oracle.ask(row.copy())


def test_a_search_is_judged_even_where_few_rows_evade():
    def gated(rows):
        return np.where(rows["c"] < 0.3, rows["a"] > 0.5, rows["c"] > 0.65)

    schema = {"features": {"c": {"mutable": False}}}
    labels = pd.Series(gated(X)).astype(int)
    options = {"attack": Creeps(), "budget": 60, "select": Selection(100)}
    result = run(gated, labels=labels, schema=schema, **options)
    assert 0 < result.metrics["success_rate"] < 0.5
    assert states(result)[checks.SETTLED] == "failed"


def test_the_gate_counts_only_proven_rows_where_there_are_proofs():
    result = run(STUMP, X[:60], attack="exact", select=None)
    expected = ((X["a"][:60] - STUMP.tree_.threshold[0]).abs() > 0.2).mean()
    verdict = Gate(0.2, 0.3).judge(result)
    assert verdict.passed
    assert verdict.metrics["gate/robust_accuracy"] == pytest.approx(expected)
    interval = binomtest(round(expected * 60), 60).proportion_ci(method="wilson")
    assert f"95% interval {interval.low:.1%} to {interval.high:.1%}" in verdict.text
    assert "search alone" not in verdict.text
    assert "it is proven that the schema allows no such edit" in result.verdict
    verdict = Gate(0.2, 0.3).judge(replace(result, rows=result.rows.assign(lower_bound=0.1)))
    assert not verdict.passed
    assert f"{round(expected * 60)} rows were neither evaded nor proven" in verdict.text


@pytest.mark.parametrize("rates", [(0.5, 0.95), (0.98, 0.3), (0.8, 0.8)])
def test_the_interval_covers_the_class_weighted_truth(rates):
    random, shares, accuracy = np.random.default_rng(0), np.array([0.9, 0.1]), 0.85
    truth, covered, widths = accuracy * shares @ rates, [], []
    for _ in range(1_000):
        correct = random.multinomial(2_000, [*shares * accuracy, 1 - accuracy])[:2]
        hits = random.random(200) < np.repeat(rates, 100)
        low, high = weighted_interval(hits, np.repeat(correct / 100 / 2_000, 100), 2_000)
        covered.append(low <= truth <= high)
        widths.append(high - low)
    assert np.mean(covered) > 0.93
    assert np.mean(widths) < 0.17


@pytest.mark.parametrize("select", [None, Selection(20)])
def test_robust_accuracy_starts_at_the_accuracy_with_a_target(select):
    result = run(STUMP, X[:100], target=1, select=select, budget=5)
    assert result.robust_accuracy(0) == pytest.approx(1)


def test_robust_accuracy_starts_at_the_accuracy_with_more_classes_than_rows():
    def bins(rows):
        return np.minimum(rows["a"].to_numpy() * 80, 79).astype(int)

    labels = pd.Series(bins(X)).mask(X["b"] < 0.1, 0)
    result = run(bins, labels=labels, budget=5)
    assert result.robust_accuracy(0) == pytest.approx((bins(X) == labels).mean())


@pytest.fixture
def audit(tmp_path, store_template, monkeypatch):
    """Runs the evaluate task in this process, on a table with a column that the model ignores."""
    from tabprobe.app.tasks import evaluate

    monkeypatch.chdir(tmp_path)
    shutil.copy(store_template, tmp_path)
    X.assign(y=Y, ssn=[f"SSN-{i:04}x" for i in X.index]).to_csv("table.csv", index=False)
    common = (
        "dataset=file dataset.path=table.csv dataset.label=y detector=none budget=300 model=file "
        f"model.path={save_model(STUMP, tmp_path).name} tracking.uri=sqlite:///{tmp_path}/mlflow.db"
    )

    def call(*overrides, in_sweep=False):
        settings = settings_for(*common.split(), *overrides)
        allow_imports(settings)
        evaluate.run(Job(settings, dict.fromkeys(GROUPS, "x"), [*overrides], tmp_path, in_sweep))
        return json.loads((tmp_path / "metrics.json").read_text())

    return call


def test_a_reused_folder_shares_only_this_runs_files_and_columns(audit, tmp_path, tracked_runs):
    own = {"notes.txt": b"private", "holiday.png": b"private"}
    for name, contents in own.items():
        (tmp_path / name).write_bytes(contents)
    audit("rows=30")
    old_plot = b64encode((tmp_path / "features.png").read_bytes()).decode()
    (tmp_path / "distances.png").write_bytes(b"private")
    (tmp_path / "frozen.yaml").write_text("features: {a: {mutable: false}}")
    assert audit("rows=30", "dataset.schema=frozen.yaml")["evaded_rows"] == 0

    page = (tmp_path / "report.html").read_text()
    assert old_plot not in page
    assert page.count("<img") == 1
    assert re.search(f"{checks.SETTLED}</td><td [^>]*>skipped", page)
    assert not (tmp_path / "features.png").exists()
    assert {(tmp_path / name).read_bytes() for name in (*own, "distances.png")} == {b"private"}

    [sent] = tmp_path.glob(f"mlruns/*/{tracked_runs()[0].info.run_id}/artifacts")
    assert {path.name for path in sent.iterdir()} == {
        *(f"{name}.parquet" for name in ("rows", "original", "adversarial")),
        *("robustness.csv", "robustness.png", "queries.csv"),
        *("report.html", "run.json", "metrics.json"),
    }
    for name in ("original.parquet", "adversarial.parquet"):
        local = pd.read_parquet(tmp_path / name)
        pd.testing.assert_frame_equal(pd.read_parquet(sent / name), local.drop(columns="ssn"))
    assert not any(b"SSN-" in path.read_bytes() for path in sent.iterdir())


def test_a_gate_takes_more_rows_unless_they_are_given(audit):
    gate = ["dataset.reference=table.csv", "gate.distance=0.1", "gate.min_robust_accuracy=0.7"]
    metrics = audit(*gate)
    assert metrics["attacked_rows"] == len(X)
    assert metrics["gate/robust_accuracy"] == pytest.approx(0.8, abs=0.03)
    assert metrics["gate/robust_accuracy_high"] - metrics["gate/robust_accuracy_low"] < 0.06
    assert audit(*gate, "rows=200")["attacked_rows"] == 200
    with pytest.raises(GateFailed, match="too small"):
        audit(*gate, "rows=40", "budget=3", "attack=whittle")


def test_a_sweep_runs_again_after_an_edit_to_a_users_helper(audit, tmp_path, tracked_runs):
    (tmp_path / "swept_defence.py").write_text(
        "import swept_helper\nfrom tabprobe.defenses.base import Defense\nclass Own(Defense): pass"
    )
    counts = []
    for helper in ("LIMIT = 1", "LIMIT = 1", "LIMIT = 2"):
        (tmp_path / "swept_helper.py").write_text(helper)
        audit("rows=4", "budget=5", "defense._target_=swept_defence.Own", in_sweep=True)
        counts.append(len(tracked_runs()))
    assert counts == [1, 1, 2]


@pytest.mark.parametrize("opaque", [False, True])
def test_the_waterfall_spans_the_change_in_the_models_own_score(opaque, tmp_path, monkeypatch):
    import shap

    frame = X.rename(columns={"a": "$\\frac{a = b$"})
    tree = DecisionTreeClassifier(max_depth=3).fit(frame, labels := X.sum(axis=1) > 1.5)
    model = (lambda rows: tree.predict_proba(rows)) if opaque else tree
    detector = tabprobe.make("detector", "shap", method="permutation")
    options = {"detectors": {"shap": detector}, "budget": 100, "select": Selection(9)}
    result = tabprobe.evaluate(model, frame, labels, **options)
    drawn, draw = [], shap.plots.waterfall
    monkeypatch.setattr(
        shap.plots,
        "waterfall",
        lambda *given, **rest: drawn.append(given[0]) or draw(*given, **rest),
    )
    for plot in (explanations.waterfall, explanations.beeswarm):
        plot(result, path := tmp_path / f"{plot.__name__}.png")
        assert path.read_bytes().startswith(b"\x89PNG")
    median = [np.argsort(result.distances, kind="stable")[4]]
    before, after = (
        tree.predict_proba(t.iloc[median]) for t in (result.original, result.adversarial)
    )
    assert drawn[0].values.sum() == pytest.approx((after - before).max())


def test_labels_go_by_their_names_in_the_report_and_in_the_settings(audit, tmp_path, capsys):
    audit("rows=10", "dataset.class_names={0:normal,1:hateful}", "source=hateful")
    assert 'rightly classed "hateful" can be moved to "normal"' in capsys.readouterr().out
    assert set(pd.read_parquet(tmp_path / "rows.parquet")["label"]) == {1}


def test_a_setting_with_number_keys_is_logged(audit, tracked_runs):
    audit("rows=4", "budget=5", "++model.classes={0:0,1:1}")
    assert tracked_runs()[0].data.params["model.classes.1"] == "1"
