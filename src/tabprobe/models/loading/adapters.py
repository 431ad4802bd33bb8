"""Working out how a model is called and what its answers mean."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError
from tabprobe.base.parallel import bind_sklearn_config
from tabprobe.data.table_format import TableFormat
from tabprobe.models.classifier import Classifier, Function, checked_answer, comparable
from tabprobe.models.inspection.feeding import feeder
from tabprobe.models.inspection.inputs import input_columns, is_instance
from tabprobe.models.loading.input_format import select_input_format
from tabprobe.models.loading.labelling import (
    Classes,
    classes_of_function,
    labels_by_name,
    named_classes,
)
from tabprobe.models.loading.margins import (
    MARGINS_NOTE,
    are_scores,
    get_margin_function,
    predicts_margins,
)
from tabprobe.models.loading.onnx_graph import Onnx
from tabprobe.models.loading.regressors import (
    refuse_quantities,
    refuse_regressor,
    require_one_score,
)
from tabprobe.models.loading.xgboost_models import (
    gives_raw_margins,
    require_levels,
    xgboost_predict,
)
from tabprobe.models.signature import get_signature
from tabprobe.models.tally import Counted, Tally
from tabprobe.schema.bands import Bands, band_of

RAW_BOOSTER = (
    "This binary:logitraw Booster records no cut-off, so a margin above 0 was read as its second "
    "class. An XGBClassifier, or a file saved by one, cuts at 0.5."
)


def adapt(
    model: Any,
    sample: pd.DataFrame,
    labels: Classes,
    threshold: float | None = None,
    in_order: bool = True,
    more_rows: pd.DataFrame | None = None,
    shape: tuple[int, ...] | None = None,
    table_format: TableFormat | None = None,
) -> Classifier:
    """The model as a Classifier.

    Args:
        model: A fitted classifier, a torch module, or a function of a DataFrame.
        sample: Rows that show what kind of answers it gives. It is asked about them once.
        labels: The labels of the data, if it has any, or the label for each of the model's classes.
        threshold: The probability from which a binary model answers its second class.
        in_order: Whether `labels` follow the model's classes. If not, they are matched by name.
        more_rows: Asked about only if `sample` does not bring out all of a function's answers.
        shape: Channels, height and width, when a row is an image.
        table_format: The format of the user's table, which the model may require.
    """
    if not in_order and hasattr(model, "pretrained_classes"):
        labels, in_order = labels_by_name(list(labels), model.pretrained_classes), True
    model = _with_usual_methods(model, sample, shape)
    sample = sample[input_columns(model, sample)]
    refuse_regressor(model)
    require_levels(model, sample)
    feed, decide, score = _connect_model(model, sample, table_format)
    answer = checked_answer(decide, sample)
    own = _stated_classes(model)
    if own is None:
        refuse_quantities(model, answer, labels)
    flat = answer.size == len(sample)
    is_raw_booster = own is None and gives_raw_margins(model)
    has_linear_output = isinstance(model, Onnx) and model.has_linear_output
    is_raw = is_raw_booster or has_linear_output or predicts_margins(model)
    if own is not None and (is_raw or are_scores(answer, own)):
        score = decide
    answers_labels = flat and not is_raw and score is not decide
    answers_labels = answers_labels and (own is not None or _are_labels(answer, len(labels)))
    if own is None and answers_labels:
        ask_more = partial(checked_answer, decide, sample if more_rows is None else more_rows)
        own = classes_of_function(answer, labels, ask_more)
    elif own is None:
        own, score = np.arange(2 if flat else answer[0].size), decide
    in_unit_range = score is not decide or (not is_raw and ((answer >= 0) & (answer <= 1)).all())
    classes = named_classes(own, labels, in_order, has_names=hasattr(model, "classes_"))
    has_probability = len(classes) == 2 and score and in_unit_range
    if threshold is not None and not (has_probability and 0 < threshold < 1):
        raise InputError(
            "`threshold` must lie between 0 and 1, for a binary model with probabilities"
            + ("" if in_unit_range else "; this model returns margins")
        )
    classifier = Classifier(
        model, decide, score, own, classes, answers_labels, bool(in_unit_range), threshold
    )
    # The answer at hand is read again, so that the model is asked about these rows only once.
    replay = replace(classifier, decide=lambda _: answer)
    if score is decide:
        replay = replace(replay, score=replay.decide)
    notes: tuple[str, ...] = (RAW_BOOSTER,) if is_raw_booster else ()
    if not in_unit_range and hasattr(model, "classes_"):
        notes = (MARGINS_NOTE,)
    if score is None and (margins := getattr(model, "decision_function", None)):
        margins = bind_sklearn_config(margins)
        counted = Counted(lambda frame: margins(feed(frame)), classifier.tally)
        classifier = replace(classifier, decision_function=counted)
    return replace(classifier, on_sample=replay.predict(sample), notes=notes, feed=feed)


def adapt_score(
    model: Any,
    sample: pd.DataFrame,
    bands: Bands,
    shape: tuple[int, ...] | None = None,
    table_format: TableFormat | None = None,
) -> Classifier:
    """A model that gives one score, as a Classifier whose classes are ranges of that score.

    Args:
        model: A regressor, a binary classifier, a torch module, or a function of a DataFrame.
        sample: Rows that show what kind of answers it gives. It is asked about them once.
        bands: The ranges.
        shape: Channels, height and width, when a row is an image.
        table_format: The format of the user's table, which the model may require.
    """
    model = _with_usual_methods(model, sample, shape)
    model = model.as_score(bands.is_of_probability) if hasattr(model, "as_score") else model
    sample = sample[input_columns(model, sample)]
    require_levels(model, sample)
    feed, decide, score = _connect_model(model, sample, table_format)
    answer = checked_answer(score or decide, sample).reshape(len(sample), -1)
    require_one_score(model, answer, score is not None or predicts_margins(model), bands)
    scores = answer[:, -1].astype(float)
    on_sample = band_of(scores, bands.edges)
    classifier = Classifier(model, decide, score or decide, classes=bands.names, feed=feed)
    return replace(classifier, bands=bands, on_sample=on_sample, sample_scores=scores)


def _with_usual_methods(model: Any, sample: pd.DataFrame, shape: tuple[int, ...] | None) -> Any:
    if is_instance(model, "torch.nn", "Module"):
        from tabprobe.models.loading.torch_modules import TorchFunction

        return TorchFunction.of(model, sample, shape)
    is_unmatched = isinstance(model, Onnx) and model.input_signature is None
    return model.for_table(sample) if is_unmatched else model


def _stated_classes(model: Any) -> np.ndarray | None:
    if is_instance(model, "sklearn.base", "BaseEstimator"):
        last = model[-1] if is_instance(model, "sklearn.pipeline", "Pipeline") else model
        if is_instance(last, "sklearn.base", "OutlierMixin"):
            return np.array([-1, 1])
    own = getattr(model, "classes_", None)
    return None if own is None else comparable(own)


def _are_labels(answer: np.ndarray, classes: int) -> bool:
    if answer.dtype.kind != "f":
        return True
    certain_probabilities = classes in (0, 2) and np.isin(answer, (0, 1)).all()
    return bool((answer % 1 == 0).all() and not certain_probabilities)


def _connect_model(
    model: Any, sample: pd.DataFrame, table_format: TableFormat | None
) -> tuple[Function, Function, Function | None]:
    """Return the model's `_feed` for the table format that it accepts, and its `_functions`."""
    tally = Tally()

    def build_predict(candidate: TableFormat) -> Function:
        return _functions(model, _feed(model, sample, candidate), tally)[0]

    feed = _feed(model, sample, select_input_format(model, sample, table_format, build_predict))
    return feed, *_functions(model, feed, tally)


def _feed(
    model: Any, sample: pd.DataFrame, table_format: TableFormat
) -> Callable[[pd.DataFrame], Any]:
    """Columns that only the schema names come last in a row, and the model never sees them."""
    feed = feeder(model, sample) if hasattr(model, "predict") else (lambda frame: frame)
    count = sample.shape[1]
    if signature := get_signature(model, sample.columns):
        return lambda frame: feed(signature.cast_values(frame.iloc[:, :count]))

    def convert_rows(frame: pd.DataFrame) -> Any:
        frame = frame.iloc[:, :count] if frame.shape[1] > count else frame
        return table_format.restore_library(feed(table_format.restore_objects(frame)))

    return convert_rows


def _functions(model: Any, feed: Function, tally: Tally) -> tuple[Function, Function | None]:
    """What gives the model's own answer, and what gives its probabilities, if that differs."""

    def fed(method: Function) -> Function:
        method = bind_sklearn_config(method)

        def call_model(frame: pd.DataFrame) -> Any:
            # Not part of `feed`, which the compiler probes with values that no edit reaches.
            if signature := get_signature(model, frame.columns):
                signature.validate_values(frame)
            return method(feed(frame))

        return Counted(call_model, tally)

    if is_instance(model, "xgboost", "Booster"):
        return fed(partial(xgboost_predict, model)), None
    if isinstance(model, Onnx):
        return fed(model), fed(model.probabilities) if model.has_probabilities else None
    if predicts_margins(model):
        return fed(get_margin_function(model)), None
    if hasattr(model, "predict"):
        score = getattr(model, "predict_proba", None)
        return fed(model.predict), score and fed(score)
    if not callable(model):
        raise InputError(
            f"the model, a {type(model).__name__}, has no `predict` and is not a function"
        )
    return fed(model), None
