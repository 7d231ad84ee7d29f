"""Where each word of a translation comes from, and how sure the model is of it."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

import numpy as np

from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.lines import split_tokens
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets
from fstmt.fst.graph import Graph
from fstmt.system.results import Results

NEARBY = 2  # source words. Within this distance, the same target word counts as the same choice.


def word_sources(results: Results) -> Ragged:
    """For each target word of the derivations, the arcs of the source tokens in its tuple."""
    found, sides = results.derivations, results.model.tuples
    owner, tuples = found.words.owners(), results.model.units.tuples.take(found.units)
    source_lengths, target_lengths = (side.offsets[tuples.values + 1] - side.offsets[tuples.values] for side in sides)
    # A copied word has no tuples, so it is linked to all that its unit covers.
    starts, ends = found.inputs.offsets[owner], found.inputs.offsets[owner + 1]
    fits = np.diff(lengths_to_offsets(source_lengths)[tuples.offsets]) == found.inputs.lengths
    fits &= np.diff(lengths_to_offsets(target_lengths)[tuples.offsets]) == found.words.lengths
    before, unit = lengths_to_offsets(source_lengths), tuples.owners()
    tuple_start = found.inputs.offsets[unit] + before[:-1] - before[tuples.offsets[unit]]
    tuple_of = np.repeat(np.arange(len(unit)), target_lengths * fits[unit])
    starts[fits[owner]], ends[fits[owner]] = tuple_start[tuple_of], (tuple_start + source_lengths)[tuple_of]
    return Ragged.from_lengths(
        ends - starts, results.source.origin[found.inputs.values[concatenate_ranges(starts, ends)]]
    )


def local_posteriors(graph: Graph, posteriors: Doubles, places: Array) -> Doubles:
    """For each arc, the probability of its word at or near its place in the source."""
    owner = graph.owners()
    words: Longs = np.unique(owner << 32 | graph.label, return_inverse=True)[1]
    keys = words << 32 | (places + NEARBY)
    order = np.argsort(keys, kind="stable")
    running, ranked = np.append(0, np.cumsum(posteriors[order])), keys[order]
    nearby = running[np.searchsorted(ranked, keys + NEARBY, "right")] - running[np.searchsorted(ranked, keys - NEARBY)]
    return np.clip(nearby, 0, 1)


def words_holding(tokens: Sequence[str], text: str) -> list[range]:
    """For each token, the positions of the words of `text` that it is part of. Words are parted by ASCII spaces."""
    words = split_tokens(text)
    if words == tokens:
        return [range(position, position + 1) for position in range(len(words))]
    tokens, words = (["".join(each.casefold().split()) for each in side] for side in (tokens, words))
    word_at = [position for position, word in enumerate(words) for _ in word]
    place = _character_places("".join(tokens), "".join(words))
    bounds = list(accumulate(map(len, tokens), initial=0))
    held = ([word_at[at] for at in place[start:end] if at >= 0] for start, end in pairwise(bounds))
    return [range(found[0], found[-1] + 1) if found else range(0) for found in held]


def _character_places(one: str, other: str) -> list[int]:
    """Where each character of `one` is in `other`, or -1. They differ by normalised accents and quotes, or the like."""
    from rapidfuzz.distance import Levenshtein

    places = [-1] * len(one)
    for block in Levenshtein.opcodes(one, other):
        if block.tag in ("equal", "replace"):
            places[block.src_start : block.src_end] = range(block.dest_start, block.dest_end)
    return places
