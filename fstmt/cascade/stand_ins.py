"""What the models of word order and word choice see in the place of a phrase that brings its own translation."""

import re
from collections.abc import Callable
from operator import attrgetter

import numpy as np

from fstmt.cascade.batch import FORCED, Batch
from fstmt.cascade.model import Model
from fstmt.core.arrays import Ints
from fstmt.core.vocab import UNKNOWN, Vocab
from fstmt.text.memo import memoise

_split_parts = re.compile("[-‐‑]").split


def label_forced_arcs(batch: Batch, model: Model, labels: Ints) -> Ints:
    """The labels, with each forced arc as the last word of its phrase that the model knows, if there is one.

    As an unknown word, a number or a noun would be moved about like the typical rare word, which is an adjective.
    """
    if not (forced := batch.attributes.get(FORCED)):
        return labels
    stand_ins = list(map(model.derive(_remember_known_words), map(attrgetter("source"), forced.table)))
    found = forced._replace(table=np.array(stand_ins, np.int32)).to_array(UNKNOWN)
    return np.where((labels < 0) & (found != UNKNOWN), found, labels).astype(np.int32)


def _remember_known_words(model: Model) -> Callable[[str], int]:
    return memoise(lambda phrase: _find_known_word(phrase, model.source_vocab))


def _find_known_word(phrase: str, vocab: Vocab) -> int:
    """A word also counts in lower case, or by one of its hyphenated parts."""
    for word in reversed(phrase.split(" ")):
        for form in word, word.lower(), *reversed(_split_parts(word.lower())):
            if form in vocab:
                return vocab.ids[form]
    return UNKNOWN
