"""Frame-synchronous Viterbi search through the CTC topology, the lexicon and the LM, composed on the fly."""

import numpy as np

from fstmt.core.arrays import Floats, Record, Records
from fstmt.core.jit import inline, kernel
from fstmt.core.trie import NO_NODE, find_child
from fstmt.formats.ctc.lexicon import LETTER_BITS, MAX_HOMOGRAPHS, SPACE, Network
from fstmt.formats.ctc.records import NONE, CtcSettings, Spellings, Workspace
from fstmt.formats.ctc.symbols import BLANK
from fstmt.formats.ctc.token_sets import find_token, take_survivors
from fstmt.formats.ctc.word_ends import allow_sentence_end, compute_spelling_cost, end_words, is_between_words

ARCS_PER_TOKEN = 5 * MAX_HOMOGRAPHS + 2  # the most that a frame adds, with a pause and the last word after it
LONG_PAUSE = 3  # times the short one; a word is unlikely to go on after it
_SPACE_LENGTH = 10  # a space counts as so many letters of an unknown word, which should rather end there


@kernel
def search_frames(
    costs: Floats, work: Workspace, spellings: Spellings, network: Network, settings: CtcSettings, pause: int
) -> int:
    """Pass the tokens through the frames. Returns how many it did, which is not all if the arcs need more room.

    A word and its sentence may end once no letter has won for `pause` frames.
    """
    return _search_frames(costs, work, spellings, network, settings, pause)


@kernel
def end_utterance(work: Workspace, network: Network, settings: CtcSettings) -> int:
    """End every token's word and sentence, and return the lattice's final state."""
    return allow_sentence_end(work, network, settings, 0.0)


@inline
def _search_frames(
    costs: Floats, work: Workspace, spellings: Spellings, network: Network, settings: CtcSettings, pause: int
) -> int:
    """The loop is inlined so that it does not count references to every array in every frame."""
    progress = work.progress[0]
    for frame in range(len(costs)):
        if progress.arcs + ARCS_PER_TOKEN * settings.max_tokens > len(work.arcs):
            return frame
        count = _select_candidates(costs, frame, work.candidates, settings)
        best = work.candidates[0].symbol
        progress.blanks = progress.blanks + 1 if count == 1 and best == BLANK else 0
        if progress.blanks <= 1:  # a second frame of nothing but the blank changes no token
            _pass_tokens(work, count, spellings, network, settings)
        progress.frame += 1
        progress.silence = 0 if _count_letters(spellings, best) else progress.silence + 1
        if progress.silence == pause or progress.silence == LONG_PAUSE * pause:
            cost_inside = 0.0 if progress.silence == pause else settings.acoustic_scale * settings.boundary_cost
            allow_sentence_end(work, network, settings, cost_inside)
    return len(costs)


@inline
def _select_candidates(costs: Floats, frame: int, candidates: Records, settings: CtcSettings) -> int:
    """List the frame's likeliest symbols with their weighted costs, best first. Returns their number."""
    count, limit = 0, settings.symbol_beam
    for symbol in range(costs.shape[1]):
        if costs[frame, symbol] < limit:
            cost, place = settings.acoustic_scale * costs[frame, symbol], count
            while place > 0 and candidates[place - 1].cost > cost:
                candidates[place] = candidates[place - 1]
                place -= 1
            candidates[place].symbol, candidates[place].cost = symbol, cost
            count = min(count + 1, settings.max_symbols)
            if count == settings.max_symbols:
                limit = costs[frame, candidates[count - 1].symbol]
    return count


@inline
def _pass_tokens(work: Workspace, count: int, spellings: Spellings, network: Network, settings: CtcSettings) -> None:
    """Extend each token by each of the frame's `count` candidates: within its word, and then as the next word."""
    progress, fill, cheapest_start = work.progress[0], work.successors.fill[0], np.inf
    for index in range(progress.tokens):
        token = work.tokens[index]
        for rank in range(count if token.exit == NONE else 1):
            symbol, cost = work.candidates[rank].symbol, work.candidates[rank].cost
            if token.priority + cost >= fill.cutoff:
                break
            if symbol == BLANK or symbol == token.last:
                _repeat_symbol(work, token, symbol, cost, spellings, settings)
            else:
                _read_symbol(work, token, rank, cost, spellings, network, settings)
    for rank in range(count):
        candidate = work.candidates[rank]
        cheapest_start = min(cheapest_start, candidate.cost + spellings.start_cost[candidate.symbol])
    if cheapest_start < np.inf:
        end_words(work, network, settings, fill.cutoff - cheapest_start)
    for index in range(take_survivors(work.word_ends, work.tokens, settings)):
        token = work.tokens[index]
        for rank in range(count):
            symbol = work.candidates[rank].symbol
            cost = work.candidates[rank].cost + spellings.start_cost[symbol]
            if symbol != token.last and token.priority + cost < fill.cutoff:
                _read_symbol(work, token, rank, cost, spellings, network, settings)
    progress.tokens = take_survivors(work.successors, work.tokens, settings)


@inline
def _repeat_symbol(
    work: Workspace, token: Record, symbol: int, cost: float, spellings: Spellings, settings: CtcSettings
) -> None:
    """Read the blank or the last symbol again, which spells nothing."""
    end = work.progress[0].frame + 1 if _count_letters(spellings, symbol) else token.end
    place = token.node, token.exit, token.length, token.start, end
    _offer_successor(work, token, symbol, cost, token.priority + cost, place, settings)


@inline
def _read_symbol(
    work: Workspace,
    token: Record,
    rank: int,
    cost: float,
    spellings: Spellings,
    network: Network,
    settings: CtcSettings,
) -> None:
    """Add a candidate's letters to the token's word. Only the frame's best symbol may lead outside the lexicon."""
    symbol, frame, is_first = work.candidates[rank].symbol, work.progress[0].frame, is_between_words(token, network)
    node, exit, letters = token.node if token.exit == NONE else NO_NODE, token.exit, _count_letters(spellings, symbol)
    length, needs_space = token.length + letters, spellings.starts_word[symbol] and not is_first
    if needs_space and node != NO_NODE and network.edges[node] & LETTER_BITS != SPACE:
        node, length = _follow_letter(network, node, SPACE), length + _SPACE_LENGTH
    for position in range(spellings.letters.offsets[symbol], spellings.letters.offsets[symbol + 1]):
        node = _follow_letter(network, node, spellings.letters.values[position])
    if node != NO_NODE:
        estimate = network.nodes[node].lookahead
    elif rank == 0 and not needs_space:
        node, exit = token.node, frame if exit == NONE else exit
        estimate = network.unknown_lookahead + compute_spelling_cost(length, settings)
    else:
        return
    place = node, exit, length, frame if is_first else token.start, frame + 1 if letters else token.end
    _offer_successor(work, token, symbol, cost, token.cost + cost + settings.lm_scale * estimate, place, settings)


@inline
def _offer_successor(
    work: Workspace,
    token: Record,
    symbol: int,
    cost: float,
    priority: float,
    place: tuple[int, int, int, int, int],
    settings: CtcSettings,
) -> None:
    """Keep a token's successor if it is within the beam, and the best for its state so far."""
    node, exit, length, start, end = place
    fill = work.successors.fill[0]
    if priority >= fill.cutoff:
        return
    new = find_token(work.successors, token.lm_state, node if exit == NONE else NO_NODE, symbol)
    if priority < new.priority:
        new.cost, new.priority, new.last = token.cost + cost, priority, symbol
        new.lm_state, new.origin = token.lm_state, token.origin
        new.node, new.exit, new.length, new.start, new.end = node, exit, length, start, end
        fill.cutoff = min(fill.cutoff, priority + fill.beam)


@inline
def _count_letters(spellings: Spellings, symbol: int) -> int:
    return spellings.letters.offsets[symbol + 1] - spellings.letters.offsets[symbol]


@inline
def _follow_letter(network: Network, node: int, letter: int) -> int:
    if node == NO_NODE or not network.nodes[node].next_letters >> (letter & 31) & 1:
        return NO_NODE
    return find_child(network.edges, node, letter)
