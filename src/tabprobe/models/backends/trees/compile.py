"""A classifier's trees on the engine, checked against the library."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse

from tabprobe.models.backends.critical_values import widen_to_splits
from tabprobe.models.backends.links import Link, regression_link
from tabprobe.models.backends.pipelines import behind_steps, probe_inputs
from tabprobe.models.backends.probing import Unsupported, probing
from tabprobe.models.backends.trees.backend import TreeBackend, labels_for
from tabprobe.models.backends.trees.ensemble import Ensemble
from tabprobe.models.backends.trees.folding import fold
from tabprobe.models.backends.trees.forest import Forest
from tabprobe.models.backends.trees.libraries import library_scores, read_ensemble
from tabprobe.models.backends.trees.zeros import require_no_stray_zero
from tabprobe.models.backends.trials import answers, trial_rows
from tabprobe.models.classifier import Classifier
from tabprobe.models.inspection.layers import Layers
from tabprobe.schema.schema import Schema

# As a share of the largest score, by whether the library sums in float32.
MAX_ERROR = {True: 1e-5, False: 1e-9}
NEAREST_ROWS = 50


def compile_trees(
    classifier: Classifier,
    schema: Schema,
    sample: np.ndarray,
    attacked: pd.DataFrame | None = None,
    n_jobs: int = -1,
) -> TreeBackend:
    """The classifier's trees over encoded rows. Raises Unsupported unless they act as it does.

    Args:
        classifier: The model.
        schema: Its columns.
        sample: Encoded rows on which to compare the two.
        attacked: The rows that will be edited, which may lie outside the schema's bounds.
        n_jobs: The threads that the engine may use for the comparison.
    """
    layers = Layers.of(classifier.original)
    ensemble, link = read_ensemble(layers.estimator), None
    if len(ensemble.base) == 1 and not (classifier.bands or classifier.probabilities):
        # A custom objective gives one margin, which means the second class above 0.
        base = np.array([0.0, *ensemble.base])
        ensemble = replace(
            ensemble, base=base, first_output=ensemble.first_output + 1, log_odds=None
        )
    outputs = len(ensemble.base)
    if outputs > 2 if classifier.bands else outputs != len(classifier.classes):
        raise Unsupported("its trees do not score one class each")
    with probing():
        if outputs == 2 and (classifier.bands or layers.wrappers or classifier.threshold):
            ensemble, link = _linked(ensemble.as_one_margin(), layers, classifier)
        backend = TreeBackend(_folded(ensemble, classifier, schema, sample, attacked))
        rows = trial_rows(schema, sample, backend.splits())
        ours = backend.scores(rows, n_jobs)
        if outputs == 1:
            predictions = answers(classifier.single_scores, schema, rows)
            link, theirs = regression_link(ours[:, 0], predictions)
            _compare(ours, theirs[:, None], ensemble)
        else:
            _compare(ours, _library_margins(classifier, schema, rows, ensemble, link), ensemble)
        backend = replace(backend, link=link) if link else backend
        labels = labels_for(ours, backend.link.cuts(classifier.edges))
        is_bare = classifier.original is layers.estimator and outputs > 1 and not link
        asked = _doubtful(ours, labels, ensemble) if is_bare else slice(None)
        if (labels[asked] != answers(classifier.predict, schema, rows[asked])).any():
            raise Unsupported("the engine's labels disagreed with its own")
    return backend


def _folded(
    ensemble: Ensemble,
    classifier: Classifier,
    schema: Schema,
    sample: np.ndarray,
    attacked: pd.DataFrame | None,
) -> Forest:
    probe = probe_inputs(classifier, schema, ensemble.absent_is_missing)
    forest = fold(ensemble, probe, schema.features)
    is_sparse = behind_steps(sparse.issparse, classifier)
    if ensemble.absent_is_missing and is_sparse(schema.decode(sample[:1])):
        rows = sample if attacked is None else schema.encode(attacked)
        widened = widen_to_splits(schema, TreeBackend(forest).splits())
        require_no_stray_zero(ensemble, probe, widened, rows)
    return forest


def _library_margins(
    classifier: Classifier, schema: Schema, rows: np.ndarray, ensemble: Ensemble, link: Link | None
) -> np.ndarray:
    """What a classifier's library sums for the rows. The link, if any, is checked against it."""
    estimator = Layers.of(classifier.original).estimator
    score = behind_steps(partial(library_scores, estimator), classifier)
    margins = answers(score, schema, rows).astype(float).reshape(len(rows), -1)
    if link and margins.shape[1] == 2:
        margins = margins[:, 1:] if ensemble.averaged else np.diff(margins)
    if link and classifier.score:
        link.check(margins[:, 0], answers(classifier.scores, schema, rows)[:, 1])
    return margins


def _linked(ensemble: Ensemble, layers: Layers, classifier: Classifier) -> tuple[Ensemble, Link]:
    """A binary model's one margin: alone for bands, and else against the model's own cut-off."""
    if ensemble.averaged:
        link = Link.of(layers, ensemble.probability, 0.5, span=(0, 1))
    else:
        link = Link.of(layers, ensemble.probability, ensemble.base[0])
    if classifier.bands:
        alone = replace(ensemble, base=ensemble.base[1:], first_output=ensemble.first_output - 1)
        return alone, link
    cut = link.cut(classifier.threshold)
    cut = _greatest_sum(cut, len(ensemble.roots)) if ensemble.averaged else cut
    cut = float(np.float32(cut)) if ensemble.float32_sums else cut
    return replace(ensemble, base=np.array([cut, ensemble.base[1]])), link


def _greatest_sum(mean: float, count: int) -> float:
    """The greatest sum whose mean does not pass `mean`, so that tied votes fall the model's way."""
    sums = mean * count + np.arange(-4, 5) * np.spacing(mean * count)
    return float(sums[sums / count <= mean].max())


def _compare(ours: np.ndarray, theirs: np.ndarray, ensemble: Ensemble) -> None:
    """Scores show a wrong branch even where the label stays the same."""
    error = np.abs(ours[:, -theirs.shape[1] :] - theirs).max()
    if not error <= _tolerance(theirs, ensemble):
        raise Unsupported("the engine's scores disagreed with its own")


def _tolerance(scores: np.ndarray, ensemble: Ensemble) -> float:
    return MAX_ERROR[ensemble.float32_sums] * max(1, np.abs(scores).max())


def _doubtful(scores: np.ndarray, labels: np.ndarray, ensemble: Ensemble) -> np.ndarray:
    """Which rows a library might label otherwise, though its scores agree with these.

    They are those within rounding of a tie and, lest its cut-off lie elsewhere, the nearest of each
    class.
    """
    second, first = np.sort(scores)[:, -2:].T
    doubtful, order = first - second <= 2 * _tolerance(scores, ensemble), np.argsort(first - second)
    for label in np.unique(labels):
        doubtful[order[labels[order] == label][:NEAREST_ROWS]] = True
    return doubtful
