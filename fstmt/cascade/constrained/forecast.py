"""Telling, before any search, which lines will break a constraint. Their plain translations would be wasted."""

from collections.abc import Collection, Sequence
from operator import attrgetter

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.constrained.vocabulary import get_vocabulary
from fstmt.cascade.constraints import Constraints
from fstmt.cascade.faithful_units import list_own_units
from fstmt.cascade.model import Model
from fstmt.cascade.printing import Printer
from fstmt.cascade.search import build_network
from fstmt.cascade.source import encode_graph
from fstmt.core.arrays import Array, Bools, Ints
from fstmt.core.ragged import rank_within_groups
from fstmt.fst.paths import backward_costs

# A word-for-word translation must be so many times the limit, and then so many characters or words longer.
_FACTOR, _SPARE = 1.2, {"max_chars": 5, "max_words": 2}


def find_hopeless(
    model: Model, batch: Batch, first_sentence: Sequence[int], constraints: Sequence[Constraints]
) -> Bools:
    """For each sentence, whether its line is all but sure to break a limit on length, or to leave its vocabulary."""
    graph, is_hopeless = encode_graph(model, batch), np.zeros(len(constraints), np.bool_)

    def add_up(costs: Array) -> Array:
        """Each line's least total."""
        return np.add.reduceat(backward_costs(graph, costs)[graph.first_state[:-1]], first_sentence[:-1])

    for kind, (name, spare) in enumerate(_SPARE.items()):
        if any(limits := list(map(attrgetter(name), constraints))):
            lengths = add_up(model.derive(_measure_words)[kind].take(graph.label, mode="clip"))
            is_hopeless |= lengths > _FACTOR * np.array([limit or np.inf for limit in limits]) + spare
    vocabularies = {each.vocabulary for each in constraints}
    if len(vocabularies) == 1 and (entries := vocabularies.pop()) is not None and not model.parser:
        is_hopeless |= add_up(_find_banned_arcs(model, batch, graph.label, entries)) > 0
    return np.repeat(is_hopeless, np.diff(first_sentence))


def _find_banned_arcs(model: Model, batch: Batch, labels: Ints, entries: Collection[str]) -> Bools:
    """The arcs whose words have no translation within the vocabulary."""
    if (vocabulary := get_vocabulary(model, entries)).acceptor:
        return np.zeros(len(labels), np.bool_)
    is_banned = ~vocabulary.is_translatable.take(labels, mode="clip")
    copies = np.flatnonzero((labels < 0) & ~batch.find_forced_arcs())
    is_banned[copies] = ~vocabulary.judge_tokens(batch.get_words(copies))
    return is_banned


def _measure_words(model: Model) -> list[Array]:
    """For each source word, the characters and the words that its best unit prints."""
    own, printer = list_own_units(model.units, np.arange(len(model.units.translatable))), model.derive(Printer)
    best = own.filtered(rank_within_groups(own.owners(), model.derive(build_network).unit_costs[own.values, 1]) == 0)
    words = best.expanded(model.units.words)
    counts = printer.count_characters([]), printer.count_words([])
    return [np.bincount(words.owners(), each[words.values], words.size) for each in counts]
