"""Linear interpolation of back-off models, merged into one (Stolcke 2002).

An n-gram that any of the models lists gets exactly the interpolated probability. The rest back off, which is an
approximation.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, UNKNOWN
from fstmt.ngram.compile import compile_model
from fstmt.ngram.model import Level, NgramModel, Ngrams, ngram_keys, probability_to_cost
from fstmt.ngram.score import score_words

_EM_ITERATIONS = 200
_MIN_MASS = 1e-9


class MixturePart(NamedTuple):
    """One of the models to be interpolated."""

    model: NgramModel
    ids: Ints  # the mixture's id for each of its words


class _AlignedLevel(NamedTuple):
    """One order of a part, aligned with the mixture's n-grams of that order."""

    indices: Array  # of each of the part's n-grams among the mixture's
    probability: Doubles  # of each of the mixture's n-grams under the part, backing off if need be
    backoff: Doubles


def mix_models(parts: Sequence[MixturePart], weights: Sequence[float] | Doubles, vocab_size: int) -> NgramModel:
    """Interpolate the parts with the given weights, over a common vocabulary.

    A part's probability for UNKNOWN is shared evenly among all the words that it lacks.
    """
    ngrams, aligned = Ngrams.unigrams(vocab_size), [_align_unigrams(part, vocab_size) for part in parts]
    levels: list[Level] = []
    lower = np.zeros(0)
    for order in range(max(part.model.order for part in parts)):
        if order:
            ngrams, aligned = _align_next_order(parts, order, ngrams, aligned)
        probability = np.sum([weight * each.probability for weight, each in zip(weights, aligned, strict=True)], axis=0)
        if order:
            unlisted_mass, unlisted_mass_below = (
                np.maximum(1 - np.bincount(ngrams.context, mass, len(lower)), _MIN_MASS)
                for mass in (probability, lower[ngrams.suffix])
            )
            levels[-1].backoff[:] = probability_to_cost(unlisted_mass / unlisted_mass_below)
        levels.append(Level(ngrams, probability_to_cost(probability), np.zeros(ngrams.size, np.float32)))
        lower = probability
    return NgramModel(levels)


def _align_unigrams(part: MixturePart, vocab_size: int) -> _AlignedLevel:
    """A part's unigram distribution over the mixture's vocabulary."""
    _, cost, backoff = part.model.levels[0]
    own = np.exp(-cost.astype(np.float64))
    probability = np.full(vocab_size, own[UNKNOWN] / (vocab_size - len(own) + 1))
    shared = probability[UNKNOWN]
    probability[part.ids], probability[UNKNOWN], probability[:END] = own, shared, 0
    backoffs = np.ones(vocab_size)
    backoffs[part.ids] = np.exp(-backoff.astype(np.float64))
    return _AlignedLevel(part.ids, probability / probability.sum(), backoffs)


def _align_next_order(
    parts: Sequence[MixturePart], order: int, shorter: Ngrams, below: Sequence[_AlignedLevel]
) -> tuple[Ngrams, list[_AlignedLevel]]:
    """The union of the parts' n-grams in the level with index `order`, and each part aligned with it."""
    empty_level = Level(Ngrams.unigrams(0), np.zeros(0, np.float32), np.zeros(0, np.float32))
    levels = [part.model.levels[order] if order < part.model.order else empty_level for part in parts]
    keys = [
        ngram_keys(lower.indices[level.ngrams.context], part.ids[level.ngrams.word])
        for part, level, lower in zip(parts, levels, below, strict=True)
    ]
    union = np.sort(np.concatenate(keys))  # np.unique would hash them, which is far slower
    union = union[np.diff(union, prepend=-1) > 0]
    ngrams, aligned = shorter.build_next_order((union >> 32).astype(np.int32), union.astype(np.int32)), []
    for part_keys, level, lower in zip(keys, levels, below, strict=True):
        index, backoff = np.searchsorted(union, part_keys), np.ones(len(union))
        probability = lower.backoff[ngrams.context] * lower.probability[ngrams.suffix]
        probability[index], backoff[index] = np.exp(-np.array([level.cost, level.backoff], np.float64))
        aligned.append(_AlignedLevel(index, probability, backoff))
    return ngrams, aligned


def score_known_words(model: NgramModel, sentences: Ragged) -> Doubles:
    """The probability of each known word of the text, and of each sentence's end."""
    fst = compile_model(model)
    known = np.insert(sentences.values != UNKNOWN, sentences.offsets[1:], True)
    return np.exp(-score_words(fst, sentences, fst.start, add_end=True)[known].astype(np.float64))


def score_under_parts(parts: Sequence[MixturePart], sentences: Ragged, vocab_size: int) -> Doubles:
    """A row of `score_known_words` for each part, over the common vocabulary."""
    return np.array([score_known_words(mix_models([part], [1.0], vocab_size), sentences) for part in parts])


def fit_mixture_weights(probabilities: Doubles) -> Doubles:
    """The mixture weights that maximise a text's likelihood, by EM. `probabilities` has a row for each part."""
    weights = np.full(len(probabilities), 1 / len(probabilities))
    for _ in range(_EM_ITERATIONS):
        shares = weights[:, None] * np.maximum(probabilities, np.finfo(np.float32).tiny)
        weights = (shares / shares.sum(axis=0)).mean(axis=1)
    return weights


def restrict_vocabulary(model: NgramModel, vocab_size: int) -> NgramModel:
    """The model without the n-grams that hold an id of `vocab_size` or more. No other text's score changes."""
    keep = [np.ones(1, np.bool_)]
    for (context, word, _), *_ in model.levels:
        keep.append(keep[-1][context] & (word < vocab_size))
    return model.keep_ngrams(keep[1:])
