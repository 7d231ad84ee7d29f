"""IBM models 3 to 5 (Brown et al. 1993), in which each given word emits a number of words: its fertility.

The sum over their alignments is intractable. So we hill-climb from the HMM's best alignment, by moving one link or
swapping two, and estimate each word's posteriors from the moves in the neighbourhood of the local optimum.
"""

from typing import NamedTuple

import numpy as np

from fstmt.align.grids import DirectedView, cell_of
from fstmt.align.symmetrise import best_links
from fstmt.align.vacancies import collect_vacancy_jumps, list_vacancy_jumps, score_vacancy_jumps
from fstmt.core.arrays import Array, Doubles, Floats, Ints, Longs, long
from fstmt.core.jit import inline, kernel, routine
from fstmt.core.ragged import Ragged, lengths_to_offsets

MAX_FERTILITY = 9  # each word beyond this many costs _EXCESS_PENALTY more
MAX_JUMP = 20  # longer jumps share this one's probability
MIN_HMM_POSTERIOR = 1e-4  # a link that the HMM finds less probable is not tried
_EXCESS_PENALTY = 5.0
_FERTILITY_PRIOR = 10.0  # pseudo-counts that smooth a word's fertilities towards those of all words
_MIN_GAIN = 1e-6


class FertilityModel(NamedTuple):
    """The parameters of IBM model 3, 4 or 5 in one direction, as natural logs of probabilities."""

    number: int  # 3 places a word relative to the diagonal, 4 to the word before, and 5 counts only vacant positions
    fertility: Doubles  # given words by fertilities
    jumps: Doubles  # from -MAX_JUMP to MAX_JUMP, for a word's first emission and for its later ones
    spurious: float  # p1: that a word emitted by NULL is inserted after an ordinary one
    not_spurious: float
    unlinked: float  # that an emitted word is linked to NULL


def estimate_fertility_model(given: Ragged, emitted: Ragged, places: Ints, number: int) -> FertilityModel:
    """Estimate model 3, 4 or 5 by smoothed counts from one alignment of each pair.

    `places` has, for each emitted word, the place of its given word, from 1, or 0 for NULL.
    """
    linked = np.flatnonzero(places)
    pair = emitted.owners()[linked]
    position, word = linked - emitted.offsets[pair] + 1, given.offsets[pair] + places[linked] - 1
    fertility = np.bincount(word, minlength=len(given.values))
    counts = np.zeros((given.values.max() + 1, MAX_FERTILITY + 1))
    np.add.at(counts, (given.values, np.minimum(fertility, MAX_FERTILITY)), 1)
    counts += _FERTILITY_PRIOR * _normalise_rows(counts.sum(0) + 0.1)
    if number == 5:
        is_later, jump = collect_vacancy_jumps(Ragged(emitted.offsets, places)).T[:2]
    elif number == 4:
        jump, is_later = _relative_jumps(position, word, pair)
    else:
        jump, is_later = (
            position - _diagonal_position(places[linked], given.lengths[pair], emitted.lengths[pair]),
            0 * position,
        )
    jumps = np.full((2, 2 * MAX_JUMP + 1), 0.5)
    np.add.at(jumps, (is_later, np.clip(jump, -MAX_JUMP, MAX_JUMP) + MAX_JUMP), 1)
    unlinked = len(places) - len(linked) + 1
    spurious = min(unlinked / (len(linked) + 2), 0.9)
    scalars = np.log([spurious, 1 - spurious, unlinked / (len(places) + 2)]).tolist()
    return FertilityModel(number, np.log(_normalise_rows(counts)), np.log(_normalise_rows(jumps)), *scalars)


def _normalise_rows(counts: Doubles) -> Doubles:
    return counts / counts.sum(-1, keepdims=True)


def _diagonal_position(place: Array, given: Array, emitted: Array) -> Array:
    """The emitted position, from 1, that lies opposite a given `place` in sentences of these lengths."""
    return (2 * place - 1) * emitted // (2 * given) + 1


def _relative_jumps(position: Longs, word: Longs, pair: Ints) -> tuple[Longs, Longs]:
    """Model 4's jump for each link, and whether the link is a later one of its given word (1) or the first (0).

    A first link jumps from the centre of the previous fertile word's links, and a later one from the link before it.
    """
    order = np.argsort(word, kind="stable")
    position, word, pair = position[order], word[order], pair[order]
    is_first = np.diff(word, prepend=-1) > 0
    group = np.cumsum(is_first) - 1
    centre = np.ceil(np.bincount(group, position) / np.bincount(group)).astype(np.int64)
    before = np.where(is_first, centre[group - 1], np.roll(position, 1))
    return position - np.where(np.diff(pair, prepend=-1) > 0, 0, before), (~is_first).astype(np.int64)


class _PairAlignment(NamedTuple):
    """One pair's current alignment. Words count from 1; each given word has a sorted, 0-ended list of emitted words."""

    given: Ints
    emitted: int
    lexical: Doubles  # log scores: given places by emitted words
    place: Ints  # for each emitted word, the given place that it is linked to
    first: Ints  # for each given place, the head of its list; for NULL (place 0), the number of its words
    following: Ints  # for each emitted word, the next in its list
    log_factorial: Doubles
    vacancy_jumps: Longs  # for model 5: room for a row for each emitted word
    jump_totals: Doubles  # and the running sums of its probabilities of jumps


@inline
def _jump_score(model: FertilityModel, kind: int, distance: int) -> float:
    return model.jumps[kind, min(max(distance, -MAX_JUMP), MAX_JUMP) + MAX_JUMP]


@inline
def _null_score(model: FertilityModel, links: _PairAlignment) -> float:
    """The log probability of the number and the positions of the words that NULL emits.

    As in Och and Ney (2003), models 3 and 4 make their placement deficient like that of other words, or NULL would
    attract too many.
    """
    count, factorial = long(links.first[0]), links.log_factorial
    spare = links.emitted - 2 * count
    ways = (
        factorial[links.emitted - count] - factorial[spare]
        if spare >= 0
        else factorial[count] + _EXCESS_PENALTY * spare
    )
    placement = -factorial[count] if model.number == 5 else -count * np.log(links.emitted)
    return ways + placement + count * model.spurious + max(spare, 0) * model.not_spurious


@inline
def _centre_before(links: _PairAlignment, place: int) -> int:
    """The mean position, rounded up, of the words emitted by the last fertile word before `place`; 0 if none."""
    for earlier in range(place - 1, 0, -1):
        word, total, count = links.first[earlier], 0, 0
        while word:
            word, total, count = links.following[word], total + word, count + 1
        if count:
            return (total + count - 1) // count
    return 0


@inline
def _score_place(model: FertilityModel, links: _PairAlignment, place: int) -> float:
    """The terms of the log probability that depend on what `place` emits, apart from the lexical ones.

    Model 5's jumps are left out too, as each depends on all the earlier ones.
    """
    if place == 0:
        return _null_score(model, links)
    score, count, word = 0.0, 0, long(links.first[place])
    before = (2 * place - 1) * links.emitted // (2 * len(links.given)) + 1
    if model.number == 4:
        before = _centre_before(links, place)
        for later in range(place + 1, len(links.given) + 1):
            if links.first[later]:
                score += _jump_score(model, long(0), links.first[later] - _centre_before(links, later))
                break
    while word:
        if model.number != 5:
            score += _jump_score(model, long(model.number == 4 and count > 0), word - before)
        before = word if model.number == 4 else before
        word, count = long(links.following[word]), count + 1
    score += model.fertility[links.given[place - 1], min(count, MAX_FERTILITY)] - _EXCESS_PENALTY * max(
        count - MAX_FERTILITY, 0
    )
    return score + links.log_factorial[count] if model.number == 3 else score


@inline
def _toggle_link(model: FertilityModel, links: _PairAlignment, word: int, place: int, sign: int) -> float:
    """Add a link if `sign` is 1, or remove it if it is -1. Returns the gain in log probability."""
    old = _score_place(model, links, place)
    if place == 0:
        links.first[0] += sign
    else:
        before, links.following[0] = 0, links.first[place]
        while 0 < links.following[before] < word:
            before = links.following[before]
        if sign > 0:
            links.following[word] = links.following[before]
        links.following[before] = word if sign > 0 else links.following[word]
        links.first[place] = links.following[0]
    links.place[word] = place
    return _score_place(model, links, place) - old + sign * links.lexical[place, word]


@inline
def _move_link(model: FertilityModel, links: _PairAlignment, word: int, place: int) -> float:
    """Link `word` to `place` instead of its present one. Returns the gain in log probability."""
    gain = -_score_vacancies(model, links) if model.number == 5 else 0.0
    for sign in range(-1, 2, 2):
        gain += _toggle_link(model, links, word, place if sign > 0 else long(links.place[word]), sign)
    return gain + _score_vacancies(model, links) if model.number == 5 else gain


@routine
def _score_vacancies(model: FertilityModel, links: _PairAlignment) -> float:
    """The log probability of all of model 5's jumps."""
    places, first = links.place[1 : links.emitted + 1], links.first[: len(links.given) + 1]
    rows = list_vacancy_jumps(places, first, links.following, links.vacancy_jumps)
    return score_vacancy_jumps(links.vacancy_jumps[:rows], model.jumps, links.jump_totals)


@inline
def _try_move_or_swap(model: FertilityModel, links: _PairAlignment, word: int, place: int) -> bool:
    """Move `word` to `place`, or swap it with a word linked there, if that gains. Returns whether it did."""
    old_place, other = long(links.place[word]), long(links.first[place] if place else 0)
    gain = _move_link(model, links, word, place)
    while gain <= _MIN_GAIN and other:
        if other != word:
            if gain + _move_link(model, links, other, old_place) > _MIN_GAIN:
                return True
            _move_link(model, links, other, place)
        other = long(links.following[other])
    if gain <= _MIN_GAIN:
        _move_link(model, links, word, old_place)
    return gain > _MIN_GAIN


@inline
def _hill_climb(
    model: FertilityModel, links: _PairAlignment, view: DirectedView, pair: int, hmm_posteriors: Floats
) -> None:
    """Apply moves and swaps until none raises the probability. Only links that the HMM finds plausible are tried."""
    improved = True
    while improved:
        improved = False
        for word in range(1, links.emitted + 1):
            for place in range(len(links.given) + 1):
                if place != links.place[word] and hmm_posteriors[cell_of(view, pair, place, word)] > MIN_HMM_POSTERIOR:
                    improved |= _try_move_or_swap(model, links, word, place)


@inline
def _store_posteriors(
    model: FertilityModel,
    links: _PairAlignment,
    view: DirectedView,
    pair: int,
    hmm_posteriors: Floats,
    posteriors: Floats,
) -> None:
    """Write each word's posteriors: the probabilities of the alignments that move only its link, normalised."""
    for word in range(1, links.emitted + 1):
        old_place, total = long(links.place[word]), 0.0
        for place in range(len(links.given) + 1):
            cell = cell_of(view, pair, place, word)
            if place == old_place or hmm_posteriors[cell] > MIN_HMM_POSTERIOR:
                posteriors[cell] = np.exp(_move_link(model, links, word, place))
                total += posteriors[cell]
                _move_link(model, links, word, old_place)
        for place in range(len(links.given) + 1):
            posteriors[cell_of(view, pair, place, word)] /= total


@kernel
def fertility_posteriors(
    view: DirectedView, given: Ragged, scores: Floats, hmm_posteriors: Floats, model: FertilityModel
) -> Floats:
    """Each cell's approximate posterior under `model`, given the cells' lexical `scores` and HMM posteriors."""
    posteriors, totals = np.zeros(len(scores), np.float32), np.empty_like(model.jumps)
    for kind, jump in np.ndindex(totals.shape):
        totals[kind, jump] = np.exp(model.jumps[kind, jump]) + (totals[kind, jump - 1] if jump else 0.0)
    for pair in range(len(view.given)):
        places, words = view.given[pair] + 1, view.emitted[pair] + 1
        lists = np.zeros((3, max(places, words)), np.int32)
        sentence = given.values[given.offsets[pair] : given.offsets[pair + 1]]
        lexical, jumps = np.empty((places, words)), np.empty((words, 4), np.int64)
        links = _PairAlignment(
            sentence, words - 1, lexical, lists[0], lists[1], lists[2], np.zeros(words), jumps, totals
        )
        links.first[0] = words - 1
        for word in range(1, words):
            links.log_factorial[word] = links.log_factorial[word - 1] + np.log(word)
        for word in range(1, words):
            best = long(0)
            for place in range(places):
                cell = cell_of(view, pair, place, word)
                links.lexical[place, word] = np.log(max(scores[cell], 1e-30)) - (0 if place else model.unlinked)
                best = place if hmm_posteriors[cell] > hmm_posteriors[cell_of(view, pair, best, word)] else best
            _move_link(model, links, word, best)
        _hill_climb(model, links, view, pair, hmm_posteriors)
        _store_posteriors(model, links, view, pair, hmm_posteriors, posteriors)
    return posteriors


def best_places(view: DirectedView, posteriors: Floats) -> Ints:
    """For each emitted word, the place of its most probable given word, from 1, or 0 for none."""
    cells = np.flatnonzero(best_links(view, posteriors))
    pair = np.searchsorted(view.starts, cells, "right") - 1
    place = (cells - view.starts[pair]) // view.given_stride[pair] % (view.given[pair] + 1)
    word = (cells - view.starts[pair]) // view.emitted_stride[pair] % (view.emitted[pair] + 1)
    places = np.zeros(view.emitted.sum(), np.int32)
    places[lengths_to_offsets(view.emitted)[pair] + word - 1] = place
    return places
