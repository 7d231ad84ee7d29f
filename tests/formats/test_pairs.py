import csv
import gzip
import io
import shutil
import subprocess
from itertools import product

import pytest

from fstmt.core.errors import InputError
from fstmt.formats import declared
from fstmt.formats.pairs import read_pairs

CORPUS = [
    ("The cat sleeps.", "El gato duerme."),
    ("Yes, please; thanks.", "Sí, por favor; gracias."),
    ('"Go," he said.', '"Ve", dijo.'),
    ("# of <s> | NA", "# de <s> | NA"),
    ("I have 3 dogs.", "Tengo 3 perros."),
]


@pytest.fixture
def read(tmp_path):
    def pairs_in(name, content, **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        pairs = read_pairs(tmp_path / name, **options)
        return list(zip(pairs.source, pairs.target, strict=True))

    return pairs_in


def saved(rows, **dialect):
    csv.writer(text := io.StringIO(), **dialect).writerows(rows)
    return text.getvalue()


NUMBERED = list(enumerate(CORPUS, 1))
LAYOUTS = {
    "bare": CORPUS,
    "codes": [("en", "es"), *CORPUS],
    "regions": [("en-US", "es_MX"), *CORPUS],
    "names": [("Inglés", "Español"), *CORPUS],
    "roles": [("Target text", "source_text"), *(pair[::-1] for pair in CORPUS)],
    "title": [("My corpus", ""), (), *CORPUS],
    "titles": [("My corpus",), ("Exported", "2024-01-02"), ("", ""), ("English", "Spanish"), *CORPUS],
    "empty rows": [row for pair in CORPUS for row in (pair, ("", ""), ())],
    "margin": [("", *pair, "") for pair in CORPUS],
    "numbers": [(number, *pair) for number, pair in NUMBERED],
    "keys": [(f"menu.item_{number}", *pair) for number, pair in NUMBERED],
    "index": [("", "Mine", "Theirs"), *((number, *pair) for number, pair in NUMBERED)],
    "comments": [("ID", "EN", "ES", "Comment"), *((number, *pair, f"see {number}") for number, pair in NUMBERED)],
    "joined files": [("en", "es"), *CORPUS[:2], ("en", "es"), *CORPUS[2:]],
    "line breaks": [(source.replace(" ", "\r\n", 1), target + " ") for source, target in CORPUS],
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_way_of_saving_a_table(read, layout):
    ways = product(",;\t", (csv.QUOTE_MINIMAL, csv.QUOTE_ALL), (("", "\n"), ("\ufeff", "\r\n")))
    for separator, quoting, (mark, ending) in ways:
        text = mark + saved(LAYOUTS[layout], delimiter=separator, quoting=quoting, lineterminator=ending)
        assert read("corpus.csv", text) == CORPUS, text


@pytest.mark.parametrize("separator", ["\t", " ||| "])
def test_plain_files_have_no_quoting(read, separator):
    text = "\n".join(map(separator.join, CORPUS))
    assert read("corpus.txt", text) == read("corpus.txt.gz", gzip.compress(text.encode())) == CORPUS


@pytest.mark.parametrize(
    "rows",
    [
        [("es", "es"), ("vnd", "und")],
        [("de", "de"), ("vnd", "und")],
        [("source", "source"), ("target", "cible")],
        [("French", "français"), ("cat", "chat")],
        [("a", "b"), ('"', '"'), ("c", "d")],
        [('"a', "b"), ('c"', "d"), ("e", "f")],
        [('"Hello"', '"Hola"'), ("Good day", "Buen día"), ("So long", "Adiós")],
        [("It is", "Lo es"), ("No", "Ne"), ("Not here", "Tady ne")],
        [("Turn it off", "Schalte es aus"), ("on", "an"), ("Try again", "Noch einmal")],
        [("12", "twelve"), ("3", "three")],
        [("a\u2028b\xa0c", "d\u3000e")],
    ],
)
def test_data_that_looks_like_a_header_or_like_quoting(read, rows):
    assert read("words.tsv", "".join(f"{source}\t{target}\n" for source, target in rows)) == rows


def test_counts_ragged_rows_and_blank_cells(tmp_path):
    (path := tmp_path / "words.tsv").write_text("it\tes\t3\nb\tB\t1\n\nc\t\t1\n\tD\t2\ne\tE\nf\n")
    assert read_pairs(path)[:5] == (["it", "b", "e"], ["es", "B", "E"], [1, 2, 6], {"a blank side": 3}, None)


THREE = "en,de,French\nthe cat,die Katze,le chat\na dog,ein Hund,un chien\n"


@pytest.mark.parametrize("choice", [{"columns": ("french", "EN")}, {"columns": (3, "1")}, {"languages": ("fr", "en")}])
def test_choosing_columns(read, choice):
    assert read("a.csv", THREE, **choice) == [("le chat", "the cat"), ("un chien", "a dog")]


def test_settling_what_is_ambiguous(read):
    assert read("a.tsv", "it\tes\ngatto\tgato", columns=("it", "es")) == [("gatto", "gato")]
    assert read("a.tsv", "it\tes\ncat\tKatze", columns=(1, 2)) == [("it", "es"), ("cat", "Katze")]
    assert read("a.csv", "sep=;\na,b;c\n") == [("a,b", "c")]
    assert read("a.csv", "Yes, sir;Sí, señor\nNo, sir;No, señor") == [
        ("Yes, sir", "Sí, señor"),
        ("No, sir", "No, señor"),
    ]


def tmx(*units, source="en"):
    variants = ("".join(f'<tuv xml:lang="{tag}"><seg>{text}</seg></tuv>' for tag, text in unit) for unit in units)
    return f'<tmx><header srclang="{source}"/><body>{"".join(f"<tu>{unit}</tu>" for unit in variants)}</body></tmx>'


MANY = tmx([("en-US", "color"), ("en-GB", "colour"), ("fr", "couleur")], [("en-GB", "lift"), ("fr", "ascenseur")])


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.csv", THREE, "line 1: columns 1 .en., 2 .de., 3 .French. all hold text.*--columns"),
        ("a.tsv", "it\tes\ncat\tKatze", "line 1: this row could name two languages.*--columns"),
        ("a.csv", "a,b;c\nd,e;f", "sep=;"),
        ("a.csv", "a,b\nYes, sir,Sí\nc,d", "line 2: the row has 3 cells"),
        ("a.csv", 'a,b\nc,d\n"e,f\ng,h', "line 3: a cell opens"),
        ("a.txt", "Just text.\nMore of it, too.\nAnd more.", "not split into columns"),
        ("a.tsv", b"a\tb\ncaf\xe9\tc", "line 2: .*--encoding"),
        ("a.tsv", "", "no translated pairs"),
        ("a.csv", "id,English,French\n1,,Un pont.\n2,,Une rue.", "line 2: .*2 with a blank side"),
        ("a.tsv", "A road\tand a bridge.\tUne rue et un pont.\nOne.\tUn.\nTwo.\tDeux.", "line 1: .*stray tab"),
        ("a.csv", "source,target,note\nOne.,Un.,\nNo, thanks.,Non merci.", "line 3: .*may be part of the text"),
        ("a.csv", "source,target,note\nOne.,Un.,\nAll 1,000 men,Les mille hommes", "line 3: .*may be part of the text"),
        ("a.po", 'msgid "a"\nmsgid_plural "b"\nmsgstr[\u0967] "c"', "line 3: this is no PO"),
        ("a.ods", "PK", "save the sheet as CSV"),
        ("a.xlsx", "PK", "not an .xlsx workbook"),
        ("a.mo", "text", "not a gettext MO file"),
        ("a.tmx", MANY, "en-us, en-gb, fr.*--languages"),
        ("a.tmx", "<tmx>\n<tu></tmx>", "line 2: this is not well-formed"),
        ("a.tmx", "<html/>", "begins with <html>"),
        ("a.tmx", "<tmx>" + "<a>" * 1000, "nested deeper than the limit"),
        ("a.tmx", '<!DOCTYPE tmx [<!ENTITY a "b">]><tmx>&a;</tmx>', "entity &a;"),
        ("a.tmx", '<!DOCTYPE tmx SYSTEM "tmx14.dtd"><tmx>&nbsp;</tmx>', "entity &nbsp;"),
        ("a.tmx.gz", "not compressed", "gzip"),
        ("a.po", 'msgid "a"\nmsgstr "b\n', "line 2: this is no PO"),
        ("a.po", 'msgid "a"\n\nmsgid "b"\nmsgstr "c"', "line 1: no msgstr"),
        ("a.po", '# Title\rmsgid "a"\rmsgstr "b"', "CR alone"),
        ("a.po", b'msgid "a"\nmsgstr "\xe9"', "line 2: .*--encoding"),
    ],
)
def test_refusals_name_the_cause(read, name, content, message):
    with pytest.raises(InputError, match=message):
        read(name, content)


def test_the_size_limit_counts_unpacked_bytes(read, monkeypatch):
    monkeypatch.setattr(declared, "MAX_BYTES", 1000)
    for name, content in {"a.tmx": b" " * 1001, "a.tmx.gz": gzip.compress(b" " * 1001)}.items():
        with pytest.raises(InputError, match="limit of 1,000 bytes"):
            read(name, content)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "shift_jis"])
def test_tmx_markup_and_encodings(read, encoding):
    english = 'A <bpt i="1">&lt;b></bpt>big<ept i="1">&lt;/b></ept><ph>&lt;br></ph><hi>cat</hi> &amp;\n dog'
    text = f'<?xml version="1.0" encoding="{encoding}"?>' + tmx([("JA", "猫"), ("EN", english)])
    assert read("a.tmx", text.encode(encoding)) == [("A big cat & dog", "猫")]


def test_tmx_languages(read):
    assert read("a.tmx", MANY, languages=("fr", "en")) == [("couleur", "color"), ("ascenseur", "lift")]
    assert read("a.tmx", MANY, languages=("en_US", "en-gb")) == [("color", "colour")]
    with pytest.raises(InputError, match="there is no de"):
        read("a.tmx", MANY, languages=("de", "fr"))


def test_a_tmx_unit_names_its_own_source(read):
    text = tmx([("fr", "pont"), ("en", "bridge")], source="*all*").replace("<tu>", '<tu srclang="en">')
    assert read("a.tmx", text) == [("bridge", "pont")]


def test_every_translation_of_a_tmx_unit_is_read(read):
    text = tmx([("en", "road"), ("fr", "rue"), ("fr", "route"), ("fr", "rue")])
    assert read("a.tmx", text) == [("road", "rue"), ("road", "route")]


def test_tmx_placeholders_and_line_breaks(read):
    text = tmx([("en", 'Copy <ph>%s</ph> to <ph>{0}</ph><ph type="lb"/>(now)'), ("fr", "Copier<ph>&lt;hr></ph>ici")])
    assert read("a.tmx", text) == [("Copy %s to {0} (now)", "Copier ici")]


def test_a_given_encoding_overrules_the_declaration(read):
    text = '<?xml version="1.0" encoding="{}"?>' + tmx([("en", "summer"), ("fr", "été")])
    assert read("a.tmx", text.format("utf-16")) == [("summer", "été")]
    assert read("a.tmx", text.format("latin-1"), encoding="utf-8") == [("summer", "été")]


@pytest.mark.parametrize("row", [("Spanish", "Deutsch"), ("source", "cible"), ("en", "fr")])
def test_a_row_of_data_is_no_header_below_other_data(read, row):
    rows = [("Print", "Imprimer"), ("Quit", "Quitter"), row, ("Help", "Aide")]
    assert read("a.tsv", "\n".join(map("\t".join, rows))) == rows


@pytest.mark.parametrize(
    ("header", "languages"),
    [
        ("Türkçe,English", ("en", "tr")),
        ("Türkçe,İngilizce", ("en", "tr")),
        ("हिन्दी,English", ("en", "hi")),
        ("Suomi,Svenska", ("sv", "fi")),
        ("Hawaiian,English", ("en", "haw")),
        ("Diidxazá,Spanish", ("es", "zai")),
        ("Diidxazá,Español", ("es", "zai")),
        ("Turkish (Turkey),English (United States)", ("en", "tr")),
        ("Portuguese (Portugal),Portuguese (Brazil)", ("pt-BR", "pt-PT")),
        ("Chinese (Traditional),Chinese (Simplified)", ("zh-CN", "zh-TW")),
        ("English (US),English (UK)", ("en-GB", "en-US")),
    ],
)
def test_a_header_gives_the_direction_however_it_names_languages(read, header, languages):
    assert read("a.csv", f"{header}\nright one,left one", languages=languages) == [("left one", "right one")]


@pytest.mark.parametrize(
    "row", [("Englishman", "anglais"), ("French", "Français"), ("French (Canada)", "Français (Canada)")]
)
def test_a_translated_language_name_is_no_header(read, row):
    assert read("a.csv", f"{','.join(row)}\nroad,rue", languages=("en", "fr")) == [row, ("road", "rue")]


def test_fuzzy_rows_are_skipped(read):
    text = "location,source,target,fuzzy\na.c:1,Yes,Oui,False\na.c:2,Never,Toujours,True"
    assert read("a.csv", text) == [("Yes", "Oui")]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "source,target (ru)\nroad,doroga"),
        ("a.po", 'msgid ""\nmsgstr "Language: ru\\n"\n\nmsgid "a"\nmsgstr "b"'),
    ],
)
def test_a_file_is_not_reversed_without_a_language_in_common(read, name, text):
    with pytest.raises(InputError, match=r"(names|language to) ru, "):
        read(name, text, languages=("", "tr"))


SYSTEM_DEPENDENT = r"""msgid ""
msgstr "Content-Type: text/plain; charset=UTF-8\nPlural-Forms: nplurals=2; plural=n != 1;\n"

msgid "plain"
msgstr "simple"

#, c-format
msgctxt "size"
msgid "%<PRIu64> of %<PRIdMAX> read"
msgstr "%<PRIu64> sur %<PRIdMAX> déjà lus"

#, c-format
msgid "%<PRIuMAX> byte"
msgid_plural "%<PRIuMAX> bytes"
msgstr[0] "%<PRIuMAX> octet"
msgstr[1] "%<PRIuMAX> octets"

#, c-format
msgid "page %d"
msgstr "feuille %Id"
"""


@pytest.mark.skipif(not shutil.which("msgfmt"), reason="needs gettext")
@pytest.mark.parametrize("order", ["little", "big"])
def test_an_mo_file_has_all_the_pairs_of_its_po_file(read, tmp_path, order):
    expected = read("a.po", SYSTEM_DEPENDENT)
    data = subprocess.check_output(["msgfmt", f"--endianness={order}", "-o", "-", tmp_path / "a.po"])
    assert len(expected) == 5 and sorted(read("a.mo", data)) == sorted(expected)
    for length in range(1, len(data)):
        with pytest.raises(InputError):
            read("a.mo", data[:length])


def test_xliff(read):
    first = """<xliff version="1.2"><file source-language="en" target-language="fr"><body>
      <trans-unit><source>A <g id="1">cat</g></source><target>Un <g id="1">chat</g></target>
        <alt-trans><source>A bat</source><target>Une batte</target></alt-trans></trans-unit>
      <trans-unit><source>Yes. No.</source>
        <seg-source><mrk mtype="seg" mid="1">Yes.</mrk> <mrk mtype="seg" mid="2">No.</mrk></seg-source>
        <target><mrk mtype="seg" mid="1">Oui.</mrk> <mrk mtype="seg" mid="2">Non.</mrk></target></trans-unit>
      <trans-unit><source>Dog</source><target state="needs-review-translation">Chat</target></trans-unit>
      <group translate="no"><trans-unit><source>ls</source><target>ls</target></trans-unit></group>
    </body></file></xliff>"""
    assert read("a.xlf", first) == [("A cat", "Un chat"), ("Yes.", "Oui."), ("No.", "Non.")]
    second = """<xliff version="2.0" srcLang="en" trgLang="fr"><file><unit>
      <segment><source>A <pc id="1">cat</pc></source><target>Un <pc id="1">chat</pc></target></segment>
      <ignorable><source>-</source><target>-</target></ignorable><segment><source>Dog</source></segment>
    </unit></file></xliff>"""
    assert read("a.xliff", second, languages=("fr", "en")) == [("Un chat", "A cat")]
    with pytest.raises(InputError, match="translates en to fr"):
        read("a.xliff", second, languages=("en", "de"))


def test_po(read):
    text = r"""msgid ""
msgstr "Content-Type: text/plain; charset=ISO-8859-2\n"
"Plural-Forms: nplurals=3; plural=n==1 ? 0 : n>=2 && n<=4 ? 1 : 2;\n"

#comment
msgctxt "menu"
msgid "Open\n"
"\"it\""
msgstr "Otevřít"

#, fuzzy
msgid "Close"
msgstr "Otevřít"

msgid "%d file"
msgid_plural "%d files"
msgstr[0] "%d soubor"
msgstr[1] "%d soubory"
msgstr[2] "%d souborů"

#~ msgid "Old"
#~ msgstr "Starý"
"""
    expected = [('Open "it"', "Otevřít"), ("%d file", "%d soubor"), ("1 file", "1 soubor"), ("2 files", "2 soubory")]
    expected += [("%d files", "%d souborů"), ("5 files", "5 souborů")]
    assert read("a.po", text.encode("iso-8859-2")) == expected
    assert read("a.po", '\ufeffmsgid "a\u2028b"\r\nmsgstr "c"\r\n') == [("a\u2028b", "c")]


@pytest.mark.parametrize(
    ("name", "languages", "count"),
    [
        ("formats/tmx/lisa-doctype.tmx", ("en-us", "ja"), 3),
        ("formats/tmx/lisa-many-languages.tmx", ("en-us", "en-gb"), 2),
        ("formats/tmx/lisa-utf16-inline.tmx", None, 7),
        ("formats/tmx/lisa-utf8-bom.tmx", ("en", "fr"), 1),
        ("formats/tmx/translate-toolkit-en-ca.tmx", None, 259),
        ("formats/xliff/okapi-1.2.xlf", None, 4),
        ("formats/xliff/spec-2.0.xlf", None, 1),
        ("formats/po/python-docs-es-appetite.po", None, 17),
        ("g2p/wikidata-names/en-hebrew.dev.tsv.gz", None, 8006),
        ("histnorm/german-ridges.dev.tsv", None, 11329),
    ],
)
def test_real_files(shared, name, languages, count):
    assert len(read_pairs(shared / name, languages=languages).source) == count
