"""The detectors by direction. One that does well overall can be blind in the one that matters."""

from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tabprobe.base.statistics import rate_with_interval
from tabprobe.detectors.assessment import auc_over_classes
from tabprobe.schema.decimals import is_within

if TYPE_CHECKING:
    from tabprobe.results.result import Result

MAX_DIRECTIONS = 6
MIN_EVASIONS = 10


def detection_table(result: Result) -> pd.DataFrame:
    """A line for each direction and detector. `Result.detection` describes the columns.

    Args:
        result: The evaluation.
    """
    if not result.readings:
        return pd.DataFrame()
    evading, benign = result.readings
    within = is_within(result.distances[result.rows["success"]], result.size)
    lines = []
    for source, target, own in _directions(result):
        alike = np.isin(benign.labels, evading.labels[own])
        for name, flags in evading.flags.items():
            lines.append(
                {"source": source, "target": target, "detector": name}
                | {"evasions": (own & within).sum(), "evasions_of_any_size": own.sum()}
                | {"benign_rows": alike.sum()}
                | rate_with_interval("detection_rate", flags[own & within])
                | rate_with_interval("detection_rate_at_any_size", flags[own])
                | rate_with_interval("false_positive_rate", benign.flags[name][alike])
                | {"roc_auc": auc_over_classes(name, evading, benign, own)}
            )
    table = pd.DataFrame(lines, dtype=object)  # Beside None, a class 1 would else become 1.0.
    return pd.concat([table.iloc[:, :2], table.iloc[:, 2:].infer_objects()], axis=1)


def _directions(result: Result) -> Iterator[tuple[Any, Any, np.ndarray]]:
    """In the verdict's order, with a mask of the evasions. None stands for any class."""
    evaded = result.rows[result.rows["success"]]
    sources, targets = (evaded[name].to_numpy(object) for name in ("label", "adversarial_label"))
    counts = Counter(zip(sources, targets, strict=True))
    if len(counts) > MAX_DIRECTIONS:  # Most then have too few evasions to tell anything.
        yield None, None, np.ones(len(evaded), bool)
        counts = Counter((source, None) for source in sources)
        counts = Counter({pair: count for pair, count in counts.items() if count >= MIN_EVASIONS})
    ranks = {source: rank for rank, source in enumerate(result.directions["source"])}
    for source, target in sorted(counts, key=lambda own: (ranks.get(own[0], 0), -counts[own])):
        yield source, target, (sources == source) & (target is None or targets == target)
