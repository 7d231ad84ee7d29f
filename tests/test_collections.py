import openpyxl
import polib
import pytest

from fstmt.core.errors import FstmtError
from fstmt.formats.given import read_given
from fstmt.formats.lexicons import LexiconReader
from fstmt.formats.pairs import PairReader, read_pairs
from fstmt.system.custom.customise import read_glossary
from fstmt.system.custom.glossary import Glossary
from fstmt.system.documents import translate_document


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
    assert translate_document(catalogue(tmp_path / "a.po", "de_AT", ""), list, languages=("en", "de")).filled == 1
    with pytest.raises(FstmtError, match="zh-tw"):
        translate_document(catalogue(tmp_path / "a.po", "zh_TW", ""), list, languages=("en", "zh-cn"))


def test_a_repeated_option(cli):
    assert "takes one value" in cli("translate", "model", "--beam", 1, "--beam=2", fails=True).stderr
