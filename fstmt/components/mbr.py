"""Minimum Bayes risk decoding: the translation that agrees best with its likely rivals, rather than the cheapest."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from annotated_types import Ge, Le

from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import TargetStage
from fstmt.cascade.model import Model, Position
from fstmt.cascade.results import MAX_NBEST
from fstmt.fst.paths import Paths, nbest, path_labels
from fstmt.rescore.lattice_mbr import find_mbr_paths
from fstmt.rescore.list_mbr import SentenceLists, expected_bleu


@dataclass(frozen=True)
class MinimumBayesRisk(TargetStage):
    """Chooses by the model's `mbr` settings, from the whole lattice or from a list of the `nbest` sentences."""

    position = Position.DECISION
    is_tuned = False
    nbest: Annotated[int, Ge(1), Le(MAX_NBEST)] | None = None

    @property
    def paths_per_input(self) -> int:
        return self.nbest or 1

    def choose(self, batch: Batch, model: Model) -> Paths:
        graph, costs = batch.lattices.graph, batch.lattices.costs()
        if self.nbest is None:
            return find_mbr_paths(graph, costs, model.mbr)
        paths = nbest(graph, costs, self.nbest)
        lists = SentenceLists(paths.first_path, path_labels(graph, paths))
        best = lists.best(expected_bleu(lists, lists.softmax(model.mbr.scale * paths.costs)))
        return Paths(np.arange(graph.size + 1), paths.arcs.take(best), paths.costs[best])
