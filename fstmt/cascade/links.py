"""Where each word of a translation comes from, and how sure the model is of it."""

from typing import NamedTuple

import numpy as np

from fstmt.cascade.batch import RULE_EDGE, START, Batch
from fstmt.cascade.search import Search
from fstmt.core.arrays import Array, Doubles, Longs
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph

NEARBY = 2  # source words. Within this distance, the same target word counts as the same choice.


class Trace(NamedTuple):
    """What the steps and the words of a search's derivations come from."""

    source: Batch  # the decoder's input or, if rules made that, theirs
    read: Ragged  # for each step, its arcs of `source`
    linked: Ragged  # the same for each target word


def trace_search(search: Search) -> Trace:
    """Follow a search back to the words of its source."""
    if RULE_EDGE not in search.source.batch.attributes:
        return Trace(search.source.batch, search.derivations.inputs, find_word_sources(search))
    from fstmt.cascade.parses import trace_through_rules

    return Trace(*trace_through_rules(search))


def find_word_sources(search: Search) -> Ragged:
    """For each target word of the derivations, the source arcs of its tuple."""
    found, sides = search.derivations, search.model.tuples
    owner, tuples = found.words.owners(), search.model.units.tuples.take(found.units)
    source_lengths, target_lengths = (side.offsets[tuples.values + 1] - side.offsets[tuples.values] for side in sides)
    # A copied word has no tuples, so it is linked to all that its unit covers.
    starts, ends = found.inputs.offsets[owner], found.inputs.offsets[owner + 1]
    fits = np.diff(lengths_to_offsets(source_lengths)[tuples.offsets]) == found.inputs.lengths
    fits &= np.diff(lengths_to_offsets(target_lengths)[tuples.offsets]) == found.words.lengths
    before, unit = lengths_to_offsets(source_lengths), tuples.owners()
    tuple_start = found.inputs.offsets[unit] + before[:-1] - before[tuples.offsets[unit]]
    tuple_of = np.repeat(np.arange(len(unit)), target_lengths * fits[unit])
    starts[fits[owner]], ends[fits[owner]] = tuple_start[tuple_of], (tuple_start + source_lengths)[tuple_of]
    return Ragged.from_lengths(ends - starts, found.inputs.values[concatenate_ranges(starts, ends)])


def sort_by_position(source: Batch, arcs: Array) -> Array:
    """Those of a path's arcs that have words, in the order of the input. Words that a stage added go last."""
    arcs = arcs[source.lattices.graph.label[arcs] != EPSILON]
    table, rows = source.attributes[START]
    return arcs[np.argsort(np.where(rows[arcs] < 0, len(table), table[rows[arcs]]), kind="stable")]


def compute_local_posteriors(graph: Graph, posteriors: Doubles, places: Array) -> Doubles:
    """For each arc, the probability of its word at or near its place in the source."""
    owner = graph.owners()
    words: Longs = np.unique(owner << 32 | graph.label, return_inverse=True)[1]
    keys = words << 32 | (places + NEARBY)
    order = np.argsort(keys, kind="stable")
    running, ranked = np.append(0, np.cumsum(posteriors[order])), keys[order]
    nearby = running[np.searchsorted(ranked, keys + NEARBY, "right")] - running[np.searchsorted(ranked, keys - NEARBY)]
    return np.clip(nearby, 0, 1)
