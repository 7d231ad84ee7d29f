"""Splitting a whole text at white space, a shard at a time, into ids."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import islice, pairwise

import numpy as np

from fstmt.core.arrays import Bools, Ints, Longs, unsigned
from fstmt.core.hash_table import intern_rows
from fstmt.core.jit import kernel
from fstmt.core.lines import split_tokens
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.text.encoded import Encoded

_SHARD_CHARACTERS = 1 << 21
_LINES_AT_ONCE = 256
_PAST_SPACES = 0x3001  # no later character is white space
_CODE_POINTS = "utf-32-le", "surrogatepass"


def encode_lines(lines: Iterable[str], workers: Workers = ONE_THREAD) -> Encoded:
    """The vocabulary of tokenized lines, most frequent first, and their ids."""
    return split_lines(lines, workers, ascii_only=True).by_frequency()


def split_lines(lines: Iterable[str], workers: Workers, ascii_only: bool) -> Encoded:
    """Split as `split_tokens` does, or else as `str.split`."""
    characters = "".join(map(chr, range(_PAST_SPACES + 1)))
    is_letter = np.zeros(len(characters), np.bool_)
    is_letter[_code_points("".join(split_tokens(characters) if ascii_only else characters.split()))] = True
    shards = list(workers.map_here(partial(_split_shard, is_letter), _shards(iter(lines))))
    words = Ragged.concatenate(words for words, _ in shards)
    numbers, firsts = intern_rows(*words)
    numbers += FIRST_WORD
    for (_, sentences), start in zip(shards, lengths_to_offsets([own.size for own, _ in shards]), strict=False):
        sentences.values[:] = numbers[start:][sentences.values]
    return Encoded(Vocab(_spellings(words.take(firsts))), Ragged.concatenate(sentences for _, sentences in shards))


def _shards(lines: Iterator[str]) -> Iterator[list[str]]:
    shard, size = list[str](), 0
    while more := list(islice(lines, _LINES_AT_ONCE)):
        shard += more
        size += len(more) + sum(map(len, more))
        if size >= _SHARD_CHARACTERS:
            yield shard
            shard, size = [], 0
    yield shard


def _split_shard(is_letter: Bools, lines: list[str]) -> tuple[Ragged, Ragged]:
    """The letters of the distinct words, and the lines as numbers of those."""
    text = _code_points(" ".join([*lines, ""]))
    lines_at = lengths_to_offsets(np.fromiter(map(len, lines), np.int64, len(lines)) + 1)
    words_at = np.zeros(len(text) // 2 + 2, np.int64)
    _drop_spaces(text, is_letter, lines_at, words_at)
    words = Ragged(words_at[: lines_at[-1] + 1], text)
    numbers, firsts = intern_rows(*words)
    return words.take(firsts), Ragged(lines_at, numbers)


@kernel
def _drop_spaces(text: Ints, is_letter: Bools, lines_at: Longs, words_at: Longs) -> None:
    """Close the letters up in place and mark the words. `lines_at` changes from counting characters to words."""
    start, letters, words, in_word = 0, 0, 0, False
    for line in range(1, len(lines_at)):
        # There is no branch on a character, as the lengths of words cannot be predicted.
        for place in range(start, lines_at[line]):
            character = text[unsigned(letters)] = text[unsigned(place)]
            was_in_word, in_word = in_word, is_letter[unsigned(min(character, _PAST_SPACES))]
            letters += in_word
            words_at[unsigned(words + 1)] = letters
            words += was_in_word > in_word
        start, lines_at[line] = lines_at[line], words


def _code_points(text: str) -> Ints:
    return np.frombuffer(text.encode(*_CODE_POINTS), np.int32).copy()


def _spellings(words: Ragged) -> list[str]:
    text = words.values.tobytes().decode(*_CODE_POINTS)
    return [text[start:end] for start, end in pairwise(words.offsets.tolist())]
