import html
import shutil
from itertools import pairwise

import numpy as np
import pytest
from exported import compose_in_pynini, run_readme, word_of

import fstmt
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import Vocab
from fstmt.formats.symbol_tables import read_symbols
from fstmt.ngram.arpa import read_arpa
from fstmt.ngram.compile import compile_model
from fstmt.ngram.score import score_sentences
from fstmt.system.export.folder import write_export
from fstmt.system.export.machines import Machines
from fstmt.system.export.symbols import name_words

pynini = pytest.importorskip("pynini")

SENTENCES = ["The black dog sleeps in the garden.", "Where is the white horse?", "Zoltan reads a green book."]
ODD = ["<s>", "</s>", "<unk>", "<eps>", "<phi>", "\\<s>", "|", "|||", "[]", "(((", "_", "}", "#", "\\", "&apos;"]
ODD += ["&#95;", "a_b", "a|0", "a", "b", "x\u3000y"]


def needs(tool):
    return pytest.mark.skipif(not shutil.which(tool), reason=f"needs OpenFst's {tool}")


def best(system, sentence):
    """The decoder's tokens and cost, with no pruning."""
    found = system.with_search(np.inf, 100_000).lattice(sentence).best()
    return found.words, pytest.approx(found.cost, abs=5e-3)


@pytest.fixture(scope="module")
def odd_system():
    random = np.random.default_rng(0)
    rows = [random.integers(len(ODD), size=random.integers(1, 5)) for _ in range(300)]
    source, target = ([" ".join(ODD[word - shift] for word in row) for row in rows] for shift in (0, 1))
    settings = {"classes": 3, "ngrams": {"-my lm/$(x)": {"over": "words", "order": 2}}}
    return fstmt.train(source=source, target=target, tokenized=True, settings=settings, threads=1)


@pytest.fixture(scope="module")
def odd_export(odd_system, tmp_path_factory):
    folder = tmp_path_factory.mktemp("odd")
    write_export(Machines(odd_system.model, [" ".join(ODD[:6]), " ".join([*ODD[6:], "new|_"])]), folder)
    return folder


@needs("fstcompose")
def test_the_command_line_tools_reproduce_our_translations(cli, demo_model, demo_system, tmp_path):
    cli("export", demo_model, "-o", tmp_path / "out", "--input", "-", stdin="\n".join(SENTENCES))
    for number, sentence in enumerate(SENTENCES, 1):
        words, cost = run_readme(tmp_path / "out", number=number)
        assert (words, cost) == best(demo_system, sentence)
        assert demo_system.model.text.restore(words, sentence) == demo_system.translate(sentence)


@needs("fstspecial")
def test_failure_arcs_are_exact_with_a_phi_matcher(demo_system, tmp_path):
    write_export(Machines(demo_system.model, SENTENCES, "failure"), tmp_path)
    for number, sentence in enumerate(SENTENCES, 1):
        assert run_readme(tmp_path, number=number) == best(demo_system, sentence)


@needs("fstcompose")
@pytest.mark.parametrize("backoff", ["expanded", pytest.param("failure", marks=needs("fstspecial")), "epsilon"])
def test_a_forbidden_term_holds_under_every_kind_of_back_off(demo_system, tmp_path, backoff):
    write_export(demo_system.with_glossary(forbidden=["perro negro"]).machines(["The black dog."], backoff), tmp_path)
    words, _ = run_readme(tmp_path)
    assert "perro" in words
    assert ("perro", "negro") not in pairwise(words)


@needs("fstcompose")
def test_an_export_without_sentences_takes_an_input_made_by_hand(demo_system, tmp_path):
    write_export(Machines(demo_system.model, backoff="epsilon"), tmp_path)
    assert set(run_readme(tmp_path)[0]) <= set(demo_system.model.target_vocab.words)
    assert "NOT exact" in (tmp_path / "README.md").read_text()


def test_components_compose_in_pynini(demo_system):
    machines = Machines(demo_system.model, SENTENCES)
    for sentence, lattice in zip(SENTENCES, machines.inputs(), strict=True):
        assert compose_in_pynini(machines, lattice) == best(demo_system, sentence)


@needs("fstcompose")
def test_odd_tokens_and_feature_names_go_through_the_tools(odd_system, odd_export):
    assert run_readme(odd_export) == best(odd_system, " ".join(ODD[:6]))
    assert run_readme(odd_export, number=2) == best(odd_system, " ".join([*ODD[6:], "new|_"]))


def test_symbol_tables_read_back(odd_system, odd_export):
    for path in odd_export.glob("*.syms"):
        table = read_symbols(path)
        assert list(table) == list(range(len(table)))
        assert dict(pynini.SymbolTable.read_text(str(path))) == table
    assert [*map(word_of, read_symbols(odd_export / "source.syms").values())][4:] == odd_system.model.source_vocab.words
    tuples = list(read_symbols(odd_export / "tuples.syms").values())[4 : odd_system.model.tuples.size]
    targets = [[word_of(word) for word in name.split("|")[1].split("_") if word] for name in tuples]
    assert targets == odd_system.model.target_vocab.decode(odd_system.model.tuples.target)[4:]


def test_white_space_in_a_word_is_escaped():
    assert name_words(Vocab(["a b", "a&#32;b", "R&D"]))[4:] == ["a&#32;b", "a&#38;#32;b", "R&D"]


def test_arpa_files_score_as_the_model_does(odd_system, odd_export):
    model = odd_system.model
    for scorer in (each for each in Machines(model).scorers if "my" not in each.name):
        ngrams, vocab = read_arpa(odd_export / f"{scorer.name}.arpa")
        names = read_symbols(odd_export / f"{scorer.name}.model.syms")
        ids = np.array([vocab.add_symbol(name) for name in names.values()], np.int32)
        text = (model.units.words if scorer.reads == "words" else model.units.tuples).mapped(scorer.labels)
        theirs = compile_model(ngrams)
        expected = score_sentences(scorer.fst, text, scorer.fst.start, True)
        assert score_sentences(theirs, text.mapped(ids), theirs.start, True) == pytest.approx(expected, abs=1e-3)


def test_the_phrase_table_reads_back(odd_system, odd_export):
    lines = (odd_export / "phrase-table").read_bytes().splitlines()
    assert lines == sorted(lines) and len(lines) == odd_system.model.units.words.size - 2
    table = {}
    for source, target, scores in (line.decode().split(" ||| ") for line in lines):
        table[html.unescape(source), html.unescape(target)] = list(map(float, scores.split()))
    assert all(len(scores) == 4 and 0 < min(scores) <= max(scores) <= 1 for scores in table.values())
    assert all(table[word, ODD[place - 1]][2] > 0.8 for place, word in enumerate(ODD))


def test_a_letter_model_is_one_transducer(tmp_path):
    random, sounds = np.random.default_rng(0), {"a": "AA", "ch": "CH", "x": "K S", "t": "T", "o": "OW", "c": "K"}
    words = [random.choice(list(sounds), random.integers(1, 7)) for _ in range(400)]
    pairs = [("".join(word), " ".join(map(sounds.get, word))) for word in words]
    system = fstmt.train("g2p", pairs=pairs, threads=1)
    write_export(Machines(system.model), tmp_path)
    fst = pynini.Fst.read(str(tmp_path / "model.fst"))
    word = pynini.accep(" ".join("taxochacot"), token_type=fst.input_symbols())
    answer = pynini.shortestpath(word @ fst).string(fst.output_symbols())
    assert answer == system.translate("taxochacot") == "T AA K S OW CH AA K OW T"
    if shutil.which("fstcompose"):
        assert set(run_readme(tmp_path, block=1)[0]) <= set(system.model.target_vocab.words)


def test_a_folder_in_use_is_refused(cli, demo_model, tmp_path):
    (tmp_path / "README.md").write_text("mine")
    assert "not an empty folder" in cli("export", demo_model, "-o", tmp_path, fails=True).stderr
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_failed_export_leaves_nothing(demo_system, tmp_path, monkeypatch):
    monkeypatch.setattr("fstmt.fst.openfst.MAX_EXPANDED_ARCS", 100)
    with pytest.raises(FstmtError, match="failure arcs"):
        write_export(Machines(demo_system.model, backoff="expanded"), tmp_path / "out")
    assert not list(tmp_path.iterdir())
