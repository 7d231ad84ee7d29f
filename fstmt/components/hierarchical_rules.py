"""Hierarchical rules (Chiang 2007), which parse the source into a lattice of target phrases for the decoder."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np

from fstmt.cascade.batch import CHOICE_COSTS, DECODER_LABEL, Batch
from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Feature, Model, Position
from fstmt.cascade.search import build_network, get_search_weights
from fstmt.cascade.source import encode_graph, get_choice_costs
from fstmt.core.arrays import Ints
from fstmt.core.ragged import concatenate_ranges
from fstmt.core.trie import NO_NODE
from fstmt.models.hiero.expand import apply_rules
from fstmt.models.hiero.grammar import RuleTable


@dataclass(frozen=True)
class HierarchicalRules(SourceStage):
    """Parses the source with the rules. The new arcs' decoder labels are runs of target words, which are units."""

    position = Position.PARSER
    depends_on_weights = True  # it prunes under them
    refusals: ClassVar[Mapping[str, str]] = {
        "explain": "a hiero model cannot be explained piece by piece; translate --nbest shows its features",
        "export": "a hiero model cannot be exported: its rules are not a finite-state machine",
    }
    is_removable = False
    rules: RuleTable

    @property
    def features(self) -> dict[str, Feature]:
        return {name: Feature(weight) for name, weight in self.rules.weights.items()}

    def list_own_units(self, words: Ints) -> Ints:
        """The units that are written by the rules whose source side is one of these words alone."""
        rules = self.rules
        nodes = rules.sides.children(np.full(len(words), rules.sides.root), words)
        nodes = nodes[nodes != NO_NODE]
        return rules.units[rules.runs[concatenate_ranges(rules.first_rule[nodes], rules.first_rule[nodes + 1])].ravel()]

    def apply(self, batch: Batch, model: Model) -> Batch:
        lattices, (choice_costs, rows) = batch.lattices, get_choice_costs(batch)
        run_costs = model.derive(build_network).unit_costs[self.rules.units, 1]
        costs = model.compute_costs(lattices)
        graph, origin = apply_rules(
            self.rules, encode_graph(model, batch), costs, choice_costs[rows], run_costs, get_search_weights(model)
        )
        words = graph._replace(label=np.where(graph.label, lattices.graph.label[origin], graph.label))
        weights = lattices.weights | self.get_weights(model)
        parsed = batch.rewrite(replace(lattices, graph=words, weights=weights), origin)
        # The rules' own features now hold the costs of word choice.
        attributes = {name: values for name, values in parsed.attributes.items() if name != CHOICE_COSTS}
        return replace(parsed, attributes=attributes).with_attribute(DECODER_LABEL, graph.label)
