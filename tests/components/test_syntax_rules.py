"""The recipes that read trees, trained on a language in which only the tree tells the word order."""

from functools import cache
from random import Random

import pytest

import fstmt
from fstmt.core.errors import FstmtError
from fstmt.text.factors import parse_factors

SETTINGS = {"tune.iterations": 0, "hiero.gap_toll": 0, "weights.glue": 3, "text.factors": ["word", "tag", "head"]}
SETTINGS |= {"complete_links": False, "units.droppable_share": 0, "source_context": False, "classes": 2}


def make_pair(random):
    """An adjective follows its noun in the target, and a noun that modifies one does not. Any word may be either."""
    (first, second), verb = (f"w{number}" for number in random.sample(range(6), 2)), f"v{random.randrange(2)}"
    tag = random.choice("AN")
    source = f"{first}|{tag}|2 {second}|N|3 {verb}|V|0"
    if tag == "A":
        return source, f"(S (NP (N {second.upper()}) (A {first.upper()})) (V {verb.upper()}))", "0-1 1-0 2-2"
    return source, f"(S (NP (N {first.upper()}) (N {second.upper()})) (V {verb.upper()}))", "0-0 1-1 2-2"


def get_words(line):
    return str(parse_factors(line, ["word", "tag", "head"]))


@pytest.fixture(scope="module")
def train(tmp_path_factory):
    random, links = Random(0), tmp_path_factory.mktemp("syntax") / "links"
    source, target, rows = zip(*(make_pair(random) for _ in range(300)), strict=True)
    links.write_text("\n".join(rows) + "\n")
    source, target = [get_words(source[0]), *source[1:]], [*target[:-1], get_words(target[-1])]  # two without trees

    @cache
    def train(recipe, *changes):
        settings = SETTINGS | dict(changes)
        return fstmt.train(recipe, source=source, target=target, links=links, settings=settings, threads=1)

    return train


SOFT = ("syntax.labels", "soft"), ("weights.source-mismatch", 5)
STRICT = ("syntax.phrases", False), ("weights.rule-unlabelled", 5)


@pytest.mark.parametrize(
    ("recipe", "changes"), [("tree-to-string", STRICT), ("tree-to-tree", STRICT), ("tree-to-string", SOFT + STRICT)]
)
def test_the_inputs_tree_decides_the_order(train, recipe, changes):
    random, system = Random(1), train(recipe, *changes)
    source, target, _ = zip(*(make_pair(random) for _ in range(30)), strict=True)
    assert system.translate(source) == list(map(get_words, target))
    assert system.translate("(VP (NP (A w1) (N w2)) (V v0))") == "W2 W1 V0"


def test_a_treelet_applies_only_where_its_words_are_connected_alike(train):
    def list_rules(line):
        return [rule.source for rule in train("treelet", *STRICT).explain(line).derivation.rules]

    assert list_rules("w1|A|2 w2|N|3 v0|V|0") == ["[X,1] w2 v0", "w1"]
    assert not any("w2 v0" in source for source in list_rules("w1|A|0 w2|N|1 v0|V|2"))


def test_a_mismatch_with_the_inputs_tree_is_a_feature_or_is_forbidden(train):
    def count_mismatches(changes, line):
        found = train("tree-to-string", *changes).nbest(line, 20)
        return {each.text: (-each.features["source-mismatch"], -each.features["source-crossing"]) for each in found}

    weak = (*STRICT, ("syntax.labels", "soft"))
    assert count_mismatches(weak, "w1|A|2 w2|N|0")["W2 W1"] == (0, 0)
    assert count_mismatches(weak, "w1|Q|2 w2|N|0")["W2 W1"] in [(1, 0), (2, 0)]  # a rule for w1 alone is one more
    assert count_mismatches(weak, "w1|A|0 w2|N|0")["W2 W1"] == (1, 1)
    assert count_mismatches(weak, "w1 w2")["W2 W1"] == (0, 0)
    assert "W2 W1" not in count_mismatches(STRICT, "w1|Q|2 w2|N|0")


@pytest.mark.parametrize("recipe", ["syntax-augmented", "string-to-tree", "tree-to-string", "tree-to-tree", "treelet"])
def test_each_recipe_is_saved_and_translates_any_line(train, recipe, tmp_path):
    train(recipe, *STRICT).save(tmp_path / "model")
    lines = ["w1|N|2 w2|N|3 v0|V|0", "w1 w2 v0", "", "zz|A|2 w2|N|0", "w1 w2 v0 " * 300]
    found = fstmt.load(tmp_path / "model").run(lines, fstmt.Options(alignments=True, tree=True))
    for line, result in zip(lines, found, strict=True):
        source, target = get_words(line).split(), result.text.split()
        assert sorted(map(str.lower, target)) == sorted(source)
        assert [source[i] for i, _ in result.links] == [target[j].lower() for _, j in result.links] == source
        assert get_words(result.tree).split() == target or not line
    assert [each.text for each in found[:4]] == train(recipe, *STRICT).translate(lines[:4])


def test_the_outputs_tree_is_printed(train, cli, tmp_path):
    train("string-to-tree", *STRICT).save(tmp_path / "model")
    (tmp_path / "input").write_text("w1 w2 v0\n")
    printed = cli("translate", tmp_path / "model", tmp_path / "input", "--tree").stdout.rstrip().split("\t")
    assert printed in (
        ["W1 W2 V0", "(ROOT (S (NP (N W1) (N W2)) (V V0)))"],
        ["W2 W1 V0", "(ROOT (S (NP (N W2) (A W1)) (V V0)))"],
    )


@pytest.mark.parametrize(
    ("recipe", "foreign"),
    [
        ("treelet", "(NP (A w1) (N w2))"),
        ("tree-to-string", "(Satz (ADJA w1) (NN w2))"),
        ("tree-to-string", "w1|ADJA|2 w2|NN|0"),
    ],
)
def test_a_tree_of_another_kind_is_ignored_with_one_warning(train, recipe, foreign, caplog):
    system, lines = fstmt.System(train(recipe, *STRICT).model), [foreign, "w1 w2", "w1|A|2 w2|N|0", foreign]
    found = system.run(lines, fstmt.Options(features=True))
    assert [[notice.kind for notice in each.warnings] for each in found] == [["foreign-tree"], [], [], ["foreign-tree"]]
    assert found[0].features == found[1].features
    caplog.clear()
    system.translate(lines)
    assert caplog.text.count("are ignored") == 1
    assert not train("string-to-tree", *STRICT).run(foreign).warnings


@pytest.mark.parametrize("add", [fstmt.System.with_memory, fstmt.System.update])
@pytest.mark.parametrize("pair", [("w1 w2", "AS (IS)"), ("(NP (A w1) (N w2))", "(S (P AS) (V -LRB-IS-RRB-))")])
def test_a_memory_stores_and_matches_the_words_of_a_tree(train, add, pair):
    system = add(train("tree-to-tree", *STRICT), [pair])
    found = system.run(["w1 w2", "(NP (A w1) (N w2))", "(NP (N w1) (N w2))"], fstmt.Options(tree=True))
    assert {(each.text, each.tree) for each in found} == {("AS (IS)", "(ROOT (X AS -LRB-IS-RRB-))")}


@pytest.fixture
def parsed(tmp_path):
    """Two sentences that only their trees tell apart, as CoNLL-U, in brackets and as text."""
    rows = "# text = w1 w2\n1\tw1\t_\t{}\t_\t_\t2\t_\t_\t_\n2\tw2\t_\tN\t_\t_\t0\t_\t_\t_\n\n"
    texts = {
        "input.conllu": rows.format("A") + rows.format("N"),
        "input.mrg": "(NP (A w1)\n  (N w2))\n\n(NP (N w1)\n  (N w2))\n",
        "input.txt": "w1 w2\n" * 2,
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    return [tmp_path / name for name in texts]


def test_score_align_and_lm_read_files_of_trees_as_sentences(cli, parsed):
    conllu, brackets, text = parsed
    assert cli("score", brackets, conllu, "--baseline", text, "-m", "accuracy").stdout.count("100.00") == 2
    aligned = [cli("align", "--source", one, "--target", other).stdout for one, other in [parsed[:2], (text, text)]]
    assert aligned[0] == aligned[1]
    cli("lm", "train", conllu, "-o", arpa := text.with_name("lm.arpa"))
    assert "w1 w2" in arpa.read_text()
    assert cli("lm", "score", arpa, brackets).stdout == cli("lm", "score", arpa, text).stdout


def test_explain_and_export_follow_the_trees_of_a_file(train, cli, parsed, tmp_path):
    train("tree-to-string", *STRICT).save(model := tmp_path / "model")
    for line in cli("translate", model, parsed[0], "--ids").stdout.splitlines():
        name, translation = line.split("\t")
        assert translation == {"0": "W2 W1", "1": "W1 W2"}[name]
        evidence = "--source", parsed[1], "--target", parsed[2]
        explained = cli("explain", model, "--trees", parsed[0], "--utterance", name, *evidence).stdout
        assert explained.splitlines()[:2] == ["w1 w2", translation]
    pytest.importorskip("pynini")
    cli("export", model, "--input", parsed[0], "-o", tmp_path / "export")
    first, second = (path.read_bytes() for path in (tmp_path / "export" / "input").iterdir())
    assert first != second


def test_what_cannot_work_is_refused():
    text = {"source": ["a b"], "target": ["c d"], "threads": 1}
    for recipe, changes, cause in [
        ("string-to-tree", {}, "needs trees of the target"),
        ("treelet", {}, "needs trees of the source"),
        ("hiero", {"syntax.source": "treelets"}, "name text.factors"),
        ("treelet", {"syntax.factor": "role"}, "cannot be role"),
        ("treelet", {"hiero.grammar": "rules"}, "not for hiero.grammar"),
        ("hiero", {"hiero.max_gaps": 5, "hiero.max_span": 30}, "max_span of 16 at most"),
    ]:
        with pytest.raises(FstmtError, match=cause):
            fstmt.train(recipe, settings=changes, **text)
    with pytest.raises(FstmtError, match="only a model of rules"):
        fstmt.train("monotone", **text).run("a", fstmt.Options(tree=True))
