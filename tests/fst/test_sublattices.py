import numpy as np
from lattice_samples import all_paths, assert_well_formed, random_graph

from fstmt.fst.sublattices import extract_sublattices


def test_a_piece_has_exactly_the_paths_between_its_states():
    graph, chance = random_graph(0), np.random.default_rng(0)
    starts, finals = np.sort(chance.integers(graph.first_state[:-1], graph.first_state[1:], (2, graph.size)), axis=0)
    pieces, origin = extract_sublattices(graph, np.tile(starts, 2), np.tile(finals, 2))
    assert_well_formed(pieces)
    assert (pieces.features == graph.features[origin]).all()
    for index, (start, final) in enumerate(zip(starts, finals, strict=True)):
        expected = set()
        for path in all_paths(graph, index):
            states = [graph.first_state[index], *graph.next_state[path]]
            if start in states and final in states:
                expected.add(tuple(path[states.index(start) : states.index(final)]))
        for piece in index, graph.size + index:
            assert {tuple(origin[path]) for path in all_paths(pieces, piece)} == expected
