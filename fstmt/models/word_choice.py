"""The word-choice model: a maximum-entropy classifier that predicts a word's tuple from its source context.

Each word has up to CHOICES outcomes: its most frequent tuples, and "any other". A feature holds a weight for every
outcome in one row, so a single look-up scores them all. Training gives each feature a row of its own, and then keeps
the most useful ones in a much smaller table, where a check byte tells them from the features that were left out.

Loops over outcomes run to an array's length and not to CHOICES, as LLVM would unroll them rather than vectorise them.
"""

from collections.abc import Callable
from typing import Annotated, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from fstmt.core.arrays import Array, Floats, Ints, Longs, long, single, unsigned
from fstmt.core.hash_table import VACANT, find_slot, intern_keys, pair_keys
from fstmt.core.invariants import Shape, is_power_of_two, require
from fstmt.core.jit import inline, kernel, prefetch
from fstmt.core.loglinear import (
    WEIGHT_STEP,
    clip_weight,
    coarsen_weights,
    feature_key,
    key_to_slot,
    softmax,
    weight_table_size,
)
from fstmt.core.ragged import Ragged, lengths_to_offsets, rank_within_groups, stable_argsort
from fstmt.core.shards import find_word_positions, shard_vocabulary
from fstmt.core.vocab import END, START
from fstmt.fst.arc_context import CENTRE, CONTEXT_WIDTH, Context, WordFeatures

CHOICE_BITS = 4
CHOICES = 1 << CHOICE_BITS
_FEATURES = 16
_LEARNING_RATE = 0.33
_RECENCY = 2  # in a feature's average weights, those after its nth example count about n to this power
_MAX_FEATURES_PER_WORD = 1 << 20  # any that come later are rare, and are ignored


class ChoiceModel(NamedTuple):
    """The trained word-choice model. An outcome's score is its prior plus its features' weights."""

    prior: Annotated[Floats, Shape(None, CHOICES)]  # log frequencies: words by outcomes
    weights: Annotated[NDArray[np.int8], Shape(None, CHOICES)]  # quantised: feature slots by outcomes
    checks: NDArray[np.uint8] = np.zeros(0, np.uint8)  # a byte of each slot's key; if empty, features share slots

    def check_invariants(self) -> None:
        require(is_power_of_two(len(self.weights)), "weights", "are not a hashed table")
        require(len(self.checks) in (0, len(self.weights)), "checks", "do not match the weights")

    def shrink(self) -> "ChoiceModel":
        """The model with coarser weights, for packing."""
        return self._replace(weights=coarsen_weights(self.weights))


class _WordTable(NamedTuple):
    """The features of the word being trained, with rows in order of appearance. Row 0 stays zero."""

    keys: Longs  # a hash table
    row_in_slot: Ints
    slot_of_row: Ints
    weights: Floats
    averages: Floats  # the weights that are kept, as the last few examples sway the latest ones
    uses: Floats
    squared_gradients: Floats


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
    """Train by one pass of AdaGrad, with averaging.

    `choices` has the outcome of each word of `source`, and `view` maps a context to what the model sees of it.
    """
    vocab_size, margins = int(features.word.max()) + 1, ([START] * CONTEXT_WIDTH, [END] * CONTEXT_WIDTH)
    windows = sliding_window_view(source.framed(*margins).values, 2 * CONTEXT_WIDTH + 1)
    words, random = features.word[source.values], np.random.default_rng(0)
    prior = np.zeros((vocab_size, CHOICES), np.float32)
    # Two slots for each word of a small text; a large one has fewer useful features for each.
    slots = max(weight_table_size(len(choices), 2, 1 << 17), weight_table_size(len(choices), 1 / 4, 1 << 23))
    model = ChoiceModel(prior, np.zeros((slots, CHOICES), np.int8), np.zeros(slots, np.uint8))
    usefulness, rows = np.zeros(slots, np.float32), weight_table_size(len(choices), _FEATURES, _MAX_FEATURES_PER_WORD)
    table = _WordTable(
        np.full(2 * rows, VACANT, np.int64),
        np.zeros(2 * rows, np.int32),
        np.zeros(rows, np.int32),
        *np.zeros((2, rows, CHOICES), np.float32),
        *np.zeros((2, rows), np.float32),
    )
    no_arcs: Array = np.zeros(0)
    # Every feature involves the word, so each word is a problem of its own.
    for shard in shard_vocabulary(words, vocab_size):
        positions = find_word_positions(words, shard)
        word, choice = words[positions] - shard.start, choices[positions]
        counts = np.bincount(word * CHOICES + choice, minlength=len(shard) * CHOICES).reshape(-1, CHOICES)
        prior[shard.start : shard.stop] = np.log(np.maximum(counts - 0.5, 0.25))
        shuffled = random.permutation(len(positions))
        order = shuffled[stable_argsort(word[shuffled])]
        sentences_before = np.searchsorted(source.offsets, positions, "right") - 1
        around = windows[(positions + 2 * CONTEXT_WIDTH * sentences_before)[order]]
        seen = view(Context(features.word[around], features.word_class[around], no_arcs, no_arcs, no_arcs))
        first_example = lengths_to_offsets(counts.sum(axis=1))
        _train_words(seen.words, seen.classes, choice[order], first_example, table, model, usefulness)
    return model


@inline
def _hash_features(words: Ints, classes: Ints, keys: Longs) -> None:
    """Write the key of each feature of one context window to `keys`."""
    word = words[CENTRE]
    keys[0] = feature_key(0, word, words[CENTRE - 1], 0)
    keys[1] = feature_key(1, word, words[CENTRE + 1], 0)
    keys[2] = feature_key(2, word, words[CENTRE - 2], 0)
    keys[3] = feature_key(3, word, words[CENTRE + 2], 0)
    keys[4] = feature_key(4, word, words[CENTRE - 3], 0)
    keys[5] = feature_key(5, word, words[CENTRE + 3], 0)
    keys[6] = feature_key(6, word, classes[CENTRE - 1], 0)
    keys[7] = feature_key(7, word, classes[CENTRE + 1], 0)
    keys[8] = feature_key(8, word, classes[CENTRE - 2], 0)
    keys[9] = feature_key(9, word, classes[CENTRE + 2], 0)
    keys[10] = feature_key(10, word, classes[CENTRE - 3], 0)
    keys[11] = feature_key(11, word, classes[CENTRE + 3], 0)
    keys[12] = feature_key(12, word, classes[CENTRE - 1], classes[CENTRE + 1])
    keys[13] = feature_key(13, word, classes[CENTRE + 1], classes[CENTRE + 2])
    keys[14] = feature_key(14, word, classes[CENTRE - 1], classes[CENTRE - 2])
    keys[15] = feature_key(15, word, 0, 0)


@inline
def _check_byte(key: int) -> int:
    return key >> 32 & 0xFF


@kernel
def _train_words(
    words: Ints,
    classes: Ints,
    choices: Ints,
    first_example: Longs,
    table: _WordTable,
    model: ChoiceModel,
    usefulness: Floats,
) -> None:
    """For each word's run of examples, make one pass of AdaGrad, and move the weights into the model."""
    rows, gradient = np.empty(_FEATURES, np.int64), np.empty(CHOICES, np.float32)
    for word in range(len(first_example) - 1):
        first, end, slots, used = first_example[word], first_example[word + 1], long(2), long(1)
        # A rare word uses only the start of the hash table, which stays in the processor's cache.
        while slots < min(2 * _FEATURES * (end - first), len(table.keys)):
            slots *= 2
        for example in range(first, end):
            _hash_features(words[example], classes[example], rows)
            used = _find_rows(table, slots, used, rows)
            _update_weights(table, rows, model.prior[words[example, CENTRE]], choices[example], gradient)
        for row in range(1, used):
            _keep_if_useful(table, row, model, usefulness)
            table.keys[table.slot_of_row[row]] = VACANT


@inline
def _find_rows(table: _WordTable, slots: int, used: int, features: Longs) -> int:
    """Replace each feature's key by its row, which is made if need be. Returns the new number of rows."""
    for feature in range(_FEATURES):
        key = features[feature]
        slot = unsigned(find_slot(table.keys[:slots], key))
        if table.keys[slot] == VACANT and used < len(table.weights):
            table.keys[slot], table.row_in_slot[slot], table.slot_of_row[used] = key, used, slot
            for choice in range(CHOICES):
                table.weights[unsigned(used), choice] = table.averages[unsigned(used), choice] = 0
            table.uses[used], table.squared_gradients[used], used = 0, 0, used + 1
        features[feature] = 0 if table.keys[slot] == VACANT else table.row_in_slot[slot]
    return used


@inline
def _update_weights(table: _WordTable, rows: Longs, prior: Floats, correct: int, gradient: Floats) -> None:
    """Take an AdaGrad step on the softmax loss of the `correct` outcome, with a step size for each feature."""
    for choice in range(len(prior)):
        gradient[choice] = prior[choice]
    for row in rows:
        for choice in range(len(prior)):
            gradient[choice] += table.weights[unsigned(row), choice]
    softmax(gradient, len(prior), gradient)
    gradient[correct] -= 1
    square = gradient[correct] * gradient[correct]
    for feature in range(_FEATURES):
        row = unsigned(rows[feature])
        table.squared_gradients[row] += square
        step = single(_LEARNING_RATE) / np.sqrt(single(1) + table.squared_gradients[row]) if row else single(0)
        table.uses[row] += 1
        weights, averages = table.weights[row], table.averages[row]
        share = single(1 + _RECENCY) / (table.uses[row] + single(_RECENCY))
        for choice in range(len(prior)):
            weights[choice] = clip_weight(weights[choice] - step * gradient[choice])
            averages[choice] += share * (weights[choice] - averages[choice])


@inline
def _keep_if_useful(table: _WordTable, row: int, model: ChoiceModel, usefulness: Floats) -> None:
    """Give a feature its slot in the model, unless the loss would rise more without the feature that is there."""
    weights, key, squared_norm = table.averages[row], table.keys[table.slot_of_row[row]], single(0)
    for choice in range(len(weights)):
        squared_norm += weights[choice] * weights[choice]
    slot, own = key_to_slot(key, len(usefulness)), table.squared_gradients[row] * squared_norm
    if own > usefulness[slot]:
        usefulness[slot], model.checks[slot] = own, _check_byte(key)
        for choice in range(len(weights)):
            model.weights[slot, choice] = np.rint(weights[choice] / single(WEIGHT_STEP))


@kernel
def compute_choice_costs(model: ChoiceModel, context: Context) -> Floats:
    """The negative log probability of each outcome, in a row for each arc of the context."""
    costs = np.empty((len(context.regret), model.prior.shape[1]), np.float32)
    key_buffers, unused = np.empty((2, _FEATURES), np.int64), np.empty(CHOICES, np.float32)
    for arc in range(-1, len(costs)):
        # An arc's rows are prefetched while the arc before it is scored.
        keys, next_keys = key_buffers[arc & 1], key_buffers[~arc & 1]
        _hash_features(context.words[arc + 1], context.classes[arc + 1], next_keys)
        for key in next_keys:
            slot = long(key_to_slot(key, len(model.weights)))
            prefetch(model.weights, slot * CHOICES)
            prefetch(model.checks, slot)
        if arc >= 0:
            scores = costs[arc]
            _score_outcomes(model, context.words[arc, CENTRE], keys, scores)
            normaliser = softmax(scores, len(scores), unused)
            for choice in range(len(scores)):
                scores[choice] = normaliser - scores[choice]
    return costs


@inline
def _score_outcomes(model: ChoiceModel, word: int, keys: Longs, scores: Floats) -> None:
    """Write each outcome's score: its prior, plus its weights for those features that the model has kept."""
    for choice in range(len(scores)):
        scores[choice] = model.prior[unsigned(word), choice]
    for key in keys:
        slot = key_to_slot(key, len(model.weights))
        scale = single(WEIGHT_STEP) * single(len(model.checks) == 0 or model.checks[slot] == _check_byte(key))
        for choice in range(len(scores)):
            scores[choice] += scale * single(model.weights[slot, choice])
