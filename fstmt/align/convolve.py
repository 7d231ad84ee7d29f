"""A SIMD convolution, written in LLVM IR: the inner loop of the HMM's forward-backward algorithm."""

from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

LANES = 8  # float32 values in a vector
TAPS = 15  # weights in the filter


@intrinsic
def convolve_lanes(typing_context: Any, into: Any, row: Any, weights: Any, start: Any) -> Any:
    """`into[p] = sum(weights[:TAPS] * row[p : p + TAPS])` for LANES places from `start`, all in float32.

    Written as a loop, this spends most of its time checking that the three arrays do not overlap.
    """

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        *arrays, start = arguments
        into, row, weights = (context.make_array(signature.args[0])(context, builder, array).data for array in arrays)
        vector, first = ir.VectorType(ir.FloatType(), LANES), cgutils.int32_t(0)

        def vector_pointer(data: Any, offset: int) -> Any:
            return builder.bitcast(builder.gep(data, [builder.add(start, start.type(offset))]), vector.as_pointer())

        def broadcast(number: Any) -> Any:
            single = builder.insert_element(vector(None), number, first)
            return builder.shuffle_vector(single, single, ir.VectorType(first.type, LANES)(None))

        total = vector(None)
        for tap in range(TAPS):
            weight = broadcast(builder.load(builder.gep(weights, [start.type(tap)])))
            total = builder.fadd(total, builder.fmul(weight, builder.load(vector_pointer(row, tap), align=4)))
        builder.store(total, vector_pointer(into, 0), align=4)
        return context.get_dummy_value()

    return types.void(into, row, weights, start), generate
