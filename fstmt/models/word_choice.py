"""The word-choice model: a maximum-entropy classifier that predicts a word's tuple from its source context.

Each word has up to CHOICES outcomes: its most frequent tuples, and "any other". A hashed feature holds a weight for
every outcome in one row, so a single look-up scores them all.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fstmt.core.arrays import Array, Floats, Ints, Longs, single, unsigned
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.invariants import Shape, is_power_of_two, require
from fstmt.core.jit import inline, kernel, prefetch
from fstmt.core.loglinear import WEIGHT_STEP, clip_weight, feature_slot, quantise_weights, softmax, weight_table_size
from fstmt.core.ragged import Ragged, rank_within_groups, stable_argsort
from fstmt.core.shards import find_word_positions, shard_vocabulary
from fstmt.core.vocab import END, START
from fstmt.fst.arc_context import CENTRE, CONTEXT_WIDTH, Context, WordFeatures

CHOICE_BITS = 4
CHOICES = 1 << CHOICE_BITS
_FEATURES = 16
_LEARNING_RATE = 0.2


class ChoiceModel(NamedTuple):
    """The trained word-choice model. An outcome's score is its prior plus its features' weights."""

    prior: Annotated[Floats, Shape(None, CHOICES)]  # log frequencies: words by outcomes
    weights: Annotated[NDArray[np.int8], Shape(None, CHOICES)]  # quantised: feature slots by outcomes

    def check_invariants(self) -> None:
        require(is_power_of_two(len(self.weights)), "weights", "are not a hashed table")


def rank_choices(words: Ints, tuples: Ints, uses: Array | None = None) -> Ints:
    """Each (word, tuple) occurrence's outcome: the tuple's rank by frequency for that word, at most CHOICES - 1.

    Occurrence i counts `uses[i]` times.
    """
    pairs, firsts = intern_keys(pair_keys(words, tuples))
    ranks = rank_within_groups(words[firsts], -np.bincount(pairs, uses))
    return np.minimum(ranks, CHOICES - 1).astype(np.int32)[pairs]


def train_choice_model(
    source: Ragged, choices: Ints, features: WordFeatures, view: Callable[[Context], Context]
) -> ChoiceModel:
    """Train by one pass of AdaGrad.

    `choices` has the outcome of each word of `source`, and `view` maps a context to what the model sees of it.
    """
    vocab_size, margins = int(features.word.max()) + 1, ([START] * CONTEXT_WIDTH, [END] * CONTEXT_WIDTH)
    windows = sliding_window_view(source.framed(*margins).values, 2 * CONTEXT_WIDTH + 1)
    words, random = features.word[source.values], np.random.default_rng(0)
    prior = np.zeros((vocab_size, CHOICES), np.float32)
    # Two slots for each word of a small text; a large one has fewer new features for each.
    slots = max(weight_table_size(len(choices), 2, 1 << 21), weight_table_size(len(choices), 1 / 8, 1 << 23))
    weights, squared_gradients = np.zeros((slots, CHOICES), np.float32), np.ones(slots, np.float32)
    no_arcs: Array = np.zeros(0)
    # Every feature involves the word, so taking one word at a time keeps its weights in the processor's cache.
    for shard in reversed(shard_vocabulary(words, vocab_size)):
        positions = find_word_positions(words, shard)
        word, choice = words[positions] - shard.start, choices[positions]
        counts = np.bincount(word * CHOICES + choice, minlength=len(shard) * CHOICES).reshape(-1, CHOICES)
        prior[shard.start : shard.stop] = np.log(np.maximum(counts - 0.5, 0.25))
        shuffled = random.permutation(len(positions))
        order = shuffled[stable_argsort(len(shard) - word[shuffled])]
        sentences_before = np.searchsorted(source.offsets, positions, "right") - 1
        around = windows[(positions + 2 * CONTEXT_WIDTH * sentences_before)[order]]
        seen = view(Context(features.word[around], features.word_class[around], no_arcs, no_arcs, no_arcs))
        _train_adagrad(seen.words, seen.classes, choice[order], prior, weights, squared_gradients)
    return ChoiceModel(prior, quantise_weights(weights))


@inline
def _hash_features(words: Ints, classes: Ints, size: int, slots: Longs) -> None:
    """Write the weight-table slot of each feature of one context window to `slots`."""
    word = words[CENTRE]
    slots[0] = feature_slot(size, 0, word, words[CENTRE - 1], 0)
    slots[1] = feature_slot(size, 1, word, words[CENTRE + 1], 0)
    slots[2] = feature_slot(size, 2, word, words[CENTRE - 2], 0)
    slots[3] = feature_slot(size, 3, word, words[CENTRE + 2], 0)
    slots[4] = feature_slot(size, 4, word, words[CENTRE - 3], 0)
    slots[5] = feature_slot(size, 5, word, words[CENTRE + 3], 0)
    slots[6] = feature_slot(size, 6, word, classes[CENTRE - 1], 0)
    slots[7] = feature_slot(size, 7, word, classes[CENTRE + 1], 0)
    slots[8] = feature_slot(size, 8, word, classes[CENTRE - 2], 0)
    slots[9] = feature_slot(size, 9, word, classes[CENTRE + 2], 0)
    slots[10] = feature_slot(size, 10, word, classes[CENTRE - 3], 0)
    slots[11] = feature_slot(size, 11, word, classes[CENTRE + 3], 0)
    slots[12] = feature_slot(size, 12, word, classes[CENTRE - 1], classes[CENTRE + 1])
    slots[13] = feature_slot(size, 13, word, classes[CENTRE + 1], classes[CENTRE + 2])
    slots[14] = feature_slot(size, 14, word, classes[CENTRE - 1], classes[CENTRE - 2])
    slots[15] = feature_slot(size, 15, word, 0, 0)


@inline
def _score_outcomes(prior: Floats, weights: Array, scale: float, slots: Longs, scores: Floats) -> None:
    """Write each outcome's score: its prior, plus `scale` times the sum of its weights in `slots`."""
    for choice in range(CHOICES):
        total = single(0)
        for feature in range(_FEATURES):
            total += single(weights[unsigned(slots[feature]), choice])
        scores[choice] = prior[choice] + single(scale) * total


@kernel
def _train_adagrad(
    words: Ints, classes: Ints, choices: Ints, prior: Floats, weights: Floats, squared_gradients: Floats
) -> None:
    """One pass of AdaGrad, with a step size for each feature. Weights are prefetched one example ahead."""
    slot_buffers, gradient = np.empty((2, _FEATURES), np.int64), np.empty(CHOICES, np.float32)
    for example in range(-1, len(choices)):
        slots, next_slots, following = slot_buffers[example & 1], slot_buffers[~example & 1], example + 1
        if following < len(choices):
            _hash_features(words[following], classes[following], len(weights), next_slots)
            for slot in next_slots:
                prefetch(weights, slot * CHOICES)
                prefetch(squared_gradients, slot)
        if example < 0:
            continue
        _score_outcomes(prior[words[example, CENTRE]], weights, 1.0, slots, gradient)
        softmax(gradient, CHOICES, gradient)
        gradient[choices[example]] -= 1
        square = gradient[choices[example]] ** 2
        for slot in slots:
            squared_gradients[slot] += square
            row, step = weights[unsigned(slot)], single(_LEARNING_RATE) / np.sqrt(squared_gradients[slot])
            for choice in range(CHOICES):
                row[choice] = clip_weight(row[choice] - step * gradient[choice])


@kernel
def compute_choice_costs(model: ChoiceModel, context: Context) -> Floats:
    """The negative log probability of each outcome, in a row for each arc of the context."""
    costs = np.empty((len(context.regret), CHOICES), np.float32)
    slots, unused = np.empty((len(costs), _FEATURES), np.int64), np.empty(CHOICES, np.float32)
    for arc in range(len(costs)):
        _hash_features(context.words[arc], context.classes[arc], len(model.weights), slots[arc])
    for arc in range(len(costs)):
        for slot in slots[min(arc + 2, len(costs) - 1)]:
            prefetch(model.weights, slot * CHOICES)
        _score_outcomes(model.prior[context.words[arc, CENTRE]], model.weights, WEIGHT_STEP, slots[arc], costs[arc])
        normaliser = softmax(costs[arc], CHOICES, unused)
        for choice in range(CHOICES):
            costs[arc, choice] = normaliser - costs[arc, choice]
    return costs
