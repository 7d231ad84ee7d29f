"""The rules that a hierarchical model used for a translation."""

from typing import NamedTuple

from fstmt.cascade.parses import DerivationReader
from fstmt.cascade.search import Search
from fstmt.models.hiero.derivations import RuleUse, get_label, write_tree
from fstmt.models.hiero.trees import NONE

_Span = tuple[list[int], list[str], list[str], bool, float]  # the first fields of a Piece


class AppliedRule(NamedTuple):
    """One rule of a derivation. A gap is written as in Joshua's format, with the label of the rule that fills it."""

    depth: int
    label: str
    source: str
    target: str
    cost: float  # without that of the rules in its gaps


class Derivation(NamedTuple):
    """How rules translated a sentence."""

    rules: list[AppliedRule]  # each before those in its gaps
    tree: str  # of the translation, in Penn brackets
    spans: list[_Span]  # those that were glued together


def describe_derivation(search: Search, tokens: list[str], position_of: dict[int, int]) -> Derivation:
    """`search` has one path. `position_of` has the place among `tokens` of each input arc that it read."""
    reader = DerivationReader(search)
    grammar, glued = reader.parse.grammar, reader.read(search.derivations.graph.label)
    word_of = {arc: tokens[position] for arc, position in position_of.items()}

    def describe_rule(depth: int, use: RuleUse) -> AppliedRule:
        order = grammar.orders[int(grammar.swapped[use.rule])].tolist() if use.children else []
        gaps = {
            gap: f"[{get_label(grammar, child)},{gap + 1}]" for gap, child in zip(order, use.children, strict=False)
        }
        by_source, by_target = map(gaps.get, sorted(gaps)), iter(gaps.values())
        source = " ".join(filter(None, (next(by_source, "") if arc == NONE else word_of.get(arc) for arc in use.arcs)))
        target = " ".join(each if isinstance(each, str) else next(by_target) for each in use.target)
        return AppliedRule(depth, get_label(grammar, use), source, target, use.cost)

    def describe_span(top: RuleUse) -> _Span:
        uses = [use for _, use in top.walk()]
        places = sorted(position_of[arc] for use in uses for arc in use.arcs if arc in position_of)
        return places, [tokens[at] for at in places], top.list_words(), top.rule != NONE, sum(use.cost for use in uses)

    rules = [describe_rule(*each) for top in glued for each in top.walk()]
    return Derivation(rules, write_tree(grammar, glued), list(map(describe_span, glued)))
