"""Reordering beside a fork in a lattice. All the sentences here are model-written."""

import numpy as np
import pytest
from lattice_samples import all_paths, assert_well_formed, random_graph
from toy_data import train_toy

from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.reorder.forks import move_forks_earlier


def labels_and_features(graph, lattice):
    return sorted((graph.label[path].tolist(), graph.features[path].tolist()) for path in all_paths(graph, lattice))


@pytest.mark.parametrize("seed", range(4))
def test_the_paths_and_their_features_stay_the_same(seed):
    before = random_graph(seed)
    after = move_forks_earlier(LatticeBatch(before, Vocab(list("abc")), {"first": 1.0, "second": 0.5}))[0].graph
    assert_well_formed(after)
    assert after.states > before.states
    for lattice in range(before.size):
        assert labels_and_features(after, lattice) == labels_and_features(before, lattice)


def test_a_dense_lattice_stays_small():
    source = np.repeat(np.arange(30), 6)
    graph = Graph.from_arcs(np.array([0, 31]), source, source + 1, np.tile(np.arange(4, 10), 30), np.zeros((180, 1)))[0]
    assert len(move_forks_earlier(LatticeBatch(graph, Vocab(list("abcdef")), {"cost": 1.0}))[0].graph.label) <= 8 * 31


def test_an_adjective_changes_places_with_the_noun_on_the_less_likely_branch(cli, tmp_path):
    """The recogniser prefers "and", after which the adjective would stay where it is."""
    train_toy(output=tmp_path / "model")
    (tmp_path / "speech.cn").write_text("n2 1\nand 1\na1 1\nand 0.6 n1 0.4\nand 1\nn3 1\n")
    assert cli("translate", tmp_path / "model", tmp_path / "speech.cn").stdout == "N2 AND N1 A1 AND N3\n"
