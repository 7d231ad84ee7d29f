"""Tuning must not make a system worse, whatever the dev set."""

from random import Random

import numpy as np
import pytest
import sacrebleu
from messy_corpus import NOUNS, clean_pairs, messy_pairs

import fstmt
from fstmt.core.parallel import ONE_THREAD
from fstmt.core.vocab import Vocab
from fstmt.fst.graph import Graph
from fstmt.tune.goal import choose_metric
from fstmt.tune.settings import TuneSettings
from fstmt.tune.validation import Fold, tune_with_validation

PAIRS, DEV = clean_pairs(600, seed=0), clean_pairs(200, seed=1)


def train(pairs=PAIRS, **options):
    return fstmt.train(pairs=pairs, tokenized=True, threads=1, **options)


@pytest.fixture(scope="module")
def untuned():
    return train(settings={"tune.iterations": 0})


def fold_that_prefers(vocab, costs):
    """Sentences with a right and a wrong translation, each with its two features."""
    graphs, references = [], []
    for right, wrong in costs:
        labels, features = vocab.lookup(["right", "wrong", *"abcd"]), np.array([right, wrong, *[(0, 0)] * 4])
        arcs = np.array([0, 0, 1, 2, 3, 4]), np.array([1, 1, 2, 3, 4, 5]), labels, features
        graphs.append(Graph.from_arcs(np.array([0, 6]), *arcs)[0])
        references.append(["right", *"abcd"])
    return Fold(lambda _: [Graph.concatenate(graphs)], [vocab.encode(references)])


@pytest.mark.parametrize("folds_agree", [True, False])
def test_tuned_weights_are_kept_only_if_they_help_on_the_other_fold(folds_agree):
    """The first feature is right in half of the sentences. The second is always right, or else in one fold only."""
    vocab, start = Vocab(["right", "wrong", *"abcd"]), np.array([1.0, 0.0])
    signs = 1, 1 if folds_agree else -1
    folds = [fold_that_prefers(vocab, [((0, 0), (first, sign)) for first in (1, -0.2) * 20]) for sign in signs]
    weights, scores, check = tune_with_validation(folds, vocab, start, TuneSettings(), False, ONE_THREAD)
    assert max(scores) == pytest.approx(100) and scores[0] < 90
    assert check.passed == folds_agree
    assert weights[1] > 0 if folds_agree else weights is start


def test_a_small_dev_set_is_tuned_on(untuned):
    assert train(dev_pairs=DEV[:60]).weights != untuned.weights


def test_a_dev_set_whose_lines_are_out_of_step_is_not_tuned_on(untuned, caplog):
    source, target = map(list, zip(*DEV, strict=True))
    system = train(dev_source=source[1:], dev_target=target[:-1])
    assert "are its lines in step" in caplog.text
    assert system.translate(source) == untuned.translate(source)


@pytest.mark.parametrize("dev", [PAIRS[:200], [(word, word.upper()) for word in NOUNS]], ids=["copies", "words"])
def test_a_dev_set_of_copies_or_scraps_is_not_tuned_on(untuned, caplog, dev):
    assert train(dev_pairs=dev).weights == untuned.weights
    assert "it is not tuned on" in caplog.text


def test_the_copies_in_a_dev_set_are_left_out(untuned, caplog):
    assert train(dev_pairs=PAIRS[:400] + DEV).weights != untuned.weights
    assert "only the others are tuned on" in caplog.text


def test_chrf_has_a_share_where_bleu_is_sparse_or_the_text_is_raw():
    assert set(choose_metric(5, False)) == set(choose_metric(40, True)) == {"bleu", "chrf"}
    assert set(choose_metric(40, False)) == {"bleu"}


@pytest.mark.parametrize("seed", [0, 1])
def test_default_training_on_a_messy_corpus_is_no_worse_than_untuned(seed):
    pairs = messy_pairs(2400, seed)
    Random(seed).shuffle(pairs)
    tuned, untuned = train(pairs), train(pairs, settings={"tune.iterations": 0})
    source, references = zip(*clean_pairs(1000, seed=9), strict=True)
    outputs = tuned.translate(source), untuned.translate(source)
    after, before = (sacrebleu.corpus_bleu(output, [references]).score for output in outputs)
    assert after >= before and tuned.weights != untuned.weights
    assert [line.count("NICHT") for line in outputs[0]] == [line.count("not") for line in source]
