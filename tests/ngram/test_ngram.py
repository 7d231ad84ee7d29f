"""The estimator, the pruner and the compiled machine, against textbook versions on dictionaries."""

import math
import random
from collections import Counter, defaultdict
from functools import cache

import numpy as np
import pytest

from fstmt.core.errors import FstmtError
from fstmt.core.lines import read_lines, split_tokens
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, FIRST_WORD, START, UNKNOWN, Vocab
from fstmt.ngram.compile import compile_model, decompile_model
from fstmt.ngram.count import CountSettings, count_ngrams
from fstmt.ngram.estimate import NgramSettings, estimate
from fstmt.ngram.score import perplexity, score_sentences, score_words

VOCAB_SIZE = 40
PREDICTED = range(END, VOCAB_SIZE)


def corpus(seed, size, words=30):
    generator = random.Random(seed)
    ids, weights = range(UNKNOWN, UNKNOWN + words), [rank**-1.5 for rank in range(1, words + 1)]
    return [generator.choices(ids, weights, k=generator.randrange(9)) for _ in range(size)]


def train(sentences, settings):
    return estimate(Ragged.from_rows(sentences), VOCAB_SIZE, settings)


def plain_counts(sentences, order):
    marked = [(START, *sentence, END) for sentence in sentences]
    return Counter(text[i : i + n] for text in marked for n in range(1, order + 1) for i in range(len(text) - n + 1))


def plain_discounts(counts):
    n = Counter(counts)
    if n[1] and n[2] and n[3]:
        y = n[1] / (n[1] + 2 * n[2])
        discounts = [1 - 2 * y * n[2] / n[1], 2 - 3 * y * n[3] / n[2], 3 - 4 * y * n[4] / n[3]]
        if min(discounts) > 0:
            return discounts
    return [0.5, 1, 1.5]


def plain_model(sentences, settings):
    """The recursive definition of p(word | context)."""
    raw = plain_counts(sentences, settings.order)
    raw.pop((START,), None)
    counts = dict(raw)
    if settings.smoothing == "kneser-ney":
        counts.update(Counter(ngram[1:] for ngram in raw if len(ngram) > 1))
    discounts = [plain_discounts(c for g, c in counts.items() if len(g) == n + 1) for n in range(settings.order)]
    following = defaultdict(dict)
    for ngram, count in counts.items():
        following[ngram[:-1]][ngram[-1]] = count

    @cache
    def probability(context, word):
        lower = probability(context[1:], word) if context else 1 / len(PREDICTED)
        seen = following[context]
        if settings.smoothing == "kneser-ney":
            own, total = {w: c - discounts[len(context)][min(c, 3) - 1] for w, c in seen.items()}, sum(seen.values())
        else:
            own, total = seen, sum(seen.values()) + len(seen)
        own = {w: mass / total for w, mass in own.items() if raw[*context, w] > settings.cutoff(len(context) + 1)}
        return own.get(word, 0) + (1 - sum(own.values())) * lower

    return probability


def entries(model):
    """Each n-gram's cost and back-off cost."""
    return {
        tuple(words): (cost, backoff)
        for order, level in enumerate(model.levels, 1)
        for words, cost, backoff in zip(
            model.words(order, np.arange(level.ngrams.size)).tolist(),
            level.cost.tolist(),
            level.backoff.tolist(),
            strict=True,
        )
    }


def distribution(fst, context):
    rows = Ragged.from_rows([[*context, word] for word in PREDICTED])
    return np.exp(-score_words(fst, rows, fst.start, add_end=False)[rows.offsets[1:] - 1].astype(float))


@pytest.mark.parametrize(("size", "words"), [(0, 1), (1, 1), (50, 2), (200, 30)])
@pytest.mark.usefixtures("shard_size")
def test_counts_are_those_of_a_counter(size, words):
    sentences, spelled = corpus(size, size, words), [()]
    found = {}
    for ngrams in count_ngrams(Ragged.from_rows(sentences), VOCAB_SIZE, CountSettings(np.zeros(13, int), True)).orders:
        spelled = [(*spelled[context], word) for context, word in ngrams[["context", "word"]].tolist()]
        assert spelled == sorted(set(spelled))
        found |= {ngram: times for ngram, times in zip(spelled, ngrams["count"], strict=True) if times}
    assert found == plain_counts(sentences, 12)


@pytest.mark.usefixtures("shard_size")
@pytest.mark.parametrize("smoothing", ["kneser-ney", "witten-bell"])
@pytest.mark.parametrize("cutoffs", [(), (0, 0, 1), (1, 2)])
@pytest.mark.parametrize(
    ("order", "size", "words"), [(1, 50, 30), (2, 0, 30), (3, 4, 30), (3, 300, 2), (4, 300, 30), (11, 40, 30)]
)
def test_machine_gives_the_textbook_probabilities(smoothing, cutoffs, order, size, words):
    sentences, settings = corpus(order, size, words), NgramSettings(order, smoothing, cutoffs)
    fst, probability = compile_model(train(sentences, settings)), plain_model(sentences, settings)
    test = sentences[:20] + corpus(99, 20, VOCAB_SIZE - UNKNOWN)
    for start, before, after in [(fst.start, (START,), (END,)), (0, (), ())]:
        texts = [(*before, *sentence, *after) for sentence in test]
        expected = [
            [-math.log(probability(text[max(0, i - order + 1) : i], text[i])) for i in range(len(before), len(text))]
            for text in texts
        ]
        arguments = fst, Ragged.from_rows(test), start, bool(after)
        assert score_words(*arguments) == pytest.approx(np.concatenate(expected), abs=1e-5)
        assert score_sentences(*arguments) == pytest.approx(list(map(sum, expected)), abs=1e-4)


PRUNED = [
    NgramSettings(4),
    NgramSettings(4, cutoffs=(1, 1, 2)),
    NgramSettings(4, entropy_threshold=1e-4),
    NgramSettings(5, "witten-bell", (0, 0, 1), 1e-3),
    NgramSettings(3, entropy_threshold=10.0),
]


@pytest.mark.parametrize("settings", PRUNED)
def test_every_context_sums_to_one(settings):
    sentences = corpus(1, 300)
    fst = compile_model(train(sentences, settings))
    for sentence in sentences[:40] + corpus(2, 20):
        for length in range(len(sentence) + 1):
            assert distribution(fst, sentence[:length]).sum() == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize("settings", PRUNED)
def test_only_contexts_with_arcs_get_states_and_the_model_comes_back(settings):
    model = train(corpus(3, 300), settings)
    fst = compile_model(model)
    assert len(fst.states()) == len({ngram[:-1] for ngram in entries(model)})
    assert entries(decompile_model(fst)) == entries(model)
    assert compile_model(decompile_model(fst)).rows.tobytes() == fst.rows.tobytes()


def test_cutoffs_drop_exactly_the_rare_ngrams():
    sentences = corpus(4, 300)
    kept = {ngram for ngram in entries(train(sentences, NgramSettings(4, cutoffs=(0, 1, 2)))) if len(ngram) > 1}
    counts = plain_counts(sentences, 4)
    assert kept == {ngram for ngram, count in counts.items() if len(ngram) > 1 and count > min(len(ngram) - 1, 2)}


def test_entropy_pruning_drops_the_ngrams_that_matter_least():
    sentences, threshold = corpus(5, 300), 2e-4
    probability, counts = plain_model(sentences, NgramSettings(3)), plain_counts(sentences, 3)
    tokens = sum(len(sentence) + 1 for sentence in sentences)
    needed = set()
    for ngram in (ngram for ngram in counts if len(ngram) > 1):
        context = ngram[:-1]
        unlisted = [word for word in PREDICTED if word == ngram[-1] or (*context, word) not in counts]
        old, lower = (np.array([probability(given, word) for word in unlisted]) for given in (context, context[1:]))
        new = lower * old.sum() / lower.sum()
        if math.expm1(counts[context] / tokens * (old * np.log(old / new)).sum()) >= threshold:
            needed |= {part for part in (ngram, ngram[1:], context) if len(part) > 1}
    kept = {ngram for ngram in entries(train(sentences, NgramSettings(3, entropy_threshold=threshold))) if ngram[1:]}
    assert kept == needed
    assert 20 < len(kept) < len(counts) / 2


def test_perplexity_with_and_without_unknown_words():
    sentences = corpus(6, 100)
    probability = plain_model(sentences, NgramSettings(2))
    fst = compile_model(train(sentences, NgramSettings(2)))
    result = perplexity(fst, Ragged.from_rows([[FIRST_WORD, UNKNOWN], []]))
    known = probability((START,), FIRST_WORD) * probability((UNKNOWN,), END) * probability((START,), END)
    assert result == pytest.approx(((known * probability((FIRST_WORD,), UNKNOWN)) ** (-1 / 4), known ** (-1 / 3), 1, 4))


@pytest.mark.parametrize("wrong", [{"order": 0}, {"order": 33}, {"cutoffs": (1, 0)}, {"entropy_threshold": math.nan}])
def test_senseless_settings_are_refused(wrong):
    with pytest.raises(FstmtError):
        NgramSettings(**wrong)


@pytest.mark.parametrize("word", [-1, START, END, VOCAB_SIZE])
def test_ids_outside_the_vocabulary_never_reach_the_kernel(word):
    with pytest.raises(ValueError, match="word id"):
        train([[FIRST_WORD, word]], NgramSettings())


def test_perplexity_on_real_text_is_kenlms(shared):
    text, test = ([*map(split_tokens, read_lines(shared / f"multi30k/{part}.fr"))] for part in ("train", "test"))
    vocab = Vocab.by_frequency(text)
    fst = compile_model(estimate(vocab.encode(text), len(vocab), NgramSettings(5)))
    assert perplexity(fst, vocab.encode(test)).without_unknown == pytest.approx(20.21, abs=0.005)
