"""The components that a stored model may hold. A model names them by tag, so loading it never runs code of its own."""

from dataclasses import is_dataclass
from importlib import import_module
from typing import Any

from fstmt.core.errors import FstmtError

# Each tag's module in `fstmt.components`, and its class. A module is imported only when a model needs it.
_BUILT_IN = {
    "speech": "speech.preprocess:SpeechInput",
    "remembered-words": "remembered_words:RememberedWords",
    "memory": "memory.translation_memory:TranslationMemory",
    "corpus-memory": "memory.translation_memory:CorpusMemory",
    "corrections": "memory.corrections:Corrections",
    "corrected-units": "memory.corrected_units:CorrectedUnits",
    "corrected-ngrams": "memory.corrected_ngrams:CorrectedNgrams",
    "source-grammar": "grammars:SourceGrammar",
    "glossary": "glossary:ForcedTerms",
    "unit-grammar": "grammars:UnitGrammar",
    "unknown-words": "unknown_words.alternatives:UnknownWords",
    "word-choice": "word_choice:WordChoice",
    "neural-choice": "neural_choice:NeuralChoice",
    "reordering": "reordering:Reordering",
    "tree-reordering": "reordering:TreeReordering",
    "rules": "hierarchical_rules:HierarchicalRules",
    "transducer-table": "user_tables:TransducerTable",
    "untranslated-words": "user_tables:UntranslatedWords",
    "alignment-templates": "alignment_templates:AlignmentTemplates",
    "table-costs": "user_tables:TableCosts",
    "phrase-table": "phrase_table:PhraseTable",
    "ngrams": "ngrams:NgramMachine",
    "word-list": "word_lists:WordList",
    "forbidden-terms": "glossary:ForbiddenTerms",
    "target-grammar": "grammars:TargetGrammar",
    "skip-ngrams": "skip_ngrams:SkipNgrams",
    "reranker": "sparse_reranking:SparseReranker",
    "mbr": "mbr:MinimumBayesRisk",
}
_BUILT_IN_TAGS = {f"fstmt.components.{place}": tag for tag, place in _BUILT_IN.items()}
_registered: dict[str, type] = {}


def register(tag: str, component_class: type) -> None:
    """Let this process save, load and train a component class of your own under `tag`. It must be a dataclass."""
    if tag in _BUILT_IN:
        raise FstmtError(f"{tag} is the tag of one of fstmt's own components; choose another")
    if not is_dataclass(component_class):
        raise FstmtError(f"{component_class.__name__} must be a dataclass, whose fields are what is saved")
    _registered[tag] = component_class


def find_class(tag: str) -> Any:
    """The component class that a tag stands for."""
    if tag in _registered:
        return _registered[tag]
    if tag not in _BUILT_IN:
        raise FstmtError(f"there is no component {tag}; if it is your own, call fstmt.register before you use it")
    module, _, name = _BUILT_IN[tag].partition(":")
    return getattr(import_module(f"fstmt.components.{module}"), name)


def find_tag(component_class: type) -> str | None:
    """The tag of a component class, if it has one."""
    own = (tag for tag, registered in _registered.items() if registered is component_class)
    return _BUILT_IN_TAGS.get(f"{component_class.__module__}:{component_class.__name__}") or next(own, None)
