"""The command line, run as users run it."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pandas as pd
import pytest
import xgboost
from conftest import ROOT, unused_port

from tabprobe.app.compose import settings_for
from tabprobe.base.presets import CONF, build, names
from tabprobe.contract.tables import mixed_table
from tabprobe.detectors.base import build_detectors
from tabprobe.models.training.targets import Trainer

OUTPUTS = {
    "metrics.json",
    "rows.parquet",
    "original.parquet",
    "adversarial.parquet",
    "report.html",
    "shap.png",
    "beeswarm.png",
    "waterfall.png",
    "detection.png",
}
OWN_MODEL = ["model=file", "model.path=model.json"]


@pytest.fixture
def own_model(tmp_path, loans):
    table = pd.read_csv(tmp_path / "loans.csv").astype(
        dict.fromkeys(["job", "grade", "region"], "category")
    )
    model = xgboost.XGBClassifier(n_estimators=20, enable_categorical=True)
    model.fit(table.drop(columns="default"), table["default"] == "good").save_model(
        tmp_path / "model.json"
    )
    return model


@pytest.mark.parametrize(
    "group", ["task", "dataset", "model", "attack", "detector", "defense", "experiment"]
)
def test_every_config_builds(group):
    given = {"dataset=file": ["dataset.label=y"], "model=file": ["model.path=x"]}
    given["model=http"] = ["model.url=http://127.0.0.1"]
    for choice in (f"{group}={name}" for name in names(group)):
        settings = settings_for(choice, *given.get(choice, []))
        assert build(settings["attack"])
        assert build(settings["defense"])
        assert build(settings["dependents"])
        assert len(build_detectors(settings["detector"])) == len(settings["detector"])
        assert all(build(step) is not None for step in settings["dataset"]["steps"])
        assert choice in given or None not in Trainer.of(settings["model"]).params.values()


def test_help_lists_the_choices_and_settings(command):
    page = command("--help").stdout
    assert re.search(r"attack=default +auto, .*hsj", page)
    assert "budget: null # queries per row" in page
    assert "radius: 0.3" in command("attack=hsj", "--help").stdout


def test_every_preset_changes_its_attack():
    for path in CONF.glob("preset/attack/*/*.yaml"):
        plain, changed = (
            build(settings_for(f"attack={path.stem}", *more)["attack"])
            for more in ([], [f"experiment={path.parent.name}"])
        )
        assert plain != changed


def test_the_readme_main_command(command, tmp_path, tracked_runs):
    """Run in the checkout, with what it writes sent elsewhere."""
    readme = (ROOT / "README.md").read_text()
    assert "./run-tests" in readme
    assert "./run-tests" in (ROOT / ".ci" / "run").read_text()
    if not (ROOT / ".venv").exists():
        pytest.skip("./run would install the project")
    words = re.search(r"^\./run( [^#\n]*)?(#.*)?$", readme, re.M)[0].partition("#")[0].split()
    places = [
        f"hydra.run.dir={tmp_path}/out",
        f"paths.cache={tmp_path}/cache",
        f"tracking.uri=sqlite:///{tmp_path}/mlflow.db",
    ]
    from tabprobe.app import tracking

    client = tracking.mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
    client.create_experiment("tabprobe", str(tmp_path / "mlruns"))
    done = subprocess.run([*words, *places], cwd=ROOT, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "Evaded" in done.stdout
    metrics, [run] = json.loads((tmp_path / "out" / "metrics.json").read_text()), tracked_runs()
    assert metrics["attacked_rows"] == 200
    assert metrics["success_rate"] > 0.95
    assert (run.info.run_name, run.info.status) == ("adult / xgb / default", "FINISHED")
    assert run.data.metrics["l2_median"] == metrics["l2_median"]
    assert run.inputs.dataset_inputs
    assert {artifact.path for artifact in client.list_artifacts(run.info.run_id)} >= OUTPUTS
    curve = "by_thousandths_of_distance/certified_accuracy"
    assert len(client.get_metric_history(run.info.run_id, curve)) > 10
    model = tracking.mlflow.sklearn.load_model(next(tmp_path.glob("mlruns/models/*/artifacts")))
    rows, edited = (
        pd.read_parquet(tmp_path / "out" / f"{name}.parquet") for name in ("rows", "adversarial")
    )
    assert (model.predict(edited) != (rows["label"] == ">50K")).equals(rows["success"])


def test_auditing_a_model_file_with_a_drafted_schema_and_a_gate(
    command, tmp_path, loans, own_model
):
    command(*loans, "task=schema", "hydra.run.dir=draft")
    audit = [
        *loans,
        *OWN_MODEL,
        "dataset.schema=draft/schema.yaml",
        "source=bad",
        "model.threshold=0.7",
        "detector=iforest",
    ]
    done = command(
        *audit,
        "attack=exact",
        "gate.distance=0.5",
        "gate.min_robust_accuracy=0.9",
        "hydra.run.dir=out",
        status=3,
    )
    assert "compiled tree engine" in done.stdout
    assert done.stderr.startswith("Gate failed")
    rows, edited = (
        pd.read_parquet(tmp_path / "out" / f"{name}.parquet") for name in ("rows", "adversarial")
    )
    assert set(rows["label"]) == {"bad"}
    assert rows["success"].all()
    assert (
        own_model.predict_proba(
            edited.astype(dict.fromkeys(["job", "grade", "region"], "category"))
        )[:, 1]
        >= 0.7
    ).all()
    assert (
        "Gate passed"
        in command(
            *audit, "dataset.reference=loans.csv", "gate.distance=0", "gate.min_robust_accuracy=0.5"
        ).stdout
    )


def test_users_text_stays_text_in_the_report(command, tmp_path):
    frame, labels = mixed_table()
    tag = "<script>document.title='ran'</script>$\\frac{a$"
    frame = frame.rename(columns={"income": tag, "debt": "=1+1"}).assign(
        y=labels.map({"good": "<b>good</b>", "bad": "[red]bad"})
    )
    frame.assign(customer_id=range(600), opened=pd.date_range("2020-01-01", periods=600)).to_csv(
        tmp_path / "=t.csv", index=False
    )
    done = command(
        "dataset=file",
        "dataset.path='=t.csv'",
        "dataset.label=Y",
        "model=lgb",
        "rows=12",
        "budget=300",
        "detector=shap",
        "hydra.run.dir=out",
        PYTHONIOENCODING="ascii",
    )
    assert "removed 1 columns: customer_id" in done.stdout
    assert "split opened" in done.stdout
    command("task=compare", "hydra.run.dir=tables")
    assert (
        (tmp_path / "tables" / "table2_success.csv")
        .read_text()
        .splitlines()[1]
        .lstrip('"')
        .startswith("'=t.csv")
    )
    page = (tmp_path / "out" / "report.html").read_text()
    assert "<script" not in page
    assert "<b>good" not in page
    assert not re.search(r'(src|href)="(?!data:)', page)
    if not (browser := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    flags = (
        "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
        "--disable-component-update --disable-sync"
    )
    flags = [
        *flags.split(),
        "--host-resolver-rules=MAP * ~NOTFOUND",
        f"--user-data-dir={tmp_path}/profile",
        *["--no-sandbox"] * (os.geteuid() == 0),
    ]
    dom = subprocess.run(
        [browser, *flags, "--dump-dom", (tmp_path / "out" / "report.html").as_uri()],
        capture_output=True,
        text=True,
        timeout=90,
    ).stdout
    assert "<title>Evasion audit" in dom
    assert "can be moved to" in dom
    assert "&lt;script&gt;" in dom
    assert dom.count("<img") >= 6


MISTAKES = {
    "empty file": (["dataset.path=empty.csv"], "empty.csv: the file is empty"),
    "one class": (["dataset.label=constant"], "must hold 2 to"),
    "missing label": (["dataset.label=defualt"], "did you mean 'default'"),
    "duplicate names": (["dataset.path=twice.csv"], "repeats the column names debt"),
    "other columns": (
        [*OWN_MODEL, "dataset.path=narrow.csv"],
        "expects columns that the table lacks: debt",
    ),
    "model raises": (["model=file", "model.path=broken:raises"], "the model failed: KeyError"),
    "model gives NaN": (["model=file", "model.path=broken:blank"], "returned NaN"),
    "contradiction": ([*OWN_MODEL, "dataset.schema=both.yaml"], "contradicts"),
    "call": ([*OWN_MODEL, "dataset.schema=call.yaml"], "functions cannot be called"),
    "no server": (["tracking.uri=http://127.0.0.1:PORT"], "cannot use the MLflow store"),
    "mistyped key": (["atack=hsj"], "did you mean 'attack'"),
    "mistyped value": (["attack=whitle"], "did you mean 'whittle'"),
    "key beside a variant": (["attack=transfer/gb", "attack.stpes=1"], "mean 'attack.steps'"),
    "unfit pairing": (["attack=cw"], "these fit here"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_gives_one_line_and_no_finished_run(
    mistake, command, tmp_path, loans, own_model, tracked_runs
):
    table = pd.read_csv(tmp_path / "loans.csv")
    files = {
        "empty.csv": "",
        "twice.csv": table.rename(columns={"age": "debt"}).to_csv(index=False),
        "narrow.csv": table.drop(columns="debt").to_csv(index=False),
        "broken.py": (
            "def raises(rows): return rows['gone']\ndef blank(rows): return rows['debt'] * "
            "float('nan')"
        ),
        "both.yaml": "rules: [age > 40, age < 30]",
        "call.yaml": "rules: ['abs(age) > 0']",
    }
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    arguments, message = MISTAKES[mistake]
    arguments = [argument.replace("PORT", str(unused_port())) for argument in arguments]
    [line] = command(*loans, *arguments, status=2).stderr.splitlines()
    assert message in line
    assert not list(tmp_path.rglob("metrics.json"))
    assert all(run.info.status == "FAILED" for run in tracked_runs())


def test_an_attack_and_a_detector_plug_in_from_outside(command, tmp_path, loans):
    """The files are those of docs/extending.md."""
    for name, text in re.findall(
        r"```\w+\n# (my_\S+)\n(.*?)```", (ROOT / "docs" / "extending.md").read_text(), re.S
    ):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    command(*loans, "attack=revert", "detector=distance", "hydra.run.dir=out", "-cd", "my_conf")
    metrics = json.loads((tmp_path / "out" / "metrics.json").read_text())
    assert metrics["success_rate"] > 0.9
    assert 0 <= metrics["distance/roc_auc"] <= 1
    guarded = command(*loans, "detector=distance", "defense=reject", "-cd", "my_conf")
    assert "The guard was not saved" in guarded.stdout
    subprocess.run(["python", "my_checks.py"], cwd=tmp_path, check=True)


@pytest.mark.slow
def test_defences_leave_what_users_can_load(command, tmp_path, loans):
    import tabprobe
    from tabprobe.models.files import load_model

    small = ["detector=iforest", "model=lgb"]
    command(*loans, *small, "task=train", "hydra.run.dir=plain")
    command(*loans, *small, "defense=reject", "hydra.run.dir=guarded")
    command(
        *loans,
        *small,
        "defense=adv_training",
        "defense.rounds=1",
        "defense.queries=50",
        "hydra.run.dir=hardened",
    )
    guard = tabprobe.load_guard(
        tmp_path / "guarded" / "guard.npz", load_model(str(tmp_path / "plain" / "model.skops"))
    )
    assert not guard.score(pd.read_parquet(tmp_path / "guarded" / "adversarial.parquet"))[
        "refused"
    ].any()
    rows, edited = (
        pd.read_parquet(tmp_path / "hardened" / f"{name}.parquet")
        for name in ("rows", "adversarial")
    )
    assert (
        load_model(str(tmp_path / "hardened" / "model.skops")).predict(edited) != rows["label"]
    ).all()


@pytest.mark.slow
def test_the_image_protocol_saves_a_hard_set_that_another_attack_takes(command, tmp_path):
    digits = [
        "experiment=rambo",
        "dataset=digits",
        "model=cnn",
        "model.params.epochs=6",
        "budget=600",
    ]
    command(*digits, "rows=10", "attack=hsj", "attack_set.hard_above=0.5", "hydra.run.dir=first")
    hard = pd.read_csv(tmp_path / "first" / "hard_set.csv")
    command(
        *digits,
        "attack_set.hard_set=first/hard_set.csv",
        "attack_set.starts=2",
        "hydra.run.dir=second",
    )
    assert list(pd.read_parquet(tmp_path / "second" / "rows.parquet").index) == list(
        hard["row"].repeat(2)
    )
    assert (tmp_path / "second" / "pictures.png").exists()
    command("task=compare", "task.thresholds=[0.5]", "hydra.run.dir=tables")
    assert pd.read_csv(tmp_path / "tables" / "hard_cases.csv")["pairs above"][0] == len(hard)
    assert pd.read_csv(tmp_path / "tables" / "start_sensitivity.csv")["starts"].tolist() == [2]


@pytest.mark.slow
def test_a_folder_of_images_and_an_exported_network(command, tmp_path):
    import numpy as np
    from PIL import Image

    for label, name in enumerate(["dark", "light"]):
        (tmp_path / "pictures" / name).mkdir(parents=True)
        for i, pixels in enumerate(
            np.random.default_rng(label).integers(0, 128, (40, 10, 12, 3), np.uint8)
        ):
            Image.fromarray(pixels + 127 * label).save(tmp_path / "pictures" / name / f"{i}.png")
    images = [
        "dataset=images",
        "dataset.path=pictures",
        "dataset.size=8",
        "rows=4",
        "budget=300",
        "detector=none",
    ]
    command(*images, "task=train", "model=cnn", "hydra.run.dir=trained")
    command(
        *images,
        "model=file",
        "model.path=trained/network.pt2",
        "model.allow_pickle=true",
        "attack=signopt",
        "hydra.run.dir=out",
    )
    assert pd.read_parquet(tmp_path / "out" / "rows.parquet")["success"].all()
    assert (tmp_path / "out" / "pictures.png").exists()


def test_ctrl_c_marks_the_run_killed_and_keeps_finished_rows(
    command, tmp_path, loans, tracked_runs
):
    (tmp_path / "slow.py").write_text(
        "import pathlib, time\nfrom tabprobe.attacks.base import Attack\n"
        "def search(oracle):\n"
        "    oracle.ask(oracle.donors[0])\n"
        "    while oracle.index == 5 and oracle.left():\n"
        "        pathlib.Path('stuck').touch(); time.sleep(0.02)\n"
        "class Slow(Attack):\n    def plan(self, problem): return search\n"
    )
    (tmp_path / "extra" / "attack").mkdir(parents=True)
    (tmp_path / "extra" / "attack" / "slow.yaml").write_text("_target_: slow.Slow")
    arguments = [
        "tabprobe",
        *loans,
        "attack=slow",
        "detector=none",
        "n_jobs=1",
        "hydra.run.dir=out",
        "-cd",
        "extra",
    ]
    process = subprocess.Popen(
        arguments, cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while not Path(tmp_path, "stuck").exists() and process.poll() is None:
        time.sleep(0.05)
    process.send_signal(signal.SIGINT)
    assert process.wait(60) == 130
    assert [run.info.status for run in tracked_runs()] == ["KILLED"]
    assert len(pd.read_parquet(tmp_path / "out" / "rows.parquet")) == 5
    assert not (tmp_path / "out" / "metrics.json").exists()
