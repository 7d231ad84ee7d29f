"""AT&T text, against the programs that write it where they are installed."""

import gzip
import random
import shutil
import subprocess

import pynini
import pytest
import typer

from fstmt.cli.grammar import parse_grammar_option
from fstmt.core.errors import FstmtError
from fstmt.grammar.compiler_worker import _compile_variant

REGEXES = [
    "a -> b || c _",
    '[a b -> 0, " " -> é " "] .o. [c (->) {ab}]',
    '[a | b | c | " "]+ "+Pl":0 ("+P":é)',
    '["ab":c | a | b | "bc":"+X" | ?]*',
    "[?:a | c]* b",
    "[a:? | b]+",
    '[a "@P.F.x@" | b "@N.F.x@" | c "@U.F.y@" | é "@R.F.x@" | 語 "@D.F.y@" | "+Pl" "@C.F@"]* ("@R.F@" b | "@D.F@")',
    '["@U.F.x@" a | "@U.F.y@" b | "@U.G.x@" c | "@N.G.y@" é | "@D.G.x@" 語]*',
]
TEXTS = sorted(
    {
        " ".join("".join(random.Random(seed).choices([*"aabbcé語 ", "+Pl", "+P"], k=1 + seed % 5)).split()) or "a"
        for seed in range(600)
    }
)


def load(path, variant="", tokens=""):
    return _compile_variant(path, variant, tokens, "utf-8", False)


def rewrite(grammar, texts):
    return [dict(outputs) for outputs in grammar.apply([text.split() for text in texts], 1000)]


def run(program, *arguments, stdin=""):
    if not shutil.which(program):
        pytest.skip(f"needs {program}")
    done = subprocess.run(
        [program, *map(str, arguments)], input=stdin, capture_output=True, encoding="utf-8", check=True
    )
    return done.stdout


@pytest.mark.parametrize("regex", REGEXES)
def test_foma_text_rewrites_as_flookup_does(tmp_path, regex):
    att, binary = tmp_path / "rule.att", tmp_path / "rule.bin"
    run("foma", "-e", f"regex {regex};", "-e", f"write att {att}", "-e", f"save stack {binary}", "-s")
    answers = run("flookup", "-i", "-x", "-w", "#", binary, stdin="\n".join(TEXTS) + "\n").split("#")[:-1]
    expected = [{" ".join(line.split()) for line in each.splitlines()} - {"+?"} for each in answers]
    assert sum(map(bool, expected)) > 5
    assert list(map(set, rewrite(load(att), TEXTS))) == expected


HFST = (
    "0\t0\t@_IDENTITY_SYMBOL_@\t@_IDENTITY_SYMBOL_@\t0.000000\n0\t0\t@_SPACE_@\t@_SPACE_@\t0.000000\n"
    "0\t1\ta\tx@_SPACE_@y\t1.500000\n1\t0\t@_EPSILON_SYMBOL_@\t+N\t0.250000\n0\t0.125000\n"
    "--\n0\t1\t@_UNKNOWN_SYMBOL_@\t@0@\t0.000000\n1\t0.000000\n"
)


def test_hfst_text_has_weights_escapes_and_several_transducers(tmp_path):
    (path := tmp_path / "two.att.gz").write_bytes(gzip.compress(("\ufeff" + HFST.replace("\n", "\r\n")).encode()))
    assert rewrite(load(path, "1"), ["bé a", "x"]) == [{"bé x y+N": 1.875}, {"x": 0.125}]
    assert rewrite(load(path, "2"), ["語", "ab"]) == [{"": 0}, {}]
    with pytest.raises(FstmtError, match="one of: 1, 2"):
        load(path)


def make_symbols(names):
    table = pynini.SymbolTable()
    for name in ["<eps>", *names]:
        table.add_symbol(name)
    return table


WORDS = make_symbols(["a", "bé", "1", "2"])


@pytest.mark.parametrize("is_acceptor", [False, True])
@pytest.mark.parametrize("labels", ["byte", "utf8", "words", "words beside the file"])
def test_printed_text_is_the_same_grammar_as_the_binary(tmp_path, labels, is_acceptor):
    tokens = WORDS if labels.startswith("words") else labels
    with pynini.default_token_type(tokens):
        fst = pynini.union(pynini.cross("a bé", "1") + pynini.accep("", 0.5), pynini.cross("bé", "2 a"), "1")
    fst = (fst.project("input") if is_acceptor else fst).optimize()
    shown = fst.copy()
    if tokens is WORDS:
        fst.set_input_symbols(WORDS).set_output_symbols(WORDS)
        shown = fst if labels == "words" else shown
        WORDS.write_text(str(tmp_path / "printed.syms"))
    fst.write(str(tmp_path / "binary.fst"))
    (tmp_path / "printed.txt").write_text(shown.print(acceptor=is_acceptor), "utf-8")
    (tmp_path / "printed.txt").rename(path := tmp_path / ("printed.fst.txt" if is_acceptor else "printed.txt"))
    expected = rewrite(load(tmp_path / "binary.fst"), texts := ["a bé", "bé", "1", "a"])
    assert list(map(len, expected)) == [1, 1, 1, 0]
    assert rewrite(load(path, tokens="word" * (labels == "words" and is_acceptor)), texts) == expected


def test_a_table_of_numbers_is_not_taken_for_arcs(tmp_path):
    (tmp_path / "numbers.txt").write_text("1\t2\t0.5\n")
    assert rewrite(load(tmp_path / "numbers.txt"), ["1 3"]) == [{"2 3": 0.5}]
    (tmp_path / "numbers.txt").write_text("10 000\tdix mille\n")
    assert rewrite(load(tmp_path / "numbers.txt"), ["10 000"]) == [{"dix mille": 0}]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0\t1\ta\ta\n1\t2\t@E.F.G@\t@E.F.G@\n2", "line 2: the special symbol @E.F.G@"),
        ("0\t1\t@_DEFAULT_SYMBOL_@\ta\n1", "line 1: the special symbol @_DEFAULT_SYMBOL_@"),
        ("0\t1\ta\tb\tnan\n1", "line 1: expected a cost"),
        ("0\t1\ta\tb\n1\t2\ta\n2", "line 2: expected an arc"),
        ("0\t1\ta\tb\n", "line 1: .* no final state"),
        ("0\t1\t1\t12\n1", "rule.syms"),
        ("0\t1\t@R.F@\t@R.F@\n1", "accepts nothing"),
        ("", "no arcs"),
    ],
)
def test_bad_text_is_refused_by_line_and_name(tmp_path, text, message):
    (tmp_path / "rule.att").write_text(text)
    with pytest.raises(FstmtError, match=message):
        load(tmp_path / "rule.att")


def test_the_grammar_option_says_how_a_grammar_is_used(cli, demo_model, tmp_path):
    (tmp_path / "hound.att").write_text("0 1 hound dog\n1\n")
    option = f"source,phrases={tmp_path}/hound.att"
    assert cli("translate", demo_model, "--grammar", option, stdin="The hound runs.").stdout == "El perro corre.\n"
    assert parse_grammar_option("soft,target=a=b.fst") == ("a=b.fst", {"hard": False, "place": "target"})
    assert parse_grammar_option("a=b.fst") == ("a=b.fst", {})
    for value in "source,phrase=a.fst", "hard,soft=a.fst":
        with pytest.raises(typer.BadParameter):
            parse_grammar_option(value)


def test_a_space_at_the_end_of_a_line_is_not_part_of_a_label(tmp_path):
    (tmp_path / "a.att").write_text("0\t1\tice\tglace \n1\t2\tcream\t<eps> \n2 \n")
    assert (
        rewrite(load(tmp_path / "a.att"), ["ice cream"])
        == rewrite(load(tmp_path / "a.att", tokens="word"), ["ice cream"])
        != [{}]
    )
