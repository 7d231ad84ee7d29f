"""Lattices for a character model: the letters of a new word, or the answers of one that was seen in training."""

from collections.abc import Sequence

import numpy as np

from fstmt.core.ragged import Ragged, concatenate_ranges
from fstmt.fst.build import chains
from fstmt.fst.graph import Graph
from fstmt.fst.lattice import LatticeBatch
from fstmt.system.letters.memory import MEMORY_WEIGHTS
from fstmt.system.model import Model
from fstmt.system.source import literal
from fstmt.text.letters import SPACE


def recalled(model: Model, words: Sequence[Sequence[str]]) -> LatticeBatch:
    assert model.memory and model.text.letters
    first, end = model.memory.rows_for(words)
    seen, rows = end > first, concatenate_ranges(first, end)
    batch = LatticeBatch.from_sentences([word for word, known in zip(words, seen.tolist(), strict=True) if not known])
    # As one token that no n-gram model knows, every answer costs the same but for its share of the count.
    answers = map(model.text.letters.restore, model.target_vocab.decode(model.memory.answers.take(rows)))
    labels = [batch.vocab.add(literal("", [answer.replace(" ", SPACE) + SPACE])) for answer in answers]
    bins = Ragged.from_lengths((end - first)[seen], np.array(labels))
    choices = chains(np.arange(bins.size + 1), bins, model.memory.costs[rows, None])
    letters = batch.graph._replace(features=np.zeros((len(batch.graph.label), 1), np.float32))
    place = np.argsort(np.argsort(seen, kind="stable"))
    graph, _ = Graph.concatenate([letters, choices]).take(place)
    return LatticeBatch(graph, batch.vocab, {name: model.weights[name] for name in MEMORY_WEIGHTS}, [""] * len(words))
