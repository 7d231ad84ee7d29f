"""What spelling says about words: which share a stem, and which look alike across the two languages."""

import unicodedata
import zlib
from itertools import pairwise

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.jit import inline


def stem_ids(spellings: list[str], length: int | None) -> Ints:
    """A number for each word, shared by the words whose first `length` letters (None: all) differ only in case."""
    ids: dict[str, int] = {}
    return np.array([ids.setdefault(word.casefold()[:length], len(ids)) for word in spellings], np.int32)


def signatures(spellings: list[str]) -> Longs:
    """Each word's pairs of adjacent letters, without case or accents, hashed to a set of bits."""
    bits: dict[tuple[str, str], int] = {}
    result = []
    for word in spellings:
        letters = [c for c in unicodedata.normalize("NFKD", f" {word.casefold()} ") if not unicodedata.combining(c)]
        signature = 0
        for pair in pairwise(letters):
            if pair not in bits:
                bits[pair] = 1 << zlib.crc32("".join(pair).encode()) % 63
            signature |= bits[pair]
        result.append(signature)
    return np.array(result, np.int64)


@inline
def count_bits(bits: int) -> int:
    count = 0
    while bits:  # the compiler makes one instruction of this loop
        bits &= bits - 1
        count += 1
    return count
