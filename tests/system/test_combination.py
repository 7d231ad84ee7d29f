import pytest

from fstmt import FstmtError
from fstmt.system import combination


def combine_files(*arguments):
    return [line for block in combination.combine_files(*arguments) for line in block]


@pytest.fixture
def files(tmp_path):
    def write(*texts):
        for index, text in enumerate(texts):
            (tmp_path / f"{index}.txt").write_bytes(text.encode())
        return [tmp_path / f"{index}.txt" for index in range(len(texts))]

    return write


def test_the_consensus_may_be_a_sentence_that_no_system_gave(files):
    paths = files("X b c d e f g h\n\n", "\ufeffa b c X e f g h\r\n\r\n", "a b c d e f X h\nstray")
    assert combine_files(paths) == ["a b c d e f g h", ""]


def test_the_first_system_wins_ties_unless_another_weighs_more(files):
    paths = files("a b <s>\n", "a b |||\n")
    assert (combine_files(paths), combine_files(paths, [1, 2])) == (["a b <s>"], ["a b |||"])


def test_counts_and_weights_must_match(files):
    with pytest.raises(FstmtError, match=r"has 2 translations but .* has 1"):
        combine_files(files("a\nb\n", "a\n"))
    with pytest.raises(FstmtError, match="each of the 2 systems"):
        combine_files(files("a\n", "a\n"), [1, float("nan")])


def test_a_sentence_that_most_systems_give_is_kept_whole(files):
    agreed = "a b c d e f g h i j k l m"
    assert combine_files(files("x y z w", agreed, agreed)) == [agreed]
