"""The translation edit rate (Snover et al., 2006) on word ids, equal to sacrebleu's.

Runs of words are moved greedily, at the cost of one edit each, for as long as that lowers the edit distance.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, row_of
from fstmt.metrics.metric import given_references, mean_reference_lengths, ratio

# The search is not exact, so these limits and the way that ties fall are part of the metric.
_LONGEST_RUN, _FARTHEST_MOVE, _BAND, _MOST_TRIALS = 10, 50, 25, 1000
_OUT_OF_BAND = 1 << 30


class Ter:
    """Statistics: the fewest edits to any reference, and the references' mean length."""

    def __init__(self, references: Sequence[Ragged]) -> None:
        self.references, self.given = references, given_references(references)
        self.lengths = mean_reference_lengths(references)

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        edits = np.empty((len(self.references), hypotheses.size), np.int64)
        for reference, row in zip(self.references, edits, strict=True):
            wanted = reference.take(sentences)
            shape = hypotheses.lengths.max(initial=0) + 1, wanted.lengths.max(initial=0) + 1
            desk = _Desk(np.empty(shape, np.int32), *np.empty((4, max(shape)), np.int32))
            _count_edits(hypotheses._replace(values=hypotheses.values.copy()), wanted, desk, row)
        fewest = np.where(self.given[sentences].T, edits, np.inf).min(axis=0)
        return np.column_stack([fewest, self.lengths[sentences]])

    @staticmethod
    def score(totals: Doubles) -> Doubles:
        edits, length = totals[..., 0], totals[..., 1]
        return 100 * np.where(length > 0, ratio(edits, length), edits > 0)


class _Desk(NamedTuple):
    distances: Ints  # between each beginning of the hypothesis and each of the reference
    trial: Ints  # the hypothesis, with a run moved
    is_wrong: Ints  # for each word of the hypothesis
    is_missed: Ints  # for each word of the reference
    place: Ints  # for each beginning of the reference, how many words of the hypothesis go with it


@kernel
def _count_edits(hypotheses: Ragged, references: Ragged, desk: _Desk, edits: Longs) -> None:
    for sentence in range(len(edits)):
        words, reference = row_of(hypotheses, sentence), row_of(references, sentence)
        moves = trials = 0
        while True:
            distance = _distance(words, len(words), reference, desk.distances)
            _trace_back(words, reference, desk)
            start, length, target, trials = _best_move(words, reference, desk, distance, trials)
            if not length or trials >= _MOST_TRIALS:
                break
            _move(words, start, length, target, desk.trial)
            for position in range(len(words)):
                words[position] = desk.trial[position]
            moves += 1
        edits[sentence] = moves + distance


@inline
def _distance(words: Ints, size: int, reference: Ints, distances: Ints) -> int:
    """The edit distance of the first `size` words, by paths that stay near the diagonal."""
    slope = len(reference) / max(size, 1)
    band = math.ceil(slope / 2 + _BAND) if slope / 2 > _BAND else _BAND
    for column in range(len(reference) + 1):
        distances[0, column] = column
    for row in range(1, size + 1):
        diagonal, left = int(row * slope), _OUT_OF_BAND
        end = diagonal + band if row < size else len(reference) + 1
        for column in range(len(reference) + 1):
            if diagonal - band <= column < end:
                left = min(left, distances[row - 1, column]) + 1
                if column:
                    left = min(left, distances[row - 1, column - 1] + (words[row - 1] != reference[column - 1]))
            else:
                left = _OUT_OF_BAND
            distances[row, column] = left
    return distances[size, len(reference)]


@inline
def _trace_back(words: Ints, reference: Ints, desk: _Desk) -> None:
    distances, row, column = desk.distances, len(words), len(reference)
    desk.place[0] = 0
    while row or column:
        differ = row > 0 and column > 0 and words[row - 1] != reference[column - 1]
        if row and column and distances[row, column] == distances[row - 1, column - 1] + differ:
            desk.place[column], desk.is_wrong[row - 1], desk.is_missed[column - 1] = row, differ, differ
            row, column = row - 1, column - 1
        elif row and distances[row, column] == distances[row - 1, column] + 1:
            desk.is_wrong[row - 1] = True
            row -= 1
        else:
            desk.place[column], desk.is_missed[column - 1] = row, True
            column -= 1


@inline
def _best_move(words: Ints, reference: Ints, desk: _Desk, distance: int, trials: int) -> tuple[int, int, int, int]:
    """The start, length and target of the move that gains most, then the trials so far. No move has length 0."""
    best = (1, 0, 0, 0)
    for start in range(len(words)):
        for match in range(max(start - _FARTHEST_MOVE, 0), min(start + _FARTHEST_MOVE + 1, len(reference))):
            wrong = missed = 0
            for length in range(1, min(_LONGEST_RUN, len(words) - start, len(reference) - match) + 1):
                if words[start + length - 1] != reference[match + length - 1] or trials >= _MOST_TRIALS:
                    break
                wrong, missed = wrong + desk.is_wrong[start + length - 1], missed + desk.is_missed[match + length - 1]
                if not wrong or not missed or start < desk.place[match + 1] <= start + length:
                    continue
                for column in range(match, match + length + 1):
                    target = int(desk.place[column])
                    if column == match or target != desk.place[column - 1]:
                        _move(words, start, length, target, desk.trial)
                        gain = distance - _distance(desk.trial, len(words), reference, desk.distances)
                        move, trials = (gain, length, -start, -target), trials + 1
                        best = move if move > best else best
    return -best[2], best[1], -best[3], trials


@inline
def _move(words: Ints, start: int, length: int, target: int, moved: Ints) -> None:
    new_start = min(target - length if target > start + length else target, len(words) - length)
    for position in range(len(words) - length):
        moved[position + length * (position >= new_start)] = words[position + length * (position >= start)]
    for offset in range(length):
        moved[new_start + offset] = words[start + offset]
