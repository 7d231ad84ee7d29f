"""The steps of training. Each is a pure function of its arguments, so that its result can be cached."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from fstmt.classes.exchange import cluster
from fstmt.core.arrays import Ints, Longs
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged
from fstmt.core.shards import count_ids
from fstmt.core.vocab import FIRST_WORD, UNKNOWN
from fstmt.fst.arc_context import WordFeatures
from fstmt.fst.machine import Fst
from fstmt.models.hiero.grammar import RuleTable
from fstmt.models.tuples import Tuples
from fstmt.models.units import Units
from fstmt.models.word_choice import ChoiceModel, train_choice_model
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.system.letters.windows import with_windows


class Inventory(NamedTuple):
    """What a model translates with."""

    tuples: Tuples
    units: Units
    rules: RuleTable | None = None


class Parts(NamedTuple):
    """A corpus as a model family divides it."""

    order: Longs  # the source positions in the order of their tuples
    tuples: Tuples
    sentences: Ragged  # the text as tuples
    choices: Ints  # each source word's outcome in the choice model
    inventory: Callable[[], Inventory]  # takes time, and other stages need not wait for it

    def only_of(self, source: Ragged) -> "Parts":
        """Without the pairs that followed these in the text. Their units stay."""
        order, choices = self.order[: len(source.values)], self.choices[: len(source.values)]
        return self._replace(order=order, sentences=self.sentences.slice(0, source.size), choices=choices)


def word_features(sentences: Ragged, vocab_size: int, classes: int) -> WordFeatures:
    """Classes for the words seen more than once. The others are left to stand for unknown words."""
    frequent = count_ids(sentences.values, vocab_size) > 1
    frequent[:FIRST_WORD] = True
    word = np.where(frequent, np.arange(vocab_size), UNKNOWN).astype(np.int32)
    return WordFeatures(word, cluster(sentences.mapped(word), vocab_size, classes)[word])


def choice_model(source: Ragged, features: WordFeatures, choices: Ints, letters: bool) -> ChoiceModel:
    return train_choice_model(source, choices, features, with_windows if letters else lambda context: context)


def ngram_machine(sentences: Ragged, labels: Ints, settings: NgramSettings, workers: Workers = ONE_THREAD) -> Fst:
    return compile_model(estimate(sentences.mapped(labels), int(labels.max()) + 1, settings, workers))
