"""A lattice that a person can read. The decoder's own has a path for each way to cut a sentence into units."""

import numpy as np

from fstmt.core.vocab import EPSILON
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.lattice import Lattice

_NEAR = 1  # states meet if the costs of their endings agree to this many decimals


def sketch(lattice: Lattice, sentences: int) -> Lattice:
    """The best sentences, each on one path, sharing their beginnings and endings."""
    endings: dict[tuple[int, ...], list[tuple[tuple[int, ...], float]]] = {}
    for words, cost, _ in lattice.nbest(sentences):
        labels = (*lattice.vocab.lookup(words).tolist(), EPSILON)
        for cut in range(len(labels) + 1):
            endings.setdefault(labels[:cut], []).append((labels[cut:], cost))
    best = {prefix: rest[0][1] for prefix, rest in endings.items()}
    numbers: dict[frozenset, int] = {frozenset({((), 0.0)}): 0}
    state = {
        prefix: numbers.setdefault(
            frozenset((end, round(cost - best[prefix], _NEAR)) for end, cost in rest), len(numbers)
        )
        for prefix, rest in endings.items()
    }
    arcs = {(state[path[:-1]], state[path], path[-1]): best[path] - best[path[:-1]] for path in endings if path}
    ends, costs = (np.array([state[()]]), np.array([0])), np.array(list(arcs.values()))[:, None]
    graph, _ = untangle(UnsortedGraph(len(numbers), *ends, *np.array(list(arcs)).T, costs))  # type: ignore[call-arg]
    return Lattice(graph, lattice.vocab, {"cost": 1.0}).without_epsilons()
