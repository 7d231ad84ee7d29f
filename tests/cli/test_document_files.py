"""Which files `translate` takes for documents, which it refuses, and where it writes them."""

from pathlib import Path

import pytest
from typer.testing import CliRunner

from fstmt.cli.app import app
from fstmt.core.errors import FstmtError


@pytest.fixture
def translate(demo_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fstmt.cli.document_output.cache_folder", lambda: tmp_path / "cache")
    Path("in.html").write_text("<p>The dog runs.</p>")
    return lambda *words: CliRunner().invoke(app, ["translate", str(demo_model), *words], catch_exceptions=False).stdout


def test_a_document_comes_out_in_its_own_format(translate):
    translate("in.html", "-o", "out.htm")
    assert Path("out.htm").read_text() == translate("in.html") == "<p>El perro corre.</p>"


def test_no_source_and_no_edited_translation_is_replaced(translate):
    Path("link.html").symlink_to("in.html")
    Path("copy.html").write_text(Path("in.html").read_text())
    translate("in.html", "-o", "out.html")
    Path("in.html").write_text("<p>The cat runs.</p>")
    translate("in.html", "-o", "out.html")
    assert "gato" in Path("out.html").read_text()
    Path("out.html").write_text("<p>Corre el gato.</p>")
    for name in ("in.html", "link.html", "copy.html", "out.html"):
        before = Path(name).read_bytes()
        with pytest.raises(FstmtError, match=name):
            translate("in.html", "-o", name)
        assert Path(name).read_bytes() == before
    with pytest.raises(FstmtError, match="does not convert"):
        translate("in.html", "-o", "out.docx")


def test_json_is_speech_or_strings_by_its_content(translate):
    Path("a.json").write_text(
        '{"text": "The dog runs.", "segments": [{"start": 0, "end": 1, "text": "The dog runs."}]}'
    )
    Path("b.json").write_text('{"text": "The dog runs.", "game": {"alternatives": ["The dog runs."]}}')
    assert translate("a.json") == "El perro corre.\n"
    assert translate("b.json") == Path("b.json").read_text().replace("The dog runs", "El perro corre")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.PDF", "", "PDF files; .*docx"),
        ("a.yml", "a: b", "settings and data; .*XLIFF"),
        ("a.csv", "a,b", "tables"),
        ("a.tmx", "<tmx/>", "translation memories; .*--memory"),
        ("a.xml", "<!-- <resources> --><book>a</book>", "XML other than"),
        ("report", "%PDF-1.4", "PDF files"),
        ("app.ts", '<?xml version="1.0"?><TS/>', "XML other than.*--format text"),
    ],
)
def test_other_structured_files_are_refused(translate, name, content, message):
    Path(name).write_text(content)
    Path("plain.txt").write_text("The dog runs.\n")
    with pytest.raises(FstmtError, match=f"{name}: fstmt does not translate {message}"):
        translate("plain.txt", name)


@pytest.mark.parametrize("words", ["a.pl", "a.ts", "a.yml --format text", "a.md --format text"])
def test_lines_are_still_read(translate, words):
    Path(words.split()[0]).write_text("The dog runs.\nThe dog runs.\n")
    assert translate(*words.split()) == "El perro corre.\n" * 2
