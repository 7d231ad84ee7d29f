"""Building a model from unsorted lists of n-grams, such as an ARPA file's, which may omit contexts and suffixes."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints
from fstmt.core.ragged import lengths_to_offsets
from fstmt.core.vocab import END
from fstmt.ngram.model import Level, NgramModel, Ngrams, ngram_keys

_UNLISTED_WORD_COST = 100 * np.log(10)  # as in KenLM


class NgramList(NamedTuple):
    """The n-grams of one order."""

    words: Ints  # a row for each
    cost: Floats
    backoff: Floats


class RepeatedNgramError(Exception):
    """Row `row` of the list of this order repeats an earlier n-gram."""

    def __init__(self, order: int, row: int) -> None:
        super().__init__(f"{order}-gram {row} repeats an earlier one")
        self.order, self.row = order, row


def build_model_from_lists(ngram_lists: Sequence[NgramList], vocab_size: int) -> NgramModel:
    """A model from a list for each order, from unigrams up. Raises RepeatedNgramError for a duplicate.

    Missing contexts and suffixes are added at the cost that backing off gives them, which changes no score.
    """
    levels: list[Level] = []
    # For each listed n-gram of this order or higher, the index of each of its sub-n-grams of this order.
    subgrams = [ngram_list.words for ngram_list in ngram_lists]
    for order, ngram_list in enumerate(ngram_lists, 1):
        if order == 1:
            ngrams, cost = Ngrams.unigrams(vocab_size), np.full(vocab_size, _UNLISTED_WORD_COST, np.float32)
        else:
            ngrams, subgrams = _extend_subgrams(levels[-1].ngrams, subgrams[1:], ngram_lists[order - 1 :])
            cost = levels[-1].backoff[ngrams.context] + levels[-1].cost[ngrams.suffix]
        listed, backoff = subgrams[0][:, 0], np.zeros(ngrams.size, np.float32)
        _check_distinct(listed, order)
        cost[listed] = ngram_list.cost
        if order < len(ngram_lists):
            backoff[listed] = np.where(ngram_list.words[:, -1] == END, 0, ngram_list.backoff)
        levels.append(Level(ngrams, cost, backoff))
    levels[0].cost[:END] = np.inf
    return NgramModel(levels)


def _extend_subgrams(
    lower: Ngrams, subgrams: Sequence[Ints], ngram_lists: Sequence[NgramList]
) -> tuple[Ngrams, list[Ints]]:
    """Extend each sub-n-gram by the word that follows it. Returns the distinct results, and the index of each."""
    contexts = [subgram[:, :-1] for subgram in subgrams]
    keys = [
        ngram_keys(context, ngram_list.words[:, -context.shape[1] :]).ravel()
        for context, ngram_list in zip(contexts, ngram_lists, strict=True)
    ]
    distinct, index = np.unique(np.concatenate(keys), return_inverse=True)
    pieces = np.split(index.astype(np.int32), lengths_to_offsets([len(piece) for piece in keys])[1:-1])
    ngrams = lower.build_next_order((distinct >> 32).astype(np.int32), distinct.astype(np.int32))
    return ngrams, [piece.reshape(context.shape) for piece, context in zip(pieces, contexts, strict=True)]


def _check_distinct(indices: Ints, order: int) -> None:
    repeated = np.bincount(indices)[indices] > 1
    if repeated.any():
        raise RepeatedNgramError(order, int(np.flatnonzero(indices == indices[repeated][0])[1]))
