"""A whole text as ids. Python touches its distinct words, and the few lines that are picked out, but not each token."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Ints, Longs, unsigned
from fstmt.core.jit import kernel
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged, ranges
from fstmt.core.shards import shards_of
from fstmt.core.vocab import FIRST_WORD, Vocab

_LINES_AT_ONCE = 1000


class Encoded(NamedTuple):
    vocab: Vocab  # may hold words that the sentences lack
    sentences: Ragged

    @staticmethod
    def of(sentences: Sequence[Sequence[str]]) -> "Encoded":
        vocab = Vocab(chain.from_iterable(sentences))
        return Encoded(vocab, vocab.encode(sentences))

    def take(self, lines: Longs) -> "Encoded":
        return Encoded(self.vocab, self.sentences.take(lines))

    def followed_by(self, other: "Encoded") -> "Encoded":
        vocab = Vocab(self.vocab.words)
        return Encoded(vocab, Ragged.concatenate([self.sentences, other.sentences.mapped(vocab.add_all(other.vocab))]))

    def tokens(self, lines: Longs) -> Iterator[list[str]]:
        for start in range(0, len(lines), _LINES_AT_ONCE):
            yield from self.vocab.decode(self.sentences.take(lines[start : start + _LINES_AT_ONCE]))

    def table(self, measure: Callable[[str], float]) -> Doubles:
        """The measure of each id's word."""
        return np.fromiter(map(measure, self.vocab.spellings), np.float64)

    def sums(self, table: Doubles) -> Doubles:
        """For each line, the sum of its words' entries."""
        return _row_sums(self.sentences, table)

    def lines_with(self, test: Callable[[str], bool]) -> Longs:
        return np.flatnonzero(self.sums(self.table(test)))

    def counted(self, ids: Ints) -> Counter[str]:
        """The words of these ids, in order of appearance."""
        counts, seen = _census(ids, len(self.vocab))
        return Counter(dict(zip(self._words(seen), counts[seen].tolist(), strict=True)))

    def by_frequency(self) -> "Encoded":
        """With the ids that `Vocab.by_frequency` gives."""
        counts, seen = _census(self.sentences.values, len(self.vocab))
        ranked, ids = seen[np.argsort(-counts[seen], kind="stable")], np.zeros(len(self.vocab), np.int32)
        ids[ranked] = np.arange(FIRST_WORD, FIRST_WORD + len(ranked))
        return Encoded(Vocab(self._words(ranked)), self.sentences.mapped(ids))

    def pieces(self, split: Callable[[str], Sequence[str]]) -> "Encoded":
        """A table with a line for each id: the pieces of its word."""
        return Encoded.of([*[()] * FIRST_WORD, *map(split, self.vocab.words)])

    def expanded(self, pieces: "Encoded", workers: Workers) -> "Encoded":
        shards = (self.sentences.slice(rows.start, rows.stop) for rows in shards_of(self.sentences.offsets))
        parts = workers.map_here(lambda shard: shard.expanded(pieces.sentences), shards)
        return Encoded(pieces.vocab, Ragged.concatenate(parts))

    def respelled(self, spell: Callable[[str], str], lines: Longs, rule: Callable[[list[str]], list[str]]) -> "Encoded":
        """With each word changed by `spell`, except in the lines where the context matters: they go through `rule`."""
        vocab, ids = self.pieces(lambda word: (spell(word),))
        sentences = self.sentences.mapped(np.pad(ids.values, (FIRST_WORD, 0)))
        places = ranges(sentences.offsets[lines], sentences.offsets[lines + 1])
        words = chain.from_iterable(map(rule, self.tokens(lines)))
        sentences.values[places] = np.fromiter(map(vocab.add, words), np.int32)
        return Encoded(vocab, sentences)

    def _words(self, ids: Ints) -> Iterator[str]:
        return map(self.vocab.spellings.__getitem__, ids.tolist())


@kernel
def _row_sums(rows: Ragged, table: Doubles) -> Doubles:
    sums = np.empty(len(rows.offsets) - 1, np.float64)
    for row in range(len(sums)):
        total = 0.0
        for place in range(rows.offsets[row], rows.offsets[row + 1]):
            total += table[unsigned(rows.values[unsigned(place)])]
        sums[row] = total
    return sums


def _census(ids: Ints, vocab_size: int) -> tuple[Longs, Ints]:
    """Each id's count, and the distinct ids in order of appearance."""
    counts, seen = np.zeros(vocab_size, np.int64), np.empty(vocab_size, np.int32)
    return counts, seen[: _count(ids, counts, seen)]


@kernel
def _count(ids: Ints, counts: Longs, seen: Ints) -> int:
    distinct = 0
    for word in ids:
        if not counts[unsigned(word)]:
            seen[distinct] = word
            distinct += 1
        counts[unsigned(word)] += 1
    return distinct
