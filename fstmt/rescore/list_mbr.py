"""Minimum Bayes risk over lists of sentences: BLEU against the list's expected statistics (DeNero et al., 2009).

Averaging the statistics, not the scores, takes time linear in the length of the list.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.rescore.ngram_posteriors import BLEU_ORDER


class SentenceLists(NamedTuple):
    """A batch of n-best lists: list i is the sentences `first[i]:first[i + 1]`, of which there is at least one."""

    first: Longs
    sentences: Ragged

    def owners(self) -> Longs:
        """The list that each sentence is in."""
        return np.repeat(np.arange(len(self.first) - 1), np.diff(self.first))

    def softmax(self, costs: Array) -> Doubles:
        """Probabilities in proportion to exp(-cost), which add up to 1 in each list."""
        owner = self.owners()
        shares = np.exp(np.minimum.reduceat(costs, self.first[:-1])[owner] - costs)
        return shares / np.bincount(owner, shares)[owner]

    def best(self, gains: Array) -> Longs:
        """The index of each list's sentence with the highest gain. Ties, up to rounding, go to the first."""
        return np.lexsort((-gains.round(9), self.owners()))[self.first[:-1]]


def expected_bleu(lists: SentenceLists, probabilities: Array) -> Doubles:
    """Each sentence's BLEU, from 0 to 1, with the expected matches and length over its list.

    One is added to the counts of all but unigrams. Orders longer than the sentence are left out, and an empty one
    matches only itself.
    """
    words, owner, lengths = lists.sentences.values, lists.sentences.owners(), lists.sentences.lengths
    list_of, position = lists.owners(), np.arange(len(words))
    precision, ngram = np.ones(len(lengths)), list_of[owner].astype(np.int32)
    for order in range(BLEU_ORDER):
        fits = position + order < lists.sentences.offsets[owner + 1]
        position, owner = position[fits], owner[fits]
        ngram, _ = intern_keys(pair_keys(ngram[fits], words[position + order]))
        # An n-gram's second occurrence in a sentence matches only second occurrences, which is BLEU's clipping.
        occurrence, _ = intern_keys(pair_keys(ngram, _count_earlier_occurrences(pair_keys(owner, ngram))))
        matches = np.bincount(owner, np.bincount(occurrence, probabilities[owner])[occurrence], len(lengths))
        added = 1 if order else (lengths == 0) * np.bincount(list_of, probabilities * (lengths == 0))[list_of]
        precision *= (matches + added) / np.maximum(lengths - order + (order > 0), 1)
    expected_length = np.bincount(list_of, probabilities * lengths)[list_of]
    return precision ** (1 / np.clip(lengths, 1, BLEU_ORDER)) * np.exp(
        np.minimum(0, 1 - (expected_length + 1) / (lengths + 1))
    )


def _count_earlier_occurrences(keys: Longs) -> Longs:
    """How many times each key has occurred before."""
    numbers, _ = intern_keys(keys)
    order = np.argsort(numbers, kind="stable")
    ranks = np.empty(len(keys), np.int64)
    ranks[order] = np.arange(len(keys)) - lengths_to_offsets(np.bincount(numbers))[numbers[order]]
    return ranks
