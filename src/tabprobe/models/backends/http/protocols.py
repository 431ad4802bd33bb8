"""How rows are put to a server and where its answers lie: MLflow, KServe's V2, or plain JSON."""

import datetime
import re
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

from tabprobe.base.errors import InputError, listed
from tabprobe.models.backends.http.replies import BadReply, follow, order_probabilities, steps_of

# KServe's datatypes, by what pandas infers of a column. Anything else goes as text.
DATATYPES = {
    "boolean": "BOOL",
    "integer": "INT64",
    "floating": "FP64",
    "mixed-integer-float": "FP64",
    "decimal": "FP64",
}
LABEL_OUTPUT_NAME = re.compile(r"(output_|predicted_)?(labels?|class|predict(ions?)?)", re.I)


def cells(column: pd.Series) -> list[Any]:
    """A column as JSON takes it. Python writes floats to the last bit, which pandas does not."""
    values = column.tolist()
    if not isinstance(column.dtype, np.dtype) or column.dtype.kind not in "biuf":
        values = list(map(_plain, values))
    for position in np.flatnonzero(column.isna()):
        values[position] = None
    return values


def _plain(value: Any) -> Any:
    if isinstance(value, str | int | float):
        return value
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, np.number | np.bool_):
        return value.item()
    return float(value) if isinstance(value, Decimal) else str(value)


def _lines(frame: pd.DataFrame) -> list[tuple[Any, ...]]:
    return list(zip(*(cells(column) for _, column in frame.items()), strict=True))


@dataclass(frozen=True)
class Json:
    """Any server that takes rows as JSON.

    Args:
        layout: One of `layouts`; by default the first.
        input: The path at which the request holds the rows.
        answer: The path at which the reply holds the answers.
    """

    layout: str | None = None
    input: str | None = None
    answer: str | None = None
    layouts: ClassVar[tuple[str, ...]] = ("records", "arrays", "split", "columns")

    def request(self, frame: pd.DataFrame) -> Any:
        """The body that asks about these rows."""
        body = self._rows(frame, self.layout or self.layouts[0])
        for key in reversed(steps_of("instances" if self.input is None else self.input)):
            body = {key: body}
        return body

    def answers(self, reply: Any) -> Any:
        """The part of a reply that has an item for each row."""
        if self.answer is None and isinstance(reply, dict) and "predictions" in reply:
            return reply["predictions"]
        return follow(reply, steps_of(self.answer or ""))

    def _rows(self, frame: pd.DataFrame, layout: str) -> Any:
        names = list(map(_plain, frame.columns))
        if layout == "columns":
            return dict(zip(names, (cells(column) for _, column in frame.items()), strict=True))
        lines = _lines(frame)
        if layout == "records":
            return [dict(zip(names, line, strict=True)) for line in lines]
        return {"columns": names, "data": lines} if layout == "split" else lines


class Mlflow(Json):
    """MLflow's `/invocations`. The path to the answer starts inside `predictions`."""

    layouts = ("split", "records", "arrays", "columns")

    def request(self, frame: pd.DataFrame) -> Any:
        layout = self.layout or self.layouts[0]
        key = f"dataframe_{layout}" if layout in ("split", "records") else "inputs"
        return {key: self._rows(frame, layout)}

    def answers(self, reply: Any) -> Any:
        steps = steps_of(self.answer or "")
        return follow(reply, steps if steps[:1] == ["predictions"] else ["predictions", *steps])


@dataclass(frozen=True)
class KServe(Json):
    """The Open Inference Protocol, with a tensor for each column or one for all.

    Args:
        input: The name of the one tensor.
        answer: The name of the output tensor. By default it is the first, or all that are
            one class's probability.
        declared: The datatype and the rank of each input, as the model's metadata has them.
    """

    declared: dict[str, tuple[str, int]] = field(default_factory=dict)
    layouts = ("columns", "arrays")

    @staticmethod
    def declared_in(metadata: Any) -> dict[str, tuple[str, int]]:
        """Many servers declare no inputs."""
        try:
            inputs = metadata.get("inputs") or ()
            return {own["name"]: (own["datatype"], len(own["shape"])) for own in inputs}
        except AttributeError, LookupError, TypeError:
            raise BadReply("it is not a model's metadata") from None

    def request(self, frame: pd.DataFrame) -> Any:
        body: dict[str, Any] = {"outputs": [{"name": self.answer}]} if self.answer else {}
        if (self.layout or self._fitting_layout(frame)) == "arrays":
            return body | {"inputs": [self._matrix(frame)]}
        columns = {str(name): column for name, column in frame.items()}
        if missing := self.declared.keys() - columns.keys():
            raise InputError(f"the model expects columns that the table lacks: {listed(missing)}")
        inputs = [self._column(name, columns[name]) for name in self.declared or columns]
        return body | {"parameters": {"content_type": "pd"}, "inputs": inputs}

    def _fitting_layout(self, frame: pd.DataFrame) -> str:
        if self.declared:
            is_one = len(self.declared) == 1 and self.declared.keys().isdisjoint(map(str, frame))
            return "arrays" if is_one else "columns"
        return "arrays" if all(own.kind in "biuf" for own in frame.dtypes) else "columns"

    def _matrix(self, frame: pd.DataFrame) -> dict[str, Any]:
        name = self.input or next(iter(self.declared), "input-0")
        datatype, _ = self.declared.get(name, ("FP64", 2))
        data = _typed([cell for line in _lines(frame) for cell in line], datatype, name)
        return {"name": name, "shape": frame.shape, "datatype": datatype, "data": data}

    def _column(self, name: str, column: pd.Series) -> dict[str, Any]:
        is_coded = isinstance(column.dtype, pd.CategoricalDtype)
        own = DATATYPES.get(infer_dtype(column.cat.categories if is_coded else column), "BYTES")
        datatype, rank = self.declared.get(name, (own, 1))
        data = _typed(cells(column), datatype, name)
        tensor = {"name": name, "shape": [len(data), 1][:rank], "datatype": datatype, "data": data}
        return tensor | ({"parameters": {"content_type": "str"}} if datatype == "BYTES" else {})

    def answers(self, reply: Any) -> Any:
        try:
            outputs = [
                output for output in reply["outputs"] if self.answer in (None, output["name"])
            ]
            if len(class_outputs := _get_class_outputs(outputs)) > 1:
                return _combine_class_outputs(class_outputs)
            return np.array(outputs[0]["data"], object).reshape(outputs[0]["shape"]).tolist()
        except LookupError, TypeError, ValueError:
            raise BadReply(f"it has no whole output tensor {self.answer or ''}") from None


def _get_class_outputs(outputs: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Return the tensors that may each score one class, if the first of `outputs` is among them."""
    first = outputs[0]
    if first.get("datatype") == "BYTES" or LABEL_OUTPUT_NAME.fullmatch(first["name"]):
        return []
    scalar_outputs = [
        output
        for output in outputs
        if output.get("datatype") == first.get("datatype") and np.prod(output["shape"][1:]) == 1
    ]
    return scalar_outputs if first in scalar_outputs else []


def _combine_class_outputs(outputs: list[dict[str, Any]]) -> list[Any]:
    """Return each row's probabilities, given a tensor for each class."""
    names = [output["name"] for output in outputs]
    rows = np.column_stack([np.array(output["data"], float).ravel() for output in outputs])
    try:
        return [order_probabilities(dict(zip(names, row, strict=True))) for row in rows.tolist()]
    except BadReply:
        raise BadReply(
            f"its outputs do not sum to 1, so name one in model.answer: {listed(names)}"
        ) from None


def _typed(values: list[Any], datatype: str, name: str) -> list[Any]:
    """A tensor holds one type. No value may change on the way to it."""
    if datatype == "BYTES":
        return [None if value is None else str(value) for value in values]
    kind = {"FP": float, "BO": bool}.get(datatype[:2], int)
    for value in values:
        if value is not None and (isinstance(value, str) or kind(value) != value):
            raise InputError(f"the model takes {name!r} as {datatype}, which cannot hold {value!r}")
    return [None if value is None else kind(value) for value in values]


PROTOCOLS: dict[str, type[Json]] = {"mlflow": Mlflow, "kserve": KServe, "json": Json}
