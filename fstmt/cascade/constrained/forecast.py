"""Telling, before any search, which lines will come out far too long. Their plain translations would be wasted."""

from collections.abc import Sequence

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.faithful_units import list_own_units
from fstmt.cascade.model import Model
from fstmt.cascade.printing import Printer
from fstmt.cascade.search import build_network
from fstmt.cascade.source import encode_graph
from fstmt.core.arrays import Array, Bools
from fstmt.core.ragged import rank_within_groups
from fstmt.fst.paths import backward_costs

# A word-for-word translation must be so many times the limit, and then so many characters or words longer.
_FACTOR, _SPARE_CHARACTERS, _SPARE_WORDS = 1.25, 6, 2


def find_overlong(
    model: Model, batch: Batch, first_sentence: Sequence[int], constraints: Sequence[Constraints]
) -> Bools:
    """For each sentence, whether its line is all but sure to break a limit on length."""
    sizes, graph = np.diff(first_sentence), batch.lattices.graph
    limits = np.array([(each.max_chars or np.inf, each.max_words or np.inf) for each in constraints], float).T
    is_overlong, labels = np.zeros(len(sizes), np.bool_), np.maximum(encode_graph(model, batch).label, 0)
    for kind, (most, spare) in enumerate(zip(limits, (_SPARE_CHARACTERS, _SPARE_WORDS), strict=True)):
        if (most < np.inf).any():
            lengths = backward_costs(graph, model.derive(_measure_words)[kind].take(labels, mode="clip"))
            is_overlong |= (
                np.add.reduceat(lengths[graph.first_state[:-1]], first_sentence[:-1]) > _FACTOR * most + spare
            )
    return np.repeat(is_overlong, sizes)


def _measure_words(model: Model) -> list[Array]:
    """For each source word, the characters and the words that its best unit prints."""
    own, printer = list_own_units(model.units, np.arange(len(model.units.translatable))), model.derive(Printer)
    best = own.filtered(rank_within_groups(own.owners(), model.derive(build_network).unit_costs[own.values, 1]) == 0)
    words = best.expanded(model.units.words)
    counts = printer.count_characters([]), printer.count_words([])
    return [np.bincount(words.owners(), each[words.values], words.size) for each in counts]
