"""Running the stages that a recipe asks for, and putting their results together."""

from typing import Literal

import numpy as np

from fstmt.core.arrays import Ints
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.fst.machine import Fst
from fstmt.models.units import UNIT_WEIGHTS, Units
from fstmt.ngram.score import sentence_costs
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.classic import with_classic_units, with_imported_rules
from fstmt.pipeline.corpus import Corpus
from fstmt.pipeline.domains import adapted_machine
from fstmt.pipeline.factored import (
    factor_labels,
    has_factor,
    learn_lemmas,
    learn_tagging,
    learn_trees,
    with_generated_forms,
)
from fstmt.pipeline.phrases import phrase_parts
from fstmt.pipeline.recipe import NgramFeature, Recipe
from fstmt.pipeline.spoken import learn_spoken
from fstmt.pipeline.stages import Segmented, choice_model, ngram_machine, segment, word_features
from fstmt.reorder.reorderer import REORDERING_WEIGHTS, Reorderer
from fstmt.search.network import Scorer
from fstmt.system.memory import MEMORY_WEIGHTS
from fstmt.system.model import Model
from fstmt.system.speech import INPUT_WEIGHTS
from fstmt.system.spoken import Spoken
from fstmt.system.unknown import UNKNOWN_WEIGHTS

_NGRAM_WEIGHTS = {"words": 0.26, "tuples": 0.15, "word-classes": 0.15, "tuple-classes": 0.15}
_FACTOR_WEIGHT = 0.07


def build_model(recipe: Recipe, corpus: Corpus, links: Ragged, stages: Stages) -> Model:
    """A model with its starting weights."""
    corpus, imported = with_imported_rules(corpus, recipe.hiero, stages)
    source, vocab_size, reorders = corpus.source, len(corpus.source_vocab), recipe.reorder.method != "none"
    extract = phrase_parts if recipe.model == "phrases" else _tuple_parts
    parts = extract(recipe, *with_generated_forms(corpus, links, recipe.factors.generate_up_to), stages).only_of(source)
    parts, hiero = with_classic_units(recipe, corpus, links, parts, imported, stages)
    features = stages.run("Clustering source words", word_features, source, vocab_size, recipe.classes)
    reorderer = choice = tagging = trees = None
    if reorders and recipe.factors.tree:
        trees = learn_trees(corpus, parts.order, recipe.reorder.beam)
    elif reorders:
        tagging, text, seen = learn_tagging(corpus, recipe.factors.reorder_by, features)
        reorderer = stages.run("Learning word order", Reorderer.train, text, parts.order, seen, recipe.reorder)
    if recipe.source_context:
        letters = corpus.text.letters is not None
        choice = stages.run("Learning word choice", choice_model, source, features, parts.choices, letters)
    spoken = Spoken(recipe.speech)
    if corpus.text.letters is None:
        spoken = stages.run("Modelling the source", learn_spoken, source, corpus.source_vocab, recipe.speech)
    ngrams = {name: feature for name, feature in recipe.ngrams.items() if feature.enabled}
    return Model(
        recipe=recipe.as_table(),
        weights=starting_weights(recipe, ngrams, hiero.weights if hiero else None),
        search=recipe.search.widened(recipe.distant_widening if reorderer and reorderer.parser else 1),
        source_vocab=corpus.source_vocab,
        target_vocab=corpus.target_vocab,
        word_features=features,
        reorderer=reorderer,
        choice=choice,
        tuples=parts.tuples,
        units=parts.units,
        scorers=[
            _scorer(name, each, recipe, corpus, parts, stages)
            for name, each in ngrams.items()
            if has_factor(corpus, each)
        ],
        text=corpus.text,
        spoken=spoken,
        hiero=hiero,
        tagging=tagging,
        trees=trees,
        lemmas=learn_lemmas(corpus, parts.units.translatable),
    )


def _tuple_parts(recipe: Recipe, corpus: Corpus, links: Ragged, stages: Stages) -> Segmented:
    inputs = corpus.source, corpus.target, links, len(corpus.source_vocab), recipe.reorder.method != "none"
    return stages.run("Extracting tuples", segment, *inputs, recipe.units)


def _scorer(
    name: str, feature: NgramFeature, recipe: Recipe, corpus: Corpus, parts: Segmented, stages: Stages
) -> Scorer:
    if reads_words := feature.over.startswith("word"):
        text, symbols = Ragged.concatenate([corpus.target, corpus.extra_target]), len(corpus.target_vocab)
        classes, title = recipe.classes, "Clustering target words"
    else:
        text, symbols = parts.sentences, parts.tuples.size
        classes, title = recipe.tuple_classes, "Clustering tuples"
    labels = np.arange(symbols, dtype=np.int32)
    if feature.over.endswith("classes"):
        labels = stages.run(title, word_features, text, symbols, classes).word_class
    elif feature.factor and corpus.factors:
        labels = factor_labels(corpus.factors, feature, parts.tuples)
    if feature.arpa or feature.domains:
        fst, labels = adapted_machine(name, feature, corpus, text, labels, stages)
    else:
        fst = stages.run(f"Estimating {name}", ngram_machine, text, labels, feature.for_text(text))
    return ngram_scorer(name, "words" if reads_words else "tuples", fst, labels, parts.units)


def ngram_scorer(name: str, reads: Literal["words", "tuples"], fst: Fst, labels: Ints, units: Units) -> Scorer:
    estimates = sentence_costs(fst, getattr(units, reads).mapped(labels), start=0, close=False)
    return Scorer(name, reads, fst, labels, estimates.astype(np.float16))


def starting_weights(
    recipe: Recipe, ngrams: dict[str, NgramFeature], rules: dict[str, float] | None = None
) -> dict[str, float]:
    weights = UNIT_WEIGHTS | REORDERING_WEIGHTS | INPUT_WEIGHTS | {"choice": 0.35} | (rules or {})
    weights |= UNKNOWN_WEIGHTS if recipe.text.level == "words" else MEMORY_WEIGHTS
    if clashes := weights.keys() & ngrams.keys():
        raise FstmtError(f"an n-gram model cannot be called {min(clashes)}, as another feature is")
    weights |= {name: _FACTOR_WEIGHT if each.factor else _NGRAM_WEIGHTS[each.over] for name, each in ngrams.items()}
    if strangers := recipe.weights.keys() - weights.keys() - recipe.ngrams.keys():
        raise FstmtError(f"there is no feature {min(strangers)} to weight; there are {', '.join(weights)}")
    return weights | recipe.weights
