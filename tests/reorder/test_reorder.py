from itertools import permutations, product

import pytest
from lattice_samples import all_paths, assert_well_formed, random_graph
from toy_orders import STOP, mirrored, reordered, swapping, trained

from fstmt.core import storage
from fstmt.core.ragged import Ragged
from fstmt.fst.graph import Graph
from fstmt.fst.paths import best_paths
from fstmt.reorder.reorderer import Reorderer

METHODS = ["window", "ibm", "itg", "patterns", "statistical", "btg"]


def best_order(reorderer, row):
    graph, origin = reordered(reorderer, Graph.from_sentences(Ragged.from_rows([row])))
    return origin[best_paths(graph, graph.features[:, 0]).arcs.values].tolist()


def orders(length, **settings):
    reorderer = trained(swapping, beam=1000, states_per_word=10**6, **settings)
    graph, origin = reordered(reorderer, Graph.from_sentences(Ragged.from_rows([[4] * length])))
    return sorted(tuple(origin[path].tolist()) for path in all_paths(graph, 0))


@pytest.mark.parametrize("window", [1, 2, 3, 6])
def test_window_is_exact(window):
    allowed = [p for p in permutations(range(6)) if all(p[at] - min(p[at:]) < window for at in range(6))]
    assert orders(6, method="window", window=window) == allowed


@pytest.mark.parametrize("skipped", [1, 2, 3])
def test_ibm_is_exact(skipped):
    allowed = [p for p in permutations(range(6)) if all(sorted(p[at:]).index(p[at]) <= skipped for at in range(6))]
    assert orders(6, method="ibm", window=6, max_skipped=skipped) == allowed


def tree_orders(start, end):
    """The leaves of every binary tree over the words, with each node's children straight or inverted."""
    found = {(start,)} if end - start == 1 else set()
    for middle in range(start + 1, end):
        for left, right in product(tree_orders(start, middle), tree_orders(middle, end)):
            found |= {left + right, right + left}
    return found


@pytest.mark.parametrize(("length", "window"), [(4, 8), (5, 8), (7, 8), (8, 32), (8, 3), (8, 5)])
def test_itg_is_exact(length, window):
    allowed = [p for p in tree_orders(0, length) if all(p[at] - min(p[at:]) < window for at in range(length))]
    assert orders(length, method="itg", window=window) == sorted(allowed)


def test_itg_gives_the_paths_of_a_lattice_only_orders_of_trees():
    given = random_graph(1, size=30, epsilons=0, most_states=7)
    graph, origin = reordered(trained(swapping, method="itg", window=6, beam=1000, states_per_word=10**4), given)
    found = {tuple(origin[path].argsort().argsort()) for each in range(given.size) for path in all_paths(graph, each)}
    assert tree_orders(0, 5) <= found <= {()}.union(*(tree_orders(0, length) for length in range(8)))


@pytest.mark.parametrize("method", METHODS)
def test_paths_permute_input_paths(method, tmp_path):
    storage.save(trained(mirrored if method == "btg" else swapping, method=method), tmp_path / "model")
    given = random_graph(0, size=80, epsilons=0, most_states=6)
    graph, origin = reordered(storage.load(Reorderer, tmp_path / "model"), given)
    assert_well_formed(graph)
    assert graph.size == given.size
    assert (graph.label == given.label[origin]).all()
    assert (graph.features[:, :2] == given.features[origin]).all()
    for lattice in range(given.size):
        found = {tuple(sorted(origin[path])) for path in all_paths(graph, lattice)}
        paths = list(map(tuple, all_paths(given, lattice)))
        assert found <= set(paths)
        assert min(paths, key=lambda path: given.features[list(path)].sum()) in found
        assert {arc for path in found for arc in path} == {arc for path in paths for arc in path}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("row", [[], [4], [4, 5, 6] * 1700])
def test_any_length(method, row):
    assert sorted(best_order(trained(swapping, method=method), row)) == list(range(len(row)))


@pytest.mark.parametrize("method", ["patterns", "statistical", "btg"])
def test_learns_a_swap(method):
    row = [6, 4, 5, 7, 5, 4, 4, 5, STOP]
    assert best_order(trained(swapping, method=method), row) == swapping(row)


def test_auto_parses_only_distant_pairs():
    assert trained(swapping).parser is None
    assert trained(mirrored).parser is not None


def test_long_lines_break_at_punctuation():
    row = [4, 8, 6, 5, 7, 4, STOP]
    assert best_order(trained(mirrored), row * 50) == [7 * copy + at for copy in range(50) for at in mirrored(row)]
