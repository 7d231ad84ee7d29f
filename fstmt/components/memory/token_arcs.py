"""The arcs that a batch of text had before reordering, listed by the token at which they start."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.cascade.batch import END, NO_ARC, START, UNORDERED, Batch
from fstmt.cascade.protection import LITERAL
from fstmt.core.arrays import Longs
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets
from fstmt.core.vocab import UNKNOWN


class Copies(NamedTuple):
    """Copies of the arcs of some stretches of tokens."""

    stretch: Longs
    source: Longs
    next_state: Longs
    origin: Longs


class TokenArcs:
    """Tokens are numbered through the batch, and each sentence has one more, for its end."""

    def __init__(self, batch: Batch, tokens: Sequence[Sequence[str]]) -> None:
        self.batch = batch = batch.attributes[UNORDERED].table if UNORDERED in batch.attributes else batch
        graph, lengths = batch.lattices.graph, np.array(list(map(len, tokens)), np.int64)
        first_token, owners = lengths_to_offsets(lengths + 1), graph.owners()
        start, end = (batch.attributes[name].to_array(-1).astype(np.int64) for name in (START, END))
        arcs = np.flatnonzero((start >= 0) & (start < end) & (end <= lengths[owners]))
        is_one_token, start = (end - start == 1)[arcs], start[arcs] + first_token[owners[arcs]]
        counts = np.bincount(start, minlength=first_token[-1])
        self.first_token: list[int] = first_token.tolist()
        self._arcs, self._sources = Ragged.from_lengths(counts, arcs[np.argsort(start, kind="stable")]), graph.sources()
        self._state = np.full(len(counts), graph.states)  # before each token; past the last state if there is none
        np.minimum.at(self._state, start, self._sources[arcs])
        self._state[first_token[1:] - 1] = graph.first_state[1:] - 1
        typed = batch.lattices.vocab.encode([[*each, ""] for each in tokens]).values[start]
        is_plain = is_one_token & (graph.label[arcs] == typed) & (typed != UNKNOWN)
        if LITERAL in batch.attributes:
            is_plain &= batch.attributes[LITERAL].rows[arcs] < 0
        self._is_plain = (np.bincount(start[is_plain], minlength=len(counts)) > 0).tolist()
        self._has_state = (self._state < graph.states).tolist()

    def list_taken(self, sentence: int) -> tuple[list[int], list[int]]:
        """The positions of the tokens that a stage has replaced or protected, and of those inside a longer arc."""
        first, end = self.first_token[sentence : sentence + 2]
        taken = [token - first for token in range(first, end - 1) if not self._is_plain[token]]
        return taken, [position for position in taken if position and not self._has_state[first + position]]

    def find_first_arcs(self, tokens: Longs) -> Longs:
        """An arc that starts at each of these tokens, or NO_ARC for a negative number."""
        return np.where(tokens < 0, NO_ARC, np.append(self._arcs.values, NO_ARC)[self._arcs.offsets[tokens]])

    def copy_stretches(self, first: Longs, end: Longs, source: Longs, target: Longs, states: int) -> tuple[Copies, int]:
        """Copy all the paths over each range of tokens, between two given states.

        New inner states are numbered from `states`, and the new number of states is returned too.
        """
        graph, offsets, low, high = self.batch.lattices.graph, self._arcs.offsets, self._state[first], self._state[end]
        stretch = np.repeat(np.arange(len(first)), offsets[end] - offsets[first])
        arcs = self._arcs.values[concatenate_ranges(offsets[first], offsets[end])].astype(np.int64)
        leaves, enters, is_whole = self._sources[arcs], graph.next_state[arcs], np.maximum(low, high) < graph.states
        inside = is_whole[stretch] & (leaves >= low[stretch]) & (enters <= high[stretch])
        stretch, arcs, leaves, enters = stretch[inside], arcs[inside], leaves[inside], enters[inside]
        first_inner = states + lengths_to_offsets(np.where(is_whole, np.maximum(high - low - 1, 0), 0))
        shift = (first_inner[:-1] - low - 1)[stretch]
        leaves = np.where(leaves == low[stretch], source[stretch], leaves + shift)
        enters = np.where(enters == high[stretch], target[stretch], enters + shift)
        return Copies(stretch, leaves, enters, arcs), int(first_inner[-1])
