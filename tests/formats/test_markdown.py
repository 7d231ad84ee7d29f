"""Markdown: only the text changes. cmark-gfm is the judge of structure."""

import pytest
from document_runs import add_syntax, list_sentences, translate, translate_bytes

from benchmarks.document_structure import outline

PAGE = """The dog
=======

## The *red* ball ##

> 1. The **black** dog sees
>    a [red ball](ball.md "The ball") and `the cat`.
>    - The cat\\
>      sees ![a dog](dog.png) and [the ball].

The dog | The cat
--- | ---
A _red_ ball | `a\\|b` and a <kbd>dog</kbd>

<div align="center">
  The dog <b>runs</b>.
</div>

    the dog

[the ball]: http://example.org/ball
"""


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("# a *b* #\n\nc\n---\n", "# A *B* #\n\nC\n---\n"),
        ("> - one\n>   two `a\n>   b` three\n", "> - ONE TWO `a\n>   b` THREE\n"),
        ("- the end.\n  Next one\n", "- THE END.\n  NEXT ONE\n"),
        ("> a  \n> B\n", "> A  \n> B\n"),
        ("1.\ta\n\n\t\tcode\n", "1.\tA\n\n\t\tcode\n"),
        ("```sh\na\n```\n~~~\nb\n~~~\n$$\nc\n$$\n", None),
        ("---\ntitle: a\n---\nb $x_i$\n", "---\ntitle: a\n---\nB $x_i$\n"),
        ("+++\ntitle = 'a'\n+++\nb\n", "+++\ntitle = 'a'\n+++\nB\n"),
        ("---\n\na\n\n---\n", "---\n\nA\n\n---\n"),
        ("| a | a \\| b |\n|-|-|\n| `c\\|d` | e |\n", "| A | A \\| B |\n|-|-|\n| `c\\|d` | E |\n"),
        ("a\n| b | c |\n", "A\n| B | C |\n"),
        ('[a](b "c") ![d](e) <http://f.g>', '[A](b "C") ![D](e) <http://f.g>'),
        ("[a][b], [b] [c]\n\n[b]: d\n", "[A][b], [B][b] [C]\n\n[b]: d\n"),
        ("see http://a.b/c_d_, me@a.org :tada:", "SEE http://a.b/c_d_, me@a.org :tada:"),
        ("a[^n]\n\n[^n]: b\n    c\n", "A[^n]\n\n[^n]: B C\n"),
        ("- [x] a\n\n> [!note]\n> b\n\n## c {#id}\n", "- [x] A\n\n> [!note]\n> B\n\n## C {#id}\n"),
        (":::tip\na\n:::\n\n!!! note\n\n    b\n", ":::tip\nA\n:::\n\n!!! note\n\n    B\n"),
        ("{% if a %}\nb [c]({{ d }}/e)\n{% endif %}\n", "{% if a %}\nB [C]({{ d }}/e)\n{% endif %}\n"),
        ("{% highlight c %}\na\n\nb\n{% endhighlight %}\n", None),
        ("a <code>b *c*</code> <img alt='d'>", "A <code>b *c*</code> <img alt='D'>"),
        ("<div translate=no>\n\na\n\n</div>\n\nb <var>c\n\nd", "<div translate=no>\n\na\n\n</div>\n\nB <var>c\n\nD"),
        ("> <p>a\n> b</p>\n", "> <p>A B</p>\n"),
        ("a_b \\*c\\* 2 * 3 &lt;d&gt; &copy;", "A_B \\*C\\* 2 \\* 3 &lt;D&gt; &copy;"),
        ("## 1. a\n\n1\\. b\n", "## 1. A\n\n1\\. B\n"),
        ("\ufeff- a\r\n  b\r\n  - c\r\n", "\ufeff- A B\r\n  - C\r\n"),
    ],
)
def test_only_the_text_changes(source, expected):
    assert translate("a.md", source) == (expected or source)


def test_a_wrapped_paragraph_is_one_sentence():
    assert list_sentences("a.md", "> The **big\n> dog** runs, e.g.\n> Rex.") == ["The ¤big dog¤ runs, e.g. Rex."]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("a _b_ c", "a _b_ c"),
        ("a **b:** c", "a **b:** c"),
        ("a **b** c", "a**b**c"),
        ("a http://x.org c", "a http://x.org c"),
    ],
)
def test_marks_still_work_in_a_language_without_spaces(source, expected):
    translated = translate("a.md", f"{source} d", lambda line: line.replace(" ", "").replace("d", "!"))
    assert translated == f"{expected}!"
    assert outline(".md", translated.encode()).structure == outline(".md", source.encode()).structure


@pytest.mark.parametrize("seed", range(40))
def test_a_translation_makes_no_structure(seed):
    translated = translate_bytes("a.md", PAGE.encode(), add_syntax(seed))
    assert outline(".md", translated).structure == outline(".md", PAGE.encode()).structure
    assert b"{{" not in translated and translated != PAGE.encode()


def test_a_model_keeps_the_structure(demo_system):
    translated = demo_system.document("a.md", data=PAGE.encode()).data
    assert outline(".md", translated).structure == outline(".md", PAGE.encode()).structure
    assert b"perro **negro**" in translated
