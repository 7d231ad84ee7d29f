"""Hierarchical rules with gaps (nonterminals), and the table that indexes them by source side."""

from dataclasses import dataclass, field
from functools import partial
from typing import Annotated, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.hash_table import intern_rows
from fstmt.core.invariants import Shape, check_indices, check_lengths, check_offsets, require
from fstmt.core.ragged import Ragged, lengths_to_offsets, stable_argsort
from fstmt.core.trie import Trie
from fstmt.core.vocab import START, Vocab
from fstmt.models.hiero.settings import HieroSettings, SyntaxSettings
from fstmt.models.hiero.trees import CLOSE, WORD
from fstmt.models.single_tuple_units import build_single_tuple_units
from fstmt.models.tuples import Tuples
from fstmt.models.units import SKIP, Units
from fstmt.models.word_choice import CHOICES

GAP = START  # the label of a gap on a source side; no word of a lattice has it
LINK_COLUMNS = 3  # a source symbol, a run, and a word of that run
# Features of a derivation besides its rules' own, with their weights before tuning.
PARSE_WEIGHTS = {"rule-choice": 0.3, "glue": 0.5}
SOURCE_WEIGHTS = {"source-mismatch": 0.1, "source-crossing": 0.1}
TARGET_WEIGHTS = {"target-mismatch": 0.1}


class SharedRows(NamedTuple):
    """Rows of which many are equal: row i is `distinct.row(numbers[i])`. With no numbers, every row is empty."""

    numbers: Ints
    distinct: Ragged

    def check_invariants(self) -> None:
        require(
            self.distinct.size and (len(self.numbers) or not len(self.distinct.values)), "distinct", "is not in use"
        )
        check_indices(self.distinct.size, numbers=self.numbers)

    @staticmethod
    def of(rows: Ragged | None = None) -> "SharedRows":
        if rows is None or not len(rows.values):
            return SharedRows(np.zeros(0, np.int32), Ragged.from_rows([[]]))
        numbers, firsts = intern_rows(*rows)
        return SharedRows(numbers, rows.take(firsts))

    @staticmethod
    def concatenate(parts: "list[SharedRows]", sizes: list[int]) -> "SharedRows":
        """`sizes` has each part's number of rows."""
        merged = SharedRows.of(Ragged.concatenate(part.distinct for part in parts))
        if not len(merged.numbers):
            return merged
        firsts = lengths_to_offsets([part.distinct.size for part in parts])
        own = (np.resize(part.numbers, size) + first for part, size, first in zip(parts, sizes, firsts, strict=False))
        return merged._replace(numbers=np.concatenate([merged.numbers[numbers] for numbers in own]))

    def take(self, rows: Array) -> Ragged:
        return self.distinct.take(self.numbers[rows] if len(self.numbers) else np.zeros(len(rows), np.int64))


class Rules(NamedTuple):
    """Rules before indexing. A nonterminal is an id of the grammar's labels, or 0 for X."""

    source: Ragged
    labels: Ints  # the rule's nonterminal, and then those that its gaps take, in source order
    runs: Ragged  # rows of target words for each rule: one before each gap, and one after the last
    order: Array  # int8: the gaps in target order, and then those that the rule lacks
    features: Array
    links: SharedRows  # LINK_COLUMNS numbers for each
    choices: Array  # uint8: each source symbol's outcome in the choice model. No columns if there is no such model.
    patterns: Longs  # what it requires of the input's tree; see `trees`
    fragments: SharedRows  # its piece of the target's tree, as brackets

    @staticmethod
    def of(source: Ragged, target: Ragged, labels: Ints, features: Array, links: Ragged) -> "Rules":
        """From sides that have `-1 - k` for gap k, and rows of links i0, j0, i1, j1, ... between their symbols."""
        (size, width), rule, is_gap = labels.shape, target.owners(), target.values < 0
        gaps_before = lengths_to_offsets(is_gap)
        run = gaps_before[:-1] - gaps_before[target.offsets[rule]]
        lengths = np.bincount((rule * width + run)[~is_gap], minlength=size * width)
        runs = Ragged.from_lengths(lengths, target.values[~is_gap])
        order = np.tile(np.arange(width - 1, dtype=np.int8), (size, 1))
        order[rule[is_gap], run[is_gap]] = -1 - target.values[is_gap]
        word = np.arange(len(rule)) - gaps_before[:-1] - runs.offsets[rule * width + run]
        linked = target.offsets[links.owners()[::2]] + links.values[1::2]
        triples = np.c_[links.values[::2], run[linked], word[linked]].ravel()
        shared = SharedRows.of(Ragged.from_lengths(links.lengths // 2 * LINK_COLUMNS, triples))
        source = source._replace(values=np.where(source.values < 0, np.int32(GAP), source.values))
        plain = np.zeros((size, 0), np.uint8), np.zeros(size, np.int64), SharedRows.of()
        return Rules(source, labels, runs, order, features, shared, *plain)

    @staticmethod
    def concatenate(parts: "list[Rules]") -> "Rules":
        """Join the parts, and empty the list so that their memory is freed on the way."""
        shared = partial(SharedRows.concatenate, sizes=[part.source.size for part in parts])
        joins: dict[type, Any] = {Ragged: Ragged.concatenate, SharedRows: shared, np.ndarray: np.concatenate}
        columns = list(zip(*parts, strict=True))
        parts.clear()
        return Rules(*(joins[type(columns[0][0])](columns.pop(0)) for _ in Rules._fields))


@dataclass(frozen=True)
class RuleTable:
    """Rules indexed by a trie of source sides: node n has the rules `first_rule[n]:first_rule[n + 1]`.

    The fields that `Rules` has too mean the same.
    """

    settings: HieroSettings
    starting_weights: dict[str, float]  # for each column of `features`
    sides: Trie
    first_rule: Longs
    head: Ints
    gap_heads: Annotated[Ints, Shape(None, None)]
    runs: Annotated[Ints, Shape(None, None)]  # for each rule, the label by which the decoder knows each run, or EPSILON
    swapped: Array  # for each rule, its row of `orders`
    features: Annotated[Array, Shape(None, None)]
    choices: Annotated[NDArray[np.uint8], Shape(None, None)]
    units: Ints  # the unit of each label; for EPSILON, one that costs nothing
    orders: Annotated[Ints, Shape(None, None)] = field(default_factory=lambda: np.array([[0, 1], [1, 0]], np.int32))
    syntax: SyntaxSettings = field(default_factory=SyntaxSettings)
    labels: Vocab = field(default_factory=Vocab)
    links: SharedRows = field(default_factory=SharedRows.of)
    patterns: Longs = field(default_factory=lambda: np.zeros(0, np.int64))  # none, unless the source has trees
    fragments: SharedRows = field(default_factory=SharedRows.of)

    @property
    def has_soft_heads(self) -> bool:
        """Whether a gap takes a rule with another nonterminal, at a cost."""
        return self.syntax.target != "none" and self.syntax.labels == "soft"

    @property
    def weights(self) -> dict[str, float]:
        """The weight of each feature of a derivation, before tuning."""
        source = SOURCE_WEIGHTS if self.syntax.source != "none" else {}
        return self.starting_weights | PARSE_WEIGHTS | source | (TARGET_WEIGHTS if self.has_soft_heads else {})

    def check_invariants(self) -> None:
        rules, gaps = self.gap_heads.shape
        check_lengths(self.sides.nodes + 1, first_rule=self.first_rule)
        check_offsets(rules, first_rule=self.first_rule)
        check_lengths(rules, head=self.head, swapped=self.swapped, choices=self.choices)
        check_lengths(rules * (self.syntax.source != "none"), patterns=self.patterns)
        require(self.swapped.dtype.kind in "bu", "swapped", f"cannot hold {self.swapped.dtype}")
        has_features = self.features.dtype in (np.float16, np.float32)
        require(has_features and self.features.shape == (rules, len(self.starting_weights)), "features", "do not fit")
        require(self.runs.shape == (rules, gaps + 1), "runs", "are not one more than the gaps")
        is_permuted = self.orders.shape[1] == gaps > 0 and (np.sort(self.orders) == np.arange(gaps)).all()
        require(is_permuted, "orders", "are not permutations of the gaps")
        check_indices(len(self.labels) if self.labels.words else 2**31, head=self.head, gap_heads=self.gap_heads)
        check_indices(len(self.units), runs=self.runs)
        check_indices(len(self.orders), swapped=self.swapped)
        check_indices(CHOICES, choices=self.choices)
        for name, rows in ("links", self.links), ("fragments", self.fragments):
            require(len(rows.numbers) in (0, rules), name, "are not one row for each rule")
        self._check_sides()
        self._check_fragments()

    def _check_sides(self) -> None:
        """The source sides must agree with the gaps and the links, and no unary rule may lead back to itself."""
        sides, most_gaps, links = self.sides, self.gap_heads.shape[1], self.links.distinct
        symbols, gaps = sides.sum_paths(np.ones_like(sides.edges)), sides.sum_paths(sides.labels == GAP)
        require(gaps.max() <= most_gaps, "sides", "have too many gaps")
        self.settings.check_gaps(int(gaps.max()))
        symbols, gaps = (each.repeat(np.diff(self.first_rule)) for each in (symbols, gaps))
        require(symbols.all(), "sides", "are empty")
        given_later: set[int] = set()
        for rule in np.flatnonzero((symbols == 1) & (gaps == 1))[::-1]:
            given_later.add(self.head[rule])
            require(self.gap_heads[rule, 0] not in given_later and not self.has_soft_heads, "sides", "have a cycle")
        require(not (links.lengths % LINK_COLUMNS).any(), "links", "are not triples")
        check_indices(2**31, links=links.values)
        if len(self.links.numbers):
            last = np.zeros(links.size, np.int32)
            np.maximum.at(last, links.owners()[::LINK_COLUMNS], links.values[::LINK_COLUMNS])
            require((last[self.links.numbers] < symbols).all(), "links", "lead out of their rules")

    def _check_fragments(self) -> None:
        offsets, tokens = self.fragments.distinct
        check_indices(len(self.labels), -(2**31), fragments=tokens)
        depths = lengths_to_offsets(np.where(tokens == CLOSE, -1, tokens > WORD))
        require(depths.min() == 0 and not depths[offsets].any(), "fragments", "have unpaired brackets")


def index_rules(
    rules: Rules,
    weights: dict[str, float],
    vocab_size: int,
    settings: HieroSettings,
    syntax: SyntaxSettings,
    labels: Vocab,
) -> tuple[RuleTable, Tuples, Units]:
    """Build the rule table, and the tuples and units with which the decoder reads the lattices that rules yield.

    Each distinct run of target words gets a label, and a unit that translates that label into those words.
    """
    (sides, nodes), (size, width) = Trie.of(rules.source), rules.labels.shape
    order, has_words = stable_argsort(nodes), rules.runs.lengths > 0
    written = SharedRows.of(Ragged(rules.runs.offsets[np.append(True, has_words)], rules.runs.values))
    runs, words = np.zeros(len(has_words), np.int32), written.distinct
    runs[has_words] = written.numbers + 1
    names = Ragged.from_lengths(np.ones(words.size, np.int64), np.arange(1, words.size + 1))
    tuples, units = build_single_tuple_units(names, words, {}, has_own_rule(rules.source, vocab_size))
    swapped, examples = intern_rows(np.arange(size + 1) * (width - 1), rules.order.astype(np.int32).ravel())

    def sort(rows: SharedRows) -> SharedRows:
        return rows._replace(numbers=rows.numbers[order]) if len(rows.numbers) else rows

    grammar = RuleTable(
        settings=settings,
        starting_weights=weights,
        sides=sides,
        first_rule=lengths_to_offsets(np.bincount(nodes, minlength=sides.nodes)),
        head=rules.labels[order, 0],
        gap_heads=rules.labels[order, 1:],
        runs=runs.reshape(-1, width)[order],
        swapped=swapped[order].astype(np.min_scalar_type(len(examples))),
        features=rules.features[order],
        choices=rules.choices[order],
        units=np.append(SKIP, units.first_unit[Trie.of(names)[1]]).astype(np.int32),
        orders=rules.order[examples].astype(np.int32),
        syntax=syntax,
        labels=labels,
        links=sort(rules.links),
        patterns=rules.patterns[order[: size * (syntax.source != "none")]],
        fragments=sort(rules.fragments),
    )
    return grammar, tuples, units


def has_own_rule(source: Ragged, vocab_size: int) -> Bools:
    """For each word, whether some rule has it alone as its source side."""
    words = source.take(source.lengths == 1).values
    return np.bincount(words[words != GAP], minlength=vocab_size) > 0
