"""task=compare: pooling seeds, each run's own norm and budget, and the page."""

import json
import re
import statistics
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from test_epsilon import MODEL, RIGHT, STEPS, Idle, X, Y, run

import tabprobe
from tabprobe.app import parameters
from tabprobe.app.compose import settings_for
from tabprobe.app.job import Job
from tabprobe.app.options import evaluation_options
from tabprobe.app.overrides import swept_keys
from tabprobe.app.workspace import Workspace
from tabprobe.comparison import protocols, robust_accuracy, significance, tables
from tabprobe.comparison.document import write_comparison
from tabprobe.comparison.labelling import relabelled
from tabprobe.comparison.runs import Run, as_table, read_run
from tabprobe.report.sheets import markdown
from tabprobe.results.older_runs import without_seed
from tabprobe.results.selection import Selection
from tabprobe.results.stored import StoredRun


def as_run(result, **labels):
    named = result.setup.labels | {"seed": str(result.setup.seed)} | labels
    return Run(named, StoredRun.of(result), None, result.convergence)


def sampled(seed, **settings):
    return run(select=Selection(rows=20), seed=seed, **{"attack": "exact"} | settings)


def held(result, steps):
    """Robust accuracy from the known minima, with each class weighted back to its share."""
    chosen = X.index.isin(result.rows.index)
    return sum((RIGHT & own).mean() * (STEPS[chosen & own] > steps).mean() for own in (Y, ~Y))


def test_seeds_pool_into_the_mean_and_deviation_of_the_known_minima(tmp_path):
    results = [sampled(seed, epsilon=[0.1, 0.3]) for seed in range(3)]
    runs = [as_run(result, model="<b>tree</b>") for result in (*results, results[0])]
    write_comparison(runs, None, tmp_path)
    table = pd.read_csv(tmp_path / "robust_accuracy_1_table.csv")
    assert table["attack"].tolist() == ["exact", "exact, certified"]
    assert table["seeds"].tolist() == [3, 3]
    page = (tmp_path / "comparison.html").read_text("utf-8")
    for size, steps in (("0.1", 10), ("0.3", 30)):
        shares = [held(result, steps) for result in results]
        cell = f"{statistics.mean(shares):.1%} ± {100 * statistics.stdev(shares):.1f}"
        assert table[f"ε = {size}"].tolist() == [cell, cell]
        assert cell in page
    assert "<b>" not in page
    assert set(re.findall(r'(?:src|href)="(\w+)', page)) == {"data"}


def test_runs_that_differ_in_more_than_the_seed_stay_apart():
    other = type(MODEL)().fit(X, X["x"] > 52)
    results = [
        sampled(0),
        sampled(1),
        sampled(2, budget=500),
        sampled(3, norm="l1"),
        sampled(4, schema={"features": {"x": {"direction": "up"}}}),
        tabprobe.evaluate(other, X, Y, (X, Y), attack="exact", detectors=(), seed=5, n_jobs=1),
    ]
    table = as_table(tables.success(relabelled(list(map(as_run, results)))))
    assert sorted(table["seeds"]) == [1, 1, 1, 1, 2]
    assert "exact (budget=500)" in table["attack"].tolist()


def test_a_bounded_attack_is_not_shown_as_robust_beyond_its_radius():
    runs = relabelled([as_run(sampled(0, attack=Idle(), epsilon=0.2)), as_run(sampled(0))])
    table = as_table(robust_accuracy.table(runs, [0.1, 0.2, 0.3])).set_index("attack")
    smaller, own, larger = table.loc["Idle (within 0.2)"].iloc[-3:]
    assert (smaller[-1], own[-1], larger) == ("†", ")", "not searched")


def test_tables_keep_to_the_norm_and_the_budget_that_were_run():
    runs = [
        as_run(sampled(0, attack=name, norm="linf", budget=1200)) for name in ("whittle", "hsj")
    ]
    effort = as_table(tables.effort(runs))
    assert "median L∞" in effort
    assert "median L2" not in effort
    assert set(as_table(significance.paired_tests(runs))["measure"]) == {"success", "l0", "linf"}
    defended = [replace(own, labels=own.labels | {"defense": "reject"}) for own in runs]
    assert as_table(protocols.defenses(defended)).filter(regex=r"^\d").columns.tolist() == ["1,200"]
    assert runs[0].convergence["queries"].max() == 1200


def test_an_older_run_gets_its_seed_and_weights_back(tmp_path):
    result = tabprobe.evaluate(
        MODEL, X[20:], Y[20:], (X, Y), attack="exact", detectors=(), select=Selection(rows=20)
    )
    result.save(tmp_path)
    result.rows.to_parquet(tmp_path / "rows.parquet")
    labels = {"dataset": "t (rows=20, seed=7)", "model": "m", "attack": "exact", "defense": "none"}
    older = {"format": 1, **labels, "norm": "l2", "classes": ["False", "True"]}
    (tmp_path / "run.json").write_text(json.dumps(older))
    stored = read_run(tmp_path)
    assert (stored.labels["dataset"], stored.labels["seed"]) == ("t (rows=20)", "7")
    assert len(set(result.weights)) == 2
    np.testing.assert_allclose(stored.accuracy.weights, result.weights)
    assert [without_seed(own) for own in ("t (seed=1)", "t (seed=1, x=2)")] == ["t", "t (x=2)"]


@pytest.mark.parametrize(
    ("sweep", "name"),
    [
        ([], "hsj / rf / credit / rows=50 / seed=3"),
        (
            ["-m", "seed=range(5)", "model=rf,xgb", "epsilon=[1,2]"],
            "rf / seed=3 / hsj / credit / rows=50",
        ),
    ],
)
def test_a_run_name_starts_with_what_differs(sweep, name, tmp_path):
    typed = ["dataset=credit", "rows=50", "model=rf", "seed=3", "attack=hsj", "n_jobs=1"]
    typed.append(f"tracking.swept=[{','.join(swept_keys(sweep))}]")
    choices = {"dataset": "credit", "model": "rf", "attack": "hsj", "defense": "none"}
    assert Job(settings_for(*typed), choices, typed, tmp_path, bool(sweep)).run_name == name


def test_parameters_hold_the_values_that_were_used(loans, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    workspace = Workspace(settings_for(*loans, "model=lgb", "detector=none", "n_jobs=1"))
    options = evaluation_options(workspace)
    test, reference = map(workspace.dataset.part, ("test", "target"))
    result = tabprobe.evaluate(workspace.model, *test, reference, **options)
    used = parameters.of_result(result) | parameters.of_evaluation(workspace, options)
    assert [used[key] for key in ("budget", "attack.budget")] == ["300", "300"]
    assert [used[key] for key in ("rows", "dataset.rows", "attack.name")] == ["12", "12", "exact"]
    trained = workspace.model[-1].get_params()
    logged = {k.rpartition(".")[2]: v for k, v in used.items() if k.startswith("model.params.")}
    assert logged == {key: str(trained[key]) for key in logged}
    assert not [key for key in used if re.search("untuned|search|otherwise", key)]


def test_rows_that_share_an_id_all_count():
    ids = np.arange(len(X)) % 3
    result = tabprobe.evaluate(MODEL, X.set_axis(ids), Y.set_axis(ids), (X, Y), detectors=[])
    own = as_run(result)
    assert own.rows.index.is_unique
    assert own.distances.tolist() == result.distances[result.attacked].tolist()


def test_markdown_shows_names_and_figures_as_they_are():
    table = pd.DataFrame({"model": ["007", "1e3"], "queries": ["12,345", "0.912"]})
    text = markdown(table.assign(attack=["_a_ b_c", "&lt; ~d~"], mean=[12_345.0, np.nan]))
    lines = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()[2:]]
    assert lines == [
        ["007", "12,345", r"\_a\_ b_c", "12,345"],
        ["1e3", "0.912", r"\&lt; \~d\~", "–"],
    ]
