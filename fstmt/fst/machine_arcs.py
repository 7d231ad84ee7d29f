"""Machines with failure arcs as plain lists, and the compact form in which n-gram models are packed."""

from collections.abc import Iterator
from typing import Annotated, NamedTuple

import numpy as np
from annotated_types import Ge, Le
from numpy.typing import NDArray

from fstmt.core.arrays import Array, Bools, Floats, Ints
from fstmt.core.hash_table import pair_keys
from fstmt.core.invariants import InvariantError, check_indices, check_lengths, require
from fstmt.core.ragged import lengths_to_offsets

NO_STATE = -1
_COST_STEP = 1 / 8  # in nats
_UNCODED = 255
_LEAST_OWN_SHARE = 0.01  # below this share of an arc's probability, rounding errors hide what the arc adds
_MAX_DEPTH = 64
_MAX_COST = 700  # the probability of a larger cost is too small for a double


class MachineArcs(NamedTuple):
    """A machine as plain lists, with states numbered from 0. Arcs are sorted by source, then label."""

    source: Ints
    label: Ints
    next_state: Ints
    cost: Floats
    failure_state: Ints  # for each state; NO_STATE where it has no failure arc
    failure_cost: Floats
    start: int


class CompactNgrams(NamedTuple):
    """An n-gram model in about a byte for each n-gram, once compressed, with its costs rounded.

    An arc's *suffix* is the arc with the same label at its source's failure state. The arc is stored as that suffix's
    rank, which is nearly always 0 in a long context. Its next state is either the next new state or the suffix's. Its
    cost is stored as the probability that it adds to that of backing off, which smoothing makes the same for most
    n-grams that were seen once.
    """

    fan_out: Ints  # for each state
    failure_code: NDArray[np.int16]  # for each state, its failure cost in half steps
    unigram_label: Ints  # for each arc of state 0
    rank_gap: Ints  # for each other arc, how many arcs lie between its suffix and that of the state's previous arc
    leads_to_new_state: Bools  # for each arc
    own_code: NDArray[np.uint8]  # for each arc, the cost of the probability that it adds, in steps; or _UNCODED
    uncoded_cost: Floats  # the whole cost of each arc that has no code
    start: Annotated[int, Ge(0), Le(1)]  # 0, or else state 1, which no arc leads to

    @staticmethod
    def from_arcs(arcs: MachineArcs) -> "CompactNgrams | None":
        """None if the machine is not laid out as `ngram.compile` lays out an n-gram model, or has huge costs."""
        fan_out = np.bincount(arcs.source, minlength=len(arcs.failure_state)).astype(np.int32)
        first_arc, unigrams = lengths_to_offsets(fan_out), int(fan_out[0])
        source, failure = arcs.source[unigrams:], arcs.failure_state[arcs.source[unigrams:]]
        costs = np.append(arcs.cost[np.isfinite(arcs.cost)], arcs.failure_cost)
        if arcs.start > 1 or not unigrams or (failure < 0).any() or not (np.abs(costs) < _MAX_COST).all():
            return None
        suffix = np.searchsorted(pair_keys(arcs.source, arcs.label), pair_keys(failure, arcs.label[unigrams:]))
        rank, suffix = suffix - first_arc[failure], np.minimum(suffix, len(arcs.label) - 1)
        gap = np.where(np.diff(source, prepend=0) > 0, rank, np.diff(rank, prepend=0) - 1)
        whole = np.exp(-arcs.cost, dtype=np.float64)
        own = whole - np.append(np.zeros(unigrams), np.exp(-arcs.failure_cost[source]) * whole[suffix])
        code = np.rint(-np.log(np.maximum(own, 1e-300)) / _COST_STEP)
        code[(own < _LEAST_OWN_SHARE * whole) | (code < 0) | (code > _UNCODED)] = _UNCODED
        compact = CompactNgrams(
            fan_out,
            np.rint(arcs.failure_cost * (2 / _COST_STEP)).astype(np.int16),
            arcs.label[:unigrams],
            gap.astype(np.int32),
            arcs.next_state > np.maximum.accumulate(np.append(arcs.start, arcs.next_state[:-1])),
            code.astype(np.uint8),
            arcs.cost[code == _UNCODED],
            arcs.start,
        )
        return compact if compact._has_structure_of(arcs) else None

    def to_arcs(self) -> MachineArcs:
        """Rebuild the machine an order at a time. Raises InvariantError if the arrays describe none."""
        arcs, unigrams, states = len(self.own_code), len(self.unigram_label), len(self.fan_out)
        check_indices(arcs + 1, fan_out=self.fan_out, rank_gap=self.rank_gap)
        check_lengths(arcs, leads_to_new_state=self.leads_to_new_state)
        check_lengths(states, failure_code=self.failure_code)
        first_arc, is_uncoded = lengths_to_offsets(self.fan_out), self.own_code == _UNCODED
        check_lengths(int(is_uncoded.sum()), uncoded_cost=self.uncoded_cost)
        new_state = self.start + np.cumsum(self.leads_to_new_state, dtype=np.int32)
        is_whole = first_arc[-1] == arcs == unigrams + len(self.rank_gap) and 0 < unigrams == first_arc[1]
        require(is_whole and self.start in (0, 1) and new_state[-1] == states - 1, "", "is not an n-gram model")
        source, failure = np.repeat(np.arange(states, dtype=np.int32), self.fan_out), np.zeros(states, np.int32)
        failure_cost = self.failure_code * np.float32(_COST_STEP / 2)
        label, next_state = np.resize(self.unigram_label, arcs), new_state * self.leads_to_new_state
        probability = np.exp(self.own_code * -_COST_STEP)
        probability[is_uncoded] = np.exp(-self.uncoded_cost, dtype=np.float64)
        ranks_so_far: Array = np.append(np.zeros(unigrams + 1, np.int64), np.cumsum(self.rank_gap + 1))
        for level in _list_levels(first_arc, new_state):
            state, is_new = source[level], self.leads_to_new_state[level]
            suffix = first_arc[failure[state]] + ranks_so_far[1:][level] - ranks_so_far[first_arc[state]] - 1
            require((suffix < first_arc[failure[state] + 1]).all(), "rank_gap", "leads past a state's arcs")
            label[level], failure[new_state[level][is_new]] = label[suffix], next_state[suffix[is_new]]
            next_state[level] = np.where(is_new, new_state[level], next_state[suffix])
            probability[level] += (
                np.exp(-failure_cost[state], dtype=np.float64) * probability[suffix] * ~is_uncoded[level]
            )
        failure[0] = NO_STATE
        with np.errstate(divide="ignore"):
            cost = -np.log(probability).astype(np.float32)
        return MachineArcs(source, label, next_state, cost, failure, failure_cost, self.start)

    def _has_structure_of(self, arcs: MachineArcs) -> bool:
        try:
            rebuilt = self.to_arcs()
        except InvariantError:
            return False
        return all(np.array_equal(getattr(rebuilt, part), getattr(arcs, part)) for part in _STRUCTURE)


_STRUCTURE = ("label", "next_state", "failure_state")


def _list_levels(first_arc: Array, new_state: Ints) -> Iterator[slice]:
    """The arcs of each order from bigrams up. Those of one order leave the states that the order below made."""
    end = first_arc[1]
    for _ in range(_MAX_DEPTH):
        if end == first_arc[-1]:
            return
        start, end = end, first_arc[new_state[end - 1] + 1]
        yield slice(start, end)
    require(False, "fan_out", "has states that no arc leads to")
