"""Converting a pynini FST over bytes, characters or words to a Transducer.

pynini may hang or crash here, so this runs only in `compiler_worker`.
"""

from typing import Any

import numpy as np

from fstmt.core.arrays import Array, Ints
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import lengths_to_offsets
from fstmt.core.vocab import END, EPSILON, FIRST_WORD, RESERVED, START, UNKNOWN, Vocab
from fstmt.fst.openfst import import_pynini
from fstmt.fst.openfst_binary import Acceptor, decode_acceptors, encode_acceptor
from fstmt.grammar.transducer import Tokens, Transducer, TransducerArcs, bytes_to_ragged

SPACES = (" ", "<space>", "<SPACE>")
_MAX_MERGED_EPSILONS = 2
_FIRST_GENERATED_LABEL = 0xF0000  # pynini numbers bracketed symbols such as [noise] from here
_EMPTY_COMPOSITION_HINT = (
    "pynini composes machines to nothing, and says nothing, if one reads bytes and the other characters or words"
)


def convert_to_transducer(fst: Any, tokens: Tokens | None) -> Transducer:
    """Check, trim and convert `fst`, which is modified. If `tokens` is None, it is inferred from the labels."""
    pynini = import_pynini()
    if not fst.verify():
        raise FstmtError("it has a weight that is NaN, or a label that its symbol table lacks, or is damaged")
    if fst.arc_type() != "standard":
        fst = pynini.arcmap(fst, map_type="to_std")
    if fst.connect().start() < 0:
        raise FstmtError(f"it accepts nothing. {_EMPTY_COMPOSITION_HINT}")
    _remove_epsilons(fst).arcsort()
    sides = [_decode_output_side(side) for side in (fst.copy().invert(), fst)]
    if _has_cycle(sides[0], sides[0].label == EPSILON):
        raise FstmtError("it has a loop that writes without reading, so one input has outputs without end")
    tables = [fst.input_symbols() or fst.output_symbols(), fst.output_symbols() or fst.input_symbols()]
    if not np.array_equal(sides[0].label, sides[1].label):
        tables = [fst.input_symbols(), fst.output_symbols()]
    token_type = tokens if tokens in ("byte", "utf8") or all(tables) else _infer_token_type(fst, sides, tables)
    (input_type, alphabet, reads), (output_type, symbols, writes) = (
        _relabel_side(side.label, table and dict(table), tokens, token_type)
        for side, table in zip(sides, tables, strict=True)
    )
    pieces = [b"", b"", b" ", b""] + [
        (symbol + " " * (output_type == "word")).encode("latin-1" if output_type == "byte" else "utf-8")
        for symbol in symbols.words
    ]
    space = None if input_type == "word" else alphabet.add(" ")
    return Transducer(_build_arcs(sides[1], reads, writes, space, pieces), input_type, alphabet)


def _remove_epsilons(fst: Any) -> Any:
    """Remove the arcs that neither read nor write, in place, except where several of them meet.

    In the closure of a table, each entry would otherwise get a copy of the first arc of every entry.
    """
    pynini = import_pynini()
    inputs, outputs = _decode_output_side(fst.copy().invert()), _decode_output_side(fst)
    is_empty = (inputs.label == EPSILON) & (outputs.label == EPSILON)
    is_hub = np.bincount(inputs.next_state[is_empty], minlength=fst.num_states()) > _MAX_MERGED_EPSILONS
    kept = np.flatnonzero(is_empty & is_hub[inputs.next_state])
    if not len(kept) or _has_cycle(inputs, is_empty):
        return fst.rmepsilon()
    mark, first_arc = int(inputs.label.max()) + 1, np.searchsorted(inputs.source, inputs.source[kept])
    for index, state, first in zip(kept.tolist(), inputs.source[kept].tolist(), first_arc.tolist(), strict=True):
        arcs = fst.mutable_arcs(state)
        arcs.seek(index - first)
        arcs.set_value(pynini.Arc(mark, EPSILON, arcs.value().weight, arcs.value().nextstate))
    return fst.rmepsilon().relabel_pairs([(mark, EPSILON)])


def _decode_output_side(fst: Any) -> Acceptor:
    return next(decode_acceptors(fst.write_to_string()))[1]


def _has_cycle(arcs: Acceptor, among: Array) -> bool:
    """Whether the marked arcs form a cycle."""
    pynini = import_pynini()
    marked = arcs._replace(**{name: getattr(arcs, name)[among] for name in ("source", "next_state", "label", "cost")})
    moves = pynini.Fst.read_from_string(encode_acceptor(marked._replace(symbols=None)))
    return moves.properties(pynini.CYCLIC, True) == pynini.CYCLIC


def _infer_token_type(fst: Any, sides: list[Acceptor], tables: list[Any]) -> Tokens:
    """Whether the labels that have no symbol table are bytes or characters. They are bytes if they form valid UTF-8."""
    labels = np.concatenate([side.label for side, table in zip(sides, tables, strict=True) if not table])
    if labels.max(initial=0) > 0xFF:
        return "utf8"
    if labels.max(initial=0) < 0x80 or ((labels >= 0x80) & (labels < 0xA0)).any():  # control codes, as characters
        return "byte"
    for name, table in zip(("input", "output"), tables, strict=True):
        side = _decode_output_side(fst.copy().project(name).rmepsilon())
        inside = np.unique(side.next_state[side.label >= 0xC0])
        following = side.label[np.isin(side.source, inside)]
        if not table and (np.isfinite(side.final_cost[inside]).any() or ((following >> 6) != 0b10).any()):
            return "utf8"
    return "byte" if labels.max() >= 0xC0 else "utf8"


def _relabel_side(
    labels: Array, table: dict[int, str] | None, requested: Tokens | None, default: Tokens | None
) -> tuple[Tokens, Vocab, Ints]:
    """One side's token type, its symbols, and each arc's id among them. Symbols that no text can hold get START."""
    used, which = np.unique(np.append(EPSILON, labels), return_inverse=True)
    numbers = used.tolist()[1:]
    token_type: Tokens
    if table and not (requested == "byte" or table.get(0xC3) == "<0xc3>"):
        numbers = sorted(table.keys() - {EPSILON})
        which = np.searchsorted([EPSILON, *numbers], np.append(EPSILON, labels))
        names = [table[number] for number in numbers]
        spelled = all(len(name) == 1 or name in SPACES or name in RESERVED for name in names)
        token_type = requested or ("utf8" if spelled and not set(names).isdisjoint(SPACES) else "word")
        names = [" " if name in SPACES and token_type != "word" else name for name in names]
    elif requested == "word":
        raise FstmtError("a grammar over words needs symbol tables: call set_input_symbols and set_output_symbols")
    elif (max(numbers, default=0) >= _FIRST_GENERATED_LABEL and _FIRST_GENERATED_LABEL - 1 not in numbers) or max(
        numbers, default=0
    ) > 0x10FFFF:
        raise FstmtError("pynini has made one label of some [text in brackets]; write such text with pynini.escape")
    else:
        token_type, names = "byte" if table else default or "byte", list(map(chr, numbers))
        if token_type == "byte" and max(numbers, default=0) > 0xFF:
            raise FstmtError("it is said to be over bytes, but has labels above 255")
    vocab = Vocab()
    ids = [START if "\n" in name or "\ud800" <= name < "\ue000" else _add_symbol(name, vocab) for name in names]
    return token_type, vocab, np.array([EPSILON, *ids], np.int32)[which[1:]]


def _add_symbol(name: str, vocab: Vocab) -> int:
    symbol = vocab.add_symbol(name)
    return symbol if symbol >= FIRST_WORD or symbol == UNKNOWN else EPSILON


def _build_arcs(fst: Acceptor, reads: Ints, writes: Ints, space: int | None, pieces: list[bytes]) -> TransducerArcs:
    """The sorted arcs. A final cost becomes an arc that reads the last word's space, if words are spelled, then END."""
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
    first_arc = lengths_to_offsets(np.bincount(source, minlength=last + 2))
    return TransducerArcs(
        fst.start, first_arc, reads, writes, next_state, cost[order].astype(np.float32), bytes_to_ragged(pieces)
    )
