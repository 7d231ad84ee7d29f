import bz2
import gzip
import lzma
import threading
import time
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest

from fstmt.core import lines, storage
from fstmt.core.arrays import Ints
from fstmt.core.errors import FstmtError
from fstmt.core.lines import read_blocks, read_lines, split_tokens
from fstmt.core.loglinear import WEIGHT_STEP, clip_weight, quantise_weights
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged, intern_parallel_rows, stable_argsort
from fstmt.core.shards import shard_rows
from fstmt.core.vocab import FIRST_WORD, Vocab

LINES = ["a\rb", "c\u2028d\x85e\vf\fg", "", "é 猫"]
CLEAN = "".join(line + "\n" for line in LINES).encode()


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("plain", CLEAN),
        ("crlf", CLEAN.replace(b"\n", b"\r\n")),
        ("bom", b"\xef\xbb\xbf" + CLEAN),
        ("unfinished", CLEAN[:-1]),
        ("a.gz", gzip.compress(CLEAN, mtime=0)),
        ("a.xz", lzma.compress(CLEAN)),
        ("a.bz2", bz2.compress(CLEAN)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_files_as_people_save_them_give_the_same_lines(tmp_path, name, data):
    (tmp_path / name).write_bytes(data)
    assert list(read_lines(tmp_path / name)) == LINES
    assert [line for block in read_blocks(tmp_path / name, block_bytes=1) for line in block] == LINES


def test_another_encoding_is_named_not_guessed(tmp_path):
    (tmp_path / "old").write_bytes("one\ntwo\ncafé\n".encode("latin-1"))
    with pytest.raises(FstmtError, match=r"old, line 3: .*--encoding"):
        list(read_lines(tmp_path / "old"))
    assert list(read_lines(tmp_path / "old", "latin-1"))[2] == "café"


@pytest.mark.parametrize("name", ["utf-9", "hex", "rot13"])
def test_a_name_that_is_no_text_encoding_is_refused(name):
    with pytest.raises(FstmtError, match="no encoding called"):
        list(read_lines(__file__, name))


def test_a_truncated_archive_and_an_endless_line_are_refused(tmp_path, monkeypatch):
    (tmp_path / "cut.gz").write_bytes(gzip.compress(CLEAN)[:-9])
    with pytest.raises(FstmtError, match=r"cut\.gz"):
        list(read_lines(tmp_path / "cut.gz"))
    monkeypatch.setattr(lines, "MAX_LINE_LENGTH", 100_000)
    (tmp_path / "long").write_text("short\n" + "x" * 200_000)
    with pytest.raises(FstmtError, match=r"line 2: .*limit"):
        list(read_lines(tmp_path / "long"))


def test_only_ascii_white_space_splits_tokens():
    assert split_tokens(" a\u3000b  c\xa0d\te\x1cf\r") == ["a\u3000b", "c\xa0d", "e\x1cf"]


def test_words_that_look_reserved_are_ordinary_and_read_back():
    vocab = Vocab(["<s>", "\\<s>", "<eps>", "\\"])
    assert vocab.lookup(["<s>", "<eps>"]).min() >= FIRST_WORD
    again = Vocab()
    assert [again.add_symbol(symbol) for symbol in vocab.symbols()] == list(range(len(vocab)))
    assert again == vocab


def test_map_keeps_order_and_passes_errors_on():
    assert list(Workers(3).map(abs, range(0, -50, -1))) == list(range(50))
    with pytest.raises(ZeroDivisionError):
        list(Workers(3).map(abs, (1 / number for number in (1, 0))))


def test_map_answers_before_more_input_arrives():
    answered = threading.Event()

    def conversation():
        yield 1
        yield answered.wait(20)

    results = Workers(2).map(int, conversation())
    assert next(results) == 1
    answered.set()
    assert list(results) == [1]


@pytest.mark.parametrize("threads", [1, 2, 3])
def test_nested_work_never_uses_more_than_its_threads(threads):
    workers, busy, most = Workers(threads), [], []

    def shard(item):
        busy.append(item)
        most.append(len(busy))
        time.sleep(0.002)
        return busy.pop() * 0 + item

    def stage():
        return sum(shard(item) for item in workers.map(shard, range(10)))

    assert workers.together(*[stage] * 5) == [45] * 5
    assert max(most) == threads


def test_no_job_begins_after_one_has_failed():
    failing, begun = threading.Event(), []

    def slow():
        failing.wait(20)
        time.sleep(0.2)

    with pytest.raises(ZeroDivisionError):
        Workers(2).together(slow, lambda: failing.set() or 1 / 0, *[lambda: begun.append(1)] * 5)
    assert not begun


@pytest.mark.parametrize("seed", range(5))
def test_ragged_operations_equal_those_on_lists(seed):
    random = np.random.default_rng(seed)
    rows, others = ([random.integers(0, 3, random.integers(4)).tolist() for _ in range(60)] for _ in range(2))
    ragged, pairs = Ragged.from_rows(rows), list(zip(map(tuple, rows), map(tuple, others), strict=True))
    assert ragged.framed([7, 8], [9]).to_lists() == [[7, 8, *row, 9] for row in rows]
    assert ragged.expanded(ragged).to_lists() == [[word for index in row for word in rows[index]] for row in rows]
    assert stable_argsort(ragged.values).tolist() == sorted(range(len(ragged.values)), key=ragged.values.__getitem__)
    numbers, firsts = intern_parallel_rows(ragged, Ragged.from_rows(others))
    assert firsts[numbers].tolist() == list(map(pairs.index, pairs))
    assert [row for shard in shard_rows(ragged.offsets, seed + 1) for row in shard] == list(range(60))


class Inner(NamedTuple):
    rows: Ragged
    count: int


@dataclass(frozen=True)
class Stored:
    vocab: Vocab
    parts: list[Inner]
    spare: Ints | None = None


def stored(count=3):
    return Stored(Vocab(["a\rb", "<s>", "é"]), [Inner(Ragged.from_rows([[1, count], []]), count)])


def test_stored_values_come_back(tmp_path):
    storage.save(stored(), tmp_path / "m")
    back = storage.load(Stored, tmp_path / "m")
    assert (back.vocab, back.spare) == (stored().vocab, None)
    assert (back.parts[0].rows.to_lists(), back.parts[0].count) == ([[1, 3], []], 3)


def test_saving_again_keeps_the_users_files_and_an_open_model(tmp_path):
    storage.save(stored(3), tmp_path / "m")
    opened, files = storage.load(Stored, tmp_path / "m"), len(list((tmp_path / "m").iterdir()))
    (tmp_path / "m" / "notes.txt").write_text("mine")
    storage.save(stored(4), tmp_path / "m")
    assert storage.load(Stored, tmp_path / "m").parts[0].count == 4
    assert opened.parts[0].rows.to_lists()[0] == [1, 3]
    assert len(list((tmp_path / "m").iterdir())) == files + 1
    assert [path.name for path in tmp_path.iterdir()] == ["m"]


@pytest.mark.parametrize("failing", [(np, "save"), (Path, "replace")], ids=["writing", "moving"])
@pytest.mark.parametrize("successes", range(2))
def test_a_save_that_fails_part_way_leaves_the_old_model(tmp_path, monkeypatch, failing, successes):
    storage.save(stored(3), tmp_path / "m")
    real, calls = getattr(*failing), iter(range(100))

    def fill_up(*arguments, **options):
        if next(calls) == successes:
            raise OSError(28, "No space left on device")
        return real(*arguments, **options)

    monkeypatch.setattr(*failing, fill_up)
    with pytest.raises((FstmtError, OSError), match="No space left"):
        storage.save(stored(4), tmp_path / "m")
    assert storage.load(Stored, tmp_path / "m").parts[0].rows.to_lists()[0] == [1, 3]


def test_any_bounded_weight_survives_quantising():
    weights = np.array([clip_weight.py_func(weight) for weight in np.linspace(-50, 50, 999)], np.float32)
    assert np.abs(quantise_weights(weights) * WEIGHT_STEP - weights).max() <= WEIGHT_STEP / 2
