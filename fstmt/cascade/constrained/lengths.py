"""Keeping the paths that are within a limit on characters or words."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fstmt.cascade.constrained.lattices import SENTENCE_BREAK, OptionLattices
from fstmt.core.arrays import Array, Floats, Longs
from fstmt.fst.graph import Graph
from fstmt.fst.paths import backward_costs, best_paths
from fstmt.fst.size_limit import check_size
from fstmt.fst.table_compose import REJECT, Product, TableAcceptors, compose_with_tables

_SHORT_LIMIT = 256
_CELLS_PER_ARC = 5  # of the look-ahead table, for the limit on size


class LengthLimit(NamedTuple):
    """What each word id adds to a line's length, and the most that each line may have."""

    word_lengths: Array
    most: Longs


def limit_lengths(lattices: OptionLattices, limits: Sequence[LengthLimit], beam: float) -> OptionLattices:
    """A lattice for each sentence, whose paths are within the limits however the line's other sentences turn out."""
    budgets = [limit.most[lattices.lines] for limit in limits]
    lengths = [lattices.sum_over_words(limit.word_lengths) for limit in limits]
    if not (lattices.graph.label == SENTENCE_BREAK).any():
        return lattices.with_product(_count_all(lattices.graph, lattices.costs(), lengths, budgets, beam))
    whole = _count_all(lattices.graph, lattices.costs(), lengths, budgets, 0)
    if not whole.accepted.all():
        return limit_lengths(lattices.without_lines(lattices.lines[~whole.accepted]), limits, beam)
    # Each sentence may have what it has on the line's best path, and an equal share of what that leaves over.
    path = whole.origin[best_paths(whole.graph, lattices.costs()[whole.origin]).arcs.values]
    labels, sentences = lattices.graph.label[path], lattices.split_sentences(path)
    sentence = lattices.graph.owners()[path] + np.cumsum(labels == SENTENCE_BREAK)
    owner = np.searchsorted(lattices.lines, sentences.lines)
    used = [np.bincount(sentence, each[labels], len(owner)) for each in lengths]
    spare = [(most - np.bincount(owner, own)) // np.bincount(owner) for most, own in zip(budgets, used, strict=True)]
    shares = [(own + left[owner]).astype(np.int64) for own, left in zip(used, spare, strict=True)]
    lengths = [sentences.sum_over_words(limit.word_lengths) for limit in limits]
    return sentences.with_product(_count_all(sentences.graph, sentences.costs(), lengths, shares, beam))


def _count_all(graph: Graph, costs: Floats, lengths: list[Longs], budgets: list[Longs], beam: float) -> Product:
    """Compose with a counter for each kind of length. Only the last prunes, so no path that fits them all is lost."""
    product = _count(graph, costs, lengths[0], budgets[0], beam if len(lengths) == 1 else np.inf)
    if len(lengths) == 1:
        return product
    budgets = [most[product.accepted] for most in budgets[1:]]
    rest = _count_all(product.graph, costs[product.origin], lengths[1:], budgets, beam)
    product.accepted[product.accepted] = rest.accepted
    return rest._replace(origin=product.origin[rest.origin], accepted=product.accepted)


def _count(graph: Graph, costs: Floats, lengths: Longs, budgets: Longs, beam: float) -> Product:
    """Compose with a counter whose state is how much of the budget is left. `lengths` has one for each label."""
    lengths, starts = lengths[graph.label], graph.first_state[:-1]
    if budgets.max(initial=0) > _SHORT_LIMIT:
        budgets = np.minimum(budgets, -backward_costs(graph, -lengths)[starts].astype(np.int64))
    # Where even the shortest path is too long, a budget of nothing gives the same answer sooner.
    sizes = np.where(backward_costs(graph, lengths)[starts] > budgets, 0, budgets) + 1
    check_size(int((np.diff(graph.first_state) * sizes).max(initial=0)) // _CELLS_PER_ARC)
    check_size(int(np.diff(graph.arc_offsets) @ sizes) if beam == np.inf else 0)
    is_used = np.bincount(lengths) > 0
    table = np.maximum(np.arange(sizes.max(initial=0)) - np.flatnonzero(is_used)[:, None], REJECT).astype(np.int32)
    rows = (np.cumsum(is_used, dtype=np.int32) - np.int32(1))[lengths]
    return compose_with_tables(
        graph, np.ascontiguousarray(costs), TableAcceptors(table, rows, sizes, sizes, True), beam
    )
