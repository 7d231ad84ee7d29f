"""What training does below the word: character models, and the parts of a word model that deal with unknown words."""

from dataclasses import replace

import numpy as np

from fstmt.align.monotone import string_links
from fstmt.core.arrays import Longs
from fstmt.core.ragged import Ragged
from fstmt.core.table import intern
from fstmt.core.trie import Trie
from fstmt.models.bitext import pair_keys
from fstmt.models.units import UNIT_WEIGHTS
from fstmt.pipeline.build import build_model
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.corpus import Corpus, DevSet, encode_corpus
from fstmt.pipeline.recipe import Recipe, load_recipe
from fstmt.pipeline.unknown import learn_lexicon, mine_spellings
from fstmt.system.inputs import blocks_of
from fstmt.system.memory import memorise
from fstmt.system.model import Model

MOST_WORDS_HELD_OUT = 5000  # a word is far less evidence than a sentence
# The other features of units say little about a single letter, and tuning them fits only the dev set's noise.
_LETTER_FEATURES = ("words", "deleted", "copied")


def new_words(dev: DevSet, corpus: Corpus) -> DevSet | None:
    """The part of a dev set that memory cannot answer, if there is any."""
    seen = set(map("".join, corpus.source_vocab.decode(corpus.source)))
    lines = [line for block in dev.source for line in block if isinstance(line, str)]
    new = [index for index, line in enumerate(lines) if "".join(corpus.text.source_tokens(line)) not in seen]
    references = [[each[index] for index in new] for each in dev.references]
    return DevSet(list(blocks_of(lines[index] for index in new)), references) if new else None


def distinct_pairs(corpus: Corpus) -> Longs:
    """Each pair's first row. New words resemble rare ones, so a character model counts every pair once."""
    return intern(pair_keys(Trie.of(corpus.source)[1], Trie.of(corpus.target)[1]))[1]


def build_whole_model(recipe: Recipe, corpus: Corpus, links: Ragged, stages: Stages) -> Model:
    """`build_model`, and then what a word model needs for unknown words."""
    model, settings = build_model(recipe, corpus, links, stages), recipe.unknown
    if corpus.text.letters:
        features = model.units.features * np.isin(list(UNIT_WEIGHTS), _LETTER_FEATURES)
        return replace(model, units=model.units._replace(features=features))
    if not (settings.compounds or settings.forms or settings.spelling or settings.transliteration):
        return model
    inputs = corpus.source, corpus.source_vocab, model.units.translatable, settings
    model = replace(model, lexicon=stages.run("Learning word forms", learn_lexicon, *inputs))
    return replace(model, transliterator=_transliterator(corpus, links, stages)) if settings.transliteration else model


def with_memory(model: Model, recipe: Recipe, corpus: Corpus, counts: np.ndarray) -> Model:
    if corpus.text.letters is None or not recipe.remember:
        return model
    return replace(model, memory=memorise(corpus.source, corpus.target, counts, corpus.source_vocab))


def _transliterator(corpus: Corpus, links: Ragged, stages: Stages) -> Model | None:
    spellings = stages.run("Finding transliterations", mine_spellings, corpus, links)
    if not spellings.source:
        return None
    recipe = load_recipe("characters")
    pairs = encode_corpus(spellings.source, spellings.target, [], recipe.text)
    with stages.timed("Learning to transliterate"):
        return build_model(recipe, pairs, string_links(pairs.source, pairs.target, recipe.pieces), Stages())
