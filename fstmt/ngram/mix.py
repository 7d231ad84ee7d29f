"""Linear interpolation of back-off models, merged into one (Stolcke 2002).

An n-gram that any part lists gets exactly the interpolated probability. The rest back off, which is an approximation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, UNKNOWN
from fstmt.ngram.compile import compile_model
from fstmt.ngram.model import Level, NgramModel, Ngrams, cost_of, ngram_keys
from fstmt.ngram.score import word_costs

_ROUNDS = 200
_LEAST_MASS = 1e-9


class Part(NamedTuple):
    model: NgramModel
    ids: Ints  # the mixture's id for each of its words


class _Placed(NamedTuple):
    """One order of a part, among the mixture's n-grams of that order."""

    places: Array  # of each of its own n-grams
    probability: Doubles  # of each of the mixture's, by backing off if need be
    backoff: Doubles


def mix(parts: Sequence[Part], weights: Sequence[float] | Doubles, vocab_size: int) -> NgramModel:
    """A part's probability for unknown words is shared out evenly among all the words that it lacks."""
    ngrams, placed = Ngrams.unigrams(vocab_size), [_unigrams(part, vocab_size) for part in parts]
    levels: list[Level] = []
    lower = np.zeros(0)
    for order in range(max(part.model.order for part in parts)):
        if order:
            ngrams, placed = _next_order(parts, order, ngrams, placed)
        probability = np.sum([weight * each.probability for weight, each in zip(weights, placed, strict=True)], axis=0)
        if order:
            left, left_below = (
                np.maximum(1 - np.bincount(ngrams.context, mass, len(lower)), _LEAST_MASS)
                for mass in (probability, lower[ngrams.suffix])
            )
            levels[-1].backoff[:] = cost_of(left / left_below)
        levels.append(Level(ngrams, cost_of(probability), np.zeros(ngrams.size, np.float32)))
        lower = probability
    return NgramModel(levels)


def _unigrams(part: Part, vocab_size: int) -> _Placed:
    _, cost, backoff = part.model.levels[0]
    own = np.exp(-cost.astype(np.float64))
    probability = np.full(vocab_size, own[UNKNOWN] / (vocab_size - len(own) + 1))
    shared = probability[UNKNOWN]
    probability[part.ids], probability[UNKNOWN], probability[:END] = own, shared, 0
    backoffs = np.ones(vocab_size)
    backoffs[part.ids] = np.exp(-backoff.astype(np.float64))
    return _Placed(part.ids, probability / probability.sum(), backoffs)


def _next_order(
    parts: Sequence[Part], order: int, shorter: Ngrams, below: Sequence[_Placed]
) -> tuple[Ngrams, list[_Placed]]:
    nothing = Level(Ngrams.unigrams(0), np.zeros(0, np.float32), np.zeros(0, np.float32))
    levels = [part.model.levels[order] if order < part.model.order else nothing for part in parts]
    keys = [
        ngram_keys(lower.places[level.ngrams.context], part.ids[level.ngrams.word])
        for part, level, lower in zip(parts, levels, below, strict=True)
    ]
    union = np.sort(np.concatenate(keys))  # np.unique would hash them, which is far slower
    union = union[np.diff(union, prepend=-1) > 0]
    ngrams, placed = shorter.extended((union >> 32).astype(np.int32), union.astype(np.int32)), []
    for own, level, lower in zip(keys, levels, below, strict=True):
        index, backoff = np.searchsorted(union, own), np.ones(len(union))
        probability = lower.backoff[ngrams.context] * lower.probability[ngrams.suffix]
        probability[index], backoff[index] = np.exp(-np.array([level.cost, level.backoff], np.float64))
        placed.append(_Placed(index, probability, backoff))
    return ngrams, placed


def word_probabilities(model: NgramModel, sentences: Ragged) -> Doubles:
    """The probability of each known word of the text, and of each sentence's end."""
    fst = compile_model(model)
    known = np.insert(sentences.values != UNKNOWN, sentences.offsets[1:], True)
    return np.exp(-word_costs(fst, sentences, fst.start, close=True)[known].astype(np.float64))


def part_probabilities(parts: Sequence[Part], sentences: Ragged, vocab_size: int) -> Doubles:
    """A row of `word_probabilities` for each part, over the common vocabulary."""
    return np.array([word_probabilities(mix([part], [1.0], vocab_size), sentences) for part in parts])


def fit_weights(probabilities: Doubles) -> Doubles:
    """The weights that make a text likeliest, by expectation maximisation. Each part gives a row."""
    weights = np.full(len(probabilities), 1 / len(probabilities))
    for _ in range(_ROUNDS):
        shares = weights[:, None] * np.maximum(probabilities, np.finfo(np.float32).tiny)
        weights = (shares / shares.sum(axis=0)).mean(axis=1)
    return weights


def within(model: NgramModel, vocab_size: int) -> NgramModel:
    """The model without the n-grams that hold an id of `vocab_size` or more. No other text's score changes."""
    keep = [np.ones(1, np.bool_)]
    for (context, word, _), *_ in model.levels:
        keep.append(keep[-1][context] & (word < vocab_size))
    return model.filtered(keep[1:])
