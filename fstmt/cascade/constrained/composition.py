"""Composing translation options with every constraint: the model's machines, its target grammars, and the line's."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

import numpy as np

from fstmt.cascade.constrained import checks
from fstmt.cascade.constrained.lattices import OptionLattices
from fstmt.cascade.constrained.lengths import LengthLimit, limit_lengths
from fstmt.cascade.constrained.phrases import build_phrase_acceptor, build_phrase_filter
from fstmt.cascade.constrained.required import require_phrases, tokenise_required
from fstmt.cascade.constrained.vocabulary import get_vocabulary, hide_fixed_text, writes_parts_of_words
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.model import Model
from fstmt.cascade.printing import PrintedAcceptor, Printer
from fstmt.cascade.search import get_word_labels, list_composed_stages
from fstmt.core.arrays import Longs
from fstmt.core.ragged import Ragged
from fstmt.fst.compose import intersect
from fstmt.fst.lazy_compose import compose_lazily
from fstmt.fst.table_compose import REJECT, TableAcceptors, compose_with_tables
from fstmt.grammar.patterns import CharacterAcceptor, compile_pattern
from fstmt.text.visible import hide_markup

# Each required phrase doubles the lattice. After so many, it is pruned between them, though far more widely than last.
_UNPRUNED_PHRASES, _BEAM_BETWEEN_PHRASES = 4, 30.0


def describe_kind(model: Model, constraints: Constraints) -> object:
    """What lines must have in common to be composed together. Their limits and required phrases may differ."""
    required = constraints.require if writes_parts_of_words(model.text) else len(constraints.require)
    limits = constraints.max_chars is None, constraints.max_words is None
    return required, limits, constraints.forbid, constraints.vocabulary, constraints.regex


@dataclass
class Composition:
    """The lattices of some lines as the constraints narrow them, and what rejected each line that has dropped out."""

    model: Model
    lattices: OptionLattices
    constraints: Sequence[Constraints]  # for each line; all of one kind
    sources: Sequence[str | None]  # the text of each sentence
    first_sentence: Longs  # of each line
    beam: float  # paths whose estimated cost is so far above the best are dropped, but only at the end
    rejections: dict[int, str] = field(default_factory=dict)

    def run(self) -> None:
        """Leave a lattice for each sentence of each line that can meet all the constraints."""
        shared, stages = self.constraints[0], list_composed_stages(self.model)
        self._apply_machines()
        for stage in stages:
            lattices = self.lattices.join_sentences() if stage.is_acceptor else self.lattices.split_sentences()
            self._update(lattices.apply_stage(stage, self.model, self._list_sources(lattices)), f"grammar {stage.name}")
        if not all(stage.is_acceptor for stage in stages):
            self._apply_machines()
        self.lattices = self.lattices.join_sentences()
        if shared.vocabulary is not None:
            self._apply_vocabulary(shared.vocabulary)
        if shared.forbid:
            self._apply_forbidden(tuple(shared.forbid))
        if shared.regex is not None:
            self._apply_to_characters(compile_pattern(shared.regex), checks.PATTERN)
        for number in range(len(shared.require)):
            self._apply_required(number)
        if shared.has_length_limit:
            self._apply_lengths()
        self.lattices = self.lattices.split_sentences()

    def number_sentences(self, lattices: OptionLattices) -> Longs:
        """The sentence that each lattice is, or that it begins with."""
        lines = lattices.lines
        return self.first_sentence[lines] + np.arange(len(lines)) - np.searchsorted(lines, lines)

    def _list_sources(self, lattices: OptionLattices) -> list[str | None]:
        return [self.sources[sentence] for sentence in self.number_sentences(lattices).tolist()]

    def _update(self, narrowed: OptionLattices, constraint: str) -> None:
        lost = np.setdiff1d(self.lattices.lines, narrowed.lines).tolist()
        self.rejections |= dict.fromkeys(lost, constraint)
        self.lattices = narrowed

    def _apply_machines(self) -> None:
        for machine in checks.list_word_filters(self.model):
            lattices = self.lattices
            phrases = lattices.moves.words.mapped(get_word_labels(self.model, machine, lattices.new_words))
            graph, accepted = intersect(lattices.graph, machine.get_scorer(self.model).fst, phrases)
            self._update(lattices.with_graph(graph, accepted), machine.name)

    def _apply_to_characters(
        self, characters: CharacterAcceptor, name: str, read: tuple[Ragged, list[str]] | None = None
    ) -> None:
        """`read` has each label's words and their spellings, where those are not the lattices' own."""
        lattices = self.lattices
        words, spellings = read or (lattices.moves.words, lattices.list_spellings(self.model))
        acceptor = PrintedAcceptor(self.model.derive(Printer), spellings, characters)
        starts = acceptor.number_starts(self._list_sources(lattices))
        self._update(lattices.with_product(compose_lazily(lattices.graph, words, acceptor, starts)), name)

    def _apply_forbidden(self, phrases: tuple[str, ...]) -> None:
        """The letters of a placeholder are no word, unless a phrase itself has one."""
        text, words, spellings = self.model.text, self.lattices.moves.words, self.lattices.list_spellings(self.model)
        if not any(hide_markup(text, phrase) for phrase in phrases):
            for word in np.flatnonzero(np.bincount(words.values)).tolist():
                if not spellings[word].isalpha() and (visible := hide_markup(text, spellings[word])):
                    spellings[word] = visible.text or spellings[word]
        self._apply_to_characters(build_phrase_filter(phrases), checks.FORBIDDEN, (words, spellings))

    def _apply_vocabulary(self, entries: Collection[str]) -> None:
        lattices, vocabulary = self.lattices, get_vocabulary(self.model, entries)
        if vocabulary.acceptor:
            read = hide_fixed_text(lattices.moves.words, lattices.moves.is_locked, lattices.list_spellings(self.model))
            self._apply_to_characters(vocabulary.acceptor, checks.VOCABULARY, read)
            return
        is_banned = (
            lattices.sum_over_words(~vocabulary.judge_words(lattices.new_words)) > 0
        ) & ~lattices.moves.is_locked
        graph, ones, shared = lattices.graph, np.ones(lattices.graph.size, np.int64), self.constraints[0]
        acceptors = TableAcceptors(
            np.array([[0], [REJECT]], np.int32), is_banned.astype(np.int32)[graph.label], ones, ones
        )
        is_last = shared == Constraints(vocabulary=entries)
        product = compose_with_tables(graph, lattices.costs(), acceptors, self.beam if is_last else np.inf)
        self._update(lattices.with_product(product), checks.VOCABULARY)

    def _apply_required(self, number: int) -> None:
        shared, lines = self.constraints[0], self.lattices.lines.tolist()
        phrases = [self.constraints[line].require[number] for line in lines]
        if writes_parts_of_words(self.model.text):
            phrase = shared.require[number]
            self._apply_to_characters(build_phrase_acceptor((phrase,)), checks.describe_required(phrase))
            return
        is_last = number + 1 == len(shared.require) and not shared.has_length_limit
        between = np.inf if number < _UNPRUNED_PHRASES else max(self.beam, _BEAM_BETWEEN_PHRASES)
        tokens = tokenise_required(self.model, phrases)
        self.lattices = require_phrases(self.model, self.lattices, tokens, self.beam if is_last else between)
        for line in set(lines).difference(self.lattices.lines.tolist()):
            self.rejections[line] = checks.describe_required(self.constraints[line].require[number])

    def _apply_lengths(self) -> None:
        printer, new_words, shared = self.model.derive(Printer), self.lattices.new_words, self.constraints[0]
        # A token's length counts the gap before it, which a line's first token has none of.
        gap, limits = len(printer.usual_gap), {}
        if shared.max_words:
            most = np.array([(each.max_words or 0) + gap - 1 for each in self.constraints])
            limits[checks.WORD_LIMIT] = LengthLimit(printer.count_words(new_words), most)
        if shared.max_chars:
            most = np.array([(each.max_chars or 0) + gap for each in self.constraints])
            limits[checks.CHARACTER_LIMIT] = LengthLimit(printer.count_characters(new_words), most)
        self._update(limit_lengths(self.lattices, list(limits.values()), self.beam), " with ".join(limits))
