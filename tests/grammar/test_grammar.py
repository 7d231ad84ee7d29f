import random

import pynini
import pytest
from pynini.lib import byte

from fstmt.core.errors import FstmtError
from fstmt.fst.lattice import Lattice
from fstmt.grammar.examples import find_failing_examples, locate_examples, read_examples
from fstmt.grammar.grammar import Grammar, compile_variants
from fstmt.grammar.locate import locate_grammar
from fstmt.grammar.spans import Span, insert_spans

WORDS = ["a", "é", "aé", "ba", "b"]


def sentences(seed, count):
    rng = random.Random(seed)
    return [rng.choices(WORDS, k=rng.randint(1, 4)) for _ in range(count)]


@pytest.mark.parametrize("tokens", ["byte", "utf8"])
def test_rewrites_and_costs_are_those_of_pynini(tokens):
    with pynini.default_token_type(tokens):
        changes = [("a b", "x", "0.5"), ("é", "e e", "1"), ("b", "", "2"), (" ", "", "0.25")]
        changes = pynini.string_map(changes, input_token_type=tokens, output_token_type=tokens)
        fst = (pynini.union(*"abé ") | changes).star
        given = sentences(0, 30)
        for words, ours in zip(given, Grammar.of(fst).apply(given, 10_000), strict=True):
            theirs = {}
            for _, text, weight in (" ".join(words) @ fst).paths(tokens, tokens).items():
                text = " ".join(text.split())
                theirs[text] = min(float(weight), theirs.get(text, 1e9))
            assert dict(ours) == pytest.approx(theirs)


def test_word_grammar_in_an_archive_copies_unknown_words(tmp_path):
    symbols = pynini.SymbolTable()
    for word in ["<eps>", "<unk>", "dog", "hound", "cat"]:
        symbols.add_symbol(word)
    with pynini.default_token_type(symbols):
        fst = (pynini.cross("dog", "hound") | "<unk>").star
    with pynini.Far(str(tmp_path / "rules.far"), "w") as archive:
        archive["dogs"] = fst.set_input_symbols(symbols).set_output_symbols(symbols)
    grammar = Grammar.of(f"{tmp_path}/rules.far:dogs")
    assert grammar.apply([["my", "dog"], ["cat"], []]) == [[("my hound", 0)], [], [("", 0)]]


def test_forced_spans_go_leftmost_longest_on_every_path():
    rules = {("a", "b"): "X", ("a",): "Y", ("b", "ba", "é"): "Z", ("é", "é"): "W"}

    def rewritten(words):
        for length in (3, 2, 1):
            if len(words) >= length and tuple(words[:length]) in rules:
                return [rules[tuple(words[:length])], *rewritten(words[length:])]
        return words and [words[0], *rewritten(words[1:])]

    for seed in range(20):
        lattice = Lattice.from_hypotheses([(words, -1.0) for words in sentences(seed, 8)]).confusion_network()
        batch = lattice.without_epsilons().as_batch()
        graph, paths, spans = batch.graph, [(arc,) for arc in range(len(batch.graph.label))], []
        for arcs in paths:
            if (words := tuple(batch.vocab.spellings[graph.label[arc]] for arc in arcs)) in rules:
                spans.append(Span(arcs, [rules[words]]))
            state = graph.next_state[arcs[-1]]
            paths += [(*arcs, arc) for arc in range(*graph.first_arc[state : state + 2]) if len(arcs) < 3]
        expected = {" ".join(rewritten(each.words)): each.cost for each in batch.nbest(10**5)[0]}
        found = {
            " ".join(each.words): each.cost for each in insert_spans(batch, spans, True, {}).lattices.nbest(10**5)[0]
        }
        assert found == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(
    ("code", "message"),
    [
        ("grammar = pynini.accep('é', token_type='utf8') @ pynini.accep('é')", "accepts nothing"),
        ("grammar = pynini.cross('', 'a').star", "without end"),
        ("grammar = pynini.accep('[noise]')", "pynini.escape"),
        ("grammar = missing", "line 2: NameError"),
        ("os.abort()", "crashed"),
    ],
)
def test_hazards_name_the_grammar(tmp_path, code, message):
    (tmp_path / "mine.py").write_text(f"import os, pynini\n{code}\n", encoding="utf-8")
    with pytest.raises(FstmtError, match=f"mine.py: .*{message}"):
        Grammar.of(tmp_path / "mine.py")


def test_a_grammar_that_never_finishes_is_stopped(tmp_path):
    (tmp_path / "slow.py").write_text("import time\ntime.sleep(100)\n")
    with pytest.raises(FstmtError, match=r"slow\.py: it was still compiling"):
        Grammar.of(tmp_path / "slow.py", seconds=0.5)


def test_boundless_ambiguity_is_refused():
    grammar = Grammar.of((byte.BYTE | pynini.cross("a", "b")).star, name="edits")
    with pytest.raises(FstmtError, match="grammar edits: it has too many ways"):
        grammar.apply([["a" * 40]])


@pytest.mark.parametrize("spec", ["numbers:en-fr", "fillers:en", "elision"])
def test_bundled_examples(spec):
    path, variant = locate_grammar(spec)
    (grammar,) = compile_variants(path, [variant], spec, "utf-8")
    examples = [example for example in read_examples(locate_examples(path)) if example.variant == variant]
    assert examples
    assert not list(find_failing_examples(grammar, examples))
    assert list(find_failing_examples(grammar, [examples[0]._replace(expected="something else")]))
