"""Exact search under constraints: pynini composes the options that they have left with the machines."""

from dataclasses import replace

import numpy as np

from fstmt.cascade.constrained.guide import Guide
from fstmt.cascade.exact_search import ExactSearch, naming_input
from fstmt.cascade.search import Search, check_composable


def search_guide_exactly(guide: Guide, max_states: int) -> Search:
    """The best path of each lattice of an unpruned guide."""
    model, source, graph = guide.model, guide.source, guide.graph
    check_composable(model, "exact search")
    exact, options = ExactSearch(model, source, max_states), guide.list_exact_options()
    on_path, found = np.zeros(len(graph.label), np.bool_), np.ones(graph.size, np.bool_)
    for sentence in np.flatnonzero(np.diff(graph.arc_offsets)).tolist():
        with naming_input(source, sentence):
            path = exact.find_best(exact.segment_options(options, sentence))
        found[sentence] = path is not None
        on_path[[arc for step in (path.steps if path else ()) for arc in step.arcs]] = True
    # The decoder has no choice left to make, and only works out each step's features.
    search = guide.keep_sentences(np.flatnonzero(found), on_path).search(0, model.search)
    return replace(search, derivations=search.derivations._replace(found=found))
