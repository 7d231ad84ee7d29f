"""Kaldi's binary archives, such as `lat.1.gz`: each entry is a key, a space and an FST in OpenFst's vector layout."""

import re
from collections.abc import Iterator

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, open_binary, report_read_errors
from fstmt.formats.arc_lists import acceptor_to_raw_lattice
from fstmt.formats.kaldi_times import with_frame_counts
from fstmt.formats.lattice_builder import Location, RawLattices, ReadOptions, make_raw_lattice
from fstmt.formats.symbol_tables import LabelDecoder
from fstmt.fst.openfst_binary import FST_MAGIC, ByteReader, FstHeader, read_acceptor, read_header

BINARY_ARCHIVE = re.compile(rb"[^\0 ]+ (?:\0B|" + re.escape(FST_MAGIC) + b")")

# The `struct` layout of each kind of weight: the graph cost, the acoustic cost and, if compact, a number of frames.
_WEIGHTS = {"lattice4": "ff", "lattice8": "dd", "compactlattice44": "ffi", "compactlattice84": "ddi"}
_TRANSITION_ID_BYTES = 4
_MAX_KEY_BYTES = 10_000


def read_kaldi_binary(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read Lattices, CompactLattices, or the plain FSTs that lattice-to-fst writes, one at a time."""
    label_decoder = LabelDecoder(options)
    with report_read_errors(path), open_binary(path) as stream:
        reader = ByteReader(stream, options.encoding)
        while not reader.is_at_end():
            location = Location(path, None)
            try:
                location = location._replace(name=_read_key(reader))
                yield _read_entry(reader, location, label_decoder, options)
            except InputError:
                raise
            except FstmtError as error:
                raise location.error(str(error)) from None


def _read_key(reader: ByteReader) -> str:
    """An utterance's id, and then the mark of binary data that some of Kaldi's writers add."""
    key = bytearray()
    while (byte := reader.read_bytes(1)) != b" ":
        key += byte
        if len(key) > _MAX_KEY_BYTES:
            raise FstmtError("expected an utterance's key; the archive is damaged")
    if reader.stream.peek(1).startswith(b"\0"):
        reader.read_bytes(2)
    return reader.decode(bytes(key)).strip()


def _read_entry(reader: ByteReader, location: Location, decoder: LabelDecoder, options: ReadOptions) -> RawLattices:
    header = read_header(reader)
    if header.layout != "vector" or header.arc_type not in _WEIGHTS:
        return acceptor_to_raw_lattice(location, read_acceptor(reader, header), decoder)
    is_compact = header.arc_type.startswith("compact")
    arcs, finals = _read_states(reader, header, location, is_compact)
    source, transition_id, label, next_state = arcs[:, :4].astype(np.int64).T
    start = header.start
    if start == -1 and not header.states:  # Kaldi's empty lattice is read as the empty sentence
        start, finals = 0, np.zeros((1, finals.shape[1]))
    elif not 0 <= start < header.states or ((next_state < 0) | (next_state >= header.states)).any():
        raise FstmtError("an arc, or the start, leads to a state that does not exist")
    weights = np.vstack([arcs[:, 4:], finals[:, 1:]])
    if np.isnan(weights).any() or (label < 0).any():
        raise FstmtError("a weight is NaN, or a label is negative")
    tokens = decoder.decode(list(map(str, label.tolist())), location)
    costs, scales = {"lm": weights[:, 0], "acoustic": weights[:, 1]}, {"acoustic": options.acoustic_weight, "lm": 1.0}
    raw = make_raw_lattice(location, start, finals[:, 0].astype(np.int64), (source, next_state, tokens), costs, scales)
    return with_frame_counts(raw, weights[:, 2] if is_compact else transition_id != 0, is_compact, options)


def _read_states(reader: ByteReader, header: FstHeader, location: Location, is_compact: bool) -> tuple[Array, Array]:
    """A row for each arc (source, input, output, next state, weight), and for each final state (state, weight)."""
    layout = _WEIGHTS[header.arc_type]

    def read_weight() -> tuple:
        weight = reader.read_numbers(layout)
        if is_compact:
            reader.read_bytes(_TRANSITION_ID_BYTES * weight[2])
        return weight

    arcs, finals = list[tuple](), []
    for state in range(header.states):
        if (weight := read_weight())[0] != np.inf:
            finals.append((state, *weight))
        (fan_out,) = reader.read_numbers("q")
        location.check_size(len(arcs) + fan_out)
        for _ in range(fan_out):
            labels, weight = reader.read_numbers("ii"), read_weight()
            arcs.append((state, *labels, *reader.read_numbers("i"), *weight))
    return np.array(arcs).reshape(-1, 4 + len(layout)), np.array(finals).reshape(-1, 1 + len(layout))
