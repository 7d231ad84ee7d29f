"""The NIST score (Doddington, 2002): n-gram precision in which rare n-grams are worth more."""

from collections.abc import Sequence

import numpy as np

from fstmt.core.arrays import Doubles, Ints
from fstmt.core.ragged import Ragged
from fstmt.metrics.metric import mean_reference_lengths, ratio
from fstmt.metrics.ngrams import ReferenceNgrams, ngram_totals

ORDER = 5
_BREVITY = np.log(0.5) / np.log(2 / 3) ** 2  # two thirds of the length halves the score


class Nist:
    """The NIST metric.

    Its statistics are the information matched at each n-gram length, the n-grams, and the mean reference length.
    """

    def __init__(self, references: Sequence[Ragged]) -> None:
        ngrams = ReferenceNgrams.of(references, ORDER)
        self.ngrams = ngrams._replace(worth=_compute_information_weights(ngrams, references[0].size))
        self.lengths = mean_reference_lengths(references)

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        information = self.ngrams.matches(hypotheses, sentences)
        return np.column_stack([information, ngram_totals(hypotheses.lengths, ORDER), self.lengths[sentences]])

    @staticmethod
    def score(totals: Doubles) -> Doubles:
        information, ngrams, reference_length = totals[..., :ORDER], totals[..., ORDER:-1], totals[..., -1]
        relative_length = np.clip(ratio(ngrams[..., 0], reference_length), 1e-9, 1)
        return ratio(information, ngrams).sum(axis=-1) * np.exp(_BREVITY * np.log(relative_length) ** 2)


def _compute_information_weights(trie: ReferenceNgrams, roots: int) -> Doubles:
    """For each node, the bits that its last word carries after the words before it, in all the references."""
    bits, ngram = np.zeros(len(trie.word)), np.zeros(len(trie.word), np.int64)
    frequency = np.zeros(len(trie.word))
    start, end = 0, roots
    frequency[:roots] = trie.occurrences[roots : trie.first_child[roots]].sum()
    for _ in range(trie.order):
        parents = np.repeat(np.arange(start, end), np.diff(trie.first_child[start : end + 1]))
        start, end = end, end + len(parents)
        ngram[start:end] = np.unique(ngram[parents] << 32 | trie.word[start:end], return_inverse=True)[1]
        frequency[start:end] = np.bincount(ngram[start:end], trie.occurrences[start:end])[ngram[start:end]]
        bits[start:end] = np.log2(frequency[parents] / frequency[start:end])
    return bits
