"""The search of one utterance, which takes frames in chunks and gives its lattice in pieces."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Records
from fstmt.formats.ctc.lexicon import MAX_HOMOGRAPHS, Lexicon
from fstmt.formats.ctc.partial_lattice import copy_good_arcs, find_cut, restart_from, trace_best_path
from fstmt.formats.ctc.records import (
    ARC,
    CANDIDATE,
    NO_WORD,
    NONE,
    PROGRESS,
    STATE,
    TOKEN,
    UNKNOWN_WORD,
    CtcSettings,
    Spellings,
    Workspace,
)
from fstmt.formats.ctc.symbols import BLANK, CONTINUES, STARTS, Symbols, encode_letters
from fstmt.formats.ctc.token_passing import ARCS_PER_TOKEN, LONG_PAUSE, end_utterance, search_frames
from fstmt.formats.ctc.token_sets import make_token_set


class WordArcs(NamedTuple):
    """ARC records with their words, which are empty for epsilons. They are a path, or a piece of a lattice."""

    arcs: Records
    words: list[str]


class SearchSpace(NamedTuple):
    """What the searches of all utterances share."""

    symbols: Symbols
    spellings: Spellings
    lexicon: Lexicon
    settings: CtcSettings
    pause: int  # in frames

    @staticmethod
    def build(symbols: Symbols, lexicon: Lexicon, settings: CtcSettings, pause: int) -> "SearchSpace":
        boundaries = np.array(symbols.boundaries)
        start_cost = np.where(boundaries == CONTINUES, settings.acoustic_scale * settings.boundary_cost, 0)
        start_cost[BLANK] = np.inf
        letters, starts_word = encode_letters(symbols.spellings), (boundaries == STARTS).astype(np.int32)
        spellings = Spellings(letters, starts_word, start_cost.astype(np.float32))
        return SearchSpace(symbols, spellings, lexicon, settings, pause)


class FrameSearch:
    """Holds only the part of the lattice that is not settled, so its memory does not grow with the utterance."""

    def __init__(self, space: SearchSpace) -> None:
        self.space, settings, network = space, space.settings, space.lexicon.network
        tokens, room = settings.max_tokens, 3 * ARCS_PER_TOKEN * settings.max_tokens
        self.work = Workspace(
            np.array([(0, 1, 0, 1, LONG_PAUSE * space.pause, 0)], PROGRESS),
            np.zeros(tokens, TOKEN),
            np.empty(room, ARC),
            np.empty(room, STATE),
            np.empty(settings.max_symbols + 1, CANDIDATE),
            make_token_set(tokens * (2 * settings.max_symbols + MAX_HOMOGRAPHS)),
            make_token_set(tokens * MAX_HOMOGRAPHS),
        )
        first = self.work.tokens[0]
        first["lm_state"], first["node"], first["exit"] = network.lm.start, len(network.edges), NONE
        first["priority"] = settings.lm_scale * network.nodes[first["node"]]["lookahead"]
        self.work.states[0] = 0, NONE
        self.best_symbols = np.empty(0, np.int64)  # of the latest frames, which spell the unknown words

    @property
    def frames(self) -> int:
        """How many have been searched."""
        return int(self.work.progress[0]["frame"])

    def advance(self, costs: Floats) -> None:
        """Search further frames."""
        space = self.space
        self.best_symbols = np.append(self.best_symbols, costs.argmin(axis=1))
        while True:
            done = search_frames(costs, self.work, space.spellings, space.lexicon.network, space.settings, space.pause)
            if done == len(costs):
                return
            costs, arcs, states = costs[done:], self.work.arcs, self.work.states
            self.work = self.work._replace(arcs=_double(arcs), states=_double(states))

    def find_cut(self, delay: int) -> int:
        """The state up to which all paths agree, or must agree since its word ended `delay` frames ago."""
        return find_cut(self.work, self.frames - delay)

    def finish(self) -> int:
        """End the utterance, and return its final state."""
        return end_utterance(self.work, self.space.lexicon.network, self.space.settings)

    def get_best_state(self) -> int:
        """The state after the last whole word of the best path."""
        return int(self.work.tokens[0]["origin"])

    def list_best_path(self, state: int) -> WordArcs:
        return self._spell(self.work.arcs[trace_best_path(self.work, state)])

    def list_lattice(self, state: int, first_state: int) -> WordArcs:
        """The good paths to a state. Their states are numbered in topological order from `first_state`."""
        return self._spell(copy_good_arcs(self.work, state, self.space.settings.lattice_beam, first_state))

    def settle(self, state: int) -> None:
        """Commit to the paths through a state, and forget all before it."""
        if state:
            cut_frame = self.work.arcs[self.work.states[state]["best_arc"]]["end"]
            self.best_symbols = self.best_symbols[max(len(self.best_symbols) - (self.frames - cut_frame), 0) :]
        restart_from(self.work, state)

    def _spell(self, arcs: Records) -> WordArcs:
        known = self.space.lexicon.words
        words = ["" if word <= NO_WORD else known[word] for word in arcs["word"].tolist()]
        if len(unknown := np.flatnonzero(arcs["word"] == UNKNOWN_WORD)):
            places = (arcs[name][unknown].tolist() for name in ("node", "exit", "end"))
            for index, *place in zip(unknown, *places, strict=True):
                words[index] = self._spell_unknown(*place)
        return WordArcs(arcs, words)

    def _spell_unknown(self, node: int, exit: int, end: int) -> str:
        first = self.frames - len(self.best_symbols)
        best: Sequence[int] = [] if exit == NONE else self.best_symbols[exit - first : end - first].tolist()
        rest = (self.space.symbols.spellings[symbol] for symbol, _ in groupby(best))
        return (self.space.lexicon.spell_prefix(node) + "".join(rest)).rstrip("-")


def _double(records: Records) -> Records:
    longer = np.empty(2 * len(records), records.dtype)
    longer[: len(records)] = records
    return longer
