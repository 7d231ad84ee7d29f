"""A translation memory: stored translations of whole lines and sentences."""

import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass

from fstmt.cascade.contracts import SourceStage
from fstmt.cascade.model import Model, Position


@dataclass(frozen=True)
class TranslationMemory(SourceStage):
    """Answers a text that equals one of its sources, but for spacing and Unicode normalisation."""

    position = Position.INPUT
    translations: dict[str, str]  # by normalised source

    def recall(self, text: str) -> str | None:
        return self.translations.get(_normalise(text))


def add_to_memory(model: Model, pairs: Iterable[tuple[str, str]]) -> Model:
    """The model with these translations in its memory. Later ones replace earlier ones."""
    added = {_normalise(source): " ".join(target.splitlines()) for source, target in pairs if source.strip()}
    earlier = next((memory.translations for memory in model.select(TranslationMemory)), {})
    return model.with_component(TranslationMemory(earlier | added))


def _normalise(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))
