"""A base for target stages that score whole translations."""

from collections.abc import Sequence
from dataclasses import replace
from typing import ClassVar

import numpy as np

from fstmt.cascade.batch import NO_ARC, Batch
from fstmt.cascade.contracts import TargetStage
from fstmt.cascade.model import Feature, Model, Position
from fstmt.core.errors import FstmtError
from fstmt.core.vocab import EPSILON
from fstmt.fst.build import UnsortedGraph, untangle
from fstmt.fst.paths import nbest, path_labels


class Rescorer(TargetStage):
    """Keeps each input's `list_size` best translations, and gives each a cost: the feature that has its name."""

    position: ClassVar[Position] = Position.RESCORING
    list_size: ClassVar[int] = 20

    def score(self, sources: list[str | None], translations: list[str]) -> Sequence[float]:
        """A cost for each translation; lower is better. The source of one from a lattice is None."""
        raise NotImplementedError

    @property
    def features(self) -> dict[str, Feature]:
        return {self.name: Feature(1.0)}

    @property
    def paths_per_input(self) -> int:
        return self.list_size

    def apply(self, batch: Batch, model: Model) -> Batch:
        graph = batch.lattices.graph
        paths = nbest(graph, batch.lattices.costs(), self.list_size)
        owner = np.repeat(np.arange(graph.size), np.diff(paths.first_path))
        sources = [batch.lines[index] for index in owner.tolist()]
        texts = list(map(model.text.restore, batch.lattices.vocab.decode(path_labels(graph, paths)), sources))
        if len(costs := self.score(sources, texts)) != len(texts):
            raise FstmtError(f"the rescorer {self.name} gave {len(costs)} costs for {len(texts)} translations")
        # Each path becomes a chain of its own, with one more arc at its end to bear the cost. Arc i leads to state i.
        chains = paths.arcs.framed([], [NO_ARC])
        arcs, starts = len(chains.values), len(chains.values) + np.arange(graph.size)
        source, next_state, own_costs = np.arange(arcs) - 1, np.arange(arcs), np.zeros(arcs)
        source[chains.offsets[:-1]], next_state[chains.offsets[1:] - 1] = starts[owner], starts[owner] + graph.size
        own_costs[chains.offsets[1:] - 1] = costs
        labels, features = np.append(graph.label, EPSILON), np.pad(graph.features, ((0, 1), (0, 0)))
        ends = starts, starts + graph.size
        lists, origin = untangle(
            UnsortedGraph(
                arcs + 2 * graph.size, *ends, source, next_state, labels[chains.values], features[chains.values]
            )
        )
        batch = batch.rewrite(replace(batch.lattices, graph=lists), chains.values[origin])
        return batch.with_feature(self.name, own_costs[origin], model.weights[self.name])
