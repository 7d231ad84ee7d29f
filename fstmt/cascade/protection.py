"""The source stages that protect literals and numbers. Every model has them, and none stores them.

They do what `faithful_units` cannot: copy what the model does not know, and keep groups together and in order.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from fstmt.cascade.batch import DECODER_LABEL, END, FORCED, NO_ARC, START, Attribute, Batch, Forced
from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.counts import find_counts, read_as_numbers
from fstmt.cascade.enclosures import ENCLOSURE_STAGES
from fstmt.cascade.faithful_units import find_faithful_units
from fstmt.cascade.model import Model, Position
from fstmt.cascade.stand_ins import find_typical_number
from fstmt.core.arrays import Ints
from fstmt.core.vocab import UNKNOWN
from fstmt.fst.paths import forward_costs
from fstmt.fst.pruning import prune
from fstmt.grammar.spans import ArcPath, Span
from fstmt.text.counters import is_integer_placeholder
from fstmt.text.numbers import find_quantities, has_digit
from fstmt.text.token_positions import locate_characters
from fstmt.text.verbatim import Sentence

LITERAL = "literal"  # on the arc of a literal: how many positional ones precede it, or -1 if it is not one of them
_REWRITING = (Position.SOURCE, Position.CONSTRAINT, Position.TARGET)


def list_source_stages(model: Model) -> list[SourceStage]:
    """The model's source stages, with those of protection among them. Each is the first at its position."""
    protecting = [_NUMBERS, *ENCLOSURE_STAGES] if model.text.protects else []
    stages = [_LITERALS, _ORDER, *protecting, *model.select(SourceStage)]
    return sorted(stages, key=lambda stage: stage.position)


def read_as_known_words(batch: Batch, model: Model, labels: Ints) -> Ints:
    """The decoder's labels for models of context, which see a copied placeholder or number as one that they know."""
    if not (model.text.protects and batch.is_text) or not len(arcs := np.flatnonzero(labels < 0)):
        return labels
    counter, name, number = model.derive(_find_typical_words)
    is_literal = batch.attributes[LITERAL].rows[arcs] >= 0 if LITERAL in batch.attributes else np.zeros(len(arcs), bool)
    labels = labels.copy()
    for arc, word, literal in zip(arcs.tolist(), batch.get_words(arcs), is_literal.tolist(), strict=True):
        if literal:
            labels[arc] = counter if is_integer_placeholder(word) else name
        elif word[:1].isdigit() and word[-1].isdigit():
            labels[arc] = number
    return labels


def _find_typical_words(model: Model) -> tuple[int, int, int]:
    """The model's ids for a placeholder that counts, for any other, and for a number; or else UNKNOWN."""
    ids, number = model.source_vocab.ids, model.derive(find_typical_number)
    return ids.get("%d", number), ids.get("%s", UNKNOWN), number


class _CopyLiterals(SourceStage):
    """Makes each literal a locked copy, unless the model knows it, keeps it, and has no rule that could change it."""

    position = Position.INPUT

    def apply(self, batch: Batch, model: Model) -> Batch:
        lines = [
            (index, line) for index, line in enumerate(batch.lines) if isinstance(line, Sentence) and line.literals
        ]
        if not lines:
            return batch
        words, offsets = batch.get_words(), batch.lattices.graph.arc_offsets.tolist()
        is_guarded = model.derive(find_faithful_units).is_guarded & model.units.translatable
        has_rules = any(component.position in _REWRITING for component in model.components)
        copies, copy_of = list[Forced](), np.full(len(words), NO_ARC)
        is_literal, is_positional = np.zeros((2, len(words)), np.bool_)
        counts = find_counts(batch, model, words)
        for index, line in lines:
            positional = set(line.positional_texts)
            for arc in range(offsets[index], offsets[index + 1]):
                if (word := words[arc]) not in line.stand_ins:
                    continue
                is_literal[arc], is_positional[arc] = True, word in positional
                if arc not in counts and (has_rules or not is_guarded[model.source_vocab.ids.get(word, 0)]):
                    copy_of[arc] = len(copies)
                    copies.append(Forced(word, [word], is_locked=True))
        graph = batch.lattices.graph  # in a chain, it has many paths
        ranks = np.where(is_positional, forward_costs(graph, is_positional)[graph.sources()], -1).astype(int)
        literals = Attribute(ranks, np.where(is_literal, np.arange(len(words)), NO_ARC))
        batch = replace(batch, attributes={**batch.attributes, LITERAL: literals})
        batch = batch.with_forced(copies, copy_of) if copies else batch
        return read_as_numbers(batch, model, counts) if counts else batch


class _CopyNumbers(SourceStage):
    """Copies prices, grouped numbers and the like as they were typed, and the words that have no faithful unit.

    It comes after glossaries and unit grammars, so a translation that the user gives for a number holds.
    """

    position = Position.GUESSES

    def apply(self, batch: Batch, model: Model) -> Batch:
        if batch.is_text and has_digit("".join(batch.lattices.vocab.words)):
            batch = batch.without_epsilons()
            if spans := list(self._find_spans(batch, model)):
                batch = batch.translate_spans(spans)
        vocab, labels = batch.lattices.vocab, batch.lattices.graph.label
        copied = np.flatnonzero(model.derive(find_faithful_units).must_be_copied[vocab.ids_in(model.source_vocab)])
        if not len(copied):
            return batch
        copy_of = np.full(len(vocab), NO_ARC)
        copy_of[copied] = np.arange(len(copied))
        words = map(vocab.spellings.__getitem__, copied.tolist())
        return batch.with_forced([Forced(word, [word]) for word in words], copy_of[labels])

    def _find_spans(self, batch: Batch, model: Model) -> Iterator[Span]:
        graph, vocab = batch.lattices.graph, batch.lattices.vocab
        faithfulness, ids = model.derive(find_faithful_units), model.source_vocab.ids
        is_number = np.isin(graph.label, vocab.lookup(filter(has_digit, vocab.words)))
        for index in np.unique(graph.owners()[is_number]).tolist():
            line = batch.lines[index] or ""
            tokens, finder = model.text.source_tokens(line), _PathFinder(batch, index)
            places = locate_characters(tokens, line)
            starts, ends = [place.start for place in places], [place.stop for place in places]
            for start, end, counts_things in find_quantities(line.blanked if isinstance(line, Sentence) else line):
                first, stop = bisect_right(ends, start), bisect_left(starts, end)
                is_spelled = stop - first == 1 and faithfulness.may_be_spelled[ids.get(tokens[first], 0)]
                if first and tokens[first - 1].isalpha():  # the number may be that word's label, as in "room 3"
                    counts_things &= bool(faithfulness.may_precede_count[ids.get(tokens[first - 1], 0)])
                is_alone = len(tokens) == 1 and line.isdecimal()  # the model would add words to it
                is_copied = stop - first > 1 or is_alone or (is_spelled and not counts_things)
                if is_copied and finder.respelled.isdisjoint(range(first, stop)):
                    typed = line[starts[first] : ends[stop - 1]]
                    yield from (Span(path, [typed]) for path in finder.find_paths(first, tokens[first:stop]))


class _PathFinder:
    """Finds tokens of a line among its lattice's arcs, where earlier stages have left them as they were."""

    def __init__(self, batch: Batch, index: int) -> None:
        self._graph, spellings = batch.lattices.graph, batch.lattices.vocab.spellings
        self._has_positions = not batch.earlier  # in a chain, rival paths have the same tokens at other positions
        self._arcs_at: dict[tuple[int, str], list[int]] = {}
        self.respelled = set[int]()  # the positions of numbers for which a user's grammar offers other digits or marks
        starts, ends, forced = batch.attributes[START], batch.attributes[END], batch.attributes.get(FORCED)
        for arc in range(*self._graph.first_arc[self._graph.first_state[index : index + 2]].tolist()):
            if starts.rows[arc] >= 0 and ends.table[ends.rows[arc]] == (start := starts.table[starts.rows[arc]]) + 1:
                key = int(start) * self._has_positions, spellings[self._graph.label[arc]]
                self._arcs_at.setdefault(key, []).append(arc)
                if forced and forced.rows[arc] >= 0:
                    source, target = forced.table[forced.rows[arc]][:2]
                    if has_digit(source) and has_digit("".join(target)) and [source] != list(target):
                        self.respelled.add(int(start))

    def find_paths(self, first: int, tokens: Sequence[str]) -> list[ArcPath]:
        """The paths that spell these tokens, which begin at position `first` of the line."""
        paths: list[ArcPath] = [()]
        for position, token in enumerate(tokens, first):
            arcs = self._arcs_at.get((position * self._has_positions, token), ())
            paths = [(*path, arc) for path in paths for arc in arcs if not path or self._follows(path[-1], arc)]
        return paths

    def _follows(self, arc: int, following: int) -> bool:
        state = self._graph.next_state[arc]
        return bool(self._graph.first_arc[state] <= following < self._graph.first_arc[state + 1])


class _KeepOrder(SourceStage):
    """Removes the word orders in which positional placeholders have changed places."""

    position = Position.TABLE

    def apply(self, batch: Batch, model: Model) -> Batch:
        if LITERAL not in batch.attributes or batch.attributes[LITERAL].table.max(initial=0) < 1:
            return batch
        graph, ranks = batch.lattices.graph, batch.attributes[LITERAL].to_array(-1)
        if DECODER_LABEL in batch.attributes:  # a rule's own words may come from a literal's arc too
            ranks[batch.attributes[DECODER_LABEL].to_array(0) >= 0] = -1
        # All the paths to a state have read the same words, and so the same number of placeholders.
        read = forward_costs(graph, (ranks >= 0).astype(np.float32))[graph.sources()]
        graph, origin = prune(graph, ((ranks >= 0) & (ranks != read)).astype(np.float32), 0.5)
        return batch.rewrite(replace(batch.lattices, graph=graph), origin)


_LITERALS, _NUMBERS, _ORDER = _CopyLiterals(), _CopyNumbers(), _KeepOrder()
