"""A grammar, and what it does to a batch of lattices."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from fstmt.core.arrays import Array, Bools
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import Tangle
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.product import NO_ARC, Product, product
from fstmt.grammar.spans import Span, rebuilt, with_spans, without_epsilons
from fstmt.grammar.transducer import Transducer

Place = Literal["source", "units", "target"]
MAX_WORDS, MAX_PHRASES = 200, 10_000  # in a phrase; beginning at one word
_MATCH_WEIGHT, _MISS_WEIGHT = -1.0, 5.0


@dataclass(frozen=True)
class Grammar:
    name: str
    machine: Transducer
    place: Place | None = None
    phrases: bool = False  # whether it rewrites any run of words that it accepts, rather than whole sentences
    hard: bool = True  # if not, the input may also pass unchanged
    weight: float = 1.0
    category: Transducer | None = None  # accepts the words that n-gram models read as one
    stand_in: int = 0  # the target word that they are all read as, if training saw any

    @staticmethod
    def of(source: "str | Path | Grammar | Any", **options: Any) -> "Grammar":
        """Compile a bundled grammar, a file or a pynini FST. The options are those of a recipe's grammar."""
        from fstmt.grammar.compiler import compile_grammar

        return compile_grammar(source, **options)

    @property
    def weights(self) -> dict[str, float]:
        """Its two features, with their weights before tuning."""
        counted = {f"{self.name}-matches": _MATCH_WEIGHT} if self.phrases else {f"{self.name}-misses": _MISS_WEIGHT}
        return {self.name: self.weight} | (dict.fromkeys(counted, 0.0) if self.hard else counted)

    def rewrite(
        self,
        batch: LatticeBatch,
        weights: dict[str, float] | None = None,
        packed: Callable[[str, list[str]], str] | None = None,
    ) -> tuple[LatticeBatch, Bools]:
        """The new lattices, and which ones it rejected: these are left empty.

        `packed` makes one word of a phrase and what the grammar writes for it.
        """
        own = {name: (weights or self.weights)[name] for name in self.weights}
        try:
            if not self.phrases:
                return _rewrite_sentences(batch, self, own)
            batch = without_epsilons(batch)
            spans = _spans(batch, self.machine)
        except FstmtError as error:
            raise FstmtError(f"grammar {self.name}: {error}") from None
        if packed:
            spans = [span._replace(words=[packed(source_of(batch, span), list(span.words))]) for span in spans]
        return with_spans(batch, spans, self.hard, own), np.zeros(len(batch), np.bool_)

    def apply(self, sentences: Sequence[Sequence[str]], n: int = 1) -> list[list[tuple[str, float]]]:
        """The `n` cheapest rewrites of each list of words, with their costs. A rejected one has none."""
        batch, rejected = replace(self, hard=True).rewrite(LatticeBatch.from_sentences(sentences))
        return [
            [] if failed else [(" ".join(each.words), each.features[self.name]) for each in hypotheses]
            for hypotheses, failed in zip(batch.nbest(n), rejected, strict=True)
        ]

    def members(self, words: Sequence[str]) -> Bools:
        """Which of the words are in its category."""
        assert self.category is not None
        return ~Grammar(self.name, self.category).rewrite(LatticeBatch.from_sentences([[word] for word in words]))[1]


def source_of(batch: LatticeBatch, span: Span) -> str:
    return " ".join(batch.vocab.spellings[batch.graph.label[arc]] for arc in span.arcs)


def _marked(states: int, chosen: Array) -> Bools:
    return np.bincount(chosen, minlength=states) > 0


def _rewrite_sentences(batch: LatticeBatch, grammar: Grammar, weights: dict[str, float]) -> tuple[LatticeBatch, Bools]:
    graph, states, old = batch.graph, batch.graph.states, len(batch.weights)
    starts, finals = graph.first_state[:-1], graph.first_state[1:] - 1
    blank = graph.labels().lengths == 0
    begins, ends = _marked(states, starts[~blank]), _marked(states, finals)
    nodes, links, phrases = product(graph, batch.vocab, grammar.machine, begins, ends)
    inherited = np.zeros((len(graph.label) + 1, old + 2), np.float32)  # the last row is NO_ARC's
    inherited[:-1, :old] = graph.features
    features = inherited[links["origin"]]
    features[:, old] = links["cost"]
    parts = [(links["source"], links["target"], len(batch.vocab) + links["written"], features)]

    def add_epsilons(source: Array, target: Array, misses: Array | int) -> None:
        rows = np.zeros((len(source), old + 2), np.float32)
        rows[:, old + 1] = misses
        parts.append((source, target, np.full(len(source), EPSILON), rows))

    empty = ~_marked(nodes, links["source"])[starts] & grammar.hard
    add_epsilons(starts[empty], states + finals[empty], 0)
    if not grammar.hard:  # a copy of the input, as the way round the grammar
        add_epsilons(starts, nodes + starts, ~blank)
        parts.append((nodes + graph.sources(), nodes + graph.next_state, graph.label, inherited[:-1]))
        add_epsilons(nodes + finals, states + finals, 0)
    tangle = Tangle(nodes + states, starts, states + finals, *map(np.concatenate, zip(*parts, strict=True)))
    return rebuilt(replace(batch, weights=batch.weights | weights), tangle, phrases), empty & ~blank


def _spans(batch: LatticeBatch, machine: Transducer) -> list[Span]:
    """Every path of the lattices that the machine accepts, with each thing that it writes for it."""
    states = batch.graph.states
    found: Product = product(batch.graph, batch.vocab, machine, *np.ones((2, states), np.bool_))
    onward = defaultdict[int, dict[tuple[tuple[int, ...], tuple[str, ...]], float]](dict)
    for source, target, origin, written, cost in reversed(found.links.tolist()):
        if origin != NO_ARC and batch.graph.label[origin] == EPSILON:
            continue
        ways, phrase = onward[source], tuple(found.phrases[written])
        for (arcs, words), rest in onward[target].items() if origin != NO_ARC else [(((), ()), 0.0)]:
            way = ((origin, *arcs) if origin != NO_ARC else (), phrase + words)
            ways[way] = min(cost + rest, ways.get(way, np.inf))
        if len(ways) > MAX_PHRASES or len(next(reversed(ways), [()])[0]) > MAX_WORDS:
            raise FstmtError(
                f"it matches phrases of over {MAX_WORDS} words, or over {MAX_PHRASES:,} that begin at one word"
            )
    beginnings = sorted(node for node in onward if node < states)
    return [Span(arcs, words, cost) for node in beginnings for (arcs, words), cost in onward[node].items() if arcs]
