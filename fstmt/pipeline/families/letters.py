"""Character models: tuples of letters, for pronunciation, transliteration and spelling normalisation."""

import logging
from dataclasses import dataclass, field, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import AfterValidator

from fstmt.align.monotone import PieceSettings, string_links
from fstmt.cascade.corpus import Corpus
from fstmt.cascade.model import Model
from fstmt.components.ngrams import NgramFeature
from fstmt.components.phrase_table import PhraseTable
from fstmt.components.remembered_words import REMEMBERED_FEATURES, remember_words
from fstmt.components.speech.preprocess import SpeechInput
from fstmt.components.word_lists import WORD_LIST_FEATURES, plan_word_lists
from fstmt.core.arrays import Array, Longs
from fstmt.core.ragged import Ragged, intern_parallel_rows
from fstmt.core.stage_graph import Stage
from fstmt.core.wording import format_count
from fstmt.models.bitext import AlignedText
from fstmt.models.units import UNIT_WEIGHTS
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.pipeline.families.base import Classes, Recipe, TrainingSet
from fstmt.pipeline.families.tuple_units import plan_tuple_units

# A word is far less evidence than a sentence: tuning on fewer than this does worse than the recipe's own weights.
MIN_DEV_WORDS = 600
_MAX_HELD_OUT = 4000
# The other features of units say little about a single letter, and tuning them fits only the dev set's noise.
_LETTER_FEATURES = ("words", "deleted", "copied")

log = logging.getLogger(__name__)


def _refuse_domains_and_factors(settings: NgramFeature) -> NgramFeature:
    """Refuse the n-gram settings that only models of words have."""
    if settings.domains or settings.factor:
        raise ValueError("cannot have domains or a factor, which are for models of words")
    return settings


LetterNgrams = dict[str, Annotated[NgramFeature, AfterValidator(_refuse_domains_and_factors)]]


@dataclass(frozen=True)
class LetterRecipe(Recipe):
    """A recipe whose `text.level` is "characters" or "phones"."""

    family: ClassVar[str] = "letters"
    model: Literal["tuples"] = "tuples"
    ngrams: LetterNgrams = field(default_factory=dict)
    tuple_classes: Classes = 400
    remember: bool = True  # whether the model repeats the answers of the words that it was trained on
    pieces: PieceSettings = field(default_factory=PieceSettings)

    def select_pairs(self, corpus: Corpus) -> Longs:
        """The first of each distinct pair. New words resemble rare ones, so frequent words count no more."""
        return intern_parallel_rows(corpus.source, corpus.target)[1]

    def select_dev_set(self, dev: DevSet, corpus: Corpus) -> DevSet | None:
        """The words that are not in the corpus, if there are enough."""
        seen = set(map("".join, corpus.source_vocab.decode(corpus.source)))
        items = (item for block in dev.source for item in block)
        is_new = [isinstance(item, str) and "".join(corpus.text.source_tokens(item)) not in seen for item in items]
        if sum(is_new) < MIN_DEV_WORDS:
            new_words = format_count(sum(is_new), "new word")
            log.info("The dev set is not used: it has %s, and tuning needs %d.", new_words, MIN_DEV_WORDS)
            return None
        return dev.select(is_new)

    def hold_out_dev_set(self, corpus: Corpus) -> tuple[Longs, Longs]:
        """Hold out a random tenth of the distinct words, if that is enough to tune on."""
        word_of_pair, firsts = intern_parallel_rows(corpus.source)
        size = min(len(firsts) // 10, _MAX_HELD_OUT)
        held = np.sort(np.random.default_rng(0).permutation(len(firsts))[: size if size >= MIN_DEV_WORDS else 0])
        return np.flatnonzero(~np.isin(word_of_pair, held)), firsts[held]

    def plan_links(self, corpus: Corpus) -> Stage:
        return Stage.cached("Aligning letters", string_links, corpus.source, corpus.target, self.pieces)

    def plan_stages(self, data: TrainingSet) -> tuple[Corpus, list[Stage]]:
        paired = data.corpus._replace(extra_target=Ragged.from_rows([]))  # a word list has machines of its own
        text = AlignedText(paired.source, paired.target, data.links)
        units = plan_tuple_units(self, paired, text, None, self.tuple_classes)
        units = units._replace(table=Stage.quick(_keep_letter_features, units.table))
        shared = self._plan_shared_components(data._replace(corpus=paired), units)
        word_lists = plan_word_lists(data.corpus, units.table.get("units"))
        return data.corpus, [Stage.quick(SpeechInput, self.speech), *shared, *word_lists]

    def finish_model(self, model: Model, corpus: Corpus, counts: Array) -> Model:
        if not (self.remember and corpus.text.letters):
            return model
        are_spellings = corpus.text.letters.symbols is None
        memory = remember_words(corpus.source, corpus.target, counts, corpus.source_vocab, are_spellings)
        return model.with_component(memory)

    def get_optional_weights(self) -> dict[str, float]:
        features = REMEMBERED_FEATURES | WORD_LIST_FEATURES
        return super().get_optional_weights() | {name: feature.weight for name, feature in features.items()}


def _keep_letter_features(table: PhraseTable) -> PhraseTable:
    """The table with all its features but `_LETTER_FEATURES` set to zero."""
    features = table.units.features * np.isin(list(UNIT_WEIGHTS), _LETTER_FEATURES)
    return replace(table, units=table.units._replace(features=features))
