"""Modules from torch.export, whose graph fixes their input dtype, batch size and mode."""

import io
import sys
from dataclasses import dataclass
from typing import Any

import torch

from tabprobe.base.errors import InputError


class ExportedModule(torch.nn.Module):
    """The module in a torch.export file. Unlike the one that torch gives, it can be pickled.

    Args:
        contents: The file's bytes. They must be trusted, because loading them runs code.
    """

    def __init__(self, contents: bytes) -> None:
        super().__init__()
        self.contents = contents
        self.training = False
        self.graph = torch.export.load(io.BytesIO(contents)).module()

    def forward(self, inputs: torch.Tensor) -> torch.Tensor:
        return self.graph(inputs)

    def __reduce__(self) -> tuple[Any, ...]:
        return ExportedModule, (self.contents,)


@dataclass(frozen=True)
class ExportedInput:
    """The input tensor of an exported graph.

    Args:
        dtype: Its dtype.
        batch_range: Its minimum and maximum batch size, or None if any size is accepted.
    """

    dtype: torch.dtype
    batch_range: tuple[int, int] | None


def get_exported_input(module: torch.nn.Module) -> ExportedInput | None:
    """Return the input that `module` was exported for, or None if it is not an exported graph."""
    module = module.graph if isinstance(module, ExportedModule) else module
    if not isinstance(module, torch.fx.GraphModule) or not hasattr(module, "range_constraints"):
        return None
    example = module.graph.find_nodes(op="placeholder")[0].meta["val"]
    batch_size = example.shape[0]
    if isinstance(batch_size, int):
        return ExportedInput(example.dtype, (batch_size, batch_size))
    expression = batch_size.node.expr
    constraints: Any = module.range_constraints
    if expression not in constraints:
        return ExportedInput(example.dtype, None)
    min_size = max(1, int(constraints[expression].lower))
    max_size = int(min(constraints[expression].upper, sys.maxsize))
    if not expression.is_Symbol:  # A derived size, such as 2 * n, skips values in its range.
        return ExportedInput(example.dtype, (min_size, min_size))
    if min_size <= 2 and max_size == sys.maxsize:  # torch does not enforce a minimum of 2.
        return ExportedInput(example.dtype, None)
    return ExportedInput(example.dtype, (min_size, max_size))


def validate_eval_mode(module: torch.nn.Module) -> None:
    """Raise an InputError if `module` contains a graph that was exported in training mode."""
    for part in module.modules():
        nodes = part.graph.nodes if isinstance(part, torch.fx.GraphModule) else ()
        if node := next(filter(_is_training_operator, nodes), None):
            raise InputError(
                f"the torch module was exported in training mode ({node.target} is active), so "
                "its outputs are not deterministic; call `module.eval()` before torch.export"
            )


def _is_training_operator(node: torch.fx.Node) -> bool:
    schema = getattr(node.target, "_schema", None)
    if schema is None:
        return False
    names = [argument.name for argument in schema.arguments]
    arguments = dict(zip(names, node.args, strict=False)) | node.kwargs
    if not (arguments.get("train") or arguments.get("training")):
        return bool(arguments.get("dropout_p"))
    if "running_mean" in names:
        return arguments["running_mean"] is not None
    return bool(arguments.get("p") or arguments.get("dropout") or "rrelu" in schema.name)
