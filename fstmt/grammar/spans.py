"""Replacing sub-paths of lattices by other words, or adding those words as alternatives."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, Vocab
from fstmt.fst.build import UnsortedGraph, substitute, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch

ArcPath = tuple[int, ...]  # consecutive arcs of a graph
_Forbidden = frozenset[ArcPath]  # continuations from a state that would complete a span without replacing it
_NONE_FORBIDDEN: _Forbidden = frozenset()


class Span(NamedTuple):
    """A sub-path of a lattice, the words to put in its place, and their extra cost."""

    arcs: ArcPath
    words: Sequence[str]
    cost: float = 0.0


class _NewArc(NamedTuple):
    """An arc to add. If it is not `matched`, it only copies an old arc to or from a split state."""

    source: int
    target: int
    span: Span
    matched: bool


def insert_spans(batch: LatticeBatch, spans: Sequence[Span], force: bool, weights: dict[str, float]) -> LatticeBatch:
    """Add the spans' words to the lattices as alternatives or, if `force`, in place of every path through a span.

    Of forced spans that overlap, the leftmost wins, and then the longest. `weights` is empty, or names two new
    features: the spans' costs and their number.
    """
    graph, old_columns = batch.graph, batch.graph.features.shape[1]
    features = np.hstack([graph.features, np.zeros((len(graph.label), len(weights)), np.float32)])
    batch = replace(batch, graph=graph._replace(features=features), weights=batch.weights | weights)
    if not spans:
        return batch
    if force and (spliced := _replace_in_sentences(batch, spans)) is not None:
        return spliced
    source, kept = graph.sources(), np.ones(len(graph.label), np.bool_)
    if force:
        kept[[span.arcs[0] for span in spans]] = False
        states, new_arcs = _build_forced_arcs(batch, spans)
    else:
        states = graph.states
        new_arcs = [_NewArc(source[span.arcs[0]], graph.next_state[span.arcs[-1]], span, True) for span in spans]
    sources, targets, taken, matched = zip(*new_arcs, strict=True)
    paths = Ragged.from_rows([span.arcs for span in taken])
    added = np.add.reduceat(features[paths.values], paths.offsets[:-1])
    added[:, old_columns:] = np.column_stack([[span.cost for span in taken], matched])[:, : len(weights)]
    unsorted = UnsortedGraph(
        states,
        graph.first_state[:-1],
        graph.first_state[1:] - 1,
        np.append(source[kept], sources),
        np.append(graph.next_state[kept], targets),
        np.append(graph.label[kept], len(batch.vocab) + np.arange(len(taken))),
        np.vstack([features[kept], added]),
    )
    return rebuild_batch(batch, unsorted, [span.words for span in taken])


def _replace_in_sentences(batch: LatticeBatch, spans: Sequence[Span]) -> LatticeBatch | None:
    """The fast case of forced replacement: plain sentences, and one word for each span. None if it does not apply."""
    graph, vocab = batch.graph, Vocab(batch.vocab.words)
    if graph.features.size or len(graph.label) != graph.states - graph.size:
        return None
    if len({span.arcs for span in spans}) < len(spans) or any(len(span.words) != 1 for span in spans):
        return None
    label, end = graph.label.tolist(), 0
    for arcs, (word,), _ in sorted(spans, key=lambda span: (span.arcs[0], -len(span.arcs))):
        if arcs[0] >= end:
            end = arcs[-1] + 1
            label[arcs[0] : end] = [vocab.add(word)] + [EPSILON] * (len(arcs) - 1)
    sentences = graph._replace(label=np.array(label, np.int32)).labels()
    return replace(batch, graph=Graph.from_sentences(sentences), vocab=vocab)


def rebuild_batch(batch: LatticeBatch, unsorted: UnsortedGraph, phrases: Sequence[Sequence[str]]) -> LatticeBatch:
    """The batch with a new graph, sorted and without epsilons. Label `len(batch.vocab) + i` stands for phrase i."""
    vocab, known = Vocab(chain(batch.vocab.words, *phrases)), np.arange(len(batch.vocab))
    table = Ragged.concatenate([Ragged.from_lengths(known != EPSILON, known[1:]), vocab.encode(phrases)])
    return remove_epsilons_if_any(replace(batch, graph=substitute(untangle(unsorted)[0], table)[0], vocab=vocab))


def remove_epsilons_if_any(batch: LatticeBatch) -> LatticeBatch:
    """`batch.without_epsilons()`, but a batch that has none is returned as it is."""
    return batch.without_epsilons() if (batch.graph.label == EPSILON).any() else batch


def _build_forced_arcs(batch: LatticeBatch, spans: Sequence[Span]) -> tuple[int, list[_NewArc]]:
    """The new number of states, and the arcs that replace those on which spans begin.

    A state is split for each set of continuations that are forbidden there, as in a subset construction.
    """
    graph, spellings = batch.graph, batch.vocab.spellings
    first_arc, next_state, label = graph.first_arc.tolist(), graph.next_state.tolist(), graph.label.tolist()

    beginning_with = defaultdict[int, list[Span]](list)
    for span in spans:
        beginning_with[span.arcs[0]].append(span)
    source: Array = graph.sources()[list(beginning_with)]
    queue = [(state, arc, _NONE_FORBIDDEN) for state, arc in zip(source.tolist(), beginning_with, strict=True)]
    splits, new_arcs = dict[tuple[int, _Forbidden], int](), []
    for state, arc, forbidden in queue:
        matches = beginning_with.get(arc, [])
        span_paths = [*forbidden, *(span.arcs for span in matches)]
        for span in [*matches, Span((arc,), [spellings[label[arc]]])]:
            matched = any(span is match for match in matches)
            if any(span.arcs[: len(prefix)] == prefix for prefix in (forbidden if matched else span_paths)):
                continue
            target, remaining = next_state[span.arcs[-1]], _strip_prefix(span.arcs, span_paths)
            if remaining:
                if (target, remaining) not in splits:
                    split = splits[target, remaining] = graph.states + len(splits)
                    queue += [
                        (split, next_arc, remaining) for next_arc in range(first_arc[target], first_arc[target + 1])
                    ]
                target = splits[target, remaining]
            new_arcs.append(_NewArc(state, target, span, matched))
    return graph.states + len(splits), new_arcs


def _strip_prefix(path: ArcPath, paths: Iterable[ArcPath]) -> _Forbidden:
    """The remainder of each of the `paths` that begins with `path` and is longer."""
    return frozenset(other[len(path) :] for other in paths if len(other) > len(path) and other[: len(path)] == path)
