"""Learning and applying truecasing on a whole text. Only the lines that need them go through the general rules."""

from collections import Counter
from collections.abc import Collection
from itertools import chain

import numpy as np

from fstmt.core.arrays import Bools, Longs
from fstmt.text.casing import (
    SENTENCE_ENDS,
    Casing,
    is_capitalised,
    is_wordlike,
    lower_case_evidence,
    sentence_starts,
    truecased_forms,
)
from fstmt.text.encoded import Encoded


def learn_casing(text: Encoded) -> tuple[Casing, Encoded]:
    """The casing, and the text truecased."""
    offsets, ids = text.sentences
    abbreviations = _learn_abbreviations(text)
    starts, is_headline = _starts(text, abbreviations), _headlines(text)
    # A capital at the start of a sentence, or in a headline, says little about the word.
    headline = text.counted(text.sentences.take(is_headline).values)
    first = text.counted(ids[starts[~is_headline[_lines_of(text, starts)]]])
    initial = Counter({word: count for word, count in first.items() if word[0].isupper()})
    inner = text.counted(ids)
    inner -= headline + initial
    capitals = Counter[bool | None]()
    for word, count in text.counted(ids[offsets[:-1][text.sentences.lengths > 0]]).items():
        capitals[is_capitalised(word)] += count
    share = capitals[True] / max(capitals[True] + capitals[False], 1)
    casing = Casing(truecased_forms(inner, initial, headline), sorted(abbreviations), share)
    return casing, _truecased(casing, text, starts, is_headline)


def truecased(casing: Casing, text: Encoded) -> Encoded:
    return _truecased(casing, text, _starts(text, frozenset(casing.abbreviations)), _headlines(text))


def _truecased(casing: Casing, text: Encoded, starts: Longs, is_headline: Bools) -> Encoded:
    is_usual = text.sums(text.table(lambda word: casing.usual(word) != word)) == 0
    special = is_headline & ~is_usual
    cased = text.respelled(casing.inner, np.flatnonzero(special), casing.truecased)
    starts = starts[~special[_lines_of(text, starts)]]
    first_words, which = np.unique(text.sentences.values[starts], return_inverse=True)
    usual = [cased.vocab.add(casing.usual(text.vocab.spellings[word])) for word in first_words.tolist()]
    cased.sentences.values[starts] = np.array(usual, np.int32)[which]
    return cased


def _headlines(text: Encoded) -> Bools:
    return text.sums(text.table(lower_case_evidence)) <= 0


def _starts(text: Encoded, abbreviations: Collection[str]) -> Longs:
    """The position in the text of each sentence's first word. Most lines are one sentence, and begin with it."""
    offsets, ids = text.sentences
    lines, is_end = np.flatnonzero(text.sentences.lengths), text.table(SENTENCE_ENDS.__contains__)
    inner_ends = text.sums(is_end)[lines] - is_end[ids[offsets[lines + 1] - 1]]
    is_simple = (inner_ends == 0) & (text.table(is_wordlike)[ids[offsets[lines]]] > 0)
    others = lines[~is_simple]
    found = [sentence_starts(tokens, abbreviations) for tokens in text.tokens(others)]
    within = np.fromiter(chain.from_iterable(found), np.int64)
    return np.append(offsets[lines[is_simple]], np.repeat(offsets[others], list(map(len, found))) + within)


def _lines_of(text: Encoded, positions: Longs) -> Longs:
    return np.searchsorted(text.sentences.offsets, positions, side="right") - 1


def _learn_abbreviations(text: Encoded) -> set[str]:
    """The words whose full stop, inside a line, is more often than not followed by lower case."""
    offsets, ids = text.sentences
    stops = np.flatnonzero(ids == text.vocab.ids.get(".", -1))
    lines = _lines_of(text, stops)
    stops = stops[(stops > offsets[lines]) & (stops + 1 < offsets[lines + 1])]
    votes, spellings = Counter[str](), text.vocab.spellings
    for word, following in zip(ids[stops - 1].tolist(), ids[stops + 1].tolist(), strict=True):
        letter = spellings[following][0]
        votes[spellings[word].lower()] += letter.islower() - letter.isupper()
    return set(+votes)
