"""JSON and Android string files."""

import json
from xml.etree import ElementTree

import pytest
from document_runs import add_syntax, list_messages, translate

from fstmt.core.errors import InputError


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ('{ "a" :"b", "c": {"d": ["e", 1, true, null]}}', '{ "a" :"B", "c": {"d": ["E", 1, true, null]}}'),
        (
            '{"@@locale": "en", "a": "b", "@a": {"description": "c"}}',
            '{"@@locale": "en", "a": "B", "@a": {"description": "c"}}',
        ),
        ('{"locale": "en", "language": "your language"}', '{"locale": "en", "language": "YOUR LANGUAGE"}'),
        (
            '{"a": {"message": "hi $user$", "description": "b", "placeholders": {"user": {"content": "c"}}}}',
            '{"a": {"message": "HI $user$", "description": "b", "placeholders": {"user": {"content": "c"}}}}',
        ),
        (
            '{"a": {"message": "b", "description": "c"}, "d": "e"}',
            '{"a": {"message": "B", "description": "C"}, "d": "E"}',
        ),
        (
            '\ufeff{ // "a"\r\n"b": "c // d", /* e */\r\n"f": "g",}',
            '\ufeff{ // "a"\r\n"b": "C // D", /* e */\r\n"f": "G",}',
        ),
        ('{"a": "b,]", // c\n/* d */}', '{"a": "B,]", // c\n/* d */}'),
        ('{"a": "\\u00e9 \\"b\\"\\n", "c": "d\\ud800"}', '{"a": "\\u00c9 \\"B\\"\\n", "c": "d\\ud800"}'),
        (
            '{"menu": {"alternatives": ["a"], "text": "b"}, "start": "1 c"}',
            '{"menu": {"alternatives": ["A"], "text": "B"}, "start": "1 C"}',
        ),
    ],
)
def test_only_a_json_files_strings_change(source, expected):
    assert translate("a.json", source) == expected


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ('{"a": "b"\n"c": "d"}', "line 2: this is not valid JSON"),
        ('[{"a": "b"}]', "data or settings"),
        ('{"name": "a", "version": "1", "scripts": {"test": "run all"}}', "data or settings"),
        ('{"text": "a", "segments": [{"text": "a", "start": 0, "end": 1}]}', "speech"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param('{"a": "' + '\\"' * 100_000, "Unterminated", id="unterminated"),
    ],
)
def test_other_json_is_refused(source, message):
    with pytest.raises(InputError, match=message):
        translate("a.json", source)


def test_a_model_keeps_placeholders(demo_system):
    source = {"a": "The dog sees {{cat}}.", "b": "{dog, plural, one {# dog} other {The cat}}"}
    translated = json.loads(demo_system.document("a.arb", data=json.dumps(source).encode()).data)
    assert "perro" in translated["a"] and "{{cat}}" in translated["a"]
    assert translated["b"] == "{dog, plural, one {# perro} other {El gato}}"


def test_chromes_placeholders_for_tags_go_round_their_words(demo_system):
    placeholders = {"on": {"content": "$1", "example": "<a href='x'>"}, "off": {"content": "</a>"}}
    source = {"a": {"message": "The $ON$black$OFF$ dog runs.", "placeholders": placeholders}}
    translated = json.loads(demo_system.document("messages.json", data=json.dumps(source).encode()).data)
    assert translated["a"] == {"message": "El perro $ON$negro$OFF$ corre.", "placeholders": placeholders}


def resources(*elements):
    return f'<resources xmlns:xliff="urn:x">\n{"".join(elements)}\n</resources>'


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        (r"don\'t \"go\"\nnow &amp; \u2026", r"DON\'T \"GO\"\nNOW &amp; …"),
        ("\n  one\n  two\n", "\n  ONE TWO\n"),
        ('"it\'s  so "', '"IT\\\'S  SO "'),
        (r"\@a\u0020", r"\@A\u0020"),
        ('"a  <b>b  c</b> d"', r"A \u0020<b>B C</b> D"),
        ("a<!-- note --> b", "A B<!-- note -->"),
        ("<![CDATA[a <!-- 1 -->]]>", "<![CDATA[A <!-- 1 -->]]>"),
        ("@string/other", None),
        ("?android:attr/a", None),
        ('a <b>b</b> <xliff:g id="c">d</xliff:g>', 'A <b>B</b> <xliff:g id="c">d</xliff:g>'),
        (r'<![CDATA[a <a href="b">c &]]>', r'<![CDATA[A <a href="b">C &]]>'),
        (r"a &lt;1> b\u00a0c", r"A &lt;1&gt; B\u00A0C"),
    ],
)
def test_android_escapes_are_read_and_written(source, expected):
    element = '<string name="a">{}</string>'.format
    assert translate("a.xml", resources(element(source))) == resources(element(expected or source))


def test_only_translatable_resources_change():
    kept = '<string name="a" translatable="false">b</string><color name="c">red</color><!-- d --><string name="e"/>'
    kept += '<string-array name="f" translatable="false"><item>g</item></string-array>'
    lists = '<string-array name="h"><item>{0}</item></string-array>'
    lists += '<plurals name="i"><item quantity="one">{0}</item></plurals>'
    assert translate("a.xml", resources(kept, lists.format("j"))) == resources(kept, lists.format("J"))


def test_plural_forms_get_a_number_of_the_target_language():
    items = "".join(f'<item quantity="{quantity}">%d dogs</item>' for quantity in ("one", "few", "many"))
    messages = list_messages("a.xml", resources(f'<plurals name="dogs">{items}</plurals>'), ("en", "ar"))
    assert [(message.context, message.number) for message in messages] == [("dogs", 1), ("dogs", 3), ("dogs", 11)]
    assert [message.number for message in list_messages("a.json", '{"a_one": "b", "a_other": "b", "c": "b"}')] == [
        1,
        5,
        -1,
    ]


@pytest.mark.parametrize("seed", range(20))
def test_any_translation_is_read_back_as_it_was_given(seed):
    text = add_syntax(seed)("a b c")
    assert json.loads(translate("a.json", '{"a": "b"}', lambda _: text)) == {"a": text}
    for typed in ("b", '"b"', "<![CDATA[b]]>"):
        translated = translate("a.xml", resources(f'<string name="a">{typed}</string>'), lambda _: text)
        assert [element.tag for element in ElementTree.fromstring(translated).iter()] == ["resources", "string"]
        assert list_messages("a.xml", translated) == [text]
