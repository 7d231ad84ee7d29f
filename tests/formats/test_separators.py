"""Line ends and field separators in users' text."""

import random

import pytest

from fstmt.core import lines
from fstmt.core.errors import FstmtError
from fstmt.core.lines import read_blocks, read_lines
from fstmt.formats.lattices import read_lattices
from fstmt.formats.nbest import moses_line
from fstmt.fst.lattice import Hypothesis


@pytest.mark.parametrize("block_bytes", [1, 1000])
@pytest.mark.parametrize(("data", "line"), [(b"a\rb\r", 1), (b"a\rb", 1), (b"a\nb\rc\r", 2), (b"long\r" * 99, 1)])
def test_lines_that_end_in_cr_alone_are_refused(tmp_path, monkeypatch, data, line, block_bytes):
    monkeypatch.setattr(lines, "MAX_LINE_LENGTH", 100)
    (tmp_path / "mac").write_bytes(data)
    with pytest.raises(FstmtError, match=f"mac, line {line}: .*CR alone"):
        list(read_blocks(tmp_path / "mac", block_bytes=block_bytes))


@pytest.mark.parametrize(("data", "read"), [(b"a\r", ["a"]), (b"a\rb\n", ["a\rb"]), (b"a\nb\rc", ["a", "b\rc"])])
def test_a_cr_inside_a_line_stays(tmp_path, data, read):
    (tmp_path / "text").write_bytes(data)
    assert list(read_lines(tmp_path / "text")) == read


def test_any_text_is_one_field_of_a_list_and_reads_back(tmp_path):
    chance = random.Random(0)
    pieces = ["|", "|||", "\\", "\\|", " ", "\t", "7", "a"]
    texts = ["".join(chance.choices(pieces, k=chance.randrange(9))) for _ in range(500)]
    written = [moses_line(f"u|||{i}", Hypothesis([text], 1.0, {"lm": 1.0})) for i, text in enumerate(texts)]
    assert {len(line.split("|||")) for line in written} == {4}
    (tmp_path / "a.nbest").write_text("\n".join(written))
    read = [(each.name, list(each.best().words)) for batch in read_lattices(tmp_path / "a.nbest") for each in batch]
    assert read == [(f"u|||{i}", text.split()) for i, text in enumerate(texts)]


@pytest.mark.parametrize(
    ("options", "separator", "fields"),
    [("--ids", "\t", 2), ("--ids --alignments --confidences", "\t", 4), ("--nbest 2 --alignments", "|||", 5)],
)
def test_the_command_prints_as_many_fields_for_any_text(cli, demo_model, tmp_path, options, separator, fields):
    text = "||| the dog\nThe dog sleeps.\tThe cat eats.\n"
    printed = cli("translate", demo_model, *options.split(), stdin=text).stdout
    assert {len(line.split(separator)) for line in printed.splitlines()} == {fields}
    if "--confidences" not in options:
        (tmp_path / "a.nbest").write_text(printed)
        assert next(read_lattices(tmp_path / "a.nbest")).best()[0].words[0] == "|||"
