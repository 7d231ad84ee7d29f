"""What a line looks like when words had to be left out, and how the user is told."""

import pytest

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
