"""From the data as it was read to what training needs of it: ids, cleaned, with a dev set."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.ragged import Ragged
from fstmt.formats.links import read_links
from fstmt.pipeline.cache import Stages
from fstmt.pipeline.data.corpus import Corpus, DevSet, encode_corpus, usable_pairs
from fstmt.pipeline.data.dev_selection import keep_representative
from fstmt.pipeline.data.pairs import with_references
from fstmt.pipeline.data.reading import TrainingData
from fstmt.pipeline.domains import DomainTexts, hold_out_main, with_domains
from fstmt.pipeline.families.characters import distinct_pairs, hold_out_words, new_words
from fstmt.pipeline.families.factored import analysed_texts, with_factors
from fstmt.pipeline.recipe import Recipe
from fstmt.system.inputs import blocks_of


class Material(NamedTuple):
    corpus: Corpus
    given: Corpus  # the same, but with the repeated pairs that a character model learns from only once
    counts: Array  # how often each of those was seen
    links: Ragged | None  # if the user has them
    dev: DevSet | None
    rest: Longs | None  # if the dev set was held out of the corpus: the other pairs
    held_out: int
    dropped: dict[str, int]  # how many pairs, for each reason
    tests: dict[str, DevSet]


def prepare_material(recipe: Recipe, data: TrainingData, stages: Stages) -> Material:
    if data.links and recipe.clean.unpunctuate_target:
        raise FstmtError("given links cannot be used with clean.unpunctuate_target, which moves the words")
    target, lm_text = recipe.clean.targets(data.target), recipe.clean.targets(data.lm_text)
    texts = analysed_texts(DomainTexts.read(recipe, data.source, target, lm_text), recipe)
    everything = with_factors(stages.share("Tokenising", encode_corpus, *texts[:3], recipe.text), recipe, texts)
    everything = with_domains(everything, recipe, texts, data.dev.references if data.dev else [])
    usable, faulty = usable_pairs(everything, recipe.max_words)
    usable, unwanted = recipe.clean.wanted(texts.source, texts.target, usable)
    dropped = dict(Counter(data.skipped) + Counter(faulty) + unwanted)
    corpus = given = everything.take(usable)
    is_letters = corpus.text.letters is not None
    counts = np.array(data.counts)[usable] if data.counts and is_letters else np.ones(len(usable))
    if is_letters:
        usable = usable[distinct_pairs(corpus)]
        corpus = everything.take(usable)
    links = None if data.links is None else read_links(data.links, everything.source, everything.target).take(usable)
    dev = data.dev
    if dev and recipe.tune.iterations:
        dev = new_words(dev, corpus) if is_letters else keep_representative(dev, corpus)
    stages.forget()
    material = Material(corpus, given, counts, links, dev, None, 0, dropped, data.tests)
    if dev is None and recipe.tune.iterations:
        rest, held_out = hold_out_words(corpus.source) if is_letters else hold_out_main(corpus)
        if len(held_out):
            chosen = {data.source[line] for line in usable[held_out].tolist()}
            lines = [line for line in np.delete(usable, rest).tolist() if is_letters or data.source[line] in chosen]
            source, references = with_references((data.source[line], target[line]) for line in lines)
            dev = DevSet(list(blocks_of(source)), references)
            return material._replace(dev=dev, rest=rest, held_out=len(held_out))
    return material
