"""A linear model as a scorecard, checked against the library."""

from typing import Any

import numpy as np
from scipy import sparse

from tabprobe.models.backends.linear.backend import LinearBackend
from tabprobe.models.backends.linear.scorecard import Scorecard
from tabprobe.models.backends.links import IDENTITY, Link, regression_link
from tabprobe.models.backends.pipelines import behind_steps, probe_inputs
from tabprobe.models.backends.probing import Unsupported, probing
from tabprobe.models.backends.trials import answers, trial_rows
from tabprobe.models.classifier import NO_LABEL, Classifier
from tabprobe.models.inspection.layers import Layers, sklearn_name
from tabprobe.schema.schema import Schema

ROWS_ANYWHERE = 200
# As a share of the scores' spread. Rounding in float32 stays under it, and a curved step does not.
MAX_ROUNDING = 1e-5
LINEAR = {
    *("LogisticRegression", "LogisticRegressionCV", "RidgeClassifier", "RidgeClassifierCV"),
    *("LinearSVC", "SGDClassifier", "Perceptron", "LinearDiscriminantAnalysis"),
    *("LinearRegression", "Ridge", "RidgeCV", "Lasso", "LassoCV", "ElasticNet", "ElasticNetCV"),
    *("Lars", "LassoLars", "BayesianRidge", "ARDRegression", "HuberRegressor", "LinearSVR"),
    *("SGDRegressor", "QuantileRegressor", "TheilSenRegressor"),
    *("PoissonRegressor", "GammaRegressor", "TweedieRegressor"),
}


def is_linear(estimator: Any) -> bool:
    """Whether an estimator is one of scikit-learn's own linear models."""
    return sklearn_name(estimator) in LINEAR


def compile_linear(classifier: Classifier, schema: Schema, sample: np.ndarray) -> LinearBackend:
    """The classifier as points per column. Raises Unsupported unless they act as it does.

    Args:
        classifier: The model.
        schema: Its columns.
        sample: Encoded rows on which to compare the two.
    """
    layers = Layers.of(classifier.original)
    is_classifier = hasattr(layers.estimator, "classes_")
    with probing():
        is_linked = classifier.bands or layers.wrappers or classifier.threshold
        link = _link(layers) if is_classifier and is_linked else None
        weights, bias = _coefficients(layers.estimator)
        if len(bias) == 1 and not classifier.bands:  # The first class stands at the cut-off.
            cut = link.cut(classifier.threshold) if link else 0
            weights, bias = np.vstack([np.zeros_like(weights), weights]), np.array([cut, *bias])
        probe = probe_inputs(classifier, schema, straight=True)
        scorecard = Scorecard.of(weights, bias, probe, schema.features)
        rows = np.concatenate([trial_rows(schema, sample), _anywhere(schema, sample)])
        ours = scorecard.score(rows.T.copy())
        if is_classifier:
            score = behind_steps(layers.estimator.decision_function, classifier)
            theirs = answers(score, schema, rows).reshape(len(rows), -1).T
            if link and classifier.score:
                link.check(theirs[0], answers(classifier.scores, schema, rows)[:, 1])
        else:
            link, margins = regression_link(
                ours[0], answers(classifier.single_scores, schema, rows)
            )
            theirs = margins[None]
        labels = answers(classifier.predict, schema, rows)
    error = np.abs(ours[-len(theirs) :] - theirs).max()
    if not error <= MAX_ROUNDING * np.ptp(theirs):
        raise Unsupported("its scores are not a sum over its columns, to within rounding")
    scorecard = scorecard.replace(min_margin=4 * error + 1e-12 * np.ptp(theirs))
    backend = LinearBackend(scorecard, link or IDENTITY)
    said = backend.labels(rows, backend.link.cuts(classifier.edges), 1)
    if ((said != labels) & (said != NO_LABEL)).any():
        raise Unsupported("the scorecard's labels disagreed with its own")
    return backend


def _link(layers: Layers) -> Link:
    from scipy.special import expit

    if getattr(layers.estimator, "loss", None) == "modified_huber":
        return Link.of(layers, lambda margins: (np.clip(margins, -1, 1) + 1) / 2, 0.0)
    return Link.of(layers, expit, 0.0)


def _coefficients(estimator: Any) -> tuple[np.ndarray, np.ndarray]:
    """An (outputs, inputs) array of weights, and each output's bias."""
    weights = estimator.coef_.toarray() if sparse.issparse(estimator.coef_) else estimator.coef_
    weights = np.atleast_2d(weights).astype(float)
    return weights, np.broadcast_to(estimator.intercept_, len(weights)).astype(float)


def _anywhere(schema: Schema, sample: np.ndarray) -> np.ndarray:
    """Rows with numbers from all over their ranges and a little beyond."""
    low, high = schema.array("low"), schema.array("high")
    shares = np.random.default_rng(0).uniform(-0.1, 1.1, (ROWS_ANYWHERE, len(low)))
    rows = np.where(schema.is_integer, np.resize(sample, shares.shape), low + shares * (high - low))
    return schema.encode(schema.decode(rows))
