"""Running the decoder with a model's units and machines, and reading its derivations as tokens or as lattices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from math import prod

import numpy as np

from fstmt.cascade.batch import STEP, TARGET_WORD, Attribute, Batch
from fstmt.cascade.contracts import Machine, SourceStage, TargetStage
from fstmt.cascade.faithful_units import find_faithful_units
from fstmt.cascade.model import Model
from fstmt.cascade.source import Source, apply_stages
from fstmt.core.arrays import Array, Floats, Ints
from fstmt.core.memory_pages import reuse_freed_memory
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, Vocab
from fstmt.fst.build import substitute
from fstmt.fst.lattice import LatticeBatch
from fstmt.fst.morph_arcs import join_morph_arcs
from fstmt.fst.paths import Paths, path_features
from fstmt.models.units import UNIT_WEIGHTS
from fstmt.search.decoder import Derivations, SearchSettings, decode
from fstmt.search.network import Network, Scorer, build_machine_table
from fstmt.text.morphs import JOIN


def get_search_weights(model: Model) -> dict[str, float]:
    """The weights that the decoder uses. A constraint has no feature, and counts in full."""
    return {"choice": 0.0} | {machine.name: 1.0 for machine in model.select(Machine)} | model.weights


def get_search_settings(model: Model, batch: Batch) -> SearchSettings:
    """The model's search settings, widened as its source stages ask for this kind of input."""
    return model.search.widened(prod(stage.get_widening(batch) for stage in model.select(SourceStage)))


def list_scorers(model: Model, new_words: Sequence[str] = ()) -> list[Scorer]:
    """The model's machines as the decoder takes them, with labels for a batch's new target words."""
    scorers = []
    for machine in model.select(Machine):
        scorer, labels = machine.get_scorer(model), machine.label_new_words(new_words, model) if new_words else None
        scorers.append(scorer if labels is None else replace(scorer, labels=np.append(scorer.labels, labels)))
    return scorers


def build_network(model: Model) -> Network:
    """The units and machines under the model's weights. Get it through `Model.derive`."""
    network = Network.of(model.units, list_scorers(model), get_search_weights(model))
    faithfulness = model.derive(find_faithful_units)
    network.unit_costs[faithfulness.banned] += faithfulness.cost
    reuse_freed_memory()
    return network


def _list_target_spellings(model: Model) -> Array:
    return np.array(model.target_vocab.spellings, object)


@dataclass(frozen=True)
class Search:
    """What a search found for a batch. Its derivations have an arc, or step, for each unit used."""

    model: Model
    source: Source
    derivations: Derivations

    @staticmethod
    def run(model: Model, source: Source, width: float = 0.0, settings: SearchSettings | None = None) -> "Search":
        """Beam search. It keeps the paths that cost at most `width` more than the best."""
        scorers = list_scorers(model, source.new_words)  # the table holds their addresses, so they must outlive it
        network = model.derive(build_network)._replace(machines=build_machine_table(scorers, get_search_weights(model)))
        settings = settings or get_search_settings(model, source.batch)
        return Search(model, source, decode(network, source.to_input(model), settings, width))

    def get_weights(self) -> dict[str, float]:
        """The weight of each column of `compute_features`."""
        machines = (name for machine in self.model.select(Machine) for name in machine.features)
        weights = get_search_weights(self.model)
        own = {name: weights[name] for name in (*UNIT_WEIGHTS, "choice", *machines)}
        return self.model.resolve_weights(self.source.batch.lattices.weights) | own

    def compute_features(self) -> Floats:
        """Every feature of each step: those of its source arcs, of its unit, and of word choice and the machines."""
        found = self.derivations
        inherited = path_features(self.source.graph, Paths(np.zeros(0, np.int64), found.inputs, np.zeros(0)))
        scored = found.graph.features[:, [True, *(bool(machine.features) for machine in self.model.select(Machine))]]
        return np.hstack([inherited, self.model.units.features[found.units], scored], dtype=np.float32)

    def compute_costs(self) -> Floats:
        """Each step's cost: the weighted sum of its features."""
        return np.einsum("af,f->a", self.compute_features(), np.array([*self.get_weights().values()], np.float32))

    def get_step_words(self) -> tuple[Ragged, Vocab]:
        """Each step's target words, in a vocabulary of just these."""
        words = self.derivations.words
        used = np.unique(words.values)
        vocab = Vocab(self._spell(used))
        ids = np.searchsorted(used, words.values) + len(vocab) - len(used)
        return Ragged(words.offsets, ids.astype(np.int32)), vocab

    def get_sentences(self) -> list[list[str]]:
        """The translations as tokens, if only the best paths were kept."""
        words = self.derivations.words
        tokens, offsets = self._spell(words.values), words.offsets[self.derivations.graph.arc_offsets]
        return [tokens[start:end] for start, end in pairwise(offsets.tolist())]

    def _spell(self, words: Ints) -> list[str]:
        known = self.model.derive(_list_target_spellings)
        spellings = known.take(words, mode="clip").tolist()
        for place in np.flatnonzero(words >= len(known)).tolist():
            spellings[place] = self.source.new_words[words[place] - len(known)]
        return spellings

    def to_batch(self) -> Batch:
        """The paths kept, with a target token on each arc."""
        (words, vocab), steps = self.get_step_words(), self.derivations.graph
        numbered = Ragged(words.offsets, np.arange(1, len(words.values) + 1, dtype=np.int32))
        graph, step = substitute(steps._replace(features=np.zeros((len(steps.label), 0), np.float32)), numbered)
        word = graph.label.astype(np.int64) - 1
        is_first = (word < 0) | (word == words.offsets[step])  # a step's first arc bears its features
        features = np.pad(self.compute_features(), ((0, 1), (0, 0))).take(np.where(is_first, step, -1), 0)
        graph = graph._replace(label=np.append(words.values, EPSILON).astype(np.int32)[word], features=features)
        lattices = LatticeBatch(graph, vocab, self.get_weights(), self.source.batch.lattices.names)
        attributes = {STEP: Attribute(None, step), TARGET_WORD: Attribute(None, word)}
        return Batch(lattices, self.source.batch.lines, attributes)

    def apply_target_stages(self) -> Batch:
        """The lattices of whole words that come out at the end of the cascade."""
        batch = self.to_batch()
        if self.model.text.target_morphs:
            batch = batch.rewrite(*join_morph_arcs(batch.lattices, JOIN))
        return apply_stages(self.model, batch, self.model.select(TargetStage))
