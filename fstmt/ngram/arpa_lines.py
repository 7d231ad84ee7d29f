"""Formatting the n-gram lines of an ARPA file in a kernel, as Python would take longer than estimating the model."""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged

_DECIMALS = 7
_LONGEST_NUMBER = 21  # any int64, with a sign and a point
_TAB, _NEWLINE, _SPACE, _MINUS, _POINT, _ZERO = b"\t\n -.0"


def encode_symbols(symbols: list[str]) -> Ragged:
    """A row of UTF-8 bytes for each symbol."""
    encoded = [symbol.encode() for symbol in symbols]
    return Ragged.from_lengths(list(map(len, encoded)), np.frombuffer(b"".join(encoded), np.uint8))


def format_ngram_lines(words: Ints, numbers: Doubles, spellings: Ragged) -> bytes:
    """An ARPA line for each row: its log probability, its words, and its back-off if `numbers` has two columns."""
    letters = (spellings.offsets[words + 1] - spellings.offsets[words]).sum()
    text = np.empty(letters + words.size + numbers.size * (_LONGEST_NUMBER + 1), np.uint8)
    scaled = np.rint(numbers * 10**_DECIMALS).astype(np.int64)
    return text[: _write_lines(words, scaled, spellings, text)].tobytes()


@kernel
def _write_lines(words: Ints, scaled: Longs, spellings: Ragged, text: Array) -> int:
    """Write the lines into `text`, and return the number of bytes written."""
    end = 0
    for line in range(len(words)):
        end = _write_number(text, end, scaled[line, 0])
        for place in range(words.shape[1]):
            end = _write_byte(text, end, _SPACE if place else _TAB)
            word = words[line, place]
            for letter in range(spellings.offsets[word], spellings.offsets[word + 1]):
                end = _write_byte(text, end, spellings.values[letter])
        if scaled.shape[1] > 1:
            end = _write_number(text, _write_byte(text, end, _TAB), scaled[line, 1])
        end = _write_byte(text, end, _NEWLINE)
    return end


@inline
def _write_byte(text: Array, end: int, byte: int) -> int:
    text[end] = byte
    return end + 1


@inline
def _write_number(text: Array, end: int, scaled: int) -> int:
    """Write `scaled / 10**_DECIMALS` in fixed-point notation at `end`, and return the new end."""
    if scaled == 0:
        return _write_byte(text, end, _ZERO)
    if scaled < 0:
        end = _write_byte(text, end, _MINUS)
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
