"""Acceptors of characters, against Python's own `re`."""

import re
from itertools import product

import numpy as np
import pytest

from fstmt import FstmtError
from fstmt.cascade.constrained.phrases import build_phrase_acceptor, find_phrase
from fstmt.grammar.patterns import Complement, RegularExpression, WordListAcceptor

TEXTS = ["".join(letters) for length in range(1, 6) for letters in product("aB ", repeat=length)]
ATOMS = ["a", "b", " ", ".", "[^a]", r"\w", r"\b", r"\B", "^", "$", "(?i:b)", "[A-Z]"]


def random_pattern(random, depth=3):
    if not depth or random.random() < 0.2:
        return str(random.choice(ATOMS))
    left, right = random_pattern(random, depth - 1), random_pattern(random, depth - 1)
    repeat = random.choice(["*", "+", "?", "{2}", "{0,2}", "{1,}", "*?"])
    return [left + right, left + right, f"({left}|{right})", f"({left}){repeat}"][random.integers(4)]


def test_random_expressions_accept_what_re_matches():
    random = np.random.default_rng(0)
    for pattern in (random_pattern(random) for _ in range(150)):
        acceptor, matches = RegularExpression(pattern), re.compile(pattern).fullmatch
        assert list(filter(acceptor.accepts, TEXTS)) == list(filter(matches, TEXTS)), pattern
        assert all(Complement(acceptor).accepts(text) != acceptor.accepts(text) for text in TEXTS[:40])


def test_an_expression_that_makes_re_backtrack_for_ever_is_read_in_one_pass():
    assert not RegularExpression(r"(\w+ ?)*").accepts("a" * 200 + "!")
    with pytest.raises(FstmtError, match="over 2,000"):
        RegularExpression("(a{100}){100}")


def test_a_word_list_allows_marks_between_its_words():
    spaced, unspaced = WordListAcceptor({"l'", "eau", "a"}, False), WordListAcceptor({"文件", "打开"}, True)
    assert [spaced.accepts(text) for text in ("L'eau, a 3!", "aeau", "ea", "l eau")] == [True, False, False, False]
    assert [unspaced.accepts(text) for text in ("打开文件。", "打文件")] == [True, False]


@pytest.mark.parametrize(
    ("phrase", "text", "found"),
    [
        ("chien", "Chien-loup", True),
        ("chien", "chiens", False),
        ("l'eau", "de l’eau", True),
        ("par ce", "parce", False),
        ("3,5%", "3,5\xa0%", True),
        ("文件", "打开文件夹", True),
        ("a.b", "axb", False),
        ("CPU", "打开CPU文件", True),
        ("कम", "कमी", False),
        ("की", "कीमत", False),
        ("की", "कीमत की", True),
        ("a a", "ba a a", True),
        ("straße", "DIE STRASSE", True),
        ("Maße", "Masse", False),
    ],
)
def test_phrases_match_whole_words_however_marks_are_spaced(phrase, text, found):
    assert bool(find_phrase((phrase,), text)) == build_phrase_acceptor((phrase,)).accepts(text) == found
