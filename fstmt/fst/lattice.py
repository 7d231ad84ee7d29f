"""Lattices with their words and feature names: what the decoder reads, and what it writes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from fstmt.core.arrays import Floats
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph


@dataclass(frozen=True)
class Lattice:
    """Weighted alternatives for one sentence."""

    graph: Graph
    vocab: Vocab
    weights: dict[str, float] = field(default_factory=dict)  # a name and a weight for each column of features
    name: str = ""

    def costs(self) -> Floats:
        return self.graph.costs(np.array(list(self.weights.values())))


@dataclass(frozen=True)
class LatticeBatch:
    """Lattices with the same vocabulary and features, held in one graph."""

    graph: Graph
    vocab: Vocab
    weights: dict[str, float]
    names: Sequence[str]

    @staticmethod
    def from_sentences(sentences: Sequence[Sequence[str]]) -> "LatticeBatch":
        vocab = Vocab(word for sentence in sentences for word in sentence)
        return LatticeBatch(Graph.from_sentences(vocab.encode(sentences)), vocab, {}, [""] * len(sentences))

    def __len__(self) -> int:
        return self.graph.size

    def __iter__(self) -> Iterator[Lattice]:
        for index, name in enumerate(self.names):
            yield Lattice(self.graph.take(np.array([index]))[0], self.vocab, self.weights, name)

    def costs(self) -> Floats:
        return self.graph.costs(np.array(list(self.weights.values())))
