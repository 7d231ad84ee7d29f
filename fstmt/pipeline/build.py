"""Running the stages that a recipe asks for, and putting their results together."""

from collections.abc import Callable
from functools import cache, partial
from typing import Literal, NamedTuple

import numpy as np

from fstmt.core.arrays import Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.fst.arc_context import WordFeatures
from fstmt.fst.machine import Fst
from fstmt.models.bitext import AlignedText
from fstmt.models.counterparts import Counterparts, learn_counterparts
from fstmt.models.tuple_corpus import segment_corpus
from fstmt.models.unit_extraction import extract_units
from fstmt.models.units import UNIT_WEIGHTS, Units
from fstmt.models.word_choice import ChoiceModel
from fstmt.ngram.score import score_sentences
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.data.corpus import Corpus
from fstmt.pipeline.domains import adapted_machine
from fstmt.pipeline.families.classic import Compiled, classic_inventory, with_imported_rules
from fstmt.pipeline.families.factored import (
    factor_labels,
    has_factor,
    learn_lemmas,
    learn_tagging,
    learn_trees,
    with_generated_forms,
)
from fstmt.pipeline.families.phrases import phrase_parts
from fstmt.pipeline.recipe import NgramFeature, Recipe
from fstmt.pipeline.spoken import learn_spoken
from fstmt.pipeline.stages import Inventory, Parts, choice_model, ngram_machine, word_features
from fstmt.reorder.reorderer import REORDERING_WEIGHTS, Reorderer
from fstmt.search.network import Scorer
from fstmt.system.factored import Tagging, Trees
from fstmt.system.letters.memory import MEMORY_WEIGHTS
from fstmt.system.model import Model
from fstmt.system.speech.heard import INPUT_WEIGHTS
from fstmt.system.speech.spoken import Spoken
from fstmt.system.unknown.guesser import UNKNOWN_WEIGHTS

_NGRAM_WEIGHTS = {"words": 0.26, "tuples": 0.15, "word-classes": 0.15, "tuple-classes": 0.15}
_FACTOR_WEIGHT = 0.07


class _Machine(NamedTuple):
    fst: Fst
    labels: Ints


class _Ordering(NamedTuple):
    reorderer: Reorderer | None = None
    tagging: Tagging | None = None
    trees: Trees | None = None


def build_model(recipe: Recipe, corpus: Corpus, links: Ragged, stages: Stages) -> Model:
    """A model with its starting weights. Stages that do not need each other run side by side."""
    corpus, imported = with_imported_rules(corpus, recipe.hiero, stages)
    ngrams = {name: feature for name, feature in recipe.ngrams.items() if feature.enabled}
    usable = {name: feature for name, feature in ngrams.items() if has_factor(corpus, feature)}

    parts = cache(lambda: _parts(recipe, corpus, links, imported, stages))
    source_inputs = corpus.source, len(corpus.source_vocab), recipe.classes
    features = cache(lambda: stages.run("Clustering source words", word_features, *source_inputs))
    ordering = cache(lambda: _ordering(recipe, corpus, parts().order, features(), stages))
    choice = cache(lambda: _choice(recipe, corpus, parts().choices, features(), stages))
    spoken, inventory = cache(lambda: _spoken(recipe, corpus, stages)), cache(lambda: parts().inventory())
    machines = {name: cache(partial(_machine, name, recipe, corpus, parts, stages)) for name in usable}

    def over(kind: str) -> list[Callable[[], _Machine]]:
        return [machines[name] for name, feature in usable.items() if feature.over == kind]

    # In each round, the long stages begin first, and the short ones fill the cores that are left.
    stages.together(parts, *over("word-classes"), features)
    stages.together(*over("tuple-classes"), choice, inventory, ordering, *over("words"), *over("tuples"), spoken)
    tuples, units, hiero = inventory()

    def scorer(name: str) -> Scorer:
        fst, labels = machines[name]()
        return ngram_scorer(name, _reads(usable[name]), fst, labels, units)

    return Model(
        recipe=recipe.as_table(),
        weights=starting_weights(recipe, ngrams, hiero.weights if hiero else None),
        search=recipe.search_with(ordering().reorderer),
        source_vocab=corpus.source_vocab,
        target_vocab=corpus.target_vocab,
        word_features=features(),
        choice=choice(),
        tuples=tuples,
        units=units,
        scorers=list(stages.workers.map_here(scorer, usable)),
        text=corpus.text,
        spoken=spoken(),
        hiero=hiero,
        lemmas=learn_lemmas(corpus, units.translatable),
        **ordering()._asdict(),
    )


def _reads(feature: NgramFeature) -> Literal["words", "tuples"]:
    return "words" if feature.over.startswith("word") else "tuples"


def _parts(recipe: Recipe, corpus: Corpus, links: Ragged, imported: Compiled | None, stages: Stages) -> Parts:
    divide = phrase_parts if recipe.model == "phrases" else _tuple_parts
    extended, all_links = with_generated_forms(corpus, links, recipe.factors.generate_up_to)
    counterparts = None
    if corpus.text.letters is None and recipe.units.droppable_share:
        text = AlignedText(extended.source, extended.target, all_links)
        counterparts = stages.share("Finding counterparts", learn_counterparts, text, recipe.units.droppable_share)
    parts = divide(recipe, extended, all_links, counterparts, stages)
    parts = parts.only_of(corpus.source)
    if recipe.model in ("hiero", "channel"):
        return parts._replace(
            inventory=partial(classic_inventory, recipe, corpus, links, parts.choices, counterparts, imported, stages)
        )
    return parts


def _tuple_parts(
    recipe: Recipe, corpus: Corpus, links: Ragged, counterparts: Counterparts | None, stages: Stages
) -> Parts:
    inputs = (
        AlignedText(corpus.source, corpus.target, links),
        counterparts,
        recipe.reorder.method != "none",
        recipe.units.every_embedded_word,
    )
    order, text, choices = stages.share("Cutting tuples", segment_corpus, *inputs)

    def inventory() -> Inventory:
        units = stages.share(
            "Extracting units", extract_units, text, counterparts, len(corpus.source_vocab), recipe.units
        )
        return Inventory(text.tuples, units)

    return Parts(order, text.tuples, text.sentences, choices, inventory)


def _spoken(recipe: Recipe, corpus: Corpus, stages: Stages) -> Spoken:
    if corpus.text.letters:
        return Spoken(recipe.speech)
    return stages.run("Modelling the source", learn_spoken, corpus.source, corpus.source_vocab, recipe.speech)


def _choice(
    recipe: Recipe, corpus: Corpus, choices: Ints, features: WordFeatures, stages: Stages
) -> ChoiceModel | None:
    inputs = corpus.source, features, choices, corpus.text.letters is not None
    return stages.run("Learning word choice", choice_model, *inputs) if recipe.source_context else None


def _ordering(recipe: Recipe, corpus: Corpus, order: Longs, features: WordFeatures, stages: Stages) -> _Ordering:
    if recipe.reorder.method == "none":
        return _Ordering()
    if recipe.factors.tree:
        return _Ordering(trees=learn_trees(corpus, order, recipe.reorder.beam))
    tagging, text, seen = learn_tagging(corpus, recipe.factors.reorder_by, features)
    return _Ordering(stages.run("Learning word order", Reorderer.train, text, order, seen, recipe.reorder), tagging)


def _machine(name: str, recipe: Recipe, corpus: Corpus, parts: Callable[[], Parts], stages: Stages) -> _Machine:
    """The named n-gram model: over target words, or over the tuples of `parts`."""
    feature = recipe.ngrams[name]
    if over_words := _reads(feature) == "words":
        text, symbols = corpus.all_target, len(corpus.target_vocab)
        classes, title = recipe.classes, "Clustering target words"
    else:
        text, symbols = parts().sentences, parts().tuples.size
        classes, title = recipe.tuple_classes, "Clustering tuples"
    labels = np.arange(symbols, dtype=np.int32)
    if feature.over.endswith("classes"):
        labels = stages.run(title, word_features, text, symbols, classes).word_class
    elif feature.factor and corpus.factors:
        labels = factor_labels(corpus.factors, feature, None if over_words else parts().tuples)
    if feature.arpa or feature.domains:
        return _Machine(*adapted_machine(name, feature, corpus, text, labels, stages))
    return _Machine(stages.share(f"Estimating {name}", ngram_machine, text, labels, feature.for_text(text)), labels)


def ngram_scorer(name: str, reads: Literal["words", "tuples"], fst: Fst, labels: Ints, units: Units) -> Scorer:
    estimates = score_sentences(fst, getattr(units, reads).mapped(labels), start=0, add_end=False)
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
