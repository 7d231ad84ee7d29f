"""What the decoder composes: the input graph, the units, and any number of machines that score them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from fstmt.core.arrays import (
    Array,
    Floats,
    Ints,
    Longs,
    Record,
    Records,
    unsigned,
)
from fstmt.core.jit import array_at, inline, viewer
from fstmt.core.ragged import Ragged, row_of
from fstmt.core.vocab import UNKNOWN
from fstmt.fst.graph import Graph
from fstmt.fst.machine import Fst
from fstmt.models.units import COPY, Units


@dataclass(frozen=True)
class Scorer:
    """A machine that reads each hypothesis's tuples or its target words. Its cost is the feature called `name`."""

    name: str
    reads: Literal["tuples", "words"]
    fst: Fst
    labels: Ints  # the machine's label for each tuple or word id: itself, its class, or its id in another vocabulary
    estimates: Array | None = None  # each unit's cost with no context, which guides the search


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


def machine_table(scorers: Sequence[Scorer], weights: dict[str, float]) -> Records:
    """The scorers as kernels see them. The caller must keep them alive for as long as it uses the table."""

    def entry(scorer: Scorer) -> tuple[float, ...]:
        rows, labels = scorer.fst.rows, scorer.labels
        places = rows.ctypes.data, labels.ctypes.data, len(labels)
        return (*places, scorer.fst.start, weights[scorer.name], scorer.reads == "words")

    return np.array(list(map(entry, scorers)), _MACHINE)


@inline
def label_for(machine: Record, symbol: int) -> int:
    labels = array_at(machine.labels, machine.label_count, np.int32)
    return labels[unsigned(symbol if symbol < machine.label_count else UNKNOWN)]


class Network(NamedTuple):
    """A system under one set of weights."""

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
    def of(units: Units, unit_costs: Floats, choice_weight: float, machines: Records) -> "Network":
        sides = units.tuples, units.words
        longest = max(int(side.lengths.max()) for side in sides)
        arrays = units.phrases.edges, units.first_unit, *sides, units.choices
        return Network(*arrays, longest, unit_costs, choice_weight, machines)


class Input(NamedTuple):
    """A batch of lattices to translate. An arc labelled -1 - i is a literal: it is translated as `literals.row(i)`."""

    graph: Graph
    costs: Floats
    level: Ints
    literals: Ragged
    choice_row: Longs  # for each arc, its row in `choice_costs`
    choice_costs: Floats


@inline
def is_final(given: Input, state: int) -> bool:
    return given.graph.first_arc[unsigned(state)] == given.graph.first_arc[unsigned(state + 1)]


@viewer
def words_of(network: Network, given: Input, unit: int, arc: int) -> Ints:
    """The target words of a unit that ends with `arc`."""
    return row_of(given.literals, -1 - given.graph.label[arc]) if unit == COPY else row_of(network.words, unit)
