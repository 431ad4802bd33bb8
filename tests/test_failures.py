"""Whatever fails round a command, its rows and its verdict are kept, and one line says what."""

import errno
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from tabprobe.app import cli, tracking
from tabprobe.base.locks import exclusive
from tabprobe.base.store import Store

# The test says what happens at which call, through a module that both can see.
MODEL = """
import events
def predict(rows):
    events.calls += 1
    events.due.pop(events.calls, int)()
    return (rows.to_numpy().sum(axis=1) > 1.5).astype(int)
"""
TABLE = ["dataset=file", "dataset.path=t.csv", "dataset.label=y", "rows=30", "budget=200"]
FUNCTION = ["model=file", "model.path=own_model:predict"]
RUN = [*TABLE, *FUNCTION, "attack=hsj", "detector=none", "hydra.run.dir=out"]


@dataclass
class Ended:
    status: int
    stdout: str
    errors: list[str]


@pytest.fixture
def tabprobe(tmp_path, store_template, monkeypatch, capsys):
    """Runs the command in this process. `at_call_20` happens inside the model."""
    frame = pd.DataFrame(np.random.default_rng(0).random((400, 3))).add_prefix("x")
    frame.assign(y=(frame.sum(axis=1) > 1.5) * 1).to_csv(tmp_path / "t.csv", index=False)
    (tmp_path / "own_model.py").write_text(MODEL)
    shutil.copy(store_template, tmp_path)
    events = type(sys)("events")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "events", events)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    monkeypatch.setattr("tabprobe.report.folder.draw_plots", lambda *_: [])  # They take seconds.
    store = f"tracking.uri=sqlite:///{tmp_path}/mlflow.db"

    def run(*arguments, at_call_20=int):
        events.calls, events.due, status = 0, {20: at_call_20}, 0
        monkeypatch.setattr(sys, "argv", ["tabprobe", *arguments, store])
        try:
            cli.main()
        except SystemExit as stop:
            status = stop.code
        stdout, stderr = capsys.readouterr()
        return Ended(status, stdout, stderr.splitlines())

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)
    sys.modules.pop("own_model", None)


def raises(error):
    def fail(*_, **__):
        raise error

    return fail


def terminate():
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(0.2)


@pytest.mark.parametrize(
    ("event", "status", "start", "state"),
    [
        (raises(TimeoutError("once")), 4, "error: the model failed: TimeoutError: once.", "FAILED"),
        (terminate, 143, "terminated.", "KILLED"),
    ],
)
def test_a_stopped_run_says_how_to_go_on(event, status, start, state, tabprobe, tracked_runs):
    stopped = tabprobe(*RUN, at_call_20=event)
    [line] = stopped.errors
    assert (stopped.status, line[: len(start)]) == (status, start)
    assert "resume=" in line
    assert [run.info.status for run in tracked_runs()] == [state]
    assert Path("out/rows.parquet").exists()
    assert not Path("out/metrics.json").exists()
    assert "the budget" in tabprobe(*RUN, "resume=out", "budget=201").errors[0]
    assert "repeat its model.path" in tabprobe("resume=out").errors[0]
    assert tabprobe(*FUNCTION, "resume=out").status == 0
    assert tabprobe(*RUN, "hydra.run.dir=whole").status == 0
    assert pd.read_parquet("out/rows.parquet").equals(pd.read_parquet("whole/rows.parquet"))
    assert not list(Path("mlruns").rglob("*.log"))


def test_a_new_run_sets_the_rows_of_a_stopped_one_aside(tabprobe):
    tabprobe(*RUN, at_call_20=raises(TimeoutError()))
    saved = {path.name: path.read_bytes() for path in Path("out/checkpoint").glob("*.log")}
    assert tabprobe(*RUN, "seed=1").status == 0
    assert {path.name: path.read_bytes() for path in Path("out/stopped").rglob("*.log")} == saved
    assert "no run to resume in gone" in tabprobe(*RUN, "resume=gone").errors[0]


def delete_experiment():
    client = tracking.mlflow.MlflowClient()
    client.delete_experiment(client.get_experiment_by_name("tabprobe").experiment_id)


@pytest.mark.parametrize("fault", ["deleted experiment", "artifact store"])
def test_the_verdict_outlives_the_tracker(fault, tabprobe):
    gate = ["gate.distance=0", "gate.min_robust_accuracy=0.5"]
    if fault == "artifact store":
        Path("mlruns").touch()
    ended = tabprobe(*RUN, *gate, at_call_20=delete_experiment if "deleted" in fault else int)
    [line] = ended.errors
    assert (ended.status, "Gate passed" in ended.stdout) == (6, True)
    assert line.startswith("error: cannot log to the MLflow store")
    assert json.loads(Path("out/metrics.json").read_text())["gate/passed"] == 1
    ended = tabprobe(*RUN, *gate, "gate.distance=1")
    assert (ended.status, ended.errors[-1][:11]) == (3, "Gate failed")
    assert json.loads(Path("out/metrics.json").read_text())["gate/passed"] == 0


def test_a_full_disk_loses_no_row(tabprobe, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pd.DataFrame, "to_parquet", raises(OSError(errno.ENOSPC, "full")))
        ended = tabprobe(*RUN)
    [line] = ended.errors
    assert (ended.status, line[:23]) == (5, "error: the disk is full")
    assert tabprobe(*RUN, "resume=out", at_call_20=raises(AssertionError())).status == 0


def test_a_cache_that_cannot_be_written_is_done_without(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    assert Store(tmp_path / "file").get("kind", (), lambda: "built") == "built"
    monkeypatch.setattr(np, "savez", raises(OSError(errno.ENOSPC, "full")))
    assert Store(tmp_path).get("kind", (), lambda: "built") == "built"
    assert not list(tmp_path.rglob("*.part"))


def test_a_second_run_in_a_folder_is_refused_and_touches_nothing(tabprobe):
    with exclusive(Path("out")):
        ended = tabprobe(*RUN)
        assert [path.name for path in Path("out").iterdir()] == [".lock"]
    assert (ended.status, ended.errors[0][:32]) == (2, "error: another run is using out;")


def test_compiled_code_does_without_a_damaged_or_unwritable_cache(tmp_path):
    (tmp_path / "own.py").write_text(
        "import os, pathlib\n"
        "from tabprobe.base.compiled import compiled\n"
        "def double(x): return 2 * x\n"
        "assert compiled(double)(2) == 4\n"
        "files = list(pathlib.Path('cache').rglob('*.nb?'))\n"
        "assert len(files) == 2\n"
        "for file in files:\n"
        "    file.write_bytes(file.read_bytes()[:40])\n"
        "    assert compiled(double)(2) == 4\n"
        "    assert file.stat().st_size > 40\n"
        "os.environ['NUMBA_CACHE_DIR'] = 'own.py/cache'\n"
        "assert compiled(double)(2) == 4\n"
    )
    variables = os.environ | {"NUMBA_CACHE_DIR": "cache"}
    subprocess.run([sys.executable, "own.py"], cwd=tmp_path, env=variables, check=True)
