"""The table that the field's papers print: robust accuracy by model, attack and size of edit."""

from collections.abc import Iterator, Sequence

import numpy as np

from tabprobe.comparison.pools import Pool, pooled, pooled_share
from tabprobe.comparison.runs import Records, Run, grouped
from tabprobe.report.numbers import exact, with_interval
from tabprobe.results.robustness import typical_sizes
from tabprobe.schema.distance import NORM_NAMES

NOT_SEARCHED, LOOSE = "not searched", "†"
EXPLANATION = (
    "The share of test rows that the model gets right and that no edit up to the size ε was found "
    "to flip, so a lower figure means a stronger attack. Without labels it is the share of "
    "decisions that hold. A certified line counts only rows that are proven to hold."
)
FOOTNOTE = f"{LOOSE} This attack searched at a larger size, so it may have missed edits this small."


def sizes_for(runs: list[Run], epsilon: Sequence[float]) -> list[float]:
    """Those in `epsilon`, or else those of the runs, or else some that suit their distances."""
    radii = {run.accuracy.searched_within for run in runs} - {np.inf}
    asked = {size for run in runs for size in run.epsilon} | radii
    distances = np.concatenate([run.distances for run in runs])
    return list(epsilon or sorted(asked) or typical_sizes(distances))


def unit(run: Run) -> str:
    """What a run's sizes are measured in."""
    currency = run.stored.description["currency"]
    return f"cost in {currency}" if run.norm == "cost" and currency else NORM_NAMES[run.norm]


def table(runs: list[Run], sizes: Sequence[float]) -> Records:
    """A line for each model and attack, for the runs of one data set."""
    for pool in pooled(runs):
        heading = {key: value for key, value in pool.heading.items() if key != "dataset"}
        clean = [run.accuracy.unattacked for run in pool.runs]
        heading |= {"rows": row_count(pool), "no attack": pooled_share(clean)}
        yield heading | dict(_cells(pool, sizes, certified=False))
        if all(run.accuracy.has_proofs for run in pool.runs):
            proven = {"attack": f"{pool.labels['attack']}, certified"}
            yield heading | proven | dict(_cells(pool, sizes, certified=True))


def row_count(pool: Pool) -> str:
    """The rows that were attacked with each seed."""
    counts = [len(run.rows) for run in pool.runs]
    return "–".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def _cells(pool: Pool, sizes: Sequence[float], certified: bool) -> Iterator[tuple[str, str]]:
    accuracy = pool.first.accuracy
    for size in sizes:
        if size > accuracy.searched_within:
            text = NOT_SEARCHED
        elif len(pool.runs) > 1:
            text = pooled_share([run.accuracy.at(size, certified) for run in pool.runs])
        else:
            text = with_interval(accuracy.at(size, certified), *accuracy.interval(size, certified))
        was_asked = all(size in run.epsilon for run in pool.runs)
        is_loose = 0 < size < accuracy.searched_within < np.inf and not was_asked
        yield f"ε = {exact(size)}", text + f" {LOOSE}" * is_loose


def by_seed(runs: list[Run], epsilon: Sequence[float]) -> Records:
    """The numbers behind the tables, with a line for each run and size.

    Args:
        runs: Those of all data sets.
        epsilon: The sizes; if empty, each data set's own.
    """
    for _, own in grouped(runs, "dataset"):
        sizes = sizes_for(own, epsilon)
        for run in own:
            for line in run.accuracy.table(sizes).to_dict("records"):
                yield {**run.labels, "norm": run.norm, **line}
