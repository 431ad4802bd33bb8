"""From a user's model and tables to the Model that the rest of the package sees."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from tabprobe.base.errors import InputError, listed
from tabprobe.data.labelled import Labelled
from tabprobe.data.object_columns import get_flag_levels
from tabprobe.models.classifier import CLASSES_SETTING, Classifier
from tabprobe.models.compile import compile_model
from tabprobe.models.coverage import compile_with_covering_bounds
from tabprobe.models.inspection.categories import category_levels
from tabprobe.models.inspection.inputs import input_columns
from tabprobe.models.inspection.missing_markers import find_missing_markers
from tabprobe.models.loading.adapters import adapt, adapt_score
from tabprobe.models.loading.assumptions import (
    assumptions,
    evidence_rows,
    refuse_hidden_missing,
    refuse_poor_match,
    validate_output_type,
)
from tabprobe.models.loading.blanks import without_refused_blanks
from tabprobe.models.loading.labelling import Classes, in_sorted_order, stated_classes
from tabprobe.models.loading.onnx_graph import Onnx
from tabprobe.models.loading.rejected_levels import (
    add_rejection_note,
    drop_rejected_rows,
    find_rejected_levels,
    validate_declared_levels,
)
from tabprobe.models.model import Model
from tabprobe.schema.bands import Bands
from tabprobe.schema.declaration import Declaration
from tabprobe.schema.inference import infer_schema

PROBE_ROWS = 200


def wrap_model(
    model: Any,
    test: Labelled,
    reference: Labelled,
    others: Sequence[Labelled] = (),
    declaration: Declaration = None,
    threshold: float | None = None,
    classes: Classes | None = None,
    n_jobs: int = -1,
    bands: Bands | None = None,
) -> Model:
    """The model is asked about the test rows, once, which also shows how it answers.

    Args:
        model: A fitted estimator, a torch module, or a function of a DataFrame.
        test: The rows to attack.
        reference: Benign rows, from which the schema is inferred.
        others: Further tables whose rows the schema must be able to hold.
        declaration: What the user declared of the schema.
        threshold: The probability from which a binary model answers its second class.
        classes: The label for each of the model's classes; by default they are matched.
        n_jobs: The threads that compiled code may use.
        bands: The ranges of its one score that are to serve as its classes.
    """
    model = model.for_table(test.frame) if isinstance(model, Onnx) else model
    columns = input_columns(model, test.frame)
    tables = [test, *others]
    for table in (reference, *tables):
        if missing := [name for name in columns if name not in table.frame.columns]:
            raise InputError(f"the reference rows lack the columns {listed(missing)}")
    frame, frames = test.frame[columns], [table.frame for table in tables]
    levels = get_flag_levels(frame) | category_levels(model, frame)
    markers = find_missing_markers(model, columns, [reference.frame, *frames])
    schema = infer_schema(reference.frame, declaration, frames, levels, columns, markers)
    evidence = evidence_rows(reference, columns)
    if bands is None:
        labelled = [table.labels for table in (reference, *tables) if table.labels is not None]
        seen = {label for own in labelled for label in own.unique().tolist()}
        labels = in_sorted_order(seen) if classes is None else stated_classes(classes, seen)
        stated = classes is not None
        classifier = adapt(
            model, frame, labels, threshold, stated, evidence.frame, schema.shape, test.table_format
        )
        _require_two_classes(classifier, bool(seen))
    elif threshold is None and classes is None:
        classifier = adapt_score(model, frame, bands, schema.shape, test.table_format)
    else:
        raise InputError("`threshold` and `classes` do not go with `bands` or `goal`")
    if rejected := find_rejected_levels(schema, classifier, [*frames, reference.frame], levels):
        validate_declared_levels(schema, declaration, rejected)
        classifier = replace(classifier, rejected_levels=rejected)
        reference = drop_rejected_rows(reference, rejected)
        frames = [drop_rejected_rows(table, rejected).frame for table in tables]
        schema = infer_schema(reference.frame, declaration, frames, levels, columns, markers)
        schema = add_rejection_note(schema, rejected)
        evidence = evidence_rows(reference, columns)
    if bands is None and classes is None:
        validate_output_type(classifier, test, evidence)
        refuse_poor_match(classifier, test, evidence)
    refuse_hidden_missing(classifier, evidence)
    schema = without_refused_blanks(schema, classifier.predict, frame)
    notes = (*classifier.notes, *assumptions(classifier, columns, bool(schema.shape)))
    sample = schema.encode(reference.frame.iloc[:: len(reference.frame) // PROBE_ROWS + 1])
    classifier = replace(classifier, notes=notes, table_format=test.table_format)
    compile_for_schema = partial(
        compile_model, classifier, sample=sample, n_jobs=n_jobs, attacked=test.frame
    )
    return compile_with_covering_bounds(compile_for_schema, schema)


def _require_two_classes(classifier: Classifier, has_labels: bool) -> None:
    if len(classifier.classes) > 1:
        return
    only = classifier.classes[0]
    if has_labels:
        raise InputError(f"the labels hold one class only, {only!r}; two are needed")
    raise InputError(f"the model answers {only!r} for every row; list all in {CLASSES_SETTING}")
