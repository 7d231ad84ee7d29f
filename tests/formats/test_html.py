"""HTML: only the text changes. html5lib is the judge of structure."""

import gzip

import pytest
from document_runs import add_syntax, list_sentences, translate, translate_bytes

from benchmarks.document_structure import outline
from fstmt.core.errors import InputError

PAGE = """<!DOCTYPE html>
<html lang="en"><head><title>A red dog</title><meta name="description" content="The dog runs.">
<style>p { color: red }</style><script>if (a < b) { write("</p>dog") }</script></head>
<body><p class=dog>The <b>black</b> dog sees
  a <a href="dog.html?a=1&b=2" title='The cat'>red <i>ball</i></a> and <code>the cat</code>.
<ul><li>The cat<img src=a.png alt=dog><li translate=no>The cat<li>A ball &amp; a dog<br>The end</ul>
<!-- the dog --><table><tr><td>The dog<td><pre>the dog</pre></table>
"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a <b class=x>dog</b>", "A <b class=x>DOG</b>"),
        ("<P>\n  one\n  two\n</P>", "<P>\n  ONE TWO\n</P>"),
        ("see <a href=x title='a dog'>it</a> now", "SEE <a href=x title='A DOG'>IT</a> NOW"),
        ("<img alt=dog src=dog>", '<img alt="DOG" src=dog>'),
        (
            '<input value="go" type=submit><input value="go" placeholder="go">',
            '<input value="GO" type=submit><input value="go" placeholder="GO">',
        ),
        ('<input type=submit name=do value="go">', None),
        (
            '<meta name=viewport content="width"><meta property=og:title content="a">',
            '<meta name=viewport content="width"><meta property=og:title content="A">',
        ),
        ("run <code>ls <b>a</b></code> or <kbd>q</kbd>", "RUN <code>ls <b>a</b></code> OR <kbd>q</kbd>"),
        ("<pre>a\n b</pre><script>a<b</script><style>a{}</style>", None),
        ("<textarea placeholder='a'><b>b</b></textarea>", "<textarea placeholder='A'><b>b</b></textarea>"),
        (
            "<p translate=no title=a>b <i translate=yes>c</i><p>d",
            "<p translate=no title=a>b <i translate=yes>C</i><p>D",
        ),
        ("<tr><td class='x notranslate'><p>a<td>b", "<tr><td class='x notranslate'><p>a<td>B"),
        ("<i class=material-icons>home</i> go", "<i class=material-icons>home</i> GO"),
        ("a&nbsp;b &copy; &lt;c&gt; &own; r&d", "A&nbsp;B &copy; &lt;C&gt; &own; R&amp;D"),
        ("{% if a < b %}hi {{ a|f('<') }}{% endif %}", "{% if a < b %}HI {{ a|f('<') }}{% endif %}"),
        ('<a href="{% url "a" %}" title="to {{ b }}">c</a>', '<a href="{% url "a" %}" title="TO {{ b }}">C</a>'),
        ("<?php if ($a->b) { ?>hi <%= a > b %>", "<?php if ($a->b) { ?>HI <%= a > b %>"),
        ("<script>f({{a:1} </script>b<script>}}</script>", "<script>f({{a:1} </script>B<script>}}</script>"),
        ("---\ntitle: a\n---\n<p>b", "---\ntitle: a\n---\n<p>B"),
        ("<![if a]>b<![oops]>c<!-- d", "<![if a]>B<![oops]>C<!-- d"),
        ("<b>a<i>b</b>c</i> <a href=", "<b>A<i>B</b>C</i> <a href="),
        ("\ufeff<p>a\r\n<p>b\r\n", "\ufeff<p>A\r\n<p>B\r\n"),
        ("", None),
    ],
)
def test_only_the_text_changes(source, expected):
    assert translate("a.html", source) == (expected or source)


@pytest.mark.parametrize(
    ("source", "sentences"),
    [
        ("<li><a href=x><b>Home</b></a>\n<a href=y>About us</a>", ["About us", "Home"]),
        ("One that<br>goes on.<br>Another", ["Another", "One that¤goes on."]),
        ("Hello, <!-- -->you<sup><a href=#n>1</a></sup> there", ["Hello, ¤you¤ there"]),
        ("<a href=x>Intro <div>Body</div></a>", ["Body", "Intro"]),
        ("caf&eacute; don&#39;t", ["café don't"]),
    ],
)
def test_the_model_gets_whole_sentences(source, sentences):
    assert list_sentences("a.html", source) == sentences


@pytest.mark.parametrize("seed", range(20))
def test_a_translation_makes_no_structure(seed):
    translated = translate_bytes("a.html", PAGE.encode(), add_syntax(seed))
    assert outline(".html", translated).structure == outline(".html", PAGE.encode()).structure
    assert b"{{" not in translated and translated != PAGE.encode()


def test_a_model_keeps_the_structure(demo_system):
    translated = demo_system.document("a.html", data=PAGE.encode()).data
    assert outline(".html", translated).structure == outline(".html", PAGE.encode()).structure
    assert b"perro <b>negro</b>" in translated and b"<li translate=no>The cat<li>" in translated


def test_the_encoding_stays():
    page = "<meta charset=iso-8859-1><p>café".encode("latin-1")
    assert translate_bytes("a.html", page, lambda line: f"{line} 猫") == page + b" &#29483;"
    assert translate_bytes("a.htm", "\ufeffa".encode("utf-16-le"), str.upper) == "\ufeffA".encode("utf-16-le")
    assert translate_bytes("a.html.gz", gzip.compress(b"a"), str.upper) == b"A"


@pytest.mark.parametrize(
    ("data", "message"),
    [(b"a\n\xe9", "line 2: .*--encoding"), (b"a\0b\0", "--encoding"), (b"<div>" * 3000, "nested deeper")],
)
def test_bad_pages_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        translate_bytes("a.html", data, str.upper)
