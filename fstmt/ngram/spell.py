"""The lines of an ARPA file as bytes. Python's own formatting would take several times as long as estimation."""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged

_DECIMALS = 7
_LONGEST_NUMBER = 21  # any int64, with a sign and a point
_TAB, _NEWLINE, _SPACE, _MINUS, _POINT, _ZERO = b"\t\n -.0"


def spellings_of(symbols: list[str]) -> Ragged:
    """The bytes of each symbol."""
    encoded = [symbol.encode() for symbol in symbols]
    return Ragged.from_lengths(list(map(len, encoded)), np.frombuffer(b"".join(encoded), np.uint8))


def spell_lines(words: Ints, numbers: Doubles, spellings: Ragged) -> bytes:
    """A line for each row: its first number, its words, and its second number if there are two."""
    letters = (spellings.offsets[words + 1] - spellings.offsets[words]).sum()
    text = np.empty(letters + words.size + numbers.size * (_LONGEST_NUMBER + 1), np.uint8)
    scaled = np.rint(numbers * 10**_DECIMALS).astype(np.int64)
    return text[: _spell(words, scaled, spellings, text)].tobytes()


@kernel
def _spell(words: Ints, scaled: Longs, spellings: Ragged, text: Array) -> int:
    end = 0
    for line in range(len(words)):
        end = _put_number(text, end, scaled[line, 0])
        for place in range(words.shape[1]):
            end = _put(text, end, _SPACE if place else _TAB)
            word = words[line, place]
            for letter in range(spellings.offsets[word], spellings.offsets[word + 1]):
                end = _put(text, end, spellings.values[letter])
        if scaled.shape[1] > 1:
            end = _put_number(text, _put(text, end, _TAB), scaled[line, 1])
        end = _put(text, end, _NEWLINE)
    return end


@inline
def _put(text: Array, end: int, byte: int) -> int:
    text[end] = byte
    return end + 1


@inline
def _put_number(text: Array, end: int, scaled: int) -> int:
    if scaled == 0:
        return _put(text, end, _ZERO)
    if scaled < 0:
        end = _put(text, end, _MINUS)
    rest, length, limit = abs(scaled), _DECIMALS + 2, 10 ** (_DECIMALS + 1)
    while rest >= limit:
        length, limit = length + 1, limit * 10
    for from_right in range(length):
        if from_right == _DECIMALS:
            text[end + length - 1 - from_right] = _POINT
        else:
            text[end + length - 1 - from_right] = _ZERO + rest % 10
            rest //= 10
    return end + length
