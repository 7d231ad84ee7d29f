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
    missing: int
    extra: int
    misordered: int
    wrong_form: int
    wrong_word: int


class _Stray(NamedTuple):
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
    """Words outside the longest common subsequence are paired off: equal ones, then similar ones, then by place."""
    found, wanted, found_at, wanted_at = [], [], 0, 0
    for gap, block in enumerate(LCSseq.editops(hypothesis, reference).as_matching_blocks()):
        found += [_Stray(word, gap) for word in hypothesis[found_at : block.a]]
        wanted += [_Stray(word, gap) for word in reference[wanted_at : block.b]]
        found_at, wanted_at = block.a + block.size, block.b + block.size
    misordered = _pair_off(found, wanted, lambda word: word)
    wrong_form = _pair_off(found, wanted, lambda word: word.lower()[:_STEM])
    wrong_word = (Counter(stray.gap for stray in found) & Counter(stray.gap for stray in wanted)).total()
    return Errors(len(wanted) - wrong_word, len(found) - wrong_word, misordered, wrong_form, wrong_word)


def _pair_off(found: list[_Stray], wanted: list[_Stray], key: Callable[[str], str]) -> int:
    """Remove the pairs that have the same key and stem from both lists, and count them."""
    waiting, unpaired = defaultdict(list), []
    for stray in wanted:
        waiting[key(stray.word)].append(stray)
    for stray in found:
        others = waiting[key(stray.word)]
        if partner := next((other for other in others if _same_stem(stray.word, other.word)), None):
            others.remove(partner)
        else:
            unpaired.append(stray)
    pairs = len(found) - len(unpaired)
    found[:], wanted[:] = unpaired, [stray for others in waiting.values() for stray in others]
    return pairs


def _same_stem(first: str, second: str) -> bool:
    return 2 * Prefix.similarity(first.lower(), second.lower()) > max(len(first), len(second))
