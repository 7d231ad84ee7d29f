"""Kaldi, OpenFst and k2, which all list arcs as `from to labels weight` and final states as `state weight`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.errors import FstmtError, InputError
from fstmt.core.fields import Fields
from fstmt.core.lines import FilePath, split_tokens
from fstmt.formats.drafts import Draft, Place, ReadOptions, draft_of, is_id, is_number, network_draft
from fstmt.formats.runs import Rows, Run, read_runs, split_runs
from fstmt.formats.symbols import Speller
from fstmt.fst.binary import Acceptor, decode

_ARC = r"\d{1,18}[ \t]++\S++[ \t]++\S"


@dataclass
class _Entry:
    place: Place
    start: str | None = None
    arcs: Rows = field(default_factory=Rows)
    finals: Rows = field(default_factory=Rows)

    def add(self, run: Run, fields: list[str]) -> None:
        rows = self.arcs if len(fields) > 2 else self.finals
        rows.add(run)
        self.start = self.start or fields[0]
        self.place.check_size(rows.size)


class _Listing:
    """An entry's rows in columns: first the arcs, then the final states."""

    def __init__(self, entry: _Entry) -> None:
        self.place, self.start, self.arcs = entry.place, entry.start, entry.arcs.size
        self.fields, offsets, self.lines = split_runs(entry.arcs.runs + entry.finals.runs)
        self.first, self.widths = offsets[:-1], np.diff(offsets)
        self.last = self.fields.take(offsets[1:] - 1)

    def column(self, column: int) -> Fields:
        """One field of each arc."""
        return self.fields.take(self.first[: self.arcs] + column)

    def weighted(self, column: int) -> Longs:
        """The rows that end in a weight, which for an arc is in the given column. A zero may be left out."""
        widths = self.widths[: self.arcs]
        for row in np.flatnonzero((widths != column) & (widths != column + 1)):
            raise self.place.error(f"expected {column} or {column + 1} columns, not {widths[row]}", self.lines[row])
        return np.flatnonzero((self.widths > column) | (self.widths == 2))

    def numbers(self, values: Fields, rows: Longs) -> Doubles:
        """A number for each row: 0, but for those given."""
        numbers = np.zeros(len(self.lines))
        numbers[rows] = self.place.numbers(values.take(rows), self.lines[rows])
        return numbers

    def draft(self, tokens: list[str], costs: dict[str, Array], weights: dict[str, float]) -> Draft:
        place = self.place.or_file_name()
        if self.start is None:
            return network_draft(place, [], [], np.zeros(0))._replace(costs=costs, weights=weights)
        states, target = (
            place.states(self.fields.take(self.first), self.lines),
            place.states(self.column(1), self.lines),
        )
        arcs = states[: self.arcs], target, tokens
        return draft_of(place, int(self.start), states[self.arcs :], arcs, costs, weights)


def _entries(path: FilePath, encoding: str) -> Iterator[_Entry]:
    """A lone FST, or an archive, in which each has a key line before it and a blank line after."""
    entry, after_blank, is_archive = None, True, False
    for run in read_runs(path, encoding, _ARC):
        fields, number = split_tokens(run.head), run.line
        if not fields:
            if entry and entry.place.name and entry.finals.size:
                yield entry
                entry = None
            after_blank = True
            continue
        # A key may be a number too, but then it cannot be a final state, as no lattice is under way.
        is_under_way = entry is not None and not (after_blank and entry.start is None)
        if (not is_id(fields[0]) and len(fields) < 3) or (len(fields) == 1 and not is_under_way):
            if entry:
                yield entry
            entry, is_archive = _Entry(Place(path, number, " ".join(fields))), True
        elif not is_id(fields[0]):
            place = entry.place if entry else Place(path, number)
            raise place.error(f"expected an arc, not {run.head[:40]!r}", number)
        else:
            if entry and after_blank and entry.finals.size and entry.arcs.size and fields[0] == entry.start:
                yield entry
                entry = None
            if entry is None and is_archive:
                raise Place(path, number).error("expected an utterance's key after the blank line")
            entry = entry or _Entry(Place(path, number))
            entry.add(run, fields)
        after_blank = False
    if entry and entry.start is None and not after_blank and entry.place.name != "0":
        raise entry.place.error("there is a key but no lattice; is the file cut short?")
    if entry:
        yield entry


def read_kaldi(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    speller = Speller(options)
    for rows in map(_Listing, _entries(path, options.encoding)):
        commas, widths = rows.last.count(","), rows.widths
        if not commas.any() and ((widths == 2) | (widths == 5)).any():
            yield _openfst_draft(rows, speller)  # the output of lattice-to-fst
            continue
        is_compact = bool(((widths == 3) | ((widths == 4) & (commas == 2))).any())
        weighted = rows.weighted(4 - is_compact)
        for row in weighted[(commas[weighted] != 1) & (commas[weighted] != 2)]:
            if rows.last[row] != "0":
                raise rows.place.error("expected a weight such as 4.4,2615.7", rows.lines[row])
        weighted, (lm, rest) = weighted[commas[weighted] > 0], rows.last.partition(",")
        costs = {"lm": rows.numbers(lm, weighted), "acoustic": rows.numbers(rest.partition(",")[0], weighted)}
        tokens = speller.tokens(rows.column(3 - is_compact).texts(), rows.place)
        yield rows.draft(tokens, costs, {"acoustic": options.acoustic_weight, "lm": 1.0})


def read_openfst_text(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    speller = Speller(options)
    return (_openfst_draft(_Listing(entry), speller) for entry in _entries(path, options.encoding))


def _openfst_draft(rows: _Listing, speller: Speller) -> Draft:
    column = 3 if _is_acceptor(rows) else 4
    costs = rows.numbers(rows.last, rows.weighted(column))
    tokens = speller.tokens(rows.column(column - 1).texts(), rows.place)
    return rows.draft(tokens, {"posterior": costs}, {"posterior": 1.0})


def _is_acceptor(rows: _Listing) -> bool:
    widths = set(rows.widths[: rows.arcs].tolist())
    if widths != {4}:
        return 5 not in widths
    third, fourth = rows.column(2).texts(), rows.column(3).texts()
    if third == fourth or not all(map(is_number, fourth)):
        return False
    if all(map(is_id, third + fourth)):
        raise rows.place.error("the fourth column may be output labels or costs; write costs as 2.0, or add a fifth")
    return True


def read_k2(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    """The words are the last labels before the score. Label -1 enters the final state."""
    speller = Speller(options)
    for rows in map(_Listing, _entries(path, options.encoding)):
        width = int(rows.widths.max(initial=3))
        labels = list(zip(rows.column(2).texts(), rows.last.texts(), strict=False))
        # With no scores at all, the arcs into the final state end in their label.
        column = width if width == 3 or {last for first, last in labels if first == "-1"} == {"-1"} else width - 1
        if column == width > 3 and not all(is_id(last) or first == "-1" for first, last in labels):
            column -= 1
        costs = -rows.numbers(rows.last, rows.weighted(column))
        tokens = speller.tokens(
            ["0" if label == "-1" else label for label in rows.column(column - 1).texts()], rows.place
        )
        yield rows.draft(tokens, {"posterior": costs}, {"posterior": 1.0})


def read_openfst_binary(path: FilePath, data: bytes, options: ReadOptions) -> Iterator[Draft]:
    speller = Speller(options)
    try:
        for key, acceptor in decode(data, options.encoding):
            yield _acceptor_draft(Place(path, None, key).or_file_name(), acceptor, speller)
    except InputError:
        raise
    except FstmtError as error:
        raise InputError(path, None, str(error)) from None


def _acceptor_draft(place: Place, acceptor: Acceptor, speller: Speller) -> Draft:
    if acceptor.start < 0:
        return network_draft(place, [], [], np.zeros(0))
    place.check_size(len(acceptor.label))
    finals = np.flatnonzero(acceptor.final_cost != np.inf)
    costs = np.append(acceptor.cost, acceptor.final_cost[finals])
    if np.isnan(costs).any() or (acceptor.label < 0).any():
        raise place.error("a weight is NaN, or a label is negative")
    tokens = speller.tokens(list(map(str, acceptor.label.tolist())), place, acceptor.symbols)
    arcs = acceptor.source, acceptor.next_state, tokens
    return draft_of(place, acceptor.start, finals, arcs, {"posterior": costs}, {"posterior": 1.0})
