"""What `baseline` and `task=compare` cost in CPU seconds, on a small and a large input.

python benchmarks/comparing.py
"""

import json
import shutil
import tempfile
import time
from itertools import product
from pathlib import Path

from common import cell, show

from tabprobe.comparison.document import write_comparison
from tabprobe.comparison.runs import read_run

OPTIONS = {"norm": "cost", "epsilon": [1_000, 5_000], "n_jobs": 1, "weak_spots": False}
SMALL, LARGE = 200, 5_000


def timed(function, *arguments, **keywords):
    started = time.process_time()
    return function(*arguments, **keywords), time.process_time() - started


def baselines(folder):
    """A shallower booster against the usual one on credit, with and without the comparison."""
    old, new = cell("credit", "xgb"), cell("credit", "xgb", "model.params.max_depth=2")
    new.evaluate("exact", 10, baseline=old.evaluate("exact", 10, **OPTIONS), **OPTIONS).save(folder)
    for rows in (SMALL, LARGE):
        old.evaluate("exact", rows, **OPTIONS).save(saved := folder / str(rows))
        record = {"rows": f"{rows:,}"}
        for name, baseline in (("alone", None), ("with baseline", saved)):
            result, record[name] = timed(new.evaluate, "exact", rows, baseline=baseline, **OPTIONS)
            record[f"saving, {name}"] = timed(result.save, folder / "new")[1]
        yield record | {"change at NT$1,000": result.baseline.table["change"][0]}


def comparisons(folder):
    """Copies of one run under other names, as only the time matters."""
    for rows, shape in ((SMALL, (2, 2, 1)), (LARGE, (4, 6, 5))):
        copies = []
        for model, attack, seed in product(*map(range, shape)):
            copy = shutil.copytree(folder / str(rows), folder / f"{rows}-{model}-{attack}-{seed}")
            description = json.loads((copy / "run.json").read_bytes())
            description |= {"model": f"model {model}", "attack": f"attack {attack}"}
            description["setup"]["seed"] = seed
            (copy / "run.json").write_text(json.dumps(description))
            copies.append(copy)
        runs, reading = timed(list, map(read_run, copies))
        writing = timed(write_comparison, runs, None, Path(tempfile.mkdtemp(dir=folder)))[1]
        yield {"runs": len(runs), "rows": f"{rows:,}", "reading": reading, "writing": writing}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        show(baselines(Path(scratch)))
        show(comparisons(Path(scratch)))
