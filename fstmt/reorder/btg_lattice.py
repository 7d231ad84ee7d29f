"""Merging the orders sampled from the BTG parser into a reordering lattice."""

import numpy as np

from fstmt.core.arrays import Longs, Records
from fstmt.core.ragged import Ragged
from fstmt.fst.arc_context import CENTRE, NO_ARC, Context
from fstmt.fst.graph import Graph
from fstmt.fst.paths import nbest
from fstmt.reorder.btg_parser import BtgParser
from fstmt.reorder.jump_model import orientations_of
from fstmt.reorder.permutation_lattice import MOVE

_DRAWS = 100


def preorder_lattices(graph: Graph, context: Context, parser: BtgParser, paths: int) -> tuple[Longs, Records]:
    """Reorder the best few `paths` of each lattice. Returns `first_state` and MOVEs, as `permute_lattices` does.

    Sampled orders of a path share a state where they have covered the same words and end in the same one, so the
    lattice holds many more orders than were sampled. A move costs -ln of the share of its state's samples that take it.
    """
    best = nbest(graph, context.regret, paths)
    arcs = best.arcs.values
    words = Ragged(best.arcs.offsets, context.words[arcs, CENTRE])
    pieces = parser.split_into_pieces(words)
    steps = parser.sample_orders(pieces, words.values, context.classes[arcs, CENTRE], _DRAWS)
    first = pieces[steps["piece"]]
    first_state, source, target = _number_states(steps, pieces, words, best.first_path)
    moves = np.zeros(len(steps), MOVE)
    moves["source"], moves["target"], moves["arc"] = source, target, arcs[first + steps["word"]]
    moves["last_arc"] = np.where(steps["place"] > 0, arcs[first + steps["last"]], NO_ARC)
    moves["jump"] = steps["word"] - steps["last"]
    moves["orientation"] = orientations_of(moves["jump"])
    state_draws = np.where(steps["place"] > 0, np.bincount(source, steps["draws"])[source], _DRAWS)
    moves["cost"] = np.log(state_draws / steps["draws"])
    return first_state, moves[np.argsort(source, kind="stable")]


def _number_states(steps: Records, pieces: Longs, words: Ragged, first_path: Longs) -> tuple[Longs, Longs, Longs]:
    """Number the states topologically. Returns each lattice's first state, and each step's source and target."""
    position, word = pieces[steps["piece"]] + steps["place"], steps["word"].astype(np.int64)
    path = words.owners()[position]
    lattice = np.repeat(np.arange(len(first_path) - 1), np.diff(first_path))[path]
    # The paths of a lattice are laid end to end between its start and its final state, which they share.
    starts = words.offsets[first_path] + np.arange(len(first_path))
    before = np.where(position == words.offsets[path], starts[lattice], position + lattice)
    after = np.where(position + 1 == words.offsets[path + 1], starts[lattice + 1] - 1, position + lattice + 1)
    inside = position + 1 < pieces[steps["piece"] + 1]
    history = np.concatenate(
        [steps["covered"] << 8 | steps["last"] + 1, inside * ((steps["covered"] | 1 << word) << 8 | word + 1)]
    )
    histories = len(history) + 1
    keys = np.concatenate([before, after]) * histories + np.unique(history, return_inverse=True)[1]
    _, number = np.unique(np.append(keys, starts * histories), return_inverse=True)
    return number[len(keys) :], number[: len(steps)], number[len(steps) : len(keys)]
