import logging
import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import hypothesis
import pytest

# The tests run two at a time, and idle OpenMP threads would spin against each other.
os.environ.setdefault("OMP_WAIT_POLICY", "passive")
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
os.environ["DVC_NO_ANALYTICS"] = "true"
for variable in ("MLFLOW_TRACKING_URI", "MLFLOW_RUN_ID", "MLFLOW_EXPERIMENT_NAME"):
    os.environ.pop(variable, None)

ROOT = Path(__file__).parents[1]
MIRROR = Path(os.environ.setdefault("TABPROBE_DATA", str(ROOT.parent / "shared" / "data")))
os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
hypothesis.settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis.settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def no_tracking_left_behind():
    """MLflow exports the store that it is given, which later commands would inherit."""
    yield
    os.environ.pop("MLFLOW_TRACKING_URI", None)


@pytest.fixture(autouse=True)
def no_logger_left_disabled():
    """Hydra disables all loggers when a test runs the command in this process."""
    level = logging.root.level
    yield
    logging.root.setLevel(level)
    for logger in logging.root.manager.loggerDict.values():
        logger.disabled = False


@pytest.fixture(scope="session")
def mirrored():
    def path(name):
        if not (MIRROR / name).exists():
            pytest.skip(f"the data mirror lacks {name}")
        return MIRROR / name

    return path


@pytest.fixture(scope="session")
def store_template(tmp_path_factory):
    """Creating an MLflow store takes seconds, so tests copy this one."""
    from tabprobe.app import tracking

    path = tmp_path_factory.mktemp("template") / "mlflow.db"
    tracking.mlflow.MlflowClient(f"sqlite:///{path}").search_experiments()
    return path


@pytest.fixture
def loans(tmp_path):
    """Settings for a small table of our own, saved in the test's folder."""
    from tabprobe.contract.tables import mixed_table

    frame, labels = mixed_table(800)
    frame.assign(default=labels).to_csv(tmp_path / "loans.csv", index=False)
    return [
        "dataset=file",
        "dataset.path=loans.csv",
        "dataset.label=default",
        "rows=12",
        "budget=300",
    ]


@pytest.fixture
def command(tmp_path, store_template):
    """Runs the installed command in the test's folder, and checks its exit status."""
    shutil.copy(store_template, tmp_path)

    def run(*arguments, status=0, **variables):
        done = subprocess.run(
            ["tabprobe", *arguments],
            cwd=tmp_path,
            capture_output=True,
            text=True,
            env=os.environ | variables,
            timeout=600,
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done

    return run


@pytest.fixture
def tracked_runs(tmp_path):
    from tabprobe.app import tracking

    def runs():
        client = tracking.mlflow.MlflowClient(f"sqlite:///{tmp_path}/mlflow.db")
        return client.search_runs(
            [experiment.experiment_id for experiment in client.search_experiments()]
        )

    return runs


@pytest.fixture(autouse=True)
def without_users_modules():
    """Only our own finders go afterwards: one that a library added must last as long as it does."""
    yield
    sys.meta_path[:] = [
        own for own in sys.meta_path if type(own).__module__ != "tabprobe.app.user_code"
    ]


@pytest.fixture
def checkout(tmp_path):
    """A copy of what a clone holds, short of the tests and docs."""
    folder = tmp_path / "checkout"
    for name in ("conf", "src", "scripts"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in (
        "dvc.yaml",
        "params.yaml",
        "MLproject",
        "pyproject.toml",
        "README.md",
        "LICENSE",
        ".dvcignore",
        ".gitignore",
        "run",
    ):
        shutil.copy(ROOT / name, folder)
    return folder


def unused_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
