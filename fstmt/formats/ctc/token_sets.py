"""Collecting tokens, with Viterbi recombination and with beam and histogram pruning."""

import numpy as np

from fstmt.core.arrays import Record, Records
from fstmt.core.hash_table import VACANT, find_slot, mix_hash
from fstmt.core.jit import inline
from fstmt.formats.ctc.records import FILL, NONE, TOKEN, CtcSettings, TokenSet

_BISECTIONS = 6
_BEAM_GROWTH = 1.0  # from one frame to the next


def make_token_set(capacity: int) -> TokenSet:
    keys = np.full(2 ** (capacity + capacity // 2).bit_length(), VACANT, np.int64)
    fill, indices = np.array([(0, np.inf, np.inf)], FILL), np.empty(len(keys), np.int32)
    return TokenSet(np.empty(capacity, TOKEN), fill, keys, indices, np.zeros(capacity, np.int32))


@inline
def find_token(found: TokenSet, lm_state: int, node: int, last: int) -> Record:
    """The set's token for a state of the composition. A new one has an infinite priority, and no origin."""
    key = mix_hash(mix_hash(lm_state, node), last)
    slot, fill = find_slot(found.keys, key), found.fill[0]
    if found.keys[slot] == VACANT:
        found.keys[slot], found.index_at_slot[slot], found.slots[fill.size] = key, fill.size, slot
        found.tokens[fill.size].priority, found.tokens[fill.size].origin = np.inf, NONE
        fill.size += 1
    return found.tokens[found.index_at_slot[slot]]


@inline
def take_survivors(found: TokenSet, survivors: Records, settings: CtcSettings) -> int:
    """Copy out the tokens that survive pruning, with the best one first, and empty the set. Returns their number."""
    tokens, fill, best = found.tokens, found.fill[0], 0
    size, fill.size, fill.cutoff = fill.size, 0, np.inf
    for index in range(size):
        found.keys[found.slots[index]] = VACANT
        if tokens[index].priority < tokens[best].priority:
            best = index
    if size == 0:
        return 0
    low, limit = tokens[best].priority, tokens[best].priority + settings.beam
    if _count_below(tokens, size, limit) > settings.max_tokens:
        for _ in range(_BISECTIONS):
            middle = (low + limit) / 2
            low, limit = (middle, limit) if _count_below(tokens, size, middle) <= settings.max_tokens else (low, middle)
        limit = low
    # As in Kaldi, a beam that had to be narrowed stays so, to save making tokens that would only be pruned.
    fill.beam = min(limit - tokens[best].priority + _BEAM_GROWTH, settings.beam)
    survivors[0], count = tokens[best], 1
    for index in range(size):
        if index != best and tokens[index].priority < limit:
            survivors[count] = tokens[index]
            count += 1
    return count


@inline
def _count_below(tokens: Records, size: int, limit: float) -> int:
    count = 0
    for index in range(size):
        count += tokens[index].priority < limit
    return count
