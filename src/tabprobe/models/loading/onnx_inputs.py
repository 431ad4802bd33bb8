"""The input tensors of an ONNX graph, and which columns of a table fill each of them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from tabprobe.base.errors import InputError, listed
from tabprobe.data.conversion import MARKERS
from tabprobe.data.levels import Levels

SAMPLE_ROWS = 200
# Of the values that are levels: in the matching column, and in every other column.
MIN_KNOWN_RATE = 0.9
MAX_CHANCE_RATE = 0.1
ELEMENT_TYPES = {
    "float": "float32",
    "double": "float64",
    "string": "str",
    **{name: name for name in ("float16", "bool")},
    **{f"{sign}int{bits}": f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)},
}
DTYPES = {f"tensor({name})": np.dtype(dtype) for name, dtype in ELEMENT_TYPES.items()}


@dataclass(frozen=True)
class GraphInput:
    """One input tensor.

    Args:
        name: Its name in the graph.
        dtype: Its element type.
        row_shape: The dimensions of one row, with -1 for a dynamic one.
        batch_size: Its static batch dimension, or None if that is dynamic.
        has_batch_axis: If False, the tensor holds exactly one row.
    """

    name: str
    dtype: np.dtype
    row_shape: tuple[int, ...]
    batch_size: int | None
    has_batch_axis: bool = True

    @classmethod
    def from_node_arg(cls, node_arg: Any, is_only_input: bool) -> GraphInput:
        """Describe one of onnxruntime's inputs.

        Args:
            node_arg: An element of `InferenceSession.get_inputs()`.
            is_only_input: Whether the graph has no other input.
        """
        if node_arg.type not in DTYPES:
            raise InputError(
                f"the ONNX input {node_arg.name!r} has type {node_arg.type}; "
                "only tensors of numbers, booleans and strings are supported"
            )
        dtype = DTYPES[node_arg.type]
        shape = tuple(size if isinstance(size, int) and size > 0 else -1 for size in node_arg.shape)
        if not shape:  # The graph does not declare the rank.
            shape = (-1, -1) if is_only_input else (-1,)
        if is_only_input and len(shape) == 1 and shape[0] > 1:
            return cls(node_arg.name, dtype, shape, 1, has_batch_axis=False)
        row_shape = shape[1:] if is_only_input else tuple(map(abs, shape[1:]))
        return cls(node_arg.name, dtype, row_shape, shape[0] if shape[0] > 0 else None)

    @property
    def width(self) -> int | None:
        """The number of columns that it holds, or None if that is dynamic."""
        return None if -1 in self.row_shape else prod(self.row_shape)


def match_by_name(inputs: Sequence[GraphInput], columns: Sequence[Any]) -> dict[str, str]:
    """Return the table column for each single-column input whose name matches one.

    Converters turn names into identifiers, so "capital-gain" becomes "capital_gain".
    """
    counts = Counter(map(_convert_to_identifier, columns))
    by_identifier = {_convert_to_identifier(name): str(name) for name in columns}
    names = set(map(str, columns))
    matches = {}
    for entry in inputs:
        identifier = _convert_to_identifier(entry.name)
        if entry.width == 1 and entry.name in names:
            matches[entry.name] = entry.name
        elif entry.width == 1 and counts[identifier] == 1:
            matches[entry.name] = by_identifier[identifier]
    return matches


def assign_columns(
    inputs: Sequence[GraphInput], frame: pd.DataFrame, levels: Mapping[int, Levels]
) -> dict[str, list[str]]:
    """Return the columns of `frame` for each input, where some inputs hold several.

    Columns are identified by name, and then by the levels that the graph encodes. The others are
    taken in table order. If their dtypes rule that order out, string inputs take the text columns,
    and integer inputs the integer columns.

    Args:
        inputs: The graph's inputs.
        frame: The table, without the columns that are known not to be inputs.
        levels: The levels of each encoded column, by its index among all the inputs' columns.
    """
    frame = frame.rename(columns=str)
    by_name = match_by_name(inputs, list(frame.columns))
    slots = [entry for entry in inputs for _ in range(entry.width or 1)]
    description = listed(f"{entry.name} ({entry.width} x {entry.dtype.name})" for entry in inputs)
    if len(slots) != frame.shape[1]:
        raise InputError(
            f"the ONNX inputs {description} take {len(slots)} columns, but the table has "
            f"{frame.shape[1]}: {listed(frame.columns)}. Leave out any others, with dataset.drop "
            "for a file"
        )
    names = {index: by_name[slot.name] for index, slot in enumerate(slots) if slot.name in by_name}
    names |= _match_by_levels(
        frame.drop(columns=list(names.values())),
        {index: slot_levels for index, slot_levels in levels.items() if index not in names},
    )
    open_indices = [index for index in range(len(slots)) if index not in names]
    columns = [name for name in frame if name not in names.values()]
    order = _find_column_order(
        [_get_dtype_group(slots[index].dtype) for index in open_indices],
        [_infer_dtype_group(frame[name]) for name in columns],
    )
    if order is None:
        raise InputError(
            f"the ONNX inputs {description} do not name their columns, and the dtypes of "
            f"{listed(columns)} do not identify them; order the table's columns like the inputs"
        )
    names |= {slot: columns[index] for slot, index in zip(open_indices, order, strict=True)}
    return {
        entry.name: [names[index] for index, slot in enumerate(slots) if slot is entry]
        for entry in inputs
    }


def _match_by_levels(frame: pd.DataFrame, levels: Mapping[int, Levels]) -> dict[int, str]:
    """Return the column for each index whose levels fit one column, which fits no other index."""
    sample = frame.iloc[:: len(frame) // SAMPLE_ROWS + 1]
    matches = {}
    for index, slot_levels in levels.items():
        rates = {name: slot_levels.share_known(sample[name]) for name in sample}
        names = [name for name, rate in rates.items() if rate > MAX_CHANCE_RATE]
        if len(names) == 1 and rates[names[0]] >= MIN_KNOWN_RATE:
            matches[index] = names[0]
    counts = Counter(matches.values())
    return {index: name for index, name in matches.items() if counts[name] == 1}


def _find_column_order(slot_types: list[str], column_types: list[str]) -> list[int] | None:
    """Return a column index for each slot, grouping by as few dtype groups as are needed."""
    for groups in ((), ("text",), ("text", "integer")):
        indices: dict[str, list[int]] = {group: [] for group in (*groups, "other")}
        for index, column_type in enumerate(column_types):
            indices[column_type if column_type in groups else "other"].append(index)
        slot_groups = [group if group in groups else "other" for group in slot_types]
        if any(slot_groups.count(group) != len(members) for group, members in indices.items()):
            continue
        order = [indices[group].pop(0) for group in slot_groups]
        pairs = zip(slot_types, (column_types[index] for index in order), strict=True)
        if all(column in (slot, "integer") for slot, column in pairs):
            return order
    return None


def _get_dtype_group(dtype: np.dtype) -> str:
    return {"U": "text", "f": "float"}.get(dtype.kind, "integer")


def _infer_dtype_group(column: pd.Series) -> str:
    """The values decide, because a table that is still being parsed holds only strings."""
    values = pd.Series(column.dropna().unique(), dtype=object)
    if column.dtype.kind not in "biuf":
        texts = values.map(str).str.strip()
        texts = texts[~texts.isin(MARKERS)].str.lower()
        values = texts.replace({"true": "1", "false": "0"}).str.replace(",", ".")
    numbers = pd.to_numeric(values, errors="coerce").astype(float)
    if numbers.isna().any():
        return "text"
    return "integer" if (numbers % 1 == 0).all() else "float"


def _convert_to_identifier(name: Any) -> str:
    return re.sub(r"[^0-9A-Za-z]", "_", str(name)).lstrip("_")
