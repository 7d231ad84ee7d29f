"""Finding the brackets and quotes of a source sentence that belong together, so that both or neither are left out."""

import unicodedata
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

import numpy as np

from fstmt.cascade.batch import START, Batch
from fstmt.core.arrays import Ints

OUTSIDE, OPENS, INSIDE, CLOSES = range(4)
_QUOTES = frozenset('"“”„«»「」『』')  # single ones may be apostrophes


def place_among_pairs(batch: Batch) -> Ints:
    """For each arc, whether its word is OUTSIDE every pair of marks, or OPENS, is INSIDE or CLOSES an outermost one."""
    graph, vocab = batch.lattices.graph, batch.lattices.vocab
    roles = np.full(len(graph.label), OUTSIDE, np.int32)
    if not (marks := list(filter(_is_paired_mark, vocab.words))):
        return roles
    arcs, offsets = np.flatnonzero(np.isin(graph.label, vocab.lookup(marks))), graph.arc_offsets
    positions = batch.attributes[START].to_array(-1)
    found = set(zip(graph.owners()[arcs].tolist(), positions[arcs].tolist(), batch.get_words(arcs), strict=True))
    for owner, own in groupby(sorted(found), itemgetter(0)):
        places, own_roles = (each[offsets[owner] : offsets[owner + 1]] for each in (positions, roles))
        for first, last in _match_marks((position, mark) for _, position, mark in own):
            own_roles[(first < places) & (places < last)] = INSIDE
            own_roles[places == first], own_roles[places == last] = OPENS, CLOSES
    return roles


def _is_paired_mark(word: str) -> bool:
    return word in _QUOTES or (len(word) == 1 and unicodedata.category(word) in ("Ps", "Pe"))


def _match_marks(marks: Iterable[tuple[int, str]]) -> Iterator[tuple[int, int]]:
    """The positions of each pair, with inner pairs before those that hold them."""
    opened: list[tuple[int, bool]] = []
    for position, mark in marks:
        is_quote = mark in _QUOTES
        opens_bracket = not is_quote and unicodedata.category(mark) == "Ps"
        if opened and opened[-1][1] == is_quote and not opens_bracket:
            yield opened.pop()[0], position
        elif is_quote or opens_bracket:
            opened.append((position, is_quote))
