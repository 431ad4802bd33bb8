"""Choosing the Readout by which a model's back end gives the model's own scores."""

from collections.abc import Iterator

import numpy as np

from tabprobe.base.statistics import evenly_spread, logit
from tabprobe.models.backends import readout as forms
from tabprobe.models.backends.links import Link
from tabprobe.models.backends.readout import Readout
from tabprobe.models.inspection.classes import sklearn_name
from tabprobe.models.model import Model

CHECKED_ROWS = 256
MAX_ERROR = 1e-4
# Whole forests often agree, and their 0 must not lie hundreds of logits from a single vote.
FOREST_FLOOR = 1e-4
FIRST_KNOTS, REFINEMENTS, KNOT_ERROR = 2049, 24, 1e-6
OWN_THRESHOLDS = {
    "FixedThresholdClassifier": "threshold",
    "TunedThresholdClassifierCV": "best_threshold_",
}


def readout_of(model: Model, sample: np.ndarray) -> Readout:
    """The Readout for a model that has scores.

    Args:
        model: The model.
        sample: Encoded rows on which to compare a compiled engine with the model's own scores.
    """
    if model.traits.network:
        return _of_network(model)
    if model.opaque:
        return _of_own_scores(model)
    rows = evenly_spread(sample, CHECKED_ROWS)
    outputs = model.backend.scores(rows, 1)
    scores = model.classifier.answers(model.schema.decode(rows))[1]
    for readout in _candidates(model, outputs, scores):
        if _gives(readout, outputs, scores):
            return readout
    # Its decision function is then the nearest to a score that the engine has.
    width = outputs.shape[1]
    return Readout(form=forms.MIRRORED if width == 2 else forms.RAW, width=width)


def _width(model: Model) -> int:
    return 1 if model.bands else len(model.classes)


def _has_probabilities(model: Model) -> bool:
    classifier, bands = model.classifier, model.bands
    if not bands:
        return classifier.probabilities and classifier.score is not None
    is_meant = bands.is_of_probability or classifier.score is not classifier.decide
    return is_meant and bool((np.abs(classifier.sample_scores - 0.5) <= 0.5).all())


def _as_given(model: Model) -> int:
    return forms.PROBABILITIES if _has_probabilities(model) else forms.RAW


def _of_network(model: Model) -> Readout:
    network = model.backend.network
    form = _as_given(model) if network.gives_score else forms.LOGITS
    return Readout(form=form, width=_width(model), cut=logit(network.threshold or 0.5))


def _of_own_scores(model: Model) -> Readout:
    cut = 0.0 if model.bands else logit(model.classifier.threshold or _own_threshold(model))
    return Readout(form=_as_given(model), width=_width(model), cut=cut)


def _own_threshold(model: Model) -> float:
    """The probability from which scikit-learn's wrappers answer the second class."""
    wrapper = model.classifier.original
    name = OWN_THRESHOLDS.get(sklearn_name(wrapper) or "")
    if not name or wrapper.response_method == "decision_function":
        return 0.5
    threshold = getattr(wrapper, name)
    if isinstance(threshold, str) or not 0 < threshold < 1:
        return 0.5
    is_of_first = getattr(wrapper, "pos_label", None) == wrapper.classes_[0]
    return 1 - threshold if is_of_first else threshold


def _candidates(model: Model, outputs: np.ndarray, scores: np.ndarray) -> Iterator[Readout]:
    """The ways in which libraries make scores of what an engine sums."""
    width = outputs.shape[1]
    plain = Readout(form=_as_given(model), width=width, floor=FOREST_FLOOR)
    yield plain
    if width > 2:
        for form in (forms.LOGITS, forms.SIGMOIDS, forms.SIGMOID_SHARES):
            yield plain.replace(form=form)
        return
    yield plain.replace(form=forms.EXPONENTS)
    # A binary engine holds its cut-off as output 0.
    cut = outputs[0, 0] if width == 2 else 0.0
    yield plain.replace(form=forms.LOGITS, cut=cut)
    yield plain.replace(form=forms.LOGITS)
    if plain.form == forms.PROBABILITIES:
        link = model.backend.link
        knots, log_odds = _tabulated(link) if link.curve else _line(outputs[:, -1], scores[:, -1])
        curved = plain.replace(form=forms.LOGITS, knots=knots, log_odds=log_odds)
        yield curved.replace(cut=curved.logit(cut) if width == 2 else 0.0)


def _gives(readout: Readout, outputs: np.ndarray, scores: np.ndarray) -> bool:
    ours, logits = np.empty(outputs.shape), np.empty(readout.width)
    for row, own in zip(np.array(outputs, float, order="C"), ours, strict=True):
        readout.read(row, logits, own)
    tolerance = MAX_ERROR * np.abs(scores).max()
    return ours.shape == scores.shape and np.allclose(ours, scores, rtol=0, atol=tolerance)


def _log_odds(probabilities: np.ndarray, floor: float) -> np.ndarray:
    probabilities = probabilities.clip(0, 1)
    return np.log((probabilities + floor) / (1 - probabilities + floor))


def _line(margins: np.ndarray, probabilities: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Two knots, for a booster whose log-odds are a multiple of its margin."""
    weighted = margins * probabilities * (1 - probabilities)
    slope = weighted @ _log_odds(probabilities, KNOT_ERROR**2) / (weighted @ margins or 1)
    return np.array([0.0, 1.0]), np.array([0.0, slope])


def _tabulated(link: Link) -> tuple[np.ndarray, np.ndarray]:
    """Knots so close together that straight lines between their log-odds follow the link."""
    knots = np.unique(np.sinh(np.linspace(-12, 12, FIRST_KNOTS)).clip(*link.span))
    floor = KNOT_ERROR / 10 if link.span == (0, 1) else np.finfo(float).eps
    scores = link.score(knots)
    for _ in range(REFINEMENTS):
        middles, log_odds = (knots[1:] + knots[:-1]) / 2, _log_odds(scores, floor)
        found, guessed = link.score(middles), 1 / (1 + np.exp(-(log_odds[1:] + log_odds[:-1]) / 2))
        # A kink next to a probability of 0 or 1 does not show in the middle.
        is_steep = (np.abs(np.diff(log_odds)) > 1) & (np.abs(np.diff(scores)) > KNOT_ERROR)
        if not len(off := np.flatnonzero(is_steep | (np.abs(found - guessed) > KNOT_ERROR))):
            break
        knots = np.insert(knots, off + 1, middles[off])
        scores = np.insert(scores, off + 1, found[off])
    return knots, _log_odds(scores, floor)
