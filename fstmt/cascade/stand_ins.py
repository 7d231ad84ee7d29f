"""What the models of word order and word choice see in the place of a phrase that brings its own translation."""

import re
from collections.abc import Callable
from dataclasses import replace
from itertools import compress, count
from operator import attrgetter

import numpy as np

from fstmt.cascade.batch import FORCED, Batch
from fstmt.cascade.model import Model
from fstmt.core.arrays import Ints
from fstmt.core.vocab import UNKNOWN, Vocab
from fstmt.text.memo import memoise

_split_parts = re.compile("[-‐‑]").split


def mark_numbers(before: Batch, after: Batch) -> Batch:
    """`after`, with the translations that it has gained marked as those of numbers."""
    if not (forced := after.attributes.get(FORCED)):
        return after
    kept = len(before.attributes[FORCED].table) if FORCED in before.attributes else 0
    table = [*forced.table[:kept], *(each._replace(is_number=True) for each in forced.table[kept:])]
    return replace(after, attributes={**after.attributes, FORCED: forced._replace(table=table)})


def find_typical_number(model: Model) -> int:
    """The id of the commonest number above 1 that is written in digits, or UNKNOWN. Get it through `Model.derive`."""
    vocab = model.source_vocab
    return next((vocab.ids[word] for word in vocab.words if word.isdecimal() and int(word[:9]) > 1), UNKNOWN)


def label_forced_arcs(batch: Batch, model: Model, labels: Ints) -> Ints:
    """The labels, with each forced arc as the last word of its phrase that the model knows, if there is one.

    As an unknown word, a number or a noun would be moved about like the typical rare word, which is an adjective.
    So would a rare number word, which is read as a common number instead.
    """
    if not (forced := batch.attributes.get(FORCED)):
        return labels
    stand_ins = list(map(model.derive(_remember_known_words), map(attrgetter("source"), forced.table)))
    for row in compress(count(), map(attrgetter("is_number"), forced.table)):  # a lower id is a commoner word
        stand_ins[row] = min({stand_ins[row], model.derive(find_typical_number)} - {UNKNOWN}, default=UNKNOWN)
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
