"""Static analysis of an ONNX graph: which inputs it encodes, and what produces its outputs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import onnx

from tabprobe.data.levels import Levels
from tabprobe.models.loading.onnx_tracing import LAYOUT_OPERATORS, ColumnTracer, get_attributes

CONVERTERS = ("skl2onnx", "onnxmltools", "catboost")
REGRESSOR_OUTPUT_NAMES = ("variable", "predictions")
REGRESSOR_OPERATORS = ("TreeEnsembleRegressor", "LinearRegressor", "SVMRegressor")
PROBABILITY_OPERATORS = ("Sigmoid", "Softmax", "LogSoftmax", "ZipMap")
PROBABILITY_TRANSFORMS = (b"LOGISTIC", b"SOFTMAX", b"SOFTMAX_ZERO", 1, 2, 3)


@dataclass(frozen=True)
class GraphDescription:
    """What a graph's nodes show about its inputs and outputs.

    Args:
        levels: The levels of each encoded column, by its index among all the inputs' columns.
        embedding_sizes: For each column that indexes an embedding table, the table's row count.
        is_regressor: Whether the first output is a predicted quantity, unless there is a label.
        has_linear_output: Whether the last layer is linear, so that it gives no probability.
        thresholds: The column index and the largest value on the lower side of each split.
        missing_markers: By column index, the number that an imputer reads as missing.
    """

    levels: Mapping[int, Levels]
    embedding_sizes: Mapping[int, int]
    is_regressor: bool
    has_linear_output: bool
    thresholds: Sequence[tuple[int, float]]
    missing_markers: Mapping[int, float]


def describe_graph(
    contents: bytes, row_shapes: Mapping[str, Sequence[int] | None]
) -> GraphDescription:
    """Analyze an ONNX file.

    Args:
        contents: The file's bytes.
        row_shapes: By input name, the shape of one row, or None if it is not static.
    """
    model = onnx.load_model_from_string(contents)
    tracer = ColumnTracer(model, row_shapes)
    levels: dict[int, Levels] = {}
    embedding_sizes: dict[int, int] = {}
    thresholds: list[tuple[int, float]] = []
    missing_markers: dict[int, float] = {}
    for node in model.graph.node:
        for index, values in tracer.get_encoded_columns(node):
            levels[index] = levels.get(index, Levels()) | Levels.of(values)
        embedding_sizes |= tracer.get_embedding_sizes(node)
        thresholds += tracer.get_thresholds(node)
        missing_markers |= tracer.get_missing_markers(node)
        tracer.trace_node(node)
    has_linear_output = all(_is_linear(model.graph, output.name) for output in model.graph.output)
    return GraphDescription(
        levels,
        embedding_sizes,
        _is_regressor(model),
        has_linear_output,
        thresholds,
        missing_markers,
    )


def _is_regressor(model: Any) -> bool:
    output_name = model.graph.output[0].name
    is_converted = model.producer_name.lower() in CONVERTERS
    if is_converted and output_name in REGRESSOR_OUTPUT_NAMES:
        return True
    operators = {node.op_type for node in model.graph.node}
    if "prob" in output_name.lower() or any(name.endswith("Classifier") for name in operators):
        return False
    if any(map(_computes_probability, _get_source_nodes(model.graph, output_name))):
        return False
    return is_converted or not operators.isdisjoint(REGRESSOR_OPERATORS)


def _is_linear(graph: Any, tensor_name: str) -> bool:
    """Whether a tensor is a dense layer's output, and not a weighted mean of probabilities."""
    nodes = list(_get_source_nodes(graph, tensor_name, "Add", "Constant"))
    return bool(nodes) and all(
        node.op_type in ("Gemm", "MatMul")
        and not any(map(_computes_probability, _get_source_nodes(graph, node.input[0])))
        for node in nodes
    )


def _get_source_nodes(graph: Any, tensor_name: str, *skipped_operators: str) -> Iterator[Any]:
    """Yield the nodes that compute a tensor, looking through layout and `skipped_operators`."""
    pending_names = {tensor_name}
    for node in reversed(graph.node):  # Nodes are stored in topological order.
        if pending_names.isdisjoint(node.output):
            continue
        if node.op_type in ("Concat", *skipped_operators):
            pending_names.update(node.input)
        elif node.op_type in LAYOUT_OPERATORS:  # Its other inputs are shapes and indices.
            pending_names.add(node.input[0])
        else:
            yield node


def _computes_probability(node: Any) -> bool:
    transform = get_attributes(node).get("post_transform")
    return node.op_type in PROBABILITY_OPERATORS or transform in PROBABILITY_TRANSFORMS
