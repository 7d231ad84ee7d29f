"""METEOR against NLTK's, and ROUGE against its definitions. The sentences here are model-written."""

import json
import random
from collections import Counter
from itertools import combinations
from types import SimpleNamespace

import pytest
import snowballstemmer
from nltk.translate.meteor_score import meteor_score

from fstmt.metrics.overlap import Meteor
from fstmt.metrics.scorers import scorers_for

WORDS = [
    "the",
    "The",
    "dog",
    "dogs",
    "hound",
    "runs",
    "running",
    "races",
    "raced",
    "big",
    "large",
    "great",
    "fine",
    ".",
]
GROUPS = [["dog", "Hounds"], ["run", "race"], ["big", "large", "great"], ["great", "fine"]]


def random_texts(most_words):
    rng = random.Random(0)
    return [tuple(" ".join(rng.choices(WORDS, k=rng.randint(0, most_words))) for _ in range(200)) for _ in range(3)]


def score_lines(name, output, references, matchers=None):
    ((metric, statistics),) = scorers_for(name, references, "none", False, matchers)
    rows = statistics(output)
    assert metric.value(rows.sum(0)) == pytest.approx(100 * rows[:, 0].mean())
    return rows[:, 0]


@pytest.mark.parametrize(("language", "groups"), [("none", []), ("english", []), ("english", GROUPS), ("none", GROUPS)])
def test_meteor_agrees_with_nltk(language, groups):
    stem = str if language == "none" else snowballstemmer.stemmer(language).stemWord

    def list_synsets(wanted):  # NLTK asks for the synonyms of stems
        found = [stems for group in groups if wanted in (stems := [stem(word.lower()) for word in group])]
        lemmas = [SimpleNamespace(name=name.__str__) for stems in found for name in stems]
        return [SimpleNamespace(lemmas=lambda: lemmas)]

    matchers = {"stemmer": SimpleNamespace(stem=stem), "wordnet": SimpleNamespace(synsets=list_synsets)}
    output, *references = random_texts(14)
    expected = [
        meteor_score([each.split() for each in wanted], line.split(), **matchers)
        for line, *wanted in zip(output, *references, strict=True)
    ]
    assert score_lines("meteor", output, references, Meteor(language, groups)) == pytest.approx(expected)


def rouge_l(found, wanted):
    subsequences = [{part for n in range(len(each) + 1) for part in combinations(each, n)} for each in (found, wanted)]
    return max(map(len, set.intersection(*subsequences))), len(found), len(wanted)


def rouge_s(found, wanted):
    one, other = (
        Counter((each[i], each[j]) for i, j in combinations(range(len(each)), 2) if j - i - 1 <= 4)
        for each in (found, wanted)
    )
    return sum(min(count, other[pair]) for pair, count in one.items()), one.total(), other.total()


@pytest.mark.parametrize(("name", "count"), [("rouge-l", rouge_l), ("rouge-s", rouge_s)])
def test_rouge_follows_its_definition(name, count):
    def f1(common, found, wanted):
        return common and 2 / (found / common + wanted / common)

    output, *references = random_texts(9)
    expected = [
        max(f1(*count(line.split(), each.split())) for each in wanted)
        for line, *wanted in zip(output, *references, strict=True)
    ]
    assert score_lines(name, output, references) == pytest.approx(expected)


def test_the_command_reads_synonyms_as_people_save_them(cli, tmp_path):
    output, reference, synonyms = (tmp_path / name for name in ("output", "reference", "synonyms"))
    output.write_text("Les échelles rouges\n", "utf-8")
    reference.write_text("le marchepied écarlate\n", "utf-8")
    synonyms.write_bytes('\ufeff"e\u0301chelle";"Marchepied";\r\n\r\nrouge écarlate\r\nles, le\r\n'.encode())
    arguments = "score", output, reference, "-m", "meteor", "--synonyms", synonyms, "--json", "--stem"
    found = json.loads(cli(*arguments, "French").stdout)["meteor"]
    assert found["score"] == pytest.approx(100 * (1 - 0.5 / 27))
    assert found["signature"] == "nrefs:1|case:lc|tok:13a|stem:french|synonyms:3"
    assert "choose from none, arabic" in cli(*arguments, "fr", fails=True).stderr
    synonyms.write_text("a, b\nalone\n")
    assert "two or more synonyms" in cli(*arguments, "french", fails=True).stderr
