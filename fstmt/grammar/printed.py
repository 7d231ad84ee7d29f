"""Transducers that read a line as it is printed, from a lattice whose words are tokens with the gaps before them."""

import numpy as np

from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.vocab import END, EPSILON, FIRST_WORD, Vocab
from fstmt.grammar.transducer import Transducer, TransducerArcs, bytes_to_ragged

# What has been written: a mark or a space; a letter; a letter that ends its word; a letter that does not.
_MARK, _LETTER, _CLOSED, _OPEN = _PHASES = range(4)
_IS_LETTER = np.array([byte > 127 or chr(byte).isalnum() for byte in range(256)])


class PrintedTransducer(Transducer):
    """Reads a label of its own after each token, in place of a space."""

    def spell_words(self, vocab: Vocab) -> Ragged:
        spelled = super().spell_words(vocab)
        spelled.values[spelled.offsets[FIRST_WORD + 1 :] - 1] = len(self.alphabet)
        reserved = Ragged.from_rows([[], [], [self.alphabet.ids[" "], END], []])
        return Ragged.concatenate([reserved, spelled.slice(FIRST_WORD, spelled.size)])


def read_printed_text(machine: Transducer) -> PrintedTransducer:
    """The machine that completes an output word at the end of each token, unless more letters of that word follow.

    Otherwise a word would be complete only at the next space, and would be linked to the source of the next word.
    """
    arcs, states = machine.arcs, np.arange(len(machine.arcs.first_arc) - 1)
    sources, is_letter = np.repeat(states, np.diff(arcs.first_arc)), np.append(_IS_LETTER[arcs.pieces.values], False)
    first, end = arcs.pieces.offsets[arcs.writes], arcs.pieces.offsets[arcs.writes + 1]
    is_silent, goes_on = (first == end) & (arcs.reads != END), is_letter[first] & (first < end)
    written = np.where(is_letter[end - 1], _LETTER, _MARK)
    parts = []
    for phase in _PHASES:
        is_kept = is_silent | (goes_on == (phase == _OPEN)) | (phase in (_MARK, _LETTER))
        target = arcs.next_state * len(_PHASES) + np.where(is_silent, phase, written)
        columns = sources * len(_PHASES) + phase, arcs.reads, arcs.writes, target, arcs.cost
        parts.append([column[is_kept] for column in columns])
    space, own = arcs.pieces.size, states * len(_PHASES)
    steps = (_MARK, _MARK), (_LETTER, _CLOSED), (_LETTER, _OPEN), (_CLOSED, _CLOSED), (_OPEN, _OPEN)
    for before, after in steps:
        writes = EPSILON if after == _OPEN else space
        parts.append(list(np.broadcast_arrays(own + before, len(machine.alphabet), writes, own + after, 0)))
    source, reads, writes_row, target, cost = map(np.concatenate, zip(*parts, strict=True))
    order = np.lexsort((reads, source))
    phased = TransducerArcs(
        arcs.start * len(_PHASES),
        lengths_to_offsets(np.bincount(source, minlength=len(states) * len(_PHASES))),
        reads[order].astype(np.int32),
        writes_row[order].astype(np.int32),
        target[order].astype(np.int32),
        cost[order].astype(np.float32),
        Ragged.concatenate([arcs.pieces, bytes_to_ragged([b" "])]),
    )
    return PrintedTransducer(phased, machine.tokens, machine.alphabet)
