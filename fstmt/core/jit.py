"""The kinds of compiled function, and the few machine-level operations that they need.

kernel       is called from Python, releases the GIL and is cached on disk.
routine      is called from compiled code and may allocate arrays.
inline       is called from compiled code and costs nothing to call, but may neither allocate nor return an array.
inline_view  is like inline, for the few functions that return a view of an array.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from fstmt.core.arrays import Array
from fstmt.core.dispatchers import Callee, Kernel

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered, so that they vectorise; infinity keeps its meaning, unlike under full fastmath.
_COMMON = {
    "nopython": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "fastmath": {"reassoc", "contract", "nsz"},
}


def kernel(function: Function) -> Function:
    """Compile a function that Python calls. It releases the GIL, checks no bounds and is cached on disk."""
    return cast(Function, Kernel(function, targetoptions={"nogil": True, "_nrt": True, **_COMMON}))


def routine(function: Function) -> Function:
    """Compile a function that only compiled code calls, and that may allocate arrays."""
    return cast(Function, Callee(function, targetoptions={"no_cpython_wrapper": True, "_nrt": True, **_COMMON}))


def inline(function: Function) -> Function:
    """Compile a helper that is inlined into compiled code. It may neither allocate nor return an array."""
    # Without the runtime (a private option) there is no reference counting of the arrays passed in.
    options = {"no_cpython_wrapper": True, "_nrt": False, "forceinline": True, **_COMMON}
    return cast(Function, Callee(function, targetoptions=options))


def inline_view(function: Function) -> Function:
    """Compile a helper that is inlined into compiled code, and that may return a view of an array."""
    return cast(Function, numba.njit(inline="always")(function))


@routine
def ensure_capacity(array: Array, needed: int) -> Array:
    """The one-dimensional `array`, or a longer copy if it has fewer than `needed` items."""
    if needed <= len(array):
        return array
    longer = np.empty(2 * needed, array.dtype)
    for index in range(len(array)):
        longer[index] = array[index]
    return longer


@intrinsic
def prefetch(typing_context: Any, array: Any, index: Any) -> Any:
    """Start fetching `array[index]` into the processor's cache."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, [arguments[1]]), cgutils.voidptr_t)
        prototype = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, prototype, "llvm.prefetch.p0")
        for_reading, keep_close, is_data = map(cgutils.int32_t, (0, 3, 1))
        builder.call(function, [address, for_reading, keep_close, is_data])
        return context.get_dummy_value()

    return types.void(array, index), generate


@intrinsic
def array_at(typing_context: Any, address: Any, length: Any, dtype: Any) -> Any:
    """View the memory at `address` as an array, without owning it. So one table can refer to many separate arrays."""
    kind = types.Array(dtype.dtype, 1, "C")

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        array, item = context.make_array(kind)(context, builder), context.get_data_type(kind.dtype)
        size = cgutils.intp_t(context.get_abi_sizeof(item))
        data = builder.inttoptr(arguments[0], item.as_pointer())
        context.populate_array(array, data=data, shape=[arguments[1]], strides=[size], itemsize=size, meminfo=None)
        return array._getvalue()

    return kind(address, length, dtype), generate
