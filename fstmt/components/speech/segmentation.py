"""Cutting utterances into sentences.

The n-gram machines and reordering were trained on single sentences, so each sentence is searched as a lattice of its
own. The ways to cut an utterance form a graph, with a state for each possible sentence end and an arc for each possible
sentence. It is pruned by the odds of those ends. Where rivals remain, they are translated, and the search's cost for
each sentence is added to its arc. The shortest path is then the best cut and the best translation together.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fstmt.cascade.contracts import Utterances
from fstmt.cascade.model import Model
from fstmt.cascade.search import Search
from fstmt.cascade.source import prepare_source
from fstmt.cascade.utterances import SENTENCES_AT_ONCE
from fstmt.components.speech.punctuation import compute_end_odds, find_punctuated
from fstmt.components.speech.source_model import Neighbours
from fstmt.components.speech.spelling import flag_words, is_mark
from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.ragged import Ragged, concatenate_ranges, rank_within_groups
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.paths import best_paths
from fstmt.fst.pruning import posteriors, prune
from fstmt.fst.sublattices import extract_sublattices
from fstmt.text.casing import SENTENCE_ENDS

_BEAM = 4.0  # in log odds
# Where every gap is about as likely an end, the beam alone would leave a rival sentence for each pair of gaps.
_SPARE_RIVALS, _WORDS_PER_RIVAL = 32, 3
_ODDS_SCALE, _SENTENCE_COST = 0.7, 0.3  # against the search's costs
_SURE = 30.0  # log odds that the beam never doubts
_CERTAIN = 0.999  # the posterior above which a written mark has no rival
_RELUCTANCE = 20.0  # against an end that is not to be guessed: only a long pause or the limit on length outweighs it
_REJECTED_COST = 1e3


class _Ends(NamedTuple):
    """The places where sentences may begin and end. Lattice i has those from `first[i]`, with its start and its end."""

    first: Longs
    state: Array
    position: Longs  # how many words of the best path come before
    odds: Array


def cut_into_sentences(neighbours: Neighbours, model: Model, max_words: int, guesses_ends: bool) -> Utterances:
    """The sentences of lattices without epsilons. A cut is at a state of the best path, and drops paths round it."""
    lattices = neighbours.lattices
    best = best_paths(lattices.graph, lattices.costs()).arcs
    if not guesses_ends and lattices.times is None and best.lengths.max(initial=0) <= max_words:
        return Utterances(lattices, range(len(lattices) + 1))
    ends = _list_ends(lattices.graph, best, _compute_odds(neighbours, best.values, guesses_ends), max_words)
    cuts = _connect_ends(ends, max_words)
    starts, finals = ends.state[cuts.sources()], ends.state[cuts.next_state]
    cuts, kept = prune(cuts, cuts.features[:, 0], _BEAM, _SPARE_RIVALS + best.lengths // _WORDS_PER_RIVAL)
    starts, finals = starts[kept], finals[kept]
    costs = _ODDS_SCALE * cuts.features[:, 0] + _SENTENCE_COST
    contested = _find_contested_arcs(cuts)
    for first in range(0, len(contested), SENTENCES_AT_ONCE):
        arcs = contested[first : first + SENTENCES_AT_ONCE]
        costs[arcs] += _search_costs(model, _extract(lattices, starts[arcs], finals[arcs]))
    chosen = best_paths(cuts, costs).arcs
    return Utterances(_extract(lattices, starts[chosen.values], finals[chosen.values]), chosen.offsets.tolist())


def _compute_odds(neighbours: Neighbours, arcs: Array, guesses_ends: bool) -> Doubles:
    """The log odds of a sentence end after each arc of the best paths.

    A mark that the recogniser wrote adds the odds that it gave to that mark. One without a rival is sure.
    """
    graph, vocab = neighbours.lattices.graph, neighbours.lattices.vocab
    stops = flag_words(vocab, SENTENCE_ENDS.__contains__)[graph.label] & neighbours.written_marks
    is_guessed = (neighbours.find_open_gaps() & ~find_punctuated(neighbours.lattices, stops))[arcs] & guesses_ends
    label, is_written = graph.label[arcs], stops[arcs] & guesses_ends
    is_written[:-1] &= ~flag_words(vocab, lambda word: is_mark(word) and word not in "¿¡")[label[1:]]
    odds = compute_end_odds(neighbours, arcs) - _RELUCTANCE * ~(is_guessed | is_written)
    if is_written.any():
        belief = posteriors(graph, neighbours.lattices.costs())[arcs[is_written]].clip(1 - _CERTAIN, _CERTAIN)
        odds[is_written] = np.where(belief < _CERTAIN, odds[is_written] + np.log(belief / (1 - belief)), _SURE)
    return odds


def _list_ends(graph: Graph, best: Ragged, odds: Doubles, max_words: int) -> _Ends:
    """The ends that are within the beam, and enough others that no sentence need be longer than `max_words`."""
    owner = best.owners()
    position = np.arange(len(owner)) - best.offsets[owner] + 1
    stretch = best.offsets[owner] + (position - 1) // ((max_words + 1) // 2)
    is_needed = (rank_within_groups(stretch, -odds) == 0) & (best.lengths[owner] > max_words)
    inner = np.flatnonzero(((odds > -_BEAM) | is_needed) & (position < best.lengths[owner]))
    lattices, zeros = np.arange(graph.size), np.zeros(graph.size, np.int64)
    lattice = np.concatenate([lattices, owner[inner], lattices])
    order = np.argsort(lattice, kind="stable")
    states = graph.first_state[:-1], graph.next_state[best.values[inner]], graph.first_state[1:] - 1
    return _Ends(
        np.searchsorted(lattice[order], np.arange(graph.size + 1)),
        np.concatenate(states)[order],
        np.concatenate([zeros, position[inner], best.lengths])[order],
        np.concatenate([zeros, odds[inner], zeros])[order],
    )


def _connect_ends(ends: _Ends, max_words: int) -> Graph:
    """The graph of cuts. An arc's one feature is the cost of ending a sentence where it leads."""
    each = np.arange(len(ends.state))
    # Positions are spaced so that no sentence reaches into the next lattice.
    places = ends.position + np.repeat(np.arange(len(ends.first) - 1), np.diff(ends.first)) * (1 << 32)
    reach = np.searchsorted(places, places + max_words, "right")
    source, target = np.repeat(each, reach - each - 1), concatenate_ranges(each + 1, reach)
    return Graph.from_arcs(ends.first, source, target, np.zeros_like(source), -ends.odds[target, None])[0]


def _find_contested_arcs(graph: Graph) -> Longs:
    """The arcs that some path goes round."""
    entering = np.bincount(graph.next_state, minlength=graph.states)
    return np.flatnonzero(np.cumsum(np.diff(graph.first_arc) - entering)[graph.sources()] > 1)


def _extract(lattices: LatticeBatch, starts: Array, finals: Array) -> LatticeBatch:
    return replace(lattices.with_graph(*extract_sublattices(lattices.graph, starts, finals)), names=[""] * len(starts))


def _search_costs(model: Model, sentences: LatticeBatch) -> Doubles:
    """The cost of each sentence's best translation."""
    search = Search.run(model, prepare_source(model, sentences))
    costs = np.bincount(search.derivations.graph.owners(), search.compute_costs(), len(sentences))
    return np.where(search.derivations.found, costs, _REJECTED_COST)
