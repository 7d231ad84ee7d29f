"""Finding the occurrences of rules in aligned text: phrase pairs, with up to two smaller ones cut out of them."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Longs
from fstmt.core.ragged import concatenate_ranges, lengths_to_offsets
from fstmt.models.bitext import Bitext

MAX_UNALIGNED_EDGE_WORDS = 2  # a rule may take in this many unaligned target words at either end
MAX_TARGET_WORDS = 10
SOURCE_START, SOURCE_END, TARGET_START, TARGET_END = range(4)


class Occurrences(NamedTuple):
    """Occurrences of rules in a text: the spans of each whole phrase pair, and of its first and second gap.

    Each field has the rows SOURCE_START, SOURCE_END, TARGET_START and TARGET_END, and a column for each occurrence.
    Gaps are in source order. An absent one is empty, and lies at the end of the whole on both sides.
    """

    whole: Array
    first: Array
    second: Array

    @staticmethod
    def without_gaps(wholes: Array) -> "Occurrences":
        return Occurrences(wholes, *(wholes[[SOURCE_END, SOURCE_END, TARGET_END, TARGET_END]] for _ in range(2)))

    @staticmethod
    def concatenate(parts: list["Occurrences"]) -> "Occurrences":
        return Occurrences(*map(np.hstack, zip(*parts, strict=True)))

    def take(self, which: Array) -> "Occurrences":
        return Occurrences(*(spans.take(which, 1) for spans in self))

    def count_gaps(self) -> Array:
        return (self.first[SOURCE_END] > self.first[SOURCE_START]).astype(np.int32) + (
            self.second[SOURCE_END] > self.second[SOURCE_START]
        )

    def swapped(self) -> Array:
        """Whether the second gap comes first on the target side."""
        return self.second[TARGET_START] < self.first[TARGET_START]

    def source_runs(self) -> tuple[Array, Array]:
        """The starts and the ends of the three runs of source words around the gaps."""
        whole, first, second = self
        return np.stack([whole[SOURCE_START], first[SOURCE_END], second[SOURCE_END]]), np.stack(
            [first[SOURCE_START], second[SOURCE_START], whole[SOURCE_END]]
        )

    def target_runs(self) -> tuple[Array, Array]:
        """The starts and the ends of the three runs of target words around the gaps."""
        (start, end), first, second = (spans[TARGET_START:] for spans in self)
        earlier, later = np.minimum(first, second), np.maximum(first, second)
        return np.stack([start, earlier[1], later[1]]), np.stack([earlier[0], later[0], end])


def find_occurrences(bitext: Bitext, max_span: int, max_symbols: int) -> Occurrences:
    """Find every rule of up to `max_symbols` source symbols in phrase pairs of up to `max_span` source words.

    Gaps begin and end with aligned words and are never adjacent on the source side. A rule keeps an aligned word.
    """
    aligned = np.bincount(bitext.link_source, minlength=len(bitext.source.values)) > 0
    wholes = _find_phrase_pairs(bitext, max_span)
    holes = wholes[:, aligned[wholes[SOURCE_START]] & aligned[wholes[SOURCE_END] - 1]]
    bare = Occurrences.without_gaps(wholes)
    outer, inner = _find_holes_within(
        holes, wholes[SOURCE_START], wholes[SOURCE_START] + max_symbols, wholes[SOURCE_END]
    )
    one = bare.take(outer)._replace(first=holes.take(inner, 1))
    # With a second gap, there is `room` for this many words after the first.
    room, after = max_symbols - 2 - (one.first[SOURCE_START] - one.whole[SOURCE_START]), one.first[SOURCE_END]
    outer, inner = _find_holes_within(holes, after + 1, after + 1 + room, one.whole[SOURCE_END])
    fits = (one.whole[SOURCE_END] - after - room)[outer] <= (holes[SOURCE_END] - holes[SOURCE_START])[inner]
    two = one.take(outer[fits])._replace(second=holes.take(inner[fits], 1))
    one = one.take(np.flatnonzero(one.whole[SOURCE_END] - after <= room + 1))
    found = Occurrences.concatenate(
        [bare.take(np.flatnonzero(wholes[SOURCE_END] - wholes[SOURCE_START] <= max_symbols)), one, two]
    )
    (starts, ends), aligned_before = found.source_runs(), lengths_to_offsets(aligned)
    found = _extend_over_unaligned(
        bitext, found.take(np.flatnonzero((aligned_before[ends] > aligned_before[starts]).any(0)))
    )
    starts, ends = found.target_runs()
    return found.take(np.flatnonzero((ends - starts).sum(0) <= MAX_TARGET_WORDS))


def _find_phrase_pairs(bitext: Bitext, max_span: int) -> Array:
    """The source spans that are consistent with the alignment, by start, each with its minimal target span."""
    words, targets = len(bitext.source.values), len(bitext.target.values)
    from_before = lengths_to_offsets(np.bincount(bitext.link_source, minlength=words))
    to_before = lengths_to_offsets(np.bincount(bitext.link_target, minlength=targets))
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
        consistent = (high >= 0) & (
            from_before[start + width] - from_before[start] == to_before[high + 1] - to_before[low]
        )
        found.append(np.stack([start, start + width, low, high + 1])[:, consistent])
    spans = np.hstack(found).astype(np.int32)
    return spans[:, np.argsort(spans[SOURCE_START], kind="stable")]


def _find_holes_within(holes: Array, starts: Array, start_limits: Array, ends: Array) -> tuple[Longs, Longs]:
    """Index pairs (i, hole) for the holes that start in `starts[i]:start_limits[i]` and end by `ends[i]`."""
    first_hole = lengths_to_offsets(np.bincount(holes[SOURCE_START], minlength=ends.max(initial=0)))
    start_limits = np.clip(start_limits, 0, ends)
    low, high = first_hole[np.minimum(starts, start_limits)], first_hole[start_limits]
    stretch, hole = np.repeat(np.arange(len(low)), high - low), concatenate_ranges(low, high)
    inside = holes[SOURCE_END, hole] <= ends[stretch]
    return stretch[inside], hole[inside]


def _extend_over_unaligned(bitext: Bitext, found: Occurrences) -> Occurrences:
    """The occurrences, plus copies whose target span is widened over neighbouring unaligned words."""
    target = bitext.target
    unaligned = np.bincount(bitext.link_target, minlength=len(target.values) + 1) == 0
    inside = np.ones(len(unaligned), np.bool_)  # whether the place before a word is within a sentence
    inside[target.offsets] = False
    for edge, step in ((TARGET_START, -1), (TARGET_END, 1)):
        grown, free = [found], inside & (unaligned if step > 0 else np.roll(unaligned, 1))
        for _ in range(MAX_UNALIGNED_EDGE_WORDS):
            longer = grown[-1].take(np.flatnonzero(free[grown[-1].whole[edge]]))
            longer.whole[edge] += step
            grown.append(longer)
        found = Occurrences.concatenate(grown)
    for gap in found[1:]:
        gap[TARGET_START:] = np.where(gap[SOURCE_START] == gap[SOURCE_END], found.whole[TARGET_END], gap[TARGET_START:])
    return found
