"""Finishing a translation that someone has begun (Barrachina and others 2009).

What they typed may be beyond the model, so it is matched with the lattice of translations by edit distance.
"""

from dataclasses import replace

import numpy as np

from fstmt.cascade.model import Model
from fstmt.cascade.results import Options
from fstmt.cascade.run import split_target_words, translate_block
from fstmt.core.arrays import Doubles
from fstmt.core.ragged import lengths_to_offsets
from fstmt.fst.lattice import Lattice
from fstmt.fst.levels import compute_levels
from fstmt.fst.paths import backward_costs

_BEAM, _EXPANSIONS = 10.0, 200
_EDIT_COST, _SUBSTITUTION_COST = 8.0, 7.0


def complete_translation(model: Model, source: str, prefix: str) -> str:
    """`prefix` as it is, and then the best way on. Unless it ends in a space, its last word may be unfinished."""
    text, lattice = model.text, translate_block(model.derive(_widen_search), [source], Options(lattice=True))[0].lattice
    assert lattice
    typed = split_target_words(model, prefix)
    ending, rest = _find_continuation(
        lattice.without_epsilons(), [word.lower() for word in typed], prefix[-1:].isalnum()
    )
    typed[-1:] = [word + ending for word in typed[-1:]]
    head, whole = text.restore(typed, source), text.restore([*typed, *rest], source)
    # Later words may change how earlier ones are written, but only by their spacing and case.
    position, letters = 0, len("".join(head.split()))
    while letters and position < len(whole):
        letters, position = letters - (not whole[position].isspace()), position + 1
    tail = ending + whole[position:]
    return prefix + (tail.lstrip() if prefix[-1:].isspace() else tail)


def _widen_search(model: Model) -> Model:
    return replace(model, search=replace(model.search, beam=_BEAM, expansions=_EXPANSIONS))


def _find_continuation(lattice: Lattice, typed: list[str], unfinished: bool) -> tuple[str, list[str]]:
    """The rest of the last word typed, and the words after it."""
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
    """For each state and each number of typed words, the cheapest way to the state plus its distance from them."""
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
