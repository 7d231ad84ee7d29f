"""Hierarchical rules, extracted from the corpus or read from a file."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

from fstmt.cascade.corpus import Corpus
from fstmt.components.hierarchical_rules import HierarchicalRules
from fstmt.components.phrase_table import PhraseTable
from fstmt.core.arrays import Ints
from fstmt.core.errors import InputError, advise_on_encoding
from fstmt.core.stage_graph import Stage
from fstmt.core.vocab import Vocab
from fstmt.formats.joshua import read_rules
from fstmt.models.bitext import AlignedText, Bitext
from fstmt.models.counterparts import Counterparts
from fstmt.models.hiero.extract import RULE_WEIGHTS, extract_rules
from fstmt.models.hiero.grammar import HieroSettings, RuleTable, index_rules
from fstmt.models.hiero.imported_rules import encode_rules
from fstmt.models.tuples import Tuples
from fstmt.models.units import Units
from fstmt.pipeline.families.base import TrainingSet
from fstmt.pipeline.families.tuple_units import plan_tuple_units
from fstmt.pipeline.families.word_level import WordLevelRecipe, WordNgrams
from fstmt.reorder.reorderer import ReorderSettings

_IndexedRules = tuple[RuleTable, Tuples, Units]


@dataclass(frozen=True)
class NoReordering(ReorderSettings):
    """The `reorder` section of a hierarchical recipe. It allows no method, as the rules themselves reorder."""

    method: Literal["none"] = "none"


@dataclass(frozen=True)
class RuleRecipe(WordLevelRecipe):
    """A recipe with `model = "hiero"`."""

    family: ClassVar[str] = "rules"
    model: Literal["hiero"] = "hiero"
    reorder: NoReordering = field(default_factory=NoReordering)
    ngrams: WordNgrams = field(default_factory=dict)
    hiero: HieroSettings = field(default_factory=HieroSettings)

    def plan_stages(self, data: TrainingSet) -> tuple[Corpus, list[Stage]]:
        corpus, imported = _import_rules(data.corpus, self.hiero) if self.hiero.grammar else (data.corpus, None)
        data, text = data._replace(corpus=corpus), AlignedText(corpus.source, corpus.target, data.links)
        extended, counterparts = self._prepare_text(data)
        tuples = plan_tuple_units(self, corpus, extended, counterparts)
        extracted = Stage.cached(
            "Extracting rules", _extract_rules, text, len(corpus.source_vocab), tuples.choices, self.hiero, counterparts
        )
        table = Stage.quick(lambda found: PhraseTable(*found[1:]), imported or extracted)
        rules = Stage.quick(lambda found: HierarchicalRules(found[0]), imported or extracted)
        return corpus, [rules, *self._plan_components(data, tuples._replace(table=table, tuple_text=None))]


def _import_rules(corpus: Corpus, settings: HieroSettings) -> tuple[Corpus, _IndexedRules]:
    """The corpus with the words of the grammar file in its vocabularies, and that grammar."""
    source_vocab, target_vocab = Vocab(corpus.source_vocab.words), Vocab(corpus.target_vocab.words)
    with advise_on_encoding("name the file's encoding with --set hiero.encoding=NAME"):
        rules, weights = encode_rules(read_rules(settings.grammar, settings.encoding), source_vocab, target_vocab)
    if not len(rules.head):
        raise InputError(settings.grammar, None, "there are no rules here, apart from any glue, which is built in")
    indexed = index_rules(rules, weights, len(source_vocab), replace(settings, grammar=""))  # paths are private
    return corpus._replace(source_vocab=source_vocab, target_vocab=target_vocab), indexed


def _extract_rules(
    text: AlignedText, vocab_size: int, choices: Ints, settings: HieroSettings, counterparts: Counterparts | None
) -> _IndexedRules:
    """Extract hierarchical rules from aligned text (Chiang 2007), and index them for parsing."""
    return index_rules(
        extract_rules(Bitext.from_links(*text), choices, settings, counterparts), RULE_WEIGHTS, vocab_size, settings
    )
