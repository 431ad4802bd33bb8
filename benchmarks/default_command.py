"""The default command, first and repeated, beside that of another checkout.

    python benchmarks/default_command.py OLD_CHECKOUT [repeats]

Each side runs in a fresh copy of its `src` and `conf`, so its first run has no compiled code,
prepared data, model, detectors or MLflow store. The repeated runs take turns.
"""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd

SETTINGS = ("NUMBA_CACHE_DIR", "PYTHONDONTWRITEBYTECODE", "MLFLOW_TRACKING_URI")


def fresh_copy(checkout, folder):
    caches = shutil.ignore_patterns("__pycache__")
    for part in ("src", "conf"):
        shutil.copytree(checkout / part, folder / part, ignore=caches)
    return folder


def timed(folder):
    """Seconds on the clock, and in the processor for the command and the processes it awaits."""
    variables = {name: value for name, value in os.environ.items() if name not in SETTINGS}
    started, before = time.perf_counter(), os.times()
    subprocess.run(
        [sys.executable, "-m", "src.main"],
        cwd=folder,
        env=variables | {"PYTHONPATH": str(folder / "src")},
        check=True,
        capture_output=True,
    )
    after = os.times()
    processor = sum(after[2:4]) - sum(before[2:4])
    return {"seconds": time.perf_counter() - started, "CPU seconds": processor}


def main(old, repeats=5):
    checkouts = {"old": Path(old), "new": Path(__file__).resolve().parents[1]}
    with tempfile.TemporaryDirectory() as scratch:
        folders = {side: fresh_copy(own, Path(scratch, side)) for side, own in checkouts.items()}
        records = [
            {"run": run, "side": side, **timed(folder)}
            for run in ["first", *["repeated"] * int(repeats)]
            for side, folder in folders.items()
        ]
    table = pd.DataFrame(records).groupby(["side", "run"]).median()
    sides = {"old": table.loc["old"], "new": table.loc["new"]}
    print(pd.concat(sides | {"new / old": sides["new"] / sides["old"]}, axis=1).round(2))


if __name__ == "__main__":
    main(*sys.argv[1:])
