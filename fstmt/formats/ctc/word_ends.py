"""Where a token ends a word or a sentence: the LM is applied, and the lattice gets an arc."""

import numpy as np

from fstmt.core.arrays import Record, single
from fstmt.core.jit import inline
from fstmt.core.trie import get_root
from fstmt.core.vocab import END, EPSILON, UNKNOWN
from fstmt.formats.ctc.lexicon import Network
from fstmt.formats.ctc.records import NO_WORD, NONE, UNKNOWN_WORD, CtcSettings, Workspace
from fstmt.formats.ctc.symbols import BLANK
from fstmt.formats.ctc.token_sets import find_token, take_survivors
from fstmt.fst.machine import follow_label


@inline
def is_between_words(token: Record, network: Network) -> bool:
    return token.node == get_root(network.edges) and token.exit == NONE


@inline
def compute_spelling_cost(length: int, settings: CtcSettings) -> float:
    """What a word outside the lexicon costs the LM beside UNKNOWN."""
    return settings.unknown_cost + settings.letter_cost * length


@inline
def end_words(work: Workspace, network: Network, settings: CtcSettings, cutoff: float) -> None:
    """Fill `work.word_ends` with the tokens after each word that can end here at a priority below `cutoff`."""
    rows, root = network.lm.rows, get_root(network.edges)
    lookahead = settings.lm_scale * network.nodes[root].lookahead
    for index in range(work.progress[0].tokens):
        token = work.tokens[index]
        node = network.nodes[token.node]
        is_known = token.exit == NONE and node.count > 0
        least = 0.0 if is_known else network.unknown_lookahead + compute_spelling_cost(token.length, settings)
        bound = token.cost + settings.lm_scale * least + settings.word_cost + lookahead
        if bound >= cutoff or is_between_words(token, network):
            continue
        for rank in range(node.count if is_known else 1):
            word = node.first + rank if is_known else UNKNOWN_WORD
            lm_state, lm_cost = follow_label(rows, token.lm_state, network.words[word].token if is_known else UNKNOWN)
            if not is_known:
                lm_cost += compute_spelling_cost(token.length, settings)
            elif network.words[word].second_token != EPSILON:
                lm_state, more = follow_label(rows, lm_state, network.words[word].second_token)
                lm_cost += more
            cost = token.cost + settings.lm_scale * lm_cost + settings.word_cost
            if cost + lookahead < cutoff:
                ended = find_token(work.word_ends, lm_state, root, token.last)
                if ended.origin == NONE:
                    _begin_word(ended, _add_state(work), lm_state, root, token.last)
                _add_arc(work, token, ended.origin, word, single(lm_cost), cost, settings)
                ended.cost = work.states[ended.origin].cost
                ended.priority = ended.cost + lookahead


@inline
def allow_sentence_end(work: Workspace, network: Network, settings: CtcSettings, cost_inside: float) -> int:
    """At a pause, add the tokens that end their word here, and one that ends the sentence. Returns that one's state.

    A token that stays inside a word pays `cost_inside`.
    """
    progress, root, ends = work.progress[0], get_root(network.edges), work.word_ends
    end_words(work, network, settings, np.inf)
    state = _add_state(work)
    for index in range(progress.tokens + ends.fill[0].size):
        token = work.tokens[index] if index < progress.tokens else ends.tokens[index - progress.tokens]
        if is_between_words(token, network):
            is_empty = token.lm_state == network.lm.start
            lm_cost = single(0 if is_empty else follow_label(network.lm.rows, token.lm_state, END)[1])
            _add_arc(work, token, state, NO_WORD, lm_cost, token.cost + settings.lm_scale * lm_cost, settings)
        else:
            token.cost += cost_inside
            token.priority += cost_inside
        work.successors.tokens[index] = token  # only to be pruned; the next frame recombines any that are equal
    restarted = work.successors.tokens[progress.tokens + ends.fill[0].size]
    _begin_word(restarted, state, network.lm.start, root, BLANK)
    restarted.cost = work.states[state].cost
    restarted.priority = restarted.cost + settings.lm_scale * network.nodes[root].lookahead
    work.successors.fill[0].size = progress.tokens + ends.fill[0].size + 1
    take_survivors(ends, work.tokens, settings)
    progress.tokens = take_survivors(work.successors, work.tokens, settings)
    return state


@inline
def _begin_word(token: Record, origin: int, lm_state: int, root: int, last: int) -> None:
    token.origin, token.lm_state, token.node, token.last = origin, lm_state, root, last
    token.length, token.exit, token.start, token.end = 0, NONE, NONE, NONE


@inline
def _add_state(work: Workspace) -> int:
    state = work.progress[0].states
    work.states[state].cost, work.states[state].best_arc = np.inf, NONE
    work.progress[0].states += 1
    return state


@inline
def _add_arc(
    work: Workspace, token: Record, next_state: int, word: int, lm_cost: float, total: float, settings: CtcSettings
) -> None:
    """Add the arc for a token's word. `total` is the cost of the token's path with that word's LM cost."""
    progress, before = work.progress[0], work.states[token.origin].cost
    arc, state = work.arcs[progress.arcs], work.states[next_state]
    arc.source, arc.next_state, arc.word = token.origin, next_state, word
    arc.cost, arc.acoustic, arc.lm = total - before, (token.cost - before) / settings.acoustic_scale, lm_cost
    arc.node, arc.exit, arc.start, arc.end = token.node, token.exit, token.start, token.end
    if word == NO_WORD:
        arc.start = arc.end = progress.frame
    if total < state.cost:
        state.cost, state.best_arc = total, progress.arcs
    progress.arcs += 1
