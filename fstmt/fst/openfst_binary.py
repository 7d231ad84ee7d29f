"""Reading and writing OpenFst's binary format, for single FSTs and FAR archives.

Files are parsed here, with every count checked, because OpenFst itself crashes on a damaged file.
"""

import struct
from collections.abc import Iterator
from io import BufferedReader, BytesIO
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import concatenate_ranges, lengths_to_offsets

FST_MAGIC, TABLE_MAGIC, LIST_MAGIC = (struct.pack("<i", number) for number in (2125659606, 2125656924, 5656924))
_SYMBOLS_MAGIC = struct.pack("<i", 2125658996)
_HAS_INPUT_SYMBOLS, _HAS_OUTPUT_SYMBOLS, _ALIGNED = 1, 2, 4
_EXPANDED_AND_MUTABLE = 3  # no other property is claimed, so OpenFst works them out
_COST_TYPES = {"standard": "<f4", "log": "<f4", "log64": "<f8"}
_MOST_BYTES_AT_ONCE = 1 << 24  # a damaged count must not decide how much memory is reserved
_DAMAGED = "the OpenFst data is cut short or damaged"


class Acceptor(NamedTuple):
    """An FST's output side as plain arrays. Arcs are sorted by source."""

    start: int  # -1 if it has no states
    final_cost: Array  # for each state; infinite where it is not final
    source: Array
    next_state: Array
    label: Array
    cost: Array
    symbols: dict[int, str] | None


def encode_acceptor(acceptor: Acceptor) -> bytes:
    """The bytes of a vector FST with standard (tropical) arcs."""
    states, arcs = len(acceptor.final_cost), len(acceptor.source)
    fan_out = np.bincount(acceptor.source, minlength=states)
    # A state is a cost and a 64-bit count, followed by four numbers for each of its arcs.
    body = np.zeros(3 * states + 4 * arcs, "<i4")
    state_at = 3 * np.arange(states) + 4 * lengths_to_offsets(fan_out)[:-1]
    arc_at = 3 * (acceptor.source.astype(np.int64) + 1) + 4 * np.arange(arcs)
    body.view("<f4")[state_at], body[state_at + 1] = acceptor.final_cost, fan_out
    body[arc_at] = body[arc_at + 1] = acceptor.label
    body.view("<f4")[arc_at + 2], body[arc_at + 3] = acceptor.cost, acceptor.next_state
    table = b"" if acceptor.symbols is None else _encode_symbols(acceptor.symbols)
    flags = (_HAS_INPUT_SYMBOLS | _HAS_OUTPUT_SYMBOLS) * bool(table)
    header = struct.pack("<iiQqqq", 2, flags, _EXPANDED_AND_MUTABLE, acceptor.start, states, arcs)
    return b"".join(
        [FST_MAGIC, _encode_string("vector"), _encode_string("standard"), header, table, table, body.tobytes()]
    )


def _encode_string(text: str) -> bytes:
    return struct.pack("<i", len(text.encode())) + text.encode()


def _encode_symbols(symbols: dict[int, str]) -> bytes:
    header = _SYMBOLS_MAGIC + _encode_string("words") + struct.pack("<qq", max(symbols, default=-1) + 1, len(symbols))
    return header + b"".join(_encode_string(symbol) + struct.pack("<q", label) for label, symbol in symbols.items())


class ByteReader:
    """Reads OpenFst's primitive types in turn. Raises FstmtError on reading past the end."""

    def __init__(self, stream: BufferedReader, encoding: str) -> None:
        self.stream, self.encoding, self.position = stream, encoding, 0

    def is_at_end(self) -> bool:
        return not self.stream.peek(1)

    def read_bytes(self, size: int) -> bytes:
        if size > _MOST_BYTES_AT_ONCE:
            starts = range(0, size, _MOST_BYTES_AT_ONCE)
            return b"".join(self.read_bytes(min(size - start, _MOST_BYTES_AT_ONCE)) for start in starts)
        if size < 0 or len(data := self.stream.read(size)) < size:
            raise FstmtError(_DAMAGED)
        self.position += size
        return data

    def read_numbers(self, layout: str) -> tuple:
        """Little-endian numbers, as the `struct` format `layout` describes them."""
        return struct.unpack("<" + layout, self.read_bytes(struct.calcsize("<" + layout)))

    def read_string(self) -> str:
        return self.decode(self.read_bytes(*self.read_numbers("i")))

    def decode(self, text: bytes) -> str:
        try:
            return text.decode(self.encoding)
        except (UnicodeError, LookupError):
            raise FstmtError(f"a symbol is not {self.encoding} text; name the encoding with --encoding") from None

    def read_symbols(self) -> dict[int, str]:
        """A symbol table, from label to symbol."""
        if self.read_bytes(4) != _SYMBOLS_MAGIC:
            raise FstmtError(_DAMAGED)
        self.read_string()
        entries = ((self.read_string(), self.read_numbers("q")[0]) for _ in range(self.read_numbers("qq")[1]))
        return {label: symbol for symbol, label in entries}


def decode_acceptors(data: bytes, encoding: str = "utf-8") -> Iterator[tuple[str, Acceptor]]:
    """Each FST in a file's bytes, with its key in a FAR archive, or else "". Raises FstmtError if they are damaged."""
    reader = ByteReader(BufferedReader(BytesIO(data)), encoding)
    if data.startswith(TABLE_MAGIC):
        reader.read_bytes(8)
        for _ in range(int.from_bytes(data[-8:], "little")):
            yield reader.read_string(), read_acceptor(reader, read_header(reader))
        if len(data) - reader.position != 8 * (int.from_bytes(data[-8:], "little") + 2):
            raise FstmtError(_DAMAGED)
    elif data.startswith(LIST_MAGIC):
        reader.read_bytes(8)
        while key := reader.read_string():
            yield key, read_acceptor(reader, read_header(reader))
    else:
        yield "", read_acceptor(reader, read_header(reader))
        while not reader.is_at_end():
            yield "", read_acceptor(reader, read_header(reader))


class FstHeader(NamedTuple):
    """What comes before an FST's states."""

    layout: str
    arc_type: str
    flags: int
    start: int
    states: int
    arcs: int
    tables: dict[int, dict[int, str]]  # of symbols, under the flag of their side


def read_header(reader: ByteReader) -> FstHeader:
    """Read an FST's header and its symbol tables."""
    if reader.read_bytes(4) != FST_MAGIC:
        raise FstmtError(_DAMAGED)
    layout, arc_type = reader.read_string(), reader.read_string()
    _, flags, _, start, states, arc_count = reader.read_numbers("iiQqqq")
    tables = {side: reader.read_symbols() for side in (_HAS_INPUT_SYMBOLS, _HAS_OUTPUT_SYMBOLS) if flags & side}
    return FstHeader(layout, arc_type, flags, start, states, arc_count, tables)


def read_acceptor(reader: ByteReader, header: FstHeader) -> Acceptor:
    """Read the states of a vector or const FST, and keep its output side."""
    layout, arc_type, flags, start, states, arc_count, tables = header
    if layout not in ("vector", "const") or arc_type not in _COST_TYPES:
        raise FstmtError(f"this is a {layout[:30]!r} FST with {arc_type[:30]!r} arcs; turn it into text with fstprint")
    cost = np.dtype(_COST_TYPES[arc_type])
    arc = np.dtype([("input", "<i4"), ("output", "<i4"), ("cost", cost), ("next", "<i4")], align=layout == "const")
    if layout == "const":
        final_cost, fan_out, arcs = _read_const_body(reader, arc, states, arc_count, bool(flags & _ALIGNED))
    else:
        final_cost, fan_out, arcs = _read_vector_body(reader, arc, states)
    if not -1 <= start < len(fan_out) or ((arcs["next"] < 0) | (arcs["next"] >= len(fan_out))).any():
        raise FstmtError("an arc, or the start, leads to a state that does not exist")
    symbols = tables.get(_HAS_OUTPUT_SYMBOLS)
    if symbols is None and np.array_equal(arcs["input"], arcs["output"]):
        symbols = tables.get(_HAS_INPUT_SYMBOLS)
    source = np.repeat(np.arange(len(fan_out)), fan_out)
    return Acceptor(start, final_cost, source, arcs["next"], arcs["output"], arcs["cost"], symbols)


def _read_vector_body(reader: ByteReader, arc: np.dtype, states: int) -> tuple[Array, Array, Array]:
    """Each state's final cost and number of arcs, and all the arcs, from the "vector" layout."""
    final_costs: list[float] = []
    fan_outs, arcs = [], []
    # An FST that was written to a pipe may give -1 as its number of states.
    while len(final_costs) < states or (states == -1 and not reader.is_at_end()):
        final_cost, fan_out = reader.read_numbers(arc["cost"].char + "q")
        arcs.append(reader.read_bytes(fan_out * arc.itemsize))
        final_costs.append(final_cost)
        fan_outs.append(fan_out)
    return np.array(final_costs), np.array(fan_outs, np.int64), np.frombuffer(b"".join(arcs), arc)


def _read_const_body(
    reader: ByteReader, arc: np.dtype, states: int, arcs: int, aligned: bool
) -> tuple[Array, Array, Array]:
    """Each state's final cost and number of arcs, and all the arcs, from the "const" layout."""

    def read_array(record: np.dtype, count: int) -> Array:
        reader.read_bytes(-reader.position % 16 * aligned)
        return np.frombuffer(reader.read_bytes(count * record.itemsize), record)

    rows = read_array(
        np.dtype([("cost", arc["cost"]), ("first", "<u4"), ("count", "<u4"), ("epsilons", "<u4", 2)]), states
    )
    first, fan_out = rows["first"].astype(np.int64), rows["count"].astype(np.int64)
    if fan_out.sum() != arcs or (first + fan_out > arcs).any():
        raise FstmtError(_DAMAGED)
    return rows["cost"], fan_out, read_array(arc, arcs)[concatenate_ranges(first, first + fan_out)]
