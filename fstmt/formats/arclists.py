"""Kaldi, OpenFst and k2, which all list arcs as `from to labels weight` and final states as `state weight`."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fstmt.core.errors import FstmtError, InputError
from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.formats.drafts import Draft, Place, ReadOptions, draft_of, is_id, is_number, network_draft
from fstmt.formats.symbols import Speller
from fstmt.fst.binary import Acceptor, decode


@dataclass
class _Entry:
    place: Place
    start: str | None = None
    arcs: list[list[str]] = field(default_factory=list)
    finals: list[list[str]] = field(default_factory=list)
    arc_lines: list[int] = field(default_factory=list)
    final_lines: list[int] = field(default_factory=list)

    @property
    def lines(self) -> list[int]:
        return self.arc_lines + self.final_lines

    def add(self, fields: list[str], line: int) -> None:
        rows, lines = (self.arcs, self.arc_lines) if len(fields) > 2 else (self.finals, self.final_lines)
        rows.append(fields)
        lines.append(line)
        self.start = self.start or fields[0]
        self.place.check_size(len(rows))

    def weights(self, column: int) -> list[str]:
        """The weight of each arc, from the given column, then of each final state. A zero may be left out."""
        for row, line in zip(self.arcs, self.arc_lines, strict=True):
            if not column <= len(row) <= column + 1:
                raise self.place.error(f"expected {column} or {column + 1} columns, not {len(row)}", line)
        return [(row[column:] or ["0"])[0] for row in self.arcs] + [(row[1:] or ["0"])[0] for row in self.finals]

    def draft(self, tokens: list[str], costs: dict[str, np.ndarray], weights: dict[str, float]) -> Draft:
        place = self.place.or_file_name()
        if self.start is None:
            return network_draft(place, [], [], np.zeros(0))._replace(costs=costs, weights=weights)
        source, target = (place.states([row[end] for row in self.arcs], self.arc_lines) for end in (0, 1))
        finals = place.states([row[0] for row in self.finals], self.final_lines)
        return draft_of(place, int(self.start), finals, (source, target, tokens), costs, weights)


def _entries(path: FilePath, encoding: str) -> Iterator[_Entry]:
    """A lone FST, or an archive, in which each has a key line before it and a blank line after."""
    entry, after_blank, is_archive = None, True, False
    for number, line in enumerate(read_lines(path, encoding), 1):
        fields = split_tokens(line)
        if not fields:
            if entry and entry.place.name and entry.finals:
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
            raise (entry.place if entry else Place(path, number)).error(f"expected an arc, not {line[:40]!r}", number)
        else:
            if entry and after_blank and entry.finals and entry.arcs and fields[0] == entry.start:
                yield entry
                entry = None
            if entry is None and is_archive:
                raise Place(path, number).error("expected an utterance's key after the blank line")
            entry = entry or _Entry(Place(path, number))
            entry.add(fields, number)
        after_blank = False
    if entry and entry.start is None and not after_blank and entry.place.name != "0":
        raise entry.place.error("there is a key but no lattice; is the file cut short?")
    if entry:
        yield entry


def read_kaldi(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    speller = Speller(options)
    for entry in _entries(path, options.encoding):
        rows = entry.arcs + entry.finals
        if not any("," in row[-1] for row in rows) and any(len(row) in (2, 5) for row in rows):
            yield _openfst_draft(entry, speller)  # the output of lattice-to-fst
            continue
        is_compact = any(len(row) == 3 or (len(row) == 4 and row[3].count(",") == 2) for row in entry.arcs)
        weights = [["0", "0"] if weight == "0" else weight.split(",") for weight in entry.weights(4 - is_compact)]
        for weight, line in zip(weights, entry.lines, strict=True):
            if len(weight) not in (2, 3):
                raise entry.place.error("expected a weight such as 4.4,2615.7", line)
        lm, acoustic = (entry.place.numbers([weight[part] for weight in weights], entry.lines) for part in (0, 1))
        tokens = speller.tokens([row[3 - is_compact] for row in entry.arcs], entry.place)
        yield entry.draft(tokens, {"acoustic": acoustic, "lm": lm}, {"acoustic": options.acoustic_weight, "lm": 1.0})


def read_openfst_text(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    speller = Speller(options)
    return (_openfst_draft(entry, speller) for entry in _entries(path, options.encoding))


def _openfst_draft(entry: _Entry, speller: Speller) -> Draft:
    column = 3 if _is_acceptor(entry) else 4
    costs = entry.place.numbers(entry.weights(column), entry.lines)
    tokens = speller.tokens([row[column - 1] for row in entry.arcs], entry.place)
    return entry.draft(tokens, {"posterior": costs}, {"posterior": 1.0})


def _is_acceptor(entry: _Entry) -> bool:
    widths = set(map(len, entry.arcs))
    if widths != {4}:
        return 5 not in widths
    if all(row[2] == row[3] for row in entry.arcs) or not all(is_number(row[3]) for row in entry.arcs):
        return False
    if all(is_id(row[2]) and is_id(row[3]) for row in entry.arcs):
        raise entry.place.error("the fourth column may be output labels or costs; write costs as 2.0, or add a fifth")
    return True


def read_k2(path: FilePath, options: ReadOptions) -> Iterator[Draft]:
    """The words are the last labels before the score. Label -1 enters the final state."""
    speller = Speller(options)
    for entry in _entries(path, options.encoding):
        width = max(map(len, entry.arcs), default=3)
        # With no scores at all, the arcs into the final state end in their label.
        ending = [row for row in entry.arcs if row[2] == "-1"]
        column = width if width == 3 or (ending and all(row[-1] == "-1" for row in ending)) else width - 1
        if column == width > 3 and not all(is_id(row[-1]) or row[2] == "-1" for row in entry.arcs):
            column -= 1
        costs = -entry.place.numbers(entry.weights(column), entry.lines)
        tokens = speller.tokens(
            ["0" if row[column - 1] == "-1" else row[column - 1] for row in entry.arcs], entry.place
        )
        yield entry.draft(tokens, {"posterior": costs}, {"posterior": 1.0})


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
