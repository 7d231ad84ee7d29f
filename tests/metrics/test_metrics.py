import math
import random
from collections import Counter
from functools import cache

import numpy as np
import pytest
import sacrebleu
from scoring import corpus_score

from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.metrics.alignment import alignment_error_rate
from fstmt.metrics.bleu import Bleu
from fstmt.metrics.breakdown import Errors, classify_errors
from fstmt.metrics.chrf import Chrf
from fstmt.metrics.nist import Nist
from fstmt.metrics.rates import Accuracy, PositionIndependentErrorRate, WordErrorRate, error_rate
from fstmt.metrics.scorers import scorers_for
from fstmt.metrics.significance import paired_bootstrap
from fstmt.metrics.ter import Ter

VOCAB = Vocab(["a", "ab", "été", "<s>", "😀b"])
SEEDS = range(60)


def corpus(seed):
    """Hypotheses and up to three sets of references, with repeated words and blank lines."""
    generator = random.Random(seed)
    size, longest = generator.choice([1, 2, 20]), generator.choice([3, 12])
    hypotheses, *references = (
        [generator.choices(VOCAB.words, k=generator.randrange(longest)) for _ in range(size)]
        for _ in range(2 + seed % 3)
    )
    return hypotheses, references


def ours(make, hypotheses, references):
    return corpus_score(make(list(map(VOCAB.encode, references))), VOCAB.encode(hypotheses))


def lines(sentences):
    return list(map(" ".join, sentences))


def with_none(references):
    """As sacrebleu takes them: None for a missing reference, and blank lines where a sentence has none at all."""
    rows = [[" ".join(words) or None for words in choices] for choices in zip(*references, strict=True)]
    return list(zip(*(row if any(row) else [""] * len(row) for row in rows), strict=True))


def given(references):
    return [[words for words in choices if words] or [[]] for choices in zip(*references, strict=True)]


@pytest.mark.parametrize("seed", SEEDS)
def test_bleu_and_chrf_equal_sacrebleu(seed):
    hypotheses, references = corpus(seed)
    text = lines(hypotheses), with_none(references)
    assert ours(Bleu, hypotheses, references) == pytest.approx(sacrebleu.corpus_bleu(*text, tokenize="none").score)
    chrf = ours(lambda encoded: Chrf(encoded, VOCAB), hypotheses, references)
    assert chrf == pytest.approx(sacrebleu.corpus_chrf(*text).score)


def test_hypotheses_may_come_in_any_order_and_number():
    hypotheses, references = [["a", "ab"], ["été"]], [[["a", "a"], ["été", "ab"]]]
    bleu = Bleu(list(map(VOCAB.encode, references)))
    statistics = bleu.statistics(VOCAB.encode(hypotheses * 2), np.array([1, 1, 0, 0]))
    assert statistics[:, 0].tolist() == [1, 1, 1, 0]


def ngrams(words, order):
    return Counter(tuple(words[start : start + order]) for start in range(len(words) - order + 1))


@pytest.mark.parametrize("seed", SEEDS)
def test_nist_equals_its_definition(seed):
    hypotheses, references = corpus(seed)
    everything = [words for reference in references for words in reference]
    frequency = sum((ngrams(words, order) for words in everything for order in range(1, 6)), Counter())
    frequency[()] = sum(map(len, everything))
    expected = 0
    for order in range(1, 6):
        bits = 0
        for words, choices in zip(hypotheses, given(references), strict=True):
            for ngram, count in ngrams(words, order).items():
                if matches := min(count, max(ngrams(choice, order)[ngram] for choice in choices)):
                    bits += matches * math.log2(frequency[ngram[:-1]] / frequency[ngram])
        expected += bits / max(sum(ngrams(words, order).total() for words in hypotheses), 1)
    if expected:
        length = sum(map(len, hypotheses)) / sum(np.mean(list(map(len, choices))) for choices in given(references))
        expected *= 0.5 ** (math.log(min(length, 1)) / math.log(2 / 3)) ** 2
    assert ours(Nist, hypotheses, references) == pytest.approx(expected)


@cache
def edits(first, second):
    if not first or not second:
        return len(first + second)
    replace = edits(first[1:], second[1:]) + (first[0] != second[0])
    return min(replace, edits(first[1:], second) + 1, edits(first, second[1:]) + 1)


def unordered_edits(first, second):
    return max((Counter(first) - Counter(second)).total(), (Counter(second) - Counter(first)).total())


@pytest.mark.parametrize("seed", SEEDS)
def test_error_rates_equal_their_definitions(seed):
    hypotheses, references = corpus(seed)
    pairs = list(zip(hypotheses, given(references), strict=True))
    for metric, distance in ((WordErrorRate, edits), (PositionIndependentErrorRate, unordered_edits)):
        closest = [min((distance(tuple(words), tuple(one)), -len(one)) for one in choices) for words, choices in pairs]
        errors, minus_length = np.sum(closest, axis=0)
        assert ours(metric, hypotheses, references) == pytest.approx(100 * errors / max(-minus_length, 1))
    right = np.mean([words in choices for words, choices in pairs])
    assert ours(Accuracy, hypotheses, references) == pytest.approx(100 * right)


def test_alignment_error_rate():
    links = Ragged.from_rows([[0, 0, 1, 1, 2, 2], [], [0, 1]])
    sure = Ragged.from_rows([[0, 0], [0, 0], [1, 0]])
    possible = Ragged.from_rows([[0, 0, 1, 1], [0, 0], [1, 0]])
    assert alignment_error_rate(links, sure, possible) == pytest.approx(100 * (1 - (1 + 2) / (4 + 3)))
    assert alignment_error_rate(sure, sure, possible) == 0


@pytest.mark.parametrize(
    ("hypothesis", "expected"),
    [
        ("the old dog sleeps at home", {}),
        ("the dog sleeps at home", {"missing": 1}),
        ("the old dog sleeps at my home", {"extra": 1}),
        ("the dog old sleeps at home", {"misordered": 1}),
        ("the old dogs sleep at home", {"wrong_form": 2}),
        ("the old cat sleeps at home", {"wrong_word": 1}),
        ("old dog sleeps at home now", {"missing": 1, "extra": 1}),
        ("", {"missing": 6}),
    ],
)
def test_each_kind_of_error_is_told_apart(hypothesis, expected):
    errors = classify_errors(hypothesis.split(), ["the", "old", "dog", "sleeps", "at", "home"])
    assert errors == Errors(0, 0, 0, 0, 0)._replace(**expected)


def test_the_breakdown_accounts_for_every_word():
    for seed in SEEDS:
        hypotheses, references = corpus(seed)
        for words, reference in zip(hypotheses, references[0], strict=True):
            errors = classify_errors(words, reference)
            assert min(errors) >= 0 and errors.extra - errors.missing == len(words) - len(reference)


def test_the_bootstrap_agrees_with_the_normal_approximation():
    generator = np.random.default_rng(0)
    system, baseline = (np.column_stack([generator.poisson(mean, 400), np.full(400, 10)]) * 1.0 for mean in (3.2, 3))
    gaps = 10 * (system - baseline)[:, 0]
    error = gaps.std() / 20
    result = paired_bootstrap(error_rate, system, baseline, 4000)
    assert result.difference == pytest.approx(gaps.mean())
    assert result.interval == pytest.approx((gaps.mean() - 1.96 * error, gaps.mean() + 1.96 * error), abs=0.2 * error)
    assert result.p_value == pytest.approx(math.erfc(abs(gaps.mean()) / error / 2**0.5), abs=0.02)
    assert paired_bootstrap(error_rate, system, system).p_value == 1


@pytest.mark.parametrize("seed", SEEDS)
def test_ter_equals_sacrebleu(seed):
    hypotheses, references = corpus(seed)
    expected = sacrebleu.corpus_ter(lines(hypotheses), with_none(references)).score
    assert ours(Ter, hypotheses, references) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("found", "wanted", "words"), [(1, 120, 5), (3, 170, 50), (90, 4, 5), (40, 40, 3), (70, 75, 200)]
)
def test_ter_keeps_to_the_limits_of_its_search(found, wanted, words):
    generator, vocab = random.Random(found), Vocab(map(str, range(words)))
    reference = generator.choices(vocab.words, k=wanted)
    hypothesis = (reference[wanted // 2 :] + reference * found)[:found]
    hypothesis[::7] = generator.sample(hypothesis[::7], len(hypothesis[::7]))
    expected = sacrebleu.corpus_ter(lines([hypothesis]), [lines([reference])]).score
    assert corpus_score(Ter([vocab.encode([reference])]), vocab.encode([hypothesis])) == pytest.approx(expected)


@pytest.mark.parametrize("tokenize", ["none", "13a", "intl", "char", "zh"])
def test_untidy_lines_are_scored_as_sacrebleu_scores_them(tokenize):
    generator = random.Random(0)
    pieces = [*"aAΣ5.,-(中", "  ", " ", " ", " ", "\t", "\xa0", "&amp;", "<skipped>", "İ"]
    found, wanted = (tuple("".join(generator.choices(pieces, k=12)) for _ in range(600)) for _ in range(2))
    for name, theirs in [("bleu", sacrebleu.BLEU(True, tokenize=tokenize)), ("chrf", sacrebleu.CHRF(lowercase=True))]:
        ((scorer, statistics),) = scorers_for(name, [wanted], tokenize, lowercase=True)
        assert scorer.value(statistics(found).sum(axis=0)) == pytest.approx(theirs.corpus_score(found, [wanted]).score)
        assert scorer.signature == str(theirs.get_signature())


@pytest.mark.parametrize("name", ["bleu", "chrf", "ter", "nist", "wer", "per", "ser", "accuracy", "errors"])
def test_a_missing_reference_counts_nowhere(name):
    """The output is far too short, so a blank line would be its closest reference."""
    output = ("close", "open the", "a b c d e")
    references = ("close the lid of the box now", "open the door for me , please", "a b c d e")
    padding = ("", " ", "")

    def scores(*sets):
        scorers = scorers_for(name, sets, None, False)
        return [scorer.value(statistics(output).sum(axis=0)) for scorer, statistics in scorers]

    expected = pytest.approx(scores(references))
    assert scores(references, padding) == expected and scores(padding, references) == expected
