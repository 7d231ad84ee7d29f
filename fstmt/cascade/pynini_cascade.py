"""What the decoder composes on the fly, as pynini machines with the model's weights multiplied in.

input ∘ units ∘ machines that read tuples ∘ spell-out ∘ machines that read words
"""

from typing import Any

import numpy as np

from fstmt.cascade.faithful_units import find_faithful_units
from fstmt.cascade.model import Model
from fstmt.cascade.search import get_search_weights, list_scorers
from fstmt.cascade.source import Source
from fstmt.core.arrays import Array, Ints, Longs
from fstmt.core.hash_table import VACANT
from fstmt.core.ragged import Ragged, concatenate_ranges
from fstmt.core.vocab import EPSILON, FIRST_WORD, UNKNOWN
from fstmt.fst.transducers import only_final, rewrites, singles, transducer
from fstmt.models.units import COPY, SKIP, UNIT_WEIGHTS, Units
from fstmt.models.word_choice import CHOICE_BITS, CHOICES
from fstmt.search.network import Scorer


def list_source_phrases(units: Units) -> Ragged:
    """Each unit's source words, read off the trie from the last to the first. COPY and SKIP have none."""
    edges, first_unit = units.phrases.edges, units.first_unit
    node = np.append(np.full(first_unit[0], len(edges)), np.repeat(np.arange(len(edges) + 1), np.diff(first_unit)))
    keys, columns = np.append(edges, VACANT), [np.zeros(len(node), np.int64)]
    for _ in range(units.phrases.sum_paths(np.ones_like(edges)).max()):
        inside = keys[node] != VACANT
        columns.append(np.where(inside, keys[node] & 0xFFFFFFFF, EPSILON))
        node = np.where(inside, keys[node] >> 32, node)
    words = np.column_stack(columns[::-1])
    return Ragged.from_lengths((words != EPSILON).sum(axis=1), words[words != EPSILON])


class PyniniCascade:
    """Builds the machines for a model and one batch of input.

    The units read *senses*: a source word with its outcome in the choice model, whose cost the input bears. Labels
    after the model's own stand for the literals of `source`: each is a sense, a unit and a tuple. With
    `only_for_source`, the units with words that `source` lacks are left out.
    """

    def __init__(self, model: Model, source: Source, only_for_source: bool = False) -> None:
        self.model, self.source, self._input = model, source, source.to_input(model)
        self.scorers, self.weights = list_scorers(model, source.new_words), get_search_weights(model)
        self._faithfulness = model.derive(find_faithful_units)

        numbers: dict[tuple[int, ...], int] = {}
        self._literal_numbers = [numbers.setdefault(tuple(row), len(numbers)) for row in source.literals.to_lists()]
        self.literals = Ragged.from_rows(list(numbers))  # the target words of each distinct literal

        phrases = list_source_phrases(model.units)
        is_used = phrases.lengths > 0
        is_used[self._faithfulness.banned] = np.isfinite(self._faithfulness.cost)
        if only_for_source:
            is_used[phrases.owners()[~np.isin(phrases.values, source.graph.label)]] = False
        units, phrases = np.flatnonzero(is_used), phrases.take(is_used)
        self.senses, self._unit_senses = _number_senses(model, units, phrases)

        # The units here are those with a source phrase, one for <unk>, and one for each literal.
        self.unit_ids = np.append(units, np.full(1 + self.literals.size, COPY))  # the model's number for each
        copies = np.append(UNKNOWN, model.tuples.size + np.arange(self.literals.size))
        self.unit_tuples = Ragged.concatenate([model.units.tuples.take(units), singles(copies)])

    def number_units(self, units: Ints, labels: Ints) -> Longs:
        """The number here, from 1, of each of the model's units, given the label that it ends on. SKIP has none: 0."""
        learned = len(self.unit_ids) - 1 - self.literals.size
        literals = learned + 1 + np.array([*self._literal_numbers, 0])[np.where(units == COPY, -1 - labels, -1)]
        places = np.where(units == COPY, literals, np.searchsorted(self.unit_ids[:learned], units))
        return np.where(units == SKIP, EPSILON, places + 1)

    def build_units(self, writes: Ragged | None = None) -> Any:
        """From senses to each unit's tuples, or to its row of `writes`."""
        copies = np.append(UNKNOWN, FIRST_WORD + len(self.senses) + np.arange(self.literals.size))
        costs = np.einsum("uf,f->u", self.model.units.features[self.unit_ids], self.model.weights_of(UNIT_WEIGHTS))
        costs[np.isin(self.unit_ids, self._faithfulness.banned)] += self._faithfulness.cost
        return rewrites(Ragged.concatenate([self._unit_senses, singles(copies)]), writes or self.unit_tuples, costs)

    def build_spell_out(self) -> Any:
        """From tuples to target words."""
        target, used = self.model.tuples.target, np.unique(self.unit_tuples.values)
        reserved = Ragged.from_rows([[UNKNOWN] * (label == UNKNOWN) for label in range(FIRST_WORD)])
        words = Ragged.concatenate([reserved, target.slice(FIRST_WORD, target.size), self.literals])
        return rewrites(singles(used), words.take(used))

    def get_labels(self, scorer: Scorer) -> Ints:
        """The scorer's label for each tuple or word here. Those that it has none for are read as unknown."""
        words = len(self.model.target_vocab) + len(self.source.new_words)
        size = words if scorer.reads == "words" else self.model.tuples.size + self.literals.size
        return np.pad(scorer.labels, (0, size - len(scorer.labels)), constant_values=scorer.labels[UNKNOWN])

    def build_input(self, lattice: int, reads: Array) -> Any:
        """One lattice of the source, reordered, from `reads[arc]` to senses."""
        arcs = self._input
        graph, arc = arcs.graph.take(np.array([lattice]))
        word = graph.label.astype(np.int64)
        first, last = (np.searchsorted(self.senses, (word + step) * CHOICES) for step in (0, 1))
        literal = np.array([*self._literal_numbers, 0])[np.where(word < 0, -1 - word, -1)]
        first = np.where(word > 0, first, np.where(word < 0, len(self.senses) + literal, EPSILON - FIRST_WORD))
        last = np.where(word > 0, last, first + 1)
        sense, parent = concatenate_ranges(first, last), np.repeat(np.arange(len(word)), last - first)
        cost, is_word = arcs.costs[arc[parent]], word[parent] > 0
        choices = arcs.choice_costs[arcs.choice_row[arc[parent[is_word]]], self.senses[sense[is_word]] % CHOICES]
        cost[is_word] += self.weights["choice"] * choices
        states = only_final(graph.states, graph.states - 1), graph.sources()[parent], graph.next_state[parent]
        return transducer(*states, reads[arc[parent]], FIRST_WORD + sense, cost)


def _number_senses(model: Model, units: Longs, phrases: Ragged) -> tuple[Longs, Ragged]:
    """The senses of the labels from FIRST_WORD on, as word * CHOICES + outcome; and the units' phrases as labels."""
    keys = phrases.values.astype(np.int64) * CHOICES
    if any("choice" in component.features for component in model.components):  # otherwise each word has one sense
        after = phrases.offsets[1:][phrases.owners()] - 1 - np.arange(len(phrases.values))
        keys += model.units.choices[units][phrases.owners()] >> (CHOICE_BITS * after) & (CHOICES - 1)
    senses, numbers = np.unique(keys, return_inverse=True)
    return senses, Ragged.from_lengths(phrases.lengths, FIRST_WORD + numbers)
