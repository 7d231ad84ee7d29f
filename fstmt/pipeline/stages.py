"""The steps of training. Each is a pure function of its arguments, so that its result can be cached."""

from typing import NamedTuple

import numpy as np

from fstmt.classes.exchange import cluster
from fstmt.core.arrays import Ints, Longs
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD, UNKNOWN
from fstmt.fst.context import WordFeatures, context_of
from fstmt.fst.graph import Graph
from fstmt.fst.machine import Fst
from fstmt.models.bitext import Bitext
from fstmt.models.choice import ChoiceModel, rank_choices, train_choice_model
from fstmt.models.tuples import (
    Tuples,
    cut,
    number_pairs,
    sides_of,
    tuple_sentences,
    unfolding,
    with_embedded_words,
    without_stray_links,
)
from fstmt.models.units import Units, UnitSettings, extract_units
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.system.letters.windows import with_windows


class Segmented(NamedTuple):
    order: Longs  # the source positions in the order of their tuples
    tuples: Tuples
    sentences: Ragged  # the text as tuples
    choices: Ints  # each source word's outcome in the choice model
    units: Units

    def only_of(self, source: Ragged) -> "Segmented":
        """Without the pairs that followed these in the text. Their units stay."""
        order, choices = self.order[: len(source.values)], self.choices[: len(source.values)]
        return self._replace(order=order, sentences=self.sentences.slice(0, source.size), choices=choices)


def segment(
    source: Ragged, target: Ragged, links: Ragged, vocab_size: int, unfold: bool, settings: UnitSettings
) -> Segmented:
    bitext = without_stray_links(Bitext.from_links(source, target, links))
    order = unfolding(bitext) if unfold else np.arange(len(source.values))
    bitext = bitext.reordered(order)
    bitext, cuts = with_embedded_words(bitext, cut(bitext), settings.every_embedded_word)
    tuples, ids = number_pairs(*sides_of(bitext, cuts))
    sentences = tuple_sentences(bitext, cuts, ids)
    choices = rank_choices(bitext.source.values, np.repeat(ids, np.diff(cuts.source)))
    units = extract_units(bitext, cuts, sentences, choices, vocab_size, settings)
    choices_in_place = np.empty(len(order), np.int32)
    choices_in_place[order] = choices[: len(order)]
    return Segmented(order, tuples, sentences.slice(0, source.size), choices_in_place, units)


def word_features(sentences: Ragged, vocab_size: int, classes: int) -> WordFeatures:
    """Classes for the words seen more than once. The others are left to stand for unknown words."""
    frequent = np.bincount(sentences.values, minlength=vocab_size) > 1
    frequent[:FIRST_WORD] = True
    word = np.where(frequent, np.arange(vocab_size), UNKNOWN).astype(np.int32)
    return WordFeatures(word, cluster(sentences.mapped(word), vocab_size, classes)[word])


def choice_model(source: Ragged, features: WordFeatures, choices: Ints, letters: bool) -> ChoiceModel:
    context = context_of(Graph.from_sentences(source), np.zeros(len(choices), np.float32), features)
    context = with_windows(context) if letters else context
    return train_choice_model(context, choices, int(features.word.max()) + 1)


def ngram_machine(sentences: Ragged, labels: Ints, settings: NgramSettings) -> Fst:
    return compile_model(estimate(sentences.mapped(labels), int(labels.max()) + 1, settings))
