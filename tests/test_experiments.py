"""Sweeps, tuning, DVC, MLproject and stores."""

import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import time
import urllib.request
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
import yaml
from conftest import ROOT, unused_port

from tabprobe.base.store import Store
from tabprobe.comparison.significance import holm

QUICK = ["detector=none", "model=lgb"]


def test_a_sweep_shares_rows_survives_a_failure_and_resumes(command, tmp_path, loans, tracked_runs):
    sweep = ["-m", *loans, "model=lgb", "attack=cw,hsj,transfer,exact"]
    assert "failed: " in command(*sweep, "hydra.sweep.dir=first", status=2).stderr
    indexes = [list(pd.read_parquet(path).index) for path in tmp_path.glob("first/*/rows.parquet")]
    assert len(indexes) == 3
    assert indexes[0] == indexes[1] == indexes[2]
    assert len({run.data.tags["sweep"] for run in tracked_runs()}) == 1
    assert command(*sweep, status=2).stdout.count("skipped") == 3 == len(tracked_runs())
    command("task=compare", "hydra.run.dir=tables")
    assert pd.read_csv(tmp_path / "tables" / "table1_models.csv")["model"].tolist() == [
        "lgb",
        "surrogate",
    ]
    ratios = (
        pd.read_csv(tmp_path / "tables" / "minimum.csv", index_col="attack")["median ratio"]
        .str.split()
        .str[0]
    )
    assert ratios.astype(float).min() >= 1
    assert len(list(tmp_path.glob("tables/fig*.png"))) == 3
    tests = pd.read_csv(tmp_path / "tables" / "tests.csv")
    assert len(tests)
    assert (tests["p (Holm)"] >= tests["p"]).all()


def test_holm_matches_a_worked_example():
    np.testing.assert_allclose(holm(np.array([0.01, 0.04, 0.03, 0.005])), [0.03, 0.06, 0.06, 0.02])


@pytest.mark.parametrize("launcher", ["joblib", "submitit_local"])
def test_launchers(launcher, command, loans, tracked_runs):
    command("-m", *loans, *QUICK, "attack=hsj,boundary", f"hydra/launcher={launcher}")
    assert [run.info.status for run in tracked_runs()] == ["FINISHED"] * 2


def test_four_jobs_at_once_in_an_empty_folder(tmp_path, loans, tracked_runs):
    (tmp_path / "counted.py").write_text(
        "from sklearn.tree import DecisionTreeClassifier\n"
        "def make(**_):\n    open('trainings', 'a').write('x')\n    return "
        "DecisionTreeClassifier(max_depth=3)\n"
    )
    arguments = ["tabprobe", *loans, *QUICK, "model.estimator=counted.make"]
    jobs = [
        subprocess.Popen([*arguments, f"attack={name}"], cwd=tmp_path)
        for name in ("hsj", "boundary", "signopt", "whittle")
    ]
    assert [job.wait(600) for job in jobs] == [0] * 4
    assert [run.info.status for run in tracked_runs()] == ["FINISHED"] * 4
    assert (tmp_path / "trainings").read_text() == "x"
    assert sqlite3.connect(tmp_path / "mlflow.db").execute("pragma integrity_check").fetchall() == [
        ("ok",)
    ]


def test_a_file_half_written_by_a_killed_job_is_never_used(tmp_path):
    script = (
        "import os, pathlib, numpy\nfrom tabprobe.base.store import Store\n"
        "def dies(file, **_): file.write(bytes(10**6)); os.kill(os.getpid(), 9)\n"
        "numpy.savez = dies\n"
        "Store(pathlib.Path('cache')).get('model', (1,), lambda: numpy.zeros(10**6))"
    )
    assert (
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == -signal.SIGKILL
    )
    assert next(tmp_path.glob("cache/model/.*.part")).stat().st_size
    store = Store(tmp_path / "cache")
    assert [
        store.get("model", (1,), lambda value=value: value) for value in ("whole", "unused")
    ] == ["whole"] * 2


def test_a_run_works_after_kills_while_the_store_is_made_and_while_logging(
    tmp_path, loans, tracked_runs
):
    arguments = ["tabprobe", *loans, *QUICK, "attack=hsj"]
    for sign in (".mlflow.db.part", "outputs/*/*/report.html"):
        job = subprocess.Popen(arguments, cwd=tmp_path)
        while not list(tmp_path.glob(sign)) and job.poll() is None:
            time.sleep(0.005)
        job.kill()
        assert job.wait() == -signal.SIGKILL
    subprocess.run(arguments, cwd=tmp_path, check=True)
    assert sorted(run.info.status for run in tracked_runs()) == ["FINISHED", "RUNNING"]


def test_tuning_resumes_and_training_picks_it_up(command, tmp_path, loans, tracked_runs):
    for trials in (2, 4):
        command(*loans, "model=lgb", "task=tune", f"task.trials={trials}")
    command(*loans, "model=lgb", "task=train", "model.params.max_depth=2")
    trials = [run for run in tracked_runs() if "mlflow.parentRunId" in run.data.tags]
    assert sorted(run.info.run_name for run in trials) == [f"trial {number}" for number in range(4)]
    best = min(trials, key=lambda run: run.data.metrics["log_loss"]).data.params
    trained = next(
        run for run in tracked_runs() if run.data.tags.get("task") == "train"
    ).data.params
    assert (trained["trained.learning_rate"], trained["trained.max_depth"]) == (
        best["learning_rate"],
        "2",
    )


def test_a_tracking_server(command, tmp_path, loans, tracked_runs):
    address = f"http://127.0.0.1:{(port := unused_port())}"
    variables = os.environ | {
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_MODEL_CATALOG_URI": "",
    }
    server = subprocess.Popen(
        [
            "mlflow",
            "server",
            "--port",
            str(port),
            "--workers",
            "1",
            "--backend-store-uri",
            "sqlite:///mlflow.db",
        ],
        cwd=tmp_path,
        env=variables,
        start_new_session=True,
    )
    try:
        for _ in range(240):
            with suppress(OSError), urllib.request.urlopen(f"{address}/health"):
                break
            time.sleep(0.5)
        command(*loans, *QUICK, MLFLOW_TRACKING_URI=address)
        assert "default" in command("task=compare", MLFLOW_TRACKING_URI=address).stdout
    finally:
        os.killpg(server.pid, signal.SIGKILL)
    assert list(tmp_path.glob("mlartifacts/**/report.html"))
    assert tracked_runs()[0].info.status == "FINISHED"


def test_mlflow_run(checkout, store_template, tmp_path, tracked_runs):
    shutil.copy(store_template, tmp_path)
    arguments = [
        "mlflow",
        "run",
        ".",
        "--env-manager",
        "local",
        "-e",
        "evaluate",
        "--experiment-name",
        "project",
    ]
    parameters = ["-P", "attack=hsj", "-P", "rows=6", "-P", "budget=200", "-P", "detector=none"]
    subprocess.run(
        [*arguments, *parameters],
        cwd=checkout,
        env=os.environ | {"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db"},
        check=True,
    )
    [run] = tracked_runs()
    assert run.info.status == "FINISHED"
    assert run.data.metrics["attacked_rows"] == 6


@pytest.mark.slow
def test_dvc_rebuilds_only_what_an_edit_touches(checkout, store_template, tmp_path):
    def call(*words):
        done = subprocess.run(words, cwd=checkout, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def stages_run():
        return {
            line.split("'")[1]
            for line in call("dvc", "repro").splitlines()
            if line.startswith("Running stage")
        }

    # The installed package reads the real conf/, so the test's settings go on the command lines.
    stages = (
        (checkout / "dvc.yaml")
        .read_text()
        .replace("task=tune", "task=tune task.trials=1 task.max_rows=2000")
    )
    (checkout / "dvc.yaml").write_text(
        stages.replace(
            "attack=${item.attack}", "attack=${item.attack} rows=6 budget=200 detector=shap"
        )
    )
    (checkout / "params.yaml").write_text(
        yaml.safe_dump(
            {"datasets": ["adult"], "models": ["xgb", "lgb"], "attacks": ["hsj"], "seed": 0}
        )
    )
    shutil.copy(store_template, checkout)
    call("git", "init")
    (checkout / ".dvc").mkdir()
    shutil.copy(ROOT / ".dvc" / "config", checkout / ".dvc")
    assert len(stages_run()) == 9
    assert not stages_run()
    assert len(json.loads(call("dvc", "metrics", "show", "--json"))[""]["data"]) == 2
    edited = checkout / "conf" / "model" / "lgb.yaml"
    edited.write_text(edited.read_text().replace("n_estimators: 100", "n_estimators: 50"))
    assert (rerun := stages_run())
    assert all("lgb" in stage or stage == "compare" for stage in rerun)
    call("dvc", "remote", "add", "--default", "folder", str(tmp_path / "remote"))
    call("dvc", "push")
    for folder in ("artifacts", ".dvc/cache"):
        shutil.rmtree(checkout / folder)
    call("dvc", "pull")
    assert (checkout / "artifacts" / "comparison" / "comparison.md").exists()
    assert not stages_run()
