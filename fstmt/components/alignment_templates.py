"""Alignment templates (Och and Ney 2004): phrase pairs over word classes, which make pairs that were never seen."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property, reduce
from itertools import compress
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from fstmt.cascade.batch import END, FORCED, START, Batch
from fstmt.cascade.contracts import UnitSource
from fstmt.cascade.corpus import Corpus
from fstmt.cascade.model import Feature, Model, Position
from fstmt.components.word_classes import learn_target_classes
from fstmt.core.arrays import Doubles, Ints
from fstmt.core.invariants import check_indices, check_lengths, require
from fstmt.core.ragged import Ragged, check_rows, intern_parallel_rows, take_spans
from fstmt.core.trie import NO_NODE
from fstmt.core.vocab import FIRST_WORD
from fstmt.grammar.spans import Span
from fstmt.models.bitext import Bitext
from fstmt.models.phrases import find_consistent_spans

_MAX_WORDS, _LEAST_USES, _MAX_TRANSLATIONS = 4, 2, 4
_FEATURES = {
    "template": Feature(1.0, "unlikely templates, or words in them"),
    "template-uses": Feature(3.0, "phrases made by templates"),
    "template-words": Feature(-1.0, "length of the translation"),  # the decoder counts one word for a forced arc
}


@dataclass(frozen=True)
class AlignmentTemplates(UnitSource):
    """Fills each linked target slot with its source word's commonest translation in the slot's class."""

    position = Position.ORDERED_UNITS
    features = _FEATURES
    source_classes: Ints
    target_classes: Ints
    sources: Ragged  # for each template, its source classes
    targets: Ragged  # its target classes or, where there is no link, the words themselves
    links: Ragged  # the source place of each of those, or -1
    costs: Doubles  # -ln p(template | source classes)
    translations: Ragged  # for each source word, the words that it is linked to
    translation_costs: Doubles  # -ln p(target word | source word)

    def check_fit(self, model: Model) -> None:
        sources, targets, templates = len(model.source_vocab), len(model.target_vocab), len(self.costs)
        check_lengths(sources, source_classes=self.source_classes)
        check_lengths(targets, target_classes=self.target_classes)
        check_rows(sources, targets, translations=self.translations)
        check_lengths(len(self.translations.values), translation_costs=self.translation_costs)
        check_rows(templates, 2**31, -1, sources=self.sources, targets=self.targets, links=self.links)
        links, lengths = self.links.values, self.links.lengths
        require(lengths.all() and (lengths == self.targets.lengths).all(), "links", "are not one for each target")
        require((links < self.sources.lengths.repeat(lengths)).all(), "links", "lead out of their templates")
        check_indices(targets, FIRST_WORD, targets=self.targets.values[links < 0])

    @classmethod
    def train(cls, corpus: Corpus, links: Ragged, classes: Annotated[int, Ge(1), Le(2000)] = 100) -> UnitSource:
        """Numbers, marks and placeholders get the class -1 and stay out, as only the table is sure to keep them."""
        both = (
            np.where(list(map(str.isalpha, vocab.spellings)), learn_target_classes(text, vocab, classes), -1)
            for text, vocab in [(corpus.source, corpus.source_vocab), (corpus.target, corpus.target_vocab)]
        )
        return cls.extract(Bitext.from_links(corpus.source, corpus.target, links), *both)

    @classmethod
    def extract(cls, bitext: Bitext, source_classes: Ints, target_classes: Ints) -> "AlignmentTemplates":
        """Count the phrase pairs in which each source word has a link, and no target word has two."""
        source, target = source_classes[bitext.source.values], target_classes[bitext.target.values]
        spans, linked_to = find_consistent_spans(bitext, _MAX_WORDS), np.full(len(target), -1)
        faults = spans.sum_over_source((np.bincount(bitext.link_source, minlength=len(source)) == 0) | (source < 0))
        faults += spans.sum_over_target((np.bincount(bitext.link_target, minlength=len(target)) > 1) | (target < 0))
        spans, linked_to[bitext.link_target] = spans.take(faults == 0), bitext.link_source
        sources, links = take_spans(source, *spans[:2]), take_spans(linked_to, *spans[2:])
        links.values[:] = np.maximum(links.values - spans.source_start[links.owners()], -1)
        sides = sources, take_spans(np.where(linked_to < 0, bitext.target.values, target), *spans[2:]), links
        (numbers, firsts), same_source = intern_parallel_rows(*sides), intern_parallel_rows(sources)[0]
        kept = firsts[(np.bincount(numbers) >= _LEAST_USES) & (sources.lengths[firsts] > 1)]
        costs = np.log(np.bincount(same_source)[same_source[kept]] / np.bincount(numbers)[numbers[kept]])
        pairs, uses = np.unique(bitext.linked_words(), return_counts=True)
        lexicon = Ragged.from_lengths(np.bincount(pairs >> 32, minlength=len(source_classes)), pairs & 0xFFFFFFFF)
        word_costs = np.log(np.bincount(pairs >> 32, uses)[pairs >> 32] / uses)
        sources, targets, links = (each.take(kept) for each in sides)
        return cls(source_classes, target_classes, sources, targets, links, costs, lexicon, word_costs)

    @cached_property
    def _by_source(self) -> dict[tuple[int, ...], list[int]]:
        found: dict[tuple[int, ...], list[int]] = {}
        for template, classes in enumerate(self.sources.to_lists()):
            found.setdefault(tuple(classes), []).append(template)
        return found

    @cached_property
    def _lexicon(self) -> dict[tuple[int, int], tuple[int, float]]:
        """The best word and its cost, by source word and target class. Later entries win, so the best come last."""
        order = np.argsort(-self.translation_costs, kind="stable")
        words, costs = self.translations.values[order], self.translation_costs[order].tolist()
        keys = zip(self.translations.owners()[order].tolist(), self.target_classes[words].tolist(), strict=True)
        return dict(zip(keys, zip(words.tolist(), costs, strict=True), strict=True))

    def translate(self, phrase: tuple[int, ...]) -> Iterator[tuple[float, tuple[int, ...]]]:
        """The cost and the words of a phrase's translation by each template that it fills."""
        for template in self._by_source.get(tuple(self.source_classes[list(phrase)].tolist()), ()):
            slots = zip(self.targets.row(template).tolist(), self.links.row(template).tolist(), strict=True)
            if all(filled := [(slot, 0.0) if at < 0 else self._lexicon.get((phrase[at], slot)) for slot, at in slots]):
                words, costs = zip(*filter(None, filled), strict=True)
                yield self.costs[template] + sum(costs), words

    def apply(self, batch: Batch, model: Model) -> Batch:
        batch, offer = batch.without_epsilons(), cache(lambda run: sorted(self.translate(run))[:_MAX_TRANSLATIONS])
        spans = [
            Span(arcs, [model.target_vocab.spellings[word] for word in words], cost)
            for arcs, phrase in _list_runs(batch, model)
            for cost, words in offer(phrase)
        ]
        *weights, (name, weight) = self.get_weights(model).items()
        batch = batch.translate_spans(spans, force=False, weights=dict(weights))
        table, rows = batch.attributes[FORCED] if spans else ((), np.full(len(batch.lattices.graph.label), -1))
        extra_words = np.pad([len(span.words) - 1 for span in spans], (len(table) - len(spans), 1))
        return batch.with_feature(name, extra_words[rows], weight)


def _list_runs(batch: Batch, model: Model) -> Iterator[tuple[tuple[int, ...], tuple[int, ...]]]:
    """The arcs and the words of each short path of known words in their original order, unless the table has it."""
    graph, starts, ends = batch.lattices.graph, *(batch.attributes[name].to_array(-1).tolist() for name in (START, END))
    words = batch.lattices.vocab.ids_in(model.source_vocab)[graph.label].tolist()
    first, end = graph.first_arc[graph.next_state].tolist(), graph.first_arc[graph.next_state + 1].tolist()
    runs: list[tuple[int, ...]] = [(arc,) for arc, word in enumerate(words) if word >= FIRST_WORD]
    for length in range(2, _MAX_WORDS + 1):
        longer = ((*run, arc) for run in runs for arc in range(first[run[-1]], end[run[-1]]))
        runs = [run for run in longer if words[run[-1]] >= FIRST_WORD and starts[run[-1]] == ends[run[-2]]]
        phrases, trie = [tuple(words[arc] for arc in run) for run in runs], model.units.phrases
        nodes = reduce(trie.children, np.reshape(phrases, (-1, length)).T, np.full(len(runs), trie.root))
        is_new = (nodes == NO_NODE) | (model.units.first_unit[nodes] == model.units.first_unit[nodes + 1])
        yield from compress(zip(runs, phrases, strict=True), is_new)
