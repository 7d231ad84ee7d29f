import ast
from graphlib import TopologicalSorter
from pathlib import Path

import openpyxl
import polib
import pytest
from runs import as_run

import fstmt
from fstmt.components.glossary import Glossary
from fstmt.core.errors import FstmtError
from fstmt.formats.given import read_given
from fstmt.formats.glossaries import GlossaryReader
from fstmt.formats.lexicons import LexiconReader
from fstmt.formats.pairs import PairReader, read_pairs
from fstmt.system.documents import translate_document
from fstmt.system.user_files import read_glossary


def write(path, text):
    path.write_text(text)
    return path


def catalogue(path, language, target):
    return write(path, f'msgid ""\nmsgstr "Language: {language}\\n"\n\nmsgid "dog"\nmsgstr "{target}"\n')


def test_a_folder(tmp_path):
    polib.pofile(catalogue(tmp_path / "a.po", "de", r"K\303\266ter")).save_as_mofile(tmp_path / "a.mo")
    catalogue(tmp_path / "b.po", "en_GB", "hound")
    polib.pofile(catalogue(tmp_path / "c.txt", "de_DE", "Hund")).save_as_mofile(tmp_path / "c.mo")
    book = openpyxl.Workbook()
    for row in [("German", "English"), ("Katze", "cat")]:
        book.active.append(row)
    book.save(tmp_path / "d.xlsx")
    assert read_pairs(tmp_path, languages=("en", "de")).target == ["Köter", "Hund", "Katze"]
    with pytest.raises(FstmtError, match="differ in their languages"):
        read_pairs(tmp_path)


def test_python_pairs():
    for given in ({"a": "b"}, zip("a", "b", strict=True), [{"target": "b", "source": "a"}]):
        assert list(read_given(given, PairReader())[0].texts()) == [("a", "b")]


def test_a_lexicon(tmp_path):
    pairs = LexiconReader().read_file(write(tmp_path / "a.txt", ";;; note\nAB  EY B # a name\nAB(2) 0.5 AE B\n"))
    assert (list(pairs.texts()), pairs.counts) == ([("AB", "EY B"), ("AB", "AE B")], [1, 0.5])


@pytest.mark.parametrize(
    "text",
    ["status,source,target\napproved,a,b\nforbidden,c,d", "source,target,forbidden\na,b,no\nc,d,yes", "Title\na,b\n,d"],
)
def test_forbidden_terms(tmp_path, text):
    assert read_glossary(write(tmp_path / "a.csv", text)) == Glossary({"a": ["b"]}, ["d"])


def test_a_document_for_another_language(tmp_path):
    assert (
        translate_document(catalogue(tmp_path / "a.po", "de_AT", ""), as_run(list), languages=("en", "de")).filled == 1
    )
    with pytest.raises(FstmtError, match="zh-tw"):
        translate_document(catalogue(tmp_path / "a.po", "zh_TW", ""), as_run(list), languages=("en", "zh-cn"))


def test_a_repeated_option(cli):
    assert "takes one value" in cli("translate", "model", "--beam", 1, "--beam=2", fails=True).stderr


def test_a_setting_takes_one_value(cli):
    show = "recipe", "show", "default", "--set", "search.beam=3"
    assert "search.beam takes one value" in cli(*show, "--set=search.beam = 4", fails=True).stderr
    assert "beam = 3" in cli(*show, "--set", "search.beam=3", "--set", "search.expansions=9").stdout


def test_sheets_of_notes_are_not_read_as_pairs(tmp_path):
    book = openpyxl.Workbook()
    book.active.append(("Speaker", "Village"))
    sheet = book.create_sheet()
    sheet.append(("water", "su"))
    book.save(tmp_path / "a.xlsx")
    assert read_pairs(tmp_path / "a.xlsx").source == ["Speaker", "water"]
    sheet.insert_rows(1)
    sheet["A1"], sheet["B1"] = "English", "Turkish"
    book.save(tmp_path / "a.xlsx")
    assert read_pairs(tmp_path / "a.xlsx").source == ["water"]
    assert read_pairs(tmp_path / "a.xlsx", columns=(1, 2)).source == ["Speaker", "water"]


def test_one_known_language_does_not_choose_among_three(tmp_path):
    path = write(tmp_path / "a.csv", "English,Russian,Turkish\nwindow,okno,cam\nfile,fajl,")
    with pytest.raises(FstmtError, match=r"line 1: .*only tr is known.*--languages"):
        read_pairs(path, languages=("", "tr"))


@pytest.fixture(scope="module")
def english_to_german():
    return fstmt.train(pairs=[("dog", "Hund"), ("cat", "Katze")], languages=("en", "de"))


@pytest.mark.parametrize("method", ["with_memory", "with_glossary"])
def test_the_models_languages_choose_columns_and_files(english_to_german, tmp_path, method):
    customise = getattr(english_to_german, method)
    write(tmp_path / "a.csv", "French,German,English\nmatou,Mieze,cat")
    catalogue(tmp_path / "b.po", "de_AT", "Köter")
    french = catalogue(tmp_path / "c.po", "fr", "cabot")
    assert customise(tmp_path).translate(["cat", "dog"]) == ["Mieze", "Köter"]
    with pytest.raises(FstmtError, match="to fr, not en to de"):
        customise(french)


def test_explain_reads_several_files_in_the_models_direction(english_to_german, cli, tmp_path):
    english_to_german.save(tmp_path / "model")
    first = write(tmp_path / "a.tsv", "old dog\talter Hund")
    second = write(tmp_path / "b.tsv", "German\tEnglish\nnasser Hund\twet dog")
    output = cli("explain", tmp_path / "model", "dog", "--pairs", first, "--pairs", second).stdout
    assert "2 of 2" in output


@pytest.mark.parametrize(
    ("lexicon", "expected"),
    [
        (";;; A lexicon\nTAB  T AE B\nBAT  B AE T\nAT  AE T # a preposition\n", ["AE T"]),
        ("TAB\tT AE B\nBAT\tB AE T\nAT\tAE T\nAT(2)\tAH T # unstressed\n", ["AE T", "AH T"]),
        ("TAB\tT AE B\nBAT\t1.0\tB AE T\nAT\t0.2\tAE T\nAT\t0.99\t0.1\t1.02\t0.98\tAH T\n", ["AH T", "AE T"]),
    ],
)
def test_a_model_of_a_lexicon_gives_only_its_pronunciations(tmp_path, lexicon, expected):
    system = fstmt.train("g2p", pairs=write(tmp_path / "lexicon.txt", lexicon))
    assert [each.text for each in system.nbest("AT", 5)] == expected


def test_the_readers_have_no_import_circles():
    imports = {
        f"fstmt.formats.{path.stem}": [
            node.module for node in ast.walk(ast.parse(path.read_text())) if isinstance(node, ast.ImportFrom)
        ]
        for path in Path(fstmt.__file__).with_name("formats").glob("*.py")
    }
    order = list(TopologicalSorter(imports).static_order())  # raises CycleError
    assert order.index("fstmt.formats.collection") < order.index("fstmt.formats.pairs")


@pytest.mark.parametrize(
    ("tags", "wanted", "expected"),
    [
        (["pt", "pt_BR"], "pt", ["pt"]),
        (["pt", "pt_BR"], "pt_PT", ["pt"]),
        (["pt", "pt_BR"], "pt_BR", ["pt_BR"]),
        (["de", "de_DE"], "de_DE", ["de", "de_DE"]),
        (["de", "de_CH"], "de_AT", ["de"]),
        (["sv", "sv_FI", "sv_SE"], "sv", ["sv", "sv_SE"]),
    ],
)
def test_regional_varieties_are_not_mixed(tmp_path, tags, wanted, expected):
    for tag in tags:
        catalogue(tmp_path / f"{tag}.po", tag, tag)
    assert read_pairs(tmp_path, languages=("en", wanted)).target == expected


def test_tables_named_for_other_languages_are_skipped(tmp_path):
    write(tmp_path / "de.tsv", "dog\tHund\n")
    write(tmp_path / "fr.tsv", "dog\tchien\n")
    assert read_pairs(tmp_path, languages=("en", "de")).target == ["Hund"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("source,target,status\ndog,Köter,not allowed\n", ("", "Köter")),
        ("source,target,approved\ndog,Köter,no\n", ("", "Köter")),
        ("source,target,approved\ndog,Hund,yes\n", ("dog", "Hund")),
        ("en,de,fr,de status,fr status\ndog,Hund,clebs,approved,forbidden\n", ("dog", "Hund")),
        ("en,de,fr,de status,fr status\ndog,Köter,chien,forbidden,approved\n", ("", "Köter")),
        ("en,de,it\nbanned,verboten,banned\n", ("banned", "verboten")),
    ],
)
def test_only_a_terms_own_status_forbids_it(tmp_path, text, expected):
    (pairs,) = read_given(write(tmp_path / "terms.csv", text), GlossaryReader("utf-8", ("en", "de")))
    assert list(pairs.texts()) == [expected]
