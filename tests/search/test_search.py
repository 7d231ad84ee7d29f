"""The parts of the decoder that exist for speed must change no result."""

import sys
from dataclasses import replace
from pathlib import Path

import numba
import numpy as np
import pytest
from cascade_parts import prepare_words

import fstmt
from fstmt.cascade.search import Search, build_network, list_scorers
from fstmt.core import storage
from fstmt.core.arrays import Floats
from fstmt.core.memory_pages import page_in, page_out
from fstmt.models.units import UNIT_WEIGHTS
from fstmt.search.decoder import SearchSettings
from fstmt.search.tournament_tree import clear_tree, min_slot, set_priority, tree_size

WORDS = list("abcdefgh")


@pytest.fixture(scope="module")
def model():
    random = np.random.default_rng(0)
    sentences = [random.choice(WORDS, random.integers(1, 9)).tolist() for _ in range(200)]
    target = [
        " ".join(word.upper() * random.integers(1, 4) for word in sorted(each[:2]) + each[2:]) for each in sentences
    ]
    settings = {"reorder.method": "statistical", "classes": 3}
    return fstmt.train(
        source=map(" ".join, sentences), target=target, tokenized=True, settings=settings, threads=1
    ).model


@pytest.mark.parametrize("expansions", [1, 5, 16])
@pytest.mark.parametrize("lattice_beam", [0.0, 3.0])
def test_a_sentence_is_searched_the_same_way_whatever_is_beside_it(model, expansions, lattice_beam):
    random, words = np.random.default_rng(expansions), [*WORDS, "unseen", "term"]
    sentences = [random.choice(words, length).tolist() for length in [*random.integers(0, 12, 30), 2500, 0, 3]]

    def search(some):
        source = prepare_words(model, some, {"term": list("ABCDEFGHXYZ" * 3)})
        lattices = Search.run(model, source, lattice_beam, SearchSettings(expansions=expansions)).to_batch().lattices
        return [
            (each.graph.next_state.tolist(), each.graph.features.tolist(), each.vocab.decode(each.graph.labels()))
            for each in lattices
        ]

    assert search(sentences) == [search([sentence])[0] for sentence in sentences]


@numba.njit
def winners(size, places, priorities):
    tournament, found = np.empty(tree_size(size)), np.empty_like(places)
    clear_tree(tournament)
    for turn in range(len(places)):
        set_priority(tournament, places[turn], priorities[turn])
        found[turn] = min_slot(tournament)
    return found


@pytest.mark.parametrize("size", [1, 2, 3, 16, 17, 100])
def test_a_tournament_is_won_by_the_lowest_priority(size):
    random, held = np.random.default_rng(size), np.full(size, np.inf)
    places, priorities = random.integers(size, size=500), random.normal(0, 50, 500)
    priorities[::7] = np.inf
    for place, priority, found in zip(places, priorities, winners(size, places, priorities), strict=True):
        held[place] = priority
        assert held.min() == np.inf or found == held.argmin()


def test_unit_costs_are_the_weighted_features_and_estimates(model):
    weights = dict(zip(model.weights, np.random.default_rng(0).normal(size=len(model.weights)).tolist(), strict=True))
    own = model.units.features.astype(float) @ [weights[name] for name in UNIT_WEIGHTS]
    estimated = own + sum(weights[scorer.name] * scorer.estimates.astype(float) for scorer in list_scorers(model))
    costs = build_network(replace(model, weights=weights)).unit_costs
    np.testing.assert_allclose(costs, np.column_stack([own, estimated]), atol=1e-4)


def resident_kilobytes(folder):
    maps = Path("/proc/self/smaps").read_text().split(str(folder))[1:]
    return sum(int(each.split("\nRss:")[1].split()[0]) for each in maps)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_stored_array_is_resident_only_once_it_is_wanted(tmp_path):
    numbers = np.arange(1 << 20, dtype=np.float32)
    storage.save(numbers, tmp_path / "m")
    loaded = storage.load(Floats, tmp_path / "m")
    assert resident_kilobytes(tmp_path) == 0
    page_in(loaded)
    assert resident_kilobytes(tmp_path) >= 4096
    page_out(loaded, numbers)
    assert resident_kilobytes(tmp_path) == 0
    assert loaded.tolist() == numbers.tolist() == list(range(1 << 20))
