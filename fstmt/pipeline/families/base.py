"""The settings that all recipes share, and the planning of their training stages. Each family extends both."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import cache
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from annotated_types import Ge, Le
from pydantic import ConfigDict, TypeAdapter, with_config

from fstmt.cascade.corpus import Corpus
from fstmt.cascade.model import MAX_WEIGHT, Component, Model
from fstmt.components.grammars import place_grammar
from fstmt.components.ngram_training import SymbolText, has_factor, plan_ngram_model, plan_word_text
from fstmt.components.ngrams import Categories, NgramFeature
from fstmt.components.reordering import plan_reordering
from fstmt.components.speech.preprocess import SpeechSettings
from fstmt.components.word_choice import CHOICE_FEATURES, train_word_choice
from fstmt.components.word_classes import learn_word_features
from fstmt.core.arrays import Array, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.core.stage_graph import Stage
from fstmt.core.vocab import Vocab
from fstmt.formats.pair_reader import MemoryEntry, Pairs
from fstmt.grammar.grammar import Grammar, compile_grammar
from fstmt.grammar.settings import GrammarSettings
from fstmt.models.bitext import AlignedText
from fstmt.models.neural.examples import ChoiceCorpus
from fstmt.models.neural.settings import NeuralSettings, require_trainer
from fstmt.models.units import UnitSettings
from fstmt.pipeline.data.cleaning import CleanSettings
from fstmt.pipeline.data.datasets import DataSettings, ScoreSettings
from fstmt.pipeline.data.domains import DomainTexts
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.pipeline.families.extra_components import ComponentTables, plan_extra_component
from fstmt.pipeline.families.neural_stages import plan_neural_choice
from fstmt.pipeline.recipe_tables import PATH_SETTINGS, change_paths
from fstmt.reorder.reorderer import REORDERING_WEIGHTS, ReorderSettings
from fstmt.rescore.settings import MbrSettings
from fstmt.search.decoder import SearchSettings
from fstmt.text.processor import TextProcessor, TextSettings
from fstmt.tune.settings import TuneSettings

Classes = Annotated[int, Ge(1), Le(2000)]
get_adapter: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)  # building one is slow


class TrainingSet(NamedTuple):
    """What a recipe's stages learn from."""

    corpus: Corpus
    links: Ragged
    grammars: Sequence[Grammar]
    train_transliterator: Callable[..., Model | None]  # from Spellings, by another recipe
    tuned: Model | None = None  # the word choice of the model that was tuned without the held-out pairs


class UnitPlan(NamedTuple):
    """How a family divides a corpus into units, and what other stages need from that."""

    table: Stage  # gives the PhraseTable
    order: Stage  # the source positions in the order of their translation
    choices: Stage  # each source word's outcome in the word-choice model
    outcomes: Stage  # the OutcomeTuples that those stand for
    tuple_text: SymbolText | None = None  # the corpus as tuples, if the family has that


@with_config(ConfigDict(extra="forbid", allow_inf_nan=False))
@dataclass(frozen=True)
class Recipe:
    """The settings that all families share. The methods are the points at which families differ."""

    family: ClassVar[str]
    description: str = ""
    data: DataSettings = field(default_factory=DataSettings)
    clean: CleanSettings = field(default_factory=CleanSettings)
    score: ScoreSettings = field(default_factory=ScoreSettings)
    max_words: Annotated[int, Ge(1), Le(1000)] = 200
    classes: Classes = 100
    source_context: bool = True
    neural: NeuralSettings = field(default_factory=NeuralSettings)
    text: TextSettings = field(default_factory=TextSettings)
    reorder: ReorderSettings = field(default_factory=ReorderSettings)
    units: UnitSettings = field(default_factory=UnitSettings)
    ngrams: dict[str, NgramFeature] = field(default_factory=dict)
    speech: SpeechSettings = field(default_factory=SpeechSettings)
    grammars: dict[str, GrammarSettings] = field(default_factory=dict)
    components: ComponentTables = field(default_factory=dict)
    search: SearchSettings = field(default_factory=SearchSettings)
    distant_widening: Annotated[int, Ge(1), Le(1000)] = 3  # times the expansions, where the BTG parser reorders
    tune: TuneSettings = field(default_factory=TuneSettings)
    mbr: MbrSettings = field(default_factory=MbrSettings)
    weights: dict[str, Annotated[float, Ge(-MAX_WEIGHT), Le(MAX_WEIGHT)]] = field(default_factory=dict)

    def compile_grammars(self) -> list[Grammar]:
        """The recipe's grammars. Each must have a place in the cascade."""
        grammars = [compile_grammar(each.file or name, name, **asdict(each)) for name, each in self.grammars.items()]
        for grammar in grammars:
            if grammar.place is None:
                raise FstmtError(f"set grammars.{grammar.name}.place to source, units or target")
        return grammars

    def check_files(self) -> None:
        """Refuse a missing file or package that only a late stage would need."""
        if self.neural.enabled:
            if not self.source_context:
                raise FstmtError("neural.enabled needs source_context, as the network is a model of word choice")
            require_trainer()
        for name, settings in self.ngrams.items():
            if settings.arpa and settings.enabled and not Path(settings.arpa).exists():
                raise FstmtError(f"ngrams.{name}.arpa names {settings.arpa}, but there is no such file")

    def gather_texts(self, source: list[str], target: list[str], extra: list[str]) -> DomainTexts:
        """All the lines to train on, given those of the main corpus and its monolingual text."""
        return DomainTexts(source, target, extra, [(len(source), len(extra))])

    def list_remembered(self, pairs: Pairs) -> Sequence[MemoryEntry]:
        """The pairs of the main corpus that go into the model's memory."""
        return ()

    def annotate_corpus(self, corpus: Corpus, texts: DomainTexts, dev: DevSet | None) -> Corpus:
        """The corpus that was made from `texts`, with their factors and domains, if the family uses those."""
        return corpus

    def select_pairs(self, corpus: Corpus) -> Longs | slice:
        """Which of the usable pairs the stages learn from."""
        return slice(None)

    def select_dev_set(self, dev: DevSet, corpus: Corpus) -> DevSet | None:
        """The part of a user's dev set that is fit to tune on, or None if too little is."""
        raise NotImplementedError

    def hold_out_dev_set(self, corpus: Corpus) -> tuple[Longs, Longs]:
        """The indices of the pairs to train on while tuning, and of those to tune on, which may be none."""
        raise NotImplementedError

    def plan_links(self, corpus: Corpus) -> Stage:
        """The stage that aligns the corpus."""
        raise NotImplementedError

    def plan_stages(self, data: TrainingSet) -> tuple[Corpus, list[Stage]]:
        """The corpus whose vocabularies the model has, and a stage that gives each of its components."""
        raise NotImplementedError

    def finish_model(self, model: Model, corpus: Corpus, counts: Array) -> Model:
        """The tuned model, with any components made from all the usable pairs and the count of each."""
        return model

    def get_optional_weights(self) -> dict[str, float]:
        """The starting weights of the features that the family's models may lack, but that its recipes may name."""
        return REORDERING_WEIGHTS | {name: feature.weight for name, feature in CHOICE_FEATURES.items()}

    def assemble_model(
        self, components: list[Component], text: TextProcessor, source_vocab: Vocab, target_vocab: Vocab
    ) -> Model:
        """A model of these components, in their positions' order, with the recipe's weights and search."""
        ordered = tuple(sorted(components, key=lambda component: component.position))
        weights, search = self._get_starting_weights(ordered), self.get_search(ordered)
        return Model(self.as_table(), text, source_vocab, target_vocab, ordered, weights, search, self.mbr)

    def as_table(self) -> dict[str, Any]:
        """The settings as a model stores them: without `data`, `score` or folder names, which may be private."""
        table = get_adapter(type(self)).dump_python(self, mode="json", exclude={"data", "score"})
        change_paths(table, (*PATH_SETTINGS, "grammars.NAME.file"), lambda path: Path(path).name)
        return table

    def _get_starting_weights(self, components: Sequence[Component]) -> dict[str, float]:
        """The components' default weights, overridden by the recipe's. Clashing and unknown names are refused."""
        features = [(name, feature.weight) for component in components for name, feature in component.features.items()]
        for names in [name for name, _ in features], [component.name for component in components]:
            if twice := {name for name in names if names.count(name) > 1}:
                raise FstmtError(f"a table, n-gram model or grammar cannot be called {min(twice)}, as a feature is")
        weights = self.get_optional_weights() | dict(features)
        if unknown := self.weights.keys() - weights.keys() - self.ngrams.keys():
            raise FstmtError(f"there is no feature {min(unknown)} to weight; there are {', '.join(weights)}")
        return weights | self.weights

    def get_search(self, components: Sequence[Component]) -> SearchSettings:
        """The search settings for a model of these components. Warns if it widens a beam that the user chose."""
        asked = self.search
        search = asked.widened(self.distant_widening if any(each.widens_search for each in components) else 1)
        if search != asked and (asked.beam, asked.expansions) != (SearchSettings.beam, SearchSettings.expansions):
            logging.getLogger(__name__).warning(
                f"these languages need distant reordering, so search.beam {asked.beam:g} and search.expansions "
                f"{asked.expansions} become {search.beam:.3g} and {search.expansions}; "
                "set distant_widening = 1 to keep them"
            )
        return search

    def _plan_source_features(self, corpus: Corpus) -> Stage:
        inputs = corpus.source, len(corpus.source_vocab), self.classes
        return Stage.cached("Clustering source words", learn_word_features, *inputs)

    def _plan_shared_components(self, data: TrainingSet, units: UnitPlan) -> list[Stage]:
        """The stages for the components that any family may have."""
        corpus = data.corpus
        features, stages = self._plan_source_features(corpus), [units.table]
        if self.source_context:
            stages.append(self._plan_word_choice(data, units, features))
        if self.reorder.method != "none":
            stages.append(self._plan_reordering(corpus, units.order, features))
        words = plan_word_text(corpus, self.classes)
        categories = Categories.find(data.grammars, corpus.target_vocab)
        for name, settings in self.ngrams.items():
            text = words if settings.over.startswith("word") else units.tuple_text
            if text and settings.enabled and has_factor(corpus, settings):
                stages.append(plan_ngram_model(name, settings, corpus, text, units.table.get("units"), categories))
        stages += [Stage.quick(place_grammar, grammar) for grammar in data.grammars]
        return stages + [plan_extra_component(tag, table, corpus, data.links) for tag, table in self.components.items()]

    def _plan_word_choice(self, data: TrainingSet, units: UnitPlan, features: Stage) -> Stage:
        corpus, is_letters = data.corpus, data.corpus.text.letters is not None
        linear = Stage.cached(
            "Learning word choice", train_word_choice, corpus.source, features, units.choices, is_letters
        )
        if not self.neural.enabled:
            return linear
        text, vocabs = AlignedText(corpus.source, corpus.target, data.links), (corpus.source_vocab, corpus.target_vocab)
        examples = Stage.quick(ChoiceCorpus, text, *vocabs, units.order, units.choices, units.outcomes)
        return plan_neural_choice(self.neural, corpus.source, linear, examples, data.tuned, is_letters)

    def _plan_reordering(self, corpus: Corpus, order: Stage, features: Stage) -> Stage:
        """The stage that learns to put source words in the `order` of their translations."""
        return plan_reordering(corpus, order, features, self.reorder)
