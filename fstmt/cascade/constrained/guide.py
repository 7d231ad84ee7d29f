"""Searching the translation options that the constraints have left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fstmt.cascade.batch import NO_ARC, Batch
from fstmt.cascade.constrained.composition import Composition
from fstmt.cascade.constrained.lattices import ESTIMATE, PROGRESS, OptionLattices
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.contracts import TargetStage
from fstmt.cascade.model import Model
from fstmt.cascade.search import Search, build_network, get_search_settings, list_composed_stages, load_network
from fstmt.cascade.source import Source
from fstmt.core.arrays import Array, Bools, Floats, Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets
from fstmt.fst.build import spell_phrases, trim
from fstmt.fst.graph import Graph
from fstmt.fst.levels import compute_levels
from fstmt.fst.paths import forward_costs
from fstmt.search.decoder import SearchSettings, decode
from fstmt.search.network import Input
from fstmt.search.translation_options import TranslationOptions, list_options, make_option_input, trace_options

_LIST_BEAM = 40.0


@dataclass(frozen=True)
class Guide:
    """For each sentence of a batch, a lattice of options in which every path meets the constraints."""

    model: Model
    source: Source
    input: Input
    options: TranslationOptions
    lattices: OptionLattices  # as the constraints left them
    graph: Graph  # the same paths, with one option on each arc. A rejected line's sentences are empty
    moves: Ints  # for each of its arcs, the move of `lattices` that begins there, or else 0
    rejections: dict[int, str]  # for each line that was, the constraint that it cannot meet

    @staticmethod
    def build(
        model: Model, batch: Batch, first_sentence: Longs, constraints: Sequence[Constraints], beam: float
    ) -> "Guide":
        """Line i has the inputs `first_sentence[i]:first_sentence[i + 1]`. The constraints are all of one kind."""
        source = Source.from_batch(model, batch)
        given = source.to_input(model)
        options = list_options(model.derive(build_network), given)
        is_locked = np.append(batch.find_locked_arcs()[options.matches["arc"]], False)[options.match]
        lines = np.repeat(np.arange(len(constraints)), np.diff(first_sentence))
        lattices = OptionLattices.of(options, is_locked, source.new_words, lines)
        composition = Composition(model, lattices, constraints, batch.lines, first_sentence, beam)
        composition.run()
        lattices = composition.lattices
        graph, moves = _list_steps(lattices)
        graph = _add_empty_lattices(graph, composition.number_sentences(lattices), len(batch.lines))
        return Guide(model, source, given, options, lattices, graph, moves, composition.rejections)

    @staticmethod
    def choose_beam(model: Model, batch: Batch, nbest: int) -> float:
        """How widely to keep options for a search with the model's own settings."""
        return max(get_search_settings(model, batch).beam, _LIST_BEAM * (nbest > 1))

    def keep_sentences(self, sentences: Sequence[int] | Array, arcs: Bools | None = None) -> "Guide":
        """The guide in which all other sentences are empty. With `arcs`, only the paths along those stay."""
        places = np.sort(sentences)
        graph, origin = self.graph.take(places)
        if arcs is not None:
            graph, kept = trim(graph, arcs[origin])
            origin = origin[kept]
        return replace(self, graph=_add_empty_lattices(graph, places, self.graph.size), moves=self.moves[origin])

    def compute_costs(self) -> Floats:
        """The estimated cost of each arc."""
        return replace(self.lattices, graph=self.graph).costs()

    def list_exact_options(self) -> Input:
        """The lattices as the decoder takes them, but with each unit's own cost on its arc."""
        network = self.model.derive(build_network)
        given = make_option_input(network, self.input, self.options, self.graph, self.compute_costs(), self.input.level)
        return given._replace(costs=given.costs + network.unit_costs[given.units, 0])

    def search(self, width: float, settings: SearchSettings) -> Search:
        """Beam search. It keeps the paths that cost at most `width` more than the best."""
        steps, (network, _scorers) = self.graph, load_network(self.model, self.source.new_words)
        level = _separate_stages(steps) if PROGRESS in self.lattices.weights else compute_levels(steps)
        if level.min(initial=0) < 0:  # a state that no option reaches has no level
            raise FstmtError("the model has no translation of finite cost for one of these words")
        given = make_option_input(network, self.input, self.options, steps, self.compute_costs(), level)
        stages = list_composed_stages(self.model)
        # Target stages leave an arc for each word, and those take their share of the expansions.
        found = decode(network, given, replace(settings, expansions=settings.expansions * (1 + bool(stages))), width)
        arcs = found.inputs.values
        derivations = trace_options(network, self.input, self.options, found, steps.label[arcs])
        if not stages:
            return Search(self.model, self.source, derivations)
        return _SearchThroughStages(self.model, self.source, derivations, self, arcs)


@dataclass(frozen=True)
class _SearchThroughStages(Search):
    """A search whose steps have been through the first target stages already, and have their words and features."""

    guide: Guide
    arcs: Ints  # for each step, its arc in the guide's graph

    def get_weights(self) -> dict[str, float]:
        weights = self.guide.lattices.weights
        return super().get_weights() | {name: weights[name] for name in weights if name not in (ESTIMATE, PROGRESS)}

    def compute_features(self) -> Floats:
        is_stage = [name not in (ESTIMATE, PROGRESS) for name in self.guide.lattices.weights]
        return np.hstack([super().compute_features(), self.guide.graph.features[self.arcs][:, is_stage]])

    def get_output_words(self) -> tuple[Ragged, Sequence[str], Longs]:
        steps, move_of, moves, own = (
            self.guide.graph,
            self.guide.moves,
            self.guide.lattices.moves,
            self.guide.options.words,
        )
        # Steps that take the same option have the same links, so any of them will do for a word.
        taken, word_of = steps.label[self.arcs], np.full(len(own.values) + 1, NO_ARC)
        word_of[concatenate_ranges(own.offsets[taken], own.offsets[taken + 1])] = np.arange(own.lengths[taken].sum())
        words = moves.words.take(move_of[self.arcs])
        return words, self.guide.lattices.new_words, word_of[moves.first_word[move_of[self.arcs]][words.owners()]]

    def list_target_stages(self) -> list[TargetStage]:
        return super().list_target_stages()[len(list_composed_stages(self.model)) :]


def _list_steps(lattices: OptionLattices) -> tuple[Graph, Ints]:
    """The lattices with one option on each arc, and the move that begins on each."""
    graph, taken = lattices.graph, lattices.moves.options
    if taken.lengths.max(initial=0) > 1:
        steps, parent, place = spell_phrases(graph, taken)
        return steps, np.where(place == 0, graph.label[parent], np.int32(0))
    option = np.where(taken.lengths, np.append(taken.values, np.int32(0))[taken.offsets[:-1]], np.int32(0))
    return graph._replace(label=option[graph.label]), graph.label


def _add_empty_lattices(graph: Graph, places: Array, size: int) -> Graph:
    """A graph of `size` lattices, with these at their `places` and empty ones elsewhere."""
    if graph.size == size:
        return graph
    states = np.ones(size, np.int64)
    states[places] = np.diff(graph.first_state)
    first_state = lengths_to_offsets(states)
    new_state = concatenate_ranges(first_state[places], first_state[places + 1])
    fan_out = np.zeros(first_state[-1], np.int64)
    fan_out[new_state] = np.diff(graph.first_arc)
    next_state = new_state.astype(np.int32)[graph.next_state]
    return Graph(first_state, lengths_to_offsets(fan_out), next_state, graph.label, graph.features)


def _separate_stages(graph: Graph) -> Ints:
    """Levels for the search, in which states with more required phrases behind them have a beam of their own."""
    level, stage = compute_levels(graph), forward_costs(graph, graph.features[:, -1]).astype(np.int64)
    owner = np.repeat(np.arange(graph.size), np.diff(graph.first_state))
    rank = np.unique(owner << 40 | level.astype(np.int64) << 8 | stage, return_inverse=True)[1]
    return (rank - rank[graph.first_state[:-1]][owner]).astype(np.int32)
