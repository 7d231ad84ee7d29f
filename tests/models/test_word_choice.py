"""The log-linear model of word choice."""

import numpy as np

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.arc_context import WordFeatures, compute_context
from fstmt.fst.graph import Graph
from fstmt.models import word_choice
from fstmt.models.word_choice import compute_choice_costs, train_choice_model

FEATURES = WordFeatures(np.arange(40, dtype=np.int32), np.arange(40, dtype=np.int32) % 7)


def make_text(seed):
    """Sentences in which a word's outcome is decided by the next word."""
    words = np.random.default_rng(seed).integers(FIRST_WORD, 24, (4000, 10))
    choices = np.pad(words[:, 1:] % 3, ((0, 0), (0, 1)))
    return Ragged.from_lengths([10] * len(words), words.ravel()), choices.ravel().astype(np.int32)


def train():
    return train_choice_model(*make_text(0), FEATURES, lambda context: context)


def measure_accuracy(model):
    text, choices = make_text(1)
    costs = compute_choice_costs(model, compute_context(Graph.from_sentences(text), 0 * np.float32(choices), FEATURES))
    np.testing.assert_allclose(np.exp(-costs).sum(axis=1), 1, atol=0.02)
    return np.mean(costs.argmin(axis=1) == choices)


def test_a_table_that_is_too_small_keeps_the_features_that_matter(monkeypatch):
    sizes = word_choice.weight_table_size
    monkeypatch.setattr(
        word_choice, "weight_table_size", lambda n, each, most: 4096 if each < 16 else sizes(n, 1, most)
    )
    model = train()
    assert measure_accuracy(model) > 0.96
    assert measure_accuracy(model._replace(checks=model.checks[:0])) < 0.9


def test_a_word_with_too_many_features_is_still_learned(monkeypatch):
    monkeypatch.setattr(word_choice, "_MAX_FEATURES_PER_WORD", 256)
    assert measure_accuracy(train()) > 0.6


def test_one_context_with_two_outcomes_gets_their_frequencies():
    text = Ragged.from_rows([[word] for word in range(FIRST_WORD, 40) for _ in range(30)])
    model = train_choice_model(text, np.int32(np.arange(text.size) % 30 < 9), FEATURES, lambda context: context)
    context = compute_context(Graph.from_sentences(text), np.zeros(text.size, np.float32), FEATURES)
    assert np.abs(np.exp(-compute_choice_costs(model, context)[:, 1]) - 0.3).mean() < 0.12
