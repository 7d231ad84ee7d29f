"""Word classes, which several components are trained with."""

import numpy as np

from fstmt.classes.exchange import cluster
from fstmt.core.ragged import Ragged
from fstmt.core.shards import count_ids
from fstmt.core.vocab import FIRST_WORD, UNKNOWN
from fstmt.fst.arc_context import WordFeatures


def learn_word_features(sentences: Ragged, vocab_size: int, classes: int) -> WordFeatures:
    """Classes for the words seen more than once. The others are left to stand for unknown words."""
    frequent = count_ids(sentences.values, vocab_size) > 1
    frequent[:FIRST_WORD] = True
    word = np.where(frequent, np.arange(vocab_size), UNKNOWN).astype(np.int32)
    return WordFeatures(word, cluster(sentences.mapped(word), vocab_size, classes)[word])
