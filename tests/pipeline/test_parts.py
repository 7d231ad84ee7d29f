"""Cascades from parts, against pynini's own composition of the same parts."""

import gzip
import math
import random
from itertools import pairwise, permutations, product

import pytest
from exported import compose_in_pynini
from toy_data import toy_corpus

import fstmt
from fstmt.grammar.compiler_worker import _compile_variant
from fstmt.pipeline.families.importing import import_moses

pynini = pytest.importorskip("pynini")

SOURCE, TARGET = ["sa", "sb", "sé"], ["ta", "tb", "tç", "td"]
WIDE = {"beam": 100, "expansions": 2000}
LEXICON = "the\tle\t0.5\nthe\tla\t0.7\nwhite house\tmaison blanche\t0.1\ndog\tchien\nhouse\tmaison\nsees\tvoit\n"
FRENCH = ["le chien voit la maison", "la maison blanche", "le chien", "l' eau", "la maison", "Paris ."]


def make_symbols(words):
    table = pynini.SymbolTable()
    for word in ["<eps>", *words]:
        table.add_symbol(word)
    return table


SYMBOLS = make_symbols(SOURCE + TARGET)


def write_arpa(path, bigrams):
    """A model with these costs. Any other bigram has the log10 probability -4."""
    words = sorted({word for pair in bigrams for word in pair} | {"<unk>"})
    lines = ["\\data\\", f"ngram 1={len(words)}", f"ngram 2={len(bigrams)}", "\\1-grams:"]
    lines += [f"{-5 if word == '<unk>' else -3}\t{word}\t-1" for word in words]
    lines += ["\\2-grams:", *(f"{-cost / math.log(10)}\t{a} {b}" for (a, b), cost in bigrams.items()), "\\end\\"]
    path.write_text("\n".join(lines), "utf-8")
    return path


def write_french(path):
    framed = [["<s>", *line.split(), "</s>"] for line in FRENCH]
    return write_arpa(path, {pair: 1.0 for words in framed for pair in pairwise(words)})


def make_lm(rng, path, weight):
    """An ARPA file that lists every bigram, and the same model as an acceptor."""
    bigrams = {pair: rng.uniform(0.1, 3) for pair in product(["<s>", *TARGET], [*TARGET, "</s>"])}
    fst, state = pynini.Fst(), {word: number for number, word in enumerate(["<s>", *TARGET])}
    fst.add_states(len(state))
    for (before, word), cost in bigrams.items():
        if word == "</s>":
            fst.set_final(state[before], weight * cost)
        else:
            fst.add_arc(state[before], pynini.Arc(SYMBOLS.find(word), SYMBOLS.find(word), weight * cost, state[word]))
    return {"file": write_arpa(path, bigrams), "weight": weight}, fst.set_start(0)


def make_pairs(rng):
    """Every word has a translation, and so have some phrases."""
    sources = [*SOURCE, *(" ".join(rng.choices(SOURCE, k=rng.randint(1, 3))) for _ in range(6))]
    return [(source, " ".join(rng.choices(TARGET, k=rng.randint(1, 3))), rng.uniform(0, 2)) for source in sources]


def over_words(pairs, weight=1):
    with pynini.default_token_type(SYMBOLS):
        return pynini.union(*(pynini.cross(a, b) + pynini.accep("", weight * cost) for a, b, cost in pairs))


def labelled(fst):
    return fst.copy().set_input_symbols(SYMBOLS).set_output_symbols(SYMBOLS)


def over_bytes(pairs):
    return pynini.string_map((a, b, str(cost)) for a, b, cost in pairs)


def compile_here(fst, path):
    """Without the wait for a child process."""
    path.write_bytes(fst.write_to_string())
    return _compile_variant(path, "", "", "utf-8", False)


def assert_as_composed(system, rng, cascade, orders=lambda words: [words]):
    lines = [rng.choices(SOURCE, k=rng.randint(1, 4)) for _ in range(12)]
    for words, (best,) in zip(lines, system.nbest(list(map(" ".join, lines)), 1, threads=1), strict=True):
        given = pynini.union(*(pynini.accep(" ".join(order), token_type=SYMBOLS) for order in orders(words)))
        outputs = given @ cascade
        cost = float(pynini.shortestpath(outputs).paths().weight())
        ours = pynini.shortestpath(outputs @ pynini.accep(best.text, token_type=SYMBOLS))
        assert (-best.score, float(ours.paths().weight())) == pytest.approx((cost, cost), abs=5e-3)


SHAPES = {
    "finite, bytes": over_bytes,
    "finite, words": lambda pairs: labelled(over_words(pairs).optimize()),
    "closure, words": lambda pairs: labelled(over_words(pairs).star),
    "closure, words, optimised": lambda pairs: labelled(over_words(pairs).star.optimize()),
    "closure, bytes, optimised": lambda pairs: (over_bytes(pairs) + (" " + over_bytes(pairs)).star).optimize(),
    # The same relation, but with a state for whether the number of phrases is odd.
    "cyclic, words": lambda pairs: labelled((over_words(pairs) ** 2).star + over_words(pairs).ques),
    "cyclic, bytes": lambda pairs: (
        ((over_bytes(pairs) + " ") ** 2).star + (over_bytes(pairs) + " ").ques + over_bytes(pairs)
    ),
}


@pytest.mark.parametrize("reorders", [False, True])
@pytest.mark.parametrize("shape", SHAPES)
def test_a_transducer_and_two_language_models_cost_what_pynini_finds(tmp_path, shape, reorders):
    for seed in range(3):
        rng = random.Random(seed)
        pairs, lms = make_pairs(rng), [make_lm(rng, tmp_path / name, w) for name, w in (("a", 1.0), ("b", 0.4))]
        reorder = {"window": 4, "beam": 100, "states_per_word": 100} if reorders else {"method": "none"}
        table = compile_here(SHAPES[shape](pairs), tmp_path / "table.fst")
        parts = {"tables": table, "lms": [file for file, _ in lms], "reorder": reorder, "weights": {"distortion": 0}}
        system = fstmt.build(**parts, search=WIDE, tokenized=True)
        assert "optimised" in shape or ("table-cuts" in system.weights) == shape.startswith("cyclic")
        cascade = over_words(pairs).star @ lms[0][1] @ lms[1][1]
        assert_as_composed(system, rng, cascade, *[permutations] * reorders)


@pytest.mark.parametrize("shape", SHAPES)
def test_a_word_may_translate_as_nothing(tmp_path, shape):
    table = compile_here(SHAPES[shape]([("sa", "", 0), ("sb", "tb", 0)]), tmp_path / "table.fst")
    assert fstmt.build(tables=table, tokenized=True).translate(["sa sb sa", "", "sb new sa"]) == ["tb", "", "tb new"]


def test_a_transducer_keeps_its_state_from_word_to_word(tmp_path):
    rng = random.Random(0)
    odd, even = (over_words([(s, t, rng.random()) for s, t in product(SOURCE, TARGET[n::2])]) for n in (0, 1))
    alternating, (file, lm) = (odd + even).star + odd.ques, make_lm(rng, tmp_path / "lm", 1.0)
    system = fstmt.build(tables=labelled(alternating), lms=file, tokenized=True, search=WIDE)
    assert_as_composed(system, rng, alternating @ lm)
    assert system.translate("sa new sb").split()[1] == "new"


def test_tables_of_each_kind_stand_side_by_side_with_their_own_weights(tmp_path):
    rng = random.Random(1)
    pairs, (file, lm) = [make_pairs(rng) for _ in range(3)], make_lm(rng, tmp_path / "lm", 1.0)
    pairs[1] += [(a, b, cost / 2) for a, b, cost in pairs[0][:2]]
    for name, rows in zip(("one", "two"), pairs, strict=False):
        (tmp_path / name).write_text("".join(f"{a} ||| {b} ||| {math.exp(-c)}\n" for a, b, c in rows), "utf-8")
    (tmp_path / "own.tsv").write_text("".join(f"{a}\t{b or '<eps>'}\t{c}\n" for a, b, c in pairs[2]), "utf-8")
    tables = {"one": tmp_path / "one", "two": tmp_path / "two", "own": {"file": tmp_path / "own.tsv", "weight": 0.7}}
    weights = {"direct": 0.5, "two-direct": 0.9, "words": 0, "units": 0}
    system = fstmt.build(tables=tables, lms=file, weights=weights, tokenized=True, search=WIDE)
    assert_as_composed(system, rng, pynini.union(*map(over_words, pairs, (0.5, 0.9, 0.7))).star @ lm)
    machines, (best,) = system.machines(["sa sb sé"]), system.nbest("sa sb sé", 1)
    words, cost = compose_in_pynini(machines, next(machines.inputs()))
    assert (words, cost) == (best.text.split(), pytest.approx(-best.score, abs=5e-3))
    assert machines.tables["tuples"].num_symbols() == len(machines.symbols.tuples)


def test_a_closure_becomes_units_and_a_near_closure_does_not(tmp_path):
    rng = random.Random(2)
    pairs = [pair for _ in range(6) for pair in make_pairs(rng)]
    words, spelled, extra = over_words(pairs), over_bytes(pairs), over_words([("sa", "td td td td", 0)])
    single = over_words([(s, t, rng.random()) for s, t in product(SOURCE, TARGET)])
    closures = [
        labelled(words.star),
        labelled(words.plus),
        spelled + (" " + spelled).star,
        (spelled + " ").star + spelled,
    ]
    others = [extra + words.star, words.star + extra, words.star | extra, words + words.plus]
    others += [words.star + pynini.accep("", 1), (words + single).star + words.ques]
    for fst, is_listed in [*product(closures, [True]), *product(map(labelled, others), [False])]:
        system = fstmt.build(tables=compile_here(fst, tmp_path / "a.fst"), tokenized=True, search=WIDE)
        assert (len(system.model.units.features) > 2) == is_listed
        if is_listed:
            assert_as_composed(system, rng, words.star)


def test_the_closure_of_a_large_table_stays_small(tmp_path):
    words = [f"w{number}" for number in range(500)]
    symbols = make_symbols(words)
    rows = [(word, other, str(number)) for number, (word, other) in enumerate(zip(words, words[::-1], strict=True))]
    fst = pynini.string_map(rows, input_token_type=symbols, output_token_type=symbols).star
    grammar = compile_here(fst.set_input_symbols(symbols).set_output_symbols(symbols), tmp_path / "a.fst")
    assert len(grammar.machine.arcs.cost) < 10 * len(words)
    assert grammar.apply([["w1", "w2"]]) == [[("w498 w497", 3)]]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "lexicon.tsv").write_text(LEXICON + "the\tl'\t1\nwater\teau\nNew York\tNew York\nnew\tneuf\n", "utf-8")
    write_french(tmp_path / "fr.arpa")
    return tmp_path


def test_raw_text_keeps_its_case_and_punctuation(folder):
    system = fstmt.build(tables=folder / "lexicon.tsv", lms=folder / "fr.arpa")
    expected = {
        "The dog sees the white house.": "Le chien voit la maison blanche.",
        "the house": "la maison",
        "THE HOUSE!": "LA MAISON!",
        "The water (the house), Bob. The dog?": "L'eau (la maison), Bob. Le chien?",
        "New York sees the white dog.": "New York voit la white chien.",
    }
    assert system.translate(list(expected)) == list(expected.values())


def test_raw_text_is_protected_unless_the_tables_are_to_rewrite_numbers(folder, caplog):
    (folder / "numbers.tsv").write_text("100\tcent\n")
    parts = {"tables": [folder / "lexicon.tsv", folder / "numbers.tsv"], "lms": folder / "fr.arpa"}
    assert fstmt.build(**parts, protect=False).translate("dog 100") == "chien cent"
    assert "protect = false" not in caplog.text
    assert fstmt.build(**parts).translate("%s sees <b>the house</b> 100") == "%s voit <b>la maison</b> 100"
    assert "protect = false" in caplog.text


def test_a_moses_table_reads_raw_text_without_its_escapes(folder):
    (folder / "table.gz").write_bytes(gzip.compress(b"it &apos;s ||| c&apos; est ||| 1\nMr. ||| M. ||| 1\n"))
    assert fstmt.build(tables=folder / "table.gz").translate("It's Mr. Li.") == "C'est M. Li."


def test_a_language_model_sees_words_that_no_table_has(folder):
    grammar = fstmt.Grammar.of(folder / "lexicon.tsv", place="units")
    (folder / "dummy").write_text("zzz ||| zzz ||| 1\n")
    source, target = toy_corpus(20)
    settings = {"ngrams.lm.arpa": str(folder / "fr.arpa"), "tune.iterations": 0, "classes": 4, "weights.lm": 1}
    fstmt.train("monotone", folder / "trained", source=source, target=target, tokenized=True, settings=settings)
    for system in [
        fstmt.build(grammars=grammar, lms=folder / "fr.arpa", tokenized=True),
        import_moses(folder / "dummy", [folder / "fr.arpa"]) | grammar,
        fstmt.load(folder / "trained") | grammar,
    ]:
        lines = ["the house", "the home", "the maison"]
        for (best,) in system.with_glossary({"home": "maison"}).nbest(lines, 1):
            assert (best.text, best.features["lm"]) == ("la maison", pytest.approx(-3, abs=1e-3))


def test_a_file_of_parts_is_built_tuned_and_explained(folder, cli):
    (folder / "terms.tsv").write_text("cat\tchat\n")
    (folder / "slang.tsv").write_text("doggo\tdog\n")
    (folder / "cascade.toml").write_text(
        'tables = "lexicon.tsv"\nglossaries = ["terms.tsv"]\n[lms.french]\nfile = "fr.arpa"\n'
        '[grammars.slang]\nfile = "slang.tsv"\nplace = "source"\n[reorder]\nwindow = 2\n'
    )
    cli("build", folder / "cascade.toml", "-o", folder / "model", "--set", "weights.french=0.01")
    system, lines = fstmt.load(folder / "model"), ["The doggo sees the house.", "Le chien voit la maison."]
    assert system.translate([lines[0], "cat"]) == ["Le chien voit le maison.", "chat"]
    assert fstmt.retune(system, lines[:1] * 50, lines[1:] * 50, threads=1).translate(lines[0]) == lines[1]
    assert (["white", "house"], ["maison", "blanche"]) in [each[1:3] for each in system.explain("white house").pieces]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('tables = "lexicon.tsv"\n[lms.fr]\nfile = "absent"', "line 2: lms.fr names .*absent, but there is no such"),
        ('tables = "lexicon.tsv"\nlms = ["absent"]', "line 2: .*absent, but there is no such"),
        ('[tables.mine]\nfile = "lexicon.tsv"\nwieght = 2', "line 3: .*nearest is tables.mine.weight"),
        ('tables = "lexicon.tsv"\n[reorder]\nmethod = "btg"', "line 3: reorder.method cannot be 'btg'"),
        ('tables = "lexicon.tsv"\n[weights]\nlm = 1', "no feature lm"),
        ('tables.words = "lexicon.tsv"', "called words"),
        ('tables = "lexicon.tsv"\nglossaries = ["absent"]', "line 2: .*absent is no file"),
        ('tables = "lexicon.tsv"\n[glossaries]\nfile = "lexicon.tsv"', "line 2: glossaries must be a list of files"),
        ("tables = 3", "line 1: .*name of a file"),
        ('lms = "fr.arpa"', "something to translate with"),
    ],
)
def test_a_mistake_in_the_file_is_named(folder, text, message):
    (folder / "cascade.toml").write_text(text)
    with pytest.raises(fstmt.FstmtError, match=message):
        fstmt.build(folder / "cascade.toml")
