"""What the weak spots and the rest of the report cost beside the attack, in CPU seconds.

python benchmarks/weak_spots.py
"""

import tempfile
import time

from common import cell, show

CASES = [
    ("adult", "xgb", "default", {}),
    ("hate", "xgb", "default", {}),
    ("credit", "lgb", "default", {"norm": "cost"}),
    ("adult", "xgb", "whittle", {}),
    ("hate", "xgb", "hsj", {"budget": 25_000}),
]


def timed(work):
    started = time.process_time()
    return work(), time.process_time() - started


def measure(dataset, model, attack, options, rows):
    own = cell(dataset, model)
    result, attacking = timed(lambda: own.evaluate(attack, rows, n_jobs=1, **options))
    spots, studying = timed(lambda: result.weak_spots)
    with tempfile.TemporaryDirectory() as folder:
        _, saving = timed(lambda: result.save(folder))
    return {
        "case": f"{dataset}, {model}, {attack}",
        "evaluate": attacking,
        "weak spots": studying,
        "files": saving,
        "edits a row": spots.tried,
        "searches": sum(spots.verified.get("attacked_again", ())),
    }


if __name__ == "__main__":
    for case in CASES:  # Training, imports and compilation stay out of the figures.
        measure(*case, rows=4)
    show([measure(*case, rows=200) for case in CASES])
