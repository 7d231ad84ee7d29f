"""IBM model 5's distortion: a word is placed among the positions that are still vacant, so no probability is wasted."""

import numpy as np

from fstmt.core.arrays import Doubles, Ints, Longs, long
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, get_row


@inline
def list_vacancy_jumps(places: Ints, first: Ints, following: Ints, jumps: Longs) -> int:
    """Write a row of `jumps` for each linked word, and return their number. `first` and `following` are as in a pair's
    alignment, and `places` has each word's given place, from 1.

    A row has 0 for a given word's first emission or 1 for a later one, then its jump in vacancies, and the least and
    the greatest jumps that leave room for the emissions after it. NULL's words fill what remains.
    """
    rows, centre, cursor, rank = 0, 0, 0, 0  # `rank` counts the vacancies up to the position `cursor`
    for place in range(1, len(first)):
        word, total, fertility = long(first[place]), 0, 0
        while word:
            word, total, fertility = long(following[word]), total + word, fertility + 1
        if fertility == 0:
            continue
        rank += _count_vacancies(places, place, cursor, centre)
        cursor, word, room = centre, long(first[place]), len(places) - rows - fertility + 1
        for emitted in range(fertility):
            jump = _count_vacancies(places, place, cursor, word)
            row = jumps[rows]
            row[0], row[1], row[2], row[3] = emitted > 0, jump, 1 if emitted else 1 - rank, room + emitted - rank
            rank, cursor, word, rows = rank + jump, word, long(following[word]), rows + 1
        rank, centre = rank - fertility, (total + fertility - 1) // fertility
    return rows


@inline
def _count_vacancies(places: Ints, place: int, start: int, end: int) -> int:
    """The signed number of positions from `start` to `end` that no given word before `place` has filled."""
    count = 0
    for index in range(min(start, end), max(start, end)):
        count += places[index] == 0 or places[index] >= place
    return count if start < end else -count


@inline
def score_vacancy_jumps(jumps: Longs, log_weights: Doubles, totals: Doubles) -> float:
    """The log probability of some rows of jumps. `totals` has the running sums of the weights, for each kind."""
    score, reach = 0.0, log_weights.shape[1] // 2
    for row in jumps:
        allowed = _sum_weights_up_to(totals[row[0]], row[3]) - _sum_weights_up_to(totals[row[0]], row[2] - 1)
        score += log_weights[row[0], min(max(row[1], -reach), reach) + reach] - np.log(allowed)
    return score


@inline
def _sum_weights_up_to(totals: Doubles, jump: int) -> float:
    """The running sum, continued past both ends of the table, where every jump has the outermost one's weight."""
    column = jump + len(totals) // 2
    inside = min(max(column, 0), len(totals) - 1)
    return totals[inside] + (column - inside) * (totals[0] if column < 0 else totals[-1] - totals[-2])


@kernel
def collect_vacancy_jumps(alignments: Ragged) -> Longs:
    """The rows of `list_vacancy_jumps` for a whole text."""
    jumps, rows = np.empty((len(alignments.values), 4), np.int64), 0
    for pair in range(len(alignments.offsets) - 1):
        places = get_row(alignments, pair)
        first, following = np.zeros(places.max() + 1, np.int32), np.zeros(len(places) + 1, np.int32)
        for word in range(len(places), 0, -1):
            following[word], first[places[word - 1]] = first[places[word - 1]], word
        rows += list_vacancy_jumps(places, first, following, jumps[rows:])
    return jumps[:rows]
