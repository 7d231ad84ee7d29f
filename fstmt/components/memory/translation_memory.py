"""Translation memories: they repeat the translations that they hold, and repair those of similar sentences."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import ClassVar, Self

import numpy as np

from fstmt.cascade.batch import Batch
from fstmt.cascade.contracts import SourceStage, TargetTransducer
from fstmt.cascade.lexicon import has_lexicon
from fstmt.cascade.model import Feature, Model, Position
from fstmt.cascade.results import Match
from fstmt.components.memory.repair import Memory, add_repairs, get_plural_number
from fstmt.core.arrays import Floats
from fstmt.core.invariants import check_indices
from fstmt.formats.pair_reader import MemoryEntry
from fstmt.models.memory.entries import Entries
from fstmt.models.memory.segment_index import SegmentIndex
from fstmt.text.accelerators import strip_from_pair
from fstmt.text.messages import Message


@dataclass(frozen=True)
class TranslationMemory(SourceStage):
    """The pairs that a user has given to a trained model."""

    position = Position.ORDERED_UNITS
    depends_on_weights = True
    is_tuned = False  # its margins are relative to the other weights
    preference: ClassVar[float] = 0.0  # added to the similarity of its close matches, where they are priced
    entries: Entries = field(default_factory=Entries)
    stored_index: SegmentIndex | None = None  # a memory of an earlier format has none

    def check_invariants(self) -> None:
        if self.stored_index:
            check_indices(len(self.entries), entry=self.stored_index.entry)

    @property
    def features(self) -> dict[str, Feature]:
        return {self.name: Feature(1.0, "little use of a close match")}

    @cached_property
    def index(self) -> SegmentIndex:
        return self.stored_index or SegmentIndex.build(self.entries)

    def with_entries(self, kept: int, added: Iterable[MemoryEntry] = ()) -> Self:
        """A memory of its first `kept` entries, and then some more."""
        entries = self.entries.spliced(kept, added)
        return type(self)(entries, SegmentIndex.build(entries, self.index if kept == len(self.entries) else None))

    def recall(self, text: str, model: Model) -> Match | None:
        key = (text.context, text.number) if isinstance(text, Message) else (None, get_plural_number(text))
        if (found := self.entries.look_up(text, *key)) is None:
            return None
        row, is_certain = found
        return Match(self.name, 100 if is_certain else 99, self.entries.sources[row], self.entries.targets[row], True)

    def measure_similarity(self, lines: Sequence[str]) -> Floats:
        return self.index.find_closest(lines, 0)[1]

    def apply(self, batch: Batch, model: Model) -> Batch:
        batch = batch.with_feature(self.name, np.zeros(len(batch.lattices.graph.label)), model.weights[self.name])
        if not batch.is_text or batch.earlier or not has_lexicon(model):
            return batch
        return add_repairs(batch, model, Memory(self.name, self.entries, self.index, self.preference))


@dataclass(frozen=True)
class CorpusMemory(TranslationMemory):
    """The pairs that a model was trained on. They yield to the user's rules, as the rest of the model does."""

    is_stored_apart = True

    @staticmethod
    def of(entries: Iterable[MemoryEntry]) -> "CorpusMemory":
        """Where the corpus has several translations of a source, the commonest holds, and then the latest."""
        counts = Counter(reversed(list(entries)))
        in_any_context = Counter(entry[:2] for entry in counts.elements())
        ranked = sorted(counts, key=lambda entry: (counts[entry], in_any_context[entry[:2]]), reverse=True)
        return CorpusMemory().with_entries(0, reversed(ranked))

    def recall(self, text: str, model: Model) -> Match | None:
        # An exact match that is withheld is still a close one, and its repair goes through every rule.
        match = super().recall(text, model)
        if match is None or model.derive(_has_rewriting_rules):
            return None
        stages = model.derive(_list_term_stages)
        return (
            None if any(stage.list_missed(model, *strip_from_pair(text, match.target)) for stage in stages) else match
        )


def _has_rewriting_rules(model: Model) -> bool:
    is_rewritten = any(not stage.is_acceptor for stage in model.select(TargetTransducer))
    return is_rewritten or any(each.position in (Position.SOURCE, Position.EXTRA_UNITS) for each in model.components)


def _list_term_stages(model: Model) -> list[SourceStage]:
    return [stage for stage in model.select(SourceStage) if stage.position == Position.TERMS]


def add_to_memory(model: Model, entries: Iterable[MemoryEntry]) -> Model:
    """The model with these translations in the memory that users give it. Later ones replace earlier ones."""
    memory = next((each for each in model.components if type(each) is TranslationMemory), TranslationMemory())
    return model.with_component(memory.with_entries(len(memory.entries), entries))
