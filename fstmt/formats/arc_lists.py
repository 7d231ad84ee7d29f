"""Lattices from Kaldi, OpenFst and k2, which all list arcs as `from to labels weight` and finals as `state weight`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, split_tokens
from fstmt.core.text_fields import Fields
from fstmt.formats.kaldi_times import with_frame_counts
from fstmt.formats.lattice_builder import (
    Location,
    RawLattices,
    ReadOptions,
    is_id,
    is_number,
    make_raw_confusion_network,
    make_raw_lattice,
)
from fstmt.formats.line_runs import LineGroup, LineRun, read_runs, split_runs
from fstmt.formats.symbol_tables import LabelDecoder
from fstmt.fst.openfst_binary import Acceptor, decode_acceptors

_ARC = r"\d{1,18}[ \t]++\S++[ \t]++\S"


@dataclass
class _LatticeLines:
    """The unparsed lines of one lattice. `start` is the first state that they name."""

    location: Location
    start: str | None = None
    arcs: LineGroup = field(default_factory=LineGroup)
    finals: LineGroup = field(default_factory=LineGroup)

    def add(self, run: LineRun, fields: list[str]) -> None:
        rows = self.arcs if len(fields) > 2 else self.finals
        rows.add(run)
        self.start = self.start or fields[0]
        self.location.check_size(rows.size)


class _ArcTable:
    """One lattice's lines split into fields, with a row for each arc and then for each final state."""

    def __init__(self, entry: _LatticeLines) -> None:
        self.location, self.start, self.arcs = entry.location, entry.start, entry.arcs.size
        self.fields, offsets, self.lines = split_runs(entry.arcs.runs + entry.finals.runs)
        self.first, self.widths = offsets[:-1], np.diff(offsets)
        self.last = self.fields.take(offsets[1:] - 1)

    def column(self, column: int) -> Fields:
        """One field of each arc."""
        return self.fields.take(self.first[: self.arcs] + column)

    def find_weighted_rows(self, column: int) -> Longs:
        """The rows that end in a weight, which for an arc is in `column`. A weight of zero may be left out."""
        widths = self.widths[: self.arcs]
        for row in np.flatnonzero((widths != column) & (widths != column + 1)):
            raise self.location.error(f"expected {column} or {column + 1} columns, not {widths[row]}", self.lines[row])
        return np.flatnonzero((self.widths > column) | (self.widths == 2))

    def parse_weights(self, values: Fields, rows: Longs) -> Doubles:
        """A number for each row: parsed from `values` for the given `rows`, and 0 for the rest."""
        numbers = np.zeros(len(self.lines))
        numbers[rows] = self.location.parse_numbers(values.take(rows), self.lines[rows])
        return numbers

    def to_raw_lattice(self, tokens: list[str], costs: dict[str, Array], weights: dict[str, float]) -> RawLattices:
        """The lattice with these arc tokens and columns of costs. With no lines, it is the empty sentence."""
        location = self.location.with_default_name()
        if self.start is None:
            return make_raw_confusion_network(location, [], [], np.zeros(0))._replace(costs=costs, weights=weights)
        states, target = (
            location.parse_states(self.fields.take(self.first), self.lines),
            location.parse_states(self.column(1), self.lines),
        )
        arcs = states[: self.arcs], target, tokens
        return make_raw_lattice(location, int(self.start), states[self.arcs :], arcs, costs, weights)


def _split_lattices(path: FilePath, encoding: str) -> Iterator[_LatticeLines]:
    """The lines of each lattice. In an archive, each has a key line before it and a blank line after."""
    entry, after_blank, is_archive = None, True, False
    for run in read_runs(path, encoding, _ARC):
        fields, number = split_tokens(run.first_line), run.line
        if not fields:
            if entry and entry.location.name and entry.finals.size:
                yield entry
                entry = None
            after_blank = True
            continue
        # A key may be a number too. It cannot be mistaken for a final state, as it comes between lattices.
        is_inside_lattice = entry is not None and not (after_blank and entry.start is None)
        if (not is_id(fields[0]) and len(fields) < 3) or (len(fields) == 1 and not is_inside_lattice):
            if entry:
                yield entry
            entry, is_archive = _LatticeLines(Location(path, number, " ".join(fields))), True
        elif not is_id(fields[0]):
            location = entry.location if entry else Location(path, number)
            raise location.error(f"expected an arc, not {run.first_line[:40]!r}", number)
        else:
            if entry and after_blank and entry.finals.size and entry.arcs.size and fields[0] == entry.start:
                yield entry
                entry = None
            if entry is None and is_archive:
                raise Location(path, number).error("expected an utterance's key after the blank line")
            entry = entry or _LatticeLines(Location(path, number))
            entry.add(run, fields)
        after_blank = False
    if entry and entry.start is None and not after_blank and entry.location.name != "0":
        raise entry.location.error("there is a key but no lattice; is the file cut short?")
    if entry:
        yield entry


def read_kaldi(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read a Kaldi text archive of Lattices or CompactLattices, with the features "acoustic" and "lm"."""
    label_decoder = LabelDecoder(options)
    for rows in map(_ArcTable, _split_lattices(path, options.encoding)):
        commas, widths = rows.last.count(","), rows.widths
        if not commas.any() and ((widths == 2) | (widths == 5)).any():
            yield _parse_openfst_text(rows, label_decoder)  # the output of lattice-to-fst
            continue
        is_compact = bool(((widths == 3) | ((widths == 4) & (commas == 2))).any())
        weighted = rows.find_weighted_rows(4 - is_compact)
        for row in weighted[(commas[weighted] != 1) & (commas[weighted] != 2)]:
            if rows.last[row] != "0":
                raise rows.location.error("expected a weight such as 4.4,2615.7", rows.lines[row])
        weighted, (lm, rest) = weighted[commas[weighted] > 0], rows.last.partition(",")
        acoustic, ids = rest.partition(",")
        costs = {"lm": rows.parse_weights(lm, weighted), "acoustic": rows.parse_weights(acoustic, weighted)}
        tokens = label_decoder.decode(rows.column(3 - is_compact).texts(), rows.location)
        raw = rows.to_raw_lattice(tokens, costs, {"acoustic": options.acoustic_weight, "lm": 1.0})
        frames = ids.count("_") + (ids.ends > ids.starts) if is_compact else ~rows.column(2).start_with("0")
        yield with_frame_counts(raw, frames * (commas == 2) if is_compact else frames, is_compact, options)


def read_openfst_text(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read the output side of FSTs as `fstprint` writes them, alone or in a Kaldi text archive."""
    label_decoder = LabelDecoder(options)
    return (_parse_openfst_text(_ArcTable(entry), label_decoder) for entry in _split_lattices(path, options.encoding))


def _parse_openfst_text(rows: _ArcTable, label_decoder: LabelDecoder) -> RawLattices:
    column = 3 if _is_acceptor(rows) else 4
    costs = rows.parse_weights(rows.last, rows.find_weighted_rows(column))
    tokens = label_decoder.decode(rows.column(column - 1).texts(), rows.location)
    return rows.to_raw_lattice(tokens, {"posterior": costs}, {"posterior": 1.0})


def _is_acceptor(rows: _ArcTable) -> bool:
    """Whether arcs have one label rather than two. Raises InputError if four columns of integers leave that open."""
    widths = set(rows.widths[: rows.arcs].tolist())
    if widths != {4}:
        return 5 not in widths
    third, fourth = rows.column(2).texts(), rows.column(3).texts()
    if third == fourth or not all(map(is_number, fourth)):
        return False
    if all(map(is_id, third + fourth)):
        raise rows.location.error("the fourth column may be output labels or costs; write costs as 2.0, or add a fifth")
    return True


def read_k2(path: FilePath, options: ReadOptions) -> Iterator[RawLattices]:
    """Read k2's text format. An arc's word is its last label before the score, and label -1 enters the final state."""
    label_decoder = LabelDecoder(options)
    for rows in map(_ArcTable, _split_lattices(path, options.encoding)):
        width = int(rows.widths.max(initial=3))
        labels = list(zip(rows.column(2).texts(), rows.last.texts(), strict=False))
        # With no scores at all, the arcs into the final state end in their label.
        column = width if width == 3 or {last for first, last in labels if first == "-1"} == {"-1"} else width - 1
        if column == width > 3 and not all(is_id(last) or first == "-1" for first, last in labels):
            column -= 1
        costs = -rows.parse_weights(rows.last, rows.find_weighted_rows(column))
        tokens = label_decoder.decode(
            ["0" if label == "-1" else label for label in rows.column(column - 1).texts()], rows.location
        )
        yield rows.to_raw_lattice(tokens, {"posterior": costs}, {"posterior": 1.0})


def read_openfst_binary(path: FilePath, data: bytes, options: ReadOptions) -> Iterator[RawLattices]:
    """Read the output side of each FST in `data`, the contents of an OpenFst or FAR file."""
    label_decoder = LabelDecoder(options)
    try:
        for key, acceptor in decode_acceptors(data, options.encoding):
            yield acceptor_to_raw_lattice(Location(path, None, key).with_default_name(), acceptor, label_decoder)
    except InputError:
        raise
    except FstmtError as error:
        raise InputError(path, None, str(error)) from None


def acceptor_to_raw_lattice(location: Location, acceptor: Acceptor, label_decoder: LabelDecoder) -> RawLattices:
    """A decoded binary FST as a lattice. One with no states is the empty sentence."""
    if acceptor.start < 0:
        return make_raw_confusion_network(location, [], [], np.zeros(0))
    location.check_size(len(acceptor.label))
    finals = np.flatnonzero(acceptor.final_cost != np.inf)
    costs = np.append(acceptor.cost, acceptor.final_cost[finals])
    if np.isnan(costs).any() or (acceptor.label < 0).any():
        raise location.error("a weight is NaN, or a label is negative")
    tokens = label_decoder.decode(list(map(str, acceptor.label.tolist())), location, acceptor.symbols)
    arcs = acceptor.source, acceptor.next_state, tokens
    return make_raw_lattice(location, acceptor.start, finals, arcs, {"posterior": costs}, {"posterior": 1.0})
