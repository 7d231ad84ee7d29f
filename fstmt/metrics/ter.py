"""The translation edit rate (Snover et al., 2006) on word ids, equal to sacrebleu's.

Runs of words are moved greedily, at the cost of one edit each, for as long as that lowers the edit distance.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, get_row
from fstmt.metrics.metric import given_references, mean_reference_lengths, ratio

# The search is not exact, so these limits and the way that ties fall are part of the metric.
_MAX_SHIFT_WORDS, _MAX_SHIFT_DISTANCE, _BAND, _MAX_TRIALS = 10, 50, 25, 1000
_OUT_OF_BAND = 1 << 30


class Ter:
    """The TER metric. Its statistics are the fewest edits to any reference, and the references' mean length."""

    def __init__(self, references: Sequence[Ragged]) -> None:
        self.references, self.given = references, given_references(references)
        self.lengths = mean_reference_lengths(references)

    def statistics(self, hypotheses: Ragged, sentences: Ints) -> Doubles:
        edits = np.empty((len(self.references), hypotheses.size), np.int64)
        for reference, row in zip(self.references, edits, strict=True):
            wanted = reference.take(sentences)
            shape = hypotheses.lengths.max(initial=0) + 1, wanted.lengths.max(initial=0) + 1
            buffers = _Buffers(np.empty(shape, np.int32), *np.empty((4, max(shape)), np.int32))
            _count_edits(hypotheses._replace(values=hypotheses.values.copy()), wanted, buffers, row)
        fewest = np.where(self.given[sentences].T, edits, np.inf).min(axis=0)
        return np.column_stack([fewest, self.lengths[sentences]])

    @staticmethod
    def score(totals: Doubles) -> Doubles:
        edits, length = totals[..., 0], totals[..., 1]
        return 100 * np.where(length > 0, ratio(edits, length), edits > 0)


class _Buffers(NamedTuple):
    """Working arrays, large enough for the longest hypothesis and reference."""

    distances: Ints  # edit distances between each prefix of the hypothesis and each of the reference
    trial: Ints  # the hypothesis, with a run moved
    is_wrong: Ints  # for each word of the hypothesis
    is_missed: Ints  # for each word of the reference
    place: Ints  # for each prefix of the reference, how many words of the hypothesis are aligned with it


@kernel
def _count_edits(hypotheses: Ragged, references: Ragged, buffers: _Buffers, edits: Longs) -> None:
    """Write each sentence's shifts plus edit distance to `edits`. The hypotheses are shifted in place."""
    for sentence in range(len(edits)):
        words, reference = get_row(hypotheses, sentence), get_row(references, sentence)
        moves = trials = 0
        while True:
            distance = _banded_edit_distance(words, len(words), reference, buffers.distances)
            _trace_back(words, reference, buffers)
            start, length, target, trials = _find_best_shift(words, reference, buffers, distance, trials)
            if not length or trials >= _MAX_TRIALS:
                break
            _apply_shift(words, start, length, target, buffers.trial)
            for position in range(len(words)):
                words[position] = buffers.trial[position]
            moves += 1
        edits[sentence] = moves + distance


@inline
def _banded_edit_distance(words: Ints, size: int, reference: Ints, distances: Ints) -> int:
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
def _trace_back(words: Ints, reference: Ints, buffers: _Buffers) -> None:
    """Read the alignment out of `buffers.distances` into `is_wrong`, `is_missed` and `place`."""
    distances, row, column = buffers.distances, len(words), len(reference)
    buffers.place[0] = 0
    while row or column:
        differ = row > 0 and column > 0 and words[row - 1] != reference[column - 1]
        if row and column and distances[row, column] == distances[row - 1, column - 1] + differ:
            buffers.place[column], buffers.is_wrong[row - 1], buffers.is_missed[column - 1] = row, differ, differ
            row, column = row - 1, column - 1
        elif row and distances[row, column] == distances[row - 1, column] + 1:
            buffers.is_wrong[row - 1] = True
            row -= 1
        else:
            buffers.place[column], buffers.is_missed[column - 1] = row, True
            column -= 1


@inline
def _find_best_shift(
    words: Ints, reference: Ints, buffers: _Buffers, distance: int, trials: int
) -> tuple[int, int, int, int]:
    """The start, length and target of the shift that gains most, and the trials so far. Length 0 means none gains."""
    best = (1, 0, 0, 0)
    for start in range(len(words)):
        for match in range(max(start - _MAX_SHIFT_DISTANCE, 0), min(start + _MAX_SHIFT_DISTANCE + 1, len(reference))):
            wrong = missed = 0
            for length in range(1, min(_MAX_SHIFT_WORDS, len(words) - start, len(reference) - match) + 1):
                if words[start + length - 1] != reference[match + length - 1] or trials >= _MAX_TRIALS:
                    break
                wrong, missed = (
                    wrong + buffers.is_wrong[start + length - 1],
                    missed + buffers.is_missed[match + length - 1],
                )
                if not wrong or not missed or start < buffers.place[match + 1] <= start + length:
                    continue
                for column in range(match, match + length + 1):
                    target = int(buffers.place[column])
                    if column == match or target != buffers.place[column - 1]:
                        _apply_shift(words, start, length, target, buffers.trial)
                        gain = distance - _banded_edit_distance(buffers.trial, len(words), reference, buffers.distances)
                        move, trials = (gain, length, -start, -target), trials + 1
                        best = move if move > best else best
    return -best[2], best[1], -best[3], trials


@inline
def _apply_shift(words: Ints, start: int, length: int, target: int, moved: Ints) -> None:
    """Write `words` to `moved`, with the `length` words at `start` shifted to `target`."""
    new_start = min(target - length if target > start + length else target, len(words) - length)
    for position in range(len(words) - length):
        moved[position + length * (position >= new_start)] = words[position + length * (position >= start)]
    for offset in range(length):
        moved[new_start + offset] = words[start + offset]
