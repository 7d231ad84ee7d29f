"""Word classes, which several components are trained with."""

import numpy as np

from fstmt.classes.exchange import cluster
from fstmt.core.arrays import Ints
from fstmt.core.ragged import Ragged
from fstmt.core.shards import count_ids
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.arc_context import WordFeatures

_RARE, _ENDING = 5, 2  # uses of a word, and letters


def learn_word_features(sentences: Ragged, vocab_size: int, classes: int) -> WordFeatures:
    """Classes for the words seen more than once. The others are left to stand for unknown words."""
    frequent = count_ids(sentences.values, vocab_size) > 1
    frequent[:FIRST_WORD] = True
    word = np.where(frequent, np.arange(vocab_size), UNKNOWN).astype(np.int32)
    return WordFeatures(word, cluster(sentences.mapped(word), vocab_size, classes)[word])


def learn_target_classes(sentences: Ragged, vocab: Vocab, classes: int) -> Ints:
    """Each word's class. Rare words with one ending are clustered as one, as an ending shows a word's inflection."""
    stand_in, by_ending = np.arange(len(vocab), dtype=np.int32), dict[tuple[str, bool], int]()
    rare = FIRST_WORD + np.flatnonzero(count_ids(sentences.values, len(vocab))[FIRST_WORD:] <= _RARE)
    for word in rare.tolist():
        spelling = vocab.spellings[word]
        stand_in[word] = by_ending.setdefault((spelling[-_ENDING:], spelling[0].isupper()), word)
    return learn_word_features(sentences.mapped(stand_in), len(vocab), classes).word_class[stand_in]
