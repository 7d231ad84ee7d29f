"""Translating any runs of words that a transducer accepts, without listing the runs, which may be very many."""

from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Floats, Ints, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.ragged import concatenate_ranges
from fstmt.core.vocab import FIRST_WORD
from fstmt.fst.lattice import LatticeBatch
from fstmt.grammar.compose import NO_ARC, compose_with_transducer
from fstmt.grammar.transducer import Transducer


class Runs(NamedTuple):
    """Arcs to add to lattices. Each reads one word, and a run's arcs pass through new states of its own."""

    states: int  # the lattices' own come first
    source: Longs
    next_state: Longs
    origin: Longs  # the arc whose word it reads
    cost: Floats
    cuts: Longs  # how many of its two ends begin or finish a run in the middle of a sentence
    translation: Ints  # an index into `translations`
    translations: list[tuple[str, list[str]]]  # a word, and the words that are written for it


def find_runs(batch: LatticeBatch, machine: Transducer) -> Runs:
    """Compose the machine with every sub-path of the lattices, which must have no epsilons."""
    graph, states = batch.graph, batch.graph.states
    nodes, links, phrases = compose_with_transducer(graph, batch.vocab, machine, *np.ones((2, states), np.bool_))
    steps, ends = links[links["origin"] != NO_ARC], links[links["origin"] == NO_ARC]
    steps, ends = steps[graph.label[steps["origin"]] >= FIRST_WORD], ends[np.argsort(ends["source"], kind="stable")]
    # The link that finishes a run reads no word, so it is merged into a copy of each step that leads to it.
    first, last = (np.searchsorted(ends["source"], steps["target"], side) for side in ("left", "right"))
    finishing, ends = np.repeat(steps, last - first), ends[concatenate_ranges(first, last)]
    finishing["target"], finishing["cost"] = ends["target"] - states, finishing["cost"] + ends["cost"]
    arcs, phrases = np.concatenate([steps, finishing]), [*phrases, []]
    tail, word = np.append(np.full(len(steps), len(phrases) - 1), ends["written"]), graph.label[arcs["origin"]]
    which, firsts = intern_keys(pair_keys(word, intern_keys(pair_keys(arcs["written"], tail))[0]))
    distinct = zip(*(column[firsts].tolist() for column in (word, arcs["written"], tail)), strict=True)
    translations = [(batch.vocab.spellings[read], phrases[head] + phrases[rest]) for read, head, rest in distinct]
    is_inside = (np.arange(nodes) < states).astype(np.int64)
    is_inside[graph.first_state[:-1]] = is_inside[graph.first_state[1:] - 1] = 0
    cuts = is_inside[arcs["source"]] + is_inside[arcs["target"]]
    return Runs(nodes, arcs["source"], arcs["target"], arcs["origin"], arcs["cost"], cuts, which, translations)
