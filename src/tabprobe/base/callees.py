"""Compiling a function for its compiled callers, without making machine code of it.

numba copies a function into each of its callers, and optimises and assembles every copy. So a
function ten calls deep goes through LLVM eleven times, which is most of the time that compiling
takes. A Callee stops at LLVM's intermediate form, and leaves the rest to the function that Python
calls. Like `Struct`, this uses numba's internals.
"""

from functools import cached_property
from typing import Any

from numba import types
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher

from tabprobe.base.code_cache import one_compiler_at_a_time


class _Unassembled(JITCodeLibrary):
    def _optimize_final_module(self) -> None:
        """The outermost caller does that."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _UpToLinking(Compiler):
    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.library = _Unassembled(state.targetctx.codegen(), function.__qualname__)
        state.flags.no_compile = state.flags.no_cpython_wrapper = True
        return super().compile_extra(function)


class Callee(CPUDispatcher):
    """A function that only compiled code can call. It cannot print.

    Args:
        function: The Python function.
        locals: Types for its variables.
        options: numba's options.
    """

    def __init__(self, function: Any, locals: dict[str, Any], options: dict[str, Any]) -> None:
        super().__init__(function, locals, options, _UpToLinking)

    def get_call_template(self, arguments: Any, keywords: Any) -> Any:
        """numba would compile the function once more for each constant that it is passed."""
        return super().get_call_template(tuple(map(types.unliteral, arguments)), keywords)

    def add_overload(self, result: Any) -> None:
        """Callers look a function up by its entry point, for which any unique object serves."""
        self.overloads[result.signature.args] = result._replace(entry_point=result.fndesc)
        self.targetctx.insert_user_function(result.fndesc, result.fndesc, [result.library])

    def _compile_for_args(self, *arguments: Any, **keywords: Any) -> Any:
        raise TypeError(f"only compiled code can call {self.py_func.__qualname__}")


class Entry(CPUDispatcher):
    """A function that Python can call. Compiled code that names it gets a Callee in its place."""

    def compile(self, signature: Any) -> Any:
        with global_compiler_lock, one_compiler_at_a_time(self):
            return super().compile(signature)

    @cached_property
    def _callee(self) -> Callee:
        return Callee(self.py_func, self.locals, self.targetoptions)

    @property
    def _numba_type_(self) -> types.Dispatcher:
        return types.Dispatcher(self if self.is_compiling else self._callee)  # It may call itself.
