"""Reading NumPy files of CTC posteriors as lattices. Arrays are read a chunk at a time, and never unpickled."""

import logging
import zipfile
from collections.abc import Iterator
from functools import lru_cache
from math import prod
from tokenize import TokenError
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from fstmt.core.arrays import Array
from fstmt.core.compression import FREE_ARRAY_BYTES, measure_archive
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, open_binary, report_read_errors
from fstmt.core.vocab import Vocab
from fstmt.formats.ctc.decoder import CHUNK_FRAMES, CtcDecoder
from fstmt.formats.ctc.frames import check_matrix
from fstmt.formats.ctc.symbol_files import list_symbols
from fstmt.formats.lattice_builder import Location, RawLattices, ReadOptions
from fstmt.formats.source_lm import SourceLm

_LENGTHS = "lengths.npy"  # in an archive, how many frames of each utterance are not padding
_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}
_BLOCK_BYTES = 1 << 24


def read_ctc(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """A lattice for each matrix in a .npy file, or in a .npz file in the order in which they were saved."""
    if options.symbols is None:
        raise InputError(path, None, "name the recogniser's vocab.json or tokens.txt with --symbols")
    decoder, count = _build_decoder(list_symbols(options.symbols, options.encoding), options), 0
    with report_read_errors(path), open_binary(path) as stream:
        try:
            for raw in _read_utterances(path, stream, decoder):
                yield raw
                count += 1
        except (zipfile.BadZipFile, RuntimeError) as error:  # zipfile's for encryption and unknown methods
            raise InputError(path, None, f"this is no .npy or .npz file, or it is damaged: {error}") from None
    if not count:
        raise InputError(path, None, "there is no matrix in it")


@lru_cache(maxsize=1)
def _build_decoder(symbols: tuple[str, ...], options: ReadOptions) -> CtcDecoder:
    """One decoder serves all the files of a folder."""
    if options.source_lm is None:
        logging.getLogger(__name__).warning("With no model to supply words, CTC posteriors are decoded greedily.")
    source = options.source_lm or SourceLm(Vocab())
    return CtcDecoder(symbols, source, options.frame_seconds, options.acoustic_scale, options.scores)


def _read_utterances(path: FilePath, stream: Any, decoder: CtcDecoder) -> Iterator[RawLattices]:
    if stream.peek(len(npy.MAGIC_PREFIX)).startswith(npy.MAGIC_PREFIX):
        yield from _decode_array(_StoredArray(stream, Location(path, None).with_default_name()), decoder, None)
        return
    with zipfile.ZipFile(stream) as archive:
        measure_archive(path, archive, FREE_ARRAY_BYTES)
        names, lengths = archive.namelist(), None
        if _LENGTHS in names:
            names.remove(_LENGTHS)
            lengths = iter(_StoredArray(archive.open(_LENGTHS), Location(path, None)).read_lengths())
        for name in names:
            with archive.open(name) as member:
                stored = _StoredArray(member, Location(path, None, name.removesuffix(".npy")))
                yield from _decode_array(stored, decoder, lengths)


def _decode_array(stored: "_StoredArray", decoder: CtcDecoder, lengths: Iterator[int] | None) -> Iterator[RawLattices]:
    """The lattice of a matrix, or one for each matrix of a batch."""
    location = stored.location
    count, shape = (stored.shape[0], stored.shape[1:]) if len(stored.shape) == 3 else (1, stored.shape)
    try:
        check_matrix(shape, stored.dtype, decoder.space.symbols)
        if count > 1 and not shape[0]:  # the header alone could otherwise ask for any number of lattices
            raise FstmtError("the batch has no frames")
        chunks = stored.read_chunks()
        for index in range(count):
            location = location._replace(name=f"{stored.location.name}-{index}") if count > 1 else location
            length = shape[0] if lengths is None else next(lengths, -1)
            if not 0 <= length <= shape[0]:
                raise FstmtError(f"the array called lengths must give it from 0 to {shape[0]:,} frames")
            own = zip(range(0, shape[0], CHUNK_FRAMES), chunks, strict=False)
            yield decoder.search((chunk[: length - start] for start, chunk in own if start < length), location)
    except InputError:
        raise
    except FstmtError as error:
        raise location.error(str(error)) from None


class _StoredArray:
    """An array in NumPy's format, of which only the header has been read."""

    def __init__(self, stream: IO[bytes], location: Location) -> None:
        self.stream, self.location = stream, location
        try:
            self.shape, self.is_column_major, self.dtype = _HEADER_READERS[npy.read_magic(stream)](stream)
        except (ValueError, KeyError, SyntaxError, TypeError, TokenError):
            raise location.error("this is not an array as numpy.save writes one") from None
        if self.dtype.hasobject:
            raise location.error("it holds pickled objects, which are never loaded; save matrices with numpy.savez")
        if min(self.shape, default=0) < 0:
            raise location.error("the array's header is damaged")

    def read_lengths(self) -> list[int]:
        if self.dtype.kind not in "iu":
            raise self.location.error("the array called lengths must hold whole numbers")
        return self._read_items(prod(self.shape)).tolist()

    def read_chunks(self) -> Iterator[Array]:
        """Each matrix in turn, in chunks of frames."""
        *batch, frames, columns = self.shape
        starts = range(0, frames, CHUNK_FRAMES)
        if self.is_column_major:  # as a transposed array is saved; its first frame is spread over the whole file
            whole = self._read_items(prod(self.shape)).reshape((prod(batch), frames, columns), order="F")
            return (matrix[start : start + CHUNK_FRAMES] for matrix in whole for start in starts)
        sizes = (min(CHUNK_FRAMES, frames - start) for _ in range(prod(batch)) for start in starts)
        return (self._read_items(size * columns).reshape(size, columns) for size in sizes)

    def _read_items(self, count: int) -> Array:
        """The next items. They are read in blocks, as a damaged header may promise any number."""
        data, size = bytearray(), count * self.dtype.itemsize
        while len(data) < size:
            if not (block := self.stream.read(min(size - len(data), _BLOCK_BYTES))):
                raise self.location.error("the file is cut short")
            data += block
        return np.frombuffer(data, self.dtype)
