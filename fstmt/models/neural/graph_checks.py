"""Reading a stored ONNX graph before ONNX Runtime does, as the format can name files to read, and can loop.

A graph may have only the fields and the operators that an exported network needs. Fields are known by their numbers in
onnx.proto, so that running a model does not need the package onnx.
"""

from typing import Any

from fstmt.core.arrays import Array
from fstmt.core.invariants import InvariantError, require

_OPERATORS = frozenset(
    b"Add Cast Constant Gather Gemm Identity LogSoftmax MatMul Mul Neg Relu Sigmoid Split Squeeze Tanh Transpose "
    b"Unsqueeze".split()
)
# For each field that a message may have: the fields of the message in it, the values that it may have, or None for any.
_TENSOR = dict.fromkeys((1, 2, 8, 9))  # dims, data_type, name, raw_data; but not external_data
_ATTRIBUTE = dict.fromkeys((1, 2, 3, 8, 20)) | {5: _TENSOR}  # name, f, i, ints, type, t; but no graph
_NODE = dict.fromkeys((1, 2, 3)) | {4: _OPERATORS, 5: _ATTRIBUTE}  # input, output, name, op_type; but no domain
_GRAPH = dict.fromkeys((2, 11, 12)) | {1: _NODE, 5: _TENSOR}  # name, input, output, node, initializer
_MODEL = dict.fromkeys((1, 2, 3, 8)) | {7: _GRAPH}  # ir_version, producer's name and version, opset_import, graph


def check_graph(graph: Array, part: str) -> None:
    """Refuse a graph that does anything but arithmetic on its inputs and its own weights."""
    from google.protobuf.message import DecodeError

    try:
        require(_has_only(graph.tobytes(), _MODEL), part, "is an ONNX graph with more than plain arithmetic")
    except DecodeError:
        raise InvariantError("is not an ONNX graph", part) from None


def _has_only(data: Any, allowed: Any) -> bool:
    from google.protobuf.empty_pb2 import Empty
    from google.protobuf.unknown_fields import UnknownFieldSet

    if not isinstance(allowed, dict):
        return allowed is None or (isinstance(data, bytes) and data in allowed)
    return isinstance(data, bytes) and all(
        field.field_number in allowed and _has_only(field.data, allowed[field.field_number])
        for field in UnknownFieldSet(Empty.FromString(data))
    )
