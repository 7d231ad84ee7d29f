"""A system from a Moses phrase table and ARPA language models."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from fstmt.core.errors import FstmtError
from fstmt.core.lines import FilePath
from fstmt.core.ragged import Ragged
from fstmt.core.trie import Trie
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.formats.phrase_table import SCORES, PhraseTable, read_phrase_table, unescape_moses
from fstmt.fst.arc_context import WordFeatures
from fstmt.models.phrases import build_phrase_units
from fstmt.models.units import UNIT_WEIGHTS, build_feature_table, select_best_translations
from fstmt.ngram.arpa import read_arpa
from fstmt.pipeline.build import ngram_scorer, starting_weights
from fstmt.pipeline.domains import arpa_machine
from fstmt.pipeline.recipe import recipe_from
from fstmt.reorder.reorderer import REORDERING_WEIGHTS, Reorderer
from fstmt.system.model import Model
from fstmt.system.translator import System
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
_CHANGEABLE = ("reorder", "units", "search", "tune", "mbr", "weights")
_UNLEARNED = ("none", "window", "ibm", "itg")

log = logging.getLogger(__name__)


def import_moses(
    table: FilePath, lms: Sequence[FilePath], settings: Mapping[str, Any] | None = None, encoding: str = "utf-8"
) -> System:
    """A system for tokenized text. Its language models are the features `lm`, `lm-2` and so on."""
    ngrams = {f"lm-{number}" if number > 1 else "lm": {"arpa": str(path)} for number, path in enumerate(lms, 1)}
    unused = dict.fromkeys([*UNIT_WEIGHTS, *REORDERING_WEIGHTS, "choice"], 0.0)
    weights = unused | _WEIGHTS | {name: _LM_WEIGHT / len(lms) for name in ngrams}
    recipe = recipe_from(_RECIPE | {"ngrams": ngrams, "weights": weights}, settings)
    if fixed := {key.partition(".")[0] for key in settings or ()}.difference(_CHANGEABLE):
        raise FstmtError(f"{min(fixed)} does not apply to an import, which can set {', '.join(_CHANGEABLE)}")
    if recipe.reorder.method not in _UNLEARNED:
        raise FstmtError(f"without training text, reorder.method must be one of {', '.join(_UNLEARNED)}")
    models = [read_arpa(path, encoding) for path in lms]
    pairs = _spelt_like(read_phrase_table(table, encoding), [vocab for _, vocab in models])
    features = build_feature_table(pairs.costs | {"words": pairs.target.lengths}, pairs.source.size)
    best = select_best_translations(Trie.of(pairs.source)[1], features, recipe.units.max_translations)
    source, target, words = pairs.source.take(best), pairs.target.take(best), len(pairs.source_vocab)
    no_choices = source._replace(values=0 * source.values)
    tuples, units = build_phrase_units(source, target, no_choices, features[best], np.full(len(best), np.inf), words)
    # Nothing is known about word order, so the reorderer sees every word alike.
    alike = WordFeatures(*[np.minimum(np.arange(words, dtype=np.int32), UNKNOWN)] * 2)
    reorderer = None
    if recipe.reorder.method != "none":
        reorderer = Reorderer.train(Ragged.from_rows([[UNKNOWN]]), np.arange(1), alike, recipe.reorder)
    model = Model(
        recipe=recipe.as_table(),
        weights=starting_weights(recipe, recipe.ngrams),
        search=recipe.search,
        source_vocab=pairs.source_vocab,
        target_vocab=pairs.target_vocab,
        word_features=alike,
        reorderer=reorderer,
        choice=None,
        tuples=tuples,
        units=units,
        scorers=[
            ngram_scorer(name, "words", *arpa_machine(path, *lm, pairs.target_vocab), units)
            for name, path, lm in zip(ngrams, lms, models, strict=True)
        ],
        text=TextProcessor(recipe.text),
        mbr=recipe.mbr,
    )
    return System(model)


def _spelt_like(table: PhraseTable, lms: Sequence[Vocab]) -> PhraseTable:
    """Moses's escapes stay as written, unless the language models show that the text has none."""
    plain = [Vocab(map(unescape_moses, vocab.words)) for vocab in (table.source_vocab, table.target_vocab)]
    written, undone = (sum(word in lm for lm in lms for word in each.words) for each in (table.target_vocab, plain[1]))
    if undone <= written:
        return table
    log.info("The language model has no escapes such as &apos;, so those in the phrase table are undone.")
    source, target = (
        side.mapped(np.append(np.arange(FIRST_WORD, dtype=np.int32), new.lookup(map(unescape_moses, old.words))))
        for side, old, new in zip(
            (table.source, table.target), (table.source_vocab, table.target_vocab), plain, strict=True
        )
    )
    return PhraseTable(plain[0], plain[1], source, target, table.costs)
