"""One model's lattices of target tokens as lattices of the next model's source tokens.

How a token is written, and then read, depends on its neighbours: `l'` joins the next word, and a first word gains a
capital. So tokens are not mapped one by one. A few paths that cover a lattice are written as text and tokenised anew,
and are joined again at the lattice's own states, wherever the two tokenisations have a boundary in common.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import count, pairwise
from typing import NamedTuple

import numpy as np

from fstmt.cascade.batch import FIRST_SOURCE, LAST_SOURCE, NO_ARC, Batch
from fstmt.cascade.model import Model
from fstmt.cascade.source import tokenise_block
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.paths import best_paths
from fstmt.fst.pruning import compute_regrets
from fstmt.text.letters import SPACE
from fstmt.text.token_positions import locate_tokens
from fstmt.text.verbatim import Sentence

_MOST_PATHS = 24  # for each lattice; the arcs that these leave out are the least likely
_ARC = np.dtype(
    [("source", "i4"), ("next_state", "i4"), ("origin", "i8"), ("cost", "f4"), ("first", "i8"), ("last", "i8")]
)


class Pivots(NamedTuple):
    """What an earlier system made of a block."""

    batch: Batch  # with no epsilons, one feature, which is the cost, and FIRST_SOURCE and LAST_SOURCE
    write: Callable[[int, list[str]], str]  # the text for a path's tokens, given its lattice's index


def retokenise(pivots: Pivots, model: Model) -> Batch:
    """The same sentences at the same costs, in the tokens that the model makes of their texts."""
    old, graph = pivots.batch, pivots.batch.lattices.graph
    owners, paths = _find_covering_paths(graph)
    words = old.get_words()
    sentences = [[words[arc] for arc in path if words[arc]] for path in paths]
    texts = map(pivots.write, owners, sentences)
    new = tokenise_block(model, list(map(_mark_literals, texts, (old.lines[owner] for owner in owners))))
    new_words, offsets = new.get_words(), new.lattices.graph.arc_offsets.tolist()
    joiner = _PathJoiner(old)
    for number, (path, sentence, (first, end)) in enumerate(zip(paths, sentences, pairwise(offsets), strict=True)):
        if first < end:
            joiner.add_path(path, sentence, new_words[first:end], first)
        elif path and number < graph.size:  # an empty rival is dropped: being free to translate, it would win
            joiner.add_piece(path, ())
    arcs, ends = np.array(joiner.arcs, _ARC), (graph.first_state[:-1], graph.first_state[1:] - 1)
    label = np.append(new.lattices.graph.label, EPSILON)[arcs["origin"]]
    columns = arcs["source"], arcs["next_state"], label, arcs["cost"][:, None]
    joined, kept = untangle(UnsortedGraph(next(joiner.new_states), *ends, *columns))
    lattices = LatticeBatch(joined, new.lattices.vocab, old.lattices.weights, old.lattices.names)
    batch = replace(new.rewrite(lattices, arcs["origin"][kept]), lines=new.lines[: graph.size], earlier=old.earlier)
    return batch.with_attribute(FIRST_SOURCE, arcs["first"][kept]).with_attribute(LAST_SOURCE, arcs["last"][kept])


def _mark_literals(text: str, source: str | None) -> str:
    """A translation with the literals of its source, so that the next model protects them too."""
    return source.mark_translation(text) if isinstance(source, Sentence) else text


def _find_covering_paths(graph: Graph) -> tuple[list[int], list[list[int]]]:
    """Paths that between them use every arc, and the lattice of each. The best path of lattice i is number i."""
    costs = graph.features[:, 0]
    found = best_paths(graph, costs).arcs
    owners, paths = list(range(graph.size)), found.to_lists()
    gains = np.exp(-np.minimum(compute_regrets(graph, costs), 20))
    for _ in range(_MOST_PATHS - 1):
        gains[found.values] = 0
        if not gains.any():
            break
        best = best_paths(graph, -gains)
        found = best.arcs.take(useful := np.flatnonzero(best.costs < 0))
        owners += useful.tolist()
        paths += found.to_lists()
    return owners, paths


class _PathJoiner:
    """Collects the arcs of the new lattices. The old states keep their numbers."""

    def __init__(self, old: Batch) -> None:
        graph = old.lattices.graph
        self._sources, self._next_states = graph.sources().tolist(), graph.next_state.tolist()
        self._costs = graph.features[:, 0].tolist()
        self._first, self._last = (old.attributes[name].to_array(-1).tolist() for name in (FIRST_SOURCE, LAST_SOURCE))
        self._seen: set[tuple[object, ...]] = set()
        self.new_states = count(graph.states)
        self.arcs: list[tuple[int, int, int, float, int, int]] = []  # the fields of _ARC

    def add_path(self, path: list[int], old_words: list[str], new_words: list[str], first_origin: int) -> None:
        """Add the pieces of a path that no earlier path had. Its new words are the arcs from `first_origin` on."""
        for (old_start, start), (old_end, end) in pairwise(_find_shared_boundaries(old_words, new_words)):
            piece = path[old_start:old_end]
            if (key := (*piece, *new_words[start:end])) not in self._seen:
                self._seen.add(key)
                self.add_piece(piece, range(first_origin + start, first_origin + end))

    def add_piece(self, piece: list[int], origins: Sequence[int]) -> None:
        """Add new words, or else an epsilon, in the place of some old arcs."""
        origins = origins or [NO_ARC]
        states = [self._sources[piece[0]], *(next(self.new_states) for _ in origins[1:]), self._next_states[piece[-1]]]
        linked = [arc for arc in piece if self._first[arc] >= 0] or piece
        span = min(self._first[arc] for arc in linked), max(self._last[arc] for arc in linked)
        cost = sum(self._costs[arc] for arc in piece)
        for origin, (source, next_state) in zip(origins, pairwise(states), strict=True):
            self.arcs.append((source, next_state, origin, cost, *span))
            cost = 0.0


def _find_shared_boundaries(old: list[str], new: list[str]) -> list[tuple[int, int]]:
    """The pairs (i, j) for which `old[:i]` and `new[:j]` spell the same text. A space goes with the token before it."""
    if old == new:
        return [(position, position) for position in range(len(old) + 1)]
    boundaries, reached = [(0, 0)], 0
    text = " ".join(SPACE.join(word.split()) or SPACE for word in old)  # a copied token may have spaces in it
    for position, held in enumerate(locate_tokens(new, text)):
        if held and 0 < reached <= held.start:
            boundaries.append((held.start, position))
        reached = max(reached, held.stop)
    return [*boundaries, (len(old), len(new))]
