"""Gathering the facts about one translation."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fstmt.core.arrays import Floats
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON
from fstmt.fst.lattice import Hypothesis, Lattice
from fstmt.fst.paths import forward_costs
from fstmt.fst.pruning import compute_regrets
from fstmt.models.units import COPY
from fstmt.search.decoder import SearchSettings
from fstmt.system.answers.links import word_sources
from fstmt.system.custom.constrained import constrained_search, refuse_target_grammars
from fstmt.system.explain.evidence import Evidence, Example, evidence_for
from fstmt.system.explain.shares import Share, differences, shares_of
from fstmt.system.explain.wanted import Verdict, judge
from fstmt.system.results import Results

if TYPE_CHECKING:
    from fstmt.system.translator import System

MAX_TOKENS = 500
RIVALS, OTHER_CHOICES = 5, 3
_SENTENCES_READ = 100  # of the wide search's best, as several may differ only in tokens that print alike
_WIDE = SearchSettings(beam=10.0, expansions=300)


class Choice(NamedTuple):
    target: list[str]
    margin: float  # what the best sentence with it costs beyond the translation


class Piece(NamedTuple):
    """One unit of the translation."""

    positions: list[int]  # in the source's tokens, in the order in which they were read
    source: list[str]  # those tokens, in the source's order
    target: list[str]
    is_learned: bool  # rather than passed through, or supplied with the input
    cost: float
    others: list[Choice]
    evidence: Evidence | None = None


class Rival(NamedTuple):
    text: str
    margin: float
    differences: list[Share]


@dataclass(frozen=True)
class Explanation:
    """Costs are weighted features: the translation is the path with the lowest sum."""

    sentence: str
    translation: str
    cost: float
    tokens: list[str]  # the source as it was read, with any guesses at unknown words
    pieces: list[Piece]  # in the translation's order
    links: list[tuple[int, int]]  # a source token and a target token
    shares: list[Share]
    rivals: list[Rival]
    lattice: Lattice
    final: str  # what the system answers, once any steps after the search have had their say
    verdict: Verdict | None = None

    @property
    def order(self) -> list[int]:
        """The source's tokens in the order of their translation."""
        return [position for piece in self.pieces for position in piece.positions]


def explain(
    system: "System", sentence: str, want: str | None = None, corpus: Iterable[Example] | None = None
) -> Explanation:
    model = system.model
    if model.hiero:
        raise FstmtError("a hiero model cannot be explained piece by piece; translate --nbest shows its features")
    _check_lengths(model.text.source_tokens(sentence), model.text.target_tokens(want or ""))
    refuse_target_grammars(system.model, "an explanation")
    _, results = system.search([sentence])
    search = SearchSettings(max(model.search.beam, _WIDE.beam), max(model.search.expansions, _WIDE.expansions))
    wide = constrained_search(results.model, results.source, search.beam, search)
    chosen, lattice = results.lattices().best()[0], next(iter(wide.lattices()))
    translation, by_text = model.text.restore(chosen.words, sentence), dict[str, Hypothesis]()
    for each in [chosen, *lattice.nbest(_SENTENCES_READ)]:
        by_text.setdefault(model.text.restore(each.words, sentence), each)
    rivals = [
        Rival(text, each.cost - chosen.cost, differences(model, each.features, chosen.features))
        for text, each in list(by_text.items())[1 : 1 + RIVALS]
    ]
    tokens, position_of = _tokens_read(results, sentence)
    pieces = list(_pieces(results, wide, tokens, position_of, chosen.cost))
    if corpus is not None:
        found = evidence_for(model, [(piece.source, piece.target) for piece in pieces], corpus)
        pieces = [p._replace(evidence=each) if p.is_learned else p for p, each in zip(pieces, found, strict=True)]
    sources = enumerate(word_sources(results).to_lists())
    links = sorted((position_of[arc], word) for word, arcs in sources for arc in arcs if arc in position_of)
    shares, final = shares_of(model, chosen.features), system.translate(sentence)
    explanation = Explanation(sentence, translation, chosen.cost, tokens, pieces, links, shares, rivals, lattice, final)
    if want is None:
        return explanation
    wanted = by_text[want].words if want in by_text else model.text.target_tokens(want)
    return replace(explanation, verdict=judge(results.model, results.source, chosen, want, wanted))


def _check_lengths(sentence: list[str], wanted: list[str]) -> None:
    if not sentence:
        raise FstmtError("there is nothing to explain: the sentence is blank")
    for name, tokens in ("sentence", sentence), ("wanted translation", wanted):
        if len(tokens) > MAX_TOKENS:
            raise FstmtError(f"the {name} has {len(tokens):,} tokens; explanations take up to {MAX_TOKENS}")


def _token_arcs(results: Results) -> list[list[int]]:
    """For each arc of the derivations, the arcs of the source's tokens that it covers."""
    inputs, source = results.derivations.inputs, results.source
    origins = inputs.mapped(source.origin.astype(np.int32))
    return origins.filtered(source.graph.label[inputs.values] != EPSILON).to_lists()


def _tokens_read(results: Results, sentence: str) -> tuple[list[str], dict[int, int]]:
    """The tokens on the path that was taken, and the position of each one's arc."""
    arcs, tokens = sorted(arc for row in _token_arcs(results) for arc in row), results.source.tokens
    words = [tokens.vocab.spellings[label].partition("\t")[0] or sentence for label in tokens.graph.label[arcs]]
    return words, {arc: position for position, arc in enumerate(arcs)}


def _costs(results: Results) -> Floats:
    weights = results.model.weights_of(results.source.all_feature_names(results.model))
    return np.einsum("af,f->a", results.features(), weights)


def _targets(results: Results) -> list[list[str]]:
    words, vocab = results.words()
    return vocab.decode(words)


def _pieces(
    results: Results, wide: Results, tokens: list[str], position_of: dict[int, int], total: float
) -> Iterator[Piece]:
    graph, costs = wide.derivations.graph, _costs(wide)
    margins = compute_regrets(graph, costs) + forward_costs(graph, costs)[-1] - total
    choices: dict[frozenset[int], dict[tuple[str, ...], float]] = {}
    for margin, arcs, target in sorted(zip(margins.tolist(), _token_arcs(wide), _targets(wide), strict=True)):
        choices.setdefault(frozenset(arcs), {}).setdefault(tuple(target), margin)
    steps = zip(results.derivations.units, _token_arcs(results), _targets(results), _costs(results), strict=True)
    for unit, arcs, target, cost in steps:
        if arcs:
            positions = [position_of[arc] for arc in arcs]
            rivals = choices.get(frozenset(arcs), {}).items()
            others = [Choice(list(words), margin) for words, margin in rivals if list(words) != target]
            source = [tokens[position] for position in sorted(positions)]
            yield Piece(positions, source, target, unit != COPY, float(cost), others[:OTHER_CHOICES])
