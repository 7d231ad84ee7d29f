"""Finding the occurrences of rules in aligned text: phrase pairs, with up to two smaller ones cut out of them."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Longs
from fstmt.core.ragged import offsets_of, ranges
from fstmt.models.bitext import Bitext

LOOSE_WORDS = 2  # a rule may take in this many unaligned target words at either end
MAX_TARGET_WORDS = 10
START, END, TARGET_START, TARGET_END = range(4)


class Occurrences(NamedTuple):
    """Each field has a row for each of START, END, TARGET_START and TARGET_END, and a column for each occurrence.

    Gaps are in source order. An absent one is empty, and lies at the end of the whole on both sides.
    """

    whole: Array
    first: Array
    second: Array

    @staticmethod
    def without_gaps(wholes: Array) -> "Occurrences":
        return Occurrences(wholes, *(wholes[[END, END, TARGET_END, TARGET_END]] for _ in range(2)))

    @staticmethod
    def concatenate(parts: list["Occurrences"]) -> "Occurrences":
        return Occurrences(*map(np.hstack, zip(*parts, strict=True)))

    def take(self, which: Array) -> "Occurrences":
        return Occurrences(*(spans.take(which, 1) for spans in self))

    def gaps(self) -> Array:
        return (self.first[END] > self.first[START]).astype(np.int32) + (self.second[END] > self.second[START])

    def swapped(self) -> Array:
        return self.second[TARGET_START] < self.first[TARGET_START]

    def source_runs(self) -> tuple[Array, Array]:
        """The starts and the ends of the three stretches around the gaps."""
        whole, first, second = self
        return np.stack([whole[START], first[END], second[END]]), np.stack([first[START], second[START], whole[END]])

    def target_runs(self) -> tuple[Array, Array]:
        (start, end), first, second = (spans[TARGET_START:] for spans in self)
        earlier, later = np.minimum(first, second), np.maximum(first, second)
        return np.stack([start, earlier[1], later[1]]), np.stack([earlier[0], later[0], end])


def find_occurrences(bitext: Bitext, max_span: int, max_symbols: int) -> Occurrences:
    """Gaps begin and end with aligned words, never touch on the source side, and leave an aligned word over."""
    aligned = np.bincount(bitext.link_source, minlength=len(bitext.source.values)) > 0
    wholes = _phrase_pairs(bitext, max_span)
    holes = wholes[:, aligned[wholes[START]] & aligned[wholes[END] - 1]]
    bare = Occurrences.without_gaps(wholes)
    outer, inner = _holes_within(holes, wholes[START], wholes[START] + max_symbols, wholes[END])
    one = bare.take(outer)._replace(first=holes.take(inner, 1))
    # With a second gap, there is `room` for this many words after the first.
    room, after = max_symbols - 2 - (one.first[START] - one.whole[START]), one.first[END]
    outer, inner = _holes_within(holes, after + 1, after + 1 + room, one.whole[END])
    fits = (one.whole[END] - after - room)[outer] <= (holes[END] - holes[START])[inner]
    two = one.take(outer[fits])._replace(second=holes.take(inner[fits], 1))
    one = one.take(np.flatnonzero(one.whole[END] - after <= room + 1))
    found = Occurrences.concatenate([bare.take(np.flatnonzero(wholes[END] - wholes[START] <= max_symbols)), one, two])
    (starts, ends), aligned_before = found.source_runs(), offsets_of(aligned)
    found = _loosened(bitext, found.take(np.flatnonzero((aligned_before[ends] > aligned_before[starts]).any(0))))
    starts, ends = found.target_runs()
    return found.take(np.flatnonzero((ends - starts).sum(0) <= MAX_TARGET_WORDS))


def _phrase_pairs(bitext: Bitext, max_span: int) -> Array:
    """Source spans, in order of start, with the least target span that they share their links with exclusively."""
    words, targets = len(bitext.source.values), len(bitext.target.values)
    from_before = offsets_of(np.bincount(bitext.link_source, minlength=words))
    to_before = offsets_of(np.bincount(bitext.link_target, minlength=targets))
    earliest, latest = np.full(words, targets), np.full(words, -1)
    linked = np.flatnonzero(np.diff(from_before))
    earliest[linked] = bitext.link_target[from_before[linked]]
    latest[linked] = bitext.link_target[from_before[linked + 1] - 1]
    start, low, high = np.arange(words), earliest, latest
    limit, found = np.repeat(bitext.source.offsets[1:], bitext.source.lengths), []
    for width in range(1, max_span + 1):
        fits = start + width <= limit[start]
        start = start[fits]
        low, high = (
            np.minimum(low[fits], earliest[start + width - 1]),
            np.maximum(high[fits], latest[start + width - 1]),
        )
        closed = (high >= 0) & (from_before[start + width] - from_before[start] == to_before[high + 1] - to_before[low])
        found.append(np.stack([start, start + width, low, high + 1])[:, closed])
    spans = np.hstack(found).astype(np.int32)
    return spans[:, np.argsort(spans[START], kind="stable")]


def _holes_within(holes: Array, starts: Array, too_late: Array, ends: Array) -> tuple[Longs, Longs]:
    """Each pair of a stretch and a hole inside it that starts before it is `too_late`."""
    first_hole = offsets_of(np.bincount(holes[START], minlength=ends.max(initial=0)))
    too_late = np.clip(too_late, 0, ends)
    low, high = first_hole[np.minimum(starts, too_late)], first_hole[too_late]
    stretch, hole = np.repeat(np.arange(len(low)), high - low), ranges(low, high)
    inside = holes[END, hole] <= ends[stretch]
    return stretch[inside], hole[inside]


def _loosened(bitext: Bitext, found: Occurrences) -> Occurrences:
    """With copies that take in neighbouring unaligned target words."""
    target = bitext.target
    unaligned = np.bincount(bitext.link_target, minlength=len(target.values) + 1) == 0
    inside = np.ones(len(unaligned), np.bool_)  # whether the place before a word is within a sentence
    inside[target.offsets] = False
    for edge, step in ((TARGET_START, -1), (TARGET_END, 1)):
        grown, free = [found], inside & (unaligned if step > 0 else np.roll(unaligned, 1))
        for _ in range(LOOSE_WORDS):
            longer = grown[-1].take(np.flatnonzero(free[grown[-1].whole[edge]]))
            longer.whole[edge] += step
            grown.append(longer)
        found = Occurrences.concatenate(grown)
    for gap in found[1:]:
        gap[TARGET_START:] = np.where(gap[START] == gap[END], found.whole[TARGET_END], gap[TARGET_START:])
    return found
