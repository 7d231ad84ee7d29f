"""Reading word links, derivations and target trees off the paths of an expanded lattice."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets, stable_argsort
from fstmt.models.hiero.constituents import VIRTUAL
from fstmt.models.hiero.grammar import LINK_COLUMNS, RuleTable
from fstmt.models.hiero.trees import CLOSE, NONE, WORD
from fstmt.text.brackets import escape_brackets


class RuleEdges(NamedTuple):
    """What the arcs of an expanded lattice do: each writes a run of a rule's words, or enters a gap or a glued span."""

    origin: Array  # an input arc that the rule covers
    rule: Ints  # NONE for glue, and for an input arc that is passed on
    place: Ints  # among the rule's runs and gaps, which take turns; NONE for glue
    completes: Bools  # whether it is the rule's last
    arcs: Ints  # for each source symbol of the rule, its input arc or NONE

    @staticmethod
    def concatenate(parts: Sequence["RuleEdges"]) -> "RuleEdges":
        width = max(part.arcs.shape[1] for part in parts)
        widened = (np.pad(part.arcs, ((0, 0), (0, width - part.arcs.shape[1])), constant_values=NONE) for part in parts)
        padded = (part._replace(arcs=arcs) for part, arcs in zip(parts, widened, strict=True))
        return RuleEdges(*map(np.concatenate, zip(*padded, strict=True)))

    def list_arcs(self, edges: Array) -> Ragged:
        """For each of these edges, the input arcs of its rule's source words."""
        arcs = self.arcs[edges]
        return Ragged.from_lengths((arcs != NONE).sum(1), arcs[arcs != NONE])


def link_words(grammar: RuleTable, described: RuleEdges, edges: Array, lengths: Array) -> Ragged:
    """The input arcs that each target word translates, where these edges write so many words each.

    The words of a rule that has no links, or of an arc that is passed on, are linked to all that it reads.
    """
    first_word, rule = lengths_to_offsets(lengths), described.rule[edges]
    links = grammar.links.take(rule)
    owner, (symbol, run, word) = links.owners()[::LINK_COLUMNS], links.values.reshape(-1, LINK_COLUMNS).T
    is_own = (rule[owner] != NONE) & (2 * run == described.place[edges[owner]]) & (word < lengths[owner])
    unlinked = np.flatnonzero((rule == NONE) | (links.lengths == 0))
    read = described.list_arcs(np.repeat(edges[unlinked], lengths[unlinked]))
    plain = concatenate_ranges(first_word[unlinked], first_word[unlinked + 1])[read.owners()]
    words = np.append((first_word[owner] + word)[is_own], plain)
    arcs = np.append(described.arcs[edges[owner[is_own]], symbol[is_own]], read.values)
    return Ragged.from_lengths(np.bincount(words, minlength=first_word[-1]), arcs[stable_argsort(words)])


@dataclass
class RuleUse:
    """A node of a derivation."""

    rule: int = NONE
    arcs: list[int] = field(default_factory=list)  # as in RuleEdges
    target: "list[str | RuleUse]" = field(default_factory=list)
    cost: float = 0.0  # without that of the rules in its gaps

    @property
    def children(self) -> "list[RuleUse]":
        """The rules in its gaps, in target order."""
        return [each for each in self.target if isinstance(each, RuleUse)]

    def walk(self, depth: int = 0) -> "Iterator[tuple[int, RuleUse]]":
        """It and all the rules below it, with their depths."""
        yield depth, self
        for child in self.children:
            yield from child.walk(depth + 1)

    def list_words(self) -> list[str]:
        """Its translation."""
        return [word for each in self.target for word in ([each] if isinstance(each, str) else each.list_words())]


def read_derivation(described: RuleEdges, path: Iterable[tuple[int, Sequence[str], float]]) -> list[RuleUse]:
    """The derivation of each glued span, from each arc's edge, words and cost. An arc that was added has NONE."""
    spans, unfinished = list[RuleUse](), list[RuleUse]()
    for edge, words, cost in path:
        is_glue = edge != NONE and described.place[edge] == NONE
        if is_glue or not (unfinished or (spans and edge == NONE)):
            spans.append(RuleUse())
            unfinished = [spans[-1]]
        use = unfinished[-1] if unfinished else spans[-1]
        use.target += words
        use.cost += cost
        if edge != NONE and not is_glue:
            use.rule, use.arcs = int(described.rule[edge]), described.arcs[edge].tolist()
            if described.completes[edge]:
                unfinished.pop()
            if described.place[edge] % 2:
                unfinished.append(RuleUse())
                use.target.append(unfinished[-1])
    return spans


def get_label(grammar: RuleTable, use: RuleUse) -> str:
    """The nonterminal of a rule."""
    head = 0 if use.rule == NONE else int(grammar.head[use.rule])
    return grammar.labels.spellings[head] if head and grammar.labels.words else f"X{head or ''}"


def write_tree(grammar: RuleTable, spans: Sequence[RuleUse]) -> str:
    """A translation in Penn brackets. The nodes that binarising added are left out."""
    return " ".join(["(ROOT", *(piece for use in spans for piece in _write_use(grammar, use)), ")"]).replace(" )", ")")


def _write_use(grammar: RuleTable, use: RuleUse) -> Iterator[str]:
    """A rule's piece of the tree, or else one node over its target side."""
    fragment = grammar.fragments.take(np.array([use.rule])).values.tolist() if use.rule != NONE else []
    names = [grammar.labels.spellings[token] if token > CLOSE else "" for token in fragment]
    if not fragment or sum(token <= WORD for token in fragment) != len(use.target):
        fragment, names = [CLOSE + 1, *[WORD] * len(use.target), CLOSE], [get_label(grammar, use)]
    symbols, is_shown = iter(use.target), list[bool]()
    for index, token in enumerate(fragment if use.list_words() else ()):
        if token <= WORD:
            symbol = next(symbols)
            yield from [escape_brackets(symbol)] if isinstance(symbol, str) else _write_use(grammar, symbol)
        elif token == CLOSE:
            yield from ")" * is_shown.pop()
        else:
            is_shown.append(not names[index].startswith(VIRTUAL))
            yield from [f"({escape_brackets(names[index])}"] * is_shown[-1]
