"""What training does below the word: character models, and the parts of a word model that deal with unknown words."""

import logging
from dataclasses import replace

import numpy as np

from fstmt.align.monotone import string_links
from fstmt.core.arrays import Array, Longs
from fstmt.core.ragged import Ragged, intern_parallel_rows
from fstmt.models.units import UNIT_WEIGHTS
from fstmt.pipeline.build import build_model
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.data.corpus import Corpus, DevSet, encode_corpus
from fstmt.pipeline.data.dev_selection import hold_out_at_random
from fstmt.pipeline.families.wordlists import WORD_LIST_WEIGHTS, word_list_scorers
from fstmt.pipeline.recipe import Recipe, load_recipe
from fstmt.pipeline.unknown import learn_lexicon, mine_spellings
from fstmt.system.inputs import blocks_of
from fstmt.system.letters.memory import memorise
from fstmt.system.model import Model

# A word is far less evidence than a sentence: tuning on fewer than this does worse than the recipe's own weights.
FEWEST_DEV_WORDS = 600
_MOST_HELD_OUT = 4000
# The other features of units say little about a single letter, and tuning them fits only the dev set's noise.
_LETTER_FEATURES = ("words", "deleted", "copied")

log = logging.getLogger(__name__)


def distinct_pairs(corpus: Corpus) -> Longs:
    """Each pair's first row. New words resemble rare ones, so a character model counts every pair once."""
    return intern_parallel_rows(corpus.source, corpus.target)[1]


def new_words(dev: DevSet, corpus: Corpus) -> DevSet | None:
    """The words of a dev set that are not in the corpus, if there are enough to tune on."""
    seen = set(map("".join, corpus.source_vocab.decode(corpus.source)))
    lines = [line for block in dev.source for line in block if isinstance(line, str)]
    new = [index for index, line in enumerate(lines) if "".join(corpus.text.source_tokens(line)) not in seen]
    if len(new) < FEWEST_DEV_WORDS:
        log.info("The dev set is not used: it has %d new words, and tuning needs %d.", len(new), FEWEST_DEV_WORDS)
        return None
    references = [[each[index] for index in new] for each in dev.references]
    return DevSet(list(blocks_of(lines[index] for index in new)), references)


def hold_out_words(source: Ragged) -> tuple[Longs, Longs]:
    rest, held_out = hold_out_at_random(source, _MOST_HELD_OUT)
    return (rest, held_out) if len(held_out) >= FEWEST_DEV_WORDS else (np.arange(source.size), held_out[:0])


def build_whole_model(recipe: Recipe, corpus: Corpus, links: Ragged, stages: Stages) -> Model:
    """A character model; or a word model, with what it needs for unknown words."""
    if corpus.text.letters:
        return _character_model(recipe, corpus, links, stages)
    model, settings = build_model(recipe, corpus, links, stages), recipe.unknown
    if not (settings.compounds or settings.forms or settings.spelling or settings.transliteration):
        return model
    inputs = corpus.source, model.source_vocab, model.units.translatable, settings
    model = replace(model, lexicon=stages.run("Learning word forms", learn_lexicon, *inputs))
    return replace(model, transliterator=_transliterator(corpus, links, stages)) if settings.transliteration else model


def with_memory(model: Model, recipe: Recipe, corpus: Corpus, counts: Array) -> Model:
    if corpus.text.letters is None or not recipe.remember:
        return model
    spellings = corpus.text.letters.symbols is None
    return replace(model, memory=memorise(corpus.source, corpus.target, counts, corpus.source_vocab, spellings))


def _character_model(recipe: Recipe, corpus: Corpus, links: Ragged, stages: Stages) -> Model:
    own = {name: weight for name, weight in recipe.weights.items() if name not in WORD_LIST_WEIGHTS}
    paired = corpus._replace(extra_target=Ragged.from_rows([]))
    model = build_model(replace(recipe, weights=own), paired, links, stages)
    units = model.units._replace(features=model.units.features * np.isin(list(UNIT_WEIGHTS), _LETTER_FEATURES))
    scorers = word_list_scorers(corpus, units.words, stages)
    weights = {each.name: recipe.weights.get(each.name, WORD_LIST_WEIGHTS[each.name]) for each in scorers}
    return replace(model, units=units, scorers=[*model.scorers, *scorers], weights=model.weights | weights)


def _transliterator(corpus: Corpus, links: Ragged, stages: Stages) -> Model | None:
    spellings = stages.run("Finding transliterations", mine_spellings, corpus, links)
    if not spellings.source:
        return None
    recipe = load_recipe("characters")
    pairs = encode_corpus(spellings.source, spellings.target, [], recipe.text)
    with stages.timed("Learning to transliterate"):
        return _character_model(recipe, pairs, string_links(pairs.source, pairs.target, recipe.pieces), Stages())
