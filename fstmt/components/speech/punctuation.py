"""The marks that speech lacks: how likely a comma or a sentence end is after each word, and arcs for them.

The language model treats a mark as a hidden event (Stolcke and Shriberg 1996). A pause adds to its log odds.
"""

import numpy as np

from fstmt.cascade.batch import NO_ARC
from fstmt.components.speech.source_model import Neighbours
from fstmt.components.speech.spelling import flag_words, is_mark
from fstmt.core.arrays import Array, Bools, Doubles, Longs
from fstmt.core.vocab import END, START, Vocab
from fstmt.fst.build import trim
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.paths import best_paths
from fstmt.grammar.spans import Span

# Seconds of silence, and what they add to the log odds of a mark. Values between are interpolated.
_END_PAUSES = (0.1, 0.25, 0.75, 2.0, 4.0), (-3.0, 0.0, 4.0, 7.0, 40.0)
_COMMA_PAUSES = (0.0, 0.15, 0.5), (-0.5, 0.0, 3.0)
_CLEAR_PAUSE = 0.2
_BLIND_ODDS = -3.0  # of a mark that the language model has not read
_COMMA_SCALE, _COMMA_COST = 0.7, -0.7
_MIN_COMMA_ODDS = -2.0
_WORDS_PER_MARK = 40  # an utterance with fewer words for each mark was punctuated by its recogniser


def find_punctuated(lattices: LatticeBatch, marks: Bools) -> Bools:
    """For each arc, whether its lattice has so many of the arcs flagged in `marks` that none need be guessed."""
    if not marks.any():
        return marks
    # Marks off the best path count too: a recogniser that offers one would have offered any others that it heard.
    owner, words = lattices.graph.owners(), best_paths(lattices.graph, lattices.costs()).arcs.lengths
    return (_WORDS_PER_MARK * np.bincount(owner[marks], minlength=len(lattices)) > words)[owner]


def compute_end_odds(neighbours: Neighbours, arcs: Array) -> Doubles:
    """The log odds that a sentence ends after each of the arcs."""
    source, pauses = neighbours.source, _weigh_pauses(neighbours, _END_PAUSES)[arcs]
    if not source.lm:
        return _BLIND_ODDS + pauses
    going_on = -neighbours.score_insertion(arcs, [])
    if source.comma:
        going_on = np.logaddexp(going_on, -neighbours.score_insertion(arcs, [source.vocab.ids[source.comma]]))
    return pauses - neighbours.score_insertion(arcs, [END, START]) - going_on


def find_commas(neighbours: Neighbours, comma: str) -> list[Span]:
    """Each word that a comma may well follow, as a span of both."""
    source, lattices = neighbours.source, neighbours.lattices
    arcs = np.flatnonzero(neighbours.find_open_gaps() & ~find_punctuated(lattices, neighbours.written_marks))
    odds = _weigh_pauses(neighbours, _COMMA_PAUSES)[arcs]
    if source.comma:
        odds += neighbours.score_insertion(arcs, []) - neighbours.score_insertion(arcs, [source.vocab.ids[comma]])
    else:
        odds += _BLIND_ODDS
    is_likely, words = odds >= _MIN_COMMA_ODDS, lattices.vocab.spellings
    return [
        Span((arc,), [words[lattices.graph.label[arc]], comma], _COMMA_COST - _COMMA_SCALE * each)
        for arc, each in zip(arcs[is_likely].tolist(), odds[is_likely].tolist(), strict=True)
    ]


def _weigh_pauses(neighbours: Neighbours, curve: tuple[tuple[float, ...], ...]) -> Doubles:
    """What the pause after each arc adds to log odds. Times that never show a clear one count for nothing."""
    pauses, owner = neighbours.measure_pauses(), neighbours.lattices.graph.owners()
    shows_pauses = np.bincount(owner[pauses >= _CLEAR_PAUSE], minlength=len(neighbours.lattices)) > 0
    return np.nan_to_num(np.interp(pauses, curve[0], curve[1])) * shows_pauses[owner]


def append_stops(graph: Graph, vocab: Vocab, stops: list[str]) -> tuple[Graph, Longs]:
    """The graph with its lattice's stop after each path that ends in a word, and arcs' origins. `vocab` gains them."""
    labels, finals = np.fromiter(map(vocab.add, stops), np.int32), graph.first_state[1:] - 1
    is_word = flag_words(vocab, lambda word: not is_mark(word))[graph.label]
    # Each lattice gets a new final state, and the old one leads there by the stop.
    owner = graph.owners()
    is_closed = (graph.next_state == finals[owner]) & ~is_word
    has_arcs = np.diff(graph.arc_offsets) > 0
    added = np.append(0, np.cumsum(has_arcs))
    old_finals = (finals + added[:-1])[has_arcs]
    wider, order = Graph.from_arcs(
        graph.first_state + added,
        np.append(graph.sources() + added[owner], old_finals),
        np.append(graph.next_state + added[owner] + is_closed, old_finals + 1),
        np.append(graph.label, labels[has_arcs]),
        np.pad(graph.features, ((0, len(old_finals)), (0, 0))),
    )
    closed, kept = trim(wider, np.ones(len(wider.label), np.bool_))
    return closed, np.where(order < len(graph.label), order, NO_ARC)[kept]
