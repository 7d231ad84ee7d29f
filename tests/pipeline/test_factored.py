import itertools

import numpy as np
import pytest

import fstmt
from fstmt.core.errors import InputError
from fstmt.core.parallel import ONE_THREAD
from fstmt.core.vocab import Vocab
from fstmt.formats.conllu import read_conllu
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import Lattice, LatticeBatch
from fstmt.pipeline.data.datasets import ScoreSettings
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.pipeline.reports import evaluation
from fstmt.reorder.dependency_trees import TreeReorderer, reorder_by_trees
from fstmt.text.factors import parse_factors

NAMES = ("word", "lemma", "tag")
PARSED = ("word", "tag", "head", "relation")


def conllu(*rows):
    """Each row is a number, a word, a lemma, a tag, a head and a relation."""
    cells = (row.split(",") for row in rows)
    return "".join("\t".join([*row[:4], "_", "_", *row[4:], "_", "_"]) + "\n" for row in cells) + "\n"


def train(pairs, settings=None, **more):
    """The links are given, so that these tests do not depend on the aligner."""
    source, target, links = zip(*pairs, strict=True)
    path = more.pop("folder") / "links"
    path.write_text("\n".join(links) + "\n")
    settings = {"unknown.forms": False} | (settings or {})
    return fstmt.train("factored", source=source, target=target, links=path, settings=settings, threads=1, **more)


def test_lines_have_all_factors_or_none():
    line = parse_factors("dogs|dog|N  &#124;|&#124;|SYM", NAMES)
    assert (line, line.factors["lemma"]) == ("dogs |", ["dog", "|"])
    assert parse_factors("a | b |||", NAMES).factors == {"word": ["a", "|", "b", "|||"]}
    for wrong in "dogs|N", "dogs|dog|N bark", "dogs||N a|a|D":
        with pytest.raises(fstmt.FstmtError, match=r"not of the form word\|lemma\|tag"):
            parse_factors(wrong, NAMES)


def test_conllu_gives_the_written_tokens(tmp_path):
    rows = "1,vin,vin,N,0,root", "2-3,du,_,_,_,_", "2,de,de,P,4,case", "3,le,le,D,4,det", "4,Val d'Or,Val,N,1,nmod"
    text = "# newdoc\n\n# text = x\n" + conllu(*rows, "4.1,est,être,V,_,_") + "# text =\n\n" + conllu("1,#,_,_,_,_")
    (tmp_path / "a").write_bytes(text.rstrip().replace("\n", "\r\n").encode("utf-8-sig"))
    first, blank, last = read_conllu(tmp_path / "a")
    assert (first, blank, last.factors) == ("vin du Val\xa0d'Or", "", {"word": ["#"]})
    assert (first.factors["head"], first.factors["tag"]) == (["0", "3", "1"], ["N", "P", "N"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 a a N _ _ 0 root _ _\n", "line 1: .*parted by tabs"),
        (conllu("1,a,a,N,0,x", "1,b,b,N,0,x"), "line 2: expected word 2"),
        (conllu("1,a,a,N,2,x", "2,b,b,N,1,x"), "cycle"),
        ("# text = a\r" + conllu("1,a,a,N,0,x").replace("\n", "\r"), "CR alone"),
        (conllu("1,a,a,N,7,x"), "not a number from 0 to 1"),
        (conllu("1-2,a,a,N,_,_", "1,a,a,N,0,x"), "past the last word"),
    ],
)
def test_bad_conllu_is_named(tmp_path, text, message):
    (tmp_path / "a").write_text(text)
    with pytest.raises(InputError, match=message):
        list(read_conllu(tmp_path / "a"))


@pytest.mark.parametrize("method", ["statistical", "patterns", "btg"])
def test_given_tags_drive_the_order(tmp_path, method):
    pairs = []
    for first, second in itertools.permutations("abcdefgh", 2):
        pairs.append((f"{first}|_|ADJ {second}|_|N", f"{second} {first}".upper(), "0-1 1-0"))
        pairs.append((f"{first}|_|N {second}|_|V", f"{first} {second}".upper(), "0-0 1-1"))
    system = train(pairs * 3, {"reorder.method": method, "units.min_counts": [1]}, folder=tmp_path)
    system.save(tmp_path / "model")
    lines = ["a|_|ADJ b|_|N", "a|_|N b|_|V", "new|_|ADJ b|_|N", "new|_|N b|_|V"]
    assert fstmt.load(tmp_path / "model").translate(lines) == ["B A", "A B", "B new", "new B"]


def test_lemmas_cover_unknown_words_and_forms_are_generated(tmp_path):
    pairs = [("went|go|V", "ging|gehen|V", "0-0"), ("we|we|P", "wir|wir|P", "0-0")] * 2
    text, line = ["wir|wir|P gingen|gehen|V"] * 30, "we|we|P gone|go|V"
    assert train(pairs, {"factors.generate_up_to": 0}, folder=tmp_path, lm_text=text).translate(line) == "wir ging"
    system = train(pairs, {"factors.generate_up_to": 5, "weights.lm": 1.0}, folder=tmp_path, lm_text=text)
    assert system.translate([line, "we gone", ""]) == ["wir gingen", "wir gone", ""]
    assert system.nbest(line, 1, alignments=True)[0].links == [(0, 0), (1, 1)]
    with pytest.raises(fstmt.FstmtError, match=r"line 2: 'we\|P' is not"):
        system.translate([line, "we|P"])


def test_factor_models_see_only_their_factor(tmp_path):
    pairs = [("a|a|X b|b|Y", "p|p|D q|q|N", "0-0 1-1"), ("c|c|X d|d|Y", "r|r|D s|s|N", "0-0 1-1")] * 3
    settings = {"ngrams.tags": {"over": "tuples", "factor": "tag"}, "reorder.method": "none"}
    system = train(pairs, settings, folder=tmp_path)
    seen, mixed, backwards = (each.features for (each,) in system.nbest(["a b", "a d", "b a"], 1))
    for name in "tag-lm", "tags":
        assert seen[name] == pytest.approx(mixed[name]) and seen[name] > backwards[name]
    assert seen["lm"] > mixed["lm"] and "morph-lm" not in seen


def test_a_tree_moves_whole_phrases(tmp_path, cli):
    pairs = [
        (f"{verb}|V|0|root the|D|3|det {noun}|N|1|obj", f"THE {noun} {verb}".upper(), "0-2 1-0 2-1")
        for verb, noun in itertools.product(["see", "eat", "buy"], ["cat", "pie", "car"])
    ]
    train(pairs * 2, {"text.factors": PARSED, "factors.tree": True}, folder=tmp_path).save(tmp_path / "model")
    rows = [
        "1,eat,_,V,0,root",
        "2,the,_,D,14,det",
        *(f"{n},w{n},_,A,14,amod" for n in range(3, 14)),
        "14,cat,_,N,1,obj",
    ]
    (tmp_path / "in.conllu").write_text(conllu(*rows))
    expected = f"THE {' '.join(f'w{n}' for n in range(3, 14))} CAT EAT\n"
    assert cli("translate", tmp_path / "model", tmp_path / "in.conllu").stdout == expected
    assert fstmt.load(tmp_path / "model").translate(["eat cat", "", Lattice.from_hypotheses([("pie", 0)])]) == [
        "EAT CAT",
        "",
        "PIE",
    ]


@pytest.mark.parametrize("seed", range(5))
def test_every_order_of_a_tree_holds_one_path_of_the_input(seed):
    random, size, sentences = np.random.default_rng(seed), 7, []
    for _ in range(6):
        nodes = random.permutation(size)
        heads = {node: nodes[random.integers(place)] + 1 if place else 0 for place, node in enumerate(nodes)}
        sentences.append(
            parse_factors(" ".join(f"{n}|T|{heads[n]}|{random.integers(3)}" for n in range(size)), PARSED).factors
        )
    model = TreeReorderer.train(sentences, np.concatenate([size * n + random.permutation(size) for n in range(6)]))
    # The word 2 has the alternative "x y".
    vocab = Vocab("01x2y3456")
    source, target = np.array([0, 1, 2, 2, 3, 4, 5, 6, 7]), np.array([1, 2, 3, 4, 4, 5, 6, 7, 8])
    one, _ = Graph.from_arcs(np.array([0, 9]), source, target, vocab.lookup(vocab.words), np.zeros((9, 0)))
    graph = Graph.concatenate([one] * 6)
    orders, origin = reorder_by_trees(graph, sentences, model, 3.0)
    assert (orders.label == graph.label[origin]).all() and (orders.next_state > orders.sources()).all()
    for found in LatticeBatch(orders, vocab, {"order": 1.0}, [""] * 6).nbest(200):
        assert len(found) > 2
        assert {"".join(sorted("".join(each.words).replace("xy", "2"))) for each in found} == {"0123456"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"factors.reorder_by": "tags"}, "no factor tags"),
        ({"factors.tree": True}, "needs a source with heads"),
        ({"text.tokenized": False}, "must be tokenized"),
        ({"text.factors": ["word", "tag"]}, "the source, line 1"),
    ],
)
def test_mistakes_are_named(tmp_path, settings, message):
    with pytest.raises(fstmt.FstmtError, match=message):
        train([("a|a|N", "b", "0-0")], settings, folder=tmp_path)


def test_test_sets_are_scored_on_words_alone(tmp_path):
    source, target = "a|a|X b|b|Y c|c|X d|d|Y", "p|p|D q|q|N r|r|D s|s|N"
    system = train([(source, target, "0-0 1-1 2-2 3-3")] * 3, folder=tmp_path)
    result = evaluation.evaluate_system(system, DevSet([[source]], [[target]]), ScoreSettings(("bleu",)), ONE_THREAD)
    assert [each.score for each in result.scores.values()] == [pytest.approx(100)] and result.coverage.unknown == 0
