"""No command's output replaces what it reads, or anyone's translations."""

import gzip
import shutil
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fstmt.cli.app import app
from fstmt.core.errors import FstmtError
from fstmt.system import documents

BLANK = 'msgid "The dog is black."\nmsgstr ""\n'
MEMORY = 'msgid "The dog is black."\nmsgstr "Negro es el can."\n'
XLIFF = (
    '<xliff version="1.2"><file source-language="en" target-language="es"><body>'
    '<trans-unit id="1"><source>The dog is black.</source>{}</trans-unit></body></file></xliff>'
)


@pytest.fixture
def run(demo_model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("fstmt.cli.document_output.cache_folder", lambda: tmp_path / "cache")
    Path("in.po").write_text(BLANK)
    Path("terms.tsv").write_text("dog\tcan\n")
    Path("a.plf").write_text("((('la',0,1),),(('ola',0,1),),)\n")

    def run(command):
        words = [str(demo_model) if word == "MODEL" else word for word in command.split()]
        assert CliRunner().invoke(app, words, catch_exceptions=False).exit_code == 0

    return run


def refused(run, command, path, message):
    before = Path(path).read_bytes()
    with pytest.raises(FstmtError, match=message):
        run(command)
    assert Path(path).read_bytes() == before


@pytest.mark.parametrize("output", ["tm/memory.po", "soft.po", "hard.po", "terms.tsv"])
@pytest.mark.parametrize("memory", ["tm/memory.po", "tm"])
def test_a_memory_or_glossary_is_not_replaced_under_any_name(run, memory, output):
    Path("tm").mkdir()
    Path("tm/memory.po").write_text(MEMORY)
    Path("soft.po").symlink_to("tm/memory.po")
    Path("hard.po").hardlink_to("tm/memory.po")
    refused(run, f"translate MODEL in.po --memory {memory} --glossary terms.tsv -o {output}", output, "of the inputs")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("out.po", MEMORY),
        ("out.po", "#, fuzzy\n" + MEMORY),
        ("out.po", '#~ msgid "Old"\n#~ msgstr "Viejo"\n'),
        ("out.po", 'msgid "a"\nmsgid_plural "b"\nmsgstr[0] ""\nmsgstr[1] "c"\n'),
        ("out.po", MEMORY + "<<<<<<< HEAD\n"),
        ("out.xlf", XLIFF.format("<target>Negro es el can.</target>")),
        ("out.tsv", "dog\tcan\n"),
    ],
)
def test_other_translations_are_not_replaced(run, name, text):
    Path(name).write_text(text)
    Path("in.xlf").write_text(XLIFF.format(""))
    source = "in.xlf" if name.endswith(".xlf") else "in.po"
    refused(run, f"translate MODEL {source} -o {name}", name, "would be lost|no PO or XLIFF|another format")


@pytest.mark.parametrize(
    ("source", "output"), [("in.po", "out.po"), ("in.po", "out.po.gz"), ("in.po", "out"), ("in.xlf", "out.xlf")]
)
def test_a_rerun_replaces_its_own_draft_until_someone_edits_it(run, source, output):
    Path("in.xlf").write_text(XLIFF.format(""))
    opened = gzip.open if output.endswith(".gz") else open
    command = f"translate MODEL {source} -o {output}"
    run(command)
    shutil.rmtree("cache")
    run(command)
    run(f"{command} --glossary terms.tsv")
    with opened(output, "rt") as file:
        draft = file.read()
    assert "El can es negro." in draft
    with opened(output, "wt") as file:
        file.write(draft.replace("El can", "El chucho"))
    refused(run, command, output, "would be lost|no PO or XLIFF")


def test_the_draft_of_another_document_is_not_replaced(run):
    Path("other.po").write_text(BLANK.replace("dog", "cat"))
    run("translate MODEL in.po -o out.po")
    refused(run, "translate MODEL other.po -o out.po", "out.po", "would be lost")


@pytest.mark.parametrize("old", ["", BLANK, 'msgid ""\nmsgstr "Language: es\\n"\n\n' + BLANK])
def test_a_file_without_translations_is_replaced(run, old):
    Path("out.po").write_text(old)
    run("translate MODEL in.po -o out.po")
    assert "El perro es negro." in Path("out.po").read_text()


def test_a_translators_comment_is_not_lost(run):
    Path("out.po").write_text("# Keep it short.\n" + BLANK)
    refused(run, "translate MODEL in.po -o out.po", "out.po", "comments")


@pytest.mark.parametrize(("suffix", "text"), [(".pot", BLANK), (".xlf", XLIFF.format(""))])
def test_another_untranslated_document_is_not_replaced(run, suffix, text):
    Path(f"in{suffix}").write_text(text)
    Path(f"other{suffix}").write_text(text.replace("dog", "cat"))
    refused(run, f"translate MODEL in{suffix} -o other{suffix}", f"other{suffix}", "other source texts")


@pytest.mark.parametrize("output", ["out.mo", "out.xlf", "out.tmx.gz"])
def test_an_output_is_not_named_for_another_format(run, output):
    with pytest.raises(FstmtError, match="does not convert"):
        run(f"translate MODEL in.po -o {output}")
    assert not Path(output).exists()


def test_a_draft_in_a_folder_of_memories_can_be_made_again_until_it_is_edited(run):
    Path("tm").mkdir()
    command, draft = "translate MODEL in.po --memory tm -o tm/draft.po", Path("tm/draft.po")
    for translation in ("Negro es el can.", "Negro es el chucho."):
        Path("tm/memory.po").write_text(MEMORY.replace("Negro es el can.", translation))
        run(command)
        assert translation in draft.read_text()
    draft.write_text(draft.read_text().replace("chucho", "perrito"))
    refused(run, command, draft, "one of the inputs")


def test_filling_in_place_keeps_what_was_there_and_what_is_saved_meanwhile(run, monkeypatch):
    Path("in.po").write_text(BLANK + '\nmsgid "Cat"\nmsgstr "Minino"\n')
    run("translate MODEL in.po --memory in.po -o in.po")
    assert all(text in Path("in.po").read_text() for text in ("El perro es negro.", "Minino"))
    real = documents.translate_document
    Path("in.po").write_text(BLANK)
    monkeypatch.setattr(documents, "translate_document", lambda *all: (real(*all), Path("in.po").write_text(MEMORY))[0])
    with pytest.raises(FstmtError, match="changed while"):
        run("translate MODEL in.po -o in.po")
    assert Path("in.po").read_text() == MEMORY


@pytest.mark.parametrize(
    ("command", "kept"),
    [
        ("lm train in.po -o terms.tsv", "terms.tsv"),
        ("lattice convert a.plf --to openfst -o in.po", "in.po"),
        ("lattice convert a.plf --to cn -o terms.tsv", "terms.tsv"),
        ("lattice convert d --to plf -o d/a.plf", "d/a.plf"),
        ("lattice convert a.plf --to openfst --symbols d/words.syms -o d", "d/words.syms"),
        ("explain MODEL dog --source a.html --target a.html --html a.html", "a.html"),
        ("explain MODEL dog --html a.html", "a.html"),
    ],
)
def test_other_commands_keep_their_inputs_and_files_of_other_kinds(run, command, kept):
    Path("d").mkdir()
    shutil.copy("a.plf", "d")
    Path("d/words.syms").write_text("<eps> 0\n")
    Path("a.html").write_text("dog\n")
    refused(run, command, kept, "of the inputs|exists and is not")


@pytest.mark.parametrize(
    "command",
    [
        "lm train in.po -o lm.gz",
        "explain MODEL dog --html why.html",
        "lattice convert . --to slf -o sub",
        *(f"lattice convert a.plf --to {to} -o x.out" for to in ("slf", "plf", "moses-plf", "cn", "mesh", "openfst")),
        "lattice convert a.plf --to openfst-binary -o x.out",
    ],
)
def test_other_commands_can_be_run_again(run, command):
    run(command)
    run(command)


def test_a_model_does_not_replace_a_compiled_grammar(run, demo_system):
    pytest.importorskip("pynini")
    run("grammar compile terms.tsv -o compiled")
    with pytest.raises(FstmtError, match="another kind"):
        demo_system.save("compiled")
    run("grammar apply compiled in.po")
