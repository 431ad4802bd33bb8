"""Runs, checkpoints, a guard and a logged network as release 8333623 wrote them.

Never write these files again. Their figures and reports were removed, and the paths in `.hydra`
and `MLmodel` were changed to relative ones. The table is synthetic.
"""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import tabprobe
from tabprobe.base.frames import append_frame, read_frames
from tabprobe.comparison.runs import read_run
from tabprobe.runner import digests
from tabprobe.runner.records import Certificate, Record
from tabprobe.runner.worklist import Worklist

RELEASED = Path(__file__).with_name("released") / "8333623"
X = pd.read_csv(RELEASED / "table.csv")
Y = X.pop("approved")
SCHEMA = {"features": {"age": {"mutable": False}, "income": {"min": 30, "max": 70}}}
OPTIONS = {"schema": SCHEMA, "detectors": None, "n_jobs": 1, "weak_spots": False}
SEARCH = {"attack": "whittle", "budget": 60}
SAVED_ROW_COUNT = 12  # The run was interrupted before it saved the last row of its tables.


def compute_score(frame):
    """The model of `stopped_search` and of the guard."""
    margin = (frame["age"] - 48) / 15 + (frame["income"] - 50) / 15 + (frame["job"] == "clerk")
    return 1 / (1 + np.exp(-margin.to_numpy(float)))


def evaluate_rows(model, **options):
    return tabprobe.evaluate(model, X[:20], Y[:20], (X[20:], Y[20:]), **OPTIONS | options)


def copy_run(name, directory):
    return shutil.copytree(RELEASED / name, directory / name)


def read_table(run_name, table_name):
    return pd.read_parquet(RELEASED / run_name / f"{table_name}.parquet")


@pytest.fixture(scope="module")
def booster():
    return tabprobe.load_model(RELEASED / "booster.ubj")


def test_finished_run_gives_its_stored_values():
    run = read_run(RELEASED / "run")
    stored = json.loads((RELEASED / "run" / "metrics.json").read_bytes())
    assert run.metrics == pytest.approx(
        {name: np.nan if value is None else value for name, value in stored.items()}, nan_ok=True
    )
    recomputed = run.accuracy.metrics((0.1,))
    shared_names = recomputed.keys() & stored.keys()
    assert shared_names
    assert all(recomputed[name] == pytest.approx(stored[name]) for name in shared_names)


def test_finished_run_serves_as_a_baseline(booster):
    stored = read_table("run", "rows")
    is_test = X.index.isin([*stored.index, *read_table("run", "other_rows").index])
    reference = X[~is_test], Y[~is_test]
    options = OPTIONS | {"schema": None, "baseline": RELEASED / "run"}
    result = tabprobe.evaluate(booster, X[is_test], Y[is_test], reference, **options)
    assert result.rows["status"].tolist() == stored["status"].tolist()
    pd.testing.assert_frame_equal(result.original, read_table("run", "original"))


def test_guard_with_a_surrogate_gives_its_stored_scores():
    guard = tabprobe.load_guard(RELEASED / "surrogate_guard.npz", compute_score)
    scores = guard.score(pd.read_parquet(RELEASED / "guard_rows.parquet"))
    expected = pd.read_parquet(RELEASED / "surrogate_scores.parquet")
    pd.testing.assert_frame_equal(scores, expected, rtol=1e-3, atol=1e-5)


def test_logged_network_gives_its_stored_predictions():
    import mlflow.pyfunc

    expected = pd.read_parquet(RELEASED / "logged_network_predictions.parquet")
    probabilities = tabprobe.load_model(RELEASED / "logged_network").predict_proba(X[:20])
    np.testing.assert_allclose(probabilities[:, 1], expected["probability"], atol=1e-6)
    labels = mlflow.pyfunc.load_model(str(RELEASED / "logged_network")).predict(X[:20])
    np.testing.assert_array_equal(labels, expected["label"])


def test_stopped_search_keeps_its_evasions_without_searching_them(tmp_path, monkeypatch):
    searched_indices = []
    attack = Worklist.attack

    def record_attack(worklist, oracle):
        searched_indices.append(oracle.index)
        attack(worklist, oracle)

    monkeypatch.setattr(Worklist, "attack", record_attack)
    directory = copy_run("stopped_search", tmp_path)
    result = evaluate_rows(compute_score, resume=directory, **SEARCH)
    evaded = read_table("stopped_search", "rows")[:SAVED_ROW_COUNT].query("success")
    assert set(searched_indices) == set(range(20)) - set(evaded.index)
    np.testing.assert_allclose(result.rows["l2"][evaded.index], evaded["l2"])
    pd.testing.assert_frame_equal(
        result.adversarial.loc[evaded.index],
        read_table("stopped_search", "adversarial").loc[evaded.index],
    )
    assert f"confirmed {len(evaded)} of their evasions" in result.notes[-1]

    searched_indices.clear()
    again = evaluate_rows(compute_score, resume=directory, **SEARCH)
    assert not searched_indices
    pd.testing.assert_frame_equal(again.rows, result.rows)

    # A further upgrade searches the rows whose evasion would leave them robust at `epsilon`.
    monkeypatch.setattr(digests, "software", lambda: ("a later release",))
    later = evaluate_rows(compute_score, resume=directory, epsilon=0.5, **SEARCH)
    assert set(searched_indices) == set(np.flatnonzero(~result.rows["l2"].le(0.5)))
    assert (later.rows["l2"] <= result.rows["l2"])[result.rows["success"]].all()


def test_stopped_search_drops_evasions_that_no_longer_hold(tmp_path):
    def predict(frame):
        return compute_score(frame.assign(income=frame["income"].clip(45, 55)))

    resumed = evaluate_rows(predict, resume=copy_run("stopped_search", tmp_path), **SEARCH)
    is_evaded = resumed.rows["success"]
    assert ((predict(resumed.adversarial) > 0.5) != Y[:20])[is_evaded].all()
    assert is_evaded.tolist() == evaluate_rows(predict, **SEARCH).rows["success"].tolist()


def test_stopped_proofs_are_solved_again(tmp_path, booster):
    directory = copy_run("stopped_proof", tmp_path)
    path = directory / "checkpoint" / "rows.log"
    frames = [frame for frame, _ in read_frames(path)]
    with path.open("wb", buffering=0) as file:
        for frame in frames:
            if frame.get("index") == 1:  # As if that release had given a false proof.
                frame["certificate"]["lower_bound"] = np.inf
                frame["curve"][:] = np.inf
            append_frame(file, frame)
    result = evaluate_rows(booster, attack="exact", resume=directory)
    pd.testing.assert_frame_equal(result.rows, evaluate_rows(booster, attack="exact").rows)
    stored = read_table("stopped_proof", "rows")
    np.testing.assert_allclose(result.rows["l2"][stored.index], stored["l2"])


def test_saved_evasion_refutes_a_new_proof(tmp_path, booster, monkeypatch):
    search = Record.of

    def overstate_bound(oracle, attack):
        return replace(search(oracle, attack), certificate=Certificate(np.inf, True))

    def stop_before_second_pass(audit, counterexamples):
        raise LookupError(sorted(counterexamples))

    monkeypatch.setattr(Record, "of", overstate_bound)
    monkeypatch.setattr("tabprobe.audit.counterexamples", lambda problem, records: {})
    monkeypatch.setattr("tabprobe.audit.Audit._without_engine", stop_before_second_pass)
    with pytest.raises(LookupError) as error:
        evaluate_rows(booster, attack="exact", resume=copy_run("stopped_proof", tmp_path))
    evaded = read_table("stopped_proof", "rows")[:SAVED_ROW_COUNT].query("success")
    assert error.value.args[0] == evaded.index.tolist()


def test_stopped_run_of_another_seed_is_refused_and_stays_resumable(tmp_path):
    directory = copy_run("stopped_search", tmp_path)
    with pytest.raises(tabprobe.InputError, match="changed since: the seed"):
        evaluate_rows(compute_score, resume=directory, seed=1, **SEARCH)
    assert (
        "had finished 12 rows" in evaluate_rows(compute_score, resume=directory, **SEARCH).notes[-1]
    )


def test_stopped_command_is_resumed_with_its_saved_settings(tmp_path, command):
    directory = copy_run("stopped_command", tmp_path)
    for name in ("table.csv", "booster.ubj"):
        shutil.copy(RELEASED / name, tmp_path)
    command("resume=stopped_command")
    rows = pd.read_parquet(directory / "rows.parquet")
    assert rows.index.tolist() == read_table("run", "rows").index.tolist()
    assert rows["proven"].all()
    assert "had finished 6 rows" in (directory / "report.html").read_text("utf-8")
