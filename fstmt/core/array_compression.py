"""Making arrays small: rounding them, and compressing them without loss."""

import lzma
from math import prod
from typing import Any, NamedTuple

import numpy as np

from fstmt.core.arrays import Array

# Each byte is predicted from the one before it alone, as its position in the data says nothing.
_FILTERS = [{"id": lzma.FILTER_LZMA2, "preset": 6, "lc": 4, "pb": 0}]
_DROPPED_BITS = 5  # of the 11 significant bits of a half


class Layout(NamedTuple):
    """What it takes to turn compressed bytes back into their array."""

    dtype: Any  # as in a `.npy` file
    shape: tuple[int, ...]
    is_differenced: bool

    def count_bytes(self) -> int:
        return np.lib.format.descr_to_dtype(self.dtype).itemsize * prod(map(abs, self.shape))


def compress_array(array: Array) -> tuple[Array, Layout]:
    """The array by LZMA. Rising integers become differences, and the bytes of each column are put together."""
    is_rising = array.ndim == 1 and array.dtype.kind in "iu" and bool((array[1:] >= array[:-1]).all())
    values = np.diff(array, prepend=array.dtype.type(0)) if is_rising else np.ascontiguousarray(array)
    rows = values.reshape(-1).view(np.uint8).reshape(len(array) or 1, -1 if array.size else 0)
    data = lzma.compress(rows.T.tobytes(), lzma.FORMAT_RAW, filters=_FILTERS)
    return np.frombuffer(data, np.uint8), Layout(np.lib.format.dtype_to_descr(array.dtype), array.shape, is_rising)


def decompress_array(data: Array, layout: Layout) -> Array:
    """The inverse of `compress_array`. It never makes more bytes than the layout says."""
    columns = lzma.LZMADecompressor(lzma.FORMAT_RAW, filters=_FILTERS).decompress(data.data, layout.count_bytes())
    rows = np.frombuffer(columns, np.uint8).reshape(-1 if columns else 0, layout.shape[0] or 1).T.copy()
    array = rows.reshape(-1).view(np.lib.format.descr_to_dtype(layout.dtype)).reshape(layout.shape)
    return np.cumsum(array, out=array) if layout.is_differenced else array


def round_halves(halves: Array) -> Array:
    """Half-precision numbers with six significant bits: within 2%, and exact for whole numbers up to 64."""
    bits = halves.view(np.uint16)
    rounded = ((bits + (1 << _DROPPED_BITS - 1)) >> _DROPPED_BITS << _DROPPED_BITS).view(np.float16)
    return np.where(np.isfinite(rounded), rounded, halves)
