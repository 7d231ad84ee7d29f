import pytest

from fstmt.text.processor import TextProcessor, TextSettings
from fstmt.text.punctuation import pair_quotes, tidy_marks


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ('" a "', '» b "', '" b "'),
        ("“ a ” “ b ”", "„ c “ « d «", "„ c “ “ d ”"),
        ('" a "', "» b «", None),
        ("« a “ b ” »", "„ c « d » “", None),
        ('a " b', "c » d", None),
        ('" a " " b "', '» c "', None),
    ],
)
def test_quotation_marks_that_are_no_pair_become_the_sources(source, translation, expected):
    assert " ".join(pair_quotes(translation.split(), source.split())) == (expected or translation)


@pytest.mark.parametrize(
    ("source", "translation", "expected"),
    [
        ("the file(s)", "die Datei (en)", "die Datei(en)"),
        ("the file(s)", "папку (ы)", "папку(ы)"),
        ("the file(s)", "文件(s)", "文件"),
        ("%n file(s)", "файл %n (ы)", "файл %n"),
        ("file(s) (new)", "Dateien (neu)", None),
        ("That is it.", ", das ist es, .", "das ist es."),
        (", and so", ", und so", None),
        ("Use it or .NET", "Nimm es, .NET", None),
    ],
)
def test_stranded_marks(source, translation, expected):
    assert tidy_marks(translation, source) == (expected or translation)


def test_a_restored_line_has_them_mended():
    text = TextProcessor.learn(['Say "dog" now.'], ["Sag »Hund« jetzt."], TextSettings())[0]
    assert text.restore([",", "sag", "»", "Hund", '"', "jetzt"], 'say "dog" now') == 'sag "Hund" jetzt'
