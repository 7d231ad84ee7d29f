"""The stage that takes the place of tuple extraction in a phrase-based recipe."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged, intern_parallel_rows
from fstmt.models.bitext import Bitext, WordCounts
from fstmt.models.counterparts import Counterparts
from fstmt.models.phrases import PhraseSettings, extract_phrases
from fstmt.models.tuples import drop_stray_links, find_embedded_words, find_tuple_boundaries, find_unfolded_order
from fstmt.models.word_choice import rank_choices
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.data.corpus import Corpus
from fstmt.pipeline.recipe import Recipe
from fstmt.pipeline.stages import Inventory, Parts, word_features


class _Extracted(NamedTuple):
    order: Longs
    choices: Ints
    inventory: Inventory


def phrase_parts(
    recipe: Recipe, corpus: Corpus, links: Ragged, counterparts: Counterparts | None, stages: Stages
) -> Parts:
    for name, feature in recipe.ngrams.items():
        if feature.enabled and feature.over.startswith("tuple"):
            raise FstmtError(f"a phrase model has no text of tuples; set ngrams.{name}.enabled to false")
    bitext, classes = Bitext.from_links(corpus.source, corpus.target, links), []
    if recipe.phrases.templates:
        for side, text, vocab in (
            ("source", corpus.source, corpus.source_vocab),
            ("target", corpus.all_target, corpus.target_vocab),
        ):
            found = stages.run(f"Clustering {side} words", word_features, text, len(vocab), recipe.classes)
            classes.append(found.word_class)
    limits = len(corpus.source_vocab), recipe.reorder.method != "none", recipe.units.max_translations
    order, choices, inventory = stages.run(
        "Extracting phrases", _extract, bitext, classes, counterparts, *limits, recipe.phrases
    )
    return Parts(order, inventory.tuples, Ragged.from_rows([]), choices, lambda: inventory)


def _extract(
    bitext: Bitext,
    classes: list[Ints],
    counterparts: Counterparts | None,
    vocab_size: int,
    reorders: bool,
    translations: int,
    settings: PhraseSettings,
) -> _Extracted:
    counts = WordCounts.from_bitext(bitext)
    bitext, words = drop_stray_links(bitext, counts), len(bitext.source.values)
    order = find_unfolded_order(bitext) if reorders else np.arange(words)
    bitext = bitext.add_word_pairs(
        find_embedded_words(bitext, find_tuple_boundaries(bitext, counts), False, counterparts)
    )
    # A word's outcome is the words that it is linked to, whichever phrase holds them.
    choices = rank_choices(bitext.source.values, intern_parallel_rows(bitext.linked_targets())[0])
    as_classes = None
    if classes:
        as_classes = bitext._replace(source=bitext.source.mapped(classes[0]), target=bitext.target.mapped(classes[1]))
    tuples, units = extract_phrases(
        bitext, as_classes, counterparts, choices, vocab_size, settings.max_words, translations
    )
    return _Extracted(order, choices[:words], Inventory(tuples, units))
