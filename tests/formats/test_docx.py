"""Word documents. python-docx makes them, and reads their translations."""

import io
import zipfile

import docx
import pytest
from document_runs import add_syntax, list_sentences, translate_bytes
from docx.oxml import parse_xml

from benchmarks.document_structure import outline
from fstmt.core.errors import InputError

WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"


def run(text, properties=""):
    return f'<w:r><w:rPr>{properties}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, result):
    mark = '<w:r><w:fldChar w:fldCharType="{}"/></w:r>'.format
    return f"{mark('begin')}<w:r><w:instrText>{instruction}</w:instrText></w:r>{mark('separate')}{result}{mark('end')}"


def make_docx(*paragraphs):
    document, saved = docx.Document(), io.BytesIO()
    for content in paragraphs:
        document.element.body.insert(-1, parse_xml(f'<w:p xmlns:w="{WORD}"><w:pPr/>{content}</w:p>'))
    document.save(saved)
    return saved.getvalue()


def list_texts(data):
    return [text.text for text in docx.Document(io.BytesIO(data)).element.iter(f"{{{WORD}}}t", f"{{{WORD}}}delText")]


SPLIT = run("The bl") + "<w:proofErr/>" + run("ack", '<w:lang w:val="en-GB"/><w:rFonts w:hint="cs"/>') + run(" dog")
TEXT_BOX = f"<w:r><w:pict><w:txbxContent><w:p>{run('a cat')}</w:p></w:txbxContent></w:pict></w:r>"
CASES = [
    (SPLIT, ["The black dog"], ["THE BLACK DOG"]),
    (run("a ") + run("r", "<w:b/>") + run("ed", "<w:b/>") + run(" ball"), ["a ¤red¤ ball"], ["A ", "RED", " BALL"]),
    (run("a ") + f'<w:hyperlink w:anchor="x">{run("dog")}</w:hyperlink>', ["a ¤dog¤"], ["A ", "DOG"]),
    (run("by ") + field("AUTHOR", run("me")), ["by ¤"], ["BY ", "me"]),
    (run("by ") + f'<w:fldSimple w:instr="AUTHOR">{run("me")}</w:fldSimple>', ["by ¤"], ["BY ", "me"]),
    (run("a ") + field("HYPERLINK x", run("dog")), ["a ¤dog¤"], ["A ", "DOG"]),
    (
        run("a ") + f"<w:del><w:r><w:delText>cat</w:delText></w:r></w:del><w:ins>{run('dog')}</w:ins>",
        ["a ¤¤dog¤"],
        ["A ", "cat", "DOG"],
    ),
    ("<w:r><w:t>a</w:t><w:tab/><w:t>dog</w:t></w:r>", ["a¤dog"], ["A", "DOG"]),
    (run("a ") + TEXT_BOX + run("dog"), ["a cat", "a ¤dog"], ["A ", "A CAT", "DOG"]),
    (
        run("a ") + f"<w:sdt><w:sdtPr><w:date/></w:sdtPr><w:sdtContent>{run('May')}</w:sdtContent></w:sdt>",
        ["a ¤"],
        ["A ", "May"],
    ),
]
EVERYTHING = make_docx(*(content for content, _, _ in CASES))


@pytest.mark.parametrize(("content", "sentences", "texts"), CASES)
def test_only_the_text_changes(content, sentences, texts):
    source = make_docx(content)
    translated = translate_bytes("a.docx", source, str.upper)
    assert list_sentences("a.docx", source) == sentences
    assert list_texts(translated) == texts
    assert outline(".docx", translated).structure == outline(".docx", source).structure


def test_tables_headers_footers_and_comments_are_translated():
    document, saved = docx.Document(), io.BytesIO()
    document.add_table(1, 1).cell(0, 0).text = "cell"
    document.sections[0].header.paragraphs[0].text, document.sections[0].footer.paragraphs[0].text = "head", "foot"
    document.add_comment(document.add_paragraph("body").runs, "note")
    document.save(saved)
    text = outline(".docx", translate_bytes("a.docx", saved.getvalue(), str.upper)).text
    assert all(word in text for word in ("CELL", "HEAD", "FOOT", "BODY", "NOTE"))


def test_formatting_follows_its_word(demo_system):
    source = make_docx(run("The ", "<w:i/>") + run("black", "<w:b/>") + run(" dog runs.", "<w:i/>"))
    runs = docx.Document(io.BytesIO(demo_system.document("a.docx", data=source).data)).paragraphs[0].runs
    assert [(each.bold, each.italic) for each in runs] == [(None, True), (True, None), (None, True)]
    assert [each.text for each in runs[:2]] == ["El perro ", "negro"]


def test_a_bookmark_never_ends_before_it_begins():
    source = make_docx(run("a") + '<w:bookmarkStart w:id="1"/>' + run("b") + '<w:bookmarkEnd w:id="1"/>' + run("c"))
    body = zipfile.ZipFile(io.BytesIO(translate_bytes("a.docx", source, lambda line: line[::-1]))).read(
        "word/document.xml"
    )
    assert body.index(b">c<") < body.index(b"bookmarkStart") < body.index(b"bookmarkEnd")


@pytest.mark.parametrize("seed", range(3))
def test_a_translation_makes_no_structure(seed):
    translated = translate_bytes("a.docx", EVERYTHING, add_syntax(seed))
    assert outline(".docx", translated).structure == outline(".docx", EVERYTHING).structure
    assert translated == translate_bytes("a.docx", EVERYTHING, add_syntax(seed))


@pytest.mark.parametrize("data", [b"", b"\xd0\xcf\x11\xe0", EVERYTHING[:5000], b"PK\5\6" + bytes(18)], ids=range(4))
def test_other_files_are_refused(data):
    with pytest.raises(InputError, match="no DOCX file"):
        translate_bytes("a.docx", data, str.upper)
