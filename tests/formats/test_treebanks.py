"""Trees in Penn brackets, and constituents from dependencies and tags."""

import gzip
from random import Random

import pytest

from fstmt.core.errors import FstmtError, InputError
from fstmt.formats.conllu import read_sentences
from fstmt.models.hiero.constituents import find_composite_labels, find_constituents
from fstmt.text.brackets import escape_brackets
from fstmt.text.factors import parse_factors

TREE = "(S (NP (DT the) (NNS dogs)) (VP (VBP bark)))"
NODES = [(0, 3, "S"), (0, 2, "NP"), (0, 1, "DT"), (1, 2, "NNS"), (2, 3, "VP"), (2, 3, "VBP")]


def list_nodes(line, binarise=False):
    return find_constituents(line.factors, "tag", binarise)


@pytest.mark.parametrize(
    "text",
    [
        TREE,
        f"( {TREE} )",
        f"(ROOT{TREE})",
        f"(TOP {TREE})",
        "(\n  (S\n    (NP-SBJ-1 (DT the)\n\t(NNS dogs) )\n    (VP (VBP bark) (NP (-NONE- *T*-1)))))\n",
    ],
)
def test_a_tree_is_read_however_it_was_saved(text, tmp_path):
    data = f"\ufeff*x* (a notice) *x*\n{text}\n\n( no tree ) here\n(())\n{text}".replace("\n", "\r\n").encode()
    (tmp_path / "trees.mrg.gz").write_bytes(gzip.compress(data))
    first, plain, empty, last = read_sentences(tmp_path / "trees.mrg.gz")
    assert (first, plain, empty, last) == ("the dogs bark", "( no tree ) here", "", "the dogs bark")
    assert list_nodes(first) == list_nodes(last) == NODES
    assert (first.factors["tag"], list_nodes(plain)) == (["DT", "NNS", "VBP"], [])


def test_escapes_are_undone_inside_words_too():
    words = [":-)", "f(x)", "("]
    assert parse_factors(f"(S (X {' '.join(map(escape_brackets, words))}))", ["word"]).split() == words
    assert parse_factors(r"(S (CD 1\/2) (SYM \*\*) (X a\b))", ["word"]) == r"1/2 ** a\b"


def test_a_line_of_input_may_be_a_tree():
    assert list_nodes(parse_factors(TREE, ["word"])) == NODES
    assert parse_factors("(NP (-LRB- -LRB-) (SYM *) (NN a|b))", ["word"]) == "( * a|b"
    for line in "( ( a ) b )", "(laughs) well", "(a) (b)":
        assert parse_factors(line, ["word"]) == line
    with pytest.raises(FstmtError, match="lacks 1 of its closing"):
        parse_factors(TREE[:-1], ["word"])


@pytest.mark.parametrize(
    ("text", "line", "cause"),
    [
        (f"{TREE[:-1]}\n{TREE}", 2, "lacks a closing bracket"),
        (f"{TREE})", 2, "outside the tree"),
        (f"{TREE} {TREE}", 2, "outside the tree"),
        ("(S (NP (DT a)))\n (VP (VB b)))", 3, "outside the tree"),
        ("(S ((DT a)))", 2, "no label"),
        (TREE[1:], 2, "not open"),
    ],
)
def test_a_malformed_tree_is_named_with_its_line(text, line, cause, tmp_path):
    (tmp_path / "bad.ptb").write_text(f"{TREE}\n{text}\n")
    with pytest.raises(InputError, match=f"bad.ptb, line {line}: .*{cause}"):
        list(read_sentences(tmp_path / "bad.ptb"))


def test_a_deep_tree_needs_no_recursion():
    line = parse_factors("(A (B a) " * 5000 + ")" * 5000, ["word"])
    assert len(list_nodes(line, binarise=True)) == 10_000


def test_binarising_goes_outwards_from_the_head():
    line = parse_factors("a|D|3 b|A|3 c|N|0 d|P|3 e|P|3", ["word", "tag", "head"])
    phrases = [node for node in list_nodes(line, binarise=True) if node.end - node.start > 1]
    assert phrases == [(0, 5, "NP"), (0, 4, "@NP"), (0, 3, "@NP"), (1, 3, "@NP")]


@pytest.mark.parametrize("seed", range(20))
def test_constituents_are_the_unbroken_subtrees_of_any_dependency_tree(seed):
    random, heads = Random(seed), [0] * 7
    order = random.sample(range(7), 7)
    for index, word in enumerate(order[1:], 1):
        heads[word] = random.choice(order[:index]) + 1

    def subtree(word):
        return {word}.union(*(subtree(each) for each in range(7) if heads[each] == word + 1))

    factors = {"head": list(map(str, heads)), "role": list("abcdefg")}
    expected = {(word, word + 1, "abcdefg"[word]) for word in range(7)}
    for word, own in enumerate(map(subtree, range(7))):
        if 1 < len(own) == max(own) - min(own) + 1:
            expected.add((min(own), max(own) + 1, "abcdefg"[word] + "P"))
    assert set(find_constituents(factors, "role", False)) == expected
    binary = find_constituents(factors, "role", True)
    assert expected <= set(binary)
    assert len(binary) == 13
    assert not any(one.start < other.start < one.end < other.end for one in binary for other in binary)


def test_tags_alone_label_every_span():
    found = find_composite_labels({"word": list("xyz"), "supertag": ["N", "S\\N", "P"]}, "supertag")
    assert [node.label for node in found] == ["N", "N+S\\N", "N..P", "S\\N", "S\\N+P", "P"]
