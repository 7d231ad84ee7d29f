"""The aligner's parts, against brute force and cases worked by hand."""

from collections import Counter
from itertools import pairwise, product

import numpy as np
import pytest

from fstmt.align.grids import Shard, cells_to_links, directed_views
from fstmt.align.hmm import MAX_NEAR_JUMP, NEAR_JUMPS, hmm_posteriors, initial_jump_weights
from fstmt.align.ibm1_ibm2 import ibm_posteriors
from fstmt.align.lexical_model import LEVELS, LexicalModel, WordProperties
from fstmt.align.spelling import bigram_signatures, stem_ids
from fstmt.align.symmetrise import combine_links, symmetrise
from fstmt.core.parallel import ONE_THREAD
from fstmt.core.ragged import Ragged
from fstmt.core.tally import PairCounts, Tally
from fstmt.core.vocab import Vocab

SHAPES = [(1, 1), (1, 4), (4, 4), (3, 2), (6, 3), (7, 2), (10, 3), (18, 2)]


def shard_of(shapes):
    return Shard.of(*(Ragged.from_rows([[0] * length for length in side]) for side in zip(*shapes, strict=True)))


def grids(shard, cells):
    heights = shard.source.lengths + 1
    return [part.reshape(height, -1) for part, height in zip(np.split(cells, shard.starts[1:-1]), heights, strict=True)]


def enumerate_hmm(scores, jumps):
    """Posteriors and jump counts, by listing every alignment of the columns to the rows."""
    end, words = len(scores), np.arange(1, scores.shape[1])
    posteriors, counts, total = np.zeros(scores.shape), np.zeros(NEAR_JUMPS + 1), 0
    for places in product(range(end), repeat=len(words)):
        weight, shares = scores[places, words].astype(float).prod(), np.zeros(NEAR_JUMPS + 1)
        for before, after in pairwise([0, *filter(None, places), end]):
            ways = np.zeros(NEAR_JUMPS + 1)
            ways[NEAR_JUMPS] = jumps[NEAR_JUMPS] / end
            if abs(after - before) <= MAX_NEAR_JUMP:
                ways[after - before + MAX_NEAR_JUMP] = jumps[after - before + MAX_NEAR_JUMP]
            weight *= ways.sum()
            shares += ways / ways.sum()
        posteriors[places, words] += weight
        counts += weight * shares
        total += weight
    return posteriors / total, counts / total


@pytest.mark.parametrize("reverse", [False, True])
def test_forward_backward_equals_enumeration(reverse):
    random, order = np.random.default_rng(1), -1 if reverse else 1
    shard = shard_of([shape[::order] for shape in SHAPES])
    scores = np.exp(random.normal(0, 2, shard.cells)).astype(np.float32)
    jumps = random.random(NEAR_JUMPS + 1, np.float32)
    posteriors, counts = hmm_posteriors(directed_views(shard)[reverse], scores, jumps)
    expected = [enumerate_hmm(grid.T if reverse else grid, jumps) for grid in grids(shard, scores)]
    for ours, (theirs, _) in zip(grids(shard, posteriors), expected, strict=True):
        np.testing.assert_allclose(ours.T if reverse else ours, theirs, atol=1e-5)
    np.testing.assert_allclose(counts, sum(counts for _, counts in expected), atol=1e-4)


def test_forward_backward_survives_long_pairs_and_extreme_scores():
    shard = shard_of([(1000, 1000), (1, 1000), (1000, 1)])
    scores = (10 ** np.random.default_rng(2).uniform(-15, 7, shard.cells)).astype(np.float32)
    posteriors, counts = hmm_posteriors(directed_views(shard)[0], scores, initial_jump_weights())
    links = 0
    for grid in grids(shard, posteriors):
        np.testing.assert_allclose(grid[:, 1:].sum(axis=0), 1, atol=1e-3)
        links += grid[1:].sum()
    assert counts.sum() == pytest.approx(links + 3, rel=1e-3)  # a jump to each link, and one to each end


@pytest.mark.parametrize("tension", [0.0, 4.0])
def test_ibm_posteriors_follow_the_formula(tension):
    shard = shard_of(SHAPES)
    scores = np.random.default_rng(3).random(shard.cells, np.float32)
    posteriors = ibm_posteriors(directed_views(shard)[0], scores, tension)
    for ours, grid, shape in zip(grids(shard, posteriors), grids(shard, scores), SHAPES, strict=True):
        rows, columns = ((np.arange(length) + 0.5) / length for length in shape)
        prior = np.exp(-tension * abs(rows[:, None] - columns))
        joint = np.vstack([np.ones(shape[1]), prior / prior.sum(axis=0)]) * grid[:, 1:]
        np.testing.assert_allclose(ours[:, 1:], joint / joint.sum(axis=0), rtol=1e-4)


def test_lexical_scores_back_off_to_stems_and_leave_own_links_out():
    source_vocab, target_vocab = Vocab(["housed", "Houses", "cat"]), Vocab(["z", "q"])
    source = source_vocab.encode([["housed"], ["Houses"], ["cat"], ["cat"]])
    target = target_vocab.encode([["z"], ["z"], ["q"], ["q"]])
    lexicon = LexicalModel(WordProperties.of(source, source_vocab), WordProperties.of(target, target_vocab), [])
    links = PairCounts(source.values.astype(np.int64) << 32 | target.values, np.ones(4, np.float32))
    lexicon = lexicon.reestimate(links, [lexicon.source.frequencies, lexicon.target.frequencies], ONE_THREAD)
    scores = lexicon.score_cells(Shard.of(source.slice(0, 1), target.slice(0, 1)), np.ones(4, np.float32))
    # "hou" and "house" each have one other link, to "z", which is half of its text; "housed" has none.
    expected = 1
    for (_, prior), others in zip(LEVELS, (1, 1, 0), strict=True):
        expected = (2 * others + prior * expected) / (others + prior)
    assert scores.forward[3] == pytest.approx(expected)


def test_signatures_ignore_case_and_accents():
    plain, fancy, other = bigram_signatures(["ecole", "ÉCOLE", "school"])
    assert plain == fancy != other


def test_stems_ignore_case_and_how_accents_are_encoded():
    assert stem_ids(["été", "E\u0301TE\u0301S", "étage"], 3).tolist() == [0, 0, 1]


def test_pair_table_keeps_its_totals_as_it_grows():
    random, table, expected = np.random.default_rng(4), Tally(), Counter()
    for size in (0, 1, 5, 300, 2, 4000):
        keys = random.integers(0, 2000, size)
        table.add(PairCounts(keys, np.ones(size, np.float32)))
        expected.update(keys.tolist())
    assert dict(zip(*table.totals(), strict=True)) == expected
    assert table.counts_of(np.arange(3000)).tolist() == [expected[key] for key in range(3000)]


# b is in both directions, f in the forward one only, r in the reverse one only.
PICTURE = np.array([list(row) for row in ("bf.....", "..r....", "..fr...", ".......", "r......", ".....f.", "......r")])
BOTH, FORWARD, REVERSE = {(0, 0)}, {(0, 1), (2, 2), (5, 5)}, {(1, 2), (2, 3), (4, 0), (6, 6)}
GROWN = BOTH | {(0, 1), (1, 2), (2, 2), (2, 3)}


def link_set(shard, cells):
    return set(map(tuple, cells_to_links(shard, cells).values.reshape(-1, 2).tolist()))


@pytest.mark.parametrize(
    ("method", "expected"),
    [
        ("forward", BOTH | FORWARD),
        ("reverse", BOTH | REVERSE),
        ("intersection", BOTH),
        ("union", BOTH | FORWARD | REVERSE),
        ("grow-diag", GROWN),
        ("grow-diag-final-and", GROWN | {(5, 5), (6, 6)}),
        ("grow-diag-final", GROWN | {(5, 5), (6, 6), (4, 0)}),
        ("posterior", BOTH),
    ],
)
def test_symmetrisations_match_a_case_worked_by_hand(method, expected):
    shard = shard_of([PICTURE.shape])
    forward, reverse = (np.pad(np.isin(PICTURE, ["b", mark]) * np.float32(0.9), (1, 0)) for mark in "fr")
    forward[0, 1:], reverse[1:, 0] = 1 - forward.sum(axis=0)[1:], 1 - reverse.sum(axis=1)[1:]
    assert link_set(shard, symmetrise(shard, forward.ravel(), reverse.ravel(), method, 0.25)) == expected


def test_growing_goes_backwards_and_skips_links_between_taken_words():
    picture = np.array([list(row) for row in ("f...", ".f..", "..bf", "...b")])
    shard = shard_of([picture.shape])
    forward, reverse = (np.pad(np.isin(picture, ["b", mark]), (1, 0)).ravel() for mark in "fr")
    assert link_set(shard, combine_links(shard, forward, reverse, "grow-diag")) == {(0, 0), (1, 1), (2, 2), (3, 3)}
