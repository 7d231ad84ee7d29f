"""BLEU (Papineni et al., 2002) on word ids, equal to sacrebleu's with no tokeniser."""

from collections.abc import Sequence

import numpy as np

from fstmt.core.arrays import Doubles, Ints
from fstmt.core.ragged import Ragged
from fstmt.metrics.metric import given_references, ratio, reference_lengths
from fstmt.metrics.ngrams import ReferenceNgrams, ngram_totals

ORDER = 4


class Bleu:
    """The BLEU metric, with sacrebleu's exponential smoothing.

    Its statistics are the matches of each n-gram length, the n-grams of each length, and the reference length.
    """

    def __init__(self, references: Sequence[Ragged]) -> None:
        self.ngrams = ReferenceNgrams.of(references, ORDER)
        # Sorted, so that the shorter of two equally close references counts. A missing one is never the closest.
        self.lengths = np.sort(np.where(given_references(references), reference_lengths(references), np.inf), axis=1)

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        lengths = hypotheses.lengths
        closest = np.abs(self.lengths[sentences] - lengths[:, None]).argmin(axis=1)
        matches = self.ngrams.matches(hypotheses, sentences)
        return np.column_stack([matches, ngram_totals(lengths, ORDER), self.lengths[sentences, closest]])

    @staticmethod
    def score(totals: Doubles) -> Doubles:
        matches, ngrams, reference_length = totals[..., :ORDER], totals[..., ORDER:-1], totals[..., -1]
        # The first length with no match gets half of one, the next a quarter, and so on.
        smoothed = np.maximum(matches, 0.5 ** np.cumsum(matches < 1, axis=-1))
        precision = ratio(smoothed, ngrams).prod(axis=-1) ** (1 / ORDER)
        brevity = np.exp(np.minimum(0, 1 - ratio(reference_length, ngrams[..., 0])))
        return 100 * brevity * precision * (matches[..., 0] > 0)
