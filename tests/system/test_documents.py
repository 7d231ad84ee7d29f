import gzip
import re
from xml.etree import ElementTree

import pytest
from babel.messages.pofile import read_po
from runs import as_run

from fstmt.core.errors import InputError
from fstmt.system.documents import translate_document


def shout(lines):
    return [re.sub(r"(?<![%<])(?<!</)\b[^\W\d]+", lambda word: word[0].upper(), line) for line in lines]


def backwards(lines):
    return [" ".join(reversed(line.split())) for line in lines]


@pytest.fixture
def fill(tmp_path):
    def filled(name, text, encoding="utf-8", translate=shout):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return translate_document(tmp_path / name, as_run(translate)).data.decode(encoding)

    return filled


PO = r"""# A title
msgid ""
msgstr ""
"Plural-Forms: nplurals=3; plural=n%10==1 && n%100!=11 ? 0 : n%10>=2 && n%10<=4 ? 1 : 2;\n"

#: a.c:1
msgid   "done"
msgstr  "hecho "

#. for translators
#, c-format
msgctxt "menu"
msgid "open %s\n"
"now \"x\""
msgstr ""

#: a.c:3
#| msgid "older"
msgid "one file"
msgid_plural "%d files"
msgstr[0] ""
msgstr[1] "kept"
msgstr[2] ""
""

#, fuzzy
msgid "guess"
msgstr "kept"

msgid "last"
msgstr ""
#~ msgid "gone"
#~ msgstr ""
"""
FILLED = (
    PO.replace("#, c-format", "#, fuzzy, c-format")
    .replace('x\\""\nmsgstr ""', 'x\\""\nmsgstr ""\n"OPEN %s\\n"\n"NOW \\"X\\""')
    .replace("#| msgid", "#, fuzzy\n#| msgid")
    .replace('[0] ""', '[0] "%d FILE"')
    .replace('[2] ""\n""', '[2] "%d FILES"')
    .replace('msgid "last"\nmsgstr ""', '#, fuzzy\nmsgid "last"\nmsgstr "LAST"')
)


@pytest.mark.parametrize(("encoding", "ending"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_po_changes_nothing_else(fill, encoding, ending):
    assert fill("a.po", PO.replace("\n", ending), encoding) == FILLED.replace("\n", ending)
    assert fill("a.po", FILLED, translate=backwards) == FILLED


def test_po_without_a_header_or_a_last_newline(fill):
    result = fill("a.pot", 'msgid "cat"\nmsgid_plural "cats"\nmsgstr[0] ""\nmsgstr[1] ""')
    entry = read_po(result.splitlines())["cat"]
    assert entry.fuzzy and entry.string == ("CAT", "CATS")


def test_po_in_an_encoding_that_lacks_a_letter(fill):
    text = 'msgid ""\nmsgstr "Content-Type: text/plain; charset=latin1\\n"\n\nmsgid "é"\nmsgstr ""\n'
    assert 'msgstr "É"' in fill("a.po", text, "latin1")
    with pytest.raises(InputError, match="msgconv"):
        fill("a.po", text, "latin1", lambda lines: ["ř"] * len(lines))


DRAFT = 'state="needs-review-translation" state-qualifier="mt-suggestion"'


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("<source>é &amp; b</source>", f"<source>é &amp; b</source><target {DRAFT}>É &amp; B</target>"),
        ("\r\n <source>a</source><note/>", f"\r\n <source>a</source>\r\n <target {DRAFT}>A</target><note/>"),
        ("<source>a</source><target state='new' />", f"<source>a</source><target {DRAFT}>A</target>"),
        ("<source>a</source><target state='new'>a</target>", f"<source>a</source><target {DRAFT}>A</target>"),
        (
            "<source>a <g id='>'>b</g> <ph>c</ph></source><target/>",
            f"<source>a <g id='>'>b</g> <ph>c</ph></source><target {DRAFT}>A <g id='>'>B</g> <ph>c</ph></target>",
        ),
        (
            "<source><![CDATA[<b>a</b>]]></source>",
            f"<source><![CDATA[<b>a</b>]]></source><target {DRAFT}>&lt;b&gt;A&lt;/b&gt;</target>",
        ),
        (
            "<source>a</source><seg-source><mrk mtype='seg'>a</mrk></seg-source>",
            "<source>a</source><seg-source><mrk mtype='seg'>a</mrk></seg-source>"
            f"<target {DRAFT}><mrk mtype='seg'>A</mrk></target>",
        ),
        ("<source>a</source><target state='new'>mine</target>",) * 2,
        ("<source>a</source><target>a</target>",) * 2,
        ("<source><x id='1'/></source>",) * 2,
    ],
)
def test_xliff_1_changes_nothing_else(fill, before, after, encoding):
    frame = "<xliff version = '1.2'><!-- ñ --><file><body><trans-unit id='1'>{}</trans-unit></body></file></xliff>\n"
    assert fill("a.xlf", frame.format(before), encoding) == frame.format(after)


def test_xliff_2(fill):
    frame = (
        '<x:xliff xmlns:x="urn:oasis:names:tc:xliff:document:2.0" trgLang="fr"><x:file><x:unit>{}</x:unit>'
        '<x:unit translate="no"><x:segment><x:source>b</x:source></x:segment></x:unit></x:file></x:xliff>'
    )
    source = '<x:source>a <x:mrk translate="no">b</x:mrk></x:source>'
    target = '<x:target>A <x:mrk translate="no">b</x:mrk></x:target>'
    expected = f'<x:segment state="initial" subState="fstmt:needs-review">{source}{target}</x:segment>'
    assert fill("a.xliff", frame.format(f"<x:segment>{source}</x:segment>")) == frame.format(expected)


def test_saving_over_the_original_keeps_its_compression_and_mode(tmp_path):
    (path := tmp_path / "a.po.gz").write_bytes(gzip.compress(PO.encode()))
    path.chmod(0o600)
    translate_document(path, as_run(shout)).save(path)
    assert gzip.decompress(path.read_bytes()).decode() == FILLED
    assert (path.stat().st_mode & 0o777, list(tmp_path.iterdir())) == (0o600, [path])


def test_the_command(cli, demo_model, tmp_path):
    (path := tmp_path / "a.po").write_text(original := 'msgid "I have %d books."\nmsgstr ""\n')
    header = 'msgid ""\nmsgstr ""\n"Language: es\\n"\n"Content-Type: text/plain; charset=UTF-8\\n"\n\n'
    expected = header + '#, fuzzy\nmsgid "I have %d books."\nmsgstr "Tengo %d libros."\n'
    assert cli("translate", demo_model, path).stdout == expected
    assert cli("translate", demo_model, path, "-o", tmp_path / "b.po").stdout == ""
    assert (path.read_text(), (tmp_path / "b.po").read_text()) == (original, expected)
    assert "no output option" in cli("translate", demo_model, path, "--nbest", 2, fails=True).stderr
    assert "one at a time" in cli("translate", demo_model, path, path, fails=True).stderr


@pytest.mark.parametrize(("name", "filled"), [("spec-2.0", 6), ("translate-toolkit-odf", 4), ("okapi-1.2", 0)])
def test_real_files(shared, name, filled):
    path = shared / "formats" / "xliff" / f"{name}.xlf"
    document = translate_document(path, as_run(shout))
    before, after = (
        len(ElementTree.fromstring(data).findall(".//{*}target")) for data in (path.read_bytes(), document.data)
    )
    assert document.filled == after - before == filled
