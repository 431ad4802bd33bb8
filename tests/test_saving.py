"""A result's files and displays from Python."""

import json
import subprocess
import sys

import pandas as pd
import pytest
from sklearn.tree import DecisionTreeClassifier

import tabprobe
from tabprobe.comparison.runs import read_run
from tabprobe.contract.tables import mixed_table

X, Y = mixed_table(400)
X = X.select_dtypes("number").fillna(0)
TREE = DecisionTreeClassifier(max_depth=4, random_state=0).fit(X, Y)


def test_a_saved_folder_is_a_run_and_replaces_the_last(tmp_path):
    result = tabprobe.evaluate(TREE, X[:40], Y[:40], (X, Y), detectors=["iforest"])
    folder = tmp_path / "new" / "audit"
    assert result.save(str(folder)) == folder / "report.html"
    run = read_run(folder)
    assert run.labels["model"] == "DecisionTreeClassifier"
    assert run.labels["attack"] == "default"
    assert run.metrics["success_rate"] == result.metrics["success_rate"]
    assert "detection.png" in json.loads((folder / "run.json").read_text())["files"]
    tabprobe.evaluate(TREE, X[:40], Y[:40], (X, Y), detectors=[]).save(folder)
    assert not (folder / "detection.png").exists()
    with pytest.raises(tabprobe.InputError, match="needs a folder"):
        result.save(folder / "report.html")


def test_saving_needs_neither_hydra_nor_mlflow():
    code = "import sys, tabprobe.report.folder; exit(len({'hydra', 'mlflow'} & {*sys.modules}))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_columns_and_ids_of_mixed_types_are_saved_as_text(tmp_path, monkeypatch):
    monkeypatch.setattr("tabprobe.report.folder.draw_plots", lambda *_: [])
    table = X.assign(note=[["a"], "b", 3, None] * 100).set_axis([*range(399), "last"])
    result = tabprobe.evaluate(TREE, table[-8:], None, table, detectors=[])
    result.save(tmp_path)
    saved = pd.read_parquet(tmp_path / "original.parquet")
    assert saved["note"].dropna().tolist() == ["['a']", "b", "3"] * 2
    assert saved.index[-2:].tolist() == ["398", "last"]
    assert result.original["note"].iloc[2] == 3


def test_a_stopped_run_says_so_and_is_no_baseline(tmp_path):
    sent = []

    def failing(rows):
        sent.append(len(rows))
        assert sum(sent) < 1_500
        return TREE.predict(rows)

    with pytest.raises(tabprobe.ModelError) as failure:
        tabprobe.evaluate(failing, X[:40], Y[:40], (X, Y), budget=500, detectors=[])
    stopped = failure.value.result
    assert stopped.verdict.startswith("The run was stopped")
    assert "misclassified, or" not in stopped.verdict
    assert "The run was stopped, so" in stopped.save(tmp_path).read_text("utf-8")
    for baseline, reason in ((stopped, "was stopped"), (tmp_path, "no finished run")):
        with pytest.raises(tabprobe.InputError, match=reason):
            tabprobe.evaluate(TREE, X[:40], Y[:40], (X, Y), baseline=baseline)
