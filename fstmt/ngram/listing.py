"""A model from plain lists of n-grams, which may be in any order and may lack some of their own parts."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints
from fstmt.core.ragged import offsets_of
from fstmt.core.vocab import END
from fstmt.ngram.model import Level, NgramModel, Ngrams, ngram_keys

_UNLISTED_WORD_COST = 100 * np.log(10)  # as in KenLM


class Listing(NamedTuple):
    """The n-grams of one order."""

    words: Ints  # a row for each
    cost: Floats
    backoff: Floats


class RepeatedNgramError(Exception):
    def __init__(self, order: int, row: int) -> None:
        super().__init__(f"{order}-gram {row} repeats an earlier one")
        self.order, self.row = order, row


def assemble(listings: Sequence[Listing], vocab_size: int) -> NgramModel:
    """Absent parts of listed n-grams are added at the cost that backing off gives them, which changes no score."""
    levels: list[Level] = []
    # For each n-gram of this order or higher, the index of each of its parts of this order.
    parts = [listing.words for listing in listings]
    for order, listing in enumerate(listings, 1):
        if order == 1:
            ngrams, cost = Ngrams.unigrams(vocab_size), np.full(vocab_size, _UNLISTED_WORD_COST, np.float32)
        else:
            ngrams, parts = _longer_parts(levels[-1].ngrams, parts[1:], listings[order - 1 :])
            cost = levels[-1].backoff[ngrams.context] + levels[-1].cost[ngrams.suffix]
        listed, backoff = parts[0][:, 0], np.zeros(ngrams.size, np.float32)
        _check_distinct(listed, order)
        cost[listed] = listing.cost
        if order < len(listings):
            backoff[listed] = np.where(listing.words[:, -1] == END, 0, listing.backoff)
        levels.append(Level(ngrams, cost, backoff))
    levels[0].cost[:END] = np.inf
    return NgramModel(levels)


def _longer_parts(lower: Ngrams, parts: Sequence[Ints], listings: Sequence[Listing]) -> tuple[Ngrams, list[Ints]]:
    """Extend each part by the word that follows it. Returns the distinct results, and the index of each."""
    contexts = [part[:, :-1] for part in parts]
    keys = [
        ngram_keys(context, listing.words[:, -context.shape[1] :]).ravel()
        for context, listing in zip(contexts, listings, strict=True)
    ]
    distinct, index = np.unique(np.concatenate(keys), return_inverse=True)
    pieces = np.split(index.astype(np.int32), offsets_of([len(piece) for piece in keys])[1:-1])
    ngrams = lower.extended((distinct >> 32).astype(np.int32), distinct.astype(np.int32))
    return ngrams, [piece.reshape(context.shape) for piece, context in zip(pieces, contexts, strict=True)]


def _check_distinct(indices: Ints, order: int) -> None:
    repeated = np.bincount(indices)[indices] > 1
    if repeated.any():
        raise RepeatedNgramError(order, int(np.flatnonzero(indices == indices[repeated][0])[1]))
