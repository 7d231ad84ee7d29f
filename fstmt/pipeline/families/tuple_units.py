"""The stages that cut a corpus into tuples and gather runs of them into units, for words and for letters alike."""

from fstmt.cascade.corpus import Corpus
from fstmt.components.ngram_training import plan_tuple_text
from fstmt.components.phrase_table import PhraseTable
from fstmt.core.stage_graph import Stage
from fstmt.models.bitext import AlignedText
from fstmt.models.neural.descriptions import OutcomeTuples
from fstmt.models.tuple_corpus import segment_corpus
from fstmt.models.unit_extraction import extract_units
from fstmt.pipeline.families.base import Recipe, UnitPlan


def plan_tuple_units(
    recipe: Recipe,
    corpus: Corpus,
    text: AlignedText,
    counterparts: Stage | None,
    tuple_classes: int = 1,
    draft: Stage | None = None,
) -> UnitPlan:
    """The stages that cut aligned text into tuples and extract units from them.

    `text` begins with the corpus's pairs. Any that follow give units, but no n-grams, orders or word choices.
    """
    options = recipe.reorder.method != "none", recipe.units.every_embedded_word
    cut = Stage.sharded("Cutting tuples", segment_corpus, text, counterparts, *options, draft)
    segmented, tuples, vocab_size = cut.get("text"), cut.get("text.tuples"), len(corpus.source_vocab)
    settings = Stage.quick(recipe.units.for_languages, draft)
    units = Stage.sharded("Extracting units", extract_units, segmented, counterparts, vocab_size, settings)
    sentences = Stage.quick(lambda text: text.sentences.slice(0, corpus.source.size), segmented)
    tuple_text = plan_tuple_text(sentences, tuples, tuple_classes)
    outcomes = Stage.quick(OutcomeTuples, tuples, cut.get("text.choices"))
    return UnitPlan(Stage.quick(PhraseTable, tuples, units), *keep_corpus_words(cut, corpus), outcomes, tuple_text)


def keep_corpus_words(stage: Stage, corpus: Corpus) -> tuple[Stage, Stage]:
    """Stages for the `order` and the `choices` of a stage's result, cut to the corpus's own source words."""
    words = len(corpus.source.values)
    order = Stage.quick(lambda found: found.order[:words], stage)
    return order, Stage.quick(lambda found: found.choices[:words], stage)
