"""What the families that translate words share: word alignment, domains, factors, speech input and unknown words."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from pydantic import AfterValidator

from fstmt.align.aligner import align
from fstmt.align.settings import AlignSettings
from fstmt.cascade.corpus import Corpus
from fstmt.components.draft_order import learn_draft_order, realign_if_distant
from fstmt.components.ngrams import NgramFeature
from fstmt.components.reordering import plan_reordering, train_tree_reordering
from fstmt.components.speech.training import train_speech_input
from fstmt.components.unknown_words.alternatives import UnknownWords
from fstmt.components.unknown_words.guesser import UNKNOWN_WEIGHTS, UnknownSettings
from fstmt.components.unknown_words.training import learn_lemmas, learn_lexicon, mine_spellings
from fstmt.core.arrays import Longs
from fstmt.core.stage_graph import Stage
from fstmt.formats.pair_reader import MemoryEntry, Pairs
from fstmt.formats.tables import collapse_white_space
from fstmt.models.bitext import AlignedText
from fstmt.models.counterparts import learn_counterparts
from fstmt.models.link_completion import complete_links
from fstmt.pipeline.data.dev_selection import SentenceIndex, filter_dev_set
from fstmt.pipeline.data.domains import DomainSettings, DomainTexts, add_domains, check_domains
from fstmt.pipeline.data.factors import FactorSettings, add_factors, add_generated_forms, check_factors
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.pipeline.families.base import Recipe, TrainingSet, UnitPlan


def _refuse_tuple_ngrams(settings: NgramFeature) -> NgramFeature:
    """Refuse an enabled n-gram model over tuples, in a family that has none."""
    if settings.enabled and settings.over.startswith("tuple"):
        raise ValueError(f"cannot be over {settings.over}, as this family has no text of tuples; set enabled to false")
    return settings


WordNgrams = dict[str, Annotated[NgramFeature, AfterValidator(_refuse_tuple_ngrams)]]


@dataclass(frozen=True)
class WordLevelRecipe(Recipe):
    """The settings of any recipe whose `text.level` is "words"."""

    align: AlignSettings = field(default_factory=AlignSettings)
    draft_order: bool = True  # whether a rough parser guides the aligning and the cutting of distant languages
    complete_links: bool = True  # whether to add the links that the corpus shows the aligner to have missed
    memory: bool | None = None  # whether to index the pairs; by default, those from catalogues, TMX and XLIFF
    factors: FactorSettings = field(default_factory=FactorSettings)
    domains: dict[str, DomainSettings] = field(default_factory=dict)
    unknown: UnknownSettings = field(default_factory=UnknownSettings)

    def __post_init__(self) -> None:
        check_domains(self.domains, self.ngrams)
        check_factors(self.text.factors, self.factors, self.ngrams, self.clean)

    def gather_texts(self, source: list[str], target: list[str], extra: list[str]) -> DomainTexts:
        texts = super().gather_texts(source, target, extra)
        for domain in self.domains.values():
            texts = texts.append_domain(domain, self.clean)
        return texts.parse_factors(self.text.factors) if self.text.factors else texts

    def list_remembered(self, pairs: Pairs) -> Sequence[MemoryEntry]:
        if self.memory is False or self.text.factors:
            return ()
        entries = list(pairs.entries)
        if self.memory:
            known = {collapse_white_space(entry.source) for entry in entries}
            entries += (MemoryEntry(*pair) for pair in pairs.texts() if pair[0] not in known and pair[1].strip())
        targets = self.clean.normalise_targets([entry.target for entry in entries])
        return [entry._replace(target=target) for entry, target in zip(entries, targets, strict=True)]

    def annotate_corpus(self, corpus: Corpus, texts: DomainTexts, dev: DevSet | None) -> Corpus:
        if self.text.factors:
            corpus = add_factors(corpus, texts, self.factors)
        if self.domains or any(settings.domains for settings in self.ngrams.values()):
            corpus = add_domains(corpus, list(self.domains), texts, dev.references if dev else [])
        return corpus

    def select_dev_set(self, dev: DevSet, corpus: Corpus) -> DevSet | None:
        return filter_dev_set(dev, corpus)

    def hold_out_dev_set(self, corpus: Corpus) -> tuple[Longs, Longs]:
        """Hold out pairs of the main domain, and withhold their copies and near-copies from training."""
        main = int(np.count_nonzero(corpus.domains.of_pair == 0)) if corpus.domains else corpus.source.size
        return SentenceIndex(corpus.source, corpus.source_vocab).hold_out_dev_set(main)

    @property
    def _drafts_order(self) -> bool:
        return self.draft_order and self.reorder.method in ("auto", "btg")

    def _plan_draft_order(self, corpus: Corpus, text: AlignedText) -> Stage | None:
        """The stage whose result is a DraftOrder if the languages are distant."""
        inputs = text, len(corpus.source_vocab), self.classes
        return Stage.cached("Drafting word order", learn_draft_order, *inputs) if self._drafts_order else None

    def plan_links(self, corpus: Corpus) -> Stage:
        vocabs = corpus.source_vocab, corpus.target_vocab
        links = Stage.sharded("Aligning words", align, corpus.source, corpus.target, *vocabs, self.align)
        text = Stage.quick(AlignedText, corpus.source, corpus.target, links)
        if self._drafts_order:
            links = Stage.sharded(
                "Checking for distant word order", realign_if_distant, text, *vocabs, self.align, self.classes
            )
            text = Stage.quick(AlignedText, corpus.source, corpus.target, links)
        return Stage.sharded("Completing links", complete_links, text, *vocabs) if self.complete_links else links

    def plan_stages(self, data: TrainingSet) -> tuple[Corpus, list[Stage]]:
        return data.corpus, self._plan_components(data, self._plan_units(data))

    def get_optional_weights(self) -> dict[str, float]:
        return super().get_optional_weights() | UNKNOWN_WEIGHTS

    def _plan_units(self, data: TrainingSet) -> UnitPlan:
        """The stages that build the family's table of units."""
        raise NotImplementedError

    def _prepare_text(self, data: TrainingSet) -> tuple[AlignedText, Stage | None]:
        """The aligned text to extract units from, and any stage that finds the words that a unit may not drop."""
        text = add_generated_forms(data.corpus, data.links, self.factors.generate_up_to)
        share = self.units.droppable_share
        return text, Stage.sharded("Finding counterparts", learn_counterparts, text, share) if share else None

    def _plan_components(self, data: TrainingSet, units: UnitPlan) -> list[Stage]:
        """The stages for all the model's components, given those for its table of units."""
        corpus, unknown, source = data.corpus, self.unknown, (data.corpus.source, data.corpus.source_vocab)
        stages = [Stage.cached("Modelling the source", train_speech_input, *source, self.speech)]
        if unknown.compounds or unknown.forms or unknown.spelling or unknown.transliteration:
            known, transliterator = units.table.get("units.translatable"), None
            lexicon = Stage.cached("Learning word forms", learn_lexicon, *source, known, unknown)
            if unknown.transliteration:
                spellings = Stage.cached("Finding transliterations", mine_spellings, corpus, data.links)
                transliterator = Stage.quick(data.train_transliterator, spellings)
            stages.append(Stage.quick(UnknownWords, lexicon, transliterator, Stage.quick(learn_lemmas, corpus, known)))
        return self._plan_shared_components(data, units) + stages

    def _plan_reordering(self, corpus: Corpus, order: Stage, features: Stage) -> Stage:
        if self.factors.tree:
            return Stage(train_tree_reordering, (corpus, order, self.reorder), "Learning word order")
        return plan_reordering(corpus, order, features, self.reorder, self.factors.reorder_by)
