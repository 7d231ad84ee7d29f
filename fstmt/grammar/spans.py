"""Replacing sub-paths of lattices by other words, or adding those words as alternatives."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Longs
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, UNKNOWN, Vocab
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
    """An arc to add."""

    source: int
    target: int
    span: Span
    number: int  # the span's index, or -1 for a copy of an old arc that leads to or from a split state


class Spliced(NamedTuple):
    """Lattices with spans in them, and what each new arc stands for."""

    lattices: LatticeBatch
    first: Longs  # the first old arc of the path that it replaces, or the arc that it copies
    last: Longs
    span: Longs  # its span's index, or -1


def insert_spans(
    batch: LatticeBatch, spans: Sequence[Span], force: bool, weights: dict[str, float], as_one_arc: bool = False
) -> Spliced:
    """Add the spans' words to the lattices as alternatives or, if `force`, in place of every path through a span.

    Of forced spans that overlap, the leftmost wins, and then the longest. `weights` is empty, or names two new
    features: the spans' costs and their number. With `as_one_arc`, a span becomes one arc labelled UNKNOWN.
    """
    graph, old_columns = batch.graph, batch.graph.features.shape[1]
    features = np.hstack([graph.features, np.zeros((len(graph.label), len(weights)), np.float32)])
    batch, arcs = (
        replace(batch, graph=graph._replace(features=features), weights=batch.weights | weights),
        np.arange(len(graph.label)),
    )
    if not spans:
        return Spliced(batch, arcs, arcs, np.full(len(arcs), -1))
    if force and as_one_arc and (spliced := _replace_in_sentences(batch, spans)) is not None:
        return spliced
    source, kept = graph.sources(), np.ones(len(graph.label), np.bool_)
    if force:
        kept[[span.arcs[0] for span in spans]] = False
        states, new_arcs = _build_forced_arcs(batch, spans)
    else:
        states = graph.states
        new_arcs = [
            _NewArc(source[span.arcs[0]], graph.next_state[span.arcs[-1]], span, index)
            for index, span in enumerate(spans)
        ]
    sources, targets, taken, numbers = zip(*new_arcs, strict=True)
    matched = np.array(numbers) >= 0
    paths = Ragged.from_rows([span.arcs for span in taken])
    added = np.add.reduceat(features[paths.values], paths.offsets[:-1])
    added[:, old_columns:] = np.column_stack([[span.cost for span in taken], matched])[:, : len(weights)]
    first, last = paths.values[paths.offsets[:-1]], paths.values[paths.offsets[1:] - 1]
    labels = np.where(matched, UNKNOWN if as_one_arc else len(batch.vocab) + np.array(numbers), graph.label[first])
    unsorted = UnsortedGraph(
        states,
        graph.first_state[:-1],
        graph.first_state[1:] - 1,
        np.append(source[kept], sources),
        np.append(graph.next_state[kept], targets),
        np.append(graph.label[kept], labels),
        np.vstack([features[kept], added]),
    )
    lattices, origin = rebuild_batch(batch, unsorted, [] if as_one_arc else [span.words for span in spans])
    columns = (arcs[kept], first), (arcs[kept], last), (np.full(kept.sum(), -1), numbers)
    return Spliced(lattices, *(np.append(old, new)[origin] for old, new in columns))


def _replace_in_sentences(batch: LatticeBatch, spans: Sequence[Span]) -> Spliced | None:
    """The fast case of forced replacement by single arcs: plain sentences, and no two spans alike. Otherwise None."""
    graph = batch.graph
    if graph.features.size or len(graph.label) != graph.states - graph.size:
        return None
    if len({span.arcs for span in spans}) < len(spans):
        return None
    label, last, number, end = graph.label.copy(), np.arange(len(graph.label)), np.full(len(graph.label), -1), 0
    for index, (arcs, _, _) in sorted(enumerate(spans), key=lambda item: (item[1].arcs[0], -len(item[1].arcs))):
        if arcs[0] >= end:
            end = arcs[-1] + 1
            label[arcs[0] : end] = EPSILON
            label[arcs[0]], last[arcs[0]], number[arcs[0]] = UNKNOWN, arcs[-1], index
    sentences, first = Graph.from_sentences(graph._replace(label=label).labels()), np.flatnonzero(label)
    return Spliced(replace(batch, graph=sentences), first, last[first], number[first])


def rebuild_batch(
    batch: LatticeBatch, unsorted: UnsortedGraph, phrases: Sequence[Sequence[str]]
) -> tuple[LatticeBatch, Longs]:
    """The batch with a new, sorted graph, and each arc's origin there. Label `len(batch.vocab) + i` means phrase i."""
    vocab, known = Vocab(chain(batch.vocab.words, *phrases)), np.arange(len(batch.vocab))
    table = Ragged.concatenate([Ragged.from_lengths(known != EPSILON, known[1:]), vocab.encode(phrases)])
    graph, origin = untangle(unsorted)
    graph, parent = substitute(graph, table)
    return replace(batch, graph=graph, vocab=vocab), origin[parent]


def _build_forced_arcs(batch: LatticeBatch, spans: Sequence[Span]) -> tuple[int, list[_NewArc]]:
    """The new number of states, and the arcs that replace those on which spans begin.

    A state is split for each set of continuations that are forbidden there, as in a subset construction.
    """
    graph = batch.graph
    first_arc, next_state = graph.first_arc.tolist(), graph.next_state.tolist()

    beginning_with = defaultdict[int, list[tuple[int, Span]]](list)
    for number, span in enumerate(spans):
        beginning_with[span.arcs[0]].append((number, span))
    source: Array = graph.sources()[list(beginning_with)]
    queue = [(state, arc, _NONE_FORBIDDEN) for state, arc in zip(source.tolist(), beginning_with, strict=True)]
    splits, new_arcs = dict[tuple[int, _Forbidden], int](), []
    for state, arc, forbidden in queue:
        matches = beginning_with.get(arc, [])
        span_paths = [*forbidden, *(span.arcs for _, span in matches)]
        for number, span in [*matches, (-1, Span((arc,), ()))]:
            if any(span.arcs[: len(prefix)] == prefix for prefix in (forbidden if number >= 0 else span_paths)):
                continue
            target, remaining = next_state[span.arcs[-1]], _strip_prefix(span.arcs, span_paths)
            if remaining:
                if (target, remaining) not in splits:
                    split = splits[target, remaining] = graph.states + len(splits)
                    queue += [
                        (split, next_arc, remaining) for next_arc in range(first_arc[target], first_arc[target + 1])
                    ]
                target = splits[target, remaining]
            new_arcs.append(_NewArc(state, target, span, number))
    return graph.states + len(splits), new_arcs


def _strip_prefix(path: ArcPath, paths: Iterable[ArcPath]) -> _Forbidden:
    """The remainder of each of the `paths` that begins with `path` and is longer."""
    return frozenset(other[len(path) :] for other in paths if len(other) > len(path) and other[: len(path)] == path)
