"""Every file and command of docs/tutorial.md, as the page gives them."""

import json
import re
import runpy
import shlex
import shutil
import signal
import sys
from pathlib import Path

import pytest

from tabprobe.app import cli

PAGE = (Path(__file__).parents[1] / "docs" / "tutorial.md").read_text("utf-8")
BLOCKS = re.findall(r"^```(\w+)\n(.*?)^```$", PAGE, re.MULTILINE | re.DOTALL)


@pytest.fixture
def shell(tmp_path, monkeypatch, mirrored, store_template):
    """Runs a command in this process, in a folder that holds the data, and gives its status."""
    shutil.copy(mirrored("credit/UCI_Credit_Card.csv"), tmp_path)
    shutil.copy(store_template, tmp_path)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HYDRA_FULL_ERROR", "1")
    monkeypatch.setenv("COLUMNS", "200")
    programs = {"tabprobe": cli.main, "python": lambda: runpy.run_path(sys.argv[1])}

    def run(line):
        # MLflow keeps one connection for each address, so a relative one would outlive the folder.
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path}/mlflow.db")
        monkeypatch.setattr(sys, "argv", shlex.split(line, comments=True))
        try:
            programs[sys.argv[0]]()
        except SystemExit as stop:
            return stop.code
        return 0

    handler = signal.getsignal(signal.SIGTERM)
    yield run
    signal.signal(signal.SIGTERM, handler)


def without_figures(text):
    """They vary with the libraries' versions."""
    return " ".join(re.sub(r"[\d.,%+−–-]*\d[\d.,%–]*|─", "", text).split())


def test_the_tutorial_runs_as_written(shell, capsys):
    for language, block in BLOCKS:
        if language == "bash":
            for line in block.replace("\\\n", " ").splitlines():
                stated = re.search(r"# exits with status (\d+)", line)
                status, printed = shell(line), "".join(capsys.readouterr())
                assert status == int(stated[1] if stated else 0), printed
        elif language == "text":
            for line in block.splitlines():
                assert without_figures(line) in without_figures(printed)
        else:
            path = Path(re.search(r"^# (\S+\.\w+)$", block, re.MULTILINE)[1])
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(block, "utf-8")
    audit, hardened, release = (
        json.loads(Path(folder, "metrics.json").read_bytes())
        for folder in ("audit", "hardened", "release")
    )
    before, after = (
        hardened[f"hardening/{case}/evaded_within_5000"] for case in ("before", "after")
    )
    assert before == pytest.approx(1 - audit["epsilon_5000/certified_accuracy"])
    assert before > 0.1
    assert max(after, hardened["hardening/after_own_rows/evaded_within_5000"]) <= before / 2
    assert release["model/roc_auc"] >= audit["model/roc_auc"] - 0.01
