"""Continuing a typed prefix along a lattice, which is matched with it by word edit distance."""

import numpy as np

from fstmt.core.arrays import Doubles
from fstmt.core.ragged import lengths_to_offsets
from fstmt.fst.lattice import Lattice
from fstmt.fst.levels import compute_levels
from fstmt.fst.paths import backward_costs

_EDIT_COST, _SUBSTITUTION_COST = 8.0, 7.0


def find_continuation(lattice: Lattice, typed: list[str], unfinished: bool) -> tuple[str, list[str]]:
    """The rest of the last word typed, if that may be `unfinished`, and the words after it on the cheapest path.

    `typed` is in lower case, and the lattice has no epsilons. A path costs its own cost plus its edit distance.
    """
    graph, costs, spellings = lattice.graph, lattice.costs(), lattice.vocab.spellings
    matched, onward = _compute_match_costs(lattice, typed), backward_costs(graph, costs)
    totals, through = matched[:, -1] + onward, costs + onward[graph.next_state]
    state, ending = int(totals.argmin()), ""
    if typed and unfinished and len(costs):
        fits = np.array([word.lower().startswith(typed[-1]) for word in spellings])[graph.label] & (graph.label > 0)
        finishing = np.where(fits, matched[graph.sources(), -2] + through, np.inf)
        if finishing[arc := int(finishing.argmin())] < totals[state] - 1e-3:
            state, ending = graph.next_state[arc], spellings[graph.label[arc]][len(typed[-1]) :]
    rest = []
    while state < graph.states - 1:
        arc = graph.first_arc[state] + through[graph.first_arc[state] : graph.first_arc[state + 1]].argmin()
        rest += [spellings[graph.label[arc]]] * bool(graph.label[arc])
        state = graph.next_state[arc]
    return ending, rest


def _compute_match_costs(lattice: Lattice, typed: list[str]) -> Doubles:
    """For each state and each number of typed words, the least sum of a path's cost and its edit distance from them."""
    graph, costs, source = lattice.graph, lattice.costs(), lattice.graph.sources()
    folded = np.array([word.lower() for word in lattice.vocab.spellings], object)
    substitutions = _SUBSTITUTION_COST * (folded[:, None] != np.array(typed, object))
    insertions = _EDIT_COST * np.arange(len(typed) + 1)
    matched = np.full((graph.states, len(typed) + 1), np.inf)
    matched[0] = insertions
    level = compute_levels(graph)[source]
    for arcs in np.split(np.argsort(level, kind="stable"), lengths_to_offsets(np.bincount(level))[1:-1]):
        before = matched[source[arcs]] + costs[arcs, None]
        after = before + _EDIT_COST
        after[:, 1:] = np.minimum(after[:, 1:], before[:, :-1] + substitutions[graph.label[arcs]])
        np.minimum.at(matched, graph.next_state[arcs], np.minimum.accumulate(after - insertions, axis=1) + insertions)
    return matched
