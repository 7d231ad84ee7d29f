"""Choosing among a word's tuples by the source words around it.

Each word has up to CHOICES outcomes: its most frequent tuples, and "any other". A feature holds a weight for every
outcome in one row, so a single look-up scores them all.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.loglinear import feature_slot, softmax, table_size
from fstmt.core.table import intern
from fstmt.fst.context import HERE, Context
from fstmt.models.bitext import pair_keys
from fstmt.models.tuples import ranks_within

CHOICE_BITS = 4
CHOICES = 1 << CHOICE_BITS
_FEATURES = 16
_STEP = 1 / 32  # stored weights are multiples of this
import os

_EPOCHS = int(os.environ.get("CE", 2))
_RATE = float(os.environ.get("CR", 0.1))


class ChoiceModel(NamedTuple):
    outcomes: Ints  # how many each word has
    prior: Floats  # log frequencies: words by outcomes
    weights: Array  # int8: feature slots by outcomes


def rank_choices(words: Ints, tuples: Ints) -> Ints:
    """For each occurrence of a word in a tuple, which of the word's outcomes that is."""
    pairs, firsts = intern(pair_keys(words, tuples))
    ranks = ranks_within(words[firsts], -np.bincount(pairs))
    return np.minimum(ranks, CHOICES - 1).astype(np.int32)[pairs]


def train_choice_model(context: Context, choices: Ints, vocab_size: int) -> ChoiceModel:
    """`choices` has the outcome of each arc of `context`."""
    words = context.words[:-1, HERE]
    counts = np.bincount(words * CHOICES + choices, minlength=vocab_size * CHOICES).reshape(vocab_size, CHOICES)
    outcomes = np.minimum((counts > 0).sum(axis=1) + 1, CHOICES).astype(np.int32)
    prior = np.log(np.maximum(counts - 0.5, 0.25)).astype(np.float32)
    weights = np.zeros((table_size(len(choices), 1, 1 << 21), CHOICES), np.float32)
    squares = np.ones(len(weights), np.float32)
    random = np.random.default_rng(0)
    for _ in range(_EPOCHS):
        _train_epoch(context, choices, random.permutation(len(choices)), outcomes, prior, weights, squares, _RATE)
    return ChoiceModel(outcomes, prior, np.clip(np.rint(weights / _STEP), -127, 127).astype(np.int8))


@inline
def _find_features(context: Context, arc: int, size: int, slots: Longs) -> None:
    words, classes, word = context.words[arc], context.classes[arc], context.words[arc, HERE]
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
def _predict(prior: Floats, outcomes: int, weights: Array, scale: float, slots: Longs, probabilities: Floats) -> None:
    for choice in range(CHOICES):
        probabilities[choice] = prior[choice]
    for slot in slots:
        for choice in range(CHOICES):
            probabilities[choice] += np.float32(scale) * np.float32(weights[slot, choice])
    softmax(probabilities, outcomes)
    for choice in range(outcomes, CHOICES):
        probabilities[choice] = 0


@kernel
def _train_epoch(
    context: Context,
    choices: Ints,
    order: Longs,
    outcomes: Ints,
    prior: Floats,
    weights: Floats,
    squares: Floats,
    rate: float,
) -> None:
    """AdaGrad, with one step size for each feature."""
    slots, error = np.empty(_FEATURES, np.int64), np.empty(CHOICES, np.float32)
    for arc in order:
        word = context.words[arc, HERE]
        _find_features(context, arc, len(weights), slots)
        _predict(prior[word], outcomes[word], weights, 1.0, slots, error)
        error[choices[arc]] -= 1
        for slot in slots:
            squares[slot] += error[choices[arc]] ** 2
            step = np.float32(rate) / np.sqrt(squares[slot])
            for choice in range(CHOICES):
                weights[slot, choice] -= step * error[choice]


@kernel
def choice_costs(model: ChoiceModel, context: Context) -> Floats:
    """The cost of each outcome of each arc."""
    costs = np.empty((len(context.regret), CHOICES), np.float32)
    slots = np.empty(_FEATURES, np.int64)
    for arc in range(len(costs)):
        word, row = context.words[arc, HERE], costs[arc]
        outcomes = model.outcomes[word]
        _find_features(context, arc, len(model.weights), slots)
        _predict(model.prior[word], outcomes, model.weights, _STEP, slots, row)
        for choice in range(CHOICES):
            row[choice] = -np.log(row[choice]) if choice < outcomes else row[outcomes - 1]
    return costs
