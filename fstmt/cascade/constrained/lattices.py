"""Lattices of translation options on their way through the constraints."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from fstmt.cascade.batch import LOCKED, NO_ARC, TARGET_WORD, Attribute, Batch
from fstmt.cascade.contracts import TargetTransducer
from fstmt.cascade.model import Model
from fstmt.core.arrays import Array, Bools, Floats, Longs
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.vocab import EPSILON, Vocab
from fstmt.fst.build import UnsortedGraph, concatenate_lattices, spell_phrases, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.paths import best_paths
from fstmt.fst.size_limit import check_size
from fstmt.fst.table_compose import Product
from fstmt.search.translation_options import TranslationOptions

# The features besides the target stages' own. The first is always there. The second counts required phrases.
ESTIMATE, PROGRESS = "estimate of the option", "progress of the option"
SENTENCE_BREAK = EPSILON


class Moves(NamedTuple):
    """What the labels stand for. Each field has a row for each label; that of SENTENCE_BREAK is empty."""

    options: Ragged  # that are taken
    words: Ragged  # that come out
    first_word: Longs  # where the first of them is among the options' own words, for its links; or NO_ARC
    is_locked: Bools


@dataclass(frozen=True)
class OptionLattices:
    """A lattice for each sentence or, once they are joined, for each line. Lines that were rejected have none."""

    graph: Graph
    weights: dict[str, float]
    moves: Moves
    new_words: list[str]  # their ids follow those of the model's target words
    lines: Longs  # the line that each lattice belongs to, in rising order

    @staticmethod
    def of(options: TranslationOptions, is_locked: Bools, new_words: list[str], lines: Longs) -> "OptionLattices":
        count = len(options.units)
        taken = Ragged(np.append(0, np.arange(count)), np.arange(1, count, dtype=np.int32))
        moves = Moves(taken, options.words, options.words.offsets[:-1], is_locked)
        return OptionLattices(options.graph, {ESTIMATE: 1.0}, moves, new_words, lines)

    def costs(self) -> Floats:
        if len(self.weights) == 1:
            return self.graph.features[:, 0]
        return self.graph.costs(np.array(list(self.weights.values())))

    def sum_over_words(self, values: Array) -> Longs:
        """For each label, the total of a value that is given for each word id."""
        words = self.moves.words
        return np.diff(lengths_to_offsets(values[words.values])[words.offsets])

    def list_spellings(self, model: Model) -> list[str]:
        return [*model.target_vocab.spellings, *self.new_words]

    def with_product(self, product: Product) -> "OptionLattices":
        """The lattices after a composition."""
        return self.with_graph(product.graph, product.accepted)

    def with_graph(self, graph: Graph, accepted: Bools) -> "OptionLattices":
        """The lattices after a composition that has left a graph of only the `accepted` ones."""
        return replace(self, graph=graph, lines=self.lines[accepted]).without_lines(self.lines[~accepted])

    def without_lines(self, lines: Array) -> "OptionLattices":
        """The lattices without any sentence of these lines."""
        if not len(lines) or len(kept := np.flatnonzero(~np.isin(self.lines, lines))) == len(self.lines):
            return self
        return replace(self, graph=self.graph.take(kept)[0], lines=self.lines[kept])

    def join_sentences(self) -> "OptionLattices":
        """A lattice for each line, with a SENTENCE_BREAK between its sentences."""
        lines, firsts = np.unique(self.lines, return_index=True)
        if len(lines) == len(self.lines):
            return self
        return replace(self, graph=concatenate_lattices(self.graph, np.append(firsts, len(self.lines))), lines=lines)

    def split_sentences(self, path: Array | None = None) -> "OptionLattices":
        """A lattice for each sentence. Lines are cut at the breaks among the arcs of `path`, by default the best.

        So each sentence starts and ends in fixed states of the constraints, and any choice within it is valid.
        """
        graph, is_break = self.graph, self.graph.label == SENTENCE_BREAK
        if not is_break.any():
            return self
        path = best_paths(graph, self.costs()).arcs.values if path is None else path
        cuts = np.sort(path[is_break[path]])
        owners, ends = graph.owners()[cuts], graph.states + np.arange(len(cuts))
        next_state = graph.next_state.copy()
        next_state[cuts], is_break[cuts] = ends, False
        starts = np.insert(graph.first_state[:-1], owners + 1, graph.next_state[cuts])
        finals = np.insert(graph.first_state[1:] - 1, owners, ends)
        arcs = (column[~is_break] for column in (graph.sources(), next_state, graph.label, graph.features))
        split = untangle(UnsortedGraph(graph.states + len(cuts), starts, finals, *arcs))[0]
        # The break's arc stays, for any cost that it bears, but under a label that no later cut looks for.
        label = np.where(split.label == SENTENCE_BREAK, len(self.moves.is_locked), split.label).astype(np.int32)
        moves = _take_moves(self.moves, np.append(np.arange(len(self.moves.is_locked)), SENTENCE_BREAK))
        lines = np.insert(self.lines, owners, self.lines[owners])
        return replace(self, graph=split._replace(label=label), moves=moves, lines=lines)

    def with_progress(self, completes: Array) -> "OptionLattices":
        """The lattices in which these arcs are marked as completing a required phrase."""
        features = self.graph.features
        if PROGRESS in self.weights:
            features, completes = features[:, :-1], features[:, -1] + completes
        graph = self.graph._replace(features=np.column_stack([features, completes]))
        return replace(self, graph=graph, weights=self.weights | {PROGRESS: 0.0})

    def apply_stage(self, stage: TargetTransducer, model: Model, sources: list[str | None]) -> "OptionLattices":
        """The lattices composed with a target stage, with one word or none for each label."""
        check_size(len(self.graph.label))
        batch, labels = self._spell_out(model, sources)
        written, reads = stage.transduce(batch, model)
        graph, vocab = written.lattices.graph, written.lattices.vocab
        known, new_words = model.target_vocab, Vocab(self.new_words)
        ids = [known.ids.get(word) or len(known) + new_words.add(word) - len(Vocab()) for word in vocab.words]
        taken = reads.mapped(labels).filtered(labels[reads.values] != NO_ARC)
        # Each arc gets a label of its own, after SENTENCE_BREAK's.
        words = Ragged.from_lengths(graph.label != EPSILON, np.array(ids)[graph.label[graph.label > 0] - len(Vocab())])
        moves = Moves(
            taken.expanded(self.moves.options),
            words,
            written.attributes[TARGET_WORD].rows,
            written.attributes[LOCKED].to_array(False),
        )
        label = np.arange(1, len(graph.label) + 1, dtype=np.int32)
        label[taken.owners()[taken.values == SENTENCE_BREAK]] = SENTENCE_BREAK
        result = OptionLattices(
            graph._replace(label=label), written.lattices.weights, _prepend_break(moves), new_words.words, self.lines
        )
        return result.without_lines(self.lines[[index for index, _ in written.notices]])

    def _spell_out(self, model: Model, sources: list[str | None]) -> tuple[Batch, Array]:
        """The lattices with a word on each arc; and for each arc, the label whose words begin there, or NO_ARC."""
        moves, spellings = self.moves, self.list_spellings(model)
        graph, parent, place = spell_phrases(self.graph, moves.words)
        label, used = self.graph.label[parent], np.unique(graph.label[graph.label != EPSILON])
        vocab = Vocab(spellings[word] for word in used.tolist())
        words = np.where(graph.label == EPSILON, EPSILON, np.searchsorted(used, graph.label) + len(Vocab()))
        lattices = LatticeBatch(graph._replace(label=words.astype(np.int32)), vocab, self.weights, [""] * graph.size)
        has_link = (graph.label != EPSILON) & (moves.first_word[label] != NO_ARC)
        attributes = {
            TARGET_WORD: Attribute(None, np.where(has_link, moves.first_word[label] + place, NO_ARC)),
            LOCKED: Attribute(moves.is_locked, label.astype(np.int64)),
        }
        return Batch(lattices, sources, attributes), np.where(place == 0, label, NO_ARC).astype(np.int32)


def _take_moves(moves: Moves, labels: Array) -> Moves:
    options, words, first_word, is_locked = moves
    return Moves(options.take(labels), words.take(labels), first_word[labels], is_locked[labels])


def _prepend_break(moves: Moves) -> Moves:
    options, words = (Ragged(np.append(0, rows.offsets), rows.values) for rows in moves[:2])
    return Moves(options, words, np.append(NO_ARC, moves.first_word), np.append(False, moves.is_locked))
