"""Putting other words in the place of stretches of a lattice, or beside them."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, Vocab
from fstmt.fst.build import Tangle, substitute, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch

Path = tuple[int, ...]  # of arcs
_Barred = frozenset[Path]  # the ways on from a state that would complete a span that was passed over
_FREE: _Barred = frozenset()


class Span(NamedTuple):
    arcs: Path
    words: Sequence[str]
    cost: float = 0.0


class _Step(NamedTuple):
    source: int
    target: int
    span: Span
    matched: bool


def with_spans(batch: LatticeBatch, spans: Sequence[Span], force: bool, weights: dict[str, float]) -> LatticeBatch:
    """The lattices with the spans' words as alternatives or, if `force`, in place of every path through a span.

    Of forced spans that overlap, the leftmost wins, and then the longest. `weights` is empty, or names two new
    features: the spans' costs and their number.
    """
    graph, old = batch.graph, batch.graph.features.shape[1]
    features = np.hstack([graph.features, np.zeros((len(graph.label), len(weights)), np.float32)])
    batch = replace(batch, graph=graph._replace(features=features), weights=batch.weights | weights)
    if not spans:
        return batch
    if force and (spliced := _spliced(batch, spans)) is not None:
        return spliced
    source, kept = graph.sources(), np.ones(len(graph.label), np.bool_)
    if force:
        kept[[span.arcs[0] for span in spans]] = False
        states, steps = _forced_steps(batch, spans)
    else:
        states = graph.states
        steps = [_Step(source[span.arcs[0]], graph.next_state[span.arcs[-1]], span, True) for span in spans]
    sources, targets, taken, matched = zip(*steps, strict=True)
    paths = Ragged.from_rows([span.arcs for span in taken])
    added = np.add.reduceat(features[paths.values], paths.offsets[:-1])
    added[:, old:] = np.column_stack([[span.cost for span in taken], matched])[:, : len(weights)]
    tangle = Tangle(
        states,
        graph.first_state[:-1],
        graph.first_state[1:] - 1,
        np.append(source[kept], sources),
        np.append(graph.next_state[kept], targets),
        np.append(graph.label[kept], len(batch.vocab) + np.arange(len(taken))),
        np.vstack([features[kept], added]),
    )
    return rebuilt(batch, tangle, [span.words for span in taken])


def _spliced(batch: LatticeBatch, spans: Sequence[Span]) -> LatticeBatch | None:
    """Forcing where no state need split: in plain sentences, with one word for each span. Otherwise None."""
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


def rebuilt(batch: LatticeBatch, tangle: Tangle, phrases: Sequence[Sequence[str]]) -> LatticeBatch:
    """The batch with other arcs and no epsilons. Labels beyond its vocabulary stand for the phrases."""
    vocab, known = Vocab(chain(batch.vocab.words, *phrases)), np.arange(len(batch.vocab))
    table = Ragged.concatenate([Ragged.from_lengths(known != EPSILON, known[1:]), vocab.encode(phrases)])
    return without_epsilons(replace(batch, graph=substitute(untangle(tangle)[0], table)[0], vocab=vocab))


def without_epsilons(batch: LatticeBatch) -> LatticeBatch:
    return batch.without_epsilons() if (batch.graph.label == EPSILON).any() else batch


def _forced_steps(batch: LatticeBatch, spans: Sequence[Span]) -> tuple[int, list[_Step]]:
    """The arcs that replace those on which spans begin. A state is split for each set of ways that are barred there."""
    graph, spellings = batch.graph, batch.vocab.spellings
    first_arc, next_state, label = graph.first_arc.tolist(), graph.next_state.tolist(), graph.label.tolist()

    beginning_with = defaultdict[int, list[Span]](list)
    for span in spans:
        beginning_with[span.arcs[0]].append(span)
    source: Array = graph.sources()[list(beginning_with)]
    waiting = [(state, arc, _FREE) for state, arc in zip(source.tolist(), beginning_with, strict=True)]
    splits, steps = dict[tuple[int, _Barred], int](), []
    for state, arc, barred in waiting:
        matches = beginning_with.get(arc, [])
        rivals = [*barred, *(span.arcs for span in matches)]
        for span in [*matches, Span((arc,), [spellings[label[arc]]])]:
            matched = any(span is match for match in matches)
            if any(span.arcs[: len(way)] == way for way in (barred if matched else rivals)):
                continue
            target, still = next_state[span.arcs[-1]], _after(span.arcs, rivals)
            if still:
                if (target, still) not in splits:
                    split = splits[target, still] = graph.states + len(splits)
                    waiting += [(split, onward, still) for onward in range(first_arc[target], first_arc[target + 1])]
                target = splits[target, still]
            steps.append(_Step(state, target, span, matched))
    return graph.states + len(splits), steps


def _after(path: Path, ways: Iterable[Path]) -> _Barred:
    """What remains of the ways that go on beyond `path`."""
    return frozenset(way[len(path) :] for way in ways if len(way) > len(path) and way[: len(path)] == path)
