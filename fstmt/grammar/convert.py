"""From a pynini FST, with whatever labels, to a Transducer. This may hang or crash: see `compiler`."""

from typing import Any

import numpy as np

from fstmt.core.arrays import Array, Ints
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import offsets_of
from fstmt.core.vocab import END, EPSILON, FIRST_WORD, RESERVED, START, UNKNOWN, Vocab
from fstmt.fst.binary import Acceptor, decode, encode
from fstmt.fst.openfst import import_pynini
from fstmt.grammar.transducer import Arcs, Tokens, Transducer, bytes_as_rows

_SPACES = (" ", "<space>", "<SPACE>")
_GENERATED = 0xF0000  # pynini numbers bracketed symbols such as [noise] from here
_SILENT = "pynini composes machines to nothing, and says nothing, if one reads bytes and the other characters or words"


def transducer_from(fst: Any, tokens: Tokens | None) -> Transducer:
    pynini = import_pynini()
    if not fst.verify():
        raise FstmtError("it has a weight that is NaN, or a label that its symbol table lacks, or is damaged")
    if fst.arc_type() != "standard":
        fst = pynini.arcmap(fst, map_type="to_std")
    if fst.connect().start() < 0:
        raise FstmtError(f"it accepts nothing. {_SILENT}")
    fst.rmepsilon().arcsort()
    sides = [_arrays(side) for side in (fst.copy().invert(), fst)]
    _check_epsilon_cycles(sides[0])
    tables = [fst.input_symbols() or fst.output_symbols(), fst.output_symbols() or fst.input_symbols()]
    if not np.array_equal(sides[0].label, sides[1].label):
        tables = [fst.input_symbols(), fst.output_symbols()]
    level = tokens if tokens in ("byte", "utf8") or all(tables) else _level_of(fst, sides, tables)
    (reading, alphabet, reads), (writing, symbols, writes) = (
        _relabelled(side.label, table and dict(table), tokens, level) for side, table in zip(sides, tables, strict=True)
    )
    pieces = [b"", b"", b" ", b""] + [
        (symbol + " " * (writing == "word")).encode("latin-1" if writing == "byte" else "utf-8")
        for symbol in symbols.words
    ]
    space = None if reading == "word" else alphabet.add(" ")
    return Transducer(_closed(sides[1], reads, writes, space, pieces), reading, alphabet)


def _arrays(fst: Any) -> Acceptor:
    return next(decode(fst.write_to_string()))[1]


def _check_epsilon_cycles(inputs: Acceptor) -> None:
    pynini, silent = import_pynini(), inputs.label == EPSILON
    columns = (column[silent] for column in (inputs.source, inputs.next_state, inputs.label, inputs.cost))
    moves = pynini.Fst.read_from_string(encode(Acceptor(inputs.start, inputs.final_cost, *columns, None)))  # type: ignore[call-arg]
    if moves.properties(pynini.CYCLIC, True) == pynini.CYCLIC:
        raise FstmtError("it has a loop that writes without reading, so one input has outputs without end")


def _level_of(fst: Any, sides: list[Acceptor], tables: list[Any]) -> Tokens:
    """Whether the labels that have no symbol table are bytes or characters."""
    labels = np.concatenate([side.label for side, table in zip(sides, tables, strict=True) if not table])
    if labels.max(initial=0) > 0xFF:
        return "utf8"
    if labels.max(initial=0) < 0x80 or ((labels >= 0x80) & (labels < 0xA0)).any():  # control codes, as characters
        return "byte"
    for name, table in zip(("input", "output"), tables, strict=True):
        side = _arrays(fst.copy().project(name).rmepsilon())
        inside = np.unique(side.next_state[side.label >= 0xC0])
        following = side.label[np.isin(side.source, inside)]
        if not table and (np.isfinite(side.final_cost[inside]).any() or ((following >> 6) != 0b10).any()):
            return "utf8"
    return "byte" if labels.max() >= 0xC0 else "utf8"


def _relabelled(
    labels: Array, table: dict[int, str] | None, asked: Tokens | None, otherwise: Tokens | None
) -> tuple[Tokens, Vocab, Ints]:
    """One side's level, its symbols, and each arc's id among them. What no text can hold is given START."""
    used, which = np.unique(np.append(EPSILON, labels), return_inverse=True)
    numbers = used.tolist()[1:]
    level: Tokens
    if table and not (asked == "byte" or table.get(0xC3) == "<0xc3>"):
        numbers = sorted(table.keys() - {EPSILON})
        which = np.searchsorted([EPSILON, *numbers], np.append(EPSILON, labels))
        names = [table[number] for number in numbers]
        spelled = all(len(name) == 1 or name in _SPACES or name in RESERVED for name in names)
        level = asked or ("utf8" if spelled and not set(names).isdisjoint(_SPACES) else "word")
        names = [" " if name in _SPACES and level != "word" else name for name in names]
    elif asked == "word":
        raise FstmtError("a grammar over words needs symbol tables: call set_input_symbols and set_output_symbols")
    elif (max(numbers, default=0) >= _GENERATED and _GENERATED - 1 not in numbers) or max(
        numbers, default=0
    ) > 0x10FFFF:
        raise FstmtError("pynini has made one label of some [text in brackets]; write such text with pynini.escape")
    else:
        level, names = "byte" if table else otherwise or "byte", list(map(chr, numbers))
        if level == "byte" and max(numbers, default=0) > 0xFF:
            raise FstmtError("it is said to be over bytes, but has labels above 255")
    vocab = Vocab()
    ids = [START if "\n" in name or "\ud800" <= name < "\ue000" else _id_of(name, vocab) for name in names]
    return level, vocab, np.array([EPSILON, *ids], np.int32)[which[1:]]


def _id_of(name: str, vocab: Vocab) -> int:
    symbol = vocab.add_symbol(name)
    return symbol if symbol >= FIRST_WORD or symbol == UNKNOWN else EPSILON


def _closed(fst: Acceptor, reads: Ints, writes: Ints, space: int | None, pieces: list[bytes]) -> Arcs:
    """Final costs become arcs that read the last word's space, if words are spelled, and then END."""
    finals, last = np.flatnonzero(fst.final_cost < np.inf), len(fst.final_cost)
    usable = (reads != START) & (writes != START) & (fst.cost < np.inf)
    parts = [
        [column[usable] for column in (fst.source, reads, writes, fst.next_state, fst.cost)],
        np.broadcast_arrays(finals, space or END, END, last, fst.final_cost[finals]),
        [[last], [END], [EPSILON], [last + 1], [0]],
    ]
    source, *columns, cost = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((columns[0], source))
    reads, writes, next_state = (column[order].astype(np.int32) for column in columns)
    first_arc = offsets_of(np.bincount(source, minlength=last + 2))
    return Arcs(fst.start, first_arc, reads, writes, next_state, cost[order].astype(np.float32), bytes_as_rows(pieces))
