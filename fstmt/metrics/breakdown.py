"""Sorting a translation's errors into five kinds, after Popović and Ney (2011), with no lemmatiser."""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from rapidfuzz.distance import LCSseq, Prefix

from fstmt.core.arrays import Doubles
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.metrics.rates import WordErrorRate

_STEM = 2  # the fewest letters that two forms of a word share


class Errors(NamedTuple):
    """How many errors of each kind a translation has."""

    missing: int
    extra: int
    misordered: int
    wrong_form: int
    wrong_word: int


class _UnmatchedWord(NamedTuple):
    """A word outside the longest common subsequence of hypothesis and reference."""

    word: str
    gap: int  # how many runs of matched words come before it


def error_table(hypotheses: Ragged, references: Sequence[Ragged], vocab: Vocab) -> Doubles:
    """For each sentence, its errors of each kind and then the length of its closest reference."""
    sentences = np.arange(hypotheses.size, dtype=np.int32)
    closest, _ = WordErrorRate(references).closest(hypotheses, sentences)
    chosen = Ragged.concatenate(references).take(closest * hypotheses.size + sentences)
    errors = list(map(classify_errors, vocab.decode(hypotheses), vocab.decode(chosen)))
    return np.column_stack([np.array(errors, np.float64), chosen.lengths])


def classify_errors(hypothesis: Sequence[str], reference: Sequence[str]) -> Errors:
    """Count the errors of each kind in one sentence.

    Words outside the longest common subsequence are paired: equal ones are misordered, those with the same stem are
    wrong forms, and those in the same gap are wrong words. The rest are missing or extra.
    """
    found, wanted, found_at, wanted_at = [], [], 0, 0
    for gap, block in enumerate(LCSseq.editops(hypothesis, reference).as_matching_blocks()):
        found += [_UnmatchedWord(word, gap) for word in hypothesis[found_at : block.a]]
        wanted += [_UnmatchedWord(word, gap) for word in reference[wanted_at : block.b]]
        found_at, wanted_at = block.a + block.size, block.b + block.size
    misordered = _remove_pairs(found, wanted, lambda word: word)
    wrong_form = _remove_pairs(found, wanted, lambda word: word.lower()[:_STEM])
    wrong_word = (
        Counter(unmatched.gap for unmatched in found) & Counter(unmatched.gap for unmatched in wanted)
    ).total()
    return Errors(len(wanted) - wrong_word, len(found) - wrong_word, misordered, wrong_form, wrong_word)


def _remove_pairs(found: list[_UnmatchedWord], wanted: list[_UnmatchedWord], key: Callable[[str], str]) -> int:
    """Remove the pairs that have the same key and stem from both lists, and count them."""
    waiting, unpaired = defaultdict(list), []
    for unmatched in wanted:
        waiting[key(unmatched.word)].append(unmatched)
    for unmatched in found:
        others = waiting[key(unmatched.word)]
        if partner := next((other for other in others if _same_stem(unmatched.word, other.word)), None):
            others.remove(partner)
        else:
            unpaired.append(unmatched)
    pairs = len(found) - len(unpaired)
    found[:], wanted[:] = unpaired, [unmatched for others in waiting.values() for unmatched in others]
    return pairs


def _same_stem(first: str, second: str) -> bool:
    """Whether the words' common prefix, ignoring case, is over half of the longer one."""
    return 2 * Prefix.similarity(first.lower(), second.lower()) > max(len(first), len(second))
