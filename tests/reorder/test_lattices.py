"""Every branch of a lattice is reordered."""

from itertools import permutations, product

import numpy as np
import pytest
from lattice_samples import all_paths, assert_well_formed, random_graph
from toy_data import train_toy, write
from toy_orders import FEATURES, STOP, mirrored, reordered, swapping, trained

from fstmt.core.ragged import Ragged
from fstmt.formats.lattices import read_lattices
from fstmt.fst.arc_context import compute_context
from fstmt.fst.build import chains
from fstmt.fst.graph import Graph
from fstmt.fst.paths import best_paths
from fstmt.reorder.btg_parser import MAX_PIECE
from fstmt.reorder.btg_pieces import cover_lattices


@pytest.fixture(scope="module")
def mirror():
    return trained(mirrored, method="btg")


def network(bins):
    """A confusion network in which each word of a bin costs 1 more than the one before."""
    costs = np.concatenate([np.arange(len(words), dtype=np.float32) for words in bins])
    return chains(np.array([0, len(bins)]), Ragged.from_rows(bins), costs[:, None])


def likeliest_order(graph, origin, arcs):
    """The cheapest order of the input path that has these arcs, and its cost."""
    paths = best_paths(graph, graph.features[:, -6] + 1000 * ~np.isin(origin, arcs))
    return origin[paths.arcs.values].tolist(), paths.costs[0]


@pytest.mark.parametrize("method", ["statistical", "btg"])
def test_a_word_that_lies_only_on_the_tenth_best_path_wins_and_moves(method, tmp_path):
    """The recogniser prefers nine unknown words, after which the adjective would stay where it is."""
    system = train_toy(settings={"reorder.method": method})
    rivals = " ".join(f"x{rank} {0.105 - rank / 1000}" for rank in range(9))
    lattices = next(
        read_lattices(write(tmp_path / "a.cn", ["n2 1", "and 1", "a1 1", f"{rivals} n1 0.091", "and 1", "n3 1"]))
    )
    assert ["n1" in path.words for path in lattices.nbest(10)[0]] == [False] * 9 + [True]
    assert system.with_weights({"input-unknown": 20}).translate(lattices) == ["N2 AND N1 A1 AND N3"]


@pytest.mark.parametrize("method", ["statistical", "btg"])
def test_a_word_far_outside_the_beam_keeps_its_order(method):
    given = network([[6], [4], [*range(6, 19), 5], [7], [STOP]])
    graph, origin = reordered(trained(swapping, method=method), given)
    costs = {tuple(origin[path]): graph.features[path, -6].sum() for path in all_paths(graph, 0)}
    assert costs[0, 15, 1, 16, 17] < 1
    assert costs.get((0, 2, 1, 16, 17), np.inf) > 2


@pytest.mark.parametrize("seed", range(3))
def test_a_window_has_every_order_of_every_path_with_one_detour_exactly_once(seed, monkeypatch):
    monkeypatch.setattr("fstmt.reorder.lattice_beam._CLOSE_RIVALS", 100)
    given = random_graph(seed, size=25, epsilons=0, most_states=6)
    graph, origin = reordered(trained(swapping, method="window", window=3, beam=1000, states_per_word=10**6), given)
    is_detour = compute_context(given, given.features.sum(axis=1), FEATURES).regret > 1e-4
    for lattice in range(given.size):
        found = [tuple(origin[path]) for path in all_paths(graph, lattice)]
        allowed = {
            tuple(path[at] for at in order): is_detour[path[1:]].sum()
            for path in all_paths(given, lattice)
            for order in permutations(range(len(path)))
            if all(order[at] - min(order[at:]) < 3 for at in range(len(path)))
        }
        assert len(found) == len(set(found))
        assert {order for order, detours in allowed.items() if detours <= 1} <= set(found) <= set(allowed)


def test_words_that_were_parsed_apart_combine_at_no_cost(mirror):
    given = network([[4, 5, 6], [7, 8, 4], [5, 6, 7], [8, 4, 5], [STOP]])
    assert cover_lattices(given, compute_context(given, given.features[:, 0], FEATURES), mirror.parser).arcs.size == 9
    graph, origin = reordered(mirror, given)
    for path in product(range(3), range(3, 6), range(6, 9), range(9, 12), [12]):
        order, cost = likeliest_order(graph, origin, path)
        assert (order, abs(cost) < 0.5) == ([path[at] for at in mirrored(path)], True)


def test_a_long_lattice_is_parsed_in_pieces_of_bounded_size(mirror):
    given = network([[4, 5], [8, 6], [6, 7], [5, 4], [STOP]] * 200)
    pieces = cover_lattices(given, compute_context(given, given.features[:, 0], FEATURES), mirror.parser).arcs
    assert len(pieces.values) <= 5 * len(given.label)
    path = [9 * copy + arc for copy in range(200) for arc in (1, 2, 5, 7, 8)]
    order, _ = likeliest_order(*reordered(mirror, given), path)
    assert order == [path[5 * copy + at] for copy in range(200) for at in mirrored(range(5))]


def test_a_branch_far_longer_than_the_best_path_is_cut_too(mirror):
    words = 3 * MAX_PIECE
    source, label = np.append(0, np.arange(words)), np.full(words + 1, 4)
    costs = np.append(0, np.full(words, 0.01))[:, None]
    given = Graph.from_arcs(np.array([0, words + 1]), source, np.append(words, source[1:] + 1), label, costs)[0]
    pieces = cover_lattices(given, compute_context(given, given.features[:, 0], FEATURES), mirror.parser).arcs
    assert pieces.lengths.tolist() == [1, *[MAX_PIECE] * 3]
    graph, origin = reordered(mirror, given)
    assert_well_formed(graph)
    assert set(origin) == set(range(words + 1))


@pytest.mark.parametrize("method", ["statistical", "btg"])
def test_orders_do_not_depend_on_the_rest_of_the_batch(method, monkeypatch):
    monkeypatch.setattr("fstmt.reorder.btg_lattice._WORDS_AT_ONCE", 30)
    reorderer, given = trained(mirrored, method=method), random_graph(1, size=20, epsilons=0)
    together = reordered(reorderer, given)[0]
    apart = Graph.concatenate([reordered(reorderer, given.take(np.array([at]))[0])[0] for at in range(given.size)])
    assert all(map(np.array_equal, together, apart))


def test_wide_forks_in_a_row_give_moves_in_proportion_to_their_arcs():
    reorderer = trained(swapping, method="statistical")

    def count_moves(width):
        bins = Ragged.from_rows([[4] * width, [5] * width] * 3)
        return len(reordered(reorderer, chains(np.array([0, 6]), bins, np.zeros((6 * width, 1))))[0].label)

    assert count_moves(80) < 2.3 * count_moves(40)
