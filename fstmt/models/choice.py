"""Choosing among a word's tuples by the source words around it.

Each word has up to CHOICES outcomes: its most frequent tuples, and "any other". A feature holds a weight for every
outcome in one row, so a single look-up scores them all.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs, single, unsigned
from fstmt.core.jit import inline, kernel, prefetch
from fstmt.core.loglinear import STEP, bounded, feature_slot, quantised, softmax, table_size
from fstmt.core.ragged import ranks_within
from fstmt.core.table import intern, pair_keys
from fstmt.fst.context import HERE, Context

CHOICE_BITS = 4
CHOICES = 1 << CHOICE_BITS
_FEATURES = 16
_RATE = 0.2


class ChoiceModel(NamedTuple):
    prior: Floats  # log frequencies: words by outcomes
    weights: Array  # quantised: feature slots by outcomes


def rank_choices(words: Ints, tuples: Ints) -> Ints:
    """For each occurrence of a word in a tuple, which of the word's outcomes that is."""
    pairs, firsts = intern(pair_keys(words, tuples))
    ranks = ranks_within(words[firsts], -np.bincount(pairs))
    return np.minimum(ranks, CHOICES - 1).astype(np.int32)[pairs]


def train_choice_model(context: Context, choices: Ints, vocab_size: int) -> ChoiceModel:
    """`choices` has the outcome of each arc of `context`."""
    words = context.words[:-1, HERE]
    counts = np.bincount(words * CHOICES + choices, minlength=vocab_size * CHOICES).reshape(vocab_size, CHOICES)
    prior = np.log(np.maximum(counts - 0.5, 0.25)).astype(np.float32)
    weights = np.zeros((table_size(len(choices), 2, 1 << 21), CHOICES), np.float32)
    # Every feature involves the word, so taking one word at a time keeps its weights in the processor's cache.
    shuffled = np.random.default_rng(0).permutation(len(choices))
    order = shuffled[np.argsort(-words[shuffled], kind="stable")]
    _train(context.words[order], context.classes[order], choices[order], prior, weights)
    return ChoiceModel(prior, quantised(weights))


@inline
def _find_features(words: Ints, classes: Ints, size: int, slots: Longs) -> None:
    word = words[HERE]
    slots[0] = feature_slot(size, 0, word, words[HERE - 1], 0)
    slots[1] = feature_slot(size, 1, word, words[HERE + 1], 0)
    slots[2] = feature_slot(size, 2, word, words[HERE - 2], 0)
    slots[3] = feature_slot(size, 3, word, words[HERE + 2], 0)
    slots[4] = feature_slot(size, 4, word, words[HERE - 3], 0)
    slots[5] = feature_slot(size, 5, word, words[HERE + 3], 0)
    slots[6] = feature_slot(size, 6, word, classes[HERE - 1], 0)
    slots[7] = feature_slot(size, 7, word, classes[HERE + 1], 0)
    slots[8] = feature_slot(size, 8, word, classes[HERE - 2], 0)
    slots[9] = feature_slot(size, 9, word, classes[HERE + 2], 0)
    slots[10] = feature_slot(size, 10, word, classes[HERE - 3], 0)
    slots[11] = feature_slot(size, 11, word, classes[HERE + 3], 0)
    slots[12] = feature_slot(size, 12, word, classes[HERE - 1], classes[HERE + 1])
    slots[13] = feature_slot(size, 13, word, classes[HERE + 1], classes[HERE + 2])
    slots[14] = feature_slot(size, 14, word, classes[HERE - 1], classes[HERE - 2])
    slots[15] = feature_slot(size, 15, word, 0, 0)


@inline
def _score(prior: Floats, weights: Array, scale: float, slots: Longs, scores: Floats) -> None:
    for choice in range(CHOICES):
        total = single(0)
        for feature in range(_FEATURES):
            total += single(weights[unsigned(slots[feature]), choice])
        scores[choice] = prior[choice] + single(scale) * total


@kernel
def _train(words: Ints, classes: Ints, choices: Ints, prior: Floats, weights: Floats) -> None:
    """One pass of AdaGrad, with a step size for each feature."""
    slots, error, squares = (
        np.empty(_FEATURES, np.int64),
        np.empty(CHOICES, np.float32),
        np.ones(len(weights), np.float32),
    )
    for example in range(len(choices)):
        _find_features(words[example], classes[example], len(weights), slots)
        _score(prior[words[example, HERE]], weights, 1.0, slots, error)
        softmax(error, CHOICES, error)
        error[choices[example]] -= 1
        square = error[choices[example]] ** 2
        for slot in slots:
            squares[slot] += square
            row, step = weights[unsigned(slot)], single(_RATE) / np.sqrt(squares[slot])
            for choice in range(CHOICES):
                row[choice] = bounded(row[choice] - step * error[choice])


@kernel
def choice_costs(model: ChoiceModel, context: Context) -> Floats:
    """The cost of each outcome of each arc."""
    costs = np.empty((len(context.regret), CHOICES), np.float32)
    slots, unused = np.empty((len(costs), _FEATURES), np.int64), np.empty(CHOICES, np.float32)
    for arc in range(len(costs)):
        _find_features(context.words[arc], context.classes[arc], len(model.weights), slots[arc])
    for arc in range(len(costs)):
        for slot in slots[min(arc + 2, len(costs) - 1)]:
            prefetch(model.weights, slot * CHOICES)
        _score(model.prior[context.words[arc, HERE]], model.weights, STEP, slots[arc], costs[arc])
        normaliser = softmax(costs[arc], CHOICES, unused)
        for choice in range(CHOICES):
            costs[arc, choice] = normaliser - costs[arc, choice]
    return costs
