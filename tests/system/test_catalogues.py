"""Filling PO and XLIFF files: templates, plural forms, accelerators, notes, and the statuses of other tools."""

import gettext
import random
import shutil
import subprocess
from io import StringIO
from xml.etree import ElementTree

import polib
import pytest
from babel import Locale
from babel.messages.pofile import read_po

import fstmt
from fstmt import Result
from fstmt.cascade.results import Flag, Notice
from fstmt.formats.pair_reader import PairReader
from fstmt.system.documents import translate_document
from fstmt.text.counters import find_count

HEADER = 'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset={}\\n"\n{}\n'
POLISH = '"Plural-Forms: nplurals=3; plural=n==1 ? 0 : n%10>=2 && n%10<=4 && (n%100<12 || n%100>14) ? 1 : 2;\\n"\n'
TEMPLATE = '"Language: \\n"\n"Plural-Forms: nplurals=INTEGER; "\n"plural=EXPRESSION;\\n"\n'
FILES = '#, c-format\nmsgid "%d file"\nmsgid_plural "%d files"\nmsgstr[0] ""\nmsgstr[1] ""\n'
NOUNS = {"file": "plik", "byte": "bajt", "folder": "katalog", "item": "element", "image": "obraz", "disk": "dysk"}


def shout(line):
    return Result(line.upper().replace("%D", "%d"))


def flagged(*messages):
    return lambda line: shout(line)._replace(flags=[Flag("length", message) for message in messages])


@pytest.fixture
def fill(tmp_path):
    def filled(name, text, answer=shout, language="", encoding="utf-8"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        document = translate_document(tmp_path / name, lambda lines: list(map(answer, lines)), languages=("", language))
        return document.data.decode(encoding), document.filled

    return filled


def check_with_gettext(text):
    if shutil.which("msgfmt"):
        done = subprocess.run(["msgfmt", "-cf", "-o", "-", "-"], input=text.encode(), capture_output=True, check=False)
        assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("header", [HEADER.format("CHARSET", TEMPLATE), HEADER.format("UTF-8", ""), ""])
@pytest.mark.parametrize(("language", "name"), [("pl", "pl"), ("zh-cn", "zh_CN"), ("ar", "ar"), ("de", "de")])
def test_a_template_gets_the_forms_of_the_language(fill, header, language, name, ending):
    text, filled = fill(
        "a.pot", (header + FILES).replace("\n", ending), lambda line: Result(f"%d é{line.number}"), language
    )
    check_with_gettext(text)
    catalogue, category = polib.pofile(text), Locale.parse(name).plural_form
    select = gettext.c2py(catalogue.metadata["Plural-Forms"].partition("plural=")[2].rstrip(";"))
    forms = catalogue[0].msgstr_plural
    assert (filled, catalogue.metadata["Language"], text.count("\n")) == (1, name, text.count(ending))
    assert len(forms) == len(set(map(category, range(200))))
    assert all(category(int(forms[select(count)][4:])) == category(count) for count in range(200))


@pytest.mark.parametrize("language", ["", "de"])
@pytest.mark.parametrize("encoding", ["utf-8", "latin-1", "cp1252"])
def test_a_file_without_a_header_gets_one(tmp_path, language, encoding):
    (path := tmp_path / "a.po").write_bytes('msgid "café"\nmsgstr ""\n'.encode(encoding))
    path.write_bytes(translate_document(path, lambda lines: list(map(shout, lines)), encoding, ("", language)).data)
    if shutil.which("msgfmt"):
        subprocess.run(["msgfmt", "-cf", "-o", tmp_path / "a.mo", path], capture_output=True, check=True)
    catalogue = polib.pofile(str(path))
    assert (catalogue[0].msgstr, catalogue.metadata.get("Language", "")) == ("CAFÉ", language)


@pytest.mark.parametrize(
    ("flag", "singular", "plural", "expected"),
    [
        ("c", "One file", "%d files", "%d file"),
        ("c", "%s has a new file", "%s has %d new files", "%s has %d new file"),
        ("c", "Send a copy of a file", "Send a copy of %d files", "Send a copy of %d file"),
        ("c", "Copy the file to %s", "Copy %d files to %s", "Copy %d files to %s"),
        ("kde", "1 file in %2", "%1 files in %2", "%1 file in %2"),
        ("python", "an hour ago", "%(n)s hours ago", "%(n)s hour ago"),
        ("c", "A file", "Some files", "A file"),
    ],
)
def test_a_form_that_21_selects_is_a_singular_with_the_count(fill, flag, singular, plural, expected):
    entry = f'#, {flag}-format\nmsgid "{singular}"\nmsgid_plural "{plural}"\nmsgstr[0] ""\nmsgstr[1] ""\n'
    text = fill("a.pot", entry, lambda line: Result(str(line)), "ru")[0]
    check_with_gettext(text)
    assert polib.pofile(text)[0].msgstr_plural == {0: expected, 1: plural, 2: plural}


def test_credits_and_settings_are_left_to_a_person(fill):
    names = ["translator-credits", "Your emails", "default:LTR", "credits"]
    text, filled = fill("a.po", "\n".join(f'msgid "{name}"\nmsgstr ""\n' for name in names))
    assert ([entry.msgstr for entry in polib.pofile(text)], filled) == (["", "", "", "CREDITS"], 1)


def test_a_file_keeps_its_own_rule_and_gains_missing_forms(fill):
    text = HEADER.format("UTF-8", '"Language: pl\\n"\n' + POLISH) + FILES.replace('[0] ""', '[0] "%d plik"')
    expected = text.replace("#,", "#, fuzzy,").replace('[1] ""', '[1] "%d FILES"\nmsgstr[2] "%d FILES"')
    assert fill("a.po", text, language="pl") == (expected, 1)


def test_ascii_becomes_utf8_only_when_needed(fill):
    text = HEADER.format("ASCII", "") + 'msgid "a " "b"\nmsgstr\n"" ""\n'
    assert "charset=ASCII" in fill("a.po", text)[0]
    filled = fill("a.po", text, lambda line: Result(line + "ñ"))[0]
    check_with_gettext(filled)
    assert filled == HEADER.format("UTF-8", "") + '#, fuzzy\nmsgid "a " "b"\nmsgstr"a bñ"\n'


@pytest.mark.parametrize("blank", [Result(""), Result("\n"), Result("half", warnings=[Notice("rejected", "no")])])
def test_a_blank_result_leaves_its_whole_entry_alone(fill, blank):
    text = HEADER.format("UTF-8", POLISH + '"Language: pl\\n"\n') + FILES + 'msgstr[2] ""\n\nmsgid "a"\nmsgstr ""\n'
    filled, count = fill("a.po", text, lambda line: blank._replace(quality=1) if line.number == 2 else shout(line))
    assert (filled, count) == (text.replace('msgid "a"\nmsgstr ""', '#, fuzzy\nmsgid "a"\nmsgstr "A"'), 1)
    check_with_gettext(filled)
    unit = '<xliff><file><body><trans-unit id="1"><source>a</source></trans-unit></body></file></xliff>'
    assert fill("a.xlf", unit, lambda line: blank) == (unit, 0)


def test_po_notes_stay_comments_and_do_not_pile_up(fill):
    text = HEADER.format("UTF-8", "") + '# mine\n#. theirs\n#: a.c:1\nmsgid "a"\nmsgstr ""\n'
    filled = fill("a.po", text, flagged('one\nmsgid "b"\r\0', "ends in \\"))[0]
    check_with_gettext(filled)
    (entry,) = list(read_po(StringIO(filled)))[1:]
    assert (entry.user_comments, entry.fuzzy) == (["mine", 'fstmt: one msgid "b"', "fstmt: ends in \\"], True)
    again = fill("a.po", filled.replace('msgstr "A"', 'msgstr ""'), flagged("new"))[0]
    assert read_po(StringIO(again))["a"].user_comments == ["mine", "fstmt: new"]


def test_a_note_on_one_form_names_it(fill):
    text = fill("a.po", FILES, lambda line: flagged("all", *["odd"] * (line.number == 2))(line))[0]
    assert "\n\n# fstmt: all\n# fstmt: form 1: odd\n#, fuzzy, c-format\n" in text


def list_names(element):
    return [child.tag for child in element]


def test_xliff_collapses_both_characters_of_a_windows_line_break(fill):
    filled = fill("a.xlf", "<xliff><trans-unit><source>a&#13;&#10;b</source></trans-unit></xliff>")[0]
    assert ElementTree.fromstring(filled).findtext(".//target") == "A B"


def test_xliff_1_notes(fill):
    text = "<xliff><trans-unit><source>a</source><note>mine</note><x/></trans-unit></xliff>"
    filled = fill("a.xlf", text, flagged("<b>&\x01"))[0]
    unit = ElementTree.fromstring(filled)[0]
    assert list_names(unit) == ["source", "target", "note", "note", "x"]
    assert (unit[2].text, unit[2].get("from")) == ("fstmt: <b>&", "fstmt")
    again = fill("a.xlf", filled.replace(">A<", "><"), flagged("new"))[0]
    assert [note.text for note in ElementTree.fromstring(again).iter("note")] == ["fstmt: new", "mine"]


@pytest.mark.parametrize("own", ["", "<notes><note>mine</note></notes>"])
def test_xliff_2_notes(fill, own):
    segments = "<segment><source>a</source></segment><segment><source>b</source></segment>"
    filled = fill("a.xlf", f"<xliff><unit><x/>{own}<originalData/>{segments}</unit></xliff>", flagged("old"))[0]
    assert list_names(ElementTree.fromstring(filled)[0]) == ["x", "notes", "originalData", "segment", "segment"]
    again = fill("a.xlf", filled.replace(">B<", "><"), flagged("new"))[0]
    notes = [note.text for note in ElementTree.fromstring(again).iter("note")]
    assert notes == ["mine"] * bool(own) + ["fstmt, segment 1: old", "fstmt, segment 2: new"]
    assert ("<notes>" in fill("a.xlf", again.replace(">A<", "><").replace(">B<", "><"))[0]) == bool(own)


def mark(number, text=""):
    return f'<mrk mtype="seg" mid="{number}">{text}</mrk>'


def test_each_empty_or_missing_sentence_is_filled_in_its_place(fill):
    chance = random.Random(0)
    for _ in range(60):
        states = chance.choices(["done", "empty", "missing"], k=4)
        source = " ".join(mark(number, f"s{number}") for number in range(4))
        target = " ".join(mark(n, "kept" * (state == "done")) for n, state in enumerate(states) if state != "missing")
        unit = f"<source>s</source><seg-source>{source}</seg-source><target>{target}</target>"
        filled, count = fill("a.xlf", f"<xliff><trans-unit>{unit}</trans-unit></xliff>")
        expected = ["kept" if state == "done" else f"S{number}" for number, state in enumerate(states)]
        assert "".join(ElementTree.fromstring(filled).find(".//target").itertext()) == " ".join(expected)
        assert count == 4 - states.count("done")


def write_trados(rows):
    source = "".join(mark(number, row[0]) for number, row in enumerate(rows))
    target = "".join(mark(number, row[1]) for number, row in enumerate(rows))
    statuses = "".join(f'<sdl:seg id="{number}" {row[2]}/>' for number, row in enumerate(rows))
    unit = f"<seg-source>{source}</seg-source><target>{target}</target><sdl:seg-defs>{statuses}</sdl:seg-defs>"
    return f'<xliff xmlns:sdl="s"><trans-unit>{unit}</trans-unit></xliff>'


def test_the_statuses_of_trados(fill, tmp_path):
    done = ("cat", '<mrk mtype="x-sdl-deleted">perro</mrk>gato', 'conf="Translated"')
    kept = [done, ("a", "x", 'conf="Draft"'), ("b", "x", 'conf="RejectedSignOff"'), ("c", "", 'locked="true"')]
    filled, count = fill("a.sdlxliff", write_trados([*kept, ("d", "", ""), ("e", "e", "")]))
    root = ElementTree.fromstring(filled)
    assert (count, "".join(root.find(".//target").itertext())) == (2, "perrogatoxxDE")
    assert [each.get("origin") for each in root.iter("{s}seg")] == [None] * 4 + ["mt"] * 2
    (tmp_path / "b.sdlxliff").write_text(filled)
    assert list(PairReader().read_file(tmp_path / "b.sdlxliff").texts()) == [("cat", "gato")]


def test_the_statuses_of_memoq(fill, tmp_path):
    rows = [
        ('"Proofread"', "x"),
        ('"PreTranslated"', "y"),
        ('"NotStarted" mq:locked="locked"', ""),
        ('"NotStarted"', ""),
    ]
    units = (
        f"<trans-unit mq:status={state}><source>a</source><target>{text}</target></trans-unit>" for state, text in rows
    )
    filled, count = fill("a.mqxliff", f'<xliff xmlns:mq="m">{"".join(units)}</xliff>')
    assert (count, ElementTree.fromstring(filled)[3].get("{m}status")) == (1, "MachineTranslated")
    (tmp_path / "b.mqxliff").write_text(filled)
    assert list(PairReader().read_file(tmp_path / "b.mqxliff").texts()) == [("a", "x")]


@pytest.mark.parametrize(
    ("default", "sources", "expected"),
    [
        ("yes", ['a <sm id="1" translate="no"/>b <ph id="2"/>c<em startRef="1"/> d'], "A b c D"),
        ("yes", ['a <sm id="1" translate="no"/>b', 'c<em startRef="1"/> d'], "A bc D"),
        ("yes", ['<pc id="2">a <sm id="1" translate="no"/>b</pc> c<em startRef="1"/> d'], "A b c D"),
        ("yes", ['a <mrk translate="no">b <mrk translate="yes">c</mrk></mrk>'], "A b C"),
        ("no", ['a &amp; <mrk translate="yes">b</mrk> c'], "a & B c"),
        ("no", ['a <sm id="1" translate="yes"/>b<em startRef="1"/> c'], "a B c"),
    ],
)
def test_only_translatable_spans_are_translated(fill, default, sources, expected):
    segments = "".join(f"<segment><source>{source}</source></segment>" for source in sources)
    root = ElementTree.fromstring(fill("a.xlf", f'<xliff><unit translate="{default}">{segments}</unit></xliff>')[0])
    assert "".join(text for target in root.iter("target") for text in target.itertext()) == expected


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf16_without_a_mark(fill, encoding):
    text = f'<?xml version="1.0" encoding="{encoding}"?><xliff><trans-unit><source>é</source></trans-unit></xliff>'
    assert ">É</target>" in fill("a.xlf", text, encoding=encoding)[0]


def test_xliff_contexts(fill, tmp_path):
    context = '<context-group><context context-type="x-gettext-msgctxt">menu</context></context-group>'
    units = (
        f"<trans-unit><source>a</source>{each}</trans-unit>" for each in (context, '<note from="meaning">verb</note>')
    )
    filled = fill("a.xlf", f"<xliff>{''.join(units)}</xliff>", lambda line: Result(line.context))[0]
    (tmp_path / "b.xlf").write_text(filled.replace("needs-review-translation", "final"))
    assert [each[1:3] for each in PairReader().read_file(tmp_path / "b.xlf").entries] == [("menu",) * 2, ("verb",) * 2]


@pytest.mark.parametrize(
    ("singular", "plural", "expected"),
    [
        ("%d of %d file", "%d of %d files", ("%d", 1)),
        ("%d file in %d folders", "%d files in %d folders", ("%d", 0)),
        ("%s has %'u byte", "%s has %'u bytes", ("%'u", 0)),
        ("one byte", "{size} bytes", ("{size}", 0)),
        ("%1 has one file", "%1 has %2 files", ("%2", 0)),
    ],
)
def test_the_count_precedes_the_word_that_changes(singular, plural, expected):
    assert find_count(plural, singular, frozenset(), 2) == (*expected, 2)


@pytest.fixture(scope="module")
def polish(tmp_path_factory):
    catalogue = polib.pofile(HEADER.format("UTF-8", '"Language: pl\\n"\n' + POLISH))
    for noun, word in NOUNS.items():
        for verb, translation in {"Copy": "Kopiuj", "Open": "Otwórz", "Find": "Znajdź"}.items():
            forms = dict(enumerate(f"{translation} %d {word}{ending}" for ending in ("", "y", "ów")))
            catalogue.append(
                polib.POEntry(msgid=f"{verb} %d {noun}", msgid_plural=f"{verb} %d {noun}s", msgstr_plural=forms)
            )
            catalogue.append(polib.POEntry(msgid=f"{verb} {noun}", msgstr=f"{translation} {word}"))
    catalogue.save(path := str(tmp_path_factory.mktemp("polish") / "pl.po"))
    return fstmt.train("monotone", pairs=path, threads=1)


def translate_po(system, path, text):
    path.write_text(text)
    filled = system.document(path).data.decode()
    check_with_gettext(filled)
    return polib.pofile(filled)


@pytest.mark.parametrize("terms", [{}, {"2 bytes": "dwa bajty"}])
@pytest.mark.parametrize("count", ["%d", "%'lu", "{n}"])
def test_each_form_is_translated_for_its_number(polish, tmp_path, count, terms):
    text = HEADER.format("CHARSET", TEMPLATE) + FILES.replace("file", "byte").replace("%d", count)
    (entry,) = translate_po(polish.with_glossary(terms), tmp_path / "a.pot", text)
    assert list(entry.msgstr_plural.values()) == [f"{count} bajt", f"{count} bajty", f"{count} bajtów"]


@pytest.mark.parametrize(
    ("header", "flags", "source", "expected"),
    [
        ("", "", "&Open file", "&Otwórz plik"),
        ("", "", "Open fi_le", "_Otwórz plik"),
        ("", "", "Open user_id", "Otwórz user_id"),
        ("", "", "Open AT&T", "Otwórz AT&T"),
        ("", "#, qt-format\n", "Open _file", "Otwórz _file"),
        ("", "#, kde-format\n", "Open wid&get.", "&Otwórz widget."),
        ("", "#, qt-format\n", "&Open && zip", "&Otwórz && zip"),
        ('"X-Accelerator-Marker: ~\\n"\n', "", "Open ~file", "~Otwórz plik"),
        ('"X-Accelerator-Marker: _\\n"\n', "", "Open _3", "Otwórz _3"),
        ("", "#, qt-format\n", "Open R&&D", "Otwórz R&&D"),
        ('"X-Accelerator-Marker: \\n"\n', "", "Open _file", "Otwórz _file"),
    ],
)
def test_accelerators_with_a_corpus_that_had_none(polish, tmp_path, header, flags, source, expected):
    text = HEADER.format("UTF-8", header) + f'{flags}msgid "{source}"\nmsgstr ""\n'
    assert translate_po(polish, tmp_path / "a.po", text)[0].msgstr == expected


def test_a_script_without_keys_appends_the_accelerator(tmp_path):
    system = fstmt.train(
        "monotone", pairs=[("Open", "打开"), ("Open file", "打开文件"), ("file", "文件")] * 3, threads=1
    )
    text = HEADER.format("UTF-8", "") + 'msgid "Open &file"\nmsgstr ""\n'
    assert translate_po(system, tmp_path / "a.po", text)[0].msgstr == "打开文件(&F)"


def test_a_name_in_a_sentence_is_kept_in_a_file_that_uses_its_mark(polish, tmp_path):
    sources = ["Open imagefile", "Open _file.", "Open ima_gefile.", "Open tmp_file.", "Open tmpfile"]
    entries = "".join(f'msgid "{source}"\nmsgstr ""\n\n' for source in sources)
    filled = translate_po(polish, tmp_path / "a.po", HEADER.format("UTF-8", '"X-Accelerator-Marker: _\\n"\n') + entries)
    assert [entry.msgstr for entry in filled[1:4]] == ["_Otwórz plik.", "_Otwórz imagefile.", "Otwórz tmp_file."]


def test_a_chain_keeps_the_accelerator_and_the_count(polish, tmp_path):
    later = fstmt.train(
        "monotone", pairs=[("Otwórz", "Abre"), ("plik", "archivo"), ("Otwórz plik", "Abre archivo")], threads=1
    )
    text = HEADER.format("UTF-8", POLISH + '"Language: es\\n"\n') + FILES + '\nmsgid "Open &file"\nmsgstr ""\n'
    counted, label = translate_po(polish.then(later), tmp_path / "a.po", text)
    assert (label.msgstr, counted.msgstr_plural[1]) == ("&Abre archivo", "%d pliky")
