"""Sentences that are wrapped inside a catalogue's string. All the strings here are model-written."""

import random
import re
import textwrap
from itertools import pairwise

import pytest

import fstmt
from fstmt.models.memory.segment_index import split_pair
from fstmt.text.messages import Message
from fstmt.text.wrapped_lines import join_wrapped_lines

FULL = "Copy each of the files that are named in the"
WORDS = [
    "the black dog",
    "the white horse",
    "sees",
    "a green book",
    "in the park",
    "and",
    "%s",
    "`a b c`",
    "<b>a cat</b>",
]


def translate(system, text):
    return system.run([Message.of([text])])[0].text


@pytest.mark.parametrize(
    "text",
    [
        f"{FULL}\nlist.",
        f"{FULL} \r\nlist.",
        f"{FULL}\nGNU list.  Then stop.",
        f"{FULL}\n“%s” list.",
        f"{FULL} list,\n(or in another)",
        f"  -c, --copy   {FULL}\n                 list",
        f"{FULL}\n    list, and then stop.",
        "Do you really want to remove\nthis file?",
    ],
)
def test_a_break_inside_a_sentence_is_joined(text):
    assert join_wrapped_lines(text) == re.sub(r"\s*\n *", " ", text)


@pytest.mark.parametrize(
    "text",
    [
        f"{FULL} list.\nthen stop",
        f"{FULL} list:\nfirst",
        f"{FULL} list;\nthen stop",
        f"{FULL} “list.”\nGNU stops",
        f"{FULL} list\n\nthen stop",
        f"{FULL} list\nIf it is empty, stop",
        f"{FULL} list\n- then stop",
        f"{FULL} list\nhttps://example.org",
        f"{FULL} list\n  never   do not copy",
        f"  {FULL} list\nthen stop",
        f"{FULL * 3}\nlist.",
        "  -e[CHAR[WIDTH]], --expand-tabs[=CHAR[WIDTH]]\n      expand tabs",
        "%d records came in from the tape\nand none went out",
        "width: %d\nheight: %d",
        f"error: {FULL} list\nhint: name the files",
        f"c - {FULL} list\nq - stop",
        f"a) {FULL} list\nb) stop",
        f"(i) {FULL} list\n(ii) stop",
        f"{FULL} list, and then run\n    make clean install",
        "usage: copy [options] first second directory\n       copy [options] first second third fourth fifth",
        "tool config --global user.name someone else\ntool config --global user.city somewhere",
        "  -o FILE, --output FILE, --output-file <name>\n      write the copy to the file that has this name",
    ],
)
def test_any_other_break_stays(text):
    assert join_wrapped_lines(text) == text


def test_words_cross_a_wrap_in_a_message_but_not_in_a_plain_line(demo_system):
    text = "My sister reads a green book in the park. The black\ndog sleeps in the garden.\n"
    wrapped = translate(demo_system, text)
    assert wrapped.split() == demo_system.translate(" ".join(text.split())).split()
    assert "perro negro" in " ".join(wrapped.split())
    assert wrapped.count("\n") == 2
    assert demo_system.translate([text])[0].split() != wrapped.split()


@pytest.mark.parametrize("indent", ["", "    "])
def test_wrapping_changes_only_the_white_space_of_a_translation(demo_system, indent):
    rng = random.Random(0)
    for _ in range(60):
        # The sign stands for a space inside a code, and before a word that could not continue a sentence.
        line = " ".join(word.replace("a b c", "a~b~c") for word in rng.choices(WORDS, k=rng.randint(10, 30))) + "."
        line = re.sub(r" (?=[%`<])", "~", line)
        text = textwrap.fill(line, 90, subsequent_indent=indent, break_long_words=False).replace("~", " ")
        if any(after[:2] in (before[:2], before[1:3]) for before, after in pairwise(map(str.split, text.splitlines()))):
            continue  # lines that start alike are taken for commands
        output = translate(demo_system, text)
        assert output.replace("\n" + indent, " ") == translate(demo_system, line.replace("~", " "))
        assert output.count("\n") == text.count("\n")
        assert output.count("`a b c`") == text.count("`a b c`")


def test_links_count_the_words_of_the_wrapped_text(demo_system):
    text, options = "My sister reads a green book and the black\n  dog sleeps.", fstmt.Options(alignments=True)
    wrapped, joined = demo_system.run([Message.of([text]), " ".join(text.split())], options)
    assert (wrapped.source, wrapped.links) == (text, joined.links)


@pytest.mark.parametrize(
    "expected",
    [
        "Listo.",
        "Copia todos los archivos de la lista con `cp -r a b`\nya mismo.",
        "请先打开这个列表，\n然后复制所有文件。",
        "复制所有文\n件。",
    ],
    ids=["one word", "code", "clause", "no clause"],
)
def test_a_break_takes_the_best_place_that_there_is(demo_system, expected):
    system = demo_system.with_memory({f"{FULL} list and more.": expected.replace("\n", " " * expected.isascii())})
    assert translate(system, f"{FULL}\nlist and more.") == expected


def test_a_memory_pairs_sentences_and_not_wrapped_lines():
    source, target = f"{FULL}\nlist. Then stop.", "Kopiert jede der Dateien aus der\nListe. Dann ist Schluss."
    assert split_pair(source, target) == [
        (f"{FULL} list.", "Kopiert jede der Dateien aus der Liste."),
        ("Then stop.", "Dann ist Schluss."),
    ]
