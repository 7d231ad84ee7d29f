"""Pharaoh files."""

import pytest

from fstmt.core.errors import InputError
from fstmt.core.ragged import Ragged
from fstmt.formats.links import format_links, read_gold, read_links

SOURCE, TARGET = Ragged.from_rows([[0] * 11, [], [0] * 2]), Ragged.from_rows([[0] * 3, [0], [0] * 2])


@pytest.fixture
def saved(tmp_path):
    def save(text):
        (tmp_path / "links").write_bytes(text.encode())
        return tmp_path / "links"

    return save


def test_links_are_sorted_and_written_back(saved):
    links = read_links(saved("\ufeff10-0\t2-2  2-1 2-2 \r\n\r\n0-0"), SOURCE, TARGET)
    assert links.to_lists() == [[2, 1, 2, 2, 10, 0], [], [0, 0]]
    assert list(format_links(links)) == ["2-1 2-2 10-0", "", "0-0"]


def test_a_file_may_have_no_links(saved):
    assert read_links(saved("\n\n\n"), SOURCE, TARGET).to_lists() == [[], [], []]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("0-0\n\n", "2 lines but the text has 3"),
        ("", "0 lines but the text has 3"),
        ("0-3\n\n\n", "line 1: link 0-3 lies outside"),
        ("0-0\n0-0\n\n", "line 2: link 0-0 lies outside"),
        ("\n\n1-1 2-1\n", "line 3: link 2-1 lies outside"),
        *(
            (f"\n\n0-0 {bad}\n", "line 3: expected a link")
            for bad in ("1", "-1-0", "0-1-1", "0?1", "١-١", "0-" + "9" * 11)
        ),
    ],
)
def test_bad_links_are_refused_with_their_line(saved, text, message):
    with pytest.raises(InputError, match=message):
        read_links(saved(text), SOURCE, TARGET)


def test_gold_links_are_sure_or_possible(saved):
    gold = read_gold(saved("2-2 1?2 1p1 2?2\n\n"), first_index=1)
    assert gold.sure.to_lists() == [[1, 1], []]
    assert gold.possible.to_lists() == [[0, 0, 0, 1, 1, 1], []]
    with pytest.raises(InputError, match="line 2: words must count from 1"):
        read_gold(saved("1-1\n1?0\n"), first_index=1)
