"""A compiled transducer over bytes, characters or words, as a model stores it."""

from typing import Annotated, Literal, NamedTuple

import numpy as np
from annotated_types import Gt, Lt

from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.invariants import check_indices, check_lengths, check_offsets
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import END, START, Vocab

Tokens = Literal["byte", "utf8", "word"]
UNREADABLE = START  # a label that no arc reads


class TransducerArcs(NamedTuple):
    """A transducer's arcs, sorted by source, then by input label.

    A path ends by reading END, and no cycle reads only epsilons.
    """

    start: int
    first_arc: Longs
    reads: Ints  # ids in the alphabet; UNKNOWN reads any symbol outside it
    writes: Ints  # rows of `pieces`; UNKNOWN copies the word that is being read
    next_state: Ints
    cost: Annotated[Floats, Gt(-1e30), Lt(1e30)]
    pieces: Ragged  # UTF-8 bytes, in which a space ends a word

    def check_invariants(self) -> None:
        """A cycle of epsilons needs no check, as composing has a budget of steps."""
        states = len(self.first_arc) - 1
        check_offsets(len(self.reads), first_arc=self.first_arc)
        check_lengths(len(self.reads), writes=self.writes, next_state=self.next_state, cost=self.cost)
        check_indices(states, start=np.array(self.start), next_state=self.next_state)
        check_indices(self.pieces.size, writes=self.writes)
        check_indices(256, pieces=self.pieces.values)


class Transducer(NamedTuple):
    """A weighted transducer that reads `tokens` from `alphabet` and writes UTF-8 text."""

    arcs: TransducerArcs
    tokens: Tokens  # what the input side reads
    alphabet: Vocab  # a byte is named by the Latin-1 character with its number

    def check_invariants(self) -> None:
        check_indices(len(self.alphabet), reads=self.arcs.reads)

    def spell_words(self, vocab: Vocab) -> Ragged:
        """The input labels for each id of `vocab`. A word with a tab is already translated, and matches nothing."""
        words = vocab.words
        if self.tokens == "word":
            spelled = Ragged.from_lengths(np.ones(len(words), np.int64), self.alphabet.lookup(words))
        else:
            texts = [(word + " ").encode().decode("latin-1") if self.tokens == "byte" else word + " " for word in words]
            spelled = Ragged.from_lengths(list(map(len, texts)), self.alphabet.lookup("".join(texts)))
        spelled.values[spelled.offsets[[index for index, word in enumerate(words) if "\t" in word]]] = UNREADABLE
        return Ragged.concatenate([Ragged.from_rows([[], [], [END], []]), spelled])


def bytes_to_ragged(texts: list[bytes]) -> Ragged:
    return Ragged.from_lengths(list(map(len, texts)), np.frombuffer(b"".join(texts), np.uint8))
