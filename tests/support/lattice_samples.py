"""Random lattices, and what brute force says about them."""

import numpy as np

from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.graph import Graph
from fstmt.fst.paths import best_paths


def random_graph(seed, size=150, words=3, epsilons=0.3, columns=2, most_states=7):
    rng = np.random.default_rng(seed)
    parts = []
    for states in rng.integers(1, most_states + 1, size):
        source = np.append(np.arange(states - 1), rng.integers(0, max(states - 1, 1), rng.integers(2 * states - 1)))
        next_state = np.append(np.arange(1, states), rng.integers(source[states - 1 :] + 1, max(states, 2)))
        label = (rng.random(len(source)) >= epsilons) * rng.integers(FIRST_WORD, FIRST_WORD + words, len(source))
        features = rng.normal(1, 1.5, (len(source), columns))
        parts.append(Graph.from_arcs(np.array([0, states]), source, next_state, label, features)[0])
    return Graph.concatenate(parts)


def all_paths(graph, lattice):
    """Every path, as a list of arcs."""

    def onward(state):
        if state == graph.first_state[lattice + 1] - 1:
            return [[]]
        arcs = range(graph.first_arc[state], graph.first_arc[state + 1])
        return [[arc, *rest] for arc in arcs for rest in onward(graph.next_state[arc])]

    return onward(graph.first_state[lattice])


def words_of(graph, path):
    return tuple(label for label in graph.label[path].tolist() if label)


def language(graph, costs, lattice):
    """Each sentence's best cost."""
    best = {}
    for path in all_paths(graph, lattice):
        words = words_of(graph, path)
        best[words] = min(best.get(words, np.inf), float(costs[path].sum()))
    return best


def assert_well_formed(graph):
    source, finals = graph.sources(), graph.first_state[1:] - 1
    assert (graph.next_state > source).all()
    assert (graph.next_state <= np.repeat(finals, np.diff(graph.arc_offsets))).all()
    assert set(source) | set(finals) == set(range(graph.states))
    assert set(graph.next_state) | set(graph.first_state[:-1]) == set(range(graph.states))
    assert np.isfinite(graph.features).all()
    assert [array.dtype for array in graph] == [np.int64, np.int64, np.int32, np.int32, np.float32]
    assert all(array.flags.c_contiguous and array.flags.writeable for array in graph)


def list_timed_words(lattice):
    """The best path's words, each with its start and end."""
    arcs = [arc for arc in best_paths(lattice.graph, lattice.costs()).arcs.values if lattice.graph.label[arc]]
    return [(lattice.vocab.spellings[lattice.graph.label[arc]], *lattice.times[arc].round(3).tolist()) for arc in arcs]
