"""The two ways to apply a transducer to lattices: rewriting whole sentences, and finding the phrases it accepts."""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from fstmt.core.arrays import Array, Bools, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import UnsortedGraph
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.compose import NO_ARC, Composition, compose_with_transducer
from fstmt.grammar.spans import Span, rebuild_batch
from fstmt.grammar.transducer import Transducer

MAX_PHRASE_WORDS, MAX_PHRASES = 200, 10_000  # the longest match, and the most matches that begin at one word


def _indices_to_mask(size: int, indices: Array) -> Bools:
    return np.bincount(indices, minlength=size) > 0


def rewrite_sentences(
    batch: LatticeBatch, machine: Transducer, hard: bool, weights: dict[str, float]
) -> tuple[LatticeBatch, Longs, Bools]:
    """Compose each lattice with the machine. Returns the outputs, each arc's origin, and which lattices it rejected.

    `weights` names two new features: the machine's cost, and a count of sentences that bypass it, which is allowed
    unless `hard`. A rejected lattice is left empty.
    """
    graph, states, old_columns = batch.graph, batch.graph.states, len(batch.weights)
    starts, finals = graph.first_state[:-1], graph.first_state[1:] - 1
    blank = graph.labels().lengths == 0
    begins, ends = _indices_to_mask(states, starts[~blank]), _indices_to_mask(states, finals)
    nodes, links, phrases = compose_with_transducer(graph, batch.vocab, machine, begins, ends)
    inherited = np.zeros((len(graph.label) + 1, old_columns + 2), np.float32)  # the last row is NO_ARC's
    inherited[:-1, :old_columns] = graph.features
    features = inherited[links["origin"]]
    features[:, old_columns] = links["cost"]
    parts = [(links["source"], links["target"], len(batch.vocab) + links["written"], features)]
    origins = [links["origin"]]

    def add_epsilons(source: Array, target: Array, misses: Array | int) -> None:
        rows = np.zeros((len(source), old_columns + 2), np.float32)
        rows[:, old_columns + 1] = misses
        parts.append((source, target, np.full(len(source), EPSILON), rows))
        origins.append(np.full(len(source), NO_ARC))

    empty = ~_indices_to_mask(nodes, links["source"])[starts] & hard
    add_epsilons(starts[empty], states + finals[empty], 0)
    if not hard:  # add a copy of the input, which bypasses the machine
        add_epsilons(starts, nodes + starts, ~blank)
        parts.append((nodes + graph.sources(), nodes + graph.next_state, graph.label, inherited[:-1]))
        origins.append(np.arange(len(graph.label)))
        add_epsilons(nodes + finals, states + finals, 0)
    unsorted = UnsortedGraph(nodes + states, starts, states + finals, *map(np.concatenate, zip(*parts, strict=True)))
    lattices, origin = rebuild_batch(replace(batch, weights=batch.weights | weights), unsorted, phrases)
    return lattices, np.concatenate(origins)[origin], empty & ~blank


def find_spans(batch: LatticeBatch, machine: Transducer) -> list[Span]:
    """Every sub-path of the lattices that the machine accepts, with each of its outputs at its lowest cost."""
    states = batch.graph.states
    composition: Composition = compose_with_transducer(
        batch.graph, batch.vocab, machine, *np.ones((2, states), np.bool_)
    )
    suffixes_from = defaultdict[int, dict[tuple[tuple[int, ...], tuple[str, ...]], float]](dict)
    for source, target, origin, written, cost in reversed(composition.links.tolist()):
        if origin != NO_ARC and batch.graph.label[origin] == EPSILON:
            continue
        suffixes, phrase = suffixes_from[source], tuple(composition.phrases[written])
        for (arcs, words), rest in suffixes_from[target].items() if origin != NO_ARC else [(((), ()), 0.0)]:
            suffix = ((origin, *arcs) if origin != NO_ARC else (), phrase + words)
            suffixes[suffix] = min(cost + rest, suffixes.get(suffix, np.inf))
        if len(suffixes) > MAX_PHRASES or len(next(reversed(suffixes), [()])[0]) > MAX_PHRASE_WORDS:
            raise FstmtError(
                f"it matches phrases of over {MAX_PHRASE_WORDS} words, or over {MAX_PHRASES:,} that begin at one word"
            )
    beginnings = sorted(node for node in suffixes_from if node < states)
    return [
        Span(arcs, words, cost) for node in beginnings for (arcs, words), cost in suffixes_from[node].items() if arcs
    ]
