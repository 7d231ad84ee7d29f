"""Hierarchical rules (Chiang 2007), which parse the source into a lattice of target phrases for the decoder."""

from dataclasses import dataclass, replace

import numpy as np

from fstmt.cascade.batch import CHOICE_COSTS, DECODER_LABEL, END, RULE_EDGE, START, Attribute, Batch
from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Feature, Model, Position
from fstmt.cascade.parses import Parse
from fstmt.cascade.results import Notice
from fstmt.cascade.search import build_network, get_search_weights
from fstmt.cascade.source import encode_graph, get_choice_costs
from fstmt.core.arrays import Ints
from fstmt.core.invariants import check_indices, require
from fstmt.core.ragged import concatenate_ranges, lengths_to_offsets
from fstmt.core.trie import NO_NODE
from fstmt.core.vocab import UNKNOWN
from fstmt.models.hiero.constituents import find_constituents
from fstmt.models.hiero.expand import apply_rules
from fstmt.models.hiero.grammar import RuleTable
from fstmt.models.hiero.parse import SpanLocator, WeightedRules
from fstmt.models.hiero.trees import Trees
from fstmt.models.units import SKIP
from fstmt.text.factors import Factors

_FOREIGN_TREE = Notice("foreign-tree", "trees unlike the training text's are ignored; parse the input as that was")
_MEANINGS = {
    "rule-direct": "unusual translations of the rules' source sides",
    "rule-inverse": "rules whose target sides usually mean something else",
    "rule-lexical-direct": "unusual translations of single words",
    "rule-lexical-inverse": "words that usually mean something else",
    "rule-rarity": "rarely seen rules",
    "rule-count": "number of rules",
    "rule-gaps": "number of gaps",
    "rule-swaps": "gaps that change places",
    "rule-deleted": "source words left out",
    "rule-inserted": "target words added",
    "rule-choice": "words that do not suit their context",
    "rule-labelling": "unusual labels for a rule",
    "rule-unlabelled": "rules that no tree allowed",
    "glue": "spans that no rule joins",
    "source-mismatch": "rules learned from other source trees",
    "source-crossing": "rules that cut across the source's tree",
    "target-mismatch": "gaps filled with another label",
}


@dataclass(frozen=True)
class HierarchicalRules(SourceStage):
    """Parses the source with the rules. The new arcs' decoder labels are runs of target words, which are units."""

    position = Position.PARSER
    depends_on_weights = True  # it prunes under them
    is_removable = False
    rules: RuleTable

    def check_fit(self, model: Model) -> None:
        check_indices(model.units.words.size, SKIP, units=self.rules.units)
        sides, first_rule, words = self.rules.sides, self.rules.first_rule, np.flatnonzero(model.units.translatable)
        nodes = sides.children(np.full(len(words), sides.root), words)
        has_rules = (nodes != NO_NODE).all() and (first_rule[nodes] < first_rule[nodes + 1]).all()
        require(has_rules, "rules.sides", "lack a word that is said to be translatable")

    @property
    def features(self) -> dict[str, Feature]:
        return {name: Feature(weight, _MEANINGS.get(name, "")) for name, weight in self.rules.weights.items()}

    def list_own_units(self, words: Ints) -> Ints:
        """The units that are written by the rules whose source side is one of these words alone."""
        rules = self.rules
        nodes = rules.sides.children(np.full(len(words), rules.sides.root), words)
        nodes = nodes[nodes != NO_NODE]
        return rules.units[rules.runs[concatenate_ranges(rules.first_rule[nodes], rules.first_rule[nodes + 1])].ravel()]

    def apply(self, batch: Batch, model: Model) -> Batch:
        lattices, (choice_costs, rows) = batch.lattices, get_choice_costs(batch)
        inputs = encode_graph(model, batch), model.compute_costs(lattices), choice_costs[rows]
        is_foreign = list(map(self._has_foreign_tree, lattices.factors))
        batch = batch.with_notices(np.flatnonzero(is_foreign).tolist(), _FOREIGN_TREE)
        rules, locate = model.derive(_weigh_rules, self), self._read_trees(batch, is_foreign)
        graph, edge, edges = apply_rules(self.rules, rules, *inputs, get_search_weights(model), locate)
        origin = edges.origin[edge]
        words = graph._replace(label=np.where(graph.label, lattices.graph.label[origin], graph.label))
        weights = lattices.weights | self.get_weights(model)
        # The rules' own features now hold the costs of word choice.
        kept = {name: values for name, values in batch.attributes.items() if name != CHOICE_COSTS}
        source = replace(batch, attributes=kept)
        parsed = source.rewrite(replace(lattices, graph=words, weights=weights), origin)
        attributes = {**parsed.attributes, RULE_EDGE: Attribute(Parse(source, self.rules, edges), edge)}
        return replace(parsed, attributes=attributes).with_attribute(DECODER_LABEL, graph.label)

    def _has_foreign_tree(self, factors: Factors) -> bool:
        """Whether it has brackets where the rules need heads, or a tree whose labels are mostly new to the rules."""
        if (syntax := self.rules.syntax).source in ("none", "treelets"):
            return syntax.source == "treelets" and "brackets" in factors
        labels = [node.label for node in find_constituents(factors, syntax.factor, binarise=False)]
        return 2 * sum(label not in self.rules.labels.ids for label in labels) > len(labels)

    def _read_trees(self, batch: Batch, is_foreign: list[bool]) -> SpanLocator | None:
        """What finds spans in the input's trees, if the rules look at those and it has any."""
        syntax, ids, sentences = self.rules.syntax, self.rules.labels.ids, batch.lattices.factors
        if syntax.source == "none" or not sentences:
            return None
        usable = ({} if is_ignored else each for each, is_ignored in zip(sentences, is_foreign, strict=True))
        trees = Trees.of(usable, syntax.source, syntax, lambda label: ids.get(label, UNKNOWN))
        first_word = lengths_to_offsets([len(each["word"]) for each in sentences])
        owners = batch.lattices.graph.owners()
        starts, ends = (first_word[owners] + batch.attributes[name].to_array(0) for name in (START, END))
        return lambda arcs: trees.locate(first_word, owners[arcs[:, 0]], np.c_[starts[arcs[:, 0]], ends[arcs[:, 1]]])


def _weigh_rules(stage: HierarchicalRules, model: Model) -> WeightedRules:
    run_costs = model.derive(build_network).unit_costs[stage.rules.units, 1]
    return WeightedRules.of(stage.rules, get_search_weights(model), run_costs)
