"""N-gram path posteriors: the probability that a lattice's sentence holds an n-gram at least once.

That is the n-gram's expected count less its expected repetitions, so no determinising is needed.
"""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats, Ints, Longs
from fstmt.core.jit import kernel
from fstmt.core.table import intern, pair_keys
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import forward_costs
from fstmt.rescore.histories import Histories

ORDER = 4
STRETCH = 250  # words. Each stretch of a longer line has n-grams of its own, which keeps the time linear.


def ngram_posteriors(chain: Histories) -> Floats:
    """For each arc, the posterior of the 1-, 2-, 3- and 4-gram that it ends; 0 where it ends none."""
    graph, source = chain.graph, chain.graph.sources()
    posteriors, passing = np.zeros((len(source), ORDER), np.float32), chain.mass[source] * chain.chance
    arcs, suffix = np.arange(len(source)), _stretches(graph)[source]
    can_repeat = np.ones(len(source), np.bool_)
    for order in range(ORDER):
        word = chain.words[order - 1][source[arcs]] if order else graph.label
        exists = word != EPSILON
        arcs = arcs[exists]
        ngram, firsts = intern(pair_keys(suffix[exists], word[exists]))
        ngram_of, last_arc = np.full(len(source), -1, np.int32), np.zeros(len(firsts), np.int64)
        ngram_of[arcs] = ngram
        np.maximum.at(last_arc, ngram, arcs)
        # An n-gram can repeat only if its last n - 1 words do.
        first_arc = np.where(can_repeat[exists][firsts], arcs[firsts], last_arc + 1)
        repeats, seen = np.zeros(len(firsts)), np.zeros(graph.states)
        _repetitions(source, graph.next_state, chain.chance, passing, ngram_of, (first_arc, last_arc), seen, repeats)
        posteriors[arcs, order] = (np.bincount(ngram, passing[arcs], len(firsts)) - repeats)[ngram]
        suffix, can_repeat = ngram, repeats[ngram] > 0
    return posteriors


def _stretches(graph: Graph) -> Array:
    """For each state, a number that it shares with those of the same stretch of the same lattice."""
    fewest_words = forward_costs(graph, graph.label != EPSILON).astype(np.int64)
    return np.repeat(graph.first_state[:-1], np.diff(graph.first_state)) + fewest_words // STRETCH


@kernel
def _repetitions(
    source: Ints,
    next_state: Ints,
    chance: Doubles,
    passing: Doubles,
    ngram_of: Ints,
    spans: tuple[Longs, Longs],
    seen: Doubles,
    repeats: Doubles,
) -> None:
    """A forward pass over each n-gram's span of arcs. `seen` is the probability of reaching a state by way of it."""
    first_arc, last_arc = spans
    for ngram in range(len(repeats)):
        for arc in range(first_arc[ngram], last_arc[ngram] + 1):
            again = seen[source[arc]] * chance[arc]
            if ngram_of[arc] == ngram:
                repeats[ngram] += again
                again = passing[arc]
            seen[next_state[arc]] += again
        for arc in range(first_arc[ngram], last_arc[ngram] + 1):
            seen[next_state[arc]] = 0.0
