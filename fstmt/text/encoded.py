"""A whole text as ids. Python touches its distinct words, and the few lines that are picked out, but not each token."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Doubles, Ints, Longs, unsigned
from fstmt.core.jit import kernel
from fstmt.core.parallel import Workers
from fstmt.core.ragged import Ragged, concatenate_ranges
from fstmt.core.shards import shard_rows
from fstmt.core.vocab import FIRST_WORD, Vocab

_LINES_AT_ONCE = 1000


class Encoded(NamedTuple):
    """A text as a row of word ids for each line."""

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

    def decode_lines(self, lines: Longs) -> Iterator[list[str]]:
        for start in range(0, len(lines), _LINES_AT_ONCE):
            yield from self.vocab.decode(self.sentences.take(lines[start : start + _LINES_AT_ONCE]))

    def tabulate_words(self, measure: Callable[[str], float]) -> Doubles:
        """Apply a function to each id's word."""
        return np.fromiter(map(measure, self.vocab.spellings), np.float64)

    def sum_by_line(self, table: Doubles) -> Doubles:
        """Sum the table's entries over the words of each line."""
        return _row_sums(self.sentences, table)

    def find_lines_with(self, test: Callable[[str], bool]) -> Longs:
        return np.flatnonzero(self.sum_by_line(self.tabulate_words(test)))

    def count_words(self, ids: Ints) -> Counter[str]:
        """Count the words of these ids, in order of first appearance."""
        counts, seen = _count_ids(ids, len(self.vocab))
        return Counter(dict(zip(self._words(seen), counts[seen].tolist(), strict=True)))

    def by_frequency(self) -> "Encoded":
        """The same text with the ids that `Vocab.by_frequency` gives, and no unused words."""
        counts, seen = _count_ids(self.sentences.values, len(self.vocab))
        ranked, ids = seen[np.argsort(-counts[seen], kind="stable")], np.zeros(len(self.vocab), np.int32)
        ids[ranked] = np.arange(FIRST_WORD, FIRST_WORD + len(ranked))
        return Encoded(Vocab(self._words(ranked)), self.sentences.mapped(ids))

    def split_words(self, split: Callable[[str], Sequence[str]]) -> "Encoded":
        """Split each distinct word. The result has a line for each id, and is for `expand_words`."""
        return Encoded.of([*[()] * FIRST_WORD, *map(split, self.vocab.words)])

    def expand_words(self, pieces: "Encoded", workers: Workers) -> "Encoded":
        """Replace each word with its line of `pieces`."""
        shards = (self.sentences.slice(rows.start, rows.stop) for rows in shard_rows(self.sentences.offsets))
        parts = workers.map_here(lambda shard: shard.expanded(pieces.sentences), shards)
        return Encoded(pieces.vocab, Ragged.concatenate(parts))

    def respell_words(
        self, spell: Callable[[str], str], lines: Longs, rule: Callable[[list[str]], list[str]]
    ) -> "Encoded":
        """Change each word by `spell`. The given lines go through `rule` instead, which must keep their length."""
        vocab, ids = self.split_words(lambda word: (spell(word),))
        sentences = self.sentences.mapped(np.pad(ids.values, (FIRST_WORD, 0)))
        places = concatenate_ranges(sentences.offsets[lines], sentences.offsets[lines + 1])
        words = chain.from_iterable(map(rule, self.decode_lines(lines)))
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


def _count_ids(ids: Ints, vocab_size: int) -> tuple[Longs, Ints]:
    """Count each id, and list the distinct ids in order of first appearance."""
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
