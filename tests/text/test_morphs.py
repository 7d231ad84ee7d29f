import itertools
import random
from collections import Counter

import numpy as np
import pytest

import fstmt
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import Vocab
from fstmt.fst.build import chains
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.morph_arcs import join_morph_arcs
from fstmt.text.morphs import JOIN, Morphs, join_morphs

CHANCE = random.Random(0)
STEMS = {"talo": "house"} | {"".join(CHANCE.choices("hjmnprtvaiouy", k=6)): f"thing{index}" for index in range(40)}
ENDINGS = {"ssa": "in", "lla": "on", "sta": "from", "lle": "onto", "ksi": "as", "nne": "your", "kin": "also"}
PAIRS = [(stem + ending, f"{STEMS[stem]} {ENDINGS[ending]}") for stem in STEMS for ending in ENDINGS]
PAIRS += STEMS.items()


def test_segmentation_is_repeatable_and_undone():
    words = [word for word, _ in PAIRS]
    state = random.getstate()
    morphs = Morphs.learn(Counter(words[1:]), JOIN)
    assert random.getstate() == state
    random.random()
    assert Morphs.learn(Counter(words[1:]), JOIN) == morphs
    assert morphs.split(["talossa"]) == ["talo" + JOIN, "ssa"]
    tokens = [*words, "Zorblax", "3,5", "@@", "a\u3000b", "talo" * 100]
    assert join_morphs(morphs.split(tokens)) == tokens
    assert Morphs.learn({"12": 1}, JOIN).split(["talo"]) == ["talo"]


@pytest.mark.parametrize("side", ["source", "target"])
def test_unseen_forms_are_read_and_written(side, tmp_path):
    pairs = PAIRS if side == "source" else [pair[::-1] for pair in PAIRS]
    fstmt.train("monotone", tmp_path / "model", pairs=pairs[1:], settings={"text.morphs": side}, threads=1)
    assert fstmt.load(tmp_path / "model").translate(pairs[0][0]) == pairs[0][1]


@pytest.mark.parametrize("seed", range(20))
def test_joined_lattices_hold_the_same_sentences(seed):
    chance, vocab = np.random.default_rng(seed), Vocab(["a", "b", "a" + JOIN, "c" + JOIN])
    bins = Ragged.from_rows([chance.choice([0, 4, 5, 6, 7], chance.integers(1, 4)) for _ in range(6)])
    costs, first_bin = chance.random((len(bins.values), 1)), np.array([0, 4, 4, 6])
    lattices = LatticeBatch(chains(first_bin, bins, costs), vocab, {"cost": 1.0}, [""] * 3)
    joined, _ = join_morph_arcs(lattices, JOIN)
    for (start, end), found in zip(itertools.pairwise(first_bin), joined.nbest(999), strict=True):
        best = {}
        for path in itertools.product(*(range(*bins.offsets[at : at + 2]) for at in range(start, end))):
            words = tuple(join_morphs([vocab.spellings[label] for label in bins.values[list(path)] if label]))
            best[words] = min(best.get(words, np.inf), costs[list(path)].sum())
        assert {tuple(each.words): each.cost for each in found} == pytest.approx(best, abs=1e-5)


def test_lattices_hold_whole_words():
    pairs = [pair[::-1] for pair in PAIRS[1:]]
    system = fstmt.train("monotone", pairs=pairs, tokenized=True, settings={"text.morphs": "target"}, threads=1)
    lattice = system.lattice("house in")
    assert lattice.best().words == ["talossa"]
    assert JOIN not in "".join(lattice.vocab.words)
    assert system.with_mbr().translate("house in") == "talossa"
    assert system.nbest("house in", 1, alignments=True, confidences=True)[0].text == "talossa"
