"""Inside-outside and sampling over a sentence's bracketing transduction grammar (BTG) trees (Wu 1997).

A rule splits a span in two, and keeps the halves straight or inverts them. Its score is the sum of what the span and
its halves score in those roles, and of the scores of all the pairs of words that it swaps.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Floats, Ints, unsigned
from fstmt.core.hash_table import mix_hash
from fstmt.core.jit import inline

# A span's roles: the parent (WHOLE) or a child (LEFT, RIGHT) of a straight rule, or with INVERTED added, of an
# inverted one. SWAPPED says that the span's first and last word change order, whichever rule does it.
WHOLE, LEFT, RIGHT, SWAPPED = 0, 2, 4, 6
INVERTED = 1
ROLES = 7
PADDED_ROLES = 8  # so that a row of scores is one vector
_GOLDEN_STEP = (5**0.5 - 1) / 2


class BtgChart(NamedTuple):
    """The parse chart of one sentence. Each array is indexed first by a span's start and end."""

    scores: Floats  # then by role
    swaps: Doubles  # the sum of the SWAPPED scores of all the pairs of words within the span
    inside: Doubles  # log inside scores
    rules: Doubles  # then by 2 * split + inverted: the rule's probability, given the span
    marginals: Doubles  # then by role: the probability that the span has it
    chances: Doubles  # the number in [0, 1) by which the next sample that reaches the span picks a rule

    @staticmethod
    def allocate(words: int) -> "BtgChart":
        spans = (words + 1, words + 1)
        scores, rules = np.zeros((*spans, PADDED_ROLES), np.float32), np.zeros((*spans, 2 * words))
        return BtgChart(scores, np.zeros(spans), np.zeros(spans), rules, np.zeros(scores.shape), np.zeros(spans))


@inline
def run_inside(chart: BtgChart, length: int) -> None:
    """The inside algorithm: fill `rules` from `scores`."""
    scores, swaps, inside, rules = chart.scores, chart.swaps, chart.inside, chart.rules
    for start in range(length - 2, -1, -1):
        for end in range(start + 2, length + 1):
            within = swaps[start + 1, end] + swaps[start, end - 1] - swaps[start + 1, end - 1]
            swaps[start, end] = within + scores[start, end, SWAPPED]
            best, total = -np.inf, 0.0
            for rule in range(2 * start + 2, 2 * end):
                split, inverted = rule >> 1, rule & 1
                score = inside[start, split] + inside[split, end] + scores[start, end, WHOLE + inverted]
                score += scores[start, split, LEFT + inverted] + scores[split, end, RIGHT + inverted]
                score += inverted * (swaps[start, end] - swaps[start, split] - swaps[split, end])
                rules[start, end, rule], best = score, max(best, score)
            for rule in range(2 * start + 2, 2 * end):
                gap = rules[start, end, rule] - best
                rules[start, end, rule] = np.exp(gap) if gap > -12 else 0.0
                total += rules[start, end, rule]
            for rule in range(2 * start + 2, 2 * end):
                rules[start, end, rule] /= total
            inside[start, end] = best + np.log(total)


@inline
def run_outside(chart: BtgChart, length: int) -> None:
    """The outside algorithm: fill `marginals` from `rules`."""
    marginals = chart.marginals
    for start in range(length):
        for end in range(start + 1, length + 1):
            for role in range(ROLES):
                marginals[start, end, role] = 0
    for start in range(length - 1):
        for end in range(length, start + 1, -1):
            here = marginals[start, end]
            as_inverted = here[LEFT + INVERTED] + here[RIGHT + INVERTED]
            reached = 1.0 if end - start == length else here[LEFT] + here[RIGHT] + as_inverted
            for rule in range(2 * start + 2, 2 * end if reached > 1e-6 else 0):
                split, inverted, share = rule >> 1, rule & 1, reached * chart.rules[start, end, rule]
                here[WHOLE + inverted] += share
                marginals[start, split, LEFT + inverted] += share
                marginals[split, end, RIGHT + inverted] += share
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
    one, two = unsigned(1), unsigned(2)
    for place in range(unsigned(length)):
        start, end = unsigned(order[place]), unsigned(ends[place])
        while end - start > one:
            chance, rule, total = chart.chances[start, end], two * start + two, 0.0
            chart.chances[start, end] = chance + _GOLDEN_STEP - (chance + _GOLDEN_STEP >= 1)
            for earlier in range(rule, two * end - one):
                total += chart.rules[start, end, earlier]
                rule += unsigned(total <= chance)
            split = rule >> one
            if rule & one:
                order[place + end - split], ends[place + end - split], start = start, split, split
            else:
                order[place + split - start], ends[place + split - start], end = split, end, split
        order[place] = start
