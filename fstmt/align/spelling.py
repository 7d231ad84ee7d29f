"""Spelling features for the aligner: words' stems, and the similarity of words across the two languages."""

import re
import unicodedata

import numpy as np

from fstmt.align.grids import Shard
from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import lengths_to_offsets

UNLINKED_SCORE = 0.3  # a word's score for having no link, before anything is known about it
_ACCENTS = re.compile("[\u0300-\u036f]")
_BITS = 63


def stem_ids(spellings: list[str], length: int | None) -> Ints:
    """A number for each word, shared by the words whose first `length` letters (None: all) differ only in case."""
    ids: dict[str, int] = {}
    stems = (unicodedata.normalize("NFC", word.casefold())[:length] for word in spellings)
    return np.array([ids.setdefault(stem, len(ids)) for stem in stems], np.int32)


def bigram_signatures(spellings: list[str]) -> Longs:
    """Each word's pairs of adjacent letters, without case or accents, hashed to a set of bits."""
    plain = [" " + _ACCENTS.sub("", unicodedata.normalize("NFKD", word.casefold())) for word in spellings]
    letters = np.frombuffer(("".join(plain) + " ").encode("utf-32-le"), np.uint32).astype(np.int64)
    hashes = ((letters[:-1] * 0x1F123 + letters[1:]) * 0x2545F491 >> 20) % _BITS
    return np.bitwise_or.reduceat(1 << hashes, lengths_to_offsets(list(map(len, plain)))[:-1])


def _tabulate_similarity_scores() -> Floats:
    """The score of two words, indexed by the number of bits in their signatures' intersection and in their union."""
    counts = np.arange(_BITS + 1)
    overlap = counts[:, None] / np.maximum(counts, 4)  # a Jaccard index, damped for very short words
    return (1 + 500 * np.interp(overlap, (0.3, 0.7), (0, 1)) ** 2).astype(np.float32)


_SIMILARITY_SCORES = _tabulate_similarity_scores()


@inline
def _count_bits(bits: int) -> int:
    count = 0
    while bits:  # the compiler makes one instruction of this loop
        bits &= bits - 1
        count += 1
    return count


@kernel
def spelling_scores(shard: Shard, source_bits: Longs, target_bits: Longs) -> Floats:
    """Each cell's prior score from spelling similarity, given the signature of each of the shard's tokens."""
    scores = np.empty(shard.starts[-1], np.float32)
    for pair in range(len(shard.starts) - 1):
        columns = target_bits[shard.target.offsets[pair] : shard.target.offsets[pair + 1]]
        cell = shard.starts[pair]
        for _ in range(len(columns) + 1):
            scores[cell] = UNLINKED_SCORE
            cell += 1
        for word in range(shard.source.offsets[pair], shard.source.offsets[pair + 1]):
            scores[cell], bits = UNLINKED_SCORE, source_bits[word]
            for j in range(len(columns)):
                scores[cell + 1 + j] = _SIMILARITY_SCORES[
                    _count_bits(bits & columns[j]), _count_bits(bits | columns[j])
                ]
            cell += len(columns) + 1
    return scores
