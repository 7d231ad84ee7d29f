"""Lattices with their words and feature names: what the decoder reads, and what it writes."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, count, pairwise
from typing import Any, NamedTuple, Self

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.lines import split_tokens
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, FIRST_WORD, Vocab
from fstmt.fst.build import prefix_trees, substitute
from fstmt.fst.confusion import confusion_networks
from fstmt.fst.epsilons import remove_epsilons
from fstmt.fst.graph import Graph
from fstmt.fst.openfst import acceptor_to_pynini, graph_from_pynini, graph_to_acceptor, list_strings, relabel_with_vocab
from fstmt.fst.paths import nbest, path_features, path_labels
from fstmt.fst.pruning import Budget, prune, simplify
from fstmt.fst.times import concatenate_times, follow_times, time_networks


class Hypothesis(NamedTuple):
    """One sentence of a lattice, with the weighted cost and the unweighted feature totals of its best path."""

    words: list[str]
    cost: float
    features: dict[str, float]


@dataclass(frozen=True)
class _LatticeBase:
    """The data and operations that a Lattice and a LatticeBatch share. Operations return changed copies."""

    graph: Graph
    vocab: Vocab
    weights: dict[str, float] = field(default_factory=dict)  # a name and a weight for each column of features
    # For speech, each arc's start and end in seconds, or NaN for both. `with_graph` keeps them with their arcs.
    times: Doubles | None = field(default=None, kw_only=True)

    def __post_init__(self) -> None:
        if self.times is not None and self.times.shape != (len(self.graph.label), 2):
            raise FstmtError(f"times need a start and an end for each of the {len(self.graph.label)} arcs")

    def with_graph(self, graph: Graph, origin: Array) -> Self:
        """The lattices with a new graph. `origin` has the old arc that each new one comes from, or -1."""
        return replace(self, graph=graph, times=follow_times(self.times, origin))

    def weight_vector(self) -> Array:
        """The weights, in the order of the feature columns."""
        return np.array(list(self.weights.values()))

    def costs(self) -> Floats:
        """Each arc's cost under the weights."""
        return self.graph.costs(self.weight_vector())

    def pruned(self, beam: float = np.inf, max_arcs: int | None = None) -> Self:
        """Keep the paths within `beam` of the best, and at most `max_arcs` arcs. The best path always stays whole."""
        return self.with_graph(*prune(self.graph, self.costs(), beam, max_arcs))

    def without_epsilons(self) -> Self:
        """Remove epsilons, and merge parallel arcs with the same word. See `remove_epsilons`."""
        return self.with_graph(*remove_epsilons(self.graph, self.costs()))

    def simplified(self, budget: Budget = Budget()) -> Self:  # noqa: B008
        """Prune to the budget and remove epsilons, which prepares a recogniser's lattice for decoding."""
        return self.with_graph(*simplify(self.graph, self.weight_vector(), budget))

    def respelled(self, spell: Callable[[str], Sequence[str]]) -> Self:
        """Replace each word by the zero or more words that `spell` returns for it."""
        return self.respell_with_origin(spell)[0]

    def respell_with_origin(self, spell: Callable[[str], Sequence[str]]) -> tuple[Self, Longs]:
        """Like `respelled`, and also returns each arc's origin."""
        spellings = [spell(word) for word in self.vocab.words]
        vocab = Vocab(word for spelling in spellings for word in spelling)
        reserved = Ragged.from_rows([[label] for label in range(FIRST_WORD)])
        graph, origin = substitute(self.graph, Ragged.concatenate([reserved, vocab.encode(spellings)]))
        return replace(self.with_graph(graph, origin), vocab=vocab), origin

    def with_word_count(self) -> Self:
        """Add the feature "words", which is 1 on each arc that has a word, with a weight of 0."""
        features = np.column_stack([self.graph.features, self.graph.label != EPSILON]).astype(np.float32, order="C")
        return replace(self, graph=self.graph._replace(features=features), weights={**self.weights, "words": 0.0})

    def confusion_network(self, min_posterior: float = 1e-4) -> Self:
        """Align the paths into a chain of bins whose posteriors sum to 1, dropping words below `min_posterior`."""
        graph = confusion_networks(self.graph, self.costs(), min_posterior)
        times = None if self.times is None else time_networks(graph, self.graph, self.costs(), self.times)
        return replace(self, graph=graph, weights={"posterior": 1.0}, times=times).with_word_count()

    def _nbest(self, n: int) -> list[list[Hypothesis]]:
        paths = nbest(self.graph, self.costs(), n)
        sentences = self.vocab.decode(path_labels(self.graph, paths))
        features = (dict(zip(self.weights, row, strict=True)) for row in path_features(self.graph, paths).tolist())
        hypotheses = list(map(Hypothesis, sentences, paths.costs.tolist(), features))
        return [hypotheses[start:end] for start, end in pairwise(paths.first_path.tolist())]


@dataclass(frozen=True)
class Lattice(_LatticeBase):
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
        """The output side of an acyclic FST, with its weights as the feature "posterior".

        Labels are words of `symbols` or of the FST's own table. With neither they are bytes or characters, as
        `pynini.accep` makes them, and the strings are split at spaces.
        """
        graph, own_table = graph_from_pynini(fst)
        table = own_table if symbols is None else dict(symbols)
        if table is None:
            return Lattice.from_hypotheses(list_strings(graph), name)
        return Lattice(*relabel_with_vocab(graph, table), {"posterior": 1.0}, name).with_word_count()

    def to_pynini(self) -> Any:
        """A tropical acceptor with each arc's total cost. Its symbol tables name the vocabulary's ids."""
        return acceptor_to_pynini(graph_to_acceptor(self.graph, self.costs(), dict(enumerate(self.vocab.symbols()))))

    def as_batch(self) -> "LatticeBatch":
        """A batch of this lattice alone."""
        return LatticeBatch(self.graph, self.vocab, self.weights, [self.name], times=self.times)

    def best(self) -> Hypothesis:
        """The cheapest sentence."""
        return self.nbest(1)[0]

    def nbest(self, n: int) -> list[Hypothesis]:
        """The `n` best distinct sentences, best first."""
        return self._nbest(n)[0]


@dataclass(frozen=True)
class LatticeBatch(_LatticeBase):
    """Lattices with the same vocabulary and features, held in one graph."""

    names: Sequence[str] = field(default_factory=list)
    factors: Sequence[dict[str, list[str]]] = ()  # for each lattice, its sentence's tags and lemmas, if any

    @staticmethod
    def from_sentences(sentences: Sequence[Sequence[str]]) -> "LatticeBatch":
        """A single path with no features for each list of words."""
        ids = defaultdict[str, int](count(FIRST_WORD).__next__)  # numbers the words in the pass that looks them up
        labels = np.fromiter(map(ids.__getitem__, chain.from_iterable(sentences)), np.int32)
        graph = Graph.from_sentences(Ragged.from_lengths(list(map(len, sentences)), labels))
        return LatticeBatch(graph, Vocab(ids), {}, [""] * len(sentences))

    @staticmethod
    def concatenate(batches: Sequence["LatticeBatch"]) -> "LatticeBatch":
        """One or more batches as one. A feature that a batch lacks is 0 on its arcs."""
        if len(batches) == 1:
            return batches[0]
        weights = {name: weight for batch in batches for name, weight in batch.weights.items()} | batches[0].weights
        batches = [batch._with_features(weights) for batch in batches]
        vocab, distinct = Vocab(), {id(batch.vocab): batch.vocab for batch in batches}
        ids = {key: vocab.add_all(words) for key, words in distinct.items()}
        graphs = [batch.graph._replace(label=ids[id(batch.vocab)][batch.graph.label]) for batch in batches]
        names = [name for batch in batches for name in batch.names]
        times = concatenate_times([batch.times for batch in batches], [len(graph.label) for graph in graphs])
        return LatticeBatch(Graph.concatenate(graphs), vocab, weights, names, times=times)

    def _with_features(self, weights: dict[str, float]) -> "LatticeBatch":
        if list(self.weights) == list(weights):
            return self
        features = np.zeros((len(self.graph.label), len(weights)), np.float32)
        features[:, [list(weights).index(name) for name in self.weights]] = self.graph.features
        return replace(self, graph=self.graph._replace(features=features), weights=weights)

    def take(self, indices: Sequence[int]) -> tuple["LatticeBatch", Longs]:
        """The lattices at these indices, and each arc's origin."""
        graph, origin = self.graph.take(np.array(indices, np.int64))
        factors = [self.factors[index] for index in indices if self.factors]
        names = [self.names[index] for index in indices]
        return replace(self.with_graph(graph, origin), names=names, factors=factors), origin

    def __len__(self) -> int:
        return self.graph.size

    def __iter__(self) -> Iterator[Lattice]:
        for index, name in enumerate(self.names):
            graph, origin = self.graph.take(np.array([index]))
            yield Lattice(graph, self.vocab, self.weights, name, times=follow_times(self.times, origin))

    def best(self) -> list[Hypothesis]:
        """Each lattice's cheapest sentence."""
        return [hypotheses[0] for hypotheses in self.nbest(1)]

    def nbest(self, n: int) -> list[list[Hypothesis]]:
        """Each lattice's `n` best distinct sentences, best first."""
        return self._nbest(n)
