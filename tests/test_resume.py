"""A stopped run goes on where it was, and gives the rows of one that was never stopped."""

import multiprocessing
import os
import pickle
import signal
import threading
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import tabprobe
from tabprobe.attacks.base import Attack, as_attack
from tabprobe.base.frames import append_frame, read_frames
from tabprobe.contract.tables import fit
from tabprobe.runner import answer_files

FRAME = pd.DataFrame(np.random.default_rng(0).random((400, 4))).add_prefix("x")
LABELS = (FRAME.sum(axis=1) > 2).astype(int)
ROWS, BUDGET = 60, 400


def audit(model, rows=ROWS, **options):
    options = {"attack": "hsj", "budget": BUDGET, "detectors": [], "n_jobs": 1} | options
    return tabprobe.evaluate(model, FRAME[:rows], LABELS[:rows], (FRAME, LABELS), **options)


def assert_same(result, expected):
    pd.testing.assert_frame_equal(result.rows, expected.rows, check_exact=True)
    pd.testing.assert_frame_equal(result.adversarial, expected.adversarial, check_exact=True)
    np.testing.assert_array_equal(result.progress, expected.progress)


@dataclass
class Model:
    """Counts the rows that it is sent, and is out of order after so many."""

    lasts: float = np.inf
    edge: float = 2
    sent: int = 0

    def __call__(self, rows):
        self.sent += len(rows)
        if self.sent > self.lasts:
            raise TimeoutError("no answer")
        return (rows.to_numpy().sum(axis=1) > self.edge).astype(int)


@dataclass(frozen=True, kw_only=True)
class Uneven(Attack):
    """Rows end at different times, so a stop finds some finished and others under way."""

    def plan(self, problem):
        inner = as_attack("hsj").plan(problem)

        def search(oracle):
            oracle.limit = 100 + oracle.below(oracle.budget - 100)
            inner(oracle)
            on_finished(oracle.queries)
            return {"limit": np.int64(oracle.limit), "note": "done"}

        return search


def on_finished(queries):
    """A process that is to be killed replaces this."""


def run_until_killed(model, folder, queries):
    """Logs each query once it is answered, and kills itself once there were so many."""
    log = (folder / "queries").open("ab", buffering=0)
    due = log.tell() + queries

    def count(queries):
        log.write(bytes(queries))
        if log.tell() > due:
            os.kill(os.getpid(), signal.SIGKILL)

    def function(rows):
        count(len(rows))
        return Model()(rows)

    if model is not None:
        globals()["on_finished"] = count
    result = audit(model or function, attack=Uneven(), resume=folder)
    (folder / "result").write_bytes(pickle.dumps(result.rows))


@pytest.fixture(scope="module")
def quick_processes():
    """They fork from a server that has imported everything, and has run no OpenMP code."""
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["tabprobe.evaluation", "tabprobe.contract.tables", "pytest"])
    return context


@pytest.mark.parametrize("route", ["compiled", "merged"])
def test_kills_at_random_moments_change_nothing_and_cost_little(route, tmp_path, quick_processes):
    model = LogisticRegression().fit(FRAME, LABELS) if route == "compiled" else None
    expected = audit(model or (counted := Model()), attack=Uneven())
    assert expected.model.opaque == (route == "merged")
    total = expected.rows["queries"].sum() if model else counted.sent
    for share in (*np.random.default_rng(1).uniform(0.1, 0.4, 2), 1):
        arguments = model, tmp_path, share * total
        (process := quick_processes.Process(target=run_until_killed, args=arguments)).start()
        process.join()
        assert process.exitcode == (0 if share == 1 else -signal.SIGKILL)
    rows = pickle.loads((tmp_path / "result").read_bytes())
    pd.testing.assert_frame_equal(rows, expected.rows, check_exact=True)
    assert total <= (tmp_path / "queries").stat().st_size <= 1.1 * total


def test_a_failing_model_gives_the_finished_rows_and_the_run_goes_on(tmp_path, monkeypatch):
    monkeypatch.setattr(answer_files, "MAX_FILE_BYTES", 10_000)
    expected = audit(whole := Model(), attack=Uneven())
    with pytest.raises(tabprobe.ModelError, match="TimeoutError: no answer") as failure:
        audit(first := Model(lasts=0.8 * whole.sent), attack=Uneven(), resume=tmp_path)
    partial = failure.value.result
    assert 5 < len(partial.rows) < ROWS
    pd.testing.assert_frame_equal(partial.rows, expected.rows.loc[partial.rows.index])
    pd.testing.assert_frame_equal(partial.adversarial, expected.adversarial.loc[partial.rows.index])
    resumed = audit(second := Model(), attack=Uneven(), resume=tmp_path)
    assert_same(resumed, expected)
    assert resumed.metrics["rows_sent"] == first.sent + second.sent < 1.1 * whole.sent
    assert not list(tmp_path.rglob("answers*"))
    assert_same(audit(third := Model(), attack=Uneven(), resume=tmp_path), expected)
    assert third.sent < 3 * ROWS + expected.metrics["rows_sent/checks"]


def test_detectors_are_not_fitted_to_the_models_answers_twice(tmp_path):
    expected = audit(Model(), 10, detectors=["iforest", "shap"], resume=tmp_path)
    assert_same(
        audit(again := Model(), 10, detectors=["iforest", "shap"], resume=tmp_path), expected
    )
    assert again.sent < len(FRAME) / 2 < expected.metrics["rows_sent/detectors"]


def test_files_that_are_cut_anywhere_still_give_the_same_rows(tmp_path):
    expected, random = audit(whole := Model(), attack=Uneven()), np.random.default_rng(0)
    for attempt in range(3):
        with pytest.raises(tabprobe.ModelError):
            audit(Model(0.8 * whole.sent), attack=Uneven(), resume=tmp_path / str(attempt))
        for file in (tmp_path / str(attempt)).rglob("*.log"):
            kept = file.read_bytes()[: random.integers(file.stat().st_size) * bool(attempt)]
            file.write_bytes(kept + random.bytes(20))
        assert_same(audit(Model(), attack=Uneven(), resume=tmp_path / str(attempt)), expected)


def test_a_frame_with_objects_in_it_is_not_read(tmp_path):
    class Objects(np.ndarray):
        dtype = type("Kind", (), {"kind": "f", "str": "O"})

    with (tmp_path / "log").open("wb") as file:
        append_frame(file, {"a": np.arange(3), "b": np.inf})
        append_frame(file, {"a": np.arange(3).view(Objects)})
    [(frame, _)] = read_frames(tmp_path / "log")
    assert (frame["a"].tolist(), frame["b"]) == ([0, 1, 2], np.inf)


def test_saved_answers_go_only_to_the_queries_that_they_were_for(tmp_path):
    @dataclass(frozen=True, kw_only=True)
    class Unseeded(Attack):
        def search(self, oracle):
            while oracle.left():
                fooled = oracle.ask(np.random.default_rng().random(4))
                assert not oracle.budget or fooled == (
                    (oracle.asked().sum() > 2) != (oracle.region.origin.sum() > 2)
                )

    with pytest.raises(tabprobe.ModelError):
        audit(Model(lasts=2_000), attack=Unseeded(), budget=50, resume=tmp_path)
    assert audit(Model(), attack=Unseeded(), budget=50, resume=tmp_path).rows["success"].all()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        ({"seed": 1}, "the seed"),
        ({"budget": 401}, "the budget"),
        ({"norm": "linf"}, "the norm"),
        ({"attack": {"name": "hsj", "steps": 3}}, "the attack"),
        ({"rows": 59}, "the test rows"),
        ({"target": 1}, "the labels or the goal"),
        ({"schema": {"features": {"x0": {"mutable": False}}}}, "the schema"),
        ({"model": Model(edge=2.3)}, "the model"),
        ({"model": Model(edge=2.004)}, "the model's answers"),
    ],
)
def test_a_change_is_refused_by_name(change, named, tmp_path):
    expected = audit(Model(), resume=tmp_path)
    with pytest.raises(tabprobe.InputError, match=f"changed since: {named}[.,]"):
        audit(**{"model": Model()} | change, resume=tmp_path)
    assert_same(audit(Model(), resume=tmp_path, n_jobs=2), expected)


def test_proofs_are_saved_with_their_rows(tmp_path, monkeypatch):
    model = fit("lgb", FRAME, LABELS)
    expected = audit(model, 8, attack="exact", resume=tmp_path)
    assert expected.rows["proven"].any()
    monkeypatch.setattr("tabprobe.runner.records.Record.of", lambda *_: pytest.fail("searched"))
    assert_same(audit(model, 8, attack="exact", resume=tmp_path), expected)


def test_a_folder_serves_one_run_at_a_time(tmp_path):
    attacking, release = threading.Event(), threading.Event()

    def waits(rows):
        if (tmp_path / "checkpoint").exists():
            attacking.set()
            release.wait()
        return Model()(rows)

    (first := threading.Thread(target=audit, args=[waits, 4], kwargs={"resume": tmp_path})).start()
    try:
        assert attacking.wait(120)
        with pytest.raises(tabprobe.InputError, match="another run is using"):
            audit(Model(), 4, resume=tmp_path)
    finally:
        release.set()
        first.join()
