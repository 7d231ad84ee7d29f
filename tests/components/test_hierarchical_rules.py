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
[T] ||| [Q,1] [V,2] [NP,3] ? ||| [NP,3] [Q,1] do [V,2] ? ||| 0.1 ||| 3-4
[Q] ||| [P,1] ||| [P,1] ||| 0.1
[P] ||| [NP,1] ||| the [NP,1] ||| 0.1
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


def test_imported_rules_may_be_unary_or_have_many_gaps(imported):
    found = imported.run("chats dorment chiens ?", fstmt.Options(alignments=True, tree=True))
    assert found.tree == "(ROOT (T (NP dogs) (Q (P the (NP cats))) do (V sleep) ?))"
    assert found.links == [(0, 2), (1, 4), (2, 0), (3, 5)]


def test_each_word_is_linked_to_the_one_that_it_translates(learned):
    random, options = Random(2), fstmt.Options(nbest=3, alignments=True)
    found = fstmt.load(learned).run([sentence_pair(random)[0] for _ in range(30)], options)
    pairs = [(one.source.split()[i], one.text.split()[j]) for each in found for one in each.nbest for i, j in one.links]
    assert len(pairs) > 400
    assert sum(source.replace("of", "no").upper() == target for source, target in pairs) > 0.97 * len(pairs)


def test_the_derivation_is_explained(imported, cli, tmp_path):
    found = imported.explain("chats de chiens ne dorment pas zut", want="cats")
    assert [rule[:4] for rule in found.derivation.rules] == [
        (0, "S", "[NP,1] ne [V,2] pas", "[NP,1] never [V,2]"),
        (1, "NP", "[NP,1] de [NP,2]", "[NP,2] 's [NP,1]"),
        (2, "NP", "chiens", "dogs"),
        (2, "NP", "chats", "cats"),
        (1, "V", "dorment", "sleep"),
        (0, "X", "zut", "zut"),
    ]
    assert sum(rule.cost for rule in found.derivation.rules) == pytest.approx(found.cost, abs=1e-3)
    assert [(piece.positions, piece.is_learned) for piece in found.pieces] == [([*range(6)], True), ([6], False)]
    assert found.verdict.kind == "unreachable"
    imported.save(tmp_path / "model")
    assert "· NP" in cli("explain", tmp_path / "model", "chats de chiens", "--html", tmp_path / "page.html").stdout
    assert "[NP,2] &#x27;s [NP,1]" in (tmp_path / "page.html").read_text()


def test_a_sentences_lattice_is_exported(learned, cli, tmp_path):
    (tmp_path / "input").write_text("n1 of n2 v0 n3 .\n")
    cli("export", learned, "--input", tmp_path / "input", "-o", tmp_path / "out")
    assert {"units.fst", "input"} <= (names := {path.name for path in (tmp_path / "out").iterdir()})
    assert not {"phrase-table", "senses.fst"} & names
    assert "N2|0" in (tmp_path / "out" / "senses.syms").read_text()


def test_what_cannot_work_is_refused(learned, cli, tmp_path):
    assert "give the sentences" in cli("export", learned, "-o", tmp_path / "out", fails=True).stderr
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
