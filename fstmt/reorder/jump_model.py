"""A log-linear model of which source word is translated next, and lexicalised orientation probabilities."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Floats, Longs, long, single, unsigned
from fstmt.core.jit import inline, kernel, prefetch
from fstmt.core.loglinear import clip_weight, feature_slot, quantise_weights, softmax, weight_table_size
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import START
from fstmt.fst.arc_context import CENTRE, Context, WordFeatures, compute_context
from fstmt.fst.graph import Graph
from fstmt.reorder.reference_order import select_sentences

MONOTONE, SWAP, FORWARD, BACKWARD = range(4)
ORIENTATIONS = ("monotone", "swap", "forward", "backward")
MAX_WINDOW = 32
FEATURES_PER_JUMP = 20
_LEARNING_RATE = 0.2
_BATCH_WORDS = 50_000


class CoverageState(NamedTuple):
    """Which source words are translated so far. Offsets count from the first untranslated word."""

    first_arc: int  # that word
    covered: int  # a bit for each offset
    last_arc: int  # the word just translated; NO_ARC, the context's last row, at the start
    last_offset: int


@inline
def orientation_of(jump: int) -> int:
    """Classify a jump, the signed distance from the last word translated to the next, as one of ORIENTATIONS."""
    if jump > 0:
        return MONOTONE if jump == 1 else FORWARD
    return SWAP if jump == -1 else BACKWARD


def orientations_of(jumps: Array) -> Longs:
    """`orientation_of` for an array of jumps."""
    return np.select([jumps == 1, jumps == -1, jumps > 0], [MONOTONE, SWAP, FORWARD], BACKWARD)


@inline
def hash_jump_features(
    context: Context, coverage: CoverageState, arc: int, offset: int, size: int, slots: Longs
) -> None:
    """Fill `slots` with the weight-table slots of the features of translating `arc`, which is at `offset`, next."""
    jump = offset - coverage.last_offset
    step, skipped = min(max(jump, -4), 5), min(offset, 4)
    move = 2 * orientation_of(jump) + (offset > 0)
    neighbours = (2 * coverage.covered + 1) >> offset & 5  # whether its two neighbours are translated
    words, classes = context.words[arc], context.classes[arc]
    word, word_class = words[CENTRE], classes[CENTRE]
    last_word, last_class = context.words[coverage.last_arc, CENTRE], context.classes[coverage.last_arc, CENTRE]
    first_word, first_class = context.words[coverage.first_arc, CENTRE], context.classes[coverage.first_arc, CENTRE]
    slots[0] = feature_slot(size, 0, jump, offset, neighbours)
    slots[1] = feature_slot(size, 1, move, word, neighbours)
    slots[2] = feature_slot(size, 2, move, word_class, classes[CENTRE + 1])
    slots[3] = feature_slot(size, 3, move, word_class, classes[CENTRE - 1])
    slots[4] = feature_slot(size, 4, move, word, words[CENTRE + 1])
    slots[5] = feature_slot(size, 5, move, word, words[CENTRE - 1])
    slots[6] = feature_slot(size, 6, step, last_class, word_class)
    slots[7] = feature_slot(size, 7, move, last_word, word_class)
    slots[8] = feature_slot(size, 8, move, last_class, word)
    slots[9] = feature_slot(size, 9, move, last_word, word)
    slots[10] = feature_slot(size, 10, step, last_word, offset > 0)
    slots[11] = feature_slot(size, 11, skipped, first_class, word_class)
    slots[12] = feature_slot(size, 12, skipped, first_word, jump == 1)
    slots[13] = feature_slot(size, 13, offset > 0, first_word, word)
    slots[14] = feature_slot(size, 14, skipped, first_class, word_class << 16 | classes[CENTRE + 1])
    slots[15] = feature_slot(size, 15, skipped, first_class, word_class << 16 | classes[CENTRE - 1])
    slots[16] = feature_slot(size, 16, move, last_class, word_class << 16 | classes[CENTRE + 1])
    slots[17] = feature_slot(size, 17, move, words[CENTRE + 1], neighbours)
    slots[18] = feature_slot(size, 18, move, words[CENTRE - 1], neighbours)
    slots[19] = feature_slot(size, 19, move, word_class, classes[CENTRE + 1] << 16 | classes[CENTRE + 2])


@inline
def sum_weights(weights: Array, slots: Longs) -> float:
    score = weights[unsigned(slots[0])]
    for feature in range(1, FEATURES_PER_JUMP):
        score += weights[unsigned(slots[feature])]
    return single(score)


def train_jump_model(sentences: Ragged, order: Longs, features: WordFeatures, window: int) -> Array:
    """The quantised weights that predict `order`, the positions of `sentences` in the order of their translation."""
    # Each weight is followed by AdaGrad's sum of its squared gradients, so that one fetch from memory brings both.
    table = np.tile(np.array([0, 1], np.float32), weight_table_size(len(order), 2, 1 << 21))
    shuffled = np.random.default_rng(0).permutation(sentences.size)
    for rows in np.array_split(shuffled, len(order) // _BATCH_WORDS + 1):
        batch, batch_order = select_sentences(sentences, order, rows)
        context = compute_context(Graph.from_sentences(batch), np.zeros(len(batch_order), np.float32), features)
        _train_on_batch(context, batch.offsets, batch_order, window, np.zeros(len(batch_order) + 1, np.bool_), table)
    return quantise_weights(table[::2])


@kernel
def _train_on_batch(
    context: Context, offsets: Longs, order: Longs, window: int, translated: Bools, table: Floats
) -> None:
    """Take an AdaGrad step for each word of `order` that lies within the window.

    `slots` is a double buffer: a step's weights are prefetched while the step before it is learned from.
    """
    slots, gradient = np.empty((2, window, FEATURES_PER_JUMP), np.int64), np.empty(window, np.float32)
    buffer = choices = correct = long(0)
    for sentence in range(len(offsets) - 1):
        first, end, last = offsets[sentence], offsets[sentence + 1], -1
        for word in order[first:end]:
            if word < first + window:
                found = _hash_choices(
                    context, translated, first, min(first + window, end), last, word, table, slots[buffer]
                )
                buffer = 1 - buffer
                _update_weights(table, slots[buffer], choices, correct, gradient)
                choices, correct = found
            translated[word], last = True, word
            while first < end and translated[first]:
                first += 1
    _update_weights(table, slots[1 - buffer], choices, correct, gradient)


@inline
def _hash_choices(
    context: Context, translated: Bools, first: int, end: int, last: int, word: int, table: Floats, slots: Longs
) -> tuple[int, int]:
    """Fill a row of `slots` for each word that could come next. Returns how many there are, and the row of `word`."""
    covered = choices = correct = 0
    for arc in range(first, end):
        covered |= long(translated[arc]) << arc - first
    coverage = CoverageState(first, covered, last, -1 if last < 0 else last - first)
    for arc in range(first, end):
        if not translated[arc]:
            hash_jump_features(context, coverage, arc, arc - first, len(table) // 2, slots[choices])
            for feature in range(FEATURES_PER_JUMP):
                slots[choices, feature] *= 2
                prefetch(table, slots[choices, feature])
            choices, correct = choices + 1, correct + (arc < word)
    return choices, correct


@inline
def _update_weights(table: Floats, slots: Longs, choices: int, correct: int, gradient: Floats) -> None:
    """Take an AdaGrad step on the softmax loss of the `correct` choice. Choices with a tiny gradient are skipped."""
    if choices < 2:
        return
    for choice in range(choices):
        gradient[choice] = sum_weights(table, slots[choice])
    softmax(gradient, choices, gradient)
    gradient[correct] -= 1
    for choice in range(choices):
        for feature in range(FEATURES_PER_JUMP if abs(gradient[choice]) > 0.01 else 0):
            weight, squares = unsigned(slots[choice, feature]), unsigned(slots[choice, feature] + 1)
            table[squares] += gradient[choice] * gradient[choice]
            table[weight] = clip_weight(
                table[weight] - single(_LEARNING_RATE) * gradient[choice] / np.sqrt(table[squares])
            )


def orientation_costs(sentences: Ragged, order: Longs, vocab_size: int) -> Floats:
    """Smoothed -ln p(orientation | word), indexed by word, by jump into (0) or out of (1) it, and by orientation."""
    sentence_starts, words = sentences.offsets[:-1], np.append(sentences.values, np.int32(START))
    last = np.append(-1, order[:-1])
    jump = order - last
    jump[sentence_starts], last[sentence_starts] = order[sentence_starts] - sentence_starts + 1, -1
    orientation = orientations_of(jump)
    overall = (np.bincount(orientation, minlength=4) + 1) / (len(order) + 4)
    sides = [np.bincount(words[arcs] * 4 + orientation, minlength=4 * vocab_size) for arcs in (order, last)]
    counts = np.stack([side.reshape(-1, 4) for side in sides], axis=1) + 2 * overall
    return -np.log(counts / counts.sum(axis=2, keepdims=True)).astype(np.float32)
