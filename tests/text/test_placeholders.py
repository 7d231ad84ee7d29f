import random

import pytest

from fstmt.text import placeholders
from fstmt.text.messages import Message, parse_line
from fstmt.text.numbers import compute_signature, find_quantities
from fstmt.text.placeholders import Code, Kind


def codes(line):
    return [(piece.text, piece.kind) for piece in parse_line(line) if isinstance(piece, Code)]


POSITIONAL = ["%s", "%-5.2f", "%lld", "%zu", "%.*s", "%<PRIu64>", "%'.10d", "% d", "%@", "%-d", "%Ey", "{}", "{:>4}"]
NAMED = [
    *("%(the dog)s", "%2$*1$d", "%1$@", "%#@dog@", "%<name>s", "%{x}", "#{x}", "%count%", "%1", "%L2", "%%"),
    *("{0}", "{n:>4d}", "{{ user.name|upper }}", "{n, number}", "${x}", "$USER", "$t(a.b)", ":name", "@dog", "&amp;"),
    *("https://example.org/a?b=c", "dog@example.org", "example.org/red/dog", "ball.txt", ".bashrc", "*.png"),
    *("/home/dog", "~/dog", "../dog/", "photos/red/dog", "$HOME/dog", r"C:\Program Files\red\a.txt"),
    *("R&D", "AT&T", "Q&As", "R&&D", "R&amp;D", "C++11", "g++-12", "PR#45", "red/dog#7", "Ctrl+Shift+S", "A*B", "x^2"),
    *(r"\\server\dog", r"docs\readme.txt", "`red dog`", "<code>a <b>dog</b></code>", ":ref:`a b`", "open()"),
    *(
        "print(dog)",
        "f(int x)",
        "std::map",
        "--red-dog",
        "--[no-]red-dog",
        "-r, --red-dog",
        "-x",
        "key=value",
        "MAX_DOGS",
        "(c)",
        "<%= dog %>",
        "[[dog]]",
        "2️⃣",
    ),
]


@pytest.mark.parametrize("text", POSITIONAL + NAMED)
def test_each_kind_of_literal_is_found_whole(text):
    kind = Kind.POSITIONAL if text in POSITIONAL else Kind.NAMED
    assert codes(f"Take {text} here, or {text}.") == [(text, kind)] * 2


@pytest.mark.parametrize(
    "line",
    [
        "A dog(black and white) runs",
        "50% of them, 100%sure, 20 % d'eau",
        "He and/or she, e.g. in the U.S. at 5 p.m.",
        "Note: a well-known file(s) - or two... a < b and c > d",
        "2*3*4, a * b * c, a note*, char *a, *b, a[i](x) and file[s]",
        "It costs $5 at 10:30 :) for Tom & Jerry's _Open Save(_S)",
        "O&K, E&XIT, Drag&Drop, C++ and C#, red+green; dogs;cats; birds;",
    ],
)
def test_prose_has_no_codes(line):
    assert codes(line) == []


def test_semicolons_part_keywords_and_file_filters():
    assert codes("dog;red ball;cat;") == [(";", Kind.BOUNDARY)] * 3
    assert codes("Dogs (a b);;Cats (e)") == [(";;", Kind.BOUNDARY)]
    assert codes("dog&#39;s cat&#39;s;") == []


def test_two_spaces_part_columns_after_a_padded_placeholder_that_starts_a_line():
    assert codes("%15lu  dogs") == [("%15lu", Kind.POSITIONAL), ("  ", Kind.BOUNDARY)]
    assert codes("See %15lu  dogs") == [("%15lu", Kind.POSITIONAL)]


def test_literals_that_depend_on_their_neighbours():
    assert codes("mode 0%o? (y/N)") == [("%o", Kind.POSITIONAL), ("y/N", Kind.NAMED)]


@pytest.mark.parametrize(
    ("opening", "closing"),
    [("*", "*"), ("**", "**"), ("[", "](/a)"), ("![", '](a.png "A dog")'), ("[url=/a]", "[/url]")],
)
def test_light_markup_is_a_pair_of_tags(opening, closing):
    assert codes(f"A {opening}red dog{closing}.") == [(opening, Kind.OPENING), (closing, Kind.CLOSING)]


def test_format_flags_decide_what_is_doubtful():
    def find(text, *flags):
        return [text for text, _ in codes(Message.of([text], frozenset(flags)))]

    assert find("5% a day", "c-format") == ["% a"]
    assert find("5% a day") == find("5%d", "no-c-format") == []
    assert find("{{a dog}}", "python-brace-format") == ["{{", "}}"]
    assert find("a '{' b", "java-format") == ["'{'"]
    assert find("a ~A b", "lisp-format") == ["~A"]


def test_only_the_syntax_of_a_plural_message_is_code():
    line = "{n, plural, =0 {no dog} other {# of {g, select, a {his} other {{who}}} dogs}} #1"
    text = [piece for piece in parse_line(line) if isinstance(piece, str)]
    assert text == ["no dog", " of ", "his", " dogs", " #1"]


def test_the_quick_test_misses_no_code(monkeypatch):
    chance = random.Random(0)
    alphabet = [*"ab", "dog", "A", "1", " ", " ", *".:-(),>'*~[]+;^", "www", "::", "tm"]
    lines = ["".join(chance.choices(alphabet, k=chance.randint(1, 6))) for _ in range(5000)]
    quick = list(map(codes, lines))
    monkeypatch.setattr(placeholders, "may_have_codes", lambda text: True)
    assert [line for line, found in zip(lines, quick, strict=True) if codes(line) != found] == []


def test_a_number_is_known_by_its_digits():
    assert compute_signature("3.5") == compute_signature("3,5") != compute_signature("35")
    assert compute_signature("1,000") == compute_signature("1000") == compute_signature("١٠٠٠")
    assert compute_signature("10:30") == compute_signature("10h30") != compute_signature("dog") == ""


@pytest.mark.parametrize(
    "text", ["£3", "US$5", "$ 4.50", "3 €", "-5 °C", "3 100 250", "20 x 30", "15%", "(555) 123-4567"]
)
def test_a_quantity_is_found_whole(text):
    assert list(find_quantities(f"just {text} here")) == [(5, 5 + len(text), False)]


def test_only_a_bare_number_before_a_word_counts_things():
    lines = ["3 dogs", "see 3 dogs", "3 dollars", "3 kg", "3", "3) dogs", "in Room 3 today"]
    assert [next(find_quantities(line)).counts_things for line in lines] == [True, True] + [False] * 5
