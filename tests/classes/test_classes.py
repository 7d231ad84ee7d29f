import math
import random
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest

from fstmt.classes.exchange import cluster
from fstmt.classes.merge import ClassMerger
from fstmt.classes.neighbours import AFTER, BEFORE, find_neighbours
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, FIRST_WORD, UNKNOWN


def log_likelihood(sentences, class_of):
    """Of the text under the class bigram model estimated from it."""
    bigrams = [pair for sentence in sentences for pair in pairwise([END, *sentence, END])]
    pairs = Counter((class_of[left], class_of[right]) for left, right in bigrams)
    words, sizes = Counter(right for _, right in bigrams), Counter(class_of[right] for _, right in bigrams)
    return sum(
        math.log(pairs[class_of[left], class_of[right]] / sizes[class_of[left]] * words[right] / sizes[class_of[right]])
        for left, right in bigrams
    )


@pytest.mark.parametrize("seed", range(8))
def test_no_single_move_makes_the_text_likelier(seed):
    generator, vocab_size, classes = random.Random(seed), 20, 2 + seed
    sentences = [generator.choices(range(UNKNOWN, vocab_size), k=generator.randrange(8)) for _ in range(60)]
    class_of = cluster(Ragged.from_rows(sentences), vocab_size, classes).tolist()
    assert set(class_of[FIRST_WORD:]) == set(range(FIRST_WORD, FIRST_WORD + classes))
    reached = log_likelihood(sentences, class_of)
    for word in range(FIRST_WORD, vocab_size):
        for other in range(FIRST_WORD, FIRST_WORD + classes):
            assert log_likelihood(sentences, [*class_of[:word], other, *class_of[word + 1 :]]) <= reached + 1e-5


@pytest.mark.parametrize("seed", range(10))
def test_planted_classes_are_found(seed):
    generator = random.Random(seed)
    words = generator.sample(range(FIRST_WORD, FIRST_WORD + 60), 60)
    groups = [words[start::6] for start in range(6)]
    patterns = [(0, 1, 2), (0, 3, 1, 2, 4, 0, 1), (5, 2, 4, 5), (0, 3, 3, 1, 2)]
    sentences = [[generator.choice(groups[part]) for part in pattern] for pattern in patterns * 100]
    class_of = cluster(Ragged.from_rows(sentences), FIRST_WORD + 60, 6)
    assert sorted(class_of[group].tolist() for group in groups) == [[FIRST_WORD + k] * 10 for k in range(6)]


def test_gains_of_merging_are_the_changes_in_likelihood():
    generator, ids = random.Random(0), list(range(12))
    sentences = [generator.choices(ids[UNKNOWN:], k=generator.randrange(8)) for _ in range(40)]
    pairs = np.zeros((12, 12), np.int32)
    for left, right in (pair for sentence in sentences for pair in pairwise([END, *sentence, END])):
        pairs[left, right] += 1
    merged = [log_likelihood(sentences, [*ids[:9], other, *ids[10:]]) for other in range(9)]
    assert ClassMerger(pairs).gains(9, 9) == pytest.approx(np.array(merged) - log_likelihood(sentences, ids))


def test_neighbours_are_the_bigrams_from_both_sides():
    generator, boundary = random.Random(0), 40
    sentences = [generator.choices(range(boundary), k=generator.randrange(4)) for _ in range(10_000)]
    expected = Counter()
    for left, right in (pair for sentence in sentences for pair in pairwise([boundary, *sentence, boundary])):
        expected.update([(right, 2 * left + BEFORE), (left, 2 * right + AFTER)])
    found = find_neighbours(Ragged.from_rows(sentences), np.arange(boundary, dtype=np.int32), boundary)
    words = Ragged(found.offsets, found.context).owners()
    assert sorted(zip(zip(words, found.context, strict=True), found.frequency, strict=True)) == sorted(expected.items())


def test_reserved_ids_stay_and_unseen_words_are_unknown():
    class_of = cluster(Ragged.from_rows([[6, UNKNOWN, 4, 6], []]), 8, 100)
    assert class_of.tolist() == [0, 1, 2, 3, FIRST_WORD + 1, UNKNOWN, FIRST_WORD, UNKNOWN]


@pytest.mark.parametrize("sentences", [[], [[]], [[UNKNOWN]]])
def test_text_without_words(sentences):
    assert cluster(Ragged.from_rows(sentences), 6, 10).tolist() == [0, 1, 2, 3, UNKNOWN, UNKNOWN]


def test_one_class():
    assert cluster(Ragged.from_rows([[4, 5, 6]]), 7, 1).tolist() == [0, 1, 2, 3, *[FIRST_WORD] * 3]


def test_counts_in_the_millions():
    sentences = Ragged.from_rows([[4, 6, 5, 7], [5, 6, 4, 7], [4, 7, 5, 6], [5, 7, 4, 6]])
    class_of = cluster(Ragged.concatenate([Ragged.concatenate([sentences] * 500)] * 300), 8, 2)
    assert class_of[4] == class_of[5] != class_of[6] == class_of[7]
