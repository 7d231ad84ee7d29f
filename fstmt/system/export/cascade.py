"""What the decoder composes on the fly, as pynini machines with the model's weights multiplied in.

input ∘ units ∘ machines that read tuples ∘ spell-out ∘ machines that read words
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs
from fstmt.core.hash_table import VACANT
from fstmt.core.ragged import Ragged, concatenate_ranges
from fstmt.core.vocab import EPSILON, FIRST_WORD, UNKNOWN
from fstmt.fst.machine import Fst
from fstmt.models.units import COPY, UNIT_WEIGHTS, Units
from fstmt.models.word_choice import CHOICE_BITS, CHOICES
from fstmt.search.network import Input, Scorer
from fstmt.system.export.transducers import only_final, rewrites, singles, transducer
from fstmt.system.model import Model
from fstmt.system.source import Source


def source_phrases(units: Units) -> Ragged:
    """Each unit's source words, read off the trie from the last to the first. COPY and SKIP have none."""
    edges, first_unit = units.phrases.edges, units.first_unit
    node = np.append(np.full(first_unit[0], len(edges)), np.repeat(np.arange(len(edges) + 1), np.diff(first_unit)))
    keys, columns = np.append(edges, VACANT), [np.zeros(len(node), np.int64)]
    while (inside := node != len(edges)).any():
        columns.append(np.where(inside, keys[node] & 0xFFFFFFFF, EPSILON))
        node = np.where(inside, keys[node] >> 32, node)
    words = np.column_stack(columns[::-1])
    return Ragged.from_lengths((words != EPSILON).sum(axis=1), words[words != EPSILON])


@dataclass(frozen=True)
class Cascade:
    """The units read *senses*: a source word with its outcome in the choice model, whose cost the input bears.

    Labels after the model's own stand for the literals of `source`: each is a sense, a unit and a tuple.
    """

    model: Model
    source: Source | None = None
    only_for_source: bool = False  # leave out the units with words that `source` lacks

    @cached_property
    def _literals(self) -> tuple[Ragged, Ints]:
        """The distinct literals, and which of these each of the source's is."""
        numbers: dict[tuple[int, ...], int] = {}
        rows = self.source.literals.to_lists() if self.source else []
        which = [numbers.setdefault(tuple(row), len(numbers)) for row in rows]
        return Ragged.from_rows(list(numbers)), np.array(which, np.int32)

    @property
    def literals(self) -> Ragged:
        return self._literals[0]

    @cached_property
    def _phrases(self) -> tuple[Longs, Ragged]:
        phrases = source_phrases(self.model.units)
        wanted = phrases.lengths > 0
        if self.only_for_source and self.source:
            wanted[phrases.owners()[~np.isin(phrases.values, self.source.graph.label)]] = False
        return np.flatnonzero(wanted), phrases.take(wanted)

    @cached_property
    def _senses(self) -> tuple[Longs, Longs]:
        units, phrases = self._phrases
        after = phrases.offsets[1:][phrases.owners()] - 1 - np.arange(len(phrases.values))
        choices = self.model.units.choices[units][phrases.owners()] >> (CHOICE_BITS * after) & (CHOICES - 1)
        keys = phrases.values.astype(np.int64) * CHOICES + (choices if self.model.choice else 0)
        return np.unique(keys, return_inverse=True)

    @property
    def senses(self) -> Longs:
        """Word * CHOICES + outcome for the labels from FIRST_WORD on."""
        return self._senses[0]

    @cached_property
    def unit_ids(self) -> Longs:
        """The model's number for each unit here: those with a source phrase, one for <unk>, one for each literal."""
        return np.append(self._phrases[0], np.full(1 + self.literals.size, COPY))

    @cached_property
    def unit_tuples(self) -> Ragged:
        copies = np.append(UNKNOWN, self.model.tuples.size + np.arange(self.literals.size))
        return Ragged.concatenate([self.model.units.tuples.take(self._phrases[0]), singles(copies)])

    @cached_property
    def tuple_words(self) -> Ragged:
        target = self.model.tuples.target
        reserved = Ragged.from_rows([[UNKNOWN] * (label == UNKNOWN) for label in range(FIRST_WORD)])
        return Ragged.concatenate([reserved, target.slice(FIRST_WORD, target.size), self.literals])

    def units(self, writes: Ragged | None = None) -> Any:
        """From senses to each unit's tuples, or to its row of `writes`."""
        phrases = Ragged.from_lengths(self._phrases[1].lengths, FIRST_WORD + self._senses[1])
        copies = np.append(UNKNOWN, FIRST_WORD + len(self.senses) + np.arange(self.literals.size))
        costs = np.einsum("uf,f->u", self.model.units.features[self.unit_ids], self.model.weights_of(UNIT_WEIGHTS))
        return rewrites(Ragged.concatenate([phrases, singles(copies)]), writes or self.unit_tuples, costs)

    def spell_out(self) -> Any:
        """From tuples to target words."""
        used = np.unique(self.unit_tuples.values)
        return rewrites(singles(used), self.tuple_words.take(used))

    def labels_for(self, scorer: Scorer) -> Ints:
        """The scorer's label for each tuple or word here."""
        words = len(self.model.target_vocab) + len(self.source.new_words if self.source else ())
        symbols = np.arange(words if scorer.reads == "words" else self.tuple_words.size)
        known = len(scorer.labels) if scorer.reads == "words" else self.model.tuples.size
        return scorer.labels[np.where(symbols < min(known, len(scorer.labels)), symbols, UNKNOWN)]

    @cached_property
    def _given(self) -> Input:
        assert self.source is not None
        return self.source.under(self.model)

    def input(self, lattice: int, reads: Array) -> Any:
        """One lattice of the source, reordered, from `reads[arc]` to senses."""
        given = self._given
        graph, arc = given.graph.take(np.array([lattice]))
        word = graph.label.astype(np.int64)
        first, last = (np.searchsorted(self.senses, (word + step) * CHOICES) for step in (0, 1))
        literal = np.append(self._literals[1], 0)[np.where(word < 0, -1 - word, -1)]
        first = np.where(word > 0, first, np.where(word < 0, len(self.senses) + literal, EPSILON - FIRST_WORD))
        last = np.where(word > 0, last, first + 1)
        sense, parent = concatenate_ranges(first, last), np.repeat(np.arange(len(word)), last - first)
        cost, is_word = given.costs[arc[parent]], word[parent] > 0
        choices = given.choice_costs[given.choice_row[arc[parent[is_word]]], self.senses[sense[is_word]] % CHOICES]
        cost[is_word] += self.model.weights["choice"] * choices
        states = only_final(graph.states, graph.states - 1), graph.sources()[parent], graph.next_state[parent]
        return transducer(*states, reads[arc[parent]], FIRST_WORD + sense, cost)


def weighted(costs: Array, weight: float) -> Array:
    """An infinite cost rejects under any weight."""
    return np.multiply(costs, weight, out=costs.copy(), where=costs < np.inf)


def weighted_machine(fst: Fst, weight: float) -> Fst:
    rows = fst.rows.copy()
    rows["cost"] = weighted(rows["cost"], weight)
    return Fst(rows, fst.start)
