"""Word choice: the cost of each of a word's tuples, given the source words around it."""

from dataclasses import dataclass

import numpy as np

from fstmt.cascade.batch import CHOICE_COSTS, Batch
from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Feature, Model, Position
from fstmt.cascade.source import compute_source_context
from fstmt.core.arrays import Floats, Ints
from fstmt.core.invariants import check_indices, check_lengths
from fstmt.core.memory_pages import page_in
from fstmt.core.ragged import Ragged
from fstmt.fst.arc_context import CENTRE, Context, WordFeatures
from fstmt.models.word_choice import ChoiceModel, compute_choice_costs, train_choice_model

CHOICE_FEATURES = {"choice": Feature(0.35, "unusual word choice in this context")}

# For each neighbour, the distances of the first and the last letter of the run that takes its place.
_LETTER_RUNS = {-1: (-1, 0), 1: (0, 1), -2: (-2, 0), 2: (0, 2), -3: (-1, 1), 3: (0, 3)}
_CLASS_RUNS = {-1: (-1, 0), 1: (0, 1), -2: (-2, 0), 2: (0, 3), -3: (-3, 3), 3: (-1, 2)}


@dataclass(frozen=True)
class WordChoice(SourceStage):
    """A log-linear model of each word's tuples. It reads only the source, so the system stays finite-state."""

    position = Position.CONTEXT
    is_optional_in_export = True
    features = CHOICE_FEATURES
    model: ChoiceModel
    word_features: WordFeatures

    def check_fit(self, model: Model) -> None:
        check_lengths(len(model.source_vocab), word_features=self.word_features.word)
        check_indices(len(self.model.prior), word_features=self.word_features.word)

    def apply(self, batch: Batch, model: Model) -> Batch:
        model.derive(_load_tables, self)
        _, context = compute_source_context(model, batch, self.word_features)
        return batch.with_attribute(CHOICE_COSTS, self.compute_costs(context, model.text.letters is not None))

    def compute_costs(self, context: Context, is_letters: bool) -> Floats:
        """The negative log probability of each outcome, in a row for each arc."""
        return compute_choice_costs(self.model, _widen_to_runs(context) if is_letters else context)


def _load_tables(component: WordChoice, model: Model) -> None:
    page_in(*component.model)


def train_word_choice(source: Ragged, features: WordFeatures, choices: Ints, is_letters: bool) -> WordChoice:
    """Train the component. `choices` has the outcome of each word of `source`."""
    view = _widen_to_runs if is_letters else lambda context: context
    return WordChoice(train_choice_model(source, choices, features, view), features)


def _widen_to_runs(context: Context) -> Context:
    """The context with each neighbour replaced by the hash of a run of letters, as one letter says little."""
    return context._replace(
        words=_hash_runs(context.words, _LETTER_RUNS), classes=_hash_runs(context.classes, _CLASS_RUNS)
    )


def _hash_runs(neighbours: Ints, runs: dict[int, tuple[int, int]]) -> Ints:
    hashes = neighbours.copy()
    for place, (first, last) in runs.items():
        run = np.zeros(len(neighbours), np.int32)
        for distance in range(first, last + 1):
            run = run * np.int32(1_000_003) + neighbours[:, CENTRE + distance]
        hashes[:, CENTRE + place] = run
    return hashes
