"""Aliases for the array types. Kernels compile once for each dtype, so all code keeps to these."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

Ints = NDArray[np.int32]
Longs = NDArray[np.int64]
Floats = NDArray[np.float32]
Doubles = NDArray[np.float64]
Bools = NDArray[np.bool_]
Array = NDArray[Any]
Records = NDArray[Any]  # a structured array, whose fields kernels read as attributes
Record = Any  # one item of it

# Scalar casts for kernels. The type checker sees their results as plain ints and floats.
long = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)  # as an index, skips Numba's check for a negative value
single = cast(Callable[[Any], float], np.float32)
