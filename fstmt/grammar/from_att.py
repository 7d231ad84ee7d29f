"""Making a pynini FST of a transducer in AT&T text. It runs only in `compiler_worker`.

The transducer is first an acceptor, with a label for each pair of symbols. Filters over those labels then enforce flag
diacritics and foma's way of cutting text into symbols. Last, each pair is spelled out in bytes.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.errors import InputError
from fstmt.core.vocab import EPSILON, RESERVED, UNKNOWN
from fstmt.formats.att import AttArc, AttTransducer
from fstmt.fst.openfst import import_pynini
from fstmt.fst.transducers import acceptor, symbol_table
from fstmt.grammar.flag_diacritics import Flag, Setting
from fstmt.grammar.from_pynini import SPACES
from fstmt.grammar.transducer import Tokens

Pair = tuple[str, str]  # what an arc reads and writes

IDENTITY, ANY_OTHER = "@_IDENTITY_SYMBOL_@", "@_UNKNOWN_SYMBOL_@"  # both match what the transducer names nowhere
_WILDCARDS = (IDENTITY, ANY_OTHER)
_OPENFST_EPSILONS, _FOMA_EPSILONS = ("<eps>", "<epsilon>"), ("@0@", "@_EPSILON_SYMBOL_@")
_ESCAPES = {"@_SPACE_@": " ", "@_TAB_@": "\t", "@_COLON_@": ":"}
_ESCAPE, _SPECIAL = re.compile("|".join(_ESCAPES)), re.compile(r"@_\w+_@")
_BYTE_NAME, _NUMBER = re.compile(r"<0x([0-9a-f]{2})>").fullmatch, re.compile(r"\d{1,9}", re.ASCII).fullmatch
_FIRST_PAIR_LABEL = 256  # above those of bytes


def convert_att(path: Path, att: AttTransducer, tokens: Tokens | None, has_tables: bool) -> tuple[Any, Tokens | None]:
    """The FST, and what its labels are, if that is known. With `has_tables`, labels that are numbers stay so."""
    pairs = list(dict.fromkeys((arc.reads, arc.writes) for arc in att.arcs))
    symbols = {symbol for pair in pairs for symbol in pair}
    if all(map(_NUMBER, symbols)) and (has_tables or any(len(symbol) > 1 for symbol in symbols)):
        numbers = set(map(int, symbols))
        if not has_tables and 1 in numbers and not numbers.issuperset(range(1, 128)):
            table = path.name.split(".")[0] + ".syms"
            raise InputError(path, None, f"its labels are numbers; put their symbol table beside it, as {table}")
        return _relabel(_build_acceptor(att, pairs), [(int(reads), int(writes)) for reads, writes in pairs]), tokens
    if unsupported := set(filter(_is_unsupported, symbols)):
        line, symbol = next((arc.line, each) for arc in att.arcs for each in unsupported & {arc.reads, arc.writes})
        raise InputError(path, line, f"the special symbol {symbol} is not supported")
    texts = {symbol: _unescape(symbol) for symbol in symbols}
    if tokens == "word" or (tokens is None and _are_words(pairs)):
        return _label_with_words(_obey_flags(_build_acceptor(att, pairs), pairs), pairs, texts), "word"
    return _spell_in_bytes(att, texts), "byte"


def _is_unsupported(symbol: str) -> bool:
    if flag := Flag.parse(symbol):
        return not flag.is_supported
    return bool(_SPECIAL.fullmatch(_unescape(symbol))) and symbol not in _WILDCARDS


def _unescape(symbol: str) -> str:
    """The text that a symbol stands for. Wildcards stay as they are."""
    if symbol in _OPENFST_EPSILONS or symbol in _FOMA_EPSILONS or Flag.parse(symbol):
        return ""
    return " " if symbol in SPACES else _ESCAPE.sub(lambda found: _ESCAPES[found[0]], symbol)


def _are_words(pairs: list[Pair]) -> bool:
    """Whether the symbols are whole words. Otherwise they are characters, and tags such as +Pl, with no gap between."""
    symbols, reads = {symbol for pair in pairs for symbol in pair}, {symbol for symbol, _ in pairs}
    if any(each in SPACES or each in _FOMA_EPSILONS or _SPECIAL.search(each) or Flag.parse(each) for each in symbols):
        return False
    return not symbols.isdisjoint(_OPENFST_EPSILONS) or 2 * sum(len(each) > 1 for each in reads) > len(reads)


def _build_acceptor(att: AttTransducer, pairs: list[Pair]) -> Any:
    """The transducer as an acceptor, in which pair i has the label _FIRST_PAIR_LABEL + i."""
    labels = {pair: label for label, pair in enumerate(pairs, _FIRST_PAIR_LABEL)}
    final_costs = np.full(att.states, np.inf)
    final_costs[list(att.final_costs)] = list(att.final_costs.values())
    rows = [(arc.source, arc.next_state, labels[arc.reads, arc.writes]) for arc in att.arcs]
    return _make_acceptor(final_costs, rows, np.array([arc.cost for arc in att.arcs]))


def _make_acceptor(final_costs: Array, rows: list[tuple[int, int, int]], costs: Array) -> Any:
    source, next_state, label = np.array(rows, np.int64).reshape(-1, 3).T
    return acceptor(final_costs, source, next_state, label, costs)


def _relabel(fst: Any, labels: Sequence[tuple[int, int]]) -> Any:
    """The acceptor of pairs as a transducer, given each pair's two labels."""
    sides = (list(enumerate(side, _FIRST_PAIR_LABEL)) for side in zip(*labels, strict=True))
    return fst.relabel_pairs(*sides) if labels else fst


def _filter_paths(fst: Any, pairs: list[Pair], start: Any, step: Callable[[Any, Pair], list[Any]]) -> Any:
    """The paths that an automaton allows. `step` gives its next state, in a list that is empty if there is none."""
    states, numbers, rows = [start], {start: 0}, []
    for source, state in enumerate(states):
        for label, pair in enumerate(pairs, _FIRST_PAIR_LABEL):
            for following in step(state, pair):
                if following not in numbers:
                    numbers[following] = len(states)
                    states.append(following)
                rows.append((source, numbers[following], label))
    allowed = _make_acceptor(np.zeros(len(states)), rows, np.zeros(len(rows)))
    return import_pynini().compose(fst, allowed)


def _obey_flags(fst: Any, pairs: list[Pair]) -> Any:
    """The paths on which every flag diacritic succeeds."""
    flags = {pair: flag for pair in pairs if (flag := Flag.parse(pair[0]) or Flag.parse(pair[1]))}

    def step(feature: str, setting: Setting, pair: Pair) -> list[Setting]:
        return flags[pair].apply(setting) if pair in flags and flags[pair].feature == feature else [setting]

    for feature in sorted({flag.feature for flag in flags.values()}):
        fst = _filter_paths(fst, pairs, None, partial(step, feature)).minimize(allow_nondet=True)
    return fst


def _label_with_words(fst: Any, pairs: list[Pair], texts: dict[str, str]) -> Any:
    words = texts | dict.fromkeys(_WILDCARDS, RESERVED[UNKNOWN])
    names = [RESERVED[EPSILON], *sorted(set(filter(None, map(words.get, texts))))]
    labels, table = {name: label for label, name in enumerate(names)} | {"": EPSILON}, symbol_table("words", names)
    fst = _relabel(fst, [(labels[words[reads]], labels[words[writes]]) for reads, writes in pairs])
    return fst.set_input_symbols(table).set_output_symbols(table)


def _spell_in_bytes(att: AttTransducer, texts: dict[str, str]) -> Any:
    """The transducer over bytes. As in foma, a text is cut into the longest symbols, from the left."""
    pynini = import_pynini()
    named = {text for text in texts.values() if text and text not in _WILDCARDS}
    long = {text for text in named if len(text) > 1 and not _BYTE_NAME(text)}
    # The filter must see the characters of long symbols, even where only a wildcard reads them.
    spare = sorted(set("".join(long)) - named)
    att = att._replace(arcs=[*att.arcs, *_expand_wildcards(att.arcs, spare)])
    pairs, texts = list(dict.fromkeys((arc.reads, arc.writes) for arc in att.arcs)), texts | {c: c for c in spare}
    fst = _obey_flags(_build_acceptor(att, pairs), pairs)
    if long:
        endings = {
            text: {each[len(text) :] for each in long if each.startswith(text)} - {""} for text in texts.values()
        }

        def step(forbidden: frozenset[str], pair: Pair) -> list[frozenset[str]]:
            """`forbidden` has the texts that would make a longer symbol of an earlier one."""
            text = texts[pair[0]]
            if text in _WILDCARDS:
                return [frozenset()]
            rest = frozenset(each[len(text) :] for each in forbidden if each.startswith(text))
            return [] if text.startswith(tuple(forbidden)) else [rest | endings[text] if text else forbidden]

        fst = _filter_paths(fst, pairs, frozenset(), step)
    if fst.connect().start() < 0:
        return fst
    others = _accept_other_characters([*(text for text in named if len(text) == 1), *spare])
    pieces = [_spell_pair(texts[reads], texts[writes], others) for reads, writes in pairs]
    root = _FIRST_PAIR_LABEL + len(pairs)
    return pynini.replace([(root, fst), *enumerate(pieces, _FIRST_PAIR_LABEL)], call_arc_labeling="neither")


def _expand_wildcards(arcs: list[AttArc], characters: list[str]) -> list[AttArc]:
    """A further arc for each of the characters beside each arc that reads a wildcard."""
    return [
        arc._replace(reads=character, writes=character if arc.writes == IDENTITY else arc.writes)
        for arc, character in product([arc for arc in arcs if arc.reads in _WILDCARDS], characters)
    ]


def _accept_other_characters(characters: Collection[str]) -> Any:
    from pynini.lib import utf8

    named = import_pynini().union("", *map(_accept_text, characters)).optimize()
    return (utf8.VALID_UTF8_CHAR - named).optimize()


def _accept_text(text: str) -> Any:
    found = _BYTE_NAME(text)  # as pynini's own symbol table has it
    data = bytes.fromhex(found[1]) if found else unicodedata.normalize("NFC", text).encode()
    return import_pynini().accep("".join(f"[{byte}]" for byte in data))


def _spell_pair(reads: str, writes: str, others: Any) -> Any:
    """The transducer for one arc. Where it may write any other symbol it writes "?", as foma does."""
    if reads == writes == IDENTITY:
        return others
    output = _accept_text("?" if writes in _WILDCARDS else writes)
    return import_pynini().cross(others if reads in _WILDCARDS else _accept_text(reads), output)
