"""What a model that is built from the user's own tables and transducers needs beside its table of units."""

from dataclasses import dataclass, replace

import numpy as np

from fstmt.cascade.batch import Batch, Forced
from fstmt.cascade.contracts import StoredMachine, UnitSource
from fstmt.cascade.model import Feature, Model, Position
from fstmt.cascade.source import find_untranslatable
from fstmt.core.arrays import Array, Bools
from fstmt.core.errors import FstmtError
from fstmt.core.invariants import check_lengths
from fstmt.core.vocab import END, FIRST_WORD
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.grammar.runs import find_runs
from fstmt.grammar.transducer import Transducer
from fstmt.models.units import Units
from fstmt.search.network import Scorer

UNTRANSLATED = "untranslated"


class TableCosts(StoredMachine):
    """One column of costs from a user's table, as a machine of one state that reads tuples."""

    is_removable = False

    @staticmethod
    def build(name: str, costs: Array, units: Units) -> "TableCosts":
        """`costs` has a value for each tuple after the reserved ones. Each unit must hold one tuple at most."""
        values, which = np.unique(costs.astype(np.float32), return_inverse=True)
        labels = np.append(np.arange(FIRST_WORD), FIRST_WORD + which).astype(np.int32)
        cost_of = np.append(np.zeros(FIRST_WORD, np.float32), values)
        label, loops = np.arange(END, len(cost_of), dtype=np.int32), np.zeros(len(cost_of) - END, np.int32)
        no_failure = np.full(1, NO_STATE, np.int32), np.zeros(1, np.float32)
        fst = Fst.from_arcs(MachineArcs(loops, label, loops, cost_of[END:], *no_failure, 0))
        estimates = np.bincount(units.tuples.owners(), cost_of[labels[units.tuples.values]], units.tuples.size)
        return TableCosts(Scorer(name, "tuples", fst, labels, estimates.clip(-1e4, 1e4).astype(np.float16)))

    @property
    def features(self) -> dict[str, Feature]:
        return {self.name: Feature(1.0, "costly entries of a table")}


@dataclass(frozen=True)
class TransducerTable(UnitSource):
    """A transducer whose phrases cannot be listed. It translates any runs of words that it accepts, in any order tried.

    The decoder counts one word for each forced arc, so the feature NAME-words holds the rest of the length.
    """

    position = Position.ORDERED_UNITS
    title: str
    machine: Transducer

    @property
    def name(self) -> str:
        return self.title

    @property
    def features(self) -> dict[str, Feature]:
        return {
            self.name: Feature(1.0, "a costly path through a transducer"),
            f"{self.name}-cuts": Feature(5.0, "starting or stopping a transducer within a sentence"),
            f"{self.name}-words": Feature(0.0, "length of the translation"),
        }

    def apply(self, batch: Batch, model: Model) -> Batch:
        batch = batch.without_epsilons()
        try:
            runs = find_runs(batch.lattices, self.machine)
        except FstmtError as error:
            raise FstmtError(f"table {self.name}: {error}") from None
        old, arcs = batch.lattices.graph, len(batch.lattices.graph.label)
        extra_words = np.array([len(words) - 1 for _, words in runs.translations])[runs.translation]
        own = np.pad(np.column_stack([runs.cost, runs.cuts, extra_words]), ((arcs, 0), (0, 0)))
        origin, ends = np.append(np.arange(arcs), runs.origin), (old.first_state[:-1], old.first_state[1:] - 1)
        source, next_state = np.append(old.sources(), runs.source), np.append(old.next_state, runs.next_state)
        features = np.hstack([old.features[origin], own], dtype=np.float32)
        graph, kept = untangle(UnsortedGraph(runs.states, *ends, source, next_state, old.label[origin], features))
        lattices = replace(batch.lattices, graph=graph, weights=batch.lattices.weights | self.get_weights(model))
        which = np.append(np.full(arcs, -1), runs.translation)[kept]
        return batch.rewrite(lattices, origin[kept]).with_forced([Forced(*each) for each in runs.translations], which)


@dataclass(frozen=True)
class UntranslatedWords(UnitSource):
    """Charges for copying a source word, so that it is the last resort.

    The decoder copies only words that no unit has. One that occurs only in longer phrases gets an arc that copies it.
    """

    position = Position.ORDERED_UNITS
    is_optional_in_export = True
    is_removable = False
    only_in_phrases: Bools  # for each source word

    @property
    def features(self) -> dict[str, Feature]:
        return {UNTRANSLATED: Feature(30.0, "words passed through")}

    def check_fit(self, model: Model) -> None:
        check_lengths(len(model.source_vocab), only_in_phrases=self.only_in_phrases)

    def get_copied_words(self) -> Bools:
        return self.only_in_phrases

    def apply(self, batch: Batch, model: Model) -> Batch:
        vocab, old = batch.lattices.vocab, batch.lattices.graph
        is_copied = find_untranslatable(model, vocab)[old.label]
        doubled = np.flatnonzero(self.only_in_phrases[vocab.ids_in(model.source_vocab)][old.label])
        if len(doubled):
            words, which = np.unique(old.label[doubled], return_inverse=True)
            origin = np.append(np.arange(len(old.label)), doubled)
            columns = (column[origin] for column in (old.sources(), old.next_state, old.label, old.features))
            graph, order = Graph.from_arcs(old.first_state, *columns)
            which = np.append(np.full(len(old.label), -1), which)[order]
            copies = [Forced(vocab.spellings[word], [vocab.spellings[word]]) for word in words.tolist()]
            batch = batch.rewrite(replace(batch.lattices, graph=graph), origin[order]).with_forced(copies, which)
            is_copied = is_copied[origin[order]] | (which >= 0)
        return batch.with_feature(UNTRANSLATED, is_copied, model.weights[UNTRANSLATED])
