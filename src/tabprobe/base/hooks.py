"""Calls from compiled code to a function chosen at run time, compiled or not."""

import ctypes
import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

from llvmlite import ir
from numba import extending, types

from tabprobe.base.compiled import cached


class Hook:
    """Compiles a function on first use, to an address for `call_hook`.

    Its callers neither compile it again nor know whether it is this or a `PythonHook`.

    Args:
        function: Takes two arguments, each annotated as a Struct or an int, and returns nothing.
    """

    def __init__(self, function: Callable[[Any, Any], None]) -> None:
        kinds = list(inspect.get_annotations(function).values())[:2]
        self._arguments = tuple(getattr(kind, "numba_type", types.int64) for kind in kinds)
        self._dispatcher = cached(function, no_cpython_wrapper=True, no_cfunc_wrapper=False)

    @cached_property
    def address(self) -> int:
        self._dispatcher.compile(types.void(*self._arguments))
        return types.CompileResultWAP(self._dispatcher.overloads[self._arguments]).address


class PythonHook:
    """A Python function that `call_hook` can call for as long as this object lives.

    Args:
        function: Takes two addresses or integers, and must not raise.
    """

    def __init__(self, function: Callable[[int, int], object]) -> None:
        self._callback = ctypes.CFUNCTYPE(None, ctypes.c_int64, ctypes.c_int64)(function)
        self.address: int = ctypes.cast(self._callback, ctypes.c_void_p).value or 0


@extending.intrinsic
def call_hook(typing: Any, address: Any, first: Any, second: Any) -> Any:
    """Call the hook at `address` with two arguments, each a Struct or an integer."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(ir.VoidType(), [ir.IntType(64)] * 2).as_pointer()
        builder.call(builder.inttoptr(arguments[0], kind), arguments[1:])
        return context.get_dummy_value()

    kinds = (types.int64 if isinstance(kind, types.Integer) else kind for kind in (first, second))
    return types.void(types.int64, *kinds), generate
