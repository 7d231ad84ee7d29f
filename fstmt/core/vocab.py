"""Words and their integer ids."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import chain, pairwise, repeat

import numpy as np

from fstmt.core.arrays import Ints
from fstmt.core.invariants import require
from fstmt.core.ragged import Ragged

EPSILON, START, END, UNKNOWN = range(4)
RESERVED = ("<eps>", "<s>", "</s>", "<unk>")
FIRST_WORD = len(RESERVED)

_LOOKS_RESERVED = re.compile(rf"\\*(?:{'|'.join(RESERVED)})")


def spell_sentences(sentences: Ragged, spellings: Sequence[str]) -> list[list[str]]:
    """Turn rows of ids into lists of words, where id i is `spellings[i]`."""
    words = list(map(spellings.__getitem__, sentences.values.tolist()))
    return [words[start:end] for start, end in pairwise(sentences.offsets.tolist())]


class Vocab:
    """A two-way map between words and ids.

    Ids below FIRST_WORD are reserved, and no spelling leads to them: `<s>` in a text is an ordinary word.
    """

    def __init__(self, words: Iterable[str] = ()) -> None:
        self.spellings = [*RESERVED, *dict.fromkeys(words)]
        self.ids = dict(zip(self.words, range(FIRST_WORD, len(self.spellings)), strict=True))

    @classmethod
    def by_frequency(cls, sentences: Iterable[Iterable[str]]) -> "Vocab":
        """The sentences' words, commonest first, so that their table entries share the processor's cache."""
        return cls(word for word, _ in Counter(chain.from_iterable(sentences)).most_common())

    @property
    def words(self) -> list[str]:
        """The words in order of id, without the reserved symbols."""
        return self.spellings[FIRST_WORD:]

    def __len__(self) -> int:
        return len(self.spellings)

    def __contains__(self, word: str) -> bool:
        return word in self.ids

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Vocab) and self.spellings == other.spellings

    def add(self, word: str) -> int:
        """The word's id, a new one if need be."""
        if word not in self.ids:
            self.ids[word] = len(self.spellings)
            self.spellings.append(word)
        return self.ids[word]

    def add_all(self, other: "Vocab") -> Ints:
        """For each id of `other`, the same word's id here, a new one if need be."""
        return np.array([*range(FIRST_WORD), *map(self.add, other.words)], np.int32)

    def lookup(self, words: Iterable[str]) -> Ints:
        """Each word's id, or UNKNOWN."""
        return np.fromiter(map(self.ids.get, words, repeat(UNKNOWN)), np.int32)

    def encode(self, sentences: Sequence[Sequence[str]]) -> Ragged:
        """The sentences as rows of ids, with UNKNOWN for words that are not in the vocabulary."""
        return Ragged.from_lengths(list(map(len, sentences)), self.lookup(chain.from_iterable(sentences)))

    def decode(self, sentences: Ragged) -> list[list[str]]:
        """The inverse of `encode`."""
        return spell_sentences(sentences, self.spellings)

    def ids_in(self, other: "Vocab") -> Ints:
        """For each id here, the same word's id in `other`, or UNKNOWN."""
        return np.concatenate([np.arange(FIRST_WORD, dtype=np.int32), other.lookup(self.words)])

    def symbols(self) -> list[str]:
        """A distinct name for each id, for symbol tables: a word spelled like a reserved symbol gets a backslash."""
        return [*RESERVED, *("\\" + word if _LOOKS_RESERVED.fullmatch(word) else word for word in self.words)]

    def add_symbol(self, symbol: str) -> int:
        """The id for a name in a symbol table, a new one if need be: the inverse of `symbols`."""
        if symbol in RESERVED:
            return RESERVED.index(symbol)
        return self.add(symbol[1:] if _LOOKS_RESERVED.fullmatch(symbol) else symbol)


def check_words(**vocabs: Vocab) -> None:
    """Each stored vocabulary must hold tokens, which are never empty."""
    for name, vocab in vocabs.items():
        require("" not in vocab, name, "has an empty word")
