"""Which source word is translated next: a log-linear model, and lexicalised orientation probabilities."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Floats, Longs, long, single, unsigned
from fstmt.core.jit import inline, kernel, prefetch
from fstmt.core.loglinear import bounded, feature_slot, quantised, softmax, table_size
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import START
from fstmt.fst.arc_context import CENTRE, Context, WordFeatures, compute_context
from fstmt.fst.graph import Graph
from fstmt.reorder.orders import sentences_in_order

MONOTONE, SWAP, FORWARD, BACKWARD = range(4)
ORIENTATIONS = ("monotone", "swap", "forward", "backward")
MAX_WINDOW = 32
FEATURES = 20
_RATE = 0.2
_BATCH_WORDS = 50_000


class Coverage(NamedTuple):
    """How far a translation has come. Offsets count from the first word that is still untranslated."""

    first_arc: int  # that word
    covered: int  # a bit for each offset
    last_arc: int  # the word just translated; NO_ARC, the context's last row, at the start
    last_offset: int


@inline
def orientation_of(jump: int) -> int:
    if jump > 0:
        return MONOTONE if jump == 1 else FORWARD
    return SWAP if jump == -1 else BACKWARD


def orientations_of(jumps: Array) -> Longs:
    return np.select([jumps == 1, jumps == -1, jumps > 0], [MONOTONE, SWAP, FORWARD], BACKWARD)


@inline
def find_features(context: Context, at: Coverage, arc: int, offset: int, size: int, slots: Longs) -> None:
    """The features of translating `arc`, which is at `offset`, next."""
    jump = offset - at.last_offset
    step, skipped = min(max(jump, -4), 5), min(offset, 4)
    move = 2 * orientation_of(jump) + (offset > 0)
    beside = (2 * at.covered + 1) >> offset & 5  # whether its two neighbours are translated
    words, classes = context.words[arc], context.classes[arc]
    word, kind = words[CENTRE], classes[CENTRE]
    last_word, last_kind = context.words[at.last_arc, CENTRE], context.classes[at.last_arc, CENTRE]
    first_word, first_kind = context.words[at.first_arc, CENTRE], context.classes[at.first_arc, CENTRE]
    slots[0] = feature_slot(size, 0, jump, offset, beside)
    slots[1] = feature_slot(size, 1, move, word, beside)
    slots[2] = feature_slot(size, 2, move, kind, classes[CENTRE + 1])
    slots[3] = feature_slot(size, 3, move, kind, classes[CENTRE - 1])
    slots[4] = feature_slot(size, 4, move, word, words[CENTRE + 1])
    slots[5] = feature_slot(size, 5, move, word, words[CENTRE - 1])
    slots[6] = feature_slot(size, 6, step, last_kind, kind)
    slots[7] = feature_slot(size, 7, move, last_word, kind)
    slots[8] = feature_slot(size, 8, move, last_kind, word)
    slots[9] = feature_slot(size, 9, move, last_word, word)
    slots[10] = feature_slot(size, 10, step, last_word, offset > 0)
    slots[11] = feature_slot(size, 11, skipped, first_kind, kind)
    slots[12] = feature_slot(size, 12, skipped, first_word, jump == 1)
    slots[13] = feature_slot(size, 13, offset > 0, first_word, word)
    slots[14] = feature_slot(size, 14, skipped, first_kind, kind << 16 | classes[CENTRE + 1])
    slots[15] = feature_slot(size, 15, skipped, first_kind, kind << 16 | classes[CENTRE - 1])
    slots[16] = feature_slot(size, 16, move, last_kind, kind << 16 | classes[CENTRE + 1])
    slots[17] = feature_slot(size, 17, move, words[CENTRE + 1], beside)
    slots[18] = feature_slot(size, 18, move, words[CENTRE - 1], beside)
    slots[19] = feature_slot(size, 19, move, kind, classes[CENTRE + 1] << 16 | classes[CENTRE + 2])


@inline
def score_of(weights: Array, slots: Longs) -> float:
    score = weights[unsigned(slots[0])]
    for feature in range(1, FEATURES):
        score += weights[unsigned(slots[feature])]
    return single(score)


def train_jump_model(sentences: Ragged, order: Longs, features: WordFeatures, window: int) -> Array:
    """The quantised weights that predict `order`, the positions of `sentences` in the order of their translation."""
    # Each weight is followed by the sum of its squared errors, so that one fetch from memory brings both.
    table = np.tile(np.array([0, 1], np.float32), table_size(len(order), 2, 1 << 21))
    shuffled = np.random.default_rng(0).permutation(sentences.size)
    for rows in np.array_split(shuffled, len(order) // _BATCH_WORDS + 1):
        batch, its_order = sentences_in_order(sentences, order, rows)
        context = compute_context(Graph.from_sentences(batch), np.zeros(len(its_order), np.float32), features)
        _train(context, batch.offsets, its_order, window, np.zeros(len(its_order) + 1, np.bool_), table)
    return quantised(table[::2])


@kernel
def _train(context: Context, offsets: Longs, order: Longs, window: int, done: Bools, table: Floats) -> None:
    """The features of each step are found, and fetched, while the step before it is learned from."""
    slots, error = np.empty((2, window, FEATURES), np.int64), np.empty(window, np.float32)
    turn = choices = wanted = long(0)
    for sentence in range(len(offsets) - 1):
        first, end, last = offsets[sentence], offsets[sentence + 1], -1
        for word in order[first:end]:
            if word < first + window:
                found = _describe(context, done, first, min(first + window, end), last, word, table, slots[turn])
                turn = 1 - turn
                _learn(table, slots[turn], choices, wanted, error)
                choices, wanted = found
            done[word], last = True, word
            while first < end and done[first]:
                first += 1
    _learn(table, slots[1 - turn], choices, wanted, error)


@inline
def _describe(
    context: Context, done: Bools, first: int, end: int, last: int, word: int, table: Floats, slots: Longs
) -> tuple[int, int]:
    """Fill a row of `slots` for each word that could come next. Returns how many there are, and the row of `word`."""
    covered = choices = wanted = 0
    for arc in range(first, end):
        covered |= long(done[arc]) << arc - first
    at = Coverage(first, covered, last, -1 if last < 0 else last - first)
    for arc in range(first, end):
        if not done[arc]:
            find_features(context, at, arc, arc - first, len(table) // 2, slots[choices])
            for feature in range(FEATURES):
                slots[choices, feature] *= 2
                prefetch(table, slots[choices, feature])
            choices, wanted = choices + 1, wanted + (arc < word)
    return choices, wanted


@inline
def _learn(table: Floats, slots: Longs, choices: int, wanted: int, error: Floats) -> None:
    """An AdaGrad step for each choice, unless it would be too small to matter."""
    if choices < 2:
        return
    for choice in range(choices):
        error[choice] = score_of(table, slots[choice])
    softmax(error, choices, error)
    error[wanted] -= 1
    for choice in range(choices):
        for feature in range(FEATURES if abs(error[choice]) > 0.01 else 0):
            weight, squares = unsigned(slots[choice, feature]), unsigned(slots[choice, feature] + 1)
            table[squares] += error[choice] * error[choice]
            table[weight] = bounded(table[weight] - single(_RATE) * error[choice] / np.sqrt(table[squares]))


def orientation_costs(sentences: Ragged, order: Longs, vocab_size: int) -> Floats:
    """-ln p(orientation | word): by word, then into or out of it, then by orientation."""
    opens, words = sentences.offsets[:-1], np.append(sentences.values, np.int32(START))
    last = np.append(-1, order[:-1])
    jump = order - last
    jump[opens], last[opens] = order[opens] - opens + 1, -1
    orientation = orientations_of(jump)
    overall = (np.bincount(orientation, minlength=4) + 1) / (len(order) + 4)
    sides = [np.bincount(words[arcs] * 4 + orientation, minlength=4 * vocab_size) for arcs in (order, last)]
    counts = np.stack([side.reshape(-1, 4) for side in sides], axis=1) + 2 * overall
    return -np.log(counts / counts.sum(axis=2, keepdims=True)).astype(np.float32)
