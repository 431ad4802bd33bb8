"""SIMD steps over 64 rows at once, with a set of rows held as the bits of one integer."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic, register_jitable

SIMD_WIDTH = 64
_VALUES = ir.VectorType(ir.DoubleType(), SIMD_WIDTH)
_BITS = ir.VectorType(ir.IntType(1), SIMD_WIDTH)


@register_jitable
def ordered_bits(bits: Any) -> Any:
    """Swaps between a float's bits and an integer that sorts as the float does."""
    return bits ^ ((bits >> 63) & 0x7FFF_FFFF_FFFF_FFFF)


@register_jitable
def aligned_zeros(size: int) -> np.ndarray:
    """Zeros that start on a cache line. A vector that straddles two takes twice as long to move."""
    spare = np.zeros(size + 8)
    start = -np.int64(spare.ctypes.data) % 64 // 8
    return spare[start : start + size]


def _pointer(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [start]), _VALUES.as_pointer())


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_VALUES(None), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), SIMD_WIDTH)(None))


@intrinsic
def simd_above(typing: Any, values: Any, start: Any, threshold: Any) -> Any:
    """Bit i is `values.flat[start + i] > threshold`. The memory must reach that far."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        loaded = builder.load(_pointer(context, builder, values, *arguments[:2]), align=8)
        above = builder.fcmp_ordered(">", loaded, _repeated(builder, arguments[2]))
        return builder.bitcast(above, ir.IntType(SIMD_WIDTH))

    return types.int64(values, types.int64, types.float64), generate


@intrinsic
def simd_add(typing: Any, totals: Any, start: Any, row_bits: Any, amount: Any) -> Any:
    """`totals.flat[start + i] += amount` for each set bit i."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        pointer = _pointer(context, builder, totals, *arguments[:2])
        before = builder.load(pointer, align=8)
        after = builder.fadd(before, _repeated(builder, arguments[3]))
        chosen = builder.bitcast(arguments[2], _BITS)
        builder.store(builder.select(chosen, after, before), pointer, align=8)
        return context.get_dummy_value()

    return types.void(totals, types.int64, types.int64, types.float64), generate
