"""What is written reads back."""

from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest
from lattice_samples import random_graph
from pytest import approx

from fstmt.core.vocab import EPSILON, Vocab
from fstmt.formats.lattice_drawing import draw_dot, draw_svg
from fstmt.formats.lattice_output import LatticeFolder, write_lattices
from fstmt.formats.lattices import read_lattices
from fstmt.fst.lattice import Lattice, LatticeBatch

SPECIAL = r"""<s> </s> <unk> <eps> | ||| [] ((( _ } # \ \\ \<s> \101 &apos; ' " 'n' "a" a="b W=x J=1 !NULL *EPS* @ 0 17
    0.5 a(2) [noise] *DELETE* %20 \%20 \a%20b ),( ñ 日本 , Infinity"""
AWKWARD = [*SPECIAL.split(), "a b", " ", "\t", "\u3000", "a\nb"]


def awkward_batch(features):
    graph = random_graph(3, size=200, words=len(AWKWARD), columns=len(features), most_states=5)
    weights = dict(zip(features, np.linspace(0.1, 0.5, len(features)).tolist(), strict=True))
    return LatticeBatch(graph, Vocab(AWKWARD), weights, [f"u{index}" for index in range(graph.size)])


def languages(batches):
    lists = [hypotheses for batch in batches for hypotheses in batch.nbest(10**6)]
    return [{tuple(hypothesis.words): hypothesis.cost for hypothesis in hypotheses} for hypotheses in lists]


def assert_same(batches, expected):
    assert languages(batches) == [approx(sentences, abs=1e-4) for sentences in languages([expected])]


@pytest.mark.parametrize("features", [["acoustic", "lm"], [f"feature{index}" for index in range(30)]])
@pytest.mark.parametrize("format", ["slf", "plf", "openfst", "openfst-binary"])
def test_a_folder_keeps_paths_and_costs(tmp_path, format, features):
    batch = awkward_batch(features)
    LatticeFolder(tmp_path, format).write(batch)
    assert_same(read_lattices(tmp_path), batch)


@pytest.mark.parametrize("format", ["slf", "plf", "openfst"])
def test_one_file_keeps_paths_costs_and_ids(tmp_path, format):
    batch = awkward_batch(["posterior"])
    write_lattices([batch], tmp_path / "all.gz", format, ids=True)
    batches = list(read_lattices(tmp_path / "all.gz", format))
    assert_same(batches, batch)
    assert [name for read in batches for name in read.names] == batch.names


@pytest.mark.parametrize("format", ["cn", "mesh"])
def test_networks_read_back(tmp_path, format):
    networks = awkward_batch(["posterior"]).confusion_network()
    write_lattices([networks], tmp_path / "all", format)
    assert_same(read_lattices(tmp_path / "all", format), networks)


def test_moses_gets_probabilities(tmp_path):
    write_lattices([Lattice.from_hypotheses([("a", 5), ("b", 5 - np.log(3))]).as_batch()], tmp_path / "a", "moses-plf")
    assert languages(read_lattices(tmp_path / "a", "plf")) == [approx({("a",): -np.log(0.75), ("b",): np.log(4)})]


def test_ids_neither_escape_the_folder_nor_collide(tmp_path):
    names = ["../up", str(tmp_path / "absolute"), "..", "a", "A", "a", "a~2", "", "000007", "con", "é" * 300, "é" * 301]
    names += ["x y", "x\\y", "'q'", "\0"]
    LatticeFolder(tmp_path / "out").write(replace(LatticeBatch.from_sentences([["w"]] * len(names)), names=names))
    assert [path.name for path in tmp_path.iterdir()] == ["out"]
    assert len({path.name.casefold() for path in (tmp_path / "out").iterdir()}) == len(names)
    assert {name for batch in read_lattices(tmp_path / "out") for name in batch.names} == set(names) - {""}


def test_words_in_pictures_stay_text():
    words = ["<script>", '"]', "&amp;", "\\N"]
    lattice = Lattice.from_hypotheses([(words[:3], 0), ([*words[3:], "\x01"], -1)], "</title>")
    texts = ElementTree.fromstring(draw_svg(lattice)).iter("{http://www.w3.org/2000/svg}text")
    assert {text.text for text in texts} == {*words, "\ufffd", "ε"}
    assert all(f'label="{word} 0.' in draw_dot(lattice) for word in (r"\"]", "&amp;amp;", r"\\N"))


def test_slf_keeps_the_times_of_words_with_pauses_and_overlaps(tmp_path):
    batch = awkward_batch(["acoustic", "lm"])
    starts, lengths = np.random.default_rng(0).integers(1, 4, (2, len(batch.graph.label))) / 4
    batch = replace(batch, times=np.column_stack([starts, starts + lengths]))
    write_lattices([batch], tmp_path / "all.slf", "slf")
    batches = list(read_lattices(tmp_path / "all.slf"))

    def list_timed_words(lattice):
        arcs = enumerate(lattice.graph.label.tolist())
        return sorted((lattice.vocab.spellings[label], *lattice.times[arc]) for arc, label in arcs if label != EPSILON)

    assert_same(batches, batch)
    assert [list_timed_words(each) for read in batches for each in read] == list(map(list_timed_words, batch))
