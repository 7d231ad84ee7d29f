import random
from itertools import combinations, pairwise

import numpy as np
import pytest

from fstmt.text.cue_markup import balance_tags, to_plain
from fstmt.text.line_breaks import break_lines, count_lines, find_cheapest_cuts, split_words


@pytest.mark.parametrize(
    "words",
    [
        ["- Il ", "dit : ", "« Oui ! » ", "et ", "part."],
        ['<font color="a b">one ', "two</font> ", "&amp; ", "10 % ", "x\u00a0y"],
        ["<v A B>♪ la ", "la ♪</v>"],
        ["犬", "<i>が</i>", "走っ", "た。", "は", "い！"],
    ],
)
def test_where_a_line_may_end(words):
    assert split_words("".join(words)) == words


def test_lines_are_even_and_end_at_punctuation():
    assert break_lines(split_words("one two three four five six"), 2) == ["one two three", "four five six"]
    assert break_lines(split_words("alpha beta, gamma delta omega"), 2) == ["alpha beta,", "gamma delta omega"]


def test_the_fewest_lines_hold_every_word_within_the_width():
    rng = random.Random(0)
    for _ in range(100):
        text = " ".join(
            rng.choice(["a", "bb,", "<i>ccc</i>", "dd&amp;d.", "eeeeeee"]) for _ in range(rng.randint(1, 8))
        )
        words, width = split_words(text), rng.randint(7, 20)
        lines = break_lines(words, count_lines(words, width), width)
        assert " ".join(lines) == text and all(len(to_plain(line)) <= width for line in lines)
        for cuts in combinations(range(1, len(words)), len(lines) - 2) if len(lines) > 1 else ():
            fewer = ("".join(words[start:end]).strip() for start, end in pairwise([0, *cuts, len(words)]))
            assert any(len(to_plain(line)) > width for line in fewer)


def test_the_cheapest_cuts_are_those_of_brute_force():
    for tables in np.random.default_rng(0).random((20, 3, 7, 7)):
        every = ([0, *cuts, 6] for cuts in combinations(range(1, 6), 2))
        assert find_cheapest_cuts(tables) == min(every, key=lambda cuts: tables[range(3), cuts[:-1], cuts[1:]].sum())


def test_tags_are_closed_and_opened_again_at_a_cut():
    assert balance_tags(["a <i>b <b>c ", "d</b> ", "e</i> f"]) == [
        "a <i>b <b>c</b></i>",
        "<i><b>d</b></i>",
        "<i>e</i> f",
    ]
