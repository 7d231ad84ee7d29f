"""Each algorithm against an enumeration of all paths."""

import numpy as np
import pytest
from lattice_samples import all_paths, assert_well_formed, language, random_graph, words_of
from pytest import approx

from fstmt.core.ragged import Ragged
from fstmt.fst.build import LatticeError, UnsortedGraph, chains, prefix_trees, substitute, untangle
from fstmt.fst.confusion import confusion_networks
from fstmt.fst.epsilons import MAX_NEW_ARCS, remove_epsilons
from fstmt.fst.oracle import oracle
from fstmt.fst.paths import backward_costs, best_paths, forward_costs, nbest, path_features, path_labels
from fstmt.fst.pruning import Budget, posteriors, prune, simplify

WEIGHTS = np.array([1.0, 0.5])
GRAPH = random_graph(0)
COSTS = GRAPH.costs(WEIGHTS)
LATTICES = range(GRAPH.size)
LANGUAGES = [language(GRAPH, COSTS, lattice) for lattice in LATTICES]
BEST = [min(sentences.values()) for sentences in LANGUAGES]


def assert_languages(graph, expected):
    assert_well_formed(graph)
    costs = graph.costs(WEIGHTS)
    for lattice, sentences in enumerate(expected):
        assert language(graph, costs, lattice) == approx(sentences, abs=1e-4)


def network(bins, labels, costs):
    """The same bin over and over."""
    rows = Ragged.from_lengths([len(labels)] * bins, np.tile(labels, bins))
    return chains(np.array([0, bins]), rows, np.tile(costs, bins)[:, None])


def test_shortest_distances():
    assert forward_costs(GRAPH, COSTS)[GRAPH.first_state[1:] - 1] == approx(BEST, abs=1e-4)
    assert backward_costs(GRAPH, COSTS)[GRAPH.first_state[:-1]] == approx(BEST, abs=1e-4)


@pytest.mark.parametrize("n", [1, 4, 10**9])
def test_nbest(n):
    paths = nbest(GRAPH, COSTS, n)
    expected = [pair for sentences in LANGUAGES for pair in sorted(sentences.items(), key=lambda pair: pair[1])[:n]]
    assert np.diff(paths.first_path).tolist() == [min(n, len(sentences)) for sentences in LANGUAGES]
    assert path_labels(GRAPH, paths).to_lists() == [list(words) for words, _ in expected]
    assert paths.costs == approx([cost for _, cost in expected], abs=1e-4)
    assert path_features(GRAPH, paths) @ WEIGHTS == approx(paths.costs, abs=1e-4)


def test_nbest_of_a_large_batch_is_that_of_its_lattices():
    copies = np.tile(np.arange(GRAPH.size), 40)
    batch, origin = GRAPH.take(copies)
    once = nbest(GRAPH, COSTS, 3).arcs.values
    assert origin[nbest(batch, COSTS[origin], 3).arcs.values].tolist() == once.tolist() * 40


def test_nbest_when_countless_paths_spell_few_sentences():
    graph = network(300, [0, 4, 4], [0.0, 1.0, 1.0])
    assert path_labels(graph, nbest(graph, graph.features[:, 0], 50)).lengths.tolist() == list(range(50))


def test_untangle_sorts_and_drops_dead_ends():
    rng = np.random.default_rng(1)
    shuffled, spare = rng.permutation(GRAPH.states + 100), GRAPH.states + np.arange(100)
    source = np.concatenate([GRAPH.sources(), rng.integers(GRAPH.states, size=50), spare[50:]])
    next_state = np.concatenate([GRAPH.next_state, spare[:50], rng.integers(GRAPH.states, size=50)])
    label, features = np.append(GRAPH.label, [9] * 100), np.vstack([GRAPH.features, np.zeros((100, 2))])
    numbers = (shuffled[states] for states in (GRAPH.first_state[:-1], GRAPH.first_state[1:] - 1, source, next_state))
    graph, origin = untangle(UnsortedGraph(len(shuffled), *numbers, label, features))
    assert_languages(graph, LANGUAGES)
    assert sorted(origin) == list(range(len(COSTS)))


@pytest.mark.parametrize(
    ("arcs", "problem"), [([(0, 1), (1, 0), (1, 2)], "cycle"), ([(0, 2), (2, 2)], "cycle"), ([(0, 1)], "no path")]
)
def test_untangle_refuses(arcs, problem):
    source, next_state = np.array(arcs).T
    with pytest.raises(LatticeError, match=problem):
        untangle(UnsortedGraph(3, np.array([0]), np.array([2]), source, next_state, source, np.zeros((len(arcs), 0))))


def test_remove_epsilons():
    graph, origin = remove_epsilons(GRAPH, COSTS)
    assert_languages(graph, LANGUAGES)
    assert (graph.label == GRAPH.label[origin]).all()
    assert np.isin(graph.sources()[graph.label == 0], graph.first_state).all()
    assert np.isin(graph.next_state[graph.label == 0], graph.first_state - 1).all()
    assert len(set(zip(graph.sources(), graph.next_state, graph.label, strict=True))) == len(graph.label)


def test_remove_epsilons_keeps_the_best_path_under_any_limit():
    graph, _ = remove_epsilons(GRAPH, COSTS, max_new_arcs=0)
    assert_well_formed(graph)
    assert best_paths(graph, graph.costs(WEIGHTS)).costs == approx(BEST, abs=1e-4)


@pytest.mark.parametrize("costs", [[0.0, 0.0], [0.1, 2.0], [2.0, 0.1]])
def test_a_long_run_of_optional_words_stays_linear(costs):
    graph = network(2000, [0, 4], costs)
    result, _ = remove_epsilons(graph, graph.features[:, 0])
    assert len(result.label) <= 2000 * (MAX_NEW_ARCS + 2)
    assert best_paths(result, result.features[:, 0]).costs == approx([2000 * min(costs)], rel=1e-4)


def test_posteriors():
    expected = np.zeros(len(COSTS))
    for lattice in LATTICES:
        paths = all_paths(GRAPH, lattice)
        mass = np.exp([-COSTS[path].sum() for path in paths])
        for path, share in zip(paths, mass / mass.sum(), strict=True):
            expected[path] += share
    assert posteriors(GRAPH, COSTS) == approx(expected, abs=1e-4)


@pytest.mark.parametrize("beam", [0, 2])
def test_prune_by_beam(beam):
    near = (path for i in LATTICES for path in all_paths(GRAPH, i) if COSTS[path].sum() <= BEST[i] + beam + 1e-5)
    graph, origin = prune(GRAPH, COSTS, beam)
    assert_well_formed(graph)
    assert set(origin) == {arc for path in near for arc in path}


@pytest.mark.parametrize("costs", [COSTS, 0 * COSTS])
def test_prune_to_a_budget(costs):
    graph, origin = prune(GRAPH, costs, max_arcs=4)
    best = best_paths(GRAPH, costs)
    assert_well_formed(graph)
    assert set(best.arcs.values) < set(origin)
    assert (np.diff(graph.arc_offsets) <= np.maximum(4, best.arcs.lengths)).all()


def test_simplify():
    graph, origin = simplify(GRAPH, WEIGHTS, Budget(arcs_per_word=2))
    best = best_paths(graph, graph.costs(WEIGHTS))
    assert_well_formed(graph)
    assert best.costs == approx(BEST, abs=1e-4)
    assert (graph.label == GRAPH.label[origin]).all()
    assert (np.diff(graph.arc_offsets) <= 2 * (path_labels(graph, best).lengths + 1)).all()


def test_substitute():
    rows = [[], [], [], [], [], [7], [8, 9, 7]]
    expected = [{} for _ in LATTICES]
    for sentences, replaced in zip(LANGUAGES, expected, strict=True):
        for words, cost in sorted(sentences.items(), key=lambda pair: -pair[1]):
            replaced[tuple(label for word in words for label in rows[word])] = cost
    assert_languages(substitute(GRAPH, Ragged.from_rows(rows))[0], expected)


def test_prefix_trees():
    paths = nbest(GRAPH, COSTS, 10**6)
    assert_languages(prefix_trees(paths.first_path, path_labels(GRAPH, paths), path_features(GRAPH, paths)), LANGUAGES)


def edit_distance(left, right):
    row = list(range(len(right) + 1))
    for word in left:
        above, row = row, [row[0] + 1]
        for position, other in enumerate(right):
            row.append(min(row[-1] + 1, above[position + 1] + 1, above[position] + (word != other)))
    return row[-1]


def test_oracle():
    rng = np.random.default_rng(2)
    references = [rng.integers(3, 7, rng.integers(6)).tolist() for _ in LATTICES]
    paths, errors = oracle(GRAPH, COSTS, Ragged.from_rows(references))
    for lattice, (reference, path) in enumerate(zip(references, paths.arcs.to_lists(), strict=True)):
        expected = min((edit_distance(words, reference), cost) for words, cost in LANGUAGES[lattice].items())
        assert (errors[lattice], paths.costs[lattice]) == approx(expected, abs=1e-4)
        assert path in all_paths(GRAPH, lattice)
        assert edit_distance(words_of(GRAPH, path), reference) == errors[lattice]


def test_confusion_networks_are_normalised_chains():
    graph = confusion_networks(GRAPH, COSTS)
    assert_well_formed(graph)
    assert (graph.next_state == graph.sources() + 1).all()
    assert backward_costs(graph, graph.features[:, 0], log_semiring=True) == approx(0, abs=1e-5)


def test_a_long_network_is_its_own_confusion_network():
    bins = Ragged.from_lengths([2] * 5000, 4 + np.arange(10000))
    graph = chains(np.array([0, 5000]), bins, -np.log(np.tile([0.7, 0.3], 5000))[:, None])
    result = confusion_networks(graph, graph.features[:, 0])
    assert result.label.tolist() == graph.label.tolist()
    assert result.features == approx(graph.features, abs=1e-4)
