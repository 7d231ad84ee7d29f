"""Running the stages that a recipe plans, and putting their components together."""

from collections.abc import Sequence
from functools import partial

from fstmt.cascade.corpus import Corpus
from fstmt.cascade.model import Model
from fstmt.components.unknown_words.training import Spellings
from fstmt.core.ragged import Ragged
from fstmt.core.stage_graph import Stage
from fstmt.grammar.grammar import Grammar
from fstmt.pipeline.cache import StageRunner
from fstmt.pipeline.data.encoding import encode_corpus
from fstmt.pipeline.families.base import Recipe, TrainingSet
from fstmt.pipeline.recipe import load_recipe


def build_model(
    recipe: Recipe,
    corpus: Corpus,
    links: Ragged,
    grammars: Sequence[Grammar],
    runner: StageRunner,
    tuned: Model | None = None,
) -> Model:
    """Train the recipe's components on an aligned corpus. The model has its starting weights."""
    data = TrainingSet(corpus, links, grammars, partial(_train_transliterator, runner), tuned)
    corpus, stages = recipe.plan_stages(data)
    components = runner.run(Stage.quick(lambda *results: list(results), *stages))
    return recipe.assemble_model(components, corpus.text, corpus.source_vocab, corpus.target_vocab)


def _train_transliterator(outer: StageRunner, spellings: Spellings) -> Model | None:
    """A character model of the transliterations mined from a corpus, or None if there are none."""
    if not spellings.source:
        return None
    recipe, runner = load_recipe("characters"), StageRunner()
    with outer.time_stage("Learning to transliterate"):
        corpus = encode_corpus(spellings.source, spellings.target, [], recipe.text)
        return build_model(recipe, corpus, runner.run(recipe.plan_links(corpus)), [], runner)
