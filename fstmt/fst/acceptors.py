"""Deterministic acceptors that are built from lists of arcs, words or terms."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from fstmt.core.arrays import Ints
from fstmt.core.hash_table import VACANT
from fstmt.core.ragged import Ragged
from fstmt.core.trie import Trie
from fstmt.core.vocab import END
from fstmt.fst.machine import NO_STATE, Fst, MachineArcs

_OUTSIDE = 0  # a trie's state for a string that no word starts with


def build_acceptor(arcs: Mapping[tuple[int, int], tuple[int, float]], failure: Sequence[int]) -> Fst:
    """An acceptor that starts at state 0. `arcs` maps a state and a label to the next state and the cost.

    `failure` has, for each state, the state that it backs off to at no cost, or NO_STATE.
    """
    rows = np.array([(*key, *value) for key, value in sorted(arcs.items())]).T
    source, label, next_state = np.ascontiguousarray(rows[:3], np.int32)
    failure_state, failure_cost = np.array(failure, np.int32), np.zeros(len(failure), np.float32)
    return Fst.from_arcs(
        MachineArcs(source, label, next_state, rows[3].astype(np.float32), failure_state, failure_cost, 0)
    )


def build_term_filter(terms: Iterable[Sequence[int]], labels: int) -> Fst:
    """An acceptor of the strings, over so many labels, that hold none of the terms (Aho and Corasick 1975)."""
    children, is_banned = [dict[int, int]()], [False]
    for term in sorted(map(tuple, terms)):
        state = 0
        for label in term:
            if (state := children[state].setdefault(label, len(children))) == len(children):
                children.append({})
                is_banned.append(False)
        is_banned[state] = True
    arcs = {(0, label): (0, 0.0) for label in range(END, labels)}
    failure, queue = [NO_STATE] * len(children), [0]
    for state in queue:  # breadth first, as a state fails to a shallower one
        for label, child in children[state].items():
            suffix = failure[state]
            while suffix != NO_STATE and label not in children[suffix]:
                suffix = failure[suffix]
            failure[child] = 0 if suffix == NO_STATE else children[suffix][label]
            is_banned[child] |= is_banned[failure[child]]
            arcs[state, label] = child, np.inf if is_banned[child] else 0.0
            queue.append(child)
    return build_acceptor(arcs, failure)


def build_membership_trie(words: Ragged, labels: Ints) -> Fst:
    """A trie that costs nothing for one of the words, and 1 for any other string, paid as it leaves the trie."""
    trie, last_nodes = Trie.of(words.mapped(labels))
    nodes = np.flatnonzero(trie.edges != VACANT)
    state_of = np.zeros(trie.nodes, np.int32)
    state_of[np.append(trie.nodes - 1, nodes)] = np.arange(1, len(nodes) + 2)
    finals, anything = np.unique(state_of[last_nodes]), np.arange(END, labels.max() + 1)
    source = np.concatenate([state_of[trie.edges[nodes] >> 32], finals, np.full(len(anything), _OUTSIDE)])
    label = np.concatenate([trie.edges[nodes] & 0xFFFFFFFF, np.full(len(finals), END), anything])
    next_state = np.append(state_of[nodes], np.full(len(finals) + len(anything), _OUTSIDE))
    arcs = np.stack([source, label, next_state]).astype(np.int32).take(np.argsort(source << 32 | label), axis=1)
    failure_state, failure_cost = np.full(len(nodes) + 2, _OUTSIDE, np.int32), np.ones(len(nodes) + 2, np.float32)
    failure_state[_OUTSIDE], failure_cost[_OUTSIDE] = NO_STATE, 0
    return Fst.from_arcs(
        MachineArcs(arcs[0], arcs[1], arcs[2], np.zeros(len(label), np.float32), failure_state, failure_cost, 1)
    )


def reject_by_dead_end(machine: Fst) -> Fst:
    """The same acceptor, with each word's arc of infinite cost turned into a free arc to a state with no way on."""
    arcs = machine.to_arcs()
    rejects = np.isinf(arcs.cost) & (arcs.label != END)
    arcs.next_state[rejects], arcs.cost[rejects] = len(arcs.failure_state), 0
    failure_state, failure_cost = np.pad(arcs.failure_state, (0, 1)), np.pad(arcs.failure_cost, (0, 1))
    failure_state[-1] = NO_STATE
    return Fst.from_arcs(arcs._replace(failure_state=failure_state, failure_cost=failure_cost))
