"""The BTG parser's linear model: hashed features of the words at a span's ends, with a weight for each role."""

from typing import NamedTuple

import numpy as np
from numba.np.unsafe.ndarray import to_fixed_tuple

from fstmt.core.arrays import Array, Floats, Ints, Longs, single, unsigned
from fstmt.core.jit import inline, prefetch
from fstmt.core.loglinear import clip_weight, feature_slot, quantise_weights, weight_table_size
from fstmt.core.vocab import END, START
from fstmt.reorder.btg_chart import PADDED_ROLES, ROLES

_MARGIN = 2  # words seen on either side of a span
_FEATURES_PER_SPAN = 20
_NEGLIGIBLE = 1e-3  # a squared gradient that is not worth a step
_SQUARED_GRADIENTS = ROLES  # the column for AdaGrad's sum, which shares a cache line with the weights


def initial_weights(words: int) -> Floats:
    """For each hashed feature, a row with a weight for each role."""
    weights = np.zeros((weight_table_size(words, 1, 1 << 19), PADDED_ROLES), np.float32)
    weights[:, _SQUARED_GRADIENTS] = 1
    return weights


def finish_weights(weights: Floats) -> Array:
    """Trained weights as they are stored: quantised, and without AdaGrad's sums."""
    weights[:, _SQUARED_GRADIENTS] = 0
    return quantise_weights(weights)


class SpanFeatures(NamedTuple):
    """The tokens and span features of the sentence last scored, kept for the gradient step."""

    words: Longs  # with a margin on either side
    classes: Longs
    slots: Longs  # each span's features, by its start and end

    @staticmethod
    def allocate(words: int) -> "SpanFeatures":
        padded = np.zeros((2, words + 2 * _MARGIN), np.int64)
        return SpanFeatures(padded[0], padded[1], np.zeros((words, words + 1, _FEATURES_PER_SPAN), np.int64))


@inline
def score_spans(
    weights: Array, scale: float, words: Ints, classes: Ints, sentence: SpanFeatures, scores: Floats
) -> None:
    """Fill `scores[start, end, role]` for every span of a sentence, and record its features in `sentence`."""
    length = len(words)
    for position in range(-_MARGIN, length + _MARGIN):
        inside, edge = 0 <= position < length, START if position < 0 else END
        sentence.words[position + _MARGIN] = words[position] if inside else edge
        sentence.classes[position + _MARGIN] = classes[position] if inside else edge
    for start in range(length):
        for end in range(start + 1, length + 1):
            _hash_span_features(sentence, start, end, length, len(weights))
            for feature in range(_FEATURES_PER_SPAN):
                prefetch(weights, sentence.slots[start, end, feature] * PADDED_ROLES)
    for start in range(length):
        for end in range(start + 1, length + 1):
            slots, span_scores = sentence.slots[start, end], scores[start, end]
            for role in range(PADDED_ROLES):
                score = single(0)
                for feature in range(_FEATURES_PER_SPAN):
                    score += single(weights[unsigned(slots[feature]), role])
                span_scores[role] = single(scale) * score


@inline
def _hash_span_features(sentence: SpanFeatures, start: int, end: int, length: int, size: int) -> None:
    """Write the weight-table slots of one span's features to `sentence.slots[start, end]`."""
    slots, words, classes = sentence.slots[start, end], sentence.words, sentence.classes
    first, last, width = start + _MARGIN, end + _MARGIN - 1, end - start
    before, after, width_bucket = first - 1, last + 1, min(width, 4) + (width > 6) + (width > 12)
    slots[0] = feature_slot(size, 0, width, start == 0, min(length - end, 2))
    slots[1] = feature_slot(size, 1, width_bucket, classes[first], classes[last])
    slots[2] = feature_slot(size, 2, width > 2, words[first], words[last])
    slots[3] = feature_slot(size, 3, width > 2, words[first], classes[last])
    slots[4] = feature_slot(size, 4, width > 2, classes[first], words[last])
    slots[5] = feature_slot(size, 5, width_bucket, classes[before], classes[after])
    slots[6] = feature_slot(size, 6, width_bucket, classes[first], classes[after])
    slots[7] = feature_slot(size, 7, width_bucket, classes[before], classes[last])
    slots[8] = feature_slot(size, 8, width > 1, words[before], words[first])
    slots[9] = feature_slot(size, 9, width > 1, words[last], words[after])
    slots[10] = feature_slot(size, 10, width_bucket, words[first], 0)
    slots[11] = feature_slot(size, 11, width_bucket, words[last], 0)
    slots[12] = feature_slot(size, 12, words[first], words[first + 1], min(width, 3))
    slots[13] = feature_slot(size, 13, words[last - 1], words[last], min(width, 3))
    slots[14] = feature_slot(size, 14, width > 1, classes[before], classes[first] << 16 | classes[first + 1])
    slots[15] = feature_slot(size, 15, width > 1, classes[after], classes[last] << 16 | classes[last - 1])
    slots[16] = feature_slot(size, 16, width > 1, classes[before], classes[first] << 16 | classes[before - 1])
    slots[17] = feature_slot(size, 17, width > 1, classes[after], classes[last] << 16 | classes[after + 1])
    slots[18] = feature_slot(size, 18, width > 1, words[before], classes[first])
    slots[19] = feature_slot(size, 19, width > 1, words[after], classes[last])


@inline
def update_span_weights(weights: Floats, sentence: SpanFeatures, length: int, gradient: Floats, rate: float) -> None:
    """Take an AdaGrad step, given the gradient of the loss with respect to each span score of `sentence`."""
    for start in range(length):
        for end in range(start + 1, length + 1):
            errors, slots, square = gradient[start, end], sentence.slots[start, end], single(0)
            for role in range(PADDED_ROLES):
                square += errors[role] * errors[role]
            if square < _NEGLIGIBLE:
                continue
            # As a tuple it cannot overlap the weights, so a row is updated as one vector.
            error = to_fixed_tuple(errors, PADDED_ROLES)
            for feature in range(_FEATURES_PER_SPAN):
                row = weights[unsigned(slots[feature])]
                squares = row[_SQUARED_GRADIENTS] + square
                step = single(rate) / np.sqrt(squares)
                for role in range(PADDED_ROLES):
                    row[role] = clip_weight(row[role] - step * error[role])
                row[_SQUARED_GRADIENTS] = squares
