"""Running the decoder with a model's units and machines, and reading its derivations as tokens or as lattices."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import pairwise, takewhile
from math import prod

import numpy as np

from fstmt.cascade.batch import LOCKED, NO_ARC, STEP, TARGET_WORD, Attribute, Batch
from fstmt.cascade.contracts import Machine, SourceStage, TargetStage, TargetTransducer
from fstmt.cascade.faithful_units import find_faithful_units
from fstmt.cascade.model import Model
from fstmt.cascade.source import Source, apply_stages
from fstmt.core.arrays import Array, Floats, Ints, Longs
from fstmt.core.memory_pages import reuse_freed_memory
from fstmt.core.ragged import Ragged
from fstmt.core.vocab import EPSILON, UNKNOWN, Vocab
from fstmt.fst.build import spell_phrases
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
    """The model's search settings, widened as its stages ask for this kind of input."""
    times = prod(stage.get_widening(batch) for stage in model.select(SourceStage))
    return widen_for_target_stages(model).widened(times)


def widen_for_target_stages(model: Model) -> SearchSettings:
    """The model's search settings, widened as its target stages ask."""
    return reduce(lambda settings, stage: stage.widen_search(settings), model.select(TargetStage), model.search)


def list_scorers(model: Model, new_words: Sequence[str] = ()) -> list[Scorer]:
    """The model's machines as the decoder takes them, with labels for a batch's new target words."""
    scorers = []
    for machine in model.select(Machine):
        scorer, labels = machine.get_scorer(model), machine.label_new_words(new_words, model) if new_words else None
        scorers.append(scorer if labels is None else replace(scorer, labels=np.append(scorer.labels, labels)))
    return scorers


def list_composed_stages(model: Model) -> list[TargetTransducer]:
    """The first target stages, as far as they can be composed. They read whole words, so a model of morphs has none."""
    stages = [] if model.text.target_morphs else model.select(TargetStage)
    return list(takewhile(lambda stage: isinstance(stage, TargetTransducer), stages))  # type: ignore[arg-type]


def check_composable(model: Model, task: str) -> None:
    """Refuse a task that needs the whole cascade as one composition, by the name of a component that prevents it."""
    model.check_supports(task)
    for stage in model.select(TargetStage)[len(list_composed_stages(model)) :]:
        if isinstance(stage, TargetTransducer):
            raise stage.refuse(task, "it reads whole words, and the model writes morphs")


def get_word_labels(model: Model, machine: Machine, new_words: Sequence[str]) -> Ints:
    """A machine's label for each id of the model's target words and then the new ones."""
    known, new = machine.get_scorer(model).labels, machine.label_new_words(new_words, model) if new_words else None
    return np.append(known, np.full(len(new_words), known[UNKNOWN]) if new is None else new)


def build_network(model: Model) -> Network:
    """The units and machines under the model's weights. Get it through `Model.derive`."""
    network = Network.of(model.units, list_scorers(model), get_search_weights(model))
    faithfulness = model.derive(find_faithful_units)
    network.unit_costs[faithfulness.banned] += faithfulness.cost
    reuse_freed_memory()
    return network


def load_network(model: Model, new_words: Sequence[str]) -> tuple[Network, list[Scorer]]:
    """The network for a batch, and its scorers. It holds only their addresses, so keep them while it is in use."""
    scorers = list_scorers(model, new_words)
    return model.derive(build_network)._replace(
        machines=build_machine_table(scorers, get_search_weights(model))
    ), scorers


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
        network, _scorers = load_network(model, source.new_words)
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
        """Each step's target words as the machines read them, in a vocabulary of just these."""
        return self._renumber(self.derivations.words, self.source.new_words)

    def get_output_words(self) -> tuple[Ragged, Sequence[str], Longs]:
        """What each step writes, the new words among those ids, and the derivations' word that each stands for."""
        return self.derivations.words, self.source.new_words, np.arange(len(self.derivations.words.values))

    def list_target_stages(self) -> list[TargetStage]:
        """The stages that have still to be applied."""
        return self.model.select(TargetStage)

    def get_sentences(self) -> list[list[str]]:
        """The translations as tokens, if only the best paths were kept."""
        words, new_words, _ = self.get_output_words()
        tokens, offsets = self._spell(words.values, new_words), words.offsets[self.derivations.graph.arc_offsets]
        return [tokens[start:end] for start, end in pairwise(offsets.tolist())]

    def _renumber(self, words: Ragged, new_words: Sequence[str]) -> tuple[Ragged, Vocab]:
        used = np.unique(words.values)
        vocab = Vocab(self._spell(used, new_words))
        ids = np.searchsorted(used, words.values) + len(vocab) - len(used)
        return Ragged(words.offsets, ids.astype(np.int32)), vocab

    def _spell(self, words: Ints, new_words: Sequence[str]) -> list[str]:
        known = self.model.derive(_list_target_spellings)
        spellings = known.take(words, mode="clip").tolist()
        for place in np.flatnonzero(words >= len(known)).tolist():
            spellings[place] = new_words[words[place] - len(known)]
        return spellings

    def to_batch(self) -> Batch:
        """The paths kept, with a target token on each arc."""
        (words, new_words, own_word), steps, source = self.get_output_words(), self.derivations.graph, self.source.batch
        words, vocab = self._renumber(words, new_words)
        graph, step, place = spell_phrases(steps._replace(features=np.zeros((len(steps.label), 0), np.float32)), words)
        # A step's first arc bears its features.
        features = np.pad(self.compute_features(), ((0, 1), (0, 0))).take(np.where(place == 0, step, -1), 0)
        lattices = LatticeBatch(graph._replace(features=features), vocab, self.get_weights(), source.lattices.names)
        word = np.append(own_word, NO_ARC)[np.where(graph.label == EPSILON, NO_ARC, words.offsets[step] + place)]
        inputs = self.derivations.inputs
        is_locked = np.bincount(inputs.owners(), source.find_locked_arcs()[inputs.values], inputs.size) > 0
        attributes = {
            STEP: Attribute(None, step),
            TARGET_WORD: Attribute(None, word),
            LOCKED: Attribute(is_locked, step),
        }
        return Batch(lattices, source.lines, attributes)

    def apply_target_stages(self) -> Batch:
        """The lattices of whole words that come out at the end of the cascade."""
        batch = self.to_batch()
        if self.model.text.target_morphs:
            batch = batch.rewrite(*join_morph_arcs(batch.lattices, JOIN))
        return apply_stages(self.model, batch, self.list_target_stages())
