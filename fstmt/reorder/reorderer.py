"""A trained reordering stage: a lattice in, the lattice of its likely orders out."""

from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Gt, Le

from fstmt.core.arrays import Floats, Longs
from fstmt.core.ragged import Ragged
from fstmt.fst.context import HERE, Context, WordFeatures, context_of
from fstmt.fst.graph import Graph
from fstmt.reorder.jumps import MAX_WINDOW, ORIENTATIONS, orientation_costs, train_jump_model
from fstmt.reorder.permute import IBM, ITG, WINDOW, Limits, permute

# Each feature's weight before tuning.
REORDERING_WEIGHTS = {"order": 0.9, "distortion": 0.0, **dict.fromkeys(ORIENTATIONS, 0.0)}
_CONSTRAINTS = {"ibm": IBM, "itg": ITG}


@dataclass(frozen=True)
class ReorderSettings:
    method: Literal["none", "window", "ibm", "itg", "statistical"] = "statistical"
    window: Annotated[int, Ge(1), Le(MAX_WINDOW)] = 8
    max_skipped: Annotated[int, Ge(1)] = 2
    beam: Annotated[float, Gt(0)] = 5.0
    states_per_word: Annotated[int, Ge(1)] = 8


@dataclass(frozen=True)
class Reorderer:
    settings: ReorderSettings
    jump_model: Floats  # empty for the plain constraints
    orientations: Floats

    @staticmethod
    def train(source: Ragged, order: Longs, features: WordFeatures, settings: ReorderSettings) -> "Reorderer":
        """Learn from `order`, the positions of `source` in the order of their translation."""
        context = context_of(Graph.from_sentences(source), np.zeros(len(order), np.float32), features)
        learned = settings.method == "statistical"
        model = train_jump_model(context, source, order, settings.window) if learned else np.zeros(0, np.float32)
        return Reorderer(settings, model, orientation_costs(context, source, order, int(features.word.max()) + 1))

    def reorder(self, graph: Graph, context: Context) -> tuple[Graph, Longs]:
        """The graph of orders, with a feature for each of REORDERING_WEIGHTS added, and its arcs' origins."""
        chosen = self.settings
        constraint = _CONSTRAINTS.get(chosen.method, WINDOW)
        limits = Limits(constraint, chosen.window, chosen.max_skipped, float(chosen.beam), chosen.states_per_word)
        first_state, moves = permute(graph, context, self.jump_model, limits)
        origin, orientation, inherited = moves["arc"].astype(np.int64), moves["orientation"], graph.features.shape[1]
        features = np.zeros((len(moves), inherited + len(REORDERING_WEIGHTS)), np.float32)
        features[:, :inherited] = graph.features[origin]
        features[:, inherited] = moves["cost"] if len(self.jump_model) else 0
        features[:, inherited + 1] = np.abs(moves["jump"] - 1)
        into = self.orientations[context.words[origin, HERE], 0, orientation]
        out_of = self.orientations[context.words[moves["last_arc"], HERE], 1, orientation]
        features[np.arange(len(moves)), inherited + 2 + orientation] = into + out_of
        first_arc = np.searchsorted(moves["source"], np.arange(first_state[-1] + 1))
        return Graph(first_state, first_arc, moves["target"].copy(), graph.label[origin], features), origin
