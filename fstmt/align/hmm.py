"""The HMM alignment model (Vogel et al. 1996): link posteriors from lexical scores, by forward-backward."""

from typing import NamedTuple

import numpy as np

from fstmt.align.convolve import LANES, TAPS, convolve_lanes
from fstmt.align.grids import ONE, ZERO, DirectedView, cell_of
from fstmt.core.arrays import Doubles, Floats
from fstmt.core.jit import inline, kernel

# The HMM has a weight for each jump of up to MAX_NEAR_JUMP words either way, and one more, the far jump, that is spread
# evenly over the sentence. A step then costs time in proportion to the length of the sentence, not to its square.
NEAR_JUMPS = TAPS
MAX_NEAR_JUMP = NEAR_JUMPS // 2


def initial_jump_weights() -> Floats:
    """Jump weights to start EM from, which mildly prefer the next word."""
    near = 0.6 ** np.abs(np.arange(-MAX_NEAR_JUMP, MAX_NEAR_JUMP + 1) - 1)
    return estimate_jump_weights(np.append(near, near.sum()))


def estimate_jump_weights(counts: Doubles) -> Floats:
    """Relative frequencies, raised a little so that no jump is ruled out."""
    return (counts / counts.sum() + 1e-3).astype(np.float32)


class _HmmTrellis(NamedTuple):
    """One pair's working space: a row for each emitted word, between a row for the start and a row for the end.

    The state is the last place linked: 0 at the start, and one past the sentence at the end. Rows lie end to end in
    flat arrays, with margins of zeros for jumps to fall into.
    """

    places: int  # padded to a multiple of LANES
    emission: Floats
    linked: Floats  # forward probability, with the word linked to this place
    forward: Floats  # forward probability of the state: `linked`, plus that of the word having no link
    backward: Floats  # backward probability
    emitting_backward: Floats  # backward probability times the emission
    unlinked: Floats  # for each row, the word's score for having no link
    scale: Floats  # for each row, 1 / the sum of the row before, against underflow


@inline
def _row_start(trellis: _HmmTrellis, word: int) -> int:
    return LANES + word * (trellis.places + LANES)


@inline
def _convolve_row(into: Floats, row: Floats, near: Floats, places: int) -> None:
    """Write the sum around each place, weighted by `near`, to `into`. `row` starts MAX_NEAR_JUMP places early."""
    for block in range(places // LANES):
        convolve_lanes(into, row, near, block * LANES)


@inline
def _run_forward(trellis: _HmmTrellis, mirrored: Floats, far: np.float32) -> None:
    """The scaled forward pass. `mirrored` has the near jumps' weights in reverse, and `far` is that of any place."""
    total = trellis.forward[_row_start(trellis, 0)] = ONE
    for word in range(1, len(trellis.scale)):
        row, before = _row_start(trellis, word), trellis.forward[_row_start(trellis, word - 1) - MAX_NEAR_JUMP :]
        emission, linked, forward = trellis.emission[row:], trellis.linked[row:], trellis.forward[row:]
        scale = trellis.scale[word] = ONE / total
        no_link, total = trellis.unlinked[word] * scale, ZERO
        _convolve_row(linked, before, mirrored, trellis.places)
        for place in range(trellis.places):
            link = (linked[place] * scale + far) * emission[place]
            either = link + before[MAX_NEAR_JUMP + place] * no_link
            linked[place], forward[place] = link, either
            total += either


@inline
def _run_backward(trellis: _HmmTrellis, jumps: Floats, far: np.float32, end: int) -> np.float32:
    """The scaled backward pass from the final place `end`. Returns the expected number of far jumps."""
    last, far_jumps = len(trellis.scale) - 1, ZERO
    end += _row_start(trellis, last)
    total = trellis.emitting_backward[end] = trellis.scale[last] / trellis.forward[end]
    for word in range(last - 1, -1, -1):
        row, after = _row_start(trellis, word), _row_start(trellis, word + 1)
        emission, backward, emitting_backward = (
            trellis.emission[row:],
            trellis.backward[row:],
            trellis.emitting_backward[row:],
        )
        next_backward, next_emitting = trellis.backward[after:], trellis.emitting_backward[after - MAX_NEAR_JUMP :]
        scale, no_link = trellis.scale[word], trellis.unlinked[word + 1] * trellis.scale[word + 1]
        anywhere, total = total * far, ZERO
        far_jumps += anywhere / trellis.scale[word + 1]
        _convolve_row(backward, next_emitting, jumps, trellis.places)
        for place in range(trellis.places):
            future = backward[place] + anywhere + next_backward[place] * no_link
            arrival = future * emission[place] * scale
            backward[place], emitting_backward[place] = future, arrival
            total += arrival
    return far_jumps


@inline
def _count_near_jumps(trellis: _HmmTrellis, jumps: Floats, counts: Floats) -> None:
    """Add the expected number of each near jump to `counts`, after both passes."""
    for jump in range(NEAR_JUMPS):
        emitting_backward, total = trellis.emitting_backward[trellis.places + LANES + jump - MAX_NEAR_JUMP :], ZERO
        for cell in range(len(emitting_backward)):
            total += trellis.forward[cell] * emitting_backward[cell]
        counts[jump] += total * jumps[jump]


@inline
def _load_emissions(trellis: _HmmTrellis, view: DirectedView, pair: int, scores: Floats) -> None:
    """Copy one pair's lexical scores into the trellis."""
    given, emitted, stride = view.given[pair], view.emitted[pair], view.given_stride[pair]
    for word in range(1, emitted + 1):
        line, emission = scores[cell_of(view, pair, 0, word) :], trellis.emission[_row_start(trellis, word) :]
        trellis.unlinked[word] = line[0]
        for place in range(given):
            emission[place + 1] = line[np.uint64((place + 1) * stride)]
    trellis.emission[_row_start(trellis, emitted + 1) + given + 1] = 1


@inline
def _store_posteriors(trellis: _HmmTrellis, view: DirectedView, pair: int, posteriors: Floats) -> None:
    """Write one pair's link posteriors to its cells. What is left of a word's mass goes to its having no link."""
    given, stride = view.given[pair], view.given_stride[pair]
    for word in range(1, view.emitted[pair] + 1):
        line, row = posteriors[cell_of(view, pair, 0, word) :], _row_start(trellis, word) + 1
        linked, backward, unlinked = trellis.linked[row:], trellis.backward[row:], ONE
        for place in range(given):
            posterior = line[np.uint64((place + 1) * stride)] = linked[place] * backward[place]
            unlinked -= posterior
        line[0] = max(unlinked, ZERO)


@kernel
def hmm_posteriors(view: DirectedView, scores: Floats, jumps: Floats) -> tuple[Floats, Floats]:
    """The posteriors by the forward-backward algorithm, and the expected count for each weight in `jumps`."""
    posteriors = np.zeros(len(scores), np.float32)
    counts, mirrored = np.zeros(NEAR_JUMPS + 1, np.float32), np.zeros(NEAR_JUMPS, np.float32)
    for jump in range(NEAR_JUMPS):
        mirrored[jump] = jumps[NEAR_JUMPS - 1 - jump]
    for pair in range(len(view.given)):
        end, rows = view.given[pair] + 1, view.emitted[pair] + 2
        places, far = (end + LANES) // LANES * LANES, np.float32(jumps[NEAR_JUMPS] / end)
        space = np.zeros((7, LANES + rows * (places + LANES)), np.float32)
        trellis = _HmmTrellis(
            places, space[0], space[1], space[2], space[3], space[4], space[5, :rows], space[6, :rows]
        )
        _load_emissions(trellis, view, pair, scores)
        _run_forward(trellis, mirrored, far)
        counts[NEAR_JUMPS] += _run_backward(trellis, jumps, far, end)
        _count_near_jumps(trellis, jumps, counts)
        _store_posteriors(trellis, view, pair, posteriors)
    return posteriors, counts
