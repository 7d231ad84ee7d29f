"""Where links tend to lie: IBM models 1 and 2, and the HMM. Each turns a shard's lexical scores into posteriors."""

from typing import NamedTuple

import numpy as np

from fstmt.align.convolve import LANES, TAPS, convolve_lanes
from fstmt.align.grids import ONE, ZERO, View, cell_of
from fstmt.core.arrays import Doubles, Floats
from fstmt.core.jit import inline, kernel

# The HMM has a weight for each jump from -REACH to REACH words, and one more that is spread evenly over the sentence.
# A step then costs time in proportion to the sentence's length, not to its square.
NEAR = TAPS
REACH = NEAR // 2


def first_jumps() -> Floats:
    """A mild liking for the next word."""
    near = 0.6 ** np.abs(np.arange(-REACH, REACH + 1) - 1)
    return jump_weights(np.append(near, near.sum()))


def jump_weights(counts: Doubles) -> Floats:
    """Relative frequencies, raised a little so that no jump is ruled out."""
    return (counts / counts.sum() + 1e-3).astype(np.float32)


@kernel
def ibm_posteriors(view: View, scores: Floats, tension: float) -> Floats:
    """Model 2, whose prior falls by exp(-tension) from the diagonal to a far corner. No tension makes it model 1."""
    posteriors = np.zeros(len(scores), np.float32)
    for pair in range(len(view.given)):
        given, emitted = view.given[pair], view.emitted[pair]
        step = np.exp(tension / given)
        for word in range(1, emitted + 1):
            rising = np.exp(tension * (0.5 / given - (word - 0.5) / emitted))
            falling, priors, total = 1 / rising, 0.0, 0.0
            for place in range(1, given + 1):
                cell, prior = cell_of(view, pair, place, word), min(rising, falling)
                posteriors[cell] = prior * scores[cell]
                priors, total = priors + prior, total + posteriors[cell]
                rising, falling = rising * step, falling * (1 / step)
            unlinked = cell_of(view, pair, 0, word)
            posteriors[unlinked] = priors * scores[unlinked]
            scale = 1 / (total + posteriors[unlinked])
            for place in range(given + 1):
                posteriors[cell_of(view, pair, place, word)] *= scale
    return posteriors


class Trellis(NamedTuple):
    """One pair's working space: a row for each emitted word, between a row for the start and a row for the end.

    The state is the last place linked: 0 at the start, and one past the sentence at the end. Rows lie end to end in
    flat arrays, with margins of zeros for jumps to fall into.
    """

    places: int  # padded to a multiple of LANES
    emission: Floats
    linked: Floats  # forward probability of the word being linked to this place
    leaving: Floats  # the same, plus that of its having no link and the last link being to this place
    onward: Floats  # backward probability
    arriving: Floats  # the same, times the emission
    unlinked: Floats  # for each row, the word's score for having no link
    scale: Floats  # for each row, 1 / the sum of the row before, against underflow


@inline
def _row(trellis: Trellis, word: int) -> int:
    return LANES + word * (trellis.places + LANES)


@inline
def _spread(into: Floats, row: Floats, near: Floats, places: int) -> None:
    """The weighted sum around each place, in a row that starts REACH places early."""
    for block in range(places // LANES):
        convolve_lanes(into, row, near, block * LANES)


@inline
def _forward(trellis: Trellis, mirrored: Floats, far: np.float32) -> None:
    total = trellis.leaving[_row(trellis, 0)] = ONE
    for word in range(1, len(trellis.scale)):
        row, before = _row(trellis, word), trellis.leaving[_row(trellis, word - 1) - REACH :]
        emission, linked, leaving = trellis.emission[row:], trellis.linked[row:], trellis.leaving[row:]
        scale = trellis.scale[word] = ONE / total
        staying, total = trellis.unlinked[word] * scale, ZERO
        _spread(linked, before, mirrored, trellis.places)
        for place in range(trellis.places):
            link = (linked[place] * scale + far) * emission[place]
            either = link + before[REACH + place] * staying
            linked[place], leaving[place] = link, either
            total += either


@inline
def _backward(trellis: Trellis, jumps: Floats, far: np.float32, end: int) -> np.float32:
    """Returns the expected number of far jumps."""
    last, far_jumps = len(trellis.scale) - 1, ZERO
    end += _row(trellis, last)
    total = trellis.arriving[end] = trellis.scale[last] / trellis.leaving[end]
    for word in range(last - 1, -1, -1):
        row, after = _row(trellis, word), _row(trellis, word + 1)
        emission, onward, arriving = trellis.emission[row:], trellis.onward[row:], trellis.arriving[row:]
        next_onward, next_arriving = trellis.onward[after:], trellis.arriving[after - REACH :]
        scale, staying = trellis.scale[word], trellis.unlinked[word + 1] * trellis.scale[word + 1]
        anywhere, total = total * far, ZERO
        far_jumps += anywhere / trellis.scale[word + 1]
        _spread(onward, next_arriving, jumps, trellis.places)
        for place in range(trellis.places):
            future = onward[place] + anywhere + next_onward[place] * staying
            arrival = future * emission[place] * scale
            onward[place], arriving[place] = future, arrival
            total += arrival
    return far_jumps


@inline
def _count_near_jumps(trellis: Trellis, jumps: Floats, counts: Floats) -> None:
    for jump in range(NEAR):
        arriving, total = trellis.arriving[trellis.places + LANES + jump - REACH :], ZERO
        for cell in range(len(arriving)):
            total += trellis.leaving[cell] * arriving[cell]
        counts[jump] += total * jumps[jump]


@inline
def _load(trellis: Trellis, view: View, pair: int, scores: Floats) -> None:
    given, emitted, stride = view.given[pair], view.emitted[pair], view.given_stride[pair]
    for word in range(1, emitted + 1):
        line, emission = scores[cell_of(view, pair, 0, word) :], trellis.emission[_row(trellis, word) :]
        trellis.unlinked[word] = line[0]
        for place in range(given):
            emission[place + 1] = line[np.uint64((place + 1) * stride)]
    trellis.emission[_row(trellis, emitted + 1) + given + 1] = 1


@inline
def _store(trellis: Trellis, view: View, pair: int, posteriors: Floats) -> None:
    given, stride = view.given[pair], view.given_stride[pair]
    for word in range(1, view.emitted[pair] + 1):
        line, row = posteriors[cell_of(view, pair, 0, word) :], _row(trellis, word) + 1
        linked, onward, unlinked = trellis.linked[row:], trellis.onward[row:], ONE
        for place in range(given):
            posterior = line[np.uint64((place + 1) * stride)] = linked[place] * onward[place]
            unlinked -= posterior
        line[0] = max(unlinked, ZERO)


@kernel
def hmm_posteriors(view: View, scores: Floats, jumps: Floats) -> tuple[Floats, Floats]:
    """The posteriors by the forward-backward algorithm, and the expected count for each weight in `jumps`."""
    posteriors = np.zeros(len(scores), np.float32)
    counts, mirrored = np.zeros(NEAR + 1, np.float32), np.zeros(NEAR, np.float32)
    for jump in range(NEAR):
        mirrored[jump] = jumps[NEAR - 1 - jump]
    for pair in range(len(view.given)):
        end, rows = view.given[pair] + 1, view.emitted[pair] + 2
        places, far = (end + LANES) // LANES * LANES, np.float32(jumps[NEAR] / end)
        space = np.zeros((7, LANES + rows * (places + LANES)), np.float32)
        trellis = Trellis(places, space[0], space[1], space[2], space[3], space[4], space[5, :rows], space[6, :rows])
        _load(trellis, view, pair, scores)
        _forward(trellis, mirrored, far)
        counts[NEAR] += _backward(trellis, jumps, far, end)
        _count_near_jumps(trellis, jumps, counts)
        _store(trellis, view, pair, posteriors)
    return posteriors, counts
