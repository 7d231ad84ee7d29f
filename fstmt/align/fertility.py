"""IBM models 3 and 4 (Brown et al. 1993), in which each given word emits a number of words: its fertility.

Their alignments cannot be summed over, so we climb from the HMM's best one, by moving a link or swapping two, and take
each word's posterior from the moves that are open to it at the top.
"""

from typing import NamedTuple

import numpy as np

from fstmt.align.grids import View, cell_of
from fstmt.align.symmetrise import best_links
from fstmt.core.arrays import Array, Doubles, Floats, Ints, Longs, long
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, offsets_of

MOST_FERTILE = 9  # each word beyond this many costs _STEEP more
FARTHEST = 20  # longer jumps share this one's probability
CANDIDATE = 1e-4  # a link that the HMM finds less probable is not tried
_STEEP = 5.0
_FERTILITY_PRIOR = 10.0  # how many occurrences the fertilities of all words together are worth
_LEAST_GAIN = 1e-6


class Parameters(NamedTuple):
    """One direction's natural logs of probabilities."""

    relative: bool  # model 4: a word is placed relative to the one before. Model 3: relative to the diagonal.
    fertility: Doubles  # given words by fertilities
    jumps: Doubles  # from -FARTHEST to FARTHEST, for a word's first emission and for its later ones
    spurious: float  # p1: that an emitted word brings another along, from NULL
    not_spurious: float
    unlinked: float  # that any emitted word is NULL's


def estimate(given: Ragged, emitted: Ragged, places: Ints, relative: bool) -> Parameters:
    """From alignments: for each emitted word, the place of its given word, from 1, or 0 for NULL."""
    linked = np.flatnonzero(places)
    pair = emitted.owners()[linked]
    position, word = linked - emitted.offsets[pair] + 1, given.offsets[pair] + places[linked] - 1
    fertility = np.bincount(word, minlength=len(given.values))
    counts = np.zeros((given.values.max() + 1, MOST_FERTILE + 1))
    np.add.at(counts, (given.values, np.minimum(fertility, MOST_FERTILE)), 1)
    counts += _FERTILITY_PRIOR * _shares(counts.sum(0) + 0.1)
    if relative:
        jump, is_later = _relative_jumps(position, word, pair)
    else:
        jump, is_later = position - _diagonal(places[linked], given.lengths[pair], emitted.lengths[pair]), 0 * position
    jumps = np.full((2, 2 * FARTHEST + 1), 0.5)
    np.add.at(jumps, (is_later, np.clip(jump, -FARTHEST, FARTHEST) + FARTHEST), 1)
    unlinked = len(places) - len(linked) + 1
    spurious = min(unlinked / (len(linked) + 2), 0.9)
    scalars = np.log([spurious, 1 - spurious, unlinked / (len(places) + 2)]).tolist()
    return Parameters(relative, np.log(_shares(counts)), np.log(_shares(jumps)), *scalars)


def _shares(counts: Doubles) -> Doubles:
    return counts / counts.sum(-1, keepdims=True)


def _diagonal(place: Array, given: Array, emitted: Array) -> Array:
    return (2 * place - 1) * emitted // (2 * given) + 1


def _relative_jumps(position: Longs, word: Longs, pair: Ints) -> tuple[Longs, Longs]:
    """A word's first emission jumps from the centre of the last fertile word's, a later one from the one before."""
    order = np.argsort(word, kind="stable")
    position, word, pair = position[order], word[order], pair[order]
    is_first = np.diff(word, prepend=-1) > 0
    group = np.cumsum(is_first) - 1
    centre = np.ceil(np.bincount(group, position) / np.bincount(group)).astype(np.int64)
    before = np.where(is_first, centre[group - 1], np.roll(position, 1))
    return position - np.where(np.diff(pair, prepend=-1) > 0, 0, before), (~is_first).astype(np.int64)


class _Alignment(NamedTuple):
    """Of one pair. Words count from 1, and each given word has a list of its emissions, in order and ended by 0."""

    given: Ints
    emitted: int
    lexical: Doubles  # given places by emitted words
    place: Ints
    first: Ints  # for each given place. NULL's is not a list but a count.
    following: Ints
    log_factorial: Doubles


@inline
def _jump(model: Parameters, kind: int, distance: int) -> float:
    return model.jumps[kind, min(max(distance, -FARTHEST), FARTHEST) + FARTHEST]


@inline
def _null_score(model: Parameters, links: _Alignment) -> float:
    """As in Och and Ney 2003, NULL's words are placed as wastefully as the others, or it would attract too many."""
    count, factorial = long(links.first[0]), links.log_factorial
    spare = links.emitted - 2 * count
    ways = factorial[links.emitted - count] - factorial[spare] if spare >= 0 else factorial[count] + _STEEP * spare
    return ways + count * (model.spurious - np.log(links.emitted)) + max(spare, 0) * model.not_spurious


@inline
def _centre_before(links: _Alignment, place: int) -> int:
    for earlier in range(place - 1, 0, -1):
        word, total, count = links.first[earlier], 0, 0
        while word:
            word, total, count = links.following[word], total + word, count + 1
        if count:
            return (total + count - 1) // count
    return 0


@inline
def _score_around(model: Parameters, links: _Alignment, place: int) -> float:
    """The terms of the log probability that depend on what `place` emits, apart from the lexical ones."""
    if place == 0:
        return _null_score(model, links)
    score, count, word = 0.0, 0, long(links.first[place])
    before = (2 * place - 1) * links.emitted // (2 * len(links.given)) + 1
    if model.relative:
        before = _centre_before(links, place)
        for later in range(place + 1, len(links.given) + 1):
            if links.first[later]:
                score += _jump(model, long(0), links.first[later] - _centre_before(links, later))
                break
    while word:
        score += _jump(model, long(model.relative and count > 0), word - before)
        before = word if model.relative else before
        word, count = long(links.following[word]), count + 1
    score += model.fertility[links.given[place - 1], min(count, MOST_FERTILE)] - _STEEP * max(count - MOST_FERTILE, 0)
    return score if model.relative else score + links.log_factorial[count]


@inline
def _toggle(model: Parameters, links: _Alignment, word: int, place: int, sign: int) -> float:
    """Add a link if `sign` is 1, or remove it if it is -1. Returns the gain in log probability."""
    old = _score_around(model, links, place)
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
    return _score_around(model, links, place) - old + sign * links.lexical[place, word]


@inline
def _move(model: Parameters, links: _Alignment, word: int, place: int) -> float:
    gain = 0.0
    for sign in range(-1, 2, 2):
        gain += _toggle(model, links, word, place if sign > 0 else long(links.place[word]), sign)
    return gain


@inline
def _improve(model: Parameters, links: _Alignment, word: int, place: int) -> bool:
    """Move a word to `place`, alone or in exchange for one that is there, if that gains."""
    home, other = long(links.place[word]), long(links.first[place] if place else 0)
    gain = _move(model, links, word, place)
    while gain <= _LEAST_GAIN and other:
        if other != word:
            if gain + _move(model, links, other, home) > _LEAST_GAIN:
                return True
            _move(model, links, other, place)
        other = long(links.following[other])
    if gain <= _LEAST_GAIN:
        _move(model, links, word, home)
    return gain > _LEAST_GAIN


@inline
def _climb(model: Parameters, links: _Alignment, view: View, pair: int, guide: Floats) -> None:
    improved = True
    while improved:
        improved = False
        for word in range(1, links.emitted + 1):
            for place in range(len(links.given) + 1):
                if place != links.place[word] and guide[cell_of(view, pair, place, word)] > CANDIDATE:
                    improved |= _improve(model, links, word, place)


@inline
def _store(model: Parameters, links: _Alignment, view: View, pair: int, guide: Floats, posteriors: Floats) -> None:
    for word in range(1, links.emitted + 1):
        home, total = long(links.place[word]), 0.0
        for place in range(len(links.given) + 1):
            cell = cell_of(view, pair, place, word)
            if place == home or guide[cell] > CANDIDATE:
                posteriors[cell] = np.exp(_move(model, links, word, place))
                total += posteriors[cell]
                _move(model, links, word, home)
        for place in range(len(links.given) + 1):
            posteriors[cell_of(view, pair, place, word)] /= total


@kernel
def fertility_posteriors(view: View, given: Ragged, scores: Floats, guide: Floats, model: Parameters) -> Floats:
    """`guide` holds the HMM's posteriors."""
    posteriors = np.zeros(len(scores), np.float32)
    for pair in range(len(view.given)):
        places, words = view.given[pair] + 1, view.emitted[pair] + 1
        lists = np.zeros((3, max(places, words)), np.int32)
        sentence = given.values[given.offsets[pair] : given.offsets[pair + 1]]
        links = _Alignment(
            sentence, words - 1, np.empty((places, words)), lists[0], lists[1], lists[2], np.zeros(words)
        )
        links.first[0] = words - 1
        for word in range(1, words):
            links.log_factorial[word] = links.log_factorial[word - 1] + np.log(word)
        for word in range(1, words):
            best = long(0)
            for place in range(places):
                cell = cell_of(view, pair, place, word)
                links.lexical[place, word] = np.log(max(scores[cell], 1e-30)) - (0 if place else model.unlinked)
                best = place if guide[cell] > guide[cell_of(view, pair, best, word)] else best
            _move(model, links, word, best)
        _climb(model, links, view, pair, guide)
        _store(model, links, view, pair, guide, posteriors)
    return posteriors


def best_places(view: View, posteriors: Floats) -> Ints:
    """For each emitted word, the place of its most probable given word, from 1, or 0 for none."""
    cells = np.flatnonzero(best_links(view, posteriors))
    pair = np.searchsorted(view.starts, cells, "right") - 1
    place = (cells - view.starts[pair]) // view.given_stride[pair] % (view.given[pair] + 1)
    word = (cells - view.starts[pair]) // view.emitted_stride[pair] % (view.emitted[pair] + 1)
    places = np.zeros(view.emitted.sum(), np.int32)
    places[offsets_of(view.emitted)[pair] + word - 1] = place
    return places
