"""Names for the array types. Kernels compile once for each dtype, so all code keeps to these."""

from typing import Any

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
