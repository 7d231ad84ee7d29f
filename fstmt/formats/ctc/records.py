"""The settings of the CTC search, and the records that it works on."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs, Records
from fstmt.core.ragged import Ragged


class CtcSettings(NamedTuple):
    """The weights and the pruning of the search. Costs and beams are in weighted nats, unless they say otherwise."""

    acoustic_scale: float = 1.0
    lm_scale: float = 0.9
    word_cost: float = -1.5
    # The LM's cost for a word outside the lexicon is that of UNKNOWN, and these for the word and for each letter.
    unknown_cost: float = -2.0
    letter_cost: float = 1.0
    boundary_cost: float = 8.0  # the acoustic cost of a word boundary with no delimiter, or of a long pause in a word
    beam: float = 11.0
    lattice_beam: float = 4.0
    symbol_beam: float = 8.0  # as an acoustic cost
    max_symbols: int = 10  # in a frame
    max_tokens: int = 64


class Spellings(NamedTuple):
    """For each symbol, its letters, whether it must start a word, and the weighted cost of starting one with it."""

    letters: Ragged
    starts_word: Ints
    start_cost: Floats


NONE = -1
NO_WORD, UNKNOWN_WORD = -1, -2  # in the place of a word of the lexicon

# A token is the best path to a state of the composition, which is its `lm_state`, `node` and `last` symbol. `cost` has
# no LM cost for the word under way, and `priority` adds an estimate of that. The word began at the lattice state
# `origin`, and its `length` letters lie in the frames `start:end`. If it has left the lexicon, it did so from `node` at
# the frame `exit`, and has had each frame's best symbol since.
_SPAN = [("node", "i4"), ("exit", "i4"), ("start", "i4"), ("end", "i4")]
_PATH = [("cost", "f8"), ("priority", "f8"), ("lm_state", "i4"), ("last", "i4"), ("origin", "i4"), ("length", "i4")]
TOKEN = np.dtype([*_PATH, *_SPAN])
# Arcs are in topological order. `cost` is the weighted sum of the two others and of the word cost.
_SCORES = [("cost", "f8"), ("acoustic", "f4"), ("lm", "f4")]
ARC = np.dtype([*_SCORES, ("source", "i4"), ("next_state", "i4"), ("word", "i8"), *_SPAN])
STATE = np.dtype([("cost", "f8"), ("best_arc", "i8")])
CANDIDATE = np.dtype([("symbol", "i4"), ("cost", "f4")])
# `silence` counts the frames since a letter last won one, and `blanks` those since there was a rival to the blank.
PROGRESS = np.dtype([(name, "i8") for name in ("frame", "tokens", "arcs", "states", "silence", "blanks")])
# A token set has `size` tokens, and takes none whose priority reaches `cutoff`, which is `beam` above the best.
FILL = np.dtype([("size", "i8"), ("cutoff", "f8"), ("beam", "f8")])


class TokenSet(NamedTuple):
    """Tokens that are being collected, with a hash table to recombine them."""

    tokens: Records
    fill: Records  # one record
    keys: Longs
    index_at_slot: Ints
    slots: Ints  # for each token


class Workspace(NamedTuple):
    """All that the search of one utterance changes."""

    progress: Records  # one record
    tokens: Records
    arcs: Records
    states: Records
    candidates: Records
    successors: TokenSet  # the next frame's tokens
    word_ends: TokenSet  # tokens that have ended a word just before this frame
