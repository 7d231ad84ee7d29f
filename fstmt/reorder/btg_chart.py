"""Inside-outside and sampling over a sentence's bracketing transduction grammar (BTG) trees (Wu 1997).

A rule splits a span in two, and keeps the halves straight or inverts them. Its score is the sum of what the span and
its halves score in those roles, and of the scores of all the pairs of words that it swaps.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, single, unsigned
from fstmt.core.hash_table import mix_hash
from fstmt.core.jit import inline
from fstmt.core.loglinear import softmax

# A span's roles: the parent (WHOLE) or a child (LEFT, RIGHT) of a straight rule, or with INVERTED added, of an
# inverted one. SWAPPED says that the span's first and last word change order, whichever rule does it.
WHOLE, LEFT, RIGHT, SWAPPED = 0, 2, 4, 6
INVERTED = 1
ROLES = 7
PADDED_ROLES = 8  # so that a row of scores is one vector
_GOLDEN_STEP = (5**0.5 - 1) / 2
_ONE, _TWO = unsigned(1), unsigned(2)  # a signed number would make an unsigned index signed


class BtgChart(NamedTuple):
    """The parse chart of one sentence. Each array is indexed first by a span's start and end."""

    scores: Floats  # then by role
    swaps: Floats  # the sum of the SWAPPED scores of all the pairs of words within the span
    inside: Floats  # log inside scores
    rules: Floats  # then by 2 * (split - start - 1) + inverted: the rule's probability, given the span
    marginals: Floats  # then by role: the probability that the span has it
    chances: Floats  # the number in [0, 1) by which the next sample that reaches the span picks a rule

    @staticmethod
    def allocate(words: int) -> "BtgChart":
        spans = (words + 1, words + 1)
        shapes = (*spans, PADDED_ROLES), spans, spans, (*spans, 2 * words), (*spans, PADDED_ROLES), spans
        return BtgChart(*(np.zeros(shape, np.float32) for shape in shapes))


@inline
def run_inside(chart: BtgChart, length: int) -> None:
    """The inside algorithm: fill `rules` from `scores`."""
    scores, swaps, inside = chart.scores, chart.swaps, chart.inside
    for width in range(2, length + 1):
        for first in range(length - width + 1):
            start, second, last, end = (
                unsigned(first),
                unsigned(first + 1),
                unsigned(first + width - 1),
                unsigned(first + width),
            )
            whole, rules, rule = scores[start, end], chart.rules[start, end], unsigned(0)
            swaps[start, end] = swaps[second, end] + swaps[start, last] - swaps[second, last] + whole[SWAPPED]
            for split in range(second, end):
                left, right = scores[start, split], scores[split, end]
                halves = inside[start, split] + inside[split, end]
                crossing = swaps[start, end] - swaps[start, split] - swaps[split, end]
                rules[rule] = halves + whole[WHOLE] + left[LEFT] + right[RIGHT]
                inverted = whole[WHOLE + INVERTED] + left[LEFT + INVERTED] + right[RIGHT + INVERTED]
                rules[rule + _ONE], rule = halves + inverted + crossing, rule + _TWO
            inside[start, end] = softmax(rules, 2 * width - 2, rules)


@inline
def run_outside(chart: BtgChart, length: int) -> None:
    """The outside algorithm: fill `marginals` from `rules`."""
    marginals = chart.marginals
    for start in range(length):
        for end in range(start + 1, length + 1):
            for role in range(PADDED_ROLES):
                marginals[unsigned(start), unsigned(end), role] = 0
    for start in range(length - 1):
        for end in range(length, start + 1, -1):
            here, rules, rule = marginals[start, end], chart.rules[start, end], unsigned(0)
            as_inverted = here[LEFT + INVERTED] + here[RIGHT + INVERTED]
            reached = single(1) if end - start == length else here[LEFT] + here[RIGHT] + as_inverted
            for split in range(unsigned(start + 1), unsigned(end if reached > 1e-4 else 0)):
                left, right = marginals[unsigned(start), split], marginals[split, unsigned(end)]
                for inverted in range(2):
                    share, rule = reached * rules[rule], rule + _ONE
                    here[WHOLE + inverted] += share
                    left[LEFT + inverted] += share
                    right[RIGHT + inverted] += share
            # Two words are swapped by the inverted spans that hold both, less those whose half holds both.
            here[SWAPPED] = here[WHOLE + INVERTED] - as_inverted
            if start > 0:
                here[SWAPPED] += marginals[start - 1, end, SWAPPED]
            if end < length:
                here[SWAPPED] += marginals[start, end + 1, SWAPPED]
            if start > 0 and end < length:
                here[SWAPPED] -= marginals[start - 1, end + 1, SWAPPED]


@inline
def start_sampling(chart: BtgChart, length: int) -> None:
    """Reset `chances`, so that a sentence's samples do not depend on the sentences before it."""
    for start in range(length):
        for end in range(start + 2, length + 1):
            chart.chances[start, end] = (mix_hash(start, end) >> 11) / 2.0**52


@inline
def sample_order(chart: BtgChart, length: int, order: Ints, ends: Ints) -> None:
    """Sample a tree top-down from `chart.rules`, and write the positions to `order` as the tree arranges them.

    Each span's chances step by the golden ratio, which covers its rules far more evenly than random numbers would.
    A span that is yet to be split is kept as `order[place]:ends[place]`, at the first place that its words will fill.
    """
    order[0], ends[0] = 0, length
    for place in range(unsigned(length)):
        start, end = unsigned(order[place]), unsigned(ends[place])
        while end - start > _ONE:
            chance, rule, total = chart.chances[start, end], unsigned(0), single(0)
            chart.chances[start, end] = chance + _GOLDEN_STEP - (chance + _GOLDEN_STEP >= 1)
            for earlier in range(_TWO * (end - start - _ONE) - _ONE):
                total += chart.rules[start, end, earlier]
                rule += unsigned(total <= chance)
            split = start + _ONE + (rule >> _ONE)
            if rule & _ONE:
                order[place + end - split], ends[place + end - split], start = start, split, split
            else:
                order[place + split - start], ends[place + split - start], end = split, end, split
        order[place] = start
