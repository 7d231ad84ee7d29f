"""Following a search back through a model's hierarchical rules, to the source that they parsed."""

from typing import NamedTuple

import numpy as np

from fstmt.cascade.batch import NO_ARC, OMITTED, RULE_EDGE, Batch
from fstmt.cascade.search import Search
from fstmt.core.arrays import Array, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.models.hiero.derivations import RuleEdges, RuleUse, link_words, read_derivation, write_tree
from fstmt.models.hiero.grammar import RuleTable


class Parse(NamedTuple):
    """The table of the attribute RULE_EDGE."""

    source: Batch  # as it was before the rules
    grammar: RuleTable
    edges: RuleEdges


def _find_edges(search: Search) -> tuple[Parse, Longs, Array]:
    """The parse and, for each arc that the steps read, its edge or NO_ARC, and how many words it writes."""
    batch, found = search.source.batch, search.derivations
    arcs, lengths = found.inputs.values, np.zeros(len(found.inputs.values), np.int64)
    edges = batch.attributes[RULE_EDGE].rows[arcs]
    if omitted := batch.attributes.get(OMITTED):
        edges = np.maximum(edges, np.append(omitted.table.attributes[RULE_EDGE].rows, NO_ARC)[omitted.rows[arcs]])
    lengths[found.inputs.offsets[1:][found.words.lengths > 0] - 1] = found.words.lengths[found.words.lengths > 0]
    return batch.attributes[RULE_EDGE].table, edges, lengths


def trace_through_rules(search: Search) -> tuple[Batch, Ragged, Ragged]:
    """The batch that was parsed; its arcs that each step's rules read; and those that each target word translates."""
    (source, grammar, described), edges, lengths = _find_edges(search)
    is_own = edges != NO_ARC
    read, linked = described.list_arcs(edges), link_words(grammar, described, edges, lengths)
    read = read.filtered((is_own & described.completes[edges])[read.owners()])
    steps = Ragged(read.offsets[search.derivations.inputs.offsets], read.values)
    return source, steps, linked.filtered(np.repeat(is_own, lengths)[linked.owners()])


class DerivationReader:
    """Reads the rules off paths of a search's steps."""

    def __init__(self, search: Search) -> None:
        if not search.model.parser:
            raise FstmtError("only a model of rules, such as string-to-tree or hiero, builds a tree of its output")
        self.parse, self._edges, self._lengths = _find_edges(search)
        self._costs, self._offsets = search.compute_costs(), search.derivations.inputs.offsets
        self._words, self._vocab = search.get_step_words()

    def read(self, steps: Array) -> list[RuleUse]:
        """The derivation of each glued span."""
        path = (
            (int(self._edges[arc]), words * bool(self._lengths[arc]), float(self._costs[step]) * (index == 0))
            for step, words in zip(steps.tolist(), self._vocab.decode(self._words.take(steps)), strict=True)
            for index, arc in enumerate(range(self._offsets[step], self._offsets[step + 1]))
        )
        return read_derivation(self.parse.edges, path)

    def write_tree(self, steps: Array) -> str:
        return write_tree(self.parse.grammar, self.read(steps))
