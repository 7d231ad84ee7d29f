"""Hierarchical rules, extracted from the corpus and any trees that it has, or read from a file."""

from dataclasses import dataclass, field, replace
from typing import ClassVar, Literal

from fstmt.cascade.corpus import Corpus, CorpusFactors
from fstmt.components.hierarchical_rules import HierarchicalRules
from fstmt.components.phrase_table import PhraseTable
from fstmt.core.arrays import Ints
from fstmt.core.errors import FstmtError, InputError, advise_on_encoding
from fstmt.core.memory_pages import release_freed_memory
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.stage_graph import Stage
from fstmt.core.vocab import Vocab
from fstmt.formats.joshua import read_rules
from fstmt.models.bitext import AlignedText, Bitext
from fstmt.models.counterparts import Counterparts
from fstmt.models.hiero.extract import extract_rules, get_rule_weights
from fstmt.models.hiero.grammar import RuleTable, index_rules
from fstmt.models.hiero.imported_rules import encode_rules
from fstmt.models.hiero.occurrences import ParsedText
from fstmt.models.hiero.settings import HieroSettings, SyntaxSettings
from fstmt.models.hiero.trees import Trees
from fstmt.models.tuples import Tuples
from fstmt.models.units import Units
from fstmt.pipeline.data.domains import DomainTexts
from fstmt.pipeline.data.parallel_text import DevSet
from fstmt.pipeline.families.base import TrainingSet
from fstmt.pipeline.families.tuple_units import plan_tuple_units
from fstmt.pipeline.families.word_level import WordLevelRecipe, WordNgrams
from fstmt.reorder.reorderer import ReorderSettings
from fstmt.text.factors import CONLLU_FACTORS, Analysed, Factors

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
    syntax: SyntaxSettings = field(default_factory=SyntaxSettings)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.syntax.uses_trees and self.hiero.grammar:
            raise FstmtError("syntax.source and syntax.target are for extracted rules, and not for hiero.grammar")
        if self.syntax.uses_trees and not self.text.factors:
            raise FstmtError("to read trees, name text.factors, or extend a recipe such as syntax-augmented")
        if self.syntax.factor not in (known := sorted({*self.text.factors, *CONLLU_FACTORS})):
            raise FstmtError(f"syntax.factor cannot be {self.syntax.factor}; the factors are {', '.join(known)}")

    def annotate_corpus(self, corpus: Corpus, texts: DomainTexts, dev: DevSet | None) -> Corpus:
        corpus = super().annotate_corpus(corpus, texts, dev)
        if corpus.factors is None or self.syntax.target == "none":
            return corpus
        translations = [line.factors for line in texts.target if isinstance(line, Analysed)]
        return corpus._replace(factors=corpus.factors._replace(translations=translations))

    def plan_stages(self, data: TrainingSet) -> tuple[Corpus, list[Stage]]:
        corpus, imported = _import_rules(data.corpus, self) if self.hiero.grammar else (data.corpus, None)
        data, text = data._replace(corpus=corpus), AlignedText(corpus.source, corpus.target, data.links)
        extended, counterparts = self._prepare_text(data)
        tuples = plan_tuple_units(self, corpus, extended, counterparts)
        trees = _analyse_corpus(corpus, self.syntax)
        inputs = text, *trees, len(corpus.source_vocab), tuples.choices, self.hiero, self.syntax, counterparts
        extracted = Stage.sharded("Extracting rules", _extract_rules, *inputs)
        table = Stage.quick(lambda found: PhraseTable(*found[1:]), imported or extracted)
        rules = Stage.quick(lambda found: HierarchicalRules(found[0]), imported or extracted)
        return corpus, [rules, *self._plan_components(data, tuples._replace(table=table, tuple_text=None))]


def _import_rules(corpus: Corpus, recipe: RuleRecipe) -> tuple[Corpus, _IndexedRules]:
    """The corpus with the words of the grammar file in its vocabularies, and that grammar."""
    source, target, labels = Vocab(corpus.source_vocab.words), Vocab(corpus.target_vocab.words), Vocab()
    path, settings = recipe.hiero.grammar, replace(recipe.hiero, grammar="")  # paths are private
    with advise_on_encoding("name the file's encoding with --set hiero.encoding=NAME"):
        rules, weights = encode_rules(read_rules(path, settings.encoding), source, target, labels)
    if not rules.source.size:
        raise InputError(path, None, "there are no rules here, apart from any glue, which is built in")
    settings.check_gaps(rules.order.shape[1])
    indexed = index_rules(rules, weights, len(source), settings, recipe.syntax, labels)
    return corpus._replace(source_vocab=source, target_vocab=target), indexed


def _analyse_corpus(corpus: Corpus, syntax: SyntaxSettings) -> tuple[Trees, Trees, Vocab]:
    """The trees of the source and of the target, as far as the recipe reads them, and their labels."""
    factors, labels = corpus.factors or CorpusFactors([], {}, {}), Vocab()

    def analyse(side: str, kind: str, sentences: list[Factors]) -> Trees:
        trees = Trees.of([] if kind == "none" else sentences, kind, syntax, labels.add)
        if kind != "none" and not any(len(field.values) for field in trees):
            formats = "CoNLL-U" if kind == "treelets" else "CoNLL-U or Penn brackets"
            raise FstmtError(f"this recipe needs trees of the {side}, and no sentence has one; give it as {formats}")
        return trees

    source = analyse("source", syntax.source, factors.sentences)
    return source, analyse("target", syntax.target, factors.translations), labels


def _extract_rules(
    text: AlignedText,
    source: Trees,
    target: Trees,
    labels: Vocab,
    vocab_size: int,
    choices: Ints,
    settings: HieroSettings,
    syntax: SyntaxSettings,
    counterparts: Counterparts | None,
    workers: Workers = ONE_THREAD,
) -> _IndexedRules:
    """Extract the rules of aligned text, and index them for parsing."""
    parsed = ParsedText(Bitext.from_links(*text), source, target)
    rules = extract_rules(parsed, choices, settings, syntax, counterparts, workers)
    release_freed_memory()
    return index_rules(rules, get_rule_weights(syntax), vocab_size, settings, syntax, labels)
