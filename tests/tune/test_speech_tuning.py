"""Tuning on speech scores each recording apart, and keeps near the weights that text has set."""

from random import Random

import numpy as np
import pytest
import sacrebleu

from fstmt.core.parallel import ONE_THREAD
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.metrics.metric import sentence_statistics
from fstmt.tune.goal import Goal, measure_profiles
from fstmt.tune.settings import TuneSettings
from fstmt.tune.tuner import tune


def test_recordings_that_are_too_long_do_not_cancel_those_that_are_too_short():
    rng, vocab = Random(0), Vocab(list("abcdefgh"))
    references = [rng.choices("abcdefgh", k=10) for _ in range(250)]
    translations = [words[:8] for words in references[:125]] + [[*words, "a", "b"] for words in references[125:]]

    def bleu(part):
        texts = [list(map(" ".join, side[part])) for side in (translations, references)]
        return sacrebleu.corpus_bleu(texts[0], texts[1:], tokenize="none").score

    setup = {"bleu": 1}, [vocab.encode(references)], vocab
    statistics = sentence_statistics(Goal(*setup), vocab.encode(translations))
    score = Goal(*setup, measure_profiles(statistics)).score(statistics.sum(axis=0))
    assert score == pytest.approx((bleu(slice(125)) + bleu(slice(125, None))) / 2)
    assert score < bleu(slice(None)) - 5


def test_trusted_weights_move_less_and_the_others_still_move():
    """Three features tell equally well which of two translations is right, and the last starts with no weight."""
    rng, vocab, graphs = np.random.default_rng(0), Vocab(["right", "wrong", *"abcd"]), []
    for _ in range(400):
        features = np.zeros((6, 3))
        features[1] = rng.normal(0.5, 1, 3)
        arcs = np.array([0, 0, 1, 2, 3, 4]), np.array([1, 1, 2, 3, 4, 5]), vocab.lookup(vocab.words), features
        graphs.append(Graph.from_arcs(np.array([0, 6]), *arcs)[0])
    lattices, references, start = [Graph.concatenate(graphs)], [vocab.encode([["right", *"abcd"]] * 400)], [1, 0.1, 0]

    def tuned(trusted):
        weights = tune(lambda _: lattices, references, vocab, start, TuneSettings(), ONE_THREAD, None, trusted).weights
        return weights / weights[0]

    free, held, partly_held = tuned(None), tuned(np.ones(3, bool)), tuned(np.array([True, True, False]))
    assert max(held[1], partly_held[1]) < free[1]
    assert partly_held[2] > held[2]
