"""A base for target stages that score whole translations."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral
from typing import ClassVar, SupportsFloat

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import TargetStage
from fstmt.cascade.model import Feature, Model, Position
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.fst.build import chains, substitute
from fstmt.fst.paths import nbest, path_labels
from fstmt.search.decoder import MAX_EXPANSIONS, SearchSettings

# Most derivations spell the same few sentences, so a full list takes a far wider search than the best path does.
_LIST_BEAM, _EXPANSIONS_PER_PATH = 15.0, 8
_MAX_COST = float(np.finfo(np.float32).max)


class Rescorer(TargetStage):
    """Keeps each input's `list_size` best translations, and gives each a cost: the feature that has its name."""

    position = Position.RESCORING
    list_size: ClassVar[int] = 20

    def score(self, sources: list[str | None], translations: list[str]) -> Sequence[float]:
        """A cost for each translation; lower is better. The source of one from a lattice is None."""
        raise NotImplementedError

    @property
    def features(self) -> dict[str, Feature]:
        return {self.name: Feature(1.0)}

    @property
    def paths_per_input(self) -> int:
        if not isinstance(self.list_size, Integral) or self.list_size < 1:
            raise FstmtError(f"the list_size of the rescorer {self.name} must be a whole number above 0")
        return self.list_size

    def widen_search(self, settings: SearchSettings) -> SearchSettings:
        expansions = min(max(settings.expansions, _EXPANSIONS_PER_PATH * self.paths_per_input), MAX_EXPANSIONS)
        return replace(settings, beam=max(settings.beam, _LIST_BEAM), expansions=expansions)

    def apply(self, batch: Batch, model: Model) -> Batch:
        graph = batch.lattices.graph
        paths = nbest(graph, batch.lattices.costs(), self.paths_per_input)
        owner = np.repeat(np.arange(graph.size), np.diff(paths.first_path))
        sources = [batch.lines[index] for index in owner.tolist()]
        texts = list(map(model.text.restore, batch.lattices.vocab.decode(path_labels(graph, paths)), sources))
        costs = self._check_costs(self.score(sources, texts), texts)
        # Each path is first a single arc, and is then spelt out as a chain whose labels number the old arcs from 1.
        numbers = Ragged(paths.first_path, np.arange(len(texts), dtype=np.int32))
        lists = chains(np.arange(graph.size + 1), numbers, np.array(costs, np.float32)[:, None])
        lists, _ = substitute(lists, paths.arcs._replace(values=paths.arcs.values + 1))
        origin, own_costs = lists.label - 1, lists.features[:, 0]  # an empty path is an epsilon, which has no origin
        label, features = np.pad(graph.label, (0, 1))[origin], np.pad(graph.features, ((0, 1), (0, 0)))[origin]
        batch = batch.rewrite(replace(batch.lattices, graph=lists._replace(label=label, features=features)), origin)
        return batch.with_feature(self.name, own_costs, model.weights[self.name])

    def _check_costs(self, scores: Iterable[float], texts: list[str]) -> list[float]:
        """What `score` returned, as numbers. A mistake in it is named in the terms of whoever wrote `score`."""
        if not isinstance(scores, Iterable):
            raise FstmtError(f"the rescorer {self.name} gave {scores!r}, and not a list of costs")
        if len(costs := list(scores)) != len(texts):
            raise FstmtError(f"the rescorer {self.name} gave {len(costs)} costs for {len(texts)} translations")
        for cost, text in zip(costs, texts, strict=True):
            if not isinstance(cost, SupportsFloat) or np.ndim(cost) or not abs(float(cost)) <= _MAX_COST:
                raise FstmtError(f"the rescorer {self.name} gave {cost!r} for {text!r}; a cost must be a finite number")
        return list(map(float, costs))
