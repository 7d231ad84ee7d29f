"""Clipped n-gram matches, from which BLEU, chrF, NIST and PER are all made."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged

_ABSENT = -1


class ReferenceNgrams(NamedTuple):
    """A trie of each sentence's reference n-grams. Node i is the root for sentence i; shorter n-grams come first."""

    order: int
    first_child: Longs  # the children of node n are first_child[n]:first_child[n + 1], sorted by word
    word: Longs
    limit: Longs  # the most times that one reference has the n-gram
    occurrences: Longs  # how often all the sentence's references have it
    worth: Doubles  # what a match adds

    @staticmethod
    def of(references: Sequence[Ragged], order: int) -> "ReferenceNgrams":
        """Index the n-grams up to `order`. Each of `references` has a row for every sentence."""
        size, text = references[0].size, Ragged.concatenate(references)
        reference, sentence = np.divmod(text.owners().astype(np.int64), max(size, 1))
        ends = text.offsets[1:][text.owners()]
        keys, counts = [np.full(size, -1 << 32)], [np.zeros((size, len(references)), np.int64)]
        position, node = np.arange(len(text.values)), sentence
        for _ in range(order):
            distinct, child = np.unique(node << 32 | text.values[position], return_inverse=True)
            cells = np.bincount(child * len(references) + reference[position], None, len(distinct) * len(references))
            goes_on = position + 1 < ends[position]
            position, node = position[goes_on] + 1, child[goes_on] + sum(map(len, keys))
            keys.append(distinct)
            counts.append(cells.reshape(-1, len(references)))
        parent, word = np.divmod(np.concatenate(keys), 1 << 32)
        first_child, count = np.searchsorted(parent, np.arange(len(word) + 1)), np.concatenate(counts)
        return ReferenceNgrams(order, first_child, word, count.max(axis=1), count.sum(axis=1), np.ones(len(word)))

    def matches(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        """The clipped matches, weighted by `worth`: a row for each hypothesis, a column for each n-gram length."""
        matches = np.zeros((hypotheses.size, self.order))
        last_user, uses = np.full(len(self.word), -1), np.zeros(len(self.word), np.int64)
        _add_matches(self, hypotheses, np.ascontiguousarray(sentences, np.int32), last_user, uses, matches)
        return matches


def ngram_totals(lengths: Longs, order: int) -> Longs:
    """How many n-grams of each length there are in sentences of these lengths."""
    return np.maximum(lengths[:, None] - np.arange(order), 0)


@inline
def _find_child(trie: ReferenceNgrams, node: int, word: int) -> int:
    """The child of `node` under `word`, by binary search, or _ABSENT."""
    low, high = trie.first_child[node], trie.first_child[node + 1]
    if low == high:
        return _ABSENT
    while high - low > 1:
        middle = (low + high) >> 1
        if trie.word[middle] <= word:
            low = middle
        else:
            high = middle
    return low if trie.word[low] == word else _ABSENT


@kernel
def _add_matches(
    trie: ReferenceNgrams, hypotheses: Ragged, sentences: Ints, last_hypothesis: Longs, uses: Longs, matches: Doubles
) -> None:
    """Add the clipped matches to `matches`. `uses` counts each node's n-gram within its `last_hypothesis`."""
    for hypothesis in range(len(sentences)):
        end = hypotheses.offsets[hypothesis + 1]
        for start in range(hypotheses.offsets[hypothesis], end):
            node = sentences[hypothesis]
            for position in range(start, end):
                node = _find_child(trie, node, hypotheses.values[position])
                if node == _ABSENT:
                    break
                uses[node] = uses[node] + 1 if last_hypothesis[node] == hypothesis else 1
                last_hypothesis[node] = hypothesis
                if uses[node] <= trie.limit[node]:
                    matches[hypothesis, position - start] += trie.worth[node]
