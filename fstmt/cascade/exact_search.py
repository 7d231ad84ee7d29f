"""Search with no beam: pynini composes the whole cascade for a sentence, and finds its shortest path."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np

from fstmt.cascade.batch import CHOICE_COSTS
from fstmt.cascade.links import sort_by_position
from fstmt.cascade.model import Model
from fstmt.cascade.pynini_cascade import PyniniCascade
from fstmt.cascade.search import Search, check_composable, list_scorers
from fstmt.cascade.source import Source
from fstmt.core.arrays import Array, Floats, Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, UNKNOWN
from fstmt.fst.graph import Graph
from fstmt.fst.openfst import import_pynini
from fstmt.fst.paths import best_paths
from fstmt.fst.reachable_expansion import expand_reachable
from fstmt.fst.transducers import only_final, output_side, rewrites, singles, transducer
from fstmt.models.units import COPY, SKIP
from fstmt.models.word_choice import CHOICE_BITS, CHOICES
from fstmt.ngram.score import score_words
from fstmt.search.decoder import Derivations
from fstmt.search.network import Input, Scorer

MAX_STATES = 2_000_000


class BudgetError(FstmtError):
    """A composition would have more states than were allowed."""


class Step(NamedTuple):
    """One unit of a path."""

    unit: int
    arcs: list[int]  # of the source's graph


class ExactPath(NamedTuple):
    """A whole translation."""

    steps: list[Step]
    cost: float


class Segmentations(NamedTuple):
    """Every way to cover one lattice with units. Input label i of `fst` stands for `arc[i - 1]` and `unit[i - 1]`."""

    fst: Any  # writes tuples
    arc: Array  # the source's arc that is read, or -1
    unit: Array  # the unit that ends here, or -1


class ExactSearch:
    """Shortest paths through the whole composition, for the lattices of one source batch."""

    def __init__(self, model: Model, source: Source, max_states: int = MAX_STATES) -> None:
        self.pynini, self.model, self.source, self.max_states = import_pynini(), model, source, max_states
        self.cascade = PyniniCascade(model, source, only_for_source=True)
        numbers = singles(np.arange(1, len(self.cascade.unit_ids) + 1))
        self._select, self._expand = self.cascade.build_units(numbers), rewrites(numbers, self.cascade.unit_tuples)
        self.spell_out = self.cascade.build_spell_out()

    def segment(self, lattice: int) -> Segmentations:
        """Compose one of the source's lattices with the units."""
        arcs = self.cascade.build_input(lattice, np.arange(1, len(self.source.graph.label) + 1))
        matched = self.pynini.compose(arcs, self._select)
        units, reads = output_side(matched), output_side(matched.invert()).label
        # Numbering the arcs keeps both of their labels within reach once the units have become words.
        numbers = np.arange(1, len(reads) + 1)
        numbered = transducer(units.final_cost, units.source, units.next_state, numbers, units.label, units.cost)
        unit = np.append(-1, self.cascade.unit_ids)[units.label]
        return Segmentations(self.pynini.compose(numbered, self._expand), reads - 1, unit)

    def segment_options(self, options: Input, lattice: int) -> Segmentations:
        """The same for a lattice whose arcs have their units already, and bear those units' costs."""
        graph, arcs = options.graph.take(np.array([lattice]))
        numbers, units = np.arange(1, len(arcs) + 1), self.cascade.number_units(options.units[arcs], graph.label)
        states = only_final(graph.states, graph.states - 1), graph.sources(), graph.next_state
        numbered = transducer(*states, numbers, units, options.costs[arcs])
        return Segmentations(self.pynini.compose(numbered, self._expand), arcs, options.units[arcs])

    def find_best(self, options: Segmentations) -> ExactPath | None:
        """The cheapest of the options, unless the machines reject them all."""
        scored = self._compose_machines(options.fst, "tuples")
        fst = self._compose_machines(self.pynini.compose(scored, self.spell_out), "words")
        if fst.start() < 0:
            return None
        path, steps, arcs = self.pynini.shortestpath(fst).paths(), [], []
        for number in filter(None, path.ilabels()):
            arcs += [int(options.arc[number - 1])] * bool(options.arc[number - 1] >= 0)
            if options.unit[number - 1] >= 0:
                steps.append(Step(int(options.unit[number - 1]), arcs))
                arcs = []
        return ExactPath(steps + [Step(SKIP, arcs)] * bool(arcs), float(path.weight()))

    def _compose_machines(self, fst: Any, reads: str) -> Any:
        for scorer in self.cascade.scorers:
            if scorer.reads == reads and fst.start() >= 0:
                name, labels = scorer.name, self.cascade.get_labels(scorer)
                weight = self.cascade.weights[name]
                if (machine := expand_reachable(fst, scorer.fst, labels, weight, self.max_states)) is None:
                    raise BudgetError(f"exact search needs more than {self.max_states:,} states to compose {name}")
                fst = self.pynini.compose(fst, machine)
        return fst


def search_exactly(model: Model, source: Source, max_states: int = MAX_STATES) -> Search:
    """The best path of each lattice, in the decoder's form. A BudgetError quotes the input that is too large."""
    check_composable(model, "exact search")
    search, paths = ExactSearch(model, source, max_states), []
    for index in range(source.graph.size):
        with naming_input(source, index):
            paths.append(search.find_best(search.segment(index)))
    return convert_paths(model, source, paths)


@contextmanager
def naming_input(source: Source, index: int) -> Iterator[None]:
    """Add to a BudgetError which input it is about, and what to do."""
    try:
        yield
    except BudgetError as error:
        arcs = best_paths(source.graph, source.batch.lattices.costs()).arcs.row(index)
        words = source.batch.get_words(sort_by_position(source.batch, arcs))
        name = source.batch.lattices.names[index] or f"'{' '.join(words[:12])}{' ...' * (len(words) > 12)}'"
        raise BudgetError(f"{name}: {error}; raise --max-states, or widen --beam instead") from None


def convert_paths(model: Model, source: Source, paths: Iterable[ExactPath | None]) -> Search:
    """A path, or None, for each lattice as the decoder would have returned it, with its features."""
    found = list(paths)
    lengths = [len(path.steps) if path else 0 for path in found]
    steps = [each for path in found if path for each in path.steps]
    units = np.array([each.unit for each in steps], np.int32)
    words = Ragged.from_rows([_get_target_words(model, source, each).tolist() for each in steps])
    graph = Graph.from_sentences(Ragged.from_lengths(lengths, np.arange(len(steps))))
    read = {"words": words, "tuples": model.units.tuples.take(units)}
    scorers = list_scorers(model, source.new_words)
    columns = [_compute_machine_costs(each, read[each.reads], graph.arc_offsets) for each in scorers]
    choice_costs = [_compute_choice_cost(model, source, each) for each in steps]
    features = np.column_stack([choice_costs, *columns]).astype(np.float32)
    inputs, accepted = Ragged.from_rows([each.arcs for each in steps]), np.array([path is not None for path in found])
    return Search(model, source, Derivations(graph._replace(features=features), units, words, inputs, accepted))


def _get_target_words(model: Model, source: Source, used: Step) -> Ints:
    if used.unit == COPY:
        return source.literals.row(-1 - source.graph.label[used.arcs[-1]])
    return model.units.words.row(used.unit)


def _compute_choice_cost(model: Model, source: Source, used: Step) -> float:
    """What the word-choice model charges for a step's source words."""
    if CHOICE_COSTS not in source.batch.attributes:
        return 0.0
    costs, rows = source.batch.attributes[CHOICE_COSTS]
    arcs = [arc for arc in reversed(used.arcs) if source.graph.label[arc] > EPSILON]
    choices = model.units.choices[used.unit] >> CHOICE_BITS * np.arange(len(arcs)) & (CHOICES - 1)
    return float(costs[rows[arcs], choices].sum())


def _compute_machine_costs(scorer: Scorer, symbols: Ragged, first_step: Longs) -> Floats:
    """What the scorer charges for each step. A path's last step pays for its end."""
    labels = scorer.labels[np.where(symbols.values < len(scorer.labels), symbols.values, UNKNOWN)]
    sentences = Ragged(symbols.offsets[first_step], labels)
    costs = score_words(scorer.fst, sentences, scorer.fst.start, add_end=True)
    last_step = np.where(np.diff(first_step) > 0, first_step[1:] - 1, symbols.size)
    payer = np.insert(symbols.owners(), sentences.offsets[1:], last_step)
    return np.bincount(payer, costs, symbols.size + 1)[:-1].astype(np.float32)
