import random
from collections import Counter

import numpy as np
import pytest

from fstmt.core.ragged import Ragged
from fstmt.core.trie import NO_NODE, Trie
from fstmt.models.bitext import AlignedText, Bitext, WordCounts, compute_lexical_costs
from fstmt.models.tuple_corpus import segment_corpus
from fstmt.models.tuples import drop_stray_links, find_tuple_boundaries, find_unfolded_order
from fstmt.models.unit_extraction import extract_units
from fstmt.models.units import UNIT_WEIGHTS, UnitSettings

VOCAB = 12


def cuts_of(bitext):
    return find_tuple_boundaries(bitext, WordCounts.from_bitext(bitext))


def random_corpus(seed, pairs=30):
    rng = random.Random(seed)
    source, target, links = [], [], []
    for _ in range(pairs):
        source.append([rng.randrange(4, VOCAB) for _ in range(rng.randint(1, 7))])
        target.append([rng.randrange(4, VOCAB) for _ in range(rng.randint(1, 7))])
        cells = [(i, j) for i in range(len(source[-1])) for j in range(len(target[-1]))]
        chosen = sorted(rng.sample(cells, rng.randint(0, min(len(cells), len(source[-1])))))
        links.append([index for link in chosen for index in link])
    return tuple(map(Ragged.from_rows, (source, target, links)))


def bitext_of(source, target, links):
    return Bitext.from_links(*(Ragged.from_rows([row]) for row in (source, target, links)))


@pytest.mark.parametrize("seed", range(20))
def test_cuts_are_exactly_the_places_that_no_link_crosses(seed):
    bitext = Bitext.from_links(*random_corpus(seed))
    cuts, links = cuts_of(bitext), list(zip(bitext.link_source, bitext.link_target, strict=True))

    def is_clean(i, j):
        return all((a < i) == (b < j) for a, b in links)

    positions = range(len(bitext.source.values) + 1)
    assert list(cuts.source) == [i for i in positions if any(is_clean(i, j) for j in range(cuts.target[-1] + 1))]
    assert all(is_clean(i, j) for i, j in zip(*cuts, strict=True))
    assert (np.diff(cuts.target) >= 0).all()
    assert list(cuts.target[np.searchsorted(cuts.source, bitext.source.offsets)]) == list(bitext.target.offsets)


@pytest.mark.parametrize("seed", range(20))
def test_unfolding_leaves_a_tuple_for_each_group_of_linked_words(seed):
    bitext = Bitext.from_links(*random_corpus(seed))
    order = find_unfolded_order(bitext)
    assert sorted(order) == list(range(len(order)))
    assert (bitext.source.owners()[order] == bitext.source.owners()).all()
    spans = {}
    for i, j in zip(bitext.link_source, bitext.link_target, strict=True):
        spans[i] = spans.get(i, (j, j))[0], j
    groups, reach = 0, -1
    for first, last in sorted(spans.values()):
        groups, reach = groups + (first > reach), max(reach, last)
    unfolded = bitext.reordered(order)
    assert len(set(np.searchsorted(cuts_of(unfolded).source, unfolded.link_source, side="right"))) == groups


def test_a_swap_is_one_tuple_until_it_is_unfolded():
    bitext = bitext_of([4, 5, 6], [7, 8, 9], [0, 0, 1, 2, 2, 1])
    assert list(cuts_of(bitext).source) == [0, 1, 3]
    assert list(find_unfolded_order(bitext)) == [0, 2, 1]
    assert list(cuts_of(bitext.reordered(find_unfolded_order(bitext))).source) == [0, 1, 2, 3]


def test_a_stray_link_is_dropped():
    source, target = Ragged.from_rows([[4, 5, 6], [4]]), Ragged.from_rows([[7, 8, 9, 10], [7]])
    links = Ragged.from_rows([[0, 0, 0, 3, 1, 1, 2, 2, 2, 3], [0, 0]])
    bitext = Bitext.from_links(source, target, links)
    kept = drop_stray_links(bitext, WordCounts.from_bitext(bitext))
    assert list(zip(kept.link_source, kept.link_target, strict=True)) == [(0, 0), (1, 1), (2, 2), (2, 3), (3, 4)]


def test_lexical_costs_are_relative_frequencies_of_links():
    source, target = Ragged.from_rows([[4], [4], [4], [5]]), Ragged.from_rows([[7], [7], [8], [7]])
    source_side, target_side = compute_lexical_costs(Bitext.from_links(source, target, Ragged.from_rows([[0, 0]] * 4)))
    assert np.exp(-target_side.cost) == pytest.approx([2 / 3, 2 / 3, 1 / 3, 1])
    assert np.exp(-source_side.cost) == pytest.approx([2 / 3, 2 / 3, 1, 1 / 3])


@pytest.mark.parametrize("unfold", [False, True])
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.usefixtures("shard_size")
def test_tuples_spell_the_corpus_and_units_spell_their_tuples(seed, unfold):
    source, target, links = random_corpus(seed)
    order, text, _ = segment_corpus(AlignedText(source, target, links), None, unfold, False)
    sentences, units = text.sentences.slice(0, source.size), extract_units(text, None, VOCAB, UnitSettings())
    assert sentences.expanded(text.tuples.target).to_lists() == target.to_lists()
    assert list(sentences.expanded(text.tuples.source).values) == list(source.values[order])
    assert list(text.tuples.target.take(units.tuples.values).values) == list(units.words.values)
    assert list(units.features[2:, list(UNIT_WEIGHTS).index("words")]) == list(units.words.lengths[2:])
    assert np.isfinite(units.features).all()


@pytest.mark.usefixtures("shard_size")
@pytest.mark.parametrize("repeated_above", [0, 10_000])
@pytest.mark.parametrize("seed", range(4))
def test_units_and_their_probabilities_equal_brute_force(seed, repeated_above):
    text = segment_corpus(AlignedText(*random_corpus(seed, 400)), None, True, False).text
    settings = UnitSettings((1, 1, 2), repeated_above, max_source_words=4, max_translations=10_000)
    sides = [side.to_lists() for side in text.tuples]

    def spans(rows):
        return Counter(tuple(row[i:j]) for row in rows for j in range(len(row) + 1) for i in range(j))

    def spelled(run):
        return tuple(tuple(word for each in run for word in side[each]) for side in sides)

    pairs, least = Counter(), {1: 1, 2: 1 if repeated_above else 2, 3: 2}
    for run, count in spans(text.sentences.to_lists()).items():
        if count >= least.get(len(run), np.inf) and len(spelled(run)[0]) <= 4:
            pairs[spelled(run)] += count
    sources, targets = map(spans, zip(*map(spelled, text.sentences.to_lists()), strict=True))
    targets[()] = text.sentences.size
    units = extract_units(text, None, VOCAB, settings)
    found = list(map(spelled, units.tuples.to_lists()[2:]))
    assert sorted(found) == sorted(pairs)
    direct = [np.log(sources[pair[0]] / (pairs[pair] - 0.6)) for pair in found]
    inverse = [np.log(max(targets[pair[1]] / (pairs[pair] - 0.6), 1)) for pair in found]
    assert pytest.approx(np.array([direct, inverse]), rel=2e-3, abs=1e-3) == units.features[2:, :2].T


def test_repeated_pairs_may_be_given_as_weights():
    sides, uses = random_corpus(0), np.random.default_rng(0).integers(1, 4, 30)
    rows = np.append(np.arange(30), np.repeat(np.arange(30), uses - 1))
    repeated = compute_lexical_costs(Bitext.from_links(*(side.take(rows) for side in sides)))
    for weighted, plain in zip(compute_lexical_costs(Bitext.from_links(*sides), uses), repeated, strict=True):
        assert weighted.cost == pytest.approx(plain.cost[: len(weighted.cost)])


def test_a_word_seen_only_inside_a_longer_tuple_can_be_translated_alone():
    source, target, links = (Ragged.from_rows([row]) for row in ([4, 5], [7, 8], [0, 1, 1, 0]))
    units = extract_units(
        segment_corpus(AlignedText(source, target, links), None, False, False).text, None, VOCAB, UnitSettings()
    )
    assert sorted(units.words.to_lists()[2:]) == [[7], [7, 8], [8]]
    assert units.translatable[[4, 5]].all()


@pytest.mark.parametrize("seed", range(5))
def test_trie_counts_equal_brute_force(seed):
    text, phrases, _ = random_corpus(seed, 200)
    trie, nodes = Trie.of(phrases)
    counts = Counter(tuple(row[i:j]) for row in text.to_lists() for j in range(len(row) + 1) for i in range(j))
    assert NO_NODE not in nodes
    assert list(trie.occurrences(text)[nodes]) == [counts[tuple(phrase)] for phrase in phrases.to_lists()]
    assert len(set(nodes)) == len(set(map(tuple, phrases.to_lists())))
