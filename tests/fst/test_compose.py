import numpy as np
import pytest
from lattice_samples import all_paths, assert_well_formed, language, random_graph, words_of

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, FIRST_WORD
from fstmt.fst.build import LatticeError
from fstmt.fst.compose import compose
from fstmt.fst.graph import Graph
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs

LABELS = np.arange(FIRST_WORD + 3, dtype=np.int32)
WEIGHTS = np.array([1.0, 0.5])


def random_machine(seed, states=6):
    """State 0 reads everything; the others read some labels and fail to an earlier state."""
    rng = np.random.default_rng(seed)
    pairs = [(s, label) for s in range(states) for label in (END, 4, 5, 6) if s == 0 or rng.random() < 0.5]
    source, label = np.array(pairs, np.int32).T.copy()
    failure = np.array([NO_STATE, *rng.integers(0, np.arange(1, states))], np.int32)
    next_state, cost = rng.integers(0, states, len(source), np.int32), rng.random(len(source), np.float32) * 3
    return MachineArcs(source, label, next_state, cost, failure, rng.random(states, np.float32), states - 1)


def cost_in(machine, words):
    arcs = {(s, label): (to, cost) for s, label, to, cost in zip(*machine[:4], strict=True)}
    state, total = machine.start, 0.0
    for word in (*words, END):
        while (state, word) not in arcs:
            state, total = machine.failure_state[state], total + machine.failure_cost[state]
        state, total = arcs[state, word][0], total + arcs[state, word][1]
    return total


@pytest.mark.parametrize("seed", range(3))
def test_every_path_stays_once_with_the_machines_cost(seed):
    graph, machine = random_graph(seed, 60), random_machine(seed)
    result, origin = compose(graph, graph.costs(WEIGHTS), Fst.from_arcs(machine), LABELS, 0.7, np.inf, 1000)
    assert_well_formed(result)
    assert np.array_equal(result.features[:, :2], graph.features[origin])
    for lattice in range(graph.size):
        paths = all_paths(result, lattice)
        assert sorted(origin[path].tolist() for path in paths) == all_paths(graph, lattice)
        for path in filter(None, paths):
            assert result.features[path, 2].sum() == pytest.approx(cost_in(machine, words_of(result, path)), abs=1e-4)


@pytest.mark.parametrize(("beam", "max_states"), [(0.0, 1000), (2.0, 1000), (np.inf, 1), (3.0, 2)])
def test_pruning_leaves_true_paths_within_the_limits(beam, max_states):
    graph, machine = random_graph(5, 60), random_machine(5)
    fst, costs, weights = Fst.from_arcs(machine), graph.costs(WEIGHTS), np.append(WEIGHTS, 0.7)
    whole, _ = compose(graph, costs, fst, LABELS, 0.7, np.inf, 1000)
    result, _ = compose(graph, costs, fst, LABELS, 0.7, beam, max_states)
    assert_well_formed(result)
    assert len(result.label) < len(whole.label)
    assert (np.diff(result.first_state) <= max_states * np.diff(graph.first_state)).all()
    for lattice in range(graph.size):
        exact = language(whole, whole.costs(weights), lattice)
        assert all(
            cost > exact[words] - 1e-4 for words, cost in language(result, result.costs(weights), lattice).items()
        )


def test_a_lattice_with_no_accepted_path_is_named():
    ints = [np.array(values, np.int32) for values in ([0, 0], [END, 4], [0, 0])]
    only_fours = Fst.from_arcs(MachineArcs(*ints, np.zeros(2, "f4"), np.array([NO_STATE], "i4"), np.zeros(1, "f4"), 0))
    graph = Graph.from_sentences(Ragged.from_rows([[4, 4], [4, 5, 4]]))
    with pytest.raises(LatticeError) as caught:
        compose(graph, np.zeros(5, "f4"), only_fours, LABELS, 0.0, np.inf, 10)
    assert caught.value.index == 1
