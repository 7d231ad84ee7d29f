"""Hierarchical rules with up to two gaps (nonterminals), and the table that indexes them by source side."""

from dataclasses import dataclass
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Gt, Le

from fstmt.core.arrays import Array, Bools, Floats, Ints, Longs
from fstmt.core.hash_table import intern_keys
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.trie import Trie
from fstmt.core.vocab import EPSILON, START
from fstmt.models.single_tuple_units import build_single_tuple_units
from fstmt.models.tuples import Tuples
from fstmt.models.units import SKIP, Units

GAP = START  # the label of a gap on a source side; no word of a lattice has it
RUNS_PER_RULE = 3  # of target words in a rule: before, between and after its gaps
# Features of a derivation besides its rules' own, with their weights before tuning.
PARSE_WEIGHTS = {"rule-choice": 0.3, "glue": 0.5}


@dataclass(frozen=True)
class HieroSettings:
    """Where hierarchical rules come from, the limits on their shape, and the pruning of their lattices."""

    grammar: str = ""  # a file in Joshua's format, to use in place of extracted rules
    encoding: str = "utf-8"  # of that file
    max_span: Annotated[int, Ge(1), Le(30)] = 12  # source words under a rule with gaps
    max_symbols: Annotated[int, Ge(1), Le(10)] = 5  # words and gaps on an extracted rule's source side
    min_count: Annotated[int, Ge(1)] = 2  # sentences, for an extracted rule that has gaps or drops a word
    max_translations: Annotated[int, Ge(1)] = 20  # extracted rules for one source side
    beam: Annotated[float, Gt(0)] = 6.0
    arcs_per_word: Annotated[int, Ge(1), Le(100_000)] = 300


class Rules(NamedTuple):
    """Rules before indexing. Nonterminals are numbers: 0 is X, that of extracted rules and unknown words."""

    head: Ints
    source: Ragged
    gap_heads: Ints  # the nonterminals that the first and second gap of the source side take
    runs: Ragged  # RUNS_PER_RULE rows for each rule
    swapped: Bools  # whether the second gap is translated first
    features: Floats
    choices: Array  # uint8: each source symbol's outcome in the choice model. No columns if there is no such model.


@dataclass(frozen=True)
class RuleTable:
    """Rules indexed by a trie of source sides: node n has the rules `first_rule[n]:first_rule[n + 1]`.

    `head`, `gap_heads`, `swapped`, `features` and `choices` are as in `Rules`.
    """

    settings: HieroSettings
    starting_weights: dict[str, float]  # for each column of `features`
    sides: Trie
    first_rule: Longs
    head: Ints
    gap_heads: Ints
    runs: Ints  # for each rule, the label by which the decoder knows each run, or EPSILON
    swapped: Bools
    features: Floats
    choices: Array
    units: Ints  # the unit of each label; for EPSILON, one that costs nothing

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each feature of a derivation, before tuning."""
        return self.starting_weights | PARSE_WEIGHTS


def index_rules(
    rules: Rules, weights: dict[str, float], vocab_size: int, settings: HieroSettings
) -> tuple[RuleTable, Tuples, Units]:
    """Build the rule table, and the tuples and units with which the decoder reads the lattices that rules yield.

    Each distinct run of target words gets a label, and a unit that translates that label into those words.
    """
    sides, nodes = Trie.of(rules.source)
    order = np.argsort(nodes, kind="stable")
    non_empty = np.flatnonzero(rules.runs.lengths)
    numbers, firsts = intern_keys(Trie.of(rules.runs)[1][non_empty].astype(np.int64))
    labels = np.full(rules.runs.size, EPSILON, np.int32)
    labels[non_empty] = numbers + 1
    first_rule = lengths_to_offsets(np.bincount(nodes, minlength=sides.nodes))
    words = rules.runs.take(non_empty[firsts])
    names = Ragged.from_lengths(np.ones(words.size, np.int64), np.arange(1, words.size + 1))
    tuples, units = build_single_tuple_units(names, words, {}, has_own_rule(rules.source, vocab_size))
    unit_of = np.append(SKIP, units.first_unit[Trie.of(names)[1]]).astype(np.int32)
    grammar = RuleTable(
        settings=settings,
        starting_weights=weights,
        sides=sides,
        first_rule=first_rule,
        head=rules.head[order],
        gap_heads=rules.gap_heads[order],
        runs=labels.reshape(-1, RUNS_PER_RULE)[order],
        swapped=rules.swapped[order],
        features=rules.features[order],
        choices=rules.choices[order],
        units=unit_of,
    )
    return grammar, tuples, units


def has_own_rule(source: Ragged, vocab_size: int) -> Bools:
    """For each word, whether some rule has it alone as its source side."""
    return np.bincount(source.take(source.lengths == 1).values, minlength=vocab_size) > 0
