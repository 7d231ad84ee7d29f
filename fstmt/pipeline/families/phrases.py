"""The phrase-based family, as in Moses: every phrase pair that is consistent with the word links is a unit."""

from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from fstmt.components.ngram_training import plan_word_text
from fstmt.components.phrase_table import PhraseTable
from fstmt.core.arrays import Ints, Longs
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged, intern_parallel_rows
from fstmt.core.stage_graph import Stage
from fstmt.models.bitext import AlignedText, Bitext, WordCounts
from fstmt.models.counterparts import Counterparts
from fstmt.models.neural.descriptions import OutcomeTuples
from fstmt.models.phrases import PhraseSettings, extract_phrases
from fstmt.models.tuples import (
    Tuples,
    drop_stray_links,
    find_embedded_words,
    find_tuple_boundaries,
    find_unfolded_order,
)
from fstmt.models.word_choice import rank_choices
from fstmt.pipeline.families.base import TrainingSet, UnitPlan
from fstmt.pipeline.families.tuple_units import keep_corpus_words
from fstmt.pipeline.families.word_level import WordLevelRecipe, WordNgrams


@dataclass(frozen=True)
class PhraseRecipe(WordLevelRecipe):
    """A recipe with `model = "phrases"`."""

    family: ClassVar[str] = "phrases"
    model: Literal["phrases"] = "phrases"
    ngrams: WordNgrams = field(default_factory=dict)
    phrases: PhraseSettings = field(default_factory=PhraseSettings)

    def _plan_units(self, data: TrainingSet) -> UnitPlan:
        corpus, (text, counterparts) = data.corpus, self._prepare_text(data)
        both_sides = self._plan_source_features(corpus).get("word_class"), plan_word_text(corpus, self.classes).classes
        classes = both_sides if self.phrases.templates else ()
        limits = len(corpus.source_vocab), self.reorder.method != "none", self.units.max_translations
        found = Stage.sharded(
            "Extracting phrases", _extract_phrase_units, text, counterparts, *limits, self.phrases, *classes
        )
        return UnitPlan(found.get("table"), *keep_corpus_words(found, corpus), found.get("outcomes"))


class _PhraseUnits(NamedTuple):
    """A phrase table, with the `order`, `choices` and `outcomes` of a UnitPlan."""

    order: Longs
    choices: Ints
    outcomes: OutcomeTuples
    table: PhraseTable


def _extract_phrase_units(
    text: AlignedText,
    counterparts: Counterparts | None,
    vocab_size: int,
    reorders: bool,
    max_translations: int,
    settings: PhraseSettings,
    *classes: Ints,
    workers: Workers = ONE_THREAD,
) -> _PhraseUnits:
    """Extract the phrase pairs. Given the `classes` of source and target words, alignment templates are used too."""
    bitext = Bitext.from_links(*text)
    counts = WordCounts.from_bitext(bitext)
    bitext, words = drop_stray_links(bitext, counts), len(bitext.source.values)
    order = find_unfolded_order(bitext) if reorders else np.arange(words)
    bitext = bitext.add_word_pairs(
        find_embedded_words(bitext, find_tuple_boundaries(bitext, counts), False, counterparts)
    )
    # A word's outcome is the words that it is linked to, whichever phrase holds them.
    linked, single = bitext.linked_targets(), np.arange(len(bitext.source.values) + 1)
    choices = rank_choices(bitext.source.values, intern_parallel_rows(linked)[0])
    sides = Ragged(single, bitext.source.values), linked, Ragged(single, choices)
    firsts = intern_parallel_rows(*sides)[1]
    source, target, ranks = (side.take(firsts) for side in sides)
    as_classes = None
    if classes:
        as_classes = bitext._replace(source=bitext.source.mapped(classes[0]), target=bitext.target.mapped(classes[1]))
    tuples, units = extract_phrases(
        bitext, as_classes, counterparts, choices, vocab_size, settings.max_words, max_translations, workers
    )
    return _PhraseUnits(
        order, choices[:words], OutcomeTuples(Tuples(source, target), ranks), PhraseTable(tuples, units)
    )
