"""A trained reordering stage: a lattice in, the lattice of its likely orders out."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt, Le
from numpy.typing import NDArray

from fstmt.core.arrays import Floats, Longs, Records
from fstmt.core.invariants import Shape, check_lengths, is_power_of_two, require
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.fst.arc_context import CENTRE, Context, WordFeatures
from fstmt.fst.graph import Graph
from fstmt.fst.pruning import prune
from fstmt.reorder.btg_lattice import preorder_pieces
from fstmt.reorder.btg_parser import BtgParser
from fstmt.reorder.btg_pieces import cover_lattices, split_readings
from fstmt.reorder.jump_model import MAX_WINDOW, ORIENTATIONS, orientation_costs, train_jump_model
from fstmt.reorder.lattice_beam import prune_keeping_words, soften_regrets
from fstmt.reorder.patterns import ReorderingPatterns
from fstmt.reorder.permutation_lattice import IBM, ITG, WINDOW, PermutationLimits, permute_lattices
from fstmt.reorder.reference_order import choose_window, needs_long_reordering, select_sentences

# Each feature's weight before tuning.
REORDERING_WEIGHTS = {"order": 0.9, "distortion": 0.0, **dict.fromkeys(ORIENTATIONS, 0.0)}
_BEAM, _JUMP_BEAM = 5.0, 2.5
_LEAST_LATTICE_BEAM = 3.5  # a lattice's rival words use up part of it
_MAX_TRAINING_WORDS = 10_000_000  # a longer text is sampled, as this many words already fill the models' hash tables
_MAX_ARCS = 500_000  # in the orders that "btg" offers for one sentence; this bounds the search's memory
_BTG_BEAM = 3.0
_CONSTRAINTS = {"ibm": IBM, "itg": ITG}


@dataclass(frozen=True)
class ReorderSettings:
    """The reordering method and its limits. "auto" picks "btg" or "statistical" from the training text."""

    method: Literal["auto", "none", "window", "ibm", "itg", "patterns", "statistical", "btg"] = "auto"
    window: Annotated[int, Ge(1), Le(MAX_WINDOW)] | None = None  # by default, what the training text needs
    max_skipped: Annotated[int, Ge(1)] = 2
    beam: Annotated[float, Gt(0)] | None = None  # by default, what suits the method
    states_per_word: Annotated[int, Ge(1)] = 8
    paths: Annotated[int, Ge(1), Le(1000)] = 4  # how many readings of a line of text "btg" parses


@dataclass(frozen=True)
class Reorderer:
    """A trained reordering model of any method.

    "statistical" has a `jump_model`, "patterns" has `patterns` and "btg" has a `parser`. The plain constraints
    ("window", "ibm" and "itg") have none of them. All have lexicalised orientation costs.
    """

    settings: ReorderSettings
    window: Annotated[int, Ge(1), Le(MAX_WINDOW)]
    beam: Annotated[float, Gt(0)]
    orientations: Annotated[Floats, Shape(None, 2, len(ORIENTATIONS))]
    jump_model: NDArray[np.int8]  # empty if there is none
    patterns: ReorderingPatterns | None
    parser: BtgParser | None

    def check_invariants(self) -> None:
        require(is_power_of_two(len(self.jump_model) or 1), "jump_model", "is not a hashed table")
        if self.parser:
            check_lengths(len(self.orientations), breaks=self.parser.breaks)

    @staticmethod
    def train(source: Ragged, order: Longs, features: WordFeatures, settings: ReorderSettings) -> "Reorderer":
        """Learn from `order`, the positions of `source` in the order of their translation."""
        if len(order) > _MAX_TRAINING_WORDS:
            rows = np.linspace(0, source.size - 1, source.size * _MAX_TRAINING_WORDS // len(order), dtype=np.int64)
            source, order = select_sentences(source, order, rows)
        method, window = settings.method, settings.window or choose_window(order)
        if method == "auto":
            method = "btg" if needs_long_reordering(source, order) else "statistical"
        beam = float(settings.beam or {"statistical": _JUMP_BEAM, "btg": _BTG_BEAM}.get(method, _BEAM))
        vocab_size, classes = int(features.word.max()) + 1, source.mapped(features.word_class)
        words = source.mapped(features.word)
        return Reorderer(
            settings,
            window,
            beam,
            orientation_costs(words, order, vocab_size),
            train_jump_model(source, order, features, window) if method == "statistical" else np.zeros(0, np.int8),
            ReorderingPatterns.train(classes, order, window, beam) if method == "patterns" else None,
            BtgParser.train(words, classes.values, order, vocab_size) if method == "btg" else None,
        )

    def reorder(self, graph: Graph, context: Context, is_text: bool = False) -> tuple[Graph, Longs]:
        """The lattices of likely orders, with the features of REORDERING_WEIGHTS added, and each arc's input arc.

        The branches in a line of text are only guesses at its unknown words, so less is spent on them.
        """
        settings = self.settings
        if self.patterns:
            return self._build_graph(*self.patterns.apply(graph, context), graph, context)
        if self.parser:
            return self._preorder(graph, context, self.parser, is_text)
        constraint = _CONSTRAINTS.get(settings.method, WINDOW)
        beam = self.beam if is_text or settings.beam else max(self.beam, _LEAST_LATTICE_BEAM)
        limits = PermutationLimits(
            constraint, self.window, settings.max_skipped, beam, settings.states_per_word, not is_text
        )
        if not is_text:
            context = context._replace(regret=soften_regrets(graph, context, beam))
        first_state, moves = permute_lattices(graph, context, self.jump_model, limits)
        if not len(self.jump_model):
            moves["cost"] = 0  # it only guided the beam
        return self._build_graph(first_state, moves, graph, context)

    def _preorder(self, graph: Graph, context: Context, parser: BtgParser, is_text: bool) -> tuple[Graph, Longs]:
        """`reorder` with the BTG parser."""
        readings = self.settings.paths
        pieces = split_readings(graph, context, parser, readings) if is_text else cover_lattices(graph, context, parser)
        orders, origin = self._build_graph(*preorder_pieces(pieces, context, parser), graph, context)
        costs = orders.features[:, graph.features.shape[1]]
        if is_text:
            orders, kept = prune(orders, costs + context.regret[origin], self.beam, _MAX_ARCS)
        else:
            costs = costs + soften_regrets(graph, context, self.beam)[origin]
            orders, kept = prune_keeping_words(orders, costs, origin, self.beam)
        return orders, origin[kept]

    def _build_graph(self, first_state: Longs, moves: Records, graph: Graph, context: Context) -> tuple[Graph, Longs]:
        """Turn MOVEs into a graph with the input and reordering features. Also returns each arc's input arc."""
        origin, orientation, inherited = moves["arc"].astype(np.int64), moves["orientation"], graph.features.shape[1]
        # NumPy gathers whole rows and flat indices several times as fast as pairs of indices.
        features = np.pad(graph.features, ((0, 0), (0, len(REORDERING_WEIGHTS)))).take(origin, 0)
        features[:, inherited] = moves["cost"]
        features[:, inherited + 1] = np.abs(moves["jump"] - 1)
        kinds = len(ORIENTATIONS)
        rows = context.words[:, CENTRE] * (2 * kinds)
        into = self.orientations.take(rows.take(origin) + orientation)
        out_of = self.orientations.take(rows.take(moves["last_arc"]) + kinds + orientation)
        features.put(np.arange(inherited + 2, features.size, features.shape[1]) + orientation, into + out_of)
        first_arc = lengths_to_offsets(np.bincount(moves["source"], minlength=first_state[-1]))
        return Graph(first_state, first_arc, moves["target"].copy(), graph.label[origin], features), origin
