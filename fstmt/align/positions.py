"""Where links tend to lie: IBM models 1 and 2, and the HMM. Each turns a shard's lexical scores into posteriors."""

from typing import NamedTuple

import numpy as np

from fstmt.align.grids import View, cell_of
from fstmt.core.arrays import Doubles, Floats
from fstmt.core.jit import inline, kernel

# The HMM has a weight for each jump from -REACH to REACH words, and one more that is spread evenly over the sentence.
# A step then costs time in proportion to the sentence's length, not to its square.
REACH = 7
NEAR = 2 * REACH + 1
LANES = 8  # rows are padded to a multiple of this, so that vector instructions leave no remainder
ZERO, ONE = np.float32(0), np.float32(1)


def first_jumps() -> Floats:
    """A mild liking for the next word."""
    near = 0.6 ** np.abs(np.arange(-REACH, REACH + 1) - 1)
    return jump_weights(np.append(near, near.sum()))


def jump_weights(counts: Doubles) -> Floats:
    return ((counts + 1e-3 * counts.sum()) / counts.sum()).astype(np.float32)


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

    The state is the last place linked: 0 at the start, and one past the sentence at the end. Place p is in column
    REACH + p, and the margins hold zeros.
    """

    emission: Floats  # 2-D, like the next three
    linked: Floats  # forward probability of the word being linked to this place
    leaving: Floats  # the same, plus that of being unlinked since a link to this place
    arriving: Floats  # backward probability of a jump to this place, its emission included
    unlinked: Floats  # each word's score for having no link
    scale: Floats  # what each row was multiplied by, against underflow


@inline
def _spread(into: Floats, row: Floats, near: Floats, far: float, places: int) -> None:
    """One jump from every place in `row`."""
    anywhere = ZERO
    for place in range(places):
        anywhere += row[REACH + place]
    anywhere *= far
    for place in range(places):
        total = anywhere
        for jump in range(NEAR):
            total += near[jump] * row[place + jump]
        into[REACH + place] = total


@inline
def _forward(trellis: Trellis, mirrored: Floats, far: float, places: int) -> None:
    trellis.leaving[0, REACH] = 1
    for word in range(1, len(trellis.scale)):
        linked, before, unlinked = trellis.linked[word], trellis.leaving[word - 1], trellis.unlinked[word]
        _spread(linked, before, mirrored, far, places)
        total = unlinked
        for place in range(places):
            linked[REACH + place] *= trellis.emission[word, REACH + place]
            total += linked[REACH + place]
        scale = trellis.scale[word] = ONE / total
        for place in range(places):
            linked[REACH + place] *= scale
            trellis.leaving[word, REACH + place] = linked[REACH + place] + before[REACH + place] * unlinked * scale


@inline
def _backward(trellis: Trellis, jumps: Floats, far: float, places: int, onward: Floats, jumped: Floats) -> None:
    """Fill `arriving`, and turn `linked` and `unlinked` into posteriors."""
    for place in range(places):
        onward[REACH + place] = 1
    for word in range(len(trellis.scale) - 1, 0, -1):
        arriving, scale = trellis.arriving[word], trellis.scale[word]
        staying, stayed = trellis.unlinked[word] * scale, ZERO
        for place in range(places):
            arriving[REACH + place] = onward[REACH + place] * trellis.emission[word, REACH + place] * scale
            trellis.linked[word, REACH + place] *= onward[REACH + place]
            stayed += trellis.leaving[word - 1, REACH + place] * onward[REACH + place]
        trellis.unlinked[word] = stayed * staying
        _spread(jumped, arriving, jumps, far, places)
        for place in range(places):
            onward[REACH + place] = jumped[REACH + place] + onward[REACH + place] * staying


@inline
def _count_jumps(trellis: Trellis, jumps: Floats, far: float, counts: Doubles) -> None:
    rows, width = trellis.leaving.shape
    leaving, arriving = trellis.leaving.reshape(rows * width), trellis.arriving.reshape(rows * width)
    for jump in range(NEAR):
        before, after, total = leaving[REACH:], arriving[width + jump :], ZERO
        for cell in range((rows - 1) * width - 2 * REACH):
            total += before[cell] * after[cell]
        counts[jump] += total * jumps[jump]
    total, after = ZERO, arriving[width:]
    for cell in range(len(after)):
        total += after[cell]
    counts[NEAR] += total * far  # each row of `leaving` sums to 1


@kernel
def hmm_posteriors(view: View, scores: Floats, jumps: Floats) -> tuple[Floats, Doubles]:
    """The posteriors by the forward-backward algorithm, and the expected count for each weight in `jumps`."""
    posteriors, counts, mirrored = np.zeros(len(scores), np.float32), np.zeros(NEAR + 1), np.zeros(NEAR, np.float32)
    for jump in range(NEAR):
        mirrored[jump] = jumps[NEAR - 1 - jump]
    for pair in range(len(view.given)):
        given, emitted = view.given[pair], view.emitted[pair]
        places, far = (given + 1 + LANES) // LANES * LANES, np.float32(jumps[NEAR] / (given + 1))
        space = np.zeros((5, emitted + 2, places + 2 * REACH), np.float32)
        by_word = np.zeros((2, emitted + 2), np.float32)
        trellis = Trellis(space[0], space[1], space[2], space[3], by_word[0], by_word[1])
        for word in range(1, emitted + 1):
            trellis.unlinked[word] = scores[cell_of(view, pair, 0, word)]
            for place in range(1, given + 1):
                trellis.emission[word, REACH + place] = scores[cell_of(view, pair, place, word)]
        trellis.emission[emitted + 1, REACH + given + 1] = 1
        _forward(trellis, mirrored, far, places)
        _backward(trellis, jumps, far, places, space[4, 0], space[4, 1])
        _count_jumps(trellis, jumps, far, counts)
        for word in range(1, emitted + 1):
            posteriors[cell_of(view, pair, 0, word)] = trellis.unlinked[word]
            for place in range(1, given + 1):
                posteriors[cell_of(view, pair, place, word)] = trellis.linked[word, REACH + place]
    return posteriors, counts
