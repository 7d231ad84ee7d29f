"""Searching under forbidden terms and target grammars. Sentences that find no way through are searched more widely."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, UNKNOWN, Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.levels import compute_levels
from fstmt.search.decoder import Derivations, SearchSettings, decode
from fstmt.search.network import Scorer, build_machine_table
from fstmt.system.custom.cascade import grammars_at
from fstmt.system.model import Model
from fstmt.system.results import Results
from fstmt.system.source import Source

_WIDER = ((10.0, 200), (40.0, 2000))  # beams and expansions
_MAX_EDGES = 300_000  # in a wider search of one sentence
_OMISSION_COST = 30.0
_FORBIDDEN = "every translation found has a forbidden term, so it is left blank"
_OMITTED = "a word is left out, as each of its translations is forbidden"


@dataclass(frozen=True)
class ConstrainedResults(Results):
    """The derivations are those that the target grammars read; `rewritten` is what they wrote."""

    rewritten: LatticeBatch | None
    problems: dict[int, str]  # by the input's place in the batch

    def sentences(self) -> list[list[str]]:
        return super().sentences() if self.rewritten is None else [best.words for best in self.rewritten.best()]

    def traced_lattices(self) -> tuple[LatticeBatch, Longs, Longs]:
        if self.rewritten is None:
            return super().traced_lattices()
        untraced = np.full(len(self.rewritten.graph.label), -1)
        return self.rewritten, untraced, untraced


class _Attempt(NamedTuple):
    inputs: Longs  # places in the batch
    derivations: Derivations
    rewritten: LatticeBatch | None
    problems: dict[int, str]


def target_features(model: Model) -> list[str]:
    """The features that output lattices have after those of the search."""
    return [name for grammar in grammars_at(model, "target") for name in grammar.weights]


def is_constrained(model: Model) -> bool:
    return bool(model.terms and model.terms.forbidden) or any(g.place == "target" or g.category for g in model.grammars)


def refuse_target_grammars(model: Model, what: str) -> None:
    for grammar in grammars_at(model, "target"):
        raise FstmtError(f"{what} cannot be traced through the target grammar {grammar.name}")


def problems_in(results: Results) -> dict[int, str]:
    return results.problems if isinstance(results, ConstrainedResults) else {}


def constrained_search(
    model: Model, source: Source, lattice_beam: float = 0.0, settings: SearchSettings | None = None
) -> Results:
    """Like `Results.of`, which is all that it does for a model without constraints."""
    if not is_constrained(model):
        return Results.of(model, source, lattice_beam, settings)
    searcher, settings = _Searcher(model, source, lattice_beam), settings or model.search
    # Grammars without costs cannot improve on the best path, so long as they accept it.
    weighted = any(not grammar.hard or grammar.machine.arcs.cost.any() for grammar in searcher.grammars)
    width = max(lattice_beam, settings.beam * weighted)
    attempts = [searcher.attempt(np.arange(source.graph.size), settings, width)]
    if attempts[0].problems and searcher.grammars and width < settings.beam:
        attempts.append(searcher.attempt(np.array(list(attempts[0].problems)), settings, settings.beam))
    elif attempts[0].problems and not searcher.grammars:
        wider = replace(settings, beam=2 * settings.beam, expansions=2 * settings.expansions)
        attempts.append(searcher.attempt(np.array(list(attempts[0].problems)), wider, width))
    problems = dict(attempts[-1].problems)
    for index in list(problems):
        for retry, omits in searcher.retries(index, settings):
            if not retry.problems:
                attempts.append(retry)
                problems[index] = _OMITTED * omits
                break
    derivations, rewritten = _latest(attempts)
    return ConstrainedResults(model, source, derivations, rewritten, {i: text for i, text in problems.items() if text})


class _Searcher:
    def __init__(self, model: Model, source: Source, lattice_beam: float) -> None:
        self.model, self.source, self.lattice_beam = model, source, lattice_beam
        self.grammars, self.given = grammars_at(model, "target"), source.under(model)
        self.scorers, weights = _scorers(model, source.new_words), dict(model.weights, **{"": 1.0})
        self.network = model.network._replace(machines=build_machine_table(self.scorers, weights))

    def attempt(self, inputs: Longs, settings: SearchSettings, width: float, omitting: bool = False) -> _Attempt:
        graph, arcs = self.given.graph.take(inputs)
        costs = self.given.costs[arcs]
        if omitting:
            graph, origin, surcharge = _with_omissions(graph)
            arcs, costs = arcs[origin], costs[origin] + surcharge
        given = self.given._replace(
            graph=graph, costs=costs, level=compute_levels(graph), choice_row=self.given.choice_row[arcs]
        )
        found = decode(self.network, given, settings, width)
        features = np.ascontiguousarray(found.graph.features[:, : 1 + len(self.model.scorers)])
        found = found._replace(
            graph=found.graph._replace(features=features), inputs=found.inputs.mapped(arcs.astype(np.int32))
        )
        problems = dict.fromkeys(inputs[~found.found].tolist(), _FORBIDDEN)
        if not self.grammars:
            return _Attempt(inputs, found, None, problems)
        lattices = Results(self.model, self.source, found).lattices()
        for grammar in self.grammars:
            lattices, rejected = grammar.rewrite(lattices, self.model.weights)
            problem = f"grammar {grammar.name} rejects every translation found, so it is left blank"
            problems |= dict.fromkeys(inputs[rejected].tolist(), problem)
        if 0 < self.lattice_beam < width:
            lattices = lattices.pruned(self.lattice_beam)
        return _Attempt(inputs, found, lattices, problems)

    def retries(self, index: int, settings: SearchSettings) -> Iterator[tuple[_Attempt, bool]]:
        """Ever wider searches of one input, and whether each may leave words out."""
        length = int(self.given.level[self.given.graph.first_state[index + 1] - 1])
        for beam, expansions in _WIDER:
            expansions = max(settings.expansions, min(expansions, _MAX_EDGES // (length + 1)))
            wider = replace(settings, beam=max(settings.beam, beam), expansions=expansions)
            width = wider.beam if self.grammars else self.lattice_beam
            yield (last := self.attempt(np.array([index]), wider, width)), False
        if not last.derivations.found.all():
            yield self.attempt(np.array([index]), replace(wider, beam=4 * _OMISSION_COST), width, True), True


def _scorers(model: Model, new_words: Sequence[str]) -> list[Scorer]:
    """The model's scorers with labels for a batch's new words, and last the one that bars forbidden terms."""
    stand_ins = np.full(len(new_words), UNKNOWN)
    for grammar in model.grammars:
        if grammar.category and grammar.stand_in and new_words:
            stand_ins[grammar.match_category(new_words)] = grammar.stand_in
    scorers = [
        replace(scorer, labels=np.append(scorer.labels, scorer.labels[stand_ins]))
        if scorer.reads == "words"
        else scorer
        for scorer in model.scorers
    ]
    if (terms := model.terms) and terms.forbidden:
        scorers.append(Scorer("", "words", terms.censor, np.append(terms.known_labels, terms.labels(new_words))))
    return scorers


def _with_omissions(graph: Graph) -> tuple[Graph, Longs, Array]:
    """An epsilon beside each arc; each arc's origin; and what it costs besides. A literal is the last to go."""
    twice = np.tile(np.arange(len(graph.label)), 2)
    label = np.append(graph.label, np.full_like(graph.label, EPSILON))
    surcharge = np.append(np.zeros(len(graph.label)), _OMISSION_COST * (1 + (graph.label < 0))).astype(np.float32)
    wider, order = Graph.from_arcs(
        graph.first_state, graph.sources()[twice], graph.next_state[twice], label, graph.features[twice]
    )
    return wider, twice[order], surcharge[order]


def _latest(attempts: list[_Attempt]) -> tuple[Derivations, LatticeBatch | None]:
    """The result of the last attempt at each input."""
    if len(attempts) == 1:
        return attempts[0].derivations, attempts[0].rewritten
    inputs = np.concatenate([attempt.inputs for attempt in attempts])
    picked = len(inputs) - 1 - np.unique(inputs[::-1], return_index=True)[1]
    graphs, units, words, arcs, found = zip(*(attempt.derivations for attempt in attempts), strict=True)
    graph, origin = Graph.concatenate(graphs).take(picked)
    reached: Bools = np.concatenate(found)[picked]
    derivations = Derivations(
        graph._replace(label=np.arange(len(origin), dtype=np.int32)),
        np.concatenate(units)[origin],
        Ragged.concatenate(words).take(origin),
        Ragged.concatenate(arcs).take(origin),
        reached,
    )
    batches = [attempt.rewritten for attempt in attempts if attempt.rewritten is not None]
    if not batches:
        return derivations, None
    vocab = Vocab(word for batch in batches for word in batch.vocab.words)
    relabelled = [batch.graph._replace(label=batch.vocab.ids_in(vocab)[batch.graph.label]) for batch in batches]
    return derivations, replace(batches[0], graph=Graph.concatenate(relabelled).take(picked)[0], vocab=vocab)
