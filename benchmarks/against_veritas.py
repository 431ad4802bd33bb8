"""`exact` against Veritas under L∞, on one core, in one run. It needs the `bench` extra.

    python benchmarks/against_veritas.py [rows] [seconds a row] [data,sets]

Veritas knows no schema, so both get the numeric columns scaled to 0..1 and free to move. Our time
is that of the whole `evaluate` call. Its time is that of its searches alone, at 16 bisections.
"""

import sys
import time

import numpy as np
import veritas
from common import TREES, cell, geometric_mean, show

import tabprobe
from tabprobe.base.presets import preset
from tabprobe.models.training.targets import Trainer

FREE = {"features": {"*": {"type": "numeric", "min": -1, "max": 2, "scale": 1, "step": 1e-6}}}
REFERENCE_ROWS = 1_000


def as_addtree(forest):
    """The margin of the second class over the first, in Veritas's own format."""
    trees, values = veritas.AddTree(1, veritas.AddTreeType.REGR), forest.output_values()
    trees.set_base_score(0, float(forest.base[1] - forest.base[0]))
    for root in forest.roots:
        tree = trees.add_tree()
        pending = [(root, tree.root())]
        while pending:
            ours, theirs = pending.pop()
            node = forest.nodes[ours]
            if node["leaf"]:
                tree.set_leaf_value(theirs, 0, float(values[ours, 1] - values[ours, 0]))
                continue
            tree.split(theirs, int(node["feature"]), np.nextafter(node["threshold"], np.inf))
            pending += [(node["left"], tree.left(theirs)), (node["right"], tree.right(theirs))]
    return trees


def veritas_bounds(trees, row, seconds):
    sides = (trees, None) if trees.eval(row)[0, 0] > 0 else (None, trees)
    search = veritas.VeritasRobustnessSearch(
        row, 1.0, *sides, num_steps=16, max_time=seconds, silent=True
    )
    lower = search.search()[1]
    # Its own upper bound also falls when a step runs out of time, so its rows are measured instead.
    sign = 1 if sides[0] is None else -1
    rows = [own for own in map(np.array, search.generated_examples) if sign * trees.eval(own) > 0]
    return lower, min((np.abs(own - row).max() for own in rows), default=np.inf)


def measure(dataset, kind, rows, seconds):
    data = cell(dataset, kind).workspace.dataset
    (train, labels), test = data.part("target"), data.part("test")[0]
    train = train.select_dtypes("number").dropna(axis=1).astype(float)
    train = train.loc[:, train.nunique() > 1]
    low, span = train.min(), train.max() - train.min()
    train, test = (train - low) / span, ((test[train.columns][:rows] - low) / span).clip(0, 1)
    model = Trainer.of(preset("model", kind)).fit(train, labels)

    def ours(frame):
        attack = {"name": "exact", "time_limit": seconds}
        return tabprobe.evaluate(
            model, frame, None, train[:REFERENCE_ROWS], FREE, attack, None, "linf", None, [], 0, 1
        )

    trees = as_addtree(ours(test[:2]).model.backend.forest)
    started = time.process_time()
    result = ours(test)
    our_time, started = time.process_time() - started, time.process_time()
    lower, upper = np.transpose([veritas_bounds(trees, row, seconds) for row in test.to_numpy()])
    their_time = time.process_time() - started
    record = {
        "cell": f"{dataset} {kind}",
        "ours, s": our_time,
        "Veritas, s": their_time,
        "ratio": their_time / our_time,
        "we prove": result.metrics["proven_rate"],
        "it proves": np.mean(upper - lower <= 1e-3),
        "conflicts": np.sum(
            (result.distances < lower - 1e-5) | (upper < result.rows["lower_bound"] - 1e-5)
        ),
    }
    print(*record.values(), sep=",", file=sys.stderr)
    return record


def main(rows=40, seconds=10, datasets="url,hate"):
    cells = [(dataset, kind) for dataset in datasets.split(",") for kind in TREES]
    table = show([measure(*own, int(rows), float(seconds)) for own in cells])
    print(f"geometric mean: {geometric_mean(table['ratio']):.1f} times as fast as Veritas")


if __name__ == "__main__":
    main(*sys.argv[1:])
