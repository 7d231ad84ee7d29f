"""Keeping words inside the brackets and quotation marks that they were typed in, and other words outside.

A word's level says how many of those are open before it. An order is removed if it reads a word at another level.
"""

from dataclasses import replace

import numpy as np

from fstmt.cascade.batch import FORCED, NO_ARC, Attribute, Batch
from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Model, Position
from fstmt.core.arrays import Bools, Doubles, Longs
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import trim
from fstmt.fst.graph import Graph
from fstmt.fst.paths import forward_costs
from fstmt.fst.pruning import compute_regrets
from fstmt.text.numbers import BRACKETS

_LEVEL = "level"  # what an arc adds to the level, the level before it, and whether it is free to change that
# Quotation marks open and close in turn, so only the parity of their number counts. They add a fraction to the depth.
_QUOTE = 1 / 1024
_STEPS = BRACKETS | dict.fromkeys('"“”„«»', _QUOTE)
_STOPS = ".,;:!?"  # languages differ in which side of a closing mark these go


class _NoteLevels(SourceStage):
    position = Position.ORDER

    def apply(self, batch: Batch, model: Model) -> Batch:
        graph, vocab = batch.lattices.graph, batch.lattices.vocab
        if not (marks := list(filter(vocab.ids.__contains__, _STEPS))):
            return batch
        by_word = np.zeros(len(vocab))
        by_word[vocab.lookup(marks)] = [_STEPS[mark] for mark in marks]
        steps = by_word[graph.label]
        if forced := batch.attributes.get(FORCED):
            steps += forced._replace(table=[_STEPS.get(each.source, 0) for each in forced.table]).to_array(0)
        concerned, arcs = _take_lattices_with(graph, steps != 0)
        is_free = np.zeros(len(vocab), np.bool_)
        is_free[[EPSILON, *(vocab.ids[mark] for mark in _STOPS if mark in vocab)]] = True
        table = np.column_stack([steps[arcs], _compute_levels(concerned, steps[arcs]), is_free[concerned.label]])
        rows = np.full(len(steps), NO_ARC)
        rows[arcs] = np.arange(len(arcs))
        return replace(batch, attributes={**batch.attributes, _LEVEL: Attribute(table, rows)})


class _KeepLevels(SourceStage):
    position = Position.ORDERED_UNITS

    def apply(self, batch: Batch, model: Model) -> Batch:
        attributes = dict(batch.attributes)
        if not (typed := attributes.pop(_LEVEL, None)):
            return batch
        batch, graph = replace(batch, attributes=attributes), batch.lattices.graph
        concerned, arcs = _take_lattices_with(graph, typed.rows >= 0)
        steps, levels, is_free = np.vstack([typed.table, [0, 0, True]])[typed.rows[arcs]].T  # a new arc is free
        if not (has_strayed := (levels != _compute_levels(concerned, steps)) & (is_free == 0)).any():
            return batch
        # Each lattice keeps the orders in which the fewest words stray, which is usually none.
        keep = np.ones(len(graph.label), np.bool_)
        keep[arcs] = compute_regrets(concerned, has_strayed) == 0
        graph, origin = trim(graph, keep)
        return batch.rewrite(replace(batch.lattices, graph=graph), origin)


def _take_lattices_with(graph: Graph, is_wanted: Bools) -> tuple[Graph, Longs]:
    """Few lines have such marks, and the others should cost nothing."""
    return graph.take(np.unique(np.searchsorted(graph.arc_offsets, np.flatnonzero(is_wanted), "right") - 1))


def _compute_levels(graph: Graph, steps: Doubles) -> Doubles:
    """The level before each arc."""
    totals = forward_costs(graph, steps)
    depths = np.floor(totals)
    return (2 * depths + ((totals - depths) / _QUOTE).astype(np.int64) % 2)[graph.sources()]


ENCLOSURE_STAGES = _NoteLevels(), _KeepLevels()
