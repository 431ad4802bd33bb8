"""`Struct`: an annotated class whose fields and methods work from Python and compiled code alike.

A Struct is one pointer to a block of 8-byte slots: a number takes one, an array its address and
shape. The Python object keeps the arrays alive, so compiled code does no reference counting.

numba's own `structref` also caches on disk and passes through hooks, but it counts references,
holds other structs only in typed lists, and needs a compiled accessor for each field that Python
reads. On a stand-alone copy of the single-query loop (60 columns, six nested structs, numba 0.68)
it took 11 to 20% more CPU time with 30 trees to walk, and 3 to 8% more with 150. The price of
`Struct` is that it uses numba's internals. So pyproject.toml bounds numba's version: raise that
bound once tests/test_struct.py and tests/test_callees.py pass.
"""

import inspect
from functools import cache
from typing import Annotated, Any, ClassVar, Self, dataclass_transform, get_args, get_origin

import numba
import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core.imputils import lower_getattr_generic, lower_setattr_generic
from numba.core.typing.templates import AbstractTemplate, AttributeTemplate
from numba.np.arrayobj import populate_array

from tabprobe.base import sources

Floats = Annotated[np.ndarray, numba.float64[::1]]
Singles = Annotated[np.ndarray, numba.float32[::1]]
Ints = Annotated[np.ndarray, numba.int64[::1]]
Flags = Annotated[np.ndarray, numba.boolean[::1]]
Matrix = Annotated[np.ndarray, numba.float64[:, ::1]]
SingleMatrix = Annotated[np.ndarray, numba.float32[:, ::1]]
FlagMatrix = Annotated[np.ndarray, numba.boolean[:, ::1]]

_SLOT = ir.IntType(64)
_NUMBERS = {int: types.int64, float: types.float64, bool: types.boolean}


class StructType(types.Type):
    def __init__(self, cls: type[Struct]) -> None:
        self.cls = cls
        # numba finds cached code by its arguments' type names, so an edit must change the name.
        version = sources.module_digest(cls.__module__)
        super().__init__(f"{cls.__module__}.{cls.__qualname__}_{version}")


def _numba_type(annotation: Any) -> types.Type:
    if get_origin(annotation) is Annotated:
        return get_args(annotation)[1]
    if get_origin(annotation) is tuple:
        return types.Array(get_args(annotation)[0].numba_type, 1, "C")
    return _NUMBERS.get(annotation) or annotation.numba_type


class _Field:
    """Reads and writes one field from Python."""

    def __init__(self, name: str, kind: types.Type, slot: int) -> None:
        self.name, self.kind, self.slot = name, kind, slot
        self.is_number = kind in _NUMBERS.values()
        self.is_array = isinstance(kind, types.Array)
        self.holds_structs = self.is_array and isinstance(kind.dtype, StructType)
        if self.is_array:
            element = types.int64 if self.holds_structs else kind.dtype
            self.dtype = numba.np.numpy_support.as_dtype(element)

    def __get__(self, struct: Struct, owner: type) -> Any:
        if not self.is_number:
            return struct.kept[self.name]
        if self.kind is types.float64:
            return float(struct.slots.view(np.float64)[self.slot])
        return (bool if self.kind is types.boolean else int)(struct.slots[self.slot])

    def __set__(self, struct: Struct, value: Any) -> None:
        if self.is_number:
            slots = struct.slots.view(np.float64) if self.kind is types.float64 else struct.slots
            slots[self.slot] = value
        elif self.is_array:
            items = [item.address for item in value] if self.holds_structs else value
            array = np.ascontiguousarray(items, self.dtype)
            parts = array.ctypes.data, *array.shape
            struct.slots[self.slot : self.slot + len(parts)] = parts
            struct.kept[self.name] = tuple(value) if self.holds_structs else array
            struct.kept[f"{self.name} buffer"] = array
        else:
            struct.slots[self.slot] = value.address
            struct.kept[self.name] = value


@dataclass_transform(kw_only_default=True)
class Struct:
    """Annotate fields as numbers, the array aliases above, Structs or tuples of Structs."""

    fields: ClassVar[dict[str, _Field]]
    defaults: ClassVar[dict[str, Any]]
    numba_type: ClassVar[StructType]
    size: ClassVar[int]

    def __init_subclass__(cls) -> None:
        cls.numba_type = StructType(cls)
        annotations = inspect.get_annotations(cls)
        cls.defaults = {name: vars(cls)[name] for name in annotations if name in vars(cls)}
        cls.fields, cls.size = {}, 0
        for name, annotation in annotations.items():
            field = cls.fields[name] = _Field(name, _numba_type(annotation), cls.size)
            cls.size += 1 + (field.kind.ndim if field.is_array else 0)
            setattr(cls, name, field)
        for name, member in vars(cls).items():
            if extending.is_jitted(member):
                _register_method(name)

    def __init__(self, **values: Any) -> None:
        self.__setstate__({**self.defaults, **values})

    def replace(self, **changes: Any) -> Self:
        """A copy with some fields changed. It shares the other arrays with this one."""
        return type(self)(**self.__getstate__() | changes)

    def __getstate__(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.fields}

    def __setstate__(self, values: dict[str, Any]) -> None:
        self.slots = np.zeros(self.size, np.int64)
        self.address: int = self.slots.ctypes.data
        self.kept: dict[str, Any] = {}
        self._numba_type_ = self.numba_type
        for name in self.fields:
            setattr(self, name, values[name])


@cache
def _register_method(name: str) -> None:
    @extending.lower_builtin((StructType, name), StructType, types.VarArg(types.Any))
    def call(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        method = context.get_function(numba.typeof(getattr(signature.args[0].cls, name)), signature)
        context.add_linking_libs(getattr(method, "libs", ()))
        return method(builder, arguments)


@extending.register_model(StructType)
class _Model(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        super().__init__(manager, kind, _SLOT)


@extending.unbox(StructType)
def _unbox(kind: StructType, struct: Any, c: Any) -> Any:
    address = c.pyapi.object_getattr_string(struct, "address")
    value = c.pyapi.long_as_longlong(address)
    c.pyapi.decref(address)
    return extending.NativeValue(value)


@extending.infer_getattr
class _Members(AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> types.Type | None:
        if name in kind.cls.fields:
            return kind.cls.fields[name].kind
        if not extending.is_jitted(method := getattr(kind.cls, name, None)):
            return None

        class Method(AbstractTemplate):
            key = (StructType, name)

            def generic(self, arguments: Any, keywords: Any) -> Any:
                arguments = (kind, *map(types.unliteral, arguments))
                function = numba.typeof(method)
                return function.get_call_type(self.context, arguments, keywords).as_method()

        return types.BoundFunction(Method, kind)


def _slot(builder: Any, address: Any, slot: int, holds: ir.Type = _SLOT) -> Any:
    return builder.inttoptr(builder.add(address, _SLOT(8 * slot)), holds.as_pointer())


@lower_getattr_generic(StructType)
def _read(context: Any, builder: Any, kind: StructType, address: Any, name: str) -> Any:
    field = kind.cls.fields[name]
    if not field.is_array:
        pointer = _slot(builder, address, field.slot, context.get_data_type(field.kind))
        return context.unpack_value(builder, field.kind, pointer)
    array = context.make_array(field.kind)(context, builder)
    data = builder.load(_slot(builder, address, field.slot, array.data.type))
    dimensions = range(field.slot + 1, field.slot + 1 + field.kind.ndim)
    shape = [builder.load(_slot(builder, address, slot)) for slot in dimensions]
    strides = [_SLOT(field.dtype.itemsize)]
    for length in shape[:0:-1]:
        strides.insert(0, builder.mul(strides[0], length))
    populate_array(array, data, shape, strides, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@lower_setattr_generic(StructType)
def _write(context: Any, builder: Any, signature: Any, arguments: Any, name: str) -> None:
    field = signature.args[0].cls.fields[name]
    if not field.is_number:
        raise TypeError(f"compiled code can fill {name} but not replace it")
    value = context.cast(builder, arguments[1], signature.args[1], field.kind)
    pointer = _slot(builder, arguments[0], field.slot, context.get_data_type(field.kind))
    context.pack_value(builder, field.kind, value, pointer)
