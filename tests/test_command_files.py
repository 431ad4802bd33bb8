"""What the command reads from config files, and what it writes or must not write."""

import os
import re
import shutil
import signal
import sys
from contextlib import nullcontext
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import yaml
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

from tabprobe.app import cli
from tabprobe.app.secrets import validate_tracking_transport
from tabprobe.base.errors import InputError
from tabprobe.base.presets import DefaultBudget
from tabprobe.base.redaction import redact

MODEL_SOURCE = """
calls = []
failing_call = None
def predict(rows):
    calls.append(len(rows))
    assert len(calls) != failing_call
    return (rows.to_numpy().sum(axis=1) > 1).astype(int)
"""
TABLE = ["dataset=file", "dataset.path=table.csv", "dataset.label=y"]
MODEL = ["model=file", "model.path=scoring:predict"]
SEARCH = ["rows=20", "budget=150", "attack=hsj", "detector=none", "weak_spots=false", "n_jobs=1"]
RUN = [*TABLE, *MODEL, *SEARCH, "hydra.run.dir=out"]
PASSWORD = "p@ss/w0rd"
URI = f"nosuchdb://user:{PASSWORD}@127.0.0.1/runs"


@pytest.fixture
def run_command(tmp_path, store_template, monkeypatch, capsys):
    """Run the command in this process, check its exit status, and return what it printed."""
    table = pd.DataFrame(np.random.default_rng(0).random((200, 2)), columns=["a", "b"])
    table.assign(y=(table.sum(axis=1) > 1).astype(int)).to_csv(tmp_path / "table.csv", index=False)
    shutil.copy(store_template, tmp_path)
    exec(MODEL_SOURCE, vars(module := type(sys)("scoring")))
    monkeypatch.setitem(sys.modules, "scoring", module)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tabprobe.report.folder.draw_plots", lambda *_: [])
    environment = dict(os.environ)
    handler = signal.getsignal(signal.SIGTERM)

    def run(*arguments, status=0, failing_call=None, **variables):
        module.calls = []
        module.failing_call = failing_call
        os.environ.update({"MLFLOW_TRACKING_URI": f"sqlite:///{tmp_path}/mlflow.db"} | variables)
        monkeypatch.setattr(sys, "argv", ["tabprobe", *arguments])
        exit_status = 0
        try:
            cli.main()
        except SystemExit as error:
            exit_status = error.code
        output = "".join(capsys.readouterr())
        assert exit_status == status, output
        return output

    yield run
    signal.signal(signal.SIGTERM, handler)
    os.environ.clear()
    os.environ.update(environment)


@pytest.fixture
def jobs(monkeypatch):
    """The jobs that the command creates, which are then not run."""
    created_jobs = []
    monkeypatch.setattr(cli, "_task", lambda _: SimpleNamespace(run=created_jobs.append))
    return created_jobs


def read_tree(directory):
    paths = (path for path in Path(directory).rglob("*") if path.name != ".lock")
    return {path: path.read_bytes() for path in paths if path.is_file()}


def write_config(path, text):
    (path := Path("my_conf", path)).parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def read_seed(directory):
    return yaml.safe_load(Path(directory, ".hydra/config.yaml").read_text())["seed"]


def test_finished_run_survives_refused_and_failed_reruns(run_command):
    run_command(*RUN)
    expected = read_tree("out")
    run_command(*RUN, "target=typo", status=2)
    run_command(*RUN, "attack.steps=1m", status=2)
    assert read_tree("out") == expected
    output = run_command(*RUN, "seed=1", failing_call=15, status=4)
    assert f"resume={Path('out').resolve()} " in output
    assert expected.items() <= read_tree("out").items()
    run_command(*MODEL, "resume=out")
    assert read_seed("out") == 1
    assert read_tree("out").keys() == expected.keys()
    assert Path("out/rows.parquet").read_bytes() != expected[Path("out/rows.parquet")]


def test_every_stopped_run_can_be_resumed(run_command):
    Path("out/checkpoint").mkdir(parents=True)
    Path("out/checkpoint/training.log").write_text("user")
    for seed in range(3):
        run_command(*RUN, f"seed={seed}", failing_call=15, status=4)
    run_command(*RUN, "target=typo", status=2)
    directories = ["out/stopped", "out/stopped-2", "out"]
    assert list(map(read_seed, directories)) == [0, 1, 2]
    for directory in directories:
        assert "afresh" not in run_command(*MODEL, f"resume={directory}")
    assert Path("out/checkpoint/training.log").read_text() == "user"


@pytest.mark.parametrize(
    ("arguments", "name"),
    [
        (RUN, "metrics.json"),
        ([*TABLE, "task=schema"], "schema.yaml"),
        ([*TABLE, "task=train", "model=rf", "model.params.n_estimators=2"], "model.skops"),
        (RUN, ".hydra/hydra.yaml"),
    ],
)
def test_tasks_refuse_to_replace_a_user_file(arguments, name, run_command):
    (path := Path("out", name)).parent.mkdir(parents=True)
    path.write_text("user")
    assert Path(name).parts[0] in run_command(*arguments, "hydra.run.dir=out", status=2)
    assert path.read_text() == "user"


@pytest.mark.parametrize("source", ["argument", "file", "variable"])
@pytest.mark.parametrize("flags", [[], ["-m"]])
def test_password_is_neither_saved_nor_printed(source, flags, run_command):
    write_config("experiment/own.yaml", f"# @package _global_\ntracking: {{uri: '{URI}'}}")
    arguments = {
        "argument": [f"tracking.uri={URI}"],
        "file": ["experiment=own", "-cd", "my_conf"],
        "variable": [],
    }
    variables = {"MLFLOW_TRACKING_URI": URI} if source == "variable" else {}
    command = [*flags, *RUN, "hydra.sweep.dir=out", *arguments[source]]
    output = run_command(*command, status=2, **variables)
    assert "nosuchdb://[hidden]@127.0.0.1/runs" in output
    assert "w0rd" not in output
    assert list(Path("out").rglob("config.yaml"))
    assert not [path for path, content in read_tree("out").items() if b"w0rd" in content]


def test_password_still_reaches_the_job(run_command, jobs):
    run_command("-m", f"tracking.uri={URI},{URI.replace('w0rd', 'other')}")
    expected = [URI, URI.replace("w0rd", "other")]
    assert [job.settings["tracking"]["uri"] for job in jobs] == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("https://token@host/a@b", "https://[hidden]@host/a@b"),
        ("no file s3:/key:a/b@host/x", "no file s3:/[hidden]@host/x"),
        ("db://host/x?timeout=3&password=abc", "db://host/x?timeout=3&password=[hidden]"),
        ("models:/loans@champion", None),
        ("hf://owner/name@main", None),
        ("http://host:5000/a@b", None),
        ("sqlite:////home/a@b/mlflow.db", None),
    ],
)
def test_redaction(text, expected):
    assert redact(text) == (expected or text)


def test_minimal_dataset_file_takes_the_defaults_of_a_table(run_command, jobs):
    write_config("dataset/own.yaml", "{name: own, path: table.csv, label: y}")
    write_config("dataset/typo.yaml", "{name: own, path: table.csv, lable: y}")
    run_command(*TABLE, "dataset.split.test=0.4")
    run_command("dataset=own", "dataset.split.test=0.4", "-cd", "my_conf")
    assert jobs[1].settings["dataset"] == jobs[0].settings["dataset"] | {"name": "own"}
    assert "did you mean 'label'" in run_command("dataset=typo", "-cd", "my_conf", status=2)


def test_saved_config_replays_the_same_job(run_command, jobs):
    run_command(*RUN)
    run_command("--config-path", "out/.hydra", "--config-name", "config")
    config = yaml.safe_load((path := Path("out/.hydra/config.yaml")).read_text())
    del config["goal"], config["gate"]["no_worse"], config["model"]["bands"]
    del config["dataset"]["header"], config["attack"]["start_tries"]
    write_config("older.yaml", path.read_text())
    path.write_text(yaml.safe_dump(config))
    run_command("-cp", "out/.hydra")
    assert [job.labels for job in jobs] == [jobs[0].labels] * 3
    run_command("-cp", "my_conf", "-cn", "older")
    for job in jobs:
        job.settings["dataset"].pop("header", None)
    assert [job.settings for job in jobs] == [jobs[0].settings] * 4
    assert jobs[3].choices["attack"] == "hsj"


def test_budget_is_a_default_unless_the_user_sets_it(run_command, jobs):
    write_config("attack/inherited.yaml", "defaults: [whittle]")
    write_config("attack/explicit.yaml", "defaults: [whittle, _self_]\nbudget: 10000")
    for argument in ("seed=0", "attack=inherited", "attack=explicit", "attack.budget=10000"):
        run_command(argument, "-cd", "my_conf")
    is_default = [isinstance(job.settings["attack"]["budget"], DefaultBudget) for job in jobs]
    assert is_default == [True, True, False, False]


@pytest.mark.parametrize(
    "argument", ["model.allow_pickle='false'", "rows=0", "attack_set.pairs=no", "model.threshold=2"]
)
def test_invalid_setting_is_refused_by_name(argument, run_command):
    assert f"`{argument.partition('=')[0]}` must" in run_command(*RUN, argument, status=2)


def test_null_gate_is_no_gate(run_command, jobs):
    run_command(*RUN)
    run_command(*RUN, "gate=null")
    assert jobs[1].settings["gate"] == jobs[0].settings["gate"]


@pytest.mark.parametrize(
    ("uri", "token", "is_allowed", "is_refused"),
    [
        (f"http://user:{PASSWORD}@mlflow.example", "", False, True),
        ("http://mlflow.example", "w0rd", False, True),
        ("http://mlflow.example", "w0rd", True, False),
        ("http://mlflow.example", "", False, False),
        ("https://mlflow.example", "w0rd", False, False),
        (f"http://user:{PASSWORD}@127.0.0.1:5000", "w0rd", False, False),
    ],
)
def test_tracking_credentials_need_encryption(uri, token, is_allowed, is_refused, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_TOKEN", token)
    refusal = pytest.raises(InputError, match=r"unencrypted to http://mlflow\.example\. ")
    with refusal if is_refused else nullcontext():
        validate_tracking_transport({"uri": uri, "allow_insecure_http": is_allowed})


def test_black_box_identifier_stays_out_of_mlflow(run_command):
    table = pd.read_csv("table.csv").assign(ssn=[f"PRIVATE{index}" for index in range(200)])
    table.to_csv("table.csv", index=False)
    sys.modules["scoring"].decide = lambda rows: (rows["a"] + rows["b"] > 1).astype(int)
    run_command(*RUN, "model.path=scoring:decide")
    uploads = read_tree("mlruns")
    assert list(pd.read_parquet(next(Path("mlruns").rglob("original.parquet")))) == ["a", "b"]
    assert not [path for path, content in uploads.items() if b"PRIVATE" in content]


def select_columns():
    return make_column_transformer(("passthrough", ["a", "b"]))


def drop_with_feature_engine():
    return pytest.importorskip("feature_engine.selection").DropFeatures(["ssn", "phone", "ward"])


def drop_with_skrub():
    return pytest.importorskip("skrub").DropCols(["ssn", "phone", "ward"])


def drop_with_function():
    return make_pipeline(
        make_column_transformer(("passthrough", ["a", "b", "ssn"])),
        FunctionTransformer(lambda cells: cells[:, :2].astype(float)),
    )


@pytest.mark.parametrize(
    ("create_step", "defense"),
    [
        (select_columns, "none"),
        (select_columns, "reject"),
        (drop_with_feature_engine, "none"),
        (drop_with_skrub, "none"),
        (drop_with_function, "none"),
    ],
)
def test_dropped_columns_stay_out_of_mlflow(create_step, defense, run_command):
    table = pd.read_csv("table.csv").assign(
        ssn=[f"PRIVATE{index}" for index in range(200)],
        phone=7_654_000 + np.arange(200),
        ward=["PRIVATE_A", "PRIVATE_B"] * 100,
    )
    table.to_csv("table.csv", index=False)
    model = make_pipeline(create_step(), LogisticRegression())
    sys.modules["scoring"].model = model.fit(table.drop(columns="y"), table["y"])
    run_command(*RUN, "model.path=scoring:model", f"defense={defense}", "detector=iforest")
    uploads = {path.name: path for path in read_tree("mlruns")}
    assert {"report.html", "run.json", "adversarial.parquet"} <= uploads.keys()
    assert "guard.npz" not in uploads
    assert list(pd.read_parquet(uploads["original.parquet"])) == ["a", "b"]
    for path in uploads.values():
        is_table = path.suffix == ".parquet"
        text = pd.read_parquet(path).to_csv() if is_table else path.read_text("latin-1")
        assert not re.search(r"PRIVATE|\b7,?654,?[01]\d\d\b", text), path
    assert b"PRIVATE" not in Path("mlflow.db").read_bytes()
    assert pd.read_parquet("out/original.parquet")["ssn"].str.startswith("PRIVATE").all()
