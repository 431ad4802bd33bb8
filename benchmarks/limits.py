"""Start-up, scaling with rows and cores, and a large file.

python benchmarks/limits.py [start_up | scaling | cores | many_rows | memory | million]...
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, nullcontext
from functools import partial
from pathlib import Path
from statistics import median

import pandas as pd
from common import cell, show
from generated import table, timed_command
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from tabprobe.base.parallel import on_one_core

REPEATS = 3


def record(label, runs):
    seconds, memory = zip(*runs, strict=True)
    return {"command": label, "seconds": median(seconds), "peak MB": max(memory)}


def start_up(folder):
    """The first run has no compiled code, MLflow store, model or detectors."""
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled")
    records = [record("default, first", [timed_command(folder)])]
    for words in ("", "attack=hsj dataset=hate", "--help", "atack=hsj"):
        status = 2 if words.startswith("atack") else 0
        runs = [timed_command(folder, *words.split(), status=status) for _ in range(1 + REPEATS)]
        records.append(record(words or "default, repeated", runs[1:]))
    del os.environ["NUMBA_CACHE_DIR"]
    started = time.perf_counter()
    subprocess.run([sys.executable, "-c", "import tabprobe"], check=True)
    show([*records, {"command": "import tabprobe", "seconds": time.perf_counter() - started}])


def seconds_to_attack(place, attack, rows, **options):
    started = time.perf_counter()
    result = place.evaluate(attack, rows, **options)
    assert len(result.rows) == rows
    return time.perf_counter() - started


def scaling(folder):
    """Whole calls on the URL data."""
    trees = cell("url", "xgb")
    reference = trees.workspace.dataset.part("target")
    logistic = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1_000)).fit(*reference)
    records = []
    for target, place, model, attack, budget in (
        ("xgb", trees, None, "hsj", 50_000),
        ("xgb", trees, None, "whittle", 10_000),
        ("logistic", trees, logistic, "whittle", 10_000),
        ("mlp", cell("url", "mlp"), None, "hsj", 5_000),
        ("function", trees, logistic.predict, "hsj", 5_000),
    ):
        timed = partial(seconds_to_attack, place, attack, model=model, budget=budget)
        timed(2)
        small, large, single = (
            median(timed(rows, n_jobs=jobs) for _ in range(REPEATS))
            for rows, jobs in ((100, 2), (1_000, 2), (1_000, 1))
        )
        ratios = {"ten times the rows": large / small, "two cores over one": single / large}
        records.append({"target": target, "attack": attack, **ratios})
    show(records)


def cores(folder):
    """Whole calls of about half a minute on one core, and the same calls on two."""
    place = cell("url", "mlp")
    network = MLPClassifier((128, 64), max_iter=20, random_state=0)
    reference = place.workspace.dataset.part("target")
    records = []
    for target, rows, model in (
        ("mlp", 500, None),
        ("scikit-learn network", 400, make_pipeline(StandardScaler(), network).fit(*reference)),
    ):
        timed = partial(seconds_to_attack, place, "whittle", model=model)
        timed(2, budget=100)
        with held_to(1):
            single = timed(rows, n_jobs=1)
        with held_to(2):
            double = timed(rows, n_jobs=2)
        seconds = {"one core, s": single, "two cores, s": double, "ratio": single / double}
        records.append({"target": target, "rows": rows, **seconds})
    show(records)


@contextmanager
def held_to(count):
    """Threads and processes that start inside the block inherit the limit."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:count])
    with on_one_core() if count == 1 else nullcontext():
        yield
    os.sched_setaffinity(0, allowed)


def many_rows(folder):
    """Whole commands with the default detectors, on 20 columns and 100 trees."""
    import xgboost

    frame, labels = table(20, 150_000)
    rows = pd.concat([frame, labels], axis=1).round(6)
    rows[:20_000].to_parquet(folder / "reference.parquet")
    rows[20_000:].to_parquet(folder / "t.parquet")
    xgboost.XGBClassifier().fit(frame[:20_000], labels[:20_000]).save_model(folder / "m.json")
    own = "dataset=file dataset.path=t.parquet dataset.reference=reference.parquet dataset.label=y"
    own = f"{own} model=file model.path=m.json attack=hsj budget=500".split()
    timed_command(folder, *own, "rows=2")  # fits the detectors
    records = []
    for words in ("rows=10000", "rows=100000"):
        before = os.times()
        records.append(record(words, [timed_command(folder, *own, words)]))
        records[-1]["CPU seconds"] = sum(os.times()[2:4]) - sum(before[2:4])
    show(records)


def memory(folder):
    """On Adult, with a compiled model and with one whose queries are merged."""
    records = []
    for model in ("xgb", "mlp"):
        words = f"model={model}", "attack=hsj", "budget=5000"
        timed_command(folder, *words, "rows=2")  # trains the model and the detectors
        for rows in ("rows=1000", "rows=10000"):
            records.append(record(f"{words[0]} {rows}", [timed_command(folder, *words, rows)]))
    show(records)


def million(folder):
    import xgboost

    frame, labels = table(50, 1_000_000)
    pd.concat([frame, labels], axis=1).round(6).to_csv(folder / "t.csv", index=False)
    xgboost.XGBClassifier().fit(frame[:100_000], labels[:100_000]).save_model(folder / "m.json")
    own = ["dataset=file", "dataset.path=t.csv", "dataset.label=y"]
    models = ("model=file model.path=m.json", "model=xgb")
    show([record(words, [timed_command(folder, *own, *words.split())]) for words in models])


if __name__ == "__main__":
    mirror = Path(os.environ.get("TABPROBE_DATA", "data"))
    os.environ["TABPROBE_DATA"] = str(mirror.resolve())
    for part in sys.argv[1:] or ["start_up", "scaling", "cores", "many_rows", "memory", "million"]:
        with tempfile.TemporaryDirectory() as scratch:
            globals()[part](Path(scratch))
