import pytest

from fstmt.core.vocab import Vocab
from fstmt.text.negation import choose_negations


@pytest.mark.parametrize(
    "words, expected", [("a no dog not without", ["not", "no"]), ("un no perro sin", ["no", "sin"]), ("ein Hund", None)]
)
def test_the_vocabulary_tells_the_language(words, expected):
    find = choose_negations("", Vocab(words.split()))
    assert (find and find("Not no sin")) == expected
