"""A system from a Moses phrase table and ARPA language models."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fstmt.cascade.model import Component
from fstmt.components.ngrams import NgramMachine, compile_arpa
from fstmt.components.phrase_table import PhraseTable
from fstmt.components.reordering import Reordering
from fstmt.components.speech.preprocess import SpeechInput
from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.core.ragged import Ragged
from fstmt.core.trie import Trie
from fstmt.core.vocab import UNKNOWN
from fstmt.formats.phrase_table import SCORES, match_escapes, read_phrase_table
from fstmt.fst.arc_context import WordFeatures
from fstmt.models.phrases import build_phrase_units
from fstmt.models.units import UNIT_WEIGHTS, build_feature_table, select_best_translations
from fstmt.ngram.arpa import read_arpa
from fstmt.pipeline.families.choose_family import parse_recipe
from fstmt.reorder.reorderer import REORDERING_WEIGHTS, Reorderer
from fstmt.system.system import System
from fstmt.text.processor import TextProcessor

# Moses's own defaults, where it has the setting.
_RECIPE = {
    "description": "A phrase table and language models from another toolkit.",
    "model": "phrases",
    "text": {"tokenized": True},
    "reorder": {"method": "window", "window": 6, "beam": 4.0, "states_per_word": 16},
    "units": {"max_translations": 20},
    "search": {"beam": 5.0, "expansions": 40},
}
_WEIGHTS = {**dict.fromkeys(SCORES, 0.2), "words": -1.0, "units": -0.2, "distortion": 0.3, "copied": 10.0}
_LM_WEIGHT = 0.5
_CHANGEABLE_SECTIONS = ("reorder", "units", "search", "tune", "mbr", "weights")
_UNTRAINED_REORDERING = ("none", "window", "ibm", "itg")


def import_moses(
    table: FilePath, lms: Sequence[FilePath], settings: Mapping[str, Any] | None = None, encoding: str = "utf-8"
) -> System:
    """Build a system for tokenized text from a phrase table and ARPA files, whose features are `lm`, `lm-2`, ..."""
    ngrams = {f"lm-{number}" if number > 1 else "lm": {"arpa": str(path)} for number, path in enumerate(lms, 1)}
    unused = dict.fromkeys([*UNIT_WEIGHTS, *REORDERING_WEIGHTS, "choice"], 0.0)
    weights = unused | _WEIGHTS | {name: _LM_WEIGHT / len(lms) for name in ngrams}
    recipe = parse_recipe(_RECIPE | {"ngrams": ngrams, "weights": weights}, settings)
    if fixed := {key.partition(".")[0] for key in settings or ()}.difference(_CHANGEABLE_SECTIONS):
        raise FstmtError(f"{min(fixed)} does not apply to an import, which can set {', '.join(_CHANGEABLE_SECTIONS)}")
    if recipe.reorder.method not in _UNTRAINED_REORDERING:
        raise FstmtError(f"without training text, reorder.method must be one of {', '.join(_UNTRAINED_REORDERING)}")
    models = [read_arpa(path, encoding) for path in lms]
    pairs = match_escapes(read_phrase_table(table, encoding), [vocab for _, vocab in models])
    features = build_feature_table(pairs.costs | {"words": pairs.target.lengths}, pairs.source.size)
    best = select_best_translations(Trie.of(pairs.source)[1], features, recipe.units.max_translations)
    source, target, words = pairs.source.take(best), pairs.target.take(best), len(pairs.source_vocab)
    no_choices = source._replace(values=0 * source.values)
    tuples, units = build_phrase_units(source, target, no_choices, features[best], np.full(len(best), np.inf), words)
    # Nothing is known about word order, so the reorderer sees every word alike.
    alike = WordFeatures(*[np.minimum(np.arange(words, dtype=np.int32), UNKNOWN)] * 2)
    components: list[Component] = [SpeechInput(), PhraseTable(tuples, units)]
    if recipe.reorder.method != "none":
        reorderer = Reorderer.train(Ragged.from_rows([[UNKNOWN]]), np.arange(1), alike, recipe.reorder)
        components.append(Reordering(reorderer, alike))
    for (name, ngram), path, lm in zip(recipe.ngrams.items(), lms, models, strict=True):
        components.append(NgramMachine.build(name, ngram, *compile_arpa(path, *lm, pairs.target_vocab), units))
    return System(recipe.assemble_model(components, TextProcessor(recipe.text), pairs.source_vocab, pairs.target_vocab))
