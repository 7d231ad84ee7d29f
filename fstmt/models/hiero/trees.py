"""The trees of many sentences as arrays, and the piece of a tree that a rule covers.

A rule's *members* are its whole span and then its gaps, as indices into a table of spans, padded with NONE. Extraction
and parsing describe members in the same way, so a rule matches the input if the two descriptions are equal.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Longs, long
from fstmt.core.hash_table import mix_hash, pair_keys
from fstmt.core.jit import kernel
from fstmt.core.ragged import Ragged, find_sorted, get_row
from fstmt.core.vocab import END, EPSILON
from fstmt.models.hiero.constituents import find_composite_labels, find_constituents
from fstmt.models.hiero.settings import SyntaxSettings
from fstmt.text.brackets import Node
from fstmt.text.factors import Factors

NONE = -1
WORD, CLOSE = EPSILON, END  # in a sequence of brackets, where a label's id opens a node
UNLABELLED, NO_FIT = 0, -1  # the patterns of members in a sentence that has no tree, and of those that its tree lacks
_NODE_COLUMNS = 5


class Trees(NamedTuple):
    """One side's analyses. Each field has a row for each sentence, which is empty if it has no tree of that kind."""

    nodes: Ragged  # for each labelled span: its start, end and label, and its start and end among the brackets
    brackets: Ragged
    heads: Ragged  # for each word, its head's position in the sentence, or NONE

    @staticmethod
    def of(sentences: Iterable[Factors], kind: str, settings: SyntaxSettings, number: Callable[[str], int]) -> "Trees":
        """Analyse sentences as `settings.source` or `settings.target` says. `number` gives a label's id."""

        def analyse(factors: Factors) -> Iterator[list[int]]:
            if kind == "constituents":
                yield from _write_brackets(find_constituents(factors, settings.factor, settings.binarise), number)
            else:
                spans = find_composite_labels(factors, settings.factor) if kind == "composite" else []
                yield from ([n for start, end, label in spans for n in (start, end, number(label), 0, 0)], [])
            yield [int(head) - 1 for head in factors.get("head", ())] if kind == "treelets" else []

        rows = [[np.array(row, np.int32) for row in analyse(factors)] for factors in sentences]
        fields = ([row[field] for row in rows] for field in range(len(Trees._fields)))
        return Trees(*(Ragged.from_lengths([*map(len, each)], np.concatenate([[], *each])) for each in fields))

    def slice(self, start: int, stop: int) -> "Trees":
        """The sentences `start:stop`. Those past the last have no tree."""
        fields = ((field.offsets.take(np.arange(start, stop + 1), mode="clip"), field.values) for field in self)
        return Trees(*(Ragged(*field).slice(0, stop - start) for field in fields))

    def locate(self, first_word: Longs, sentence: Array, spans: Array) -> "TreeSpans":
        """Find spans of the text, given as rows of start and end, in the trees of their sentences."""
        nodes, owner = self.nodes.values.reshape(-1, _NODE_COLUMNS), self.nodes.owners()[::_NODE_COLUMNS]
        keys = pair_keys(*(nodes[:, :2].T + first_word[owner]))
        order = np.argsort(keys)
        found = np.append(order, NONE)[find_sorted(keys[order], pair_keys(*spans.T))]
        nodes = np.pad(nodes, ((0, 1), (0, 0)))[found]
        brackets = (nodes[:, 3:] + self.brackets.offsets[sentence, None]).astype(np.int32)
        heads = np.full(first_word[-1] if len(self.heads.values) else 0, NONE, np.int32)
        if len(heads):
            own = np.where(self.heads.values < 0, NONE, self.heads.values + first_word[self.heads.owners()])
            heads[np.repeat(self.heads.lengths > 0, np.diff(first_word))] = own
        words, has_tree = np.ascontiguousarray(spans, np.int32), (self.nodes.lengths + self.heads.lengths > 0)[sentence]
        return TreeSpans(words, has_tree, nodes[:, 2], brackets, self.brackets.values, heads)


def _write_brackets(nodes: list[Node], number: Callable[[str], int]) -> tuple[list[int], list[int]]:
    """A tree's rows of `Trees.nodes` and `Trees.brackets`. Of several nodes over one span, only the top is listed."""
    brackets, opened, spans, position = list[int](), list[tuple[Node, int]](), dict[tuple[int, int], list[int]](), 0
    for node in [*nodes, None]:
        while opened and (node is None or opened[-1][0].end <= node.start):
            (start, end, _), first = opened.pop()
            brackets += [WORD] * (end - position) + [CLOSE]
            spans[start, end], position = [start, end, brackets[first], first, len(brackets)], end
        if node:
            brackets += [WORD] * (node.start - position)
            opened.append((node, len(brackets)))
            brackets.append(number(node.label))
            position = node.start
    return [value for row in spans.values() for value in row], brackets


class TreeSpans(NamedTuple):
    """What one side's trees say about each of a table of spans."""

    words: Ints  # its start and end in the text
    has_tree: Bools
    label: Ints  # or 0
    bounds: Ints  # its start and end in `brackets`
    brackets: Ints
    heads: Ints  # for each word of the text, if the trees are of dependencies

    def take(self, which: Array, has_tree: Bools) -> "TreeSpans":
        """Some of the spans. Those that `has_tree` does not mark are as if their sentences had none."""
        known = self.has_tree[which] & has_tree, self.label[which] * has_tree, self.bounds[which] * has_tree[:, None]
        return TreeSpans(self.words[which], *known, self.brackets, self.heads)

    def get_labels(self, members: Ints) -> Ints:
        """Each member's label. An absent one has 0."""
        return np.append(self.label, np.int32(0))[members]

    def cut_fragments(self, members: Ints) -> Ragged:
        """The brackets of each whole, without those of its gaps."""
        return cut_out(self.brackets, self.bounds, members)

    def find_patterns(self, members: Ints) -> Longs:
        """For each row of members, a hash of the tree fragment or the treelet that it covers, or else why not."""
        has_tree = self.has_tree[members[:, 0]]
        patterns = np.where(has_tree, NO_FIT, UNLABELLED)
        if len(self.heads):
            positions = cut_out(np.arange(len(self.heads), dtype=np.int32), self.words, members[has_tree])
            patterns[has_tree] = _hash_treelets(positions, self.heads)
        elif has_tree.any():
            fitting = np.flatnonzero(self.label[members[:, 0]])
            fitting = fitting[((self.get_labels(members[fitting]) > 0) | (members[fitting] == NONE)).all(1)]
            labels = self.get_labels(members[fitting])
            named = Ragged.from_lengths((labels > 0).sum(1), labels[labels > 0])
            patterns[fitting] = hash_rows(named) ^ hash_rows(self.cut_fragments(members[fitting]))
        return patterns


@kernel
def cut_out(tokens: Ints, spans: Ints, members: Ints) -> Ragged:
    """The tokens of each whole span, with `-1 - k` in place of those of gap k. `spans` has rows of start and end."""
    offsets, most = np.zeros(len(members) + 1, np.int64), 0
    for row in range(len(members)):
        most += max(spans[members[row, 0], 1] - spans[members[row, 0], 0], 0)
    values, size = np.empty(most, np.int32), 0
    for row in range(len(members)):
        position, end = spans[members[row, 0], 0], spans[members[row, 0], 1]
        while position < end:
            values[size], following = tokens[position], position + 1
            for gap in range(1, members.shape[1]):
                if members[row, gap] != NONE and spans[members[row, gap], 0] == position:
                    values[size], following = -gap, max(spans[members[row, gap], 1], following)
            position, size = following, size + 1
        offsets[row + 1] = size
    return Ragged(offsets, values[:size])


@kernel
def hash_rows(rows: Ragged) -> Longs:
    """A 63-bit hash of each row."""
    hashes = np.empty(len(rows.offsets) - 1, np.int64)
    for row in range(len(hashes)):
        key = long(1)
        for position in range(rows.offsets[row], rows.offsets[row + 1]):
            key = mix_hash(key, rows.values[position])
        hashes[row] = key
    return hashes


@kernel
def _hash_treelets(positions: Ragged, heads: Ints) -> Longs:
    """For each row of words, a hash of which depends on which, or NO_FIT if they are not a treelet.

    They are one if they are connected, or would be with one head that they share (Quirk et al. 2005).
    """
    hashes = np.empty(len(positions.offsets) - 1, np.int64)
    for row in range(len(hashes)):
        words, key, roots, outer_head = get_row(positions, row), long(1), 0, NONE
        for word in words:
            if word >= 0:
                place = NONE
                for index in range(len(words)):
                    place = index if words[index] == heads[word] >= 0 else place
                if place == NONE and (roots == 0 or heads[word] != outer_head):
                    roots, outer_head = roots + 1, heads[word]
                key = mix_hash(key, place)
        hashes[row] = key if roots == 1 else NO_FIT
    return hashes
