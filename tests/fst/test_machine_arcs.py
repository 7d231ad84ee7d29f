"""The compact form of n-gram models."""

import numpy as np
import pytest

from fstmt.core.invariants import InvariantError, check_record
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs
from fstmt.ngram.compile import compile_model
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.score import score_words

WORDS = 30


def random_text(random, sentences):
    lengths = random.integers(0, 12, sentences)
    return Ragged.from_lengths(lengths, FIRST_WORD + random.zipf(1.5, lengths.sum()) % (WORDS - FIRST_WORD))


@pytest.mark.parametrize("order", [1, 2, 6])
@pytest.mark.parametrize(
    "settings", [{}, {"smoothing": "witten-bell"}, {"cutoffs": (0, 0, 1)}, {"entropy_threshold": 1e-4}]
)
def test_a_compact_model_scores_as_the_whole_one_does(order, settings):
    random = np.random.default_rng(order)
    whole = compile_model(estimate(random_text(random, 300), WORDS, NgramSettings(order, **settings)))
    rebuilt, text = Fst.expand(whole.shrink()), random_text(random, 200)
    costs = [score_words(fst, text, fst.start, add_end=True) for fst in (rebuilt, whole)]
    np.testing.assert_allclose(*costs, atol=1 / 16 + order / 32)


@pytest.mark.parametrize("seed", range(40))
def test_any_other_machine_is_kept_whole(seed):
    random = np.random.default_rng(seed)
    source, label = np.nonzero(random.random((5, 3)) < 0.8)
    failures = [NO_STATE, *(random.integers(-(seed % 2), state) for state in range(1, 5))]
    columns = source, label, random.integers(0, 5, len(source))
    costs = np.ones(len(source), np.float32), np.array(failures, np.int32), np.ones(5, np.float32)
    fst = Fst.from_arcs(MachineArcs(*(each.astype(np.int32) for each in columns), *costs, 0))
    assert fst.shrink() is fst


def test_an_edited_compact_model_is_refused_or_sound():
    random, refusals = np.random.default_rng(0), 0
    compact = compile_model(estimate(random_text(random, 30), WORDS, NgramSettings(4))).shrink()
    for _ in range(500):
        name = random.choice(["fan_out", "unigram_label", "rank_gap", "leads_to_new_state", "own_code"])
        array = getattr(compact, name).copy()
        places = random.integers(len(array), size=2)
        array[places] = array[places[::-1]] if random.random() < 0.5 else random.choice([-1, 0, 1, 255, 2**31 - 1], 2)
        try:
            check_record(Fst.expand(compact._replace(**{name: array})))
        except InvariantError:
            refusals += 1
    assert 50 < refusals < 450
