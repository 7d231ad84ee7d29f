"""NumPy files of CTC posteriors, and the files that list their symbols."""

import contextlib
import gzip
import json
import tracemalloc

import numpy as np
import pytest
from posteriors import LETTERS, say

from fstmt import FstmtError
from fstmt.formats.ctc.symbol_files import list_symbols
from fstmt.formats.lattice_builder import ReadOptions
from fstmt.formats.lattices import read_lattices

ONE, TWO = say("a dog"), say("a cat")


@pytest.fixture
def read(tmp_path):
    (tmp_path / "vocab.json").write_text(json.dumps({name: number for number, name in enumerate(LETTERS)}))

    def read(name, format=None):
        batches = read_lattices(tmp_path / name, format, ReadOptions(tmp_path / "vocab.json"))
        return [(lattice.name, " ".join(lattice.best().words)) for batch in batches for lattice in batch]

    return read


def test_arrays_however_they_were_saved(tmp_path, read):
    np.save(tmp_path / "one.npy", ONE.astype(">f8"))
    (tmp_path / "one.npy.gz").write_bytes(gzip.compress((tmp_path / "one.npy").read_bytes()))
    (tmp_path / "one").write_bytes((tmp_path / "one.npy").read_bytes())
    assert read("one.npy") == read("one.npy.gz") == read("one", "auto") == read("one", "ctc") == [("one", "a dog")]
    for order in "CF":
        np.save(tmp_path / "batch.npy", np.array([ONE, TWO], order=order))
        assert read("batch.npy") == [("batch-0", "a dog"), ("batch-1", "a cat")]
    np.savez_compressed(tmp_path / "all.npz", z=ONE.astype(np.float16), empty=ONE[:0], a=TWO[None])
    assert read("all.npz") == [("z", "a dog"), ("empty", ""), ("a", "a cat")]


def test_lengths_cut_the_padding_off_a_batch(tmp_path, read):
    long = np.tile(say("a dog "), (250, 1))
    np.savez(tmp_path / "padded.npz", logits=[long, long, long], lengths=[6, 18 * 120, 15])
    assert [text for _, text in read("padded.npz")] == ["a", " ".join(["a dog"] * 120), "a dog"]


def test_a_long_matrix_is_never_all_in_memory(tmp_path, read):
    frames = np.vstack([ONE, np.tile(say("_"), (30_000, 1))])
    np.savez_compressed(tmp_path / "long.npz", frames)
    np.save(tmp_path / "one.npy", ONE)
    read("one.npy")  # loads the kernels
    tracemalloc.start()
    found, peak = read("long.npz"), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert found == [("arr_0", "a dog")]
    assert peak < frames.nbytes / 3


class Unpickled:
    def __reduce__(self):
        return pytest.fail, ("a pickle was loaded",)


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"u": np.array([Unpickled()])}, "bad.npz: utterance u: it holds pickled objects"),
        ({"u": ONE, "v": ONE * np.nan}, "bad.npz: utterance v: frame 0 holds NaN"),
        ({"u": ONE[:, :20]}, "utterance u: the matrix has 20 columns, but there are 32 symbols"),
        ({"u": np.array("text")}, "utterance u: expected a floating-point score"),
        ({"u": ONE, "lengths": [99]}, "lengths must give it from 0 to 15 frames"),
        ({"u": np.zeros((10**12, 0, 32), np.float32)}, "the batch has no frames"),
        ({}, "there is no matrix in it"),
    ],
)
def test_bad_arrays_are_named(tmp_path, read, arrays, message):
    np.savez(tmp_path / "bad.npz", **arrays)
    with pytest.raises(FstmtError, match=message):
        read("bad.npz")


@pytest.mark.parametrize("save", [np.save, np.savez, np.savez_compressed])
def test_a_damaged_file_never_gives_a_traceback(tmp_path, read, save):
    with (tmp_path / "whole").open("wb") as file:
        save(file, ONE)
    whole, random = (tmp_path / "whole").read_bytes(), np.random.default_rng(0)
    for length in 0, 5, 40, 200, len(whole) - 1:
        (tmp_path / "cut.npz").write_bytes(whole[:length])
        with pytest.raises(FstmtError, match=r"cut\.npz"):
            read("cut.npz")
    for place in [*range(140), *range(-80, 0)]:
        damaged = bytearray(whole)
        damaged[place] = random.integers(256)
        (tmp_path / "damaged.npz").write_bytes(damaged)
        with contextlib.suppress(FstmtError):
            assert len(read("damaged.npz")) == 1


@pytest.mark.parametrize(
    "text",
    [
        '{"a": 2, "<blk>": 0, " ": 1, "7": 3}',
        '\ufeff[\r\n\r\n\r\n "<blk>", " ", "a", "7"]',
        "<blk> 0\na 2\n  1\n7 3\n#0 4\n#1 5\n",
        "\ufeff<blk>\t0\r\n \t1\r\na\t2\r\n7\t3",
        "<blk>\n \na\n7\n\n",
        "<blk>\t0\n \t-0\na\t-1.5\n7\t-2e+01\n",
    ],
)
def test_lists_of_symbols(tmp_path, text):
    (tmp_path / "symbols").write_bytes(text.encode())
    assert list_symbols(tmp_path / "symbols") == ("<blk>", " ", "a", "7")


def test_added_tokens_are_read_with_a_vocabulary(tmp_path):
    (tmp_path / "vocab.json").write_text('{"a": 0, "[PAD]": 1}')
    (tmp_path / "added_tokens.json").write_text('{"<s>": 2}')
    assert list_symbols(tmp_path / "vocab.json") == ("a", "[PAD]", "<s>")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"a": 0,\n"b": }', "line 2: this is not JSON"),
        ('{"a": 0, "b": 2}', "no symbol has the number 1"),
        ('{"eng": {"a": 0}}', "expected a list of symbols"),
        ("a 0\nb\n", "line 2: expected a symbol and its number"),
        pytest.param('["a", ' * 100_000, "this is not JSON", id="nested"),
        ("", "expected a list of symbols"),
    ],
)
def test_bad_lists_of_symbols(tmp_path, text, message):
    (tmp_path / "symbols").write_text(text)
    with pytest.raises(FstmtError, match=f"symbols.*{message}"):
        list_symbols(tmp_path / "symbols")
