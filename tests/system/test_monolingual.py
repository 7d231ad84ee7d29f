"""What happens to a document's unit whose translation cannot be used."""

import pytest
from document_runs import list_messages, translate, translate_bytes

from fstmt import Constraints
from fstmt.text.placeholders import Kind


def test_a_rejected_unit_keeps_its_source(demo_system):
    page = b"<p>The dog runs.<p>The\n  cat runs."
    document = demo_system.document("a.html", data=page, constraints=Constraints(regex=".*perro.*"))
    assert document.data.startswith(b"<p>El perro") and document.data.endswith(b"<p>The\n  cat runs.")
    assert document.filled == 1


def test_a_code_that_leaves_its_link_is_translated_again_with_the_link_pinned():
    def translate_line(line):
        opening, code, closing, *others = line.codes.values()
        if opening.kind is not Kind.BOUNDARY:
            return line[3] + line[:3] + line[4:]
        assert [each.kind for each in (code, closing, *others)] == [
            Kind.NAMED,
            Kind.BOUNDARY,
            Kind.OPENING,
            Kind.CLOSING,
        ]
        return line.upper()

    assert translate("a.md", "a [`b` c](d) *e*", translate_line) == "A [`b` C](d) *E*"


def test_a_translation_that_loses_a_tag_is_not_used(caplog):
    assert translate("a.html", "<p>a\n<p>b <i>c</i>", lambda line: line[:1].upper()) == "<p>A\n<p>b <i>c</i>"
    assert "a.html, line 2: left untranslated" in caplog.text


def test_only_a_string_file_has_accelerators(demo_system):
    assert demo_system.document("a.json", data=b'{"a": "The &Dog"}').data.count(b"&") == 1
    assert b"perro" in demo_system.document("a.json", data=b'{"a": "The D&og"}').data.lower().replace(b"&", b"")
    assert b"_dog" in demo_system.document("a.html", data=b"<h1>The _dog runs</h1>").data
    assert [message.convention.marks for message in list_messages("a.md", "# The _dog")] == [""]


def test_a_plural_form_names_its_count():
    messages = list_messages("a.json", '{"a_few": "{{name}} has {{count}} dogs", "b": "{{count}} dogs"}', ("en", "pl"))
    assert [message.counter for message in messages] == [("{{count}}", 0, 3), None]


@pytest.mark.parametrize(
    ("name", "template", "tag"),
    [
        ("a.html", '<html lang={0} xml:lang="{0}"><p>{1} <i lang="fr">1</i> <b lang="{0}">2</b>', "zh-Hant-TW"),
        ("a.arb", '{{"@@locale": "{0}", "a": "{1}"}}', "zh_Hant_TW"),
        ("a.json", '{{"locale": "{0}", "a": "{1}"}}', "zh-Hant-TW"),
    ],
)
def test_a_translated_document_names_its_new_language(name, template, tag):
    source = template.format("en-GB", "dog").encode()
    assert translate_bytes(name, source, str.upper, ("en", "zh-hant-tw")).decode() == template.format(tag, "DOG")
    assert translate_bytes(name, source, str.upper).decode() == template.format("en-GB", "DOG")
    assert translate_bytes(name, source, lambda line: "", ("en", "de")) == source
