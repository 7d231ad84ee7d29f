"""What a line looks like when words had to be left out, and how the user is told."""

import re

import pytest

import fstmt
from fstmt import Constraints

LINE = "The white dog sleeps in the kitchen."
PARAGRAPH = "The black cat eats fish. A small bird sings in the garden. The dog runs."
XLIFF = """<xliff version="1.2"><file source-language="en" target-language="es"><body>
<trans-unit id="a"><source>Yes</source><target>Sí</target></trans-unit>

<trans-unit id="b"><source>{}</source></trans-unit>
</body></file></xliff>"""


@pytest.mark.parametrize(
    ("name", "text"), [("a.po", 'msgid "Yes"\nmsgstr "Sí"\n\nmsgid "{}"\nmsgstr ""\n'), ("a.xlf", XLIFF)]
)
def test_a_warning_names_the_line_of_a_document(cli, demo_model, tmp_path, name, text):
    (tmp_path / name).write_text(text.format(LINE), encoding="utf-8")
    done = cli("translate", demo_model, tmp_path / name, "--max-chars", "12")
    assert f"{name}, line 4: to meet the constraints" in done.stderr


def shorten(system, line, limits):
    return system.translate([line] * len(limits), constraints=[Constraints(max_chars=limit) for limit in limits])


def test_a_sentence_that_is_left_out_leaves_no_marks_or_spaces(demo_system):
    for text in shorten(demo_system, PARAGRAPH, range(8, 60)):
        assert text == " ".join(text.split())
        assert not re.search(r"(^| )\.", text)


@pytest.mark.parametrize("pair", ["()", "[]", "“”", '""'])
def test_brackets_and_quotes_are_left_out_in_pairs(demo_system, pair):
    texts = shorten(demo_system, "The dog {}the white cat{} sleeps in the kitchen.".format(*pair), range(12, 50))
    assert {"".join(filter(pair.__contains__, text)) for text in texts} == {"", pair}


def test_tags_alone_are_no_translation(demo_system):
    for text in shorten(demo_system, "The <b>white dog</b> sleeps.", range(7, 20)):
        assert not text or re.search(r"\w", re.sub("</?b>", "", text))


def test_a_vocabulary_allows_placeholders_and_terms_in_text_without_spaces():
    verbs, nouns = {"Open": "打开", "Save": "保存"}, {"the file": "文件", "the window": "窗口", "%s": "%s"}
    pairs = [(f"{verb} {noun}", verbs[verb] + nouns[noun]) for verb in verbs for noun in nouns]
    system = fstmt.train(pairs=pairs * 10, threads=1, settings={"tune.iterations": 0})
    system, lines = system.with_glossary({"the window": "视窗"}), ["Open %s", "Open {name}", "Open the window"]
    assert system.translate(lines, constraints=Constraints(vocabulary=["打开"])) == system.translate(lines)


def test_a_warning_quotes_each_word_once_and_as_it_was_typed(demo_system):
    options = fstmt.Options(alignments=True, constraints=Constraints(max_chars=30))
    result = demo_system.run("The dog (the white cat) sleeps in the kitchen.", options)
    assert [each.message for each in result.warnings] == ["to meet the constraints, it leaves out “(the white cat)”"]
