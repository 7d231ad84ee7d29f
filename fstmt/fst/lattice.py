"""Lattices with their words and feature names: what the decoder reads, and what it writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from fstmt.core.arrays import Array, Floats
from fstmt.core.errors import FstmtError
from fstmt.core.lines import split_tokens
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, FIRST_WORD, Vocab
from fstmt.fst.build import prefix_trees, substitute
from fstmt.fst.confusion import confusion_networks
from fstmt.fst.epsilons import remove_epsilons
from fstmt.fst.graph import Graph
from fstmt.fst.paths import nbest, path_features, path_labels
from fstmt.fst.pruning import Budget, prune, simplify


class Hypothesis(NamedTuple):
    words: list[str]
    cost: float
    features: dict[str, float]


@dataclass(frozen=True)
class _Weighted:
    """What one lattice and a batch of them have in common."""

    graph: Graph
    vocab: Vocab
    weights: dict[str, float] = field(default_factory=dict)  # a name and a weight for each column of features

    def weight_vector(self) -> Array:
        return np.array(list(self.weights.values()))

    def costs(self) -> Floats:
        return self.graph.costs(self.weight_vector())

    def pruned(self, beam: float = np.inf, max_arcs: int | None = None) -> Self:
        return replace(self, graph=prune(self.graph, self.costs(), beam, max_arcs)[0])

    def without_epsilons(self) -> Self:
        return replace(self, graph=remove_epsilons(self.graph, self.costs())[0])

    def simplified(self, budget: Budget = Budget()) -> Self:  # noqa: B008
        """Pruned to the budget and without epsilons, as the decoder wants it."""
        return replace(self, graph=simplify(self.graph, self.weight_vector(), budget)[0])

    def respelled(self, spell: Callable[[str], Sequence[str]]) -> Self:
        """Each word replaced by the words, perhaps none, that `spell` makes of it."""
        spellings = [spell(word) for word in self.vocab.words]
        vocab = Vocab(word for spelling in spellings for word in spelling)
        reserved = Ragged.from_rows([[label] for label in range(FIRST_WORD)])
        graph, _ = substitute(self.graph, Ragged.concatenate([reserved, vocab.encode(spellings)]))
        return replace(self, graph=graph, vocab=vocab)

    def with_word_count(self) -> Self:
        """With a further feature, "words", that is 1 on each word. Its weight is 0."""
        features = np.column_stack([self.graph.features, self.graph.label != EPSILON]).astype(np.float32, order="C")
        return replace(self, graph=self.graph._replace(features=features), weights={**self.weights, "words": 0.0})

    def confusion_network(self, min_posterior: float = 1e-4) -> Self:
        graph = confusion_networks(self.graph, self.costs(), min_posterior)
        return replace(self, graph=graph, weights={"posterior": 1.0}).with_word_count()

    def _nbest(self, n: int) -> list[list[Hypothesis]]:
        paths = nbest(self.graph, self.costs(), n)
        sentences = self.vocab.decode(path_labels(self.graph, paths))
        features = (dict(zip(self.weights, row, strict=True)) for row in path_features(self.graph, paths).tolist())
        hypotheses = list(map(Hypothesis, sentences, paths.costs.tolist(), features))
        return [hypotheses[start:end] for start, end in pairwise(paths.first_path.tolist())]


@dataclass(frozen=True)
class Lattice(_Weighted):
    """Weighted alternatives for one sentence."""

    name: str = ""

    @staticmethod
    def from_hypotheses(hypotheses: Iterable[tuple[str | Sequence[str], float]], name: str = "") -> "Lattice":
        """From pairs of a sentence, as text or words, and its log probability. Higher is better."""
        ranked = sorted(hypotheses, key=lambda hypothesis: -hypothesis[1])
        costs = -np.array([score for _, score in ranked], np.float64)
        if not ranked or not np.isfinite(costs).all():
            raise FstmtError("a lattice needs one or more hypotheses, each with a finite score")
        sentences = [split_tokens(words) if isinstance(words, str) else words for words, _ in ranked]
        vocab = Vocab(word for sentence in sentences for word in sentence)
        graph = prefix_trees(np.array([0, len(ranked)]), vocab.encode(sentences), costs[:, None])
        return Lattice(graph, vocab, {"posterior": 1.0}, name).with_word_count()

    @staticmethod
    def from_pynini(fst: Any, symbols: Any = None, name: str = "") -> "Lattice":
        from fstmt.fst.openfst import lattice_from_pynini

        return lattice_from_pynini(fst, symbols, name)

    def to_pynini(self) -> Any:
        from fstmt.fst.openfst import lattice_to_pynini

        return lattice_to_pynini(self)

    def as_batch(self) -> "LatticeBatch":
        return LatticeBatch(self.graph, self.vocab, self.weights, [self.name])

    def best(self) -> Hypothesis:
        return self.nbest(1)[0]

    def nbest(self, n: int) -> list[Hypothesis]:
        """The `n` best distinct sentences, best first."""
        return self._nbest(n)[0]


@dataclass(frozen=True)
class LatticeBatch(_Weighted):
    """Lattices with the same vocabulary and features, held in one graph."""

    names: Sequence[str] = field(default_factory=list)
    factors: Sequence[dict[str, list[str]]] = ()  # of the sentence that each was made from, if a model reads them

    @staticmethod
    def from_sentences(sentences: Sequence[Sequence[str]]) -> "LatticeBatch":
        vocab = Vocab(chain.from_iterable(sentences))
        return LatticeBatch(Graph.from_sentences(vocab.encode(sentences)), vocab, {}, [""] * len(sentences))

    def __len__(self) -> int:
        return self.graph.size

    def __iter__(self) -> Iterator[Lattice]:
        for index, name in enumerate(self.names):
            yield Lattice(self.graph.take(np.array([index]))[0], self.vocab, self.weights, name)

    def best(self) -> list[Hypothesis]:
        return [hypotheses[0] for hypotheses in self.nbest(1)]

    def nbest(self, n: int) -> list[list[Hypothesis]]:
        """Each lattice's `n` best distinct sentences, best first."""
        return self._nbest(n)
