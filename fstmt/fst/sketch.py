"""Reducing a lattice to one that is small enough to draw."""

import numpy as np

from fstmt.core.vocab import EPSILON
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.lattice import Lattice

_NEAR = 1  # states are merged if the costs of their endings agree to this many decimals


def sketch_lattice(lattice: Lattice, sentences: int) -> Lattice:
    """The best `sentences`, each on one path: their trie, with its weights pushed and equivalent states merged."""
    endings: dict[tuple[int, ...], list[tuple[tuple[int, ...], float]]] = {}
    for words, cost, _ in lattice.nbest(sentences):
        labels = (*lattice.vocab.lookup(words).tolist(), EPSILON)
        for cut in range(len(labels) + 1):
            endings.setdefault(labels[:cut], []).append((labels[cut:], cost))
    best = {prefix: rest[0][1] for prefix, rest in endings.items()}
    numbers: dict[frozenset, int] = {frozenset({((), 0.0)}): 0}
    state = {}
    for prefix, rest in endings.items():
        future = frozenset((end, round(cost - best[prefix], _NEAR)) for end, cost in rest)
        state[prefix] = numbers.setdefault(future, len(numbers))
    arcs = {(state[path[:-1]], state[path], path[-1]): best[path] - best[path[:-1]] for path in endings if path}
    ends, costs = (np.array([state[()]]), np.array([0])), np.array(list(arcs.values()))[:, None]
    graph, _ = untangle(UnsortedGraph(len(numbers), *ends, *np.array(list(arcs)).T, costs))  # type: ignore[call-arg]
    return Lattice(graph, lattice.vocab, {"cost": 1.0}).without_epsilons()
