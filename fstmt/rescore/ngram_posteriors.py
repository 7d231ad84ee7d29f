"""N-gram path posteriors: the probability that a lattice's sentence holds an n-gram at least once.

That is the n-gram's expected count less its expected repetitions, so no determinising is needed.
"""

import numpy as np

from fstmt.core.arrays import Array, Doubles, Floats, Ints, Longs
from fstmt.core.hash_table import intern_keys, pair_keys
from fstmt.core.jit import kernel
from fstmt.core.vocab import EPSILON
from fstmt.fst.graph import Graph
from fstmt.fst.paths import forward_costs
from fstmt.rescore.history_expansion import ExpandedLattices

BLEU_ORDER = 4
SEGMENT_WORDS = 250  # a longer sentence is cut into segments that count n-grams apart, to keep the time linear


def compute_ngram_posteriors(expanded: ExpandedLattices) -> Floats:
    """For each arc, the posterior of the 1-, 2-, 3- and 4-gram that it ends; 0 where it ends none."""
    graph, source = expanded.graph, expanded.graph.sources()
    posteriors, arc_posterior = (
        np.zeros((len(source), BLEU_ORDER), np.float32),
        expanded.mass[source] * expanded.probability,
    )
    arcs, suffix = np.arange(len(source)), _number_segments(graph)[source]
    can_repeat = np.ones(len(source), np.bool_)
    for order in range(BLEU_ORDER):
        word = expanded.words[order - 1][source[arcs]] if order else graph.label
        exists = word != EPSILON
        arcs = arcs[exists]
        ngram, firsts = intern_keys(pair_keys(suffix[exists], word[exists]))
        ngram_of, last_arc = np.full(len(source), -1, np.int32), np.zeros(len(firsts), np.int64)
        ngram_of[arcs] = ngram
        np.maximum.at(last_arc, ngram, arcs)
        # An n-gram can repeat only if its last n - 1 words do.
        first_arc = np.where(can_repeat[exists][firsts], arcs[firsts], last_arc + 1)
        repeats, seen = np.zeros(len(firsts)), np.zeros(graph.states)
        _count_expected_repeats(
            source,
            graph.next_state,
            expanded.probability,
            arc_posterior,
            ngram_of,
            (first_arc, last_arc),
            seen,
            repeats,
        )
        posteriors[arcs, order] = (np.bincount(ngram, arc_posterior[arcs], len(firsts)) - repeats)[ngram]
        suffix, can_repeat = ngram, repeats[ngram] > 0
    return posteriors


def _number_segments(graph: Graph) -> Array:
    """For each state, an id for its segment of its lattice."""
    fewest_words = forward_costs(graph, graph.label != EPSILON).astype(np.int64)
    return np.repeat(graph.first_state[:-1], np.diff(graph.first_state)) + fewest_words // SEGMENT_WORDS


@kernel
def _count_expected_repeats(
    source: Ints,
    next_state: Ints,
    probability: Doubles,
    arc_posterior: Doubles,
    ngram_of: Ints,
    spans: tuple[Longs, Longs],
    seen: Doubles,
    repeats: Doubles,
) -> None:
    """Add each n-gram's expected number of repetitions to `repeats`, by a forward pass over its span of arcs.

    `seen` is zeroed scratch space: the probability of reaching each state by a path that contains the n-gram.
    """
    first_arc, last_arc = spans
    for ngram in range(len(repeats)):
        for arc in range(first_arc[ngram], last_arc[ngram] + 1):
            mass_after_ngram = seen[source[arc]] * probability[arc]
            if ngram_of[arc] == ngram:
                repeats[ngram] += mass_after_ngram
                mass_after_ngram = arc_posterior[arc]
            seen[next_state[arc]] += mass_after_ngram
        for arc in range(first_arc[ngram], last_arc[ngram] + 1):
            seen[next_state[arc]] = 0.0
