"""Finding the occurrences of rules in aligned text: phrase pairs, with smaller ones cut out of them.

Every kind of rule is found here. The kinds differ only in which phrase pairs may take gaps, which may be gaps, and what
the trees call them.
"""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.jit import ensure_capacity, kernel
from fstmt.core.ragged import Ragged, lengths_to_offsets, stable_argsort
from fstmt.models.bitext import Bitext
from fstmt.models.hiero.settings import HieroSettings, SyntaxSettings
from fstmt.models.hiero.trees import NO_FIT, NONE, UNLABELLED, Trees, TreeSpans, cut_out
from fstmt.models.phrases import find_consistent_spans

MAX_UNALIGNED_EDGE_WORDS = 2  # a rule may take in this many unaligned target words at either end, or a whole node
MAX_TARGET_WORDS = 10


class ParsedText(NamedTuple):
    """Aligned text with the trees of its two sides."""

    bitext: Bitext
    source: Trees
    target: Trees

    def slice(self, rows: range) -> "ParsedText":
        ends = rows.start, rows.stop
        return ParsedText(self.bitext.take_pairs(*ends), self.source.slice(*ends), self.target.slice(*ends))


class _Roles(NamedTuple):
    """What each phrase pair may be in a rule."""

    takes_gaps: Bools
    fills_gap: Bools
    is_free: Bools  # whether a tree bounds it, so that its gaps may touch and it needs no aligned word of its own
    aligned: Ints  # its number of aligned source words


class PhrasePairs(NamedTuple):
    """A text's phrase pairs in order of their source start, which the members of its rules refer to."""

    bitext: Bitext
    settings: HieroSettings
    syntax: SyntaxSettings
    sentence: Ints
    source: TreeSpans
    target: TreeSpans
    roles: _Roles

    @staticmethod
    def of(text: ParsedText, settings: HieroSettings, syntax: SyntaxSettings) -> "PhrasePairs":
        """The pairs that are consistent with the links, and each unaligned source word with an empty translation."""
        bitext, first_word = text.bitext, text.bitext.source.offsets
        source_before, target_before = (
            lengths_to_offsets(np.bincount(links, minlength=len(side.values)) > 0)
            for side, links in ((bitext.source, bitext.link_source), (bitext.target, bitext.link_target))
        )
        slack = MAX_TARGET_WORDS if syntax.target == "constituents" else MAX_UNALIGNED_EDGE_WORDS
        found = find_consistent_spans(bitext, settings.max_span, len(bitext.target.values), slack)
        dropped = np.flatnonzero(np.diff(source_before) == 0)
        spans = np.vstack([np.column_stack(found), np.c_[dropped, dropped + 1, 0 * dropped, 0 * dropped]])
        spans = spans[stable_argsort(spans[:, 0])]
        sentence = bitext.source.owners()[spans[:, 0]]
        source = text.source.locate(first_word, sentence, spans[:, :2])
        target = text.target.locate(bitext.target.offsets, sentence, spans[:, 2:])
        aligned = source_before[spans[:, 1]] - source_before[spans[:, 0]]
        has_trees = (source.has_tree | (syntax.source == "none")) & (target.has_tree | (syntax.target == "none"))
        takes_gaps, fills_gap, is_free = aligned > 0, aligned > 0, np.zeros(len(spans), np.bool_)
        for side, kind, before, most in (
            (source, syntax.source, source_before, settings.max_span),
            (target, syntax.target, target_before, MAX_UNALIGNED_EDGE_WORDS),
        ):
            is_bound, loose = has_trees & (kind == "constituents"), _count_unaligned_edge_words(before, side.words)
            takes_gaps &= np.where(is_bound, side.label > 0, loose <= most)
            fills_gap &= np.where(is_bound, side.label > 0, loose == 0)
            is_free |= is_bound
        # A pair that the trees do not allow is unlabelled on both sides.
        is_labelled = has_trees & takes_gaps
        kept = np.flatnonzero(takes_gaps | (loose <= MAX_UNALIGNED_EDGE_WORDS) | (aligned == 0))
        source, target = (side.take(kept, is_labelled[kept]) for side in (source, target))
        roles = _Roles(takes_gaps[kept], fills_gap[kept], is_free[kept], aligned[kept].astype(np.int32))
        return PhrasePairs(bitext, settings, syntax, sentence[kept], source, target, roles)

    def find_rules(self) -> Ints:
        """The members of each occurrence of a rule."""
        settings, roles, spans = self.settings, self.roles, (self.source.words, self.target.words)
        members = np.full((len(self.sentence), 1 + settings.max_gaps), NONE, np.int32)
        members[:, 0] = np.arange(len(members))
        widths = [side[:, 1] - side[:, 0] for side in spans]
        is_spare = (widths[0] == 1) | self.syntax.phrases  # each word needs a rule, whatever the trees say
        is_short = (widths[0] <= settings.max_symbols) & (widths[1] <= MAX_TARGET_WORDS)
        found = [members[is_short & (roles.takes_gaps | is_spare)]]
        holes, members = np.flatnonzero(roles.fills_gap), members[roles.takes_gaps]
        first_hole = lengths_to_offsets(np.bincount(spans[0][holes, 0], minlength=len(self.bitext.source.values)))
        for gap in range(1, 1 + settings.max_gaps):
            members, is_rule = _add_gap(*spans, roles, first_hole, holes, members, gap, settings.max_symbols)
            found.append(members[is_rule])
        members = np.concatenate(found)
        if self.syntax.target == "constituents":  # a fragment is more than one of its own gaps
            whole, first = members[:, :2].T
            members = members[(first == NONE) | ~roles.is_free[whole] | (widths[1][whole] > widths[1][first])]
        if self.syntax.source == "treelets":
            is_phrase = is_spare[members[:, 0]] & (members[:, 1] == NONE)
            members = members[is_phrase | (self.source.find_patterns(members) != NO_FIT)]
        return members

    def list_sides(self, members: Ints) -> tuple[Ragged, Ragged]:
        """Each rule's source and target symbols: words, and `-1 - k` for gap k."""
        source, target = self.bitext.source.values, self.bitext.target.values
        return cut_out(source, self.source.words, members), cut_out(target, self.target.words, members)

    def list_positions(self, members: Ints) -> tuple[Ragged, Ragged]:
        """Like `list_sides`, with each word's position in the text."""
        source, target = (np.arange(len(side.values), dtype=np.int32) for side in self.bitext[:2])
        return cut_out(source, self.source.words, members), cut_out(target, self.target.words, members)

    def find_source_patterns(self, members: Ints) -> Longs:
        """What each rule requires of the input's tree."""
        return np.maximum(self.source.find_patterns(members), UNLABELLED)


def _count_unaligned_edge_words(aligned_before: Longs, spans: Ints) -> Array:
    """For each span, the unaligned words at its start or at its end, whichever are more."""
    first = np.searchsorted(aligned_before, aligned_before, "right") - 1
    last = np.searchsorted(aligned_before, aligned_before)
    return np.maximum(first[spans[:, 0]] - spans[:, 0], spans[:, 1] - last[spans[:, 1]])


@kernel
def _add_gap(
    source: Ints, target: Ints, roles: _Roles, first_hole: Longs, holes: Longs, old: Ints, gap: int, max_symbols: int
) -> tuple[Ints, Bools]:
    """Give each row of members one more gap, in every way. Also returns which of the new rows are rules as they are.

    `holes[first_hole[i]:]` are the pairs that may fill a gap and start at source position i or later.
    """
    width, count = old.shape[1], 0
    new, is_rule = np.empty(width, np.int32), np.empty(1, np.bool_)
    for row in range(len(old)):
        whole = old[row, 0]
        after, end, is_free = source[whole, 0], source[whole, 1], roles.is_free[whole]
        symbols, aligned, target_words = 0, roles.aligned[whole], target[whole, 1] - target[whole, 0]
        for filled in old[row, 1:gap]:
            symbols, after = symbols + source[filled, 0] - after + 1, source[filled, 1]
            aligned -= roles.aligned[filled]
            target_words -= target[filled, 1] - target[filled, 0]
        low, high = min(after + (gap > 1 and not is_free), end), min(after + max_symbols - symbols, end)
        most = count + max(first_hole[high] - first_hole[low], 0)
        new, is_rule = ensure_capacity(new, most * width), ensure_capacity(is_rule, most)
        for index in range(first_hole[low], first_hole[high]):
            hole = holes[index]
            if source[hole, 1] > end or target[hole, 0] < target[whole, 0] or target[hole, 1] > target[whole, 1]:
                continue
            length = symbols + source[hole, 0] - after + 1 + end - source[hole, 1]
            is_rule[count] = (
                (length > 1 if is_free else aligned > roles.aligned[hole])
                and length <= max_symbols
                and target_words - (target[hole, 1] - target[hole, 0]) <= MAX_TARGET_WORDS
            )
            for column in range(width):
                new[count * width + column] = hole if column == gap else old[row, column]
            count += is_rule[count] or gap + 1 < width
    return new[: count * width].reshape(count, width), is_rule[:count]
