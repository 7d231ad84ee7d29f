"""Everything that training learns, and that a model folder stores."""

import unicodedata
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from fstmt.core.arrays import Array
from fstmt.core.errors import FstmtError
from fstmt.core.memory_pages import page_in, reuse_freed_memory
from fstmt.core.vocab import Vocab
from fstmt.fst.arc_context import WordFeatures
from fstmt.grammar.grammar import Grammar
from fstmt.models.hiero.grammar import RuleTable
from fstmt.models.tuples import Tuples
from fstmt.models.units import Units
from fstmt.models.word_choice import ChoiceModel
from fstmt.reorder.reorderer import Reorderer
from fstmt.rescore.settings import MbrSettings
from fstmt.search.decoder import SearchSettings
from fstmt.search.network import Network, Scorer
from fstmt.system.custom.glossary import Glossary, Terms
from fstmt.system.factored import Lemmas, Tagging, Trees
from fstmt.system.letters.memory import Memory
from fstmt.system.speech.spoken import Speller, Spoken
from fstmt.system.unknown.guesser import Guesser, Lexicon
from fstmt.text.processor import TextProcessor
from fstmt.text.sentences import SentenceSplitter

MAX_WEIGHT = 1e6  # costs are summed in single precision


def check_weight(weight: float, what: str) -> None:
    if not abs(weight) <= MAX_WEIGHT:
        raise FstmtError(f"{what} must be a number between -{MAX_WEIGHT:,.0f} and {MAX_WEIGHT:,.0f}")


def memory_key(line: str) -> str:
    return unicodedata.normalize("NFC", " ".join(line.split()))


@dataclass(frozen=True)
class Model:
    recipe: dict[str, Any]
    weights: dict[str, float]
    search: SearchSettings
    source_vocab: Vocab
    target_vocab: Vocab
    word_features: WordFeatures
    reorderer: Reorderer | None
    choice: ChoiceModel | None
    tuples: Tuples
    units: Units
    scorers: list[Scorer]
    text: TextProcessor
    mbr: MbrSettings = field(default_factory=MbrSettings)
    spoken: Spoken = field(default_factory=Spoken)
    memory: Memory | None = None
    lexicon: Lexicon | None = None
    transliterator: "Model | None" = None
    hiero: RuleTable | None = None
    grammars: list[Grammar] = field(default_factory=list)
    glossary: Glossary | None = None
    exact_matches: dict[str, str] = field(default_factory=dict)  # a translation memory
    tagging: Tagging | None = None
    trees: Trees | None = None  # in the place of a reorderer
    lemmas: Lemmas | None = None
    languages: tuple[str, str] = ("", "")  # the tags of the source and the target, blank where they are not known

    def weights_of(self, names: Any) -> Array:
        return np.array([self.weights[name] for name in names], np.float32)

    @cached_property
    def guesser(self) -> Guesser | None:
        return Guesser(self.lexicon, self.source_vocab) if self.lexicon else None

    @cached_property
    def speller(self) -> Speller:
        return Speller(self.text, self.source_vocab, self.spoken.settings.fillers)

    @cached_property
    def splitter(self) -> SentenceSplitter:
        casing = self.text.source.casing if self.text.source else None
        terms, stored = self.glossary.forced if self.glossary else (), self.exact_matches
        return SentenceSplitter(casing, terms, lambda sentence: memory_key(sentence) in stored)

    @cached_property
    def terms(self) -> Terms | None:
        return Terms(self.glossary, self.text, self.target_vocab) if self.glossary else None

    @cached_property
    def network(self) -> Network:
        network = Network.of(self.units, self.scorers, self.weights)
        page_in(*self.choice or ())
        reuse_freed_memory()
        return network
