"""Hierarchical models, trained and used as a whole."""

from random import Random

import pytest

import fstmt
from fstmt.core.errors import FstmtError
from fstmt.fst.lattice import Lattice

RULES = """\
[NP] ||| chats ||| cats ||| 0.1
[NP] ||| chiens ||| dogs ||| 0.1
[NP] ||| [NP,1] de [NP,2] ||| [NP,2] 's [NP,1] ||| 0.1
[V] ||| dorment ||| sleep ||| 0.1
[S] ||| [NP,1] ne [V,2] pas ||| [NP,1] never [V,2] ||| 0.1
[X] ||| pommes de terre ||| potatoes ||| 0.1
"""
TEXT = {"source": ["chats", "chiens dorment"], "target": ["cats", "dogs sleep"], "tokenized": True, "threads": 1}


def sentence_pair(random):
    """The verb goes last, and a possessor before what it has."""

    def phrase():
        nouns = [f"n{random.randrange(12)}" for _ in range(random.randint(1, 2))]
        return " of ".join(nouns), " NO ".join(reversed(nouns)).upper()

    (subject, first), (thing, second), verb = phrase(), phrase(), f"v{random.randrange(3)}"
    return f"{subject} {verb} {thing} .", f"{first} {second} {verb.upper()} ."


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    random, folder = Random(0), tmp_path_factory.mktemp("hiero") / "model"
    pairs = [sentence_pair(random) for _ in range(440)]
    data = {"pairs": pairs[:400], "dev_pairs": pairs[400:], "tokenized": True, "threads": 1}
    fstmt.train("hiero", folder, settings={"tune.iterations": 2, "hiero.arcs_per_word": 100}, **data)
    return folder


@pytest.fixture(scope="module")
def imported(tmp_path_factory):
    path = tmp_path_factory.mktemp("rules") / "grammar"
    path.write_text(RULES)
    (recipe := path.with_name("mine.toml")).write_text("extends = 'hiero'\nhiero.grammar = 'grammar'\nweights.glue = 5")
    return fstmt.train(recipe, **TEXT)


def test_nested_reordering_is_learned(learned):
    random = Random(1)
    sources, targets = zip(*(sentence_pair(random) for _ in range(50)), strict=True)
    assert sum(map(str.__eq__, fstmt.load(learned).translate(sources), targets)) >= 42


def test_blank_unknown_and_long_lines(learned):
    blank, unknown, long = fstmt.load(learned).translate(["", "<s> 😀 |||", "n1 v2 n3 . " * 1250])
    assert (blank, unknown) == ("", "<s> 😀 |||")
    assert sorted(long.split()) == sorted(["N1", "V2", "N3", "."] * 1250)
    assert fstmt.load(learned).translate("") == ""


def test_lists_lattices_and_consensus(learned):
    system, source, expected = fstmt.load(learned), "n1 of n2 v0 n3 .", "N2 NO N1 N3 V0 ."
    listed = system.nbest(source, 3, alignments=True)
    assert [each.text for each in listed].index(expected) == 0
    assert len({each.text for each in listed}) == 3
    best = system.lattice(source).best()
    assert best.features["glue"] >= 1
    assert best.cost == pytest.approx(sum(system.weights[name] * value for name, value in best.features.items()), 1e-3)
    assert system.with_mbr().translate(source) == expected
    assert system.translate(Lattice.from_hypotheses([("n1 of n2 v0 n4 .", -9), (source, 0)])) == expected


def test_imported_rules_keep_to_their_nonterminals(imported):
    assert imported.translate("chats de chiens ne dorment pas") == "dogs 's cats never sleep"
    assert imported.translate("dorment ne chats pas") == "sleep ne cats pas"
    assert imported.translate("pommes de terre et pommes") == "potatoes et pommes"
    assert (imported.model.recipe["hiero"]["grammar"], imported.components["rules"].rules.settings.grammar) == (
        "grammar",
        "",
    )


def test_what_cannot_work_is_refused(learned, cli, tmp_path):
    assert "cannot be explained" in cli("explain", learned, "n1", fails=True).stderr
    assert "cannot be exported" in cli("export", learned, "-o", tmp_path / "out", fails=True).stderr
    (tmp_path / "latin").write_bytes("[X] ||| é ||| e ||| 1".encode("latin-1"))
    (tmp_path / "empty").touch()
    for recipe, changes, cause in [
        ("default", {"hiero.grammar": "rules"}, "a setting of the rules family"),
        ("hiero", {"reorder.method": "ibm"}, "reorder.method cannot be 'ibm'"),
        ("hiero", {"ngrams.lm.over": "tuples"}, "no text of tuples"),
        ("hiero", {"hiero.grammar": str(tmp_path / "latin")}, "line 1.*hiero.encoding"),
        ("hiero", {"hiero.grammar": str(tmp_path / "empty")}, "no rules"),
    ]:
        with pytest.raises(FstmtError, match=cause):
            fstmt.train(recipe, settings=changes, **TEXT)


@pytest.mark.parametrize("recipe", ["hiero", "word"])
def test_a_text_without_links_trains_a_model_that_copies(recipe, tmp_path):
    (tmp_path / "links").write_text("\n\n")
    assert fstmt.train(recipe, links=tmp_path / "links", **TEXT).translate("chats") == "chats"
