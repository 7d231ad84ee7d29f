"""What the decoder composes: the input graph, the units, and any number of machines that score them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fstmt.core.array_compression import round_halves
from fstmt.core.arrays import (
    Array,
    Floats,
    Ints,
    Longs,
    Record,
    Records,
    single,
    unsigned,
)
from fstmt.core.jit import array_at, inline, inline_view, kernel
from fstmt.core.memory_pages import page_in, page_out
from fstmt.core.ragged import Ragged, get_row
from fstmt.core.vocab import END, UNKNOWN
from fstmt.fst.graph import Graph
from fstmt.fst.machine import Fst, check_labels
from fstmt.models.units import COPY, UNIT_WEIGHTS, Units

_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True)
class Scorer:
    """A weighted acceptor, such as an n-gram model, that scores each hypothesis's tuples or target words.

    Its cost is the feature called `name`. Kernels know a scorer as a "machine".
    """

    name: str
    reads: Literal["tuples", "words"]
    fst: Fst
    labels: Ints  # the machine's label for each tuple or word id: itself, its class, or its id in another vocabulary
    estimates: NDArray[np.float16] | None = None  # each unit's cost with no context, which guides the search

    def check_invariants(self) -> None:
        check_labels(labels=self.labels)

    def shrink(self) -> "Scorer":
        """The scorer with rounded estimates, for packing."""
        return self if self.estimates is None else replace(self, estimates=round_halves(self.estimates))


# Scorers differ in number from system to system, so kernels reach their arrays by address.
_MACHINE = np.dtype(
    [
        ("rows", "i8"),
        ("labels", "i8"),
        ("label_count", "i8"),
        ("start", "i4"),
        ("weight", "f4"),
        ("reads_words", "?"),
    ],
    align=True,
)


def build_machine_table(scorers: Sequence[Scorer], weights: dict[str, float]) -> Records:
    """A record for each scorer, with its arrays' addresses. The caller must keep the scorers alive while it is used."""

    def make_record(scorer: Scorer) -> tuple[float, ...]:
        rows, labels = scorer.fst.rows, scorer.labels
        addresses = rows.ctypes.data, labels.ctypes.data, len(labels)
        return (*addresses, scorer.fst.start, weights[scorer.name], scorer.reads == "words")

    return np.array(list(map(make_record, scorers)), _MACHINE)


@inline
def map_to_labels(machine: Record, symbols: Ints, labels: Ints) -> None:
    """Write the machine's label for each tuple or word id. A negative id is END, and one past its table is UNKNOWN."""
    label_of = array_at(machine.labels, machine.label_count, np.int32)
    for position in range(unsigned(len(symbols))):
        symbol = unsigned(symbols[position])
        if symbol < unsigned(len(label_of)):
            labels[position] = label_of[symbol]
        else:
            labels[position] = END if symbols[position] < 0 else label_of[UNKNOWN]


class Network(NamedTuple):
    """The search network: the units and the scorers' machines under one set of weights, in the form kernels take."""

    edges: Longs  # of the trie of source phrases
    first_unit: Ints
    tuples: Ragged
    words: Ragged
    choices: Longs
    longest_unit: int  # in words or in tuples
    unit_costs: Floats  # for each unit: its own cost, and that plus a context-free estimate of the machines' costs
    choice_weight: float
    machines: Records

    @staticmethod
    def of(units: Units, scorers: Sequence[Scorer], weights: dict[str, float]) -> "Network":
        """Apply the weights and page the arrays in. The caller must keep `scorers` alive while the network is used."""
        costs, sides = _compute_unit_costs(units, scorers, weights), (units.tuples, units.words)
        page_in(units.phrases.edges, units.first_unit, *units.tuples, *units.words, units.choices)
        page_in(*(scorer.fst.rows for scorer in scorers), *(scorer.labels for scorer in scorers))
        arrays = units.phrases.edges, units.first_unit, *sides, units.choices
        longest = max(map(_max_row_length, sides))
        return Network(*arrays, longest, costs, float(weights["choice"]), build_machine_table(scorers, weights))


def _max_row_length(rows: Ragged) -> int:
    starts = range(0, rows.size, _ROWS_AT_ONCE)
    return max(int(np.diff(rows.offsets[start : start + _ROWS_AT_ONCE + 1]).max()) for start in starts)


def _compute_unit_costs(units: Units, scorers: Sequence[Scorer], weights: dict[str, float]) -> Floats:
    """Two weighted costs for each unit: that of its own features, and that plus the scorers' estimates."""
    costs = np.zeros((len(units.features), 2), np.float32)
    # Numba has no half precision, and NumPy is slow to widen it.
    value_of = np.arange(1 << 16, dtype=np.uint16).view(np.float16).astype(np.float32)

    def add_features(halves: Array, names: Sequence[str], is_own: bool) -> None:
        bits = np.ascontiguousarray(halves, np.float16).view(np.uint16).reshape(len(costs), len(names))
        _add_weighted_features(bits, value_of, np.array([weights[name] for name in names], np.float32), is_own, costs)
        page_out(halves)

    add_features(units.features, list(UNIT_WEIGHTS), is_own=True)
    for scorer in scorers:
        if scorer.estimates is not None:
            add_features(scorer.estimates, [scorer.name], is_own=False)
    return costs


@kernel
def _add_weighted_features(bits: Array, value_of: Floats, weights: Floats, is_own: bool, costs: Floats) -> None:
    """Add each unit's weighted float16 features, given as `bits`, to its estimate; if `is_own`, to its cost too."""
    for unit in range(len(costs)):
        total = single(0)
        for column in range(len(weights)):
            total += weights[column] * value_of[bits[unit, column]]
        costs[unit, 1] += total
        if is_own:
            costs[unit, 0] += total


class Input(NamedTuple):
    """A batch of lattices to translate. An arc labelled -1 - i is a literal: it is translated as `literals.row(i)`."""

    graph: Graph
    costs: Floats
    level: Ints  # for each state, the length of the longest path to it; in kernels, plus its lattice's first state
    literals: Ragged
    choice_row: Longs  # for each arc, its row in `choice_costs`
    choice_costs: Floats
    units: Ints = np.zeros(0, np.int32)  # each arc's unit, if the lattices have been composed with the units already
    literal_estimates: Floats = np.zeros(0, np.float32)  # if any, the machines' expected cost for each arc's literal


def separate_levels(batch: Input) -> Input:
    """The batch with each lattice's levels numbered from its first state, so that no two lattices share one."""
    starts = batch.graph.first_state
    return batch._replace(level=batch.level + np.repeat(starts[:-1].astype(np.int32), np.diff(starts)))


@inline
def is_final(batch: Input, state: int) -> bool:
    """Whether the state ends its lattice. The final state is the only one with no arcs."""
    return batch.graph.first_arc[unsigned(state)] == batch.graph.first_arc[unsigned(state + 1)]


@inline_view
def get_target_words(network: Network, batch: Input, unit: int, arc: int) -> Ints:
    """The target words of a unit that ends with `arc`."""
    return get_row(batch.literals, -1 - batch.graph.label[arc]) if unit == COPY else get_row(network.words, unit)
