import json

import numpy as np
import pytest

from fstmt.core.array_compression import Layout, compress_array, decompress_array, round_halves
from fstmt.fst.machine import ROW

ARRAYS = [
    np.zeros(0, np.int32),
    np.zeros((0, 3), np.float16),
    np.zeros((3, 0), np.int8),
    np.array([-(2**63), -5, 2**63 - 1]),
    np.array([3, 200, 255], np.uint8),
    np.arange(24, dtype=np.float32).reshape(2, 3, 4),
    np.array([True, False]),
    np.array([(1, -1, np.inf), (2, 3, 0.5)], ROW),
]


@pytest.mark.parametrize("array", ARRAYS)
def test_an_array_comes_back_as_it_was(array):
    data, layout = compress_array(array)
    np.testing.assert_array_equal(decompress_array(data, Layout(*json.loads(json.dumps(layout)))), array, strict=True)


def test_rounded_halves_are_close_and_small_counts_exact():
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    halves = halves[~np.isnan(halves)]
    np.testing.assert_allclose(round_halves(halves).astype(float), halves.astype(float), rtol=1 / 64, atol=1e-5)
    assert round_halves(np.arange(65, dtype=np.float16)).tolist() == list(range(65))
