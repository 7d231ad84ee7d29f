"""Words are neither dropped nor invented silently. All the sentences here are model-written."""

from random import Random

import numpy as np
import pytest
from messy_corpus import clean_pairs

import fstmt
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.models.bitext import AlignedText
from fstmt.models.counterparts import learn_counterparts
from fstmt.models.link_completion import complete_links
from fstmt.models.markers import find_triggers

ADDITION = [f"RARE{index}" for index in range(12)]


class Aligned:
    """The clean corpus and some more pairs. A word is linked to its capitals, and "not" to NICHT."""

    def __init__(self, seed, more=()):
        pairs = [*clean_pairs(1500, seed), *more]
        self.source, self.target = ([pair[side].split() for pair in pairs] for side in (0, 1))
        self.vocabs = Vocab.by_frequency(self.source), Vocab.by_frequency(self.target)
        self.links = list(map(self.true_links, self.source, self.target))

    @staticmethod
    def true_links(source, target):
        links = {}
        for j, word in enumerate(target):
            wanted = "not" if word == "NICHT" else word.removesuffix("X").lower()
            links |= dict.fromkeys([i for i, own in enumerate(source) if own == wanted and i not in links][:1], j)
        return set(links.items())

    def text(self):
        links = Ragged.from_rows([[end for link in sorted(row) for end in link] for row in self.links])
        return AlignedText(self.vocabs[0].encode(self.source), self.vocabs[1].encode(self.target), links)

    def completed(self):
        rows = complete_links(self.text(), *self.vocabs).to_lists()
        return [set(zip(row[::2], row[1::2], strict=True)) for row in rows]


@pytest.mark.parametrize("seed", range(3))
def test_links_that_the_aligner_missed_are_restored(seed):
    corpus, random, missed = Aligned(seed), Random(seed), []
    for row in range(0, len(corpus.links), 5):
        rare = [(i, j) for i, j in sorted(corpus.links[row]) if corpus.source[row][i][1:].isdigit()]
        missed += [(row, link) for link in random.sample(rare, min(len(rare), 1))]
    truth = list(map(set, corpus.links))
    for row, link in missed:
        corpus.links[row].remove(link)
    completed = corpus.completed()
    assert sum(link in completed[row] for row, link in missed) >= 0.8 * len(missed)
    assert sum(len(found - true) for found, true in zip(completed, truth, strict=True)) <= 0.01 * sum(map(len, truth))


def test_the_unlinked_part_of_a_compound_shares_its_link():
    corpus = Aligned(0, [("file n1", "FILE N1")] * 5 + [("n2 file system", "N2 FILESYSTEM")])
    corpus.links[-1].add((2, 1))
    assert corpus.completed()[-1] == {(0, 0), (1, 1), (2, 1)}


@pytest.mark.parametrize("seed", range(3))
def test_a_marker_is_linked_to_its_trigger_rather_than_to_a_neighbour(seed):
    corpus = Aligned(seed)
    source, target, _ = corpus.text()
    triggers, markers = find_triggers(source, target).totals().sides
    assert triggers[markers == corpus.vocabs[1].lookup(["NICHT"])].tolist() == corpus.vocabs[0].lookup(["not"]).tolist()
    negated = [row for row, words in enumerate(corpus.source) if "not" in words]
    for row in negated[::2]:
        last = len(corpus.target[row]) - 1
        corpus.links[row] = corpus.links[row] - {(1, last)} | {(len(corpus.source[row]) - 1, last)}
    completed = corpus.completed()
    sources = [[i for i, j in completed[row] if corpus.target[row][j] == "NICHT"] for row in negated]
    assert sources.count([1]) >= 0.95 * len(negated)


@pytest.mark.parametrize("seed", range(3))
def test_a_pair_is_faithful_if_no_word_lacks_its_counterpart(seed):
    corpus = Aligned(seed, [("n0", "N0 " + " ".join(ADDITION))])
    counterparts = learn_counterparts(corpus.text(), droppable_share=0.2)
    expected = {
        ("not v0", "V0 NICHT"): True,
        ("the n0", "N0"): True,
        ("n0", "N0X"): True,
        ("not v0", "V0"): False,
        ("v0", "V0 NICHT"): False,
        ("a0 n0", "N0"): False,
        ("n0", "N1"): False,
        ("n0", "N0 " + " ".join(ADDITION[:2])): True,
        ("n0", "N0 " + " ".join(ADDITION)): False,
    }
    sides = (vocab.encode([pair[side].split() for pair in expected]) for side, vocab in enumerate(corpus.vocabs))
    assert dict(zip(expected, counterparts.find_faithful(*sides).tolist(), strict=True)) == expected


@pytest.mark.parametrize("seed", range(3))
def test_a_word_that_the_aligner_often_misses_has_not_been_dropped(seed):
    corpus = Aligned(seed)
    negated = [row for row, words in enumerate(corpus.source) if "not" in words]
    for row in negated[::3]:
        corpus.links[row] = {(i, j) for i, j in corpus.links[row] if corpus.source[row][i] != "not"}
    counterparts = learn_counterparts(corpus.text(), droppable_share=0.1)
    source, target = corpus.vocabs[0].encode([["not"], ["the"]]), corpus.vocabs[1].encode([[], []])
    assert counterparts.find_trusted(source, target, np.full(2, 15), np.full(2, 100)).tolist() == [False, True]


@pytest.mark.parametrize("recipe", ["default", "phrase", "hiero"])
def test_one_careless_translation_does_not_teach_a_system_to_drop_a_negation(recipe):
    pairs = [*clean_pairs(800, seed=0), ("n7 not v5 the n9", "N7 V5 N9")]
    system = fstmt.train(recipe, pairs=pairs, tokenized=True, threads=1).with_weights({"words": 3})
    assert "NICHT" in system.translate("n7 not v5 the n8")


@pytest.mark.parametrize("recipe", ["default", "phrase", "word", "hiero"])
def test_a_line_with_a_word_never_comes_out_blank(recipe):
    """Even under weights that prefer saying nothing."""
    pairs = [(f"{source} .", f"{target} .") for source, target in clean_pairs(300, seed=0)]
    system = fstmt.train(recipe, pairs=pairs, tokenized=True, threads=1).with_weights({"words": 50})
    lines = ["the", "the .", "the the", *sorted({word for source, _ in pairs for word in source.split()} - {"."})]
    assert [line for line, output in zip(lines, system.translate(lines), strict=True) if not output.strip(" .")] == []
    assert system.translate("") == ""
