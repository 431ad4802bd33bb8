"""Tracing the input columns of an ONNX graph to the nodes that encode, impute or compare them."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

# These move or retype values, and compute no new ones.
LAYOUT_OPERATORS = (
    *("Identity", "Cast", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose"),
    *("Concat", "Slice", "Split", "Gather", "ArrayFeatureExtractor"),
)
LEVEL_ATTRIBUTES = {
    "OneHotEncoder": ("cats_int64s", "cats_strings"),
    "LabelEncoder": ("keys_int64s", "keys_strings", "keys_floats", "keys_tensor"),
}
SCALING_OPERATORS = ("Scaler", "Add", "Sub", "Mul", "Div")
TREE_OPERATORS = ("TreeEnsembleClassifier", "TreeEnsembleRegressor", "TreeEnsemble")
# In the order of the codes that the TreeEnsemble operator uses.
SPLIT_MODES = tuple(
    f"BRANCH_{name}".encode() for name in ("LEQ", "LT", "GTE", "GT", "EQ", "NEQ", "MEMBER")
)
# For each ordering, whether a value that equals the threshold is grouped with the larger values.
IS_EQUAL_ABOVE = {
    **dict.fromkeys((b"BRANCH_LEQ", b"BRANCH_GT", "LessOrEqual", "Greater"), False),
    **dict.fromkeys((b"BRANCH_LT", b"BRANCH_GTE", "Less", "GreaterOrEqual"), True),
}
FLOAT32_TOLERANCE = 2.0**-21
UNTRACED = -1


@dataclass(frozen=True)
class ScaledColumn:
    """The value `scale * x + offset`, where `x` is the input column at `index`."""

    index: int
    scale: float = 1.0
    offset: float = 0.0

    def invert_threshold(self, threshold: float, is_equal_above: bool) -> float:
        """Return the largest `x` on the lower side of a split, allowing for float32 rounding."""
        raw = (threshold - self.offset) / self.scale
        tolerance = FLOAT32_TOLERANCE * (abs(raw) + abs(self.offset / self.scale))
        if is_equal_above == (self.scale > 0):
            return float(np.nextafter(raw - tolerance, -np.inf))
        return raw + tolerance


def get_attributes(node: Any) -> dict[str, Any]:
    """Return the attributes of `node` by name."""
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


class ColumnTracer:
    """Evaluates the layout operators on one row whose values are its own column indices.

    A rescaled column gets a negative key of `scaled_columns`, and any other value is UNTRACED.

    Args:
        model: The ModelProto.
        row_shapes: By input name, the shape of one row, or None if it is not static.
    """

    def __init__(self, model: Any, row_shapes: Mapping[str, Sequence[int] | None]) -> None:
        self.model = model
        graph = model.graph
        self.traced_operators = {*LAYOUT_OPERATORS, "Imputer", "Where"}
        if any(node.op_type in (*TREE_OPERATORS, *IS_EQUAL_ABOVE) for node in graph.node):
            self.traced_operators.update(SCALING_OPERATORS)
        self.scaled_columns: dict[int, ScaledColumn] = {}
        self.constants = {tensor.name: tensor for tensor in graph.initializer}
        self.columns: dict[str, np.ndarray] = {}
        self.text_columns: set[int] = set()
        element_types = {entry.name: entry.type.tensor_type.elem_type for entry in graph.input}
        offset = 0
        for name, shape in row_shapes.items():
            if shape is None:
                break
            width = int(np.prod(shape))
            self.columns[name] = np.arange(offset, offset + width).reshape(1, *shape)
            if element_types[name] == onnx.TensorProto.STRING:
                self.text_columns.update(range(offset, offset + width))
            offset += width

    def get_encoded_columns(self, node: Any) -> Iterator[tuple[int, list[Any]]]:
        """Yield each column that `node` treats as categorical, with levels that it lists."""
        if not node.input or (columns := self.columns.get(node.input[0])) is None:
            return
        columns = columns.ravel().tolist()
        if node.op_type in TREE_OPERATORS:
            categorical_splits = {
                (columns[index], value)
                for mode, index, value in _read_tree_splits(node)
                if mode in (b"BRANCH_EQ", b"BRANCH_NEQ") and value.is_integer()
            }
            yield from (
                (index, [int(value)]) for index, value in sorted(categorical_splits) if index >= 0
            )
        for attribute in node.attribute:
            if attribute.name in LEVEL_ATTRIBUTES.get(node.op_type, ()):
                values = _convert_to_list(helper.get_attribute_value(attribute))
                levels = [value.decode() if isinstance(value, bytes) else value for value in values]
                yield from ((index, levels) for index in columns if index >= 0)

    def get_thresholds(self, node: Any) -> Iterator[tuple[int, float]]:
        """Yield the column index and the largest value on the lower side of each split."""
        if not node.input or (columns := self.columns.get(node.input[0])) is None:
            return
        splits: set[tuple[Any, int, float]] = set()
        if node.op_type in TREE_OPERATORS:
            keys = columns.ravel().tolist()
            splits = {(mode, keys[index], value) for mode, index, value in _read_tree_splits(node)}
        elif node.op_type in IS_EQUAL_ABOVE:
            with suppress(LookupError, ValueError):
                pairs = np.broadcast(columns, self._get_operand(node, 1, "threshold"))
                splits = {(node.op_type, int(key), float(value)) for key, value in pairs}
        for mode, key, value in splits:
            if mode in IS_EQUAL_ABOVE and key != UNTRACED:
                column = self._get_scaled_column(key)
                yield column.index, column.invert_threshold(value, IS_EQUAL_ABOVE[mode])

    def get_missing_markers(self, node: Any) -> dict[int, float]:
        """Return the number that `node` imputes, for each column that it takes."""
        if node.op_type != "Imputer" or node.input[0] not in self.columns:
            return {}
        attributes = get_attributes(node)
        suffix = "float" if "imputed_value_floats" in attributes else "int64"
        marker = float(attributes.get(f"replaced_value_{suffix}", 0))
        indices = self.columns[node.input[0]].ravel().tolist()
        if np.isnan(marker) or marker == np.iinfo(np.int64).min:  # skl2onnx casts NaN to that.
            return {}
        return {index: marker for index in indices if index >= 0}

    def get_embedding_sizes(self, node: Any) -> dict[int, int]:
        """Return the row count of the table for each column that `node` uses as a row index."""
        if node.op_type != "Gather" or node.input[1] not in self.columns:
            return {}
        table = self.constants.get(node.input[0])
        if table is None or len(table.dims) != 2 or get_attributes(node).get("axis", 0) != 0:
            return {}
        indices = self.columns[node.input[1]].ravel().tolist()
        return {index: table.dims[0] for index in indices if index >= 0}

    def trace_node(self, node: Any) -> None:
        """Record the columns in the outputs of `node`, if it passes their values on."""
        if node.op_type == "Constant":
            value = helper.get_attribute_value(node.attribute[0])
            self.constants[node.output[0]] = value
        elif node.op_type in self.traced_operators:
            # An operand that is computed, or that depends on the batch size, ends the trace.
            with suppress(LookupError, ValueError, TypeError):
                self.columns |= dict(zip(node.output, self._evaluate_node(node), strict=True))

    @cached_property
    def _inferred_shapes(self) -> dict[str, list[int]]:
        """The shape of each computed tensor, with 0 for a dynamic dimension."""
        try:
            entries = onnx.shape_inference.infer_shapes(self.model).graph.value_info
        except onnx.shape_inference.InferenceError:
            return {}
        return {
            entry.name: [dimension.dim_value for dimension in entry.type.tensor_type.shape.dim]
            for entry in entries
        }

    def _concatenate_columns(self, names: Sequence[str], axis: int) -> np.ndarray:
        if self.columns.keys().isdisjoint(names):
            raise LookupError(names)
        parts = [
            self.columns[name]
            if name in self.columns
            else np.full((1, *self._inferred_shapes[name][1:]), UNTRACED)
            for name in names
        ]
        if not all(map(np.size, parts)):
            raise LookupError(names)
        return np.concatenate(parts, axis)

    def _get_scaled_column(self, key: int) -> ScaledColumn:
        return ScaledColumn(key) if key >= 0 else self.scaled_columns[key]

    def _scale_columns(self, columns: np.ndarray, scales: Any, offsets: Any) -> np.ndarray:
        """Return the keys of `scales * columns + offsets`."""
        keys = np.full(columns.shape, UNTRACED)
        scales = np.broadcast_to(scales, columns.shape)
        offsets = np.broadcast_to(offsets, columns.shape)
        for index in np.flatnonzero((columns != UNTRACED) & (scales != 0) & np.isfinite(scales)):
            column = self._get_scaled_column(int(columns.flat[index]))
            scale = float(scales.flat[index])
            offset = column.offset * scale + float(offsets.flat[index])
            keys.flat[index] = key = UNTRACED - 1 - len(self.scaled_columns)
            self.scaled_columns[key] = replace(column, scale=column.scale * scale, offset=offset)
        return keys

    def _get_operand(self, node: Any, index: int, attribute_name: str, default: Any = None) -> Any:
        """Return a constant that newer opsets pass as an input, and older ones as an attribute."""
        if index >= len(node.input) or not node.input[index]:
            return get_attributes(node).get(attribute_name, default)
        value = self.constants[node.input[index]]
        if isinstance(value, onnx.TensorProto) and value.data_location == onnx.TensorProto.EXTERNAL:
            raise LookupError(value.name)
        return _convert_to_list(value)

    def _evaluate_node(self, node: Any) -> list[np.ndarray]:
        attributes = get_attributes(node)
        axis = attributes.get("axis", 0)
        if node.op_type == "Concat":
            return [self._concatenate_columns(node.input, axis)]
        if node.op_type == "Where":  # skl2onnx imputes strings as Where(is_missing, fill, column).
            columns = self.columns[node.input[2]]
            return [columns] if self.text_columns.issuperset(columns.flat) else []
        columns = self.columns[node.input[0]]
        match node.op_type:
            case "Scaler":
                scales = np.array(attributes.get("scale", 1.0))
                offsets = -scales * attributes.get("offset", 0.0)
                return [self._scale_columns(columns, scales, offsets)]
            case "Add" | "Sub":
                offsets = np.array(self._get_operand(node, 1, "B"), float)
                return [
                    self._scale_columns(columns, 1, offsets if node.op_type == "Add" else -offsets)
                ]
            case "Mul" | "Div":
                factors = np.array(self._get_operand(node, 1, "B"), float)
                with np.errstate(divide="ignore"):
                    scales = factors if node.op_type == "Mul" else 1 / factors
                return [self._scale_columns(columns, scales, 0)]
            case "Reshape":
                shape = self._get_operand(node, 1, "shape")
                return [columns.reshape(1, *shape[1:]) if shape[1:] else columns.ravel()]
            case "Flatten":
                return [columns.reshape(1, -1)]
            case "Squeeze":
                axes = self._get_operand(node, 1, "axes")
                return [columns.squeeze(None if axes is None else tuple(axes))]
            case "Unsqueeze":
                return [np.expand_dims(columns, tuple(self._get_operand(node, 1, "axes")))]
            case "Transpose":
                return [columns.transpose(attributes.get("perm"))]
            case "Gather" | "ArrayFeatureExtractor":
                axis = axis if node.op_type == "Gather" else -1
                return [np.take(columns, self._get_operand(node, 1, "indices"), axis)]
            case "Split":
                sizes = self._get_operand(node, 1, "split")
                sections = len(node.output) if sizes is None else np.cumsum(sizes)[:-1]
                return np.split(columns, sections, axis)
            case "Slice":
                return [self._slice_columns(node, columns)]
        return [columns]

    def _slice_columns(self, node: Any, columns: np.ndarray) -> np.ndarray:
        starts = self._get_operand(node, 1, "starts")
        ends = self._get_operand(node, 2, "ends")
        axes = self._get_operand(node, 3, "axes", range(len(starts)))
        steps = self._get_operand(node, 4, "steps", [1] * len(starts))
        slices = [slice(None)] * columns.ndim
        for start, end, axis, step in zip(starts, ends, axes, steps, strict=True):
            slices[axis] = slice(start, end, step)
        return columns[tuple(slices)]


def _convert_to_list(value: Any) -> Any:
    return numpy_helper.to_array(value).tolist() if isinstance(value, onnx.TensorProto) else value


def _read_tree_splits(node: Any) -> Iterator[tuple[bytes, int, float]]:
    """Return the mode, the input index and the value of each node of a tree ensemble."""
    attributes = {name: _convert_to_list(value) for name, value in get_attributes(node).items()}
    modes = attributes.get("nodes_modes", ())
    if node.op_type == "TreeEnsemble":
        modes = [SPLIT_MODES[code] for code in modes]
    value_names = ("nodes_values", "nodes_values_as_tensor", "nodes_splits")
    values = next(filter(None, map(attributes.get, value_names)), ())
    return zip(modes, attributes.get("nodes_featureids", ()), values, strict=False)
