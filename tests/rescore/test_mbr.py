from collections import Counter, defaultdict

import numpy as np
import pytest
from lattice_samples import all_paths, assert_well_formed, random_graph, words_of

from fstmt.core.ragged import Ragged
from fstmt.fst.paths import path_labels
from fstmt.rescore.lattice_mbr import build_risk_graph, find_mbr_paths
from fstmt.rescore.list_mbr import SentenceLists, expected_bleu
from fstmt.rescore.settings import MbrSettings


def ngrams(words, order):
    return [tuple(words[start : start + order]) for start in range(len(words) - order + 1)]


def enumerated_posteriors(graph, costs, lattice):
    paths, found = all_paths(graph, lattice), defaultdict(float)
    shares = np.exp([-costs[path].sum() for path in paths])
    for path, share in zip(paths, shares / shares.sum(), strict=True):
        for ngram in {ngram for order in (1, 2, 3, 4) for ngram in ngrams(words_of(graph, path), order)}:
            found[ngram] += share
    return found


def sample(seed):
    graph = random_graph(seed, 30, words=2, epsilons=0.15, most_states=9)
    return graph, graph.features[:, 0].copy()


@pytest.mark.parametrize("seed", range(3))
def test_ngram_posteriors_equal_enumeration(seed):
    graph, costs = sample(seed)
    risks, origin = build_risk_graph(graph, costs, 0.7, floor=0)
    assert_well_formed(risks)
    for lattice in range(graph.size):
        expected, paths = enumerated_posteriors(graph, 0.7 * costs, lattice), all_paths(risks, lattice)
        assert sorted(origin[path].tolist() for path in paths) == all_paths(graph, lattice)
        for path in paths:
            arcs, words = [arc for arc in path if risks.label[arc]], words_of(risks, path)
            for order in (1, 2, 3, 4):
                wanted = [expected[ngram] for ngram in ngrams(words, order)]
                assert (-risks.features[arcs[order - 1 :], order - 1]).tolist() == pytest.approx(wanted, abs=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_the_choice_has_the_highest_expected_gain(seed):
    (graph, costs), settings = sample(seed), MbrSettings(scale=0.5, model=0.05)
    chosen = find_mbr_paths(graph, costs, settings, floor=0)
    for lattice in range(graph.size):
        posterior, gains = enumerated_posteriors(graph, 0.5 * costs, lattice), {}
        for path in all_paths(graph, lattice):
            words = words_of(graph, path)
            gain = sum(
                weight * posterior[each] for n, weight in enumerate(settings.ngrams, 1) for each in ngrams(words, n)
            )
            gains[tuple(path)] = gain - settings.length * len(words) - settings.model * costs[path].sum()
        assert gains[tuple(chosen.arcs.row(lattice).tolist())] == pytest.approx(max(gains.values()), abs=1e-4)


def test_a_floor_shrinks_the_lattices_and_leaves_each_a_path():
    graph, costs = sample(4)
    whole, small = (build_risk_graph(graph, costs, 0.1, floor)[0] for floor in (0, 0.9))
    assert_well_formed(small)
    assert len(small.label) < len(whole.label) / 2
    assert path_labels(graph, find_mbr_paths(graph, costs, MbrSettings(), 0.9)).size == graph.size


def test_expected_bleu_equals_counting_pair_by_pair():
    rng = np.random.default_rng(0)
    rows = [rng.integers(4, 7, rng.integers(9)).tolist() for _ in range(60)]
    lists = SentenceLists(np.arange(0, 61, 6), Ragged.from_rows(rows))
    shares = lists.softmax(rng.random(60))
    for index, gain in enumerate(expected_bleu(lists, shares)):
        words, others, product = rows[index], range(index // 6 * 6, index // 6 * 6 + 6), 1.0
        for n in (1, 2, 3, 4):
            own = Counter(ngrams(words, n))
            matches = sum(shares[i] * (own & Counter(ngrams(rows[i], n))).total() for i in others)
            if n > 1:
                product *= (matches + 1) / (own.total() + 1)
            else:
                product *= matches / len(words) if words else sum(shares[i] for i in others if not rows[i])
        length = sum(shares[i] * len(rows[i]) for i in others)
        assert gain == pytest.approx(
            product ** (1 / np.clip(len(words), 1, 4)) * min(1, np.exp(1 - (length + 1) / (len(words) + 1)))
        )
