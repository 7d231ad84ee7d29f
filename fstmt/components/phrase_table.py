"""The table of units that the decoder matches the source with. Each family of recipes fills it in its own way."""

from dataclasses import dataclass

import numpy as np

from fstmt.cascade.contracts import UnitSource
from fstmt.cascade.faithful_units import list_own_units
from fstmt.cascade.model import Feature, Model, Position
from fstmt.core.hash_table import VACANT
from fstmt.core.invariants import check_indices, check_lengths, naming_part, require
from fstmt.core.ragged import check_rows
from fstmt.core.vocab import FIRST_WORD
from fstmt.models.tuples import Tuples
from fstmt.models.units import UNIT_WEIGHTS, Units

_MEANINGS = {
    "direct": "rare translations of the source phrases",
    "inverse": "rare sources for the target phrases",
    "lexical-direct": "poor word-for-word fit, source to target",
    "lexical-inverse": "poor word-for-word fit, target to source",
    "rarity": "phrases seen only a few times",
    "words": "length of the translation",
    "units": "number of phrases",
    "tuples": "number of smallest word pairs",
    "deleted": "source words left untranslated",
    "inserted": "target words added",
    "copied": "words passed through",
}
_FEATURES = {name: Feature(weight, _MEANINGS[name]) for name, weight in UNIT_WEIGHTS.items()}


@dataclass(frozen=True)
class PhraseTable(UnitSource):
    """Source phrases with their translations, and the tuples that those are made of."""

    position = Position.TABLE
    is_optional_in_export = True
    is_removable = False
    features = _FEATURES
    tuples: Tuples
    units: Units

    def check_fit(self, model: Model) -> None:
        units, tuples, targets = self.units, self.tuples, len(model.target_vocab)
        sources = len(model.parser.rules.units) if model.parser else len(model.source_vocab)
        with naming_part("tuples"):
            check_rows(max(tuples.size, FIRST_WORD), sources, source=tuples.source)
            check_rows(tuples.size, targets, FIRST_WORD, target=tuples.target)
        with naming_part("units"):
            check_rows(units.words.size, tuples.size, tuples=units.tuples)
            check_indices(targets, FIRST_WORD, words=units.words.values)
            check_indices(sources, VACANT, phrases=units.phrases.labels)
            check_lengths(len(model.source_vocab), translatable=units.translatable)
            # Any other word is copied, so that every input has a path.
            copied = (stage.get_copied_words() for stage in model.select(UnitSource))
            words = np.flatnonzero(units.translatable > sum(copied))
            has_units = list_own_units(units, np.arange(1, sources) if model.parser else words).lengths.all()
            require(has_units, "phrases", "lack a word that is said to be translatable")
