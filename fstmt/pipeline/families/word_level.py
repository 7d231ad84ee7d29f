"""What the families that translate words share: word alignment, domains, factors, speech input and unknown words."""

from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator

from fstmt.align.aligner import align
from fstmt.align.settings import AlignSettings
from fstmt.cascade.corpus import Corpus
from fstmt.components.ngrams import NgramFeature
from fstmt.components.reordering import plan_reordering, train_tree_reordering
from fstmt.components.speech.training import train_speech_input
from fstmt.components.unknown_words.alternatives import UnknownWords
from fstmt.components.unknown_words.guesser import UNKNOWN_WEIGHTS, UnknownSettings
from fstmt.components.unknown_words.training import learn_lemmas, learn_lexicon, mine_spellings
from fstmt.core.arrays import Longs
from fstmt.core.stage_graph import Stage
from fstmt.models.bitext import AlignedText
from fstmt.models.counterparts import learn_counterparts
from fstmt.models.link_completion import complete_links
from fstmt.pipeline.data.dev_selection import keep_representative
from fstmt.pipeline.data.domains import DomainSettings, DomainTexts, check_domains, hold_out_main, with_domains
from fstmt.pipeline.data.encoding import DevSet
from fstmt.pipeline.data.factors import FactorSettings, add_generated_forms, check_factors, parse_texts, with_factors
from fstmt.pipeline.families.base import Recipe, TrainingSet, UnitPlan


def _check_over_words(settings: NgramFeature) -> NgramFeature:
    if settings.enabled and settings.over.startswith("tuple"):
        raise ValueError(f"cannot be over {settings.over}, as this family has no text of tuples; set enabled to false")
    return settings


WordNgrams = dict[str, Annotated[NgramFeature, AfterValidator(_check_over_words)]]


@dataclass(frozen=True)
class WordLevelRecipe(Recipe):
    """The settings of any recipe whose `text.level` is "words"."""

    align: AlignSettings = field(default_factory=AlignSettings)
    complete_links: bool = True  # whether to add the links that the corpus shows the aligner to have missed
    factors: FactorSettings = field(default_factory=FactorSettings)
    domains: dict[str, DomainSettings] = field(default_factory=dict)
    unknown: UnknownSettings = field(default_factory=UnknownSettings)

    def __post_init__(self) -> None:
        check_domains(self.domains, self.ngrams)
        check_factors(self.text.factors, self.factors, self.ngrams, self.clean)

    def gather_texts(self, source: list[str], target: list[str], extra: list[str]) -> DomainTexts:
        return parse_texts(DomainTexts.read(self.domains, self.clean, source, target, extra), self.text.factors)

    def annotate(self, corpus: Corpus, texts: DomainTexts, dev: DevSet | None) -> Corpus:
        if self.text.factors:
            corpus = with_factors(corpus, texts, self.factors)
        if self.domains or any(settings.domains for settings in self.ngrams.values()):
            corpus = with_domains(corpus, list(self.domains), texts, dev.references if dev else [])
        return corpus

    def select_dev(self, dev: DevSet, corpus: Corpus) -> DevSet | None:
        return keep_representative(dev, corpus)

    def hold_out(self, corpus: Corpus) -> tuple[Longs, Longs]:
        return hold_out_main(corpus)

    def plan_links(self, corpus: Corpus) -> Stage:
        vocabs = corpus.source_vocab, corpus.target_vocab
        links = Stage.sharded("Aligning words", align, corpus.source, corpus.target, *vocabs, self.align)
        text = Stage.quick(AlignedText, corpus.source, corpus.target, links)
        return Stage.sharded("Completing links", complete_links, text, *vocabs) if self.complete_links else links

    def plan(self, data: TrainingSet) -> tuple[Corpus, list[Stage]]:
        return data.corpus, self._plan_around(data, self._plan_units(data))

    def get_optional_weights(self) -> dict[str, float]:
        return super().get_optional_weights() | UNKNOWN_WEIGHTS

    def _plan_units(self, data: TrainingSet) -> UnitPlan:
        raise NotImplementedError

    def _prepare_text(self, data: TrainingSet) -> tuple[AlignedText, Stage | None]:
        """The text to extract units from, and the stage that finds its words' counterparts."""
        text, share = (
            add_generated_forms(data.corpus, data.links, self.factors.generate_up_to),
            self.units.droppable_share,
        )
        return text, Stage.sharded("Finding counterparts", learn_counterparts, text, share) if share else None

    def _plan_around(self, data: TrainingSet, units: UnitPlan) -> list[Stage]:
        """The stages for the table of units, and for all the components around it."""
        corpus, unknown = data.corpus, self.unknown
        stages = [
            Stage.cached("Modelling the source", train_speech_input, corpus.source, corpus.source_vocab, self.speech)
        ]
        if unknown.compounds or unknown.forms or unknown.spelling or unknown.transliteration:
            known, transliterator = units.table.get("units.translatable"), None
            lexicon = Stage.cached(
                "Learning word forms", learn_lexicon, corpus.source, corpus.source_vocab, known, unknown
            )
            if unknown.transliteration:
                spellings = Stage.cached("Finding transliterations", mine_spellings, corpus, data.links)
                transliterator = Stage.quick(data.train_transliterator, spellings)
            stages.append(Stage.quick(UnknownWords, lexicon, transliterator, Stage.quick(learn_lemmas, corpus, known)))
        return self._plan_shared(data, units) + stages

    def _plan_reordering(self, corpus: Corpus, order: Stage, features: Stage) -> Stage:
        if self.factors.tree:
            return Stage(train_tree_reordering, (corpus, order, self.reorder), "Learning word order")
        return plan_reordering(corpus, order, features, self.reorder, self.factors.reorder_by)
