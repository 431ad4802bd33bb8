"""An ONNX model as a function of a DataFrame."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import blamed_on, listed
from tabprobe.data.levels import Levels
from tabprobe.models.inspection.inputs import input_columns
from tabprobe.models.loading.onnx_inputs import DTYPES, GraphInput, assign_columns, match_by_name
from tabprobe.models.signature import ColumnSpec, Signature

if TYPE_CHECKING:
    from tabprobe.models.loading.onnx_analysis import GraphDescription

CLASS_LIST = "class_labels"  # skl2onnx can list all classes in this output.
DIAGNOSTIC_OUTPUTS = (CLASS_LIST, "decision_path", "decision_leaf")
SCORE_NAME_PATTERNS = ("prob", "logit|score|pred")
MISSING_SPELLINGS = ("", "nan", "None")
WEIGHTS_FOLDER = "session.model_external_initializers_file_folder_path"
PROBE_ROWS = 50
FATAL_SEVERITY = 4


class Session:
    """An onnxruntime InferenceSession that can be pickled.

    Args:
        graph: The contents of an ONNX file.
        folder: Where the graph's weights are, if it keeps them in files of their own.

    Attributes:
        inputs: The graph's input tensors.
    """

    def __init__(self, graph: bytes, folder: Path) -> None:
        import onnxruntime

        options = onnxruntime.SessionOptions()
        # Converters declare a label's shape as (1,), which would log a warning for every query.
        # Errors are raised as well as logged, and those of rejected trial values are expected.
        options.log_severity_level = FATAL_SEVERITY
        options.add_session_config_entry(WEIGHTS_FOLDER, str(folder))
        self._source = graph, folder
        self._session = onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"])
        node_args = self._session.get_inputs()
        self.inputs = [GraphInput.from_node_arg(entry, len(node_args) == 1) for entry in node_args]

    @cached_property
    def description(self) -> GraphDescription:
        """What the graph's nodes show about its inputs and outputs."""
        from tabprobe.models.loading.onnx_analysis import describe_graph

        shapes = {entry.name: entry.row_shape if entry.width else None for entry in self.inputs}
        return describe_graph(self._source[0], shapes)

    def run_batches(self, names: list[str], feed: dict[str, np.ndarray]) -> list[Any]:
        """Run the graph on any number of rows, splitting and padding for a static batch size.

        Args:
            names: The outputs to return.
            feed: By input name, an array with one element for each row.
        """
        batch_size = next((entry.batch_size for entry in self.inputs if entry.batch_size), None)
        if batch_size is None:
            return self._session.run(names, feed)
        row_count = len(feed[self.inputs[0].name])
        batches = []
        for start in range(0, row_count, batch_size):
            indices: Any = np.arange(start, start + batch_size).clip(max=row_count - 1)
            indices = indices if self.inputs[0].has_batch_axis else start
            batch = {name: values[indices] for name, values in feed.items()}
            batches.append(self._session.run(names, batch))
        return [
            parts[0] if name == CLASS_LIST else _concatenate(parts, batch_size)[:row_count]
            for name, parts in zip(names, zip(*batches, strict=True), strict=True)
        ]

    def __getattr__(self, name: str) -> Any:
        return getattr(self._session, name)

    def __reduce__(self) -> tuple[Any, ...]:
        return Session, self._source


@dataclass(frozen=True)
class Onnx:
    """A graph whose inputs each hold one or more columns of a table.

    Its answer is its label output if it has one, since that need not be its top score.

    Args:
        session: Runs the graph.
        columns: The table's columns in the order of the inputs; None if they are taken by index.
        classes: Its classes, if it names them.
        has_probabilities: Whether it gives probabilities beside a label.
        input_signature: The dtype of each column that the graph does not take as a float.
        assumptions: Notes for the report on how columns were assigned to inputs.
    """

    session: Session
    columns: tuple[str, ...] | None = None
    classes: tuple[Any, ...] | None = None
    has_probabilities: bool = False
    input_signature: Signature | None = None
    assumptions: tuple[str, ...] = ()

    @property
    def feature_names_in_(self) -> Sequence[str] | None:
        return self.columns or (
            [entry.name for entry in self.session.inputs] if self._has_input_per_column else None
        )

    @property
    def n_features_in_(self) -> int | None:
        widths = [entry.width or 0 for entry in self.session.inputs]
        return sum(widths) or None

    @property
    def classes_(self) -> np.ndarray:
        if self.classes is None:
            raise AttributeError("the graph does not name its classes")
        return np.array(self.classes)

    @property
    def is_regressor(self) -> bool:
        return self._label_output is None and self.session.description.is_regressor

    @property
    def has_linear_output(self) -> bool:
        """Whether it gives only logits or quantities, even where those lie between 0 and 1."""
        return self._label_output is None and self.session.description.has_linear_output

    @property
    def _has_input_per_column(self) -> bool:
        inputs = self.session.inputs
        return len(inputs) > 1 and all(entry.width == 1 for entry in inputs)

    @cached_property
    def _label_output(self) -> str | None:
        names = (
            output.name
            for output in self.session.get_outputs()
            if output.type in DTYPES and DTYPES[output.type].kind != "f"
        )
        return next((name for name in names if name not in DIAGNOSTIC_OUTPUTS), None)

    def get_input_levels(self, frame: pd.DataFrame) -> dict[int, Levels]:
        """Return the levels of the columns that the graph encodes, by their index in `frame`."""
        description = self.session.description
        levels = {
            index: Levels.of(value for value in encoded.values if value not in MISSING_SPELLINGS)
            for index, encoded in description.levels.items()
        }
        for index, size in description.embedding_sizes.items():
            # Fractional values mean that the graph bins a number by truncating it.
            if (codes := Levels.of(range(size))).share_known(frame.iloc[:, index]) == 1:
                levels.setdefault(index, codes)
        return levels

    def for_columns(self, columns: Sequence[Any]) -> Onnx:
        """The graph with its inputs matched by name to a table's `columns`, where that suffices."""
        inputs = self.session.inputs
        matches = match_by_name(inputs, columns)
        if not self._has_input_per_column and len(matches) < len(inputs):
            return self
        return replace(self, columns=tuple(matches.get(entry.name, entry.name) for entry in inputs))

    def for_values(self, frame: pd.DataFrame) -> Onnx:
        """The graph with columns of `frame` assigned to all of its inputs, and their dtypes set."""
        graph = self.for_columns(frame.columns)
        inputs = self.session.inputs
        if len(inputs) > 1 and not self._has_input_per_column:
            candidates = frame[input_columns(self, frame)] if self.columns else frame
            assignment = assign_columns(inputs, candidates, self.session.description.levels)
            pairs = "; ".join(f"{name}: {listed(names)}" for name, names in assignment.items())
            graph = replace(
                graph,
                columns=tuple(name for names in assignment.values() for name in names),
                assumptions=(
                    f"The ONNX inputs do not name their columns, and were given {pairs}.",
                ),
            )
        column_count = len(graph.columns or frame.columns)
        specs = (  # `_run` casts floats itself, one input at a time.
            ColumnSpec(None, None if entry.dtype.kind == "f" else entry.dtype)
            for entry in inputs
            for _ in range(entry.width or column_count)
        )
        return replace(graph, input_signature=Signature(tuple(specs)))

    def for_table(self, sample: pd.DataFrame) -> Onnx:
        """The graph with its inputs matched to the columns of `sample`, and its classes read."""
        graph = self.for_values(sample)
        if self._label_output is None:
            return graph
        rows = sample[input_columns(graph, sample)][:PROBE_ROWS]
        signature = graph.input_signature or Signature(())
        with blamed_on("the model failed"):
            signature.validate_values(rows)
            outputs = graph._run(signature.cast_values(rows))
        scores, classes = _scores(outputs), outputs.get(CLASS_LIST)
        if any(isinstance(output, list) for output in outputs.values()):
            classes = scores.columns
        are_shares = scores.size and (scores >= 0).all(axis=None)
        return replace(
            graph,
            classes=None if classes is None else tuple(classes.tolist()),
            has_probabilities=bool(are_shares and np.allclose(scores.sum(axis=1), 1, atol=1e-3)),
        )

    def __call__(self, frame: pd.DataFrame) -> np.ndarray:
        if (label := self._label_output) is None:
            return self.probabilities(frame)
        return self._run(frame, [label])[label]

    def probabilities(self, frame: pd.DataFrame) -> np.ndarray:
        """The graph's scores, with a column for each class, or a regressor's prediction."""
        names = [self.session.get_outputs()[0].name] if self.is_regressor else None
        return _scores(self._run(frame, names)).to_numpy()

    def _run(self, frame: pd.DataFrame, names: list[str] | None = None) -> dict[str, Any]:
        feed = {}
        start = 0
        for entry in self.session.inputs:
            stop = start + entry.width if len(self.session.inputs) > 1 and entry.width else None
            columns = frame.iloc[:, start:stop]
            if entry.dtype.kind == "U":
                values = self._get_strings(columns, start)
            else:
                values = columns.to_numpy(entry.dtype)
            feed[entry.name] = values.reshape(len(frame), *entry.row_shape)
            start += columns.shape[1]
        names = names or [entry.name for entry in self.session.get_outputs()]
        return dict(zip(names, self.session.run_batches(names, feed), strict=True))

    def _get_strings(self, columns: pd.DataFrame, offset: int) -> np.ndarray:
        """Spell the values, missing ones included, as the graph's encoders list them."""
        levels = self.session.description.levels
        arrays = [
            levels.get(index, Levels()).respell(column).to_numpy(object)
            for index, (_, column) in enumerate(columns.items(), offset)
        ]
        return np.column_stack(arrays)


def _concatenate(parts: Sequence[Any], batch_size: int) -> Any:
    if isinstance(parts[0], list):
        return [row for part in parts for row in part]
    has_batch_axis = parts[0].shape[:1] == (batch_size,)
    return np.concatenate(parts) if has_batch_axis else np.stack(parts)


def _scores(outputs: dict[str, Any]) -> pd.DataFrame:
    """Converters give a mapping for each row, a matrix, or after the label a vector per class."""
    if maps := [output for output in outputs.values() if isinstance(output, list)]:
        return pd.DataFrame(maps[-1]).sort_index(axis=1)
    floats = {
        name: output.reshape(len(output), -1)
        for name, output in outputs.items()
        if output.dtype.kind == "f"
    }
    if not floats:
        return pd.DataFrame()
    if len(floats) < len(outputs) and all(output.shape[1] == 1 for output in floats.values()):
        return pd.DataFrame(np.hstack(list(floats.values())))
    for pattern in SCORE_NAME_PATTERNS:
        if names := [name for name in floats if re.search(pattern, name, re.IGNORECASE)]:
            return pd.DataFrame(floats[names[-1]])
    return pd.DataFrame(list(floats.values())[-1])
