"""Names for the array types. Kernels compile once for each dtype, so all code keeps to these."""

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

# Casts for kernels, whose numbers are plain ints and floats as far as the type checker need know.
long = cast(Callable[[Any], int], np.int64)
unsigned = cast(Callable[[Any], int], np.uint64)  # as an index, spares the check for a negative one
single = cast(Callable[[Any], float], np.float32)
