"""How far the translation of each pivot agrees with those of the other pivots.

The later model's own score is a poor judge between pivots, as it favours whichever is easiest to translate. Pivots that
mean the same tend to get the same translation, so agreement is a better one. This is minimum Bayes risk over pivots.
"""

from dataclasses import replace

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.model import Model
from fstmt.cascade.search import Search
from fstmt.cascade.source import Source, apply_source_stages
from fstmt.core.arrays import Doubles, Longs
from fstmt.core.ragged import Ragged
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.paths import nbest
from fstmt.rescore.list_mbr import SentenceLists, expected_bleu

_SAMPLE = 32  # pivots for each input
_WIDENING = 3  # of the search for each of them
_SCALE = 0.3  # of their costs, in their probabilities


def measure_disagreement(batch: Batch, model: Model) -> Doubles:
    """For each arc, the words at risk in the best sampled pivot through it, less those in the best from its state.

    A pivot's words at risk are its length times 1 less its translation's expected BLEU. An arc that is in no sampled
    pivot counts as being in the worst.
    """
    graph = batch.lattices.graph
    paths = nbest(graph, batch.lattices.costs(), _SAMPLE)
    lists = SentenceLists(paths.first_path, _translate_paths(batch, model, paths.arcs, np.diff(paths.first_path)))
    lengths = paths.arcs.lengths[paths.first_path[:-1]][lists.owners()]
    risks = lengths * (1 - expected_bleu(lists, lists.softmax(_SCALE * paths.costs)))
    of_arc, of_state = np.maximum.reduceat(risks, paths.first_path[:-1])[graph.owners()], np.full(graph.states, np.inf)
    np.minimum.at(of_arc, paths.arcs.values, risks[paths.arcs.owners()])
    np.minimum.at(of_state, graph.sources(), of_arc)
    return of_arc - of_state[graph.sources()]


def _translate_paths(batch: Batch, model: Model, paths: Ragged, counts: Longs) -> Ragged:
    """The target words of each path's best translation. Lattice i has `counts[i]` of the paths."""
    lines = [line for line, count in zip(batch.lines, counts.tolist(), strict=True) for _ in range(count)]
    graph = Graph.from_sentences(paths.mapped(batch.lattices.graph.label))
    sentences = batch.rewrite(LatticeBatch(graph, batch.lattices.vocab, {}, [""] * len(lines)), paths.values)
    sentences = apply_source_stages(model, replace(sentences, lines=lines, earlier=()))
    found = Search.run(model, Source.from_batch(model, sentences), 0, model.search.widened(_WIDENING)).derivations
    return Ragged(found.words.offsets[found.graph.arc_offsets], found.words.values)
