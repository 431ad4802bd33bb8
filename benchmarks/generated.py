"""Generated tables and models of any size, to which no setting was tuned."""

import subprocess
import sys
import time
from functools import cache
from pathlib import Path

import pandas as pd
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import tabprobe
from tabprobe.base.presets import preset
from tabprobe.models.training.targets import Trainer

TEST_ROWS, REFERENCE_ROWS = 6_000, 3_000
# A child starts with its parent's peak memory, so a small process stands in between.
PEAK_MEMORY = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss // 1024)
sys.exit(status)
"""


@cache
def table(width, rows=TEST_ROWS + REFERENCE_ROWS):
    informative = min(width, 30) * 2 // 3
    values, labels = make_classification(rows, width, n_informative=informative, random_state=width)
    return pd.DataFrame(values).add_prefix("x"), pd.Series(labels, name="y")


def reference(width):
    return tuple(part[TEST_ROWS:] for part in table(width))


@cache
def model(kind, width):
    if kind == "function":  # a cheap one, so that the time is ours
        return model("logistic", width).predict_proba
    if kind == "logistic":
        return LogisticRegression(C=0.01).fit(*reference(width))
    return Trainer.of(preset("model", kind)).fit(*reference(width))


def timed_call(kind, width, rows, **options):
    (frame, labels), fitted = table(width), model(kind, width)
    started = time.perf_counter()
    tabprobe.evaluate(fitted, frame[:rows], labels[:rows], reference(width), **options)
    return time.perf_counter() - started


def timed_command(folder, *arguments, status=0):
    """Seconds, and peak memory in MB."""
    command = [sys.executable, "-c", PEAK_MEMORY, Path(sys.executable).with_name("tabprobe")]
    started = time.perf_counter()
    done = subprocess.run([*command, *arguments], cwd=folder, capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode != status:
        raise RuntimeError(f"{' '.join(arguments)}: {done.stderr}")
    return seconds, int(done.stdout)
