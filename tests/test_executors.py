"""Rows are the same wherever they are searched, also when a worker is killed."""

import importlib
import os
import signal
import sys
import threading

import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier
from test_resume import FRAME, LABELS, Model, assert_same, audit
from test_scores import probability

import tabprobe
from tabprobe.attacks.base import Attack
from tabprobe.contract.tables import fit
from tabprobe.runner import runner, sharing
from tabprobe.runner.user_modules import UserModules

ATTACK = """
from dataclasses import dataclass
from tabprobe.attacks.base import Attack

@dataclass(frozen=True, kw_only=True)
class Towards(Attack):
    def search(self, oracle):
        from own_helper import STEP
        for share in range(10):
            oracle.ask(oracle.donors[0] * share * STEP + oracle.region.origin * (1 - share * STEP))
        return {"step": STEP}
"""


@pytest.fixture(scope="module")
def client():
    distributed = pytest.importorskip("distributed")
    from tabprobe.runner.cluster import local_cluster

    with local_cluster(2) as cluster, distributed.Client(cluster, set_as_default=False) as client:
        yield client


def logged(folder, dies_at=np.inf):
    """A model that logs its rows by process. One worker kills itself, after so many."""
    parent = os.getpid()

    def model(rows):
        with (folder / f"{os.getpid()}.rows").open("ab") as log:
            log.write(bytes(len(rows)))
            is_due = log.tell() > dies_at and os.getpid() != parent
        if is_due and not (folder / "killed").exists():
            (folder / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        return (rows.to_numpy().sum(axis=1) > 2).astype(int)

    return model


def rows_by_process(folder):
    return {int(log.stem): log.stat().st_size for log in folder.glob("*.rows")}


@pytest.mark.parametrize("executor", ["auto", "threads", "dask"])
def test_a_function_gives_the_same_rows_and_an_exact_count(executor, tmp_path, request):
    where = request.getfixturevalue("client") if executor == "dask" else executor
    result = audit(logged(tmp_path), executor=where, n_jobs=2)
    assert_same(result, audit(Model()))
    assert result.metrics["rows_sent"] == sum(rows_by_process(tmp_path).values())
    assert (len(rows_by_process(tmp_path)) > 1) == (executor == "dask")


def test_workers_give_an_attack_the_same_scores(client):
    class Margins(Attack):
        scores = True

        def search(self, oracle):
            oracle.ask(oracle.donors[0])
            return {"margin": oracle.margins[0]}

    here = audit(probability, 20, attack=Margins())
    assert np.isfinite(here.rows["margin"]).all()
    assert_same(audit(probability, 20, attack=Margins(), executor=client), here)


@pytest.mark.parametrize("executor", ["processes", "dask"])
def test_a_killed_worker_changes_no_row(executor, tmp_path, request):
    where = request.getfixturevalue("client").scheduler.address if executor == "dask" else executor
    result = audit(logged(tmp_path, dies_at=4_000), executor=where, n_jobs=2)
    assert (tmp_path / "killed").exists()
    assert_same(result, audit(Model()))


def test_a_model_that_fails_in_a_worker_is_resumed_here(tmp_path):
    expected = audit(whole := Model())

    def fails(rows, model=logged(tmp_path), parent=os.getpid()):  # noqa: B008
        answers = model(rows)
        assert os.getpid() == parent or rows_by_process(tmp_path)[os.getpid()] < whole.sent / 2
        return answers

    with pytest.raises(tabprobe.ModelError, match="AssertionError"):
        audit(fails, executor="processes", resume=tmp_path / "run")
    resumed = audit(fails, resume=tmp_path / "run")
    assert_same(resumed, expected)
    assert resumed.metrics["rows_sent"] == sum(rows_by_process(tmp_path).values())
    assert resumed.metrics["rows_sent"] < 1.1 * whole.sent


def test_proofs_on_a_compiled_model_come_back_from_a_cluster(client):
    model = fit("lgb", FRAME, LABELS)
    assert_same(audit(model, 8, attack="exact", executor=client), audit(model, 8, attack="exact"))


def test_a_users_attack_reaches_workers_that_lack_its_files(client, tmp_path, monkeypatch):
    """The cluster outlives a run, and must not keep that run's version of the code."""
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "own_attack.py").write_text(ATTACK)
    packed = UserModules.of

    def elsewhere(names):
        files = packed(names).files
        (tmp_path / "own_helper.py").unlink()
        return UserModules(files)

    monkeypatch.setattr(UserModules, "of", elsewhere)
    for step in (0.1, 0.05):
        (tmp_path / "own_helper.py").write_text(f"STEP = {step}")
        importlib.invalidate_caches()
        attack = importlib.import_module("own_attack").Towards()
        rows = audit(lambda rows: (rows.sum(axis=1) > 2) * 1, attack=attack, executor=client).rows
        assert set(rows["step"]) == {step}
    del sys.modules["own_attack"]


def test_only_a_long_run_on_a_librarys_model_starts_workers_unasked(monkeypatch):
    class Subclass(KNeighborsClassifier):
        pass

    def tasks_of_workers(model, seconds_per_process, expected):
        monkeypatch.setattr(runner, "SECONDS_PER_PROCESS", seconds_per_process)
        tasks.clear()
        assert_same(audit(model, n_jobs=2), expected)
        return len(tasks)

    def submit(pool, task, submit=sharing.Pool.submit):
        tasks.append(task)
        is_dealt.set()
        return submit(pool, task)

    def work(worklist, work=sharing.work):
        assert is_dealt.wait(120)  # This run is too short to outlast a worker's start.
        work(worklist)

    tasks, is_dealt = [], threading.Event()
    for owner, name, value in (
        (sharing, "TRIAL_SECONDS", 0),
        (sharing, "START_UP_SECONDS", 0),
        (sharing, "work", work),
        (sharing.Pool, "submit", submit),
    ):
        monkeypatch.setattr(owner, name, value)
    expected = audit(model := KNeighborsClassifier().fit(FRAME, LABELS))
    assert not tasks_of_workers(model, 1e6, expected)
    assert not tasks_of_workers(Subclass().fit(FRAME, LABELS), 1e-6, expected)
    assert tasks_of_workers(model, 1e-6, expected)


def test_what_cannot_run_is_refused_in_one_line():
    with pytest.raises(tabprobe.InputError, match="did you mean 'processes'"):
        audit(Model(), executor="process")
    lock = threading.Lock()
    with pytest.raises(tabprobe.InputError, match="cannot be sent to workers"):
        audit(lambda rows: lock and Model()(rows), executor="processes")
