"""Search with no beam: pynini composes the whole cascade for a sentence, and finds its shortest path."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs, Records
from fstmt.core.errors import FstmtError
from fstmt.core.hash_table import add_key, intern_keys, new_table, pair_key
from fstmt.core.jit import kernel
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.vocab import END, EPSILON, UNKNOWN
from fstmt.fst.graph import Graph
from fstmt.fst.machine import follow_label
from fstmt.fst.openfst import import_pynini
from fstmt.models.units import COPY, SKIP
from fstmt.models.word_choice import CHOICE_BITS, CHOICES
from fstmt.ngram.score import score_words
from fstmt.search.decoder import Derivations
from fstmt.search.network import Scorer
from fstmt.system.custom.constrained import is_constrained
from fstmt.system.export.cascade import Cascade, weighted
from fstmt.system.export.transducers import acceptor, output_side, rewrites, singles, transducer
from fstmt.system.model import Model
from fstmt.system.results import Results
from fstmt.system.source import Source

MAX_STATES = 2_000_000
_MOVE = np.dtype([("state", "i4"), ("symbol", "i4"), ("next_state", "i4"), ("cost", "f4")])


class BudgetError(FstmtError):
    """A composition would have more states than were allowed."""


class Step(NamedTuple):
    unit: int
    arcs: list[int]  # of the source's graph


class ExactPath(NamedTuple):
    steps: list[Step]
    cost: float


class Options(NamedTuple):
    """Every way to cover one lattice with units. The labels that `fst` reads, less one, index the two arrays."""

    fst: Any  # writes tuples
    arc: Array  # the source's arc that is read, or -1
    unit: Array  # the unit that ends here, or -1


class ExactSearch:
    def __init__(self, model: Model, source: Source, max_states: int = MAX_STATES) -> None:
        self.pynini, self.model, self.source, self.max_states = import_pynini(), model, source, max_states
        self.cascade = Cascade(model, source, only_for_source=True)
        numbers = singles(np.arange(1, len(self.cascade.unit_ids) + 1))
        self._select, self._expand = self.cascade.units(numbers), rewrites(numbers, self.cascade.unit_tuples)

    @cached_property
    def spell_out(self) -> Any:
        return self.cascade.spell_out()

    def options(self, lattice: int) -> Options:
        arcs = self.cascade.input(lattice, np.arange(1, len(self.source.graph.label) + 1))
        matched = self.pynini.compose(arcs, self._select)
        units, reads = output_side(matched), output_side(matched.invert()).label
        # Numbering the arcs keeps both of their labels within reach once the units have become words.
        numbers = np.arange(1, len(reads) + 1)
        numbered = transducer(units.final_cost, units.source, units.next_state, numbers, units.label, units.cost)
        unit = np.append(-1, self.cascade.unit_ids)[units.label]
        return Options(self.pynini.compose(numbered, self._expand), reads - 1, unit)

    def best(self, options: Options) -> ExactPath | None:
        """The cheapest of the options, unless the machines reject them all."""
        fst = self._scored(self.pynini.compose(self._scored(options.fst, "tuples"), self.spell_out), "words")
        if fst.start() < 0:
            return None
        path, steps, arcs = self.pynini.shortestpath(fst).paths(), [], []
        for number in filter(None, path.ilabels()):
            arcs += [int(options.arc[number - 1])] * bool(options.arc[number - 1] >= 0)
            if options.unit[number - 1] >= 0:
                steps.append(Step(int(options.unit[number - 1]), arcs))
                arcs = []
        return ExactPath(steps + [Step(SKIP, arcs)] * bool(arcs), float(path.weight()))

    def _scored(self, fst: Any, reads: str) -> Any:
        for scorer in self.model.scorers:
            if scorer.reads == reads and fst.start() >= 0:
                fst = self.pynini.compose(fst, self._reachable(fst, scorer))
        return fst

    def _reachable(self, fst: Any, scorer: Scorer) -> Any:
        """The scorer without back-off, and with only the arcs that the output of `fst` can take.

        Finding them also counts the states of the composition, which pynini could not be made to give up.
        """
        side, labels = output_side(fst), self.cascade.labels_for(scorer)
        first_arc = lengths_to_offsets(np.bincount(side.source, minlength=len(side.final_cost)))
        arcs = first_arc, np.array(side.next_state), np.array(side.label), side.final_cost < np.inf
        room, pairs, count = 2 * len(side.final_cost) + 1000, 0, -1
        while count < 0 and pairs <= self.max_states:
            queue, moves = np.empty(min(room, self.max_states + 1), np.int64), np.empty(room, _MOVE)
            queue[0] = side.start << 32 | scorer.fst.start
            pairs, count = _explore(arcs, labels, scorer.fst.rows, queue, moves)
            room *= 4
        if pairs > self.max_states:
            raise BudgetError(f"exact search needs more than {self.max_states:,} states to compose {scorer.name}")
        moves = moves[:count][moves["cost"][:count] < np.inf]
        cost, ends = weighted(moves["cost"], self.model.weights[scorer.name]), moves["symbol"] == END
        numbers, firsts = intern_keys(
            np.concatenate([[scorer.fst.start], moves["state"], moves["next_state"]], dtype=np.int64)
        )
        source, next_state = numbers[1:].reshape(2, -1)
        final_cost = np.full(len(firsts), np.inf)
        final_cost[source[ends]] = cost[ends]
        return acceptor(final_cost, source[~ends], next_state[~ends], moves["symbol"][~ends], cost[~ends])


@kernel
def _explore(
    arcs: tuple[Longs, Ints, Ints, Array], labels: Ints, rows: Records, queue: Longs, moves: Records
) -> tuple[int, int]:
    """Visit each pair of a lattice state and a machine state, from `queue[0]`, and list the machine's moves.

    Returns the numbers of pairs and of moves. The second is -1 if either array is too short.
    """
    first_arc, next_state, symbols, is_final = arcs
    visited, made = new_table(len(queue)), new_table(len(moves))
    done, pairs, count = 0, 1, 0
    while done < pairs:
        here, state = queue[done] >> 32, queue[done] & 0xFFFFFFFF
        done += 1
        # A final state has one more arc, which reads END and leads nowhere.
        for arc in range(first_arc[here], first_arc[here + 1] + is_final[here]):
            if pairs == len(queue) or count == len(moves):
                return pairs, -1
            is_end, move = arc == first_arc[here + 1], moves[count]
            move.state, move.symbol, move.next_state, move.cost = state, END if is_end else symbols[arc], state, 0
            if move.symbol != EPSILON:
                move.next_state, move.cost = follow_label(rows, state, END if is_end else labels[move.symbol])
                count += add_key(made, pair_key(state, move.symbol))
            if not is_end and move.cost < np.inf:
                queue[pairs] = pair_key(next_state[arc], move.next_state)
                pairs += add_key(visited, queue[pairs])
    return pairs, count


def exact_results(model: Model, source: Source, max_states: int = MAX_STATES) -> Results:
    """The best path of each lattice, in the decoder's form. A BudgetError quotes the input that is too large."""
    if is_constrained(model):
        raise FstmtError("exact search does not cover target grammars, categories or forbidden terms")
    search, paths = ExactSearch(model, source, max_states), []
    for index, lattice in enumerate(source.tokens):
        try:
            paths.append(search.best(search.options(index)))
        except BudgetError as error:
            words = lattice.best().words
            name = lattice.name or f"'{' '.join(words[:12])}{' ...' * (len(words) > 12)}'"
            raise BudgetError(f"{name}: {error}; raise --max-states, or widen --beam instead") from None
    return results_of(model, source, paths)


def results_of(model: Model, source: Source, paths: Iterable[ExactPath | None]) -> Results:
    found = list(paths)
    lengths = [len(path.steps) if path else 0 for path in found]
    steps = [each for path in found if path for each in path.steps]
    units = np.array([each.unit for each in steps], np.int32)
    words = Ragged.from_rows([_words(model, source, each).tolist() for each in steps])
    graph = Graph.from_sentences(Ragged.from_lengths(lengths, np.arange(len(steps))))
    read = {"words": words, "tuples": model.units.tuples.take(units)}
    columns = [_machine_costs(each, read[each.reads], graph.arc_offsets) for each in model.scorers]
    features = np.column_stack([[_choice_cost(model, source, each) for each in steps], *columns]).astype(np.float32)
    inputs, accepted = Ragged.from_rows([each.arcs for each in steps]), np.array([path is not None for path in found])
    return Results(model, source, Derivations(graph._replace(features=features), units, words, inputs, accepted))


def _words(model: Model, source: Source, used: Step) -> Ints:
    if used.unit == COPY:
        return source.literals.row(-1 - source.graph.label[used.arcs[-1]])
    return model.units.words.row(used.unit)


def _choice_cost(model: Model, source: Source, used: Step) -> float:
    arcs = [arc for arc in reversed(used.arcs) if source.graph.label[arc] > EPSILON]
    choices = model.units.choices[used.unit] >> CHOICE_BITS * np.arange(len(arcs)) & (CHOICES - 1)
    return float(source.choice_costs[source.origin[arcs], choices].sum())


def _machine_costs(scorer: Scorer, symbols: Ragged, first_step: Longs) -> Floats:
    """What the scorer charges for each step. A path's last step pays for its end."""
    labels = scorer.labels[np.where(symbols.values < len(scorer.labels), symbols.values, UNKNOWN)]
    sentences = Ragged(symbols.offsets[first_step], labels)
    costs = score_words(scorer.fst, sentences, scorer.fst.start, add_end=True)
    last_step = np.where(np.diff(first_step) > 0, first_step[1:] - 1, symbols.size)
    payer = np.insert(symbols.owners(), sentences.offsets[1:], last_step)
    return np.bincount(payer, costs, symbols.size + 1)[:-1].astype(np.float32)
