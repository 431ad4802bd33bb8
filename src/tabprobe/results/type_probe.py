"""Testing whether a model reads as a number a column that was inferred to be categorical."""

import numpy as np

from tabprobe.base.statistics import evenly_spread
from tabprobe.models.model import Model
from tabprobe.results.rejected_trials import call_or_none

TYPE_PROBE_ROWS, TYPE_PROBE_GAPS = 32, 4
# The gaps, a value beyond each end, and the sample as text and as numbers.
TYPE_PROBE_ROWS_PER_COLUMN = TYPE_PROBE_ROWS * (TYPE_PROBE_GAPS + 4)
SCORE_TOLERANCE = 1e-6


def is_read_as_number(model: Model, index: int, sample: np.ndarray) -> bool:
    """Whether the model tells apart values of column `index` that are none of its levels.

    An encoder of categories rejects all such values, or treats them alike. Levels that are text
    must also get the same scores as their numbers, which a hash of the text does not.
    """
    feature = model.schema.features[index]
    if isinstance(next(iter(feature.levels or ())), str) and not _parses_text(model, index, sample):
        return False
    levels = np.sort(np.array(feature.levels, float))
    margin = np.ceil(np.ptp(levels)) + 2
    in_gaps = np.setdiff1d(np.floor((levels[1:] + levels[:-1]) / 2), levels)
    values = np.array(
        [levels[0] - margin, *evenly_spread(in_gaps, TYPE_PROBE_GAPS), levels[-1] + margin]
    )
    frame = model.schema.decode(np.tile(sample, (len(values), 1)))
    frame[feature.name] = values.repeat(len(sample)).astype(
        int if feature.dtype.kind in "iu" else float
    )
    if (scores := call_or_none(lambda: model.classifier.scores(frame))) is None:
        return False
    spread = np.ptp(scores.reshape(len(values), -1), axis=0).max()
    return bool(spread > SCORE_TOLERANCE * max(1, np.abs(scores).max()))


def _parses_text(model: Model, index: int, sample: np.ndarray) -> bool:
    """Whether the scores of `sample` stay the same when text column `index` is cast to float."""
    frame = model.schema.decode(sample)
    converted = frame.astype({model.schema.names[index]: float})
    scores = call_or_none(lambda: model.classifier.scores(converted))
    return scores is not None and np.allclose(scores, model.classifier.scores(frame))
