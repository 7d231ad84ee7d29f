"""Training with factors."""

import logging
from collections.abc import Sequence
from itertools import chain

import numpy as np

from fstmt.core.arrays import Array, Ints, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.hash_table import pair_keys
from fstmt.core.ragged import Ragged, concatenate_ranges, rank_within_groups
from fstmt.core.vocab import FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.arc_context import WordFeatures
from fstmt.models.bitext import Bitext
from fstmt.models.tuples import Tuples, number_pairs
from fstmt.pipeline.data.annotations import CorpusFactors, Usual
from fstmt.pipeline.data.corpus import Corpus
from fstmt.pipeline.domains import DomainTexts
from fstmt.pipeline.recipe import NgramFeature, Recipe
from fstmt.reorder.dependency_trees import TreeReorderer
from fstmt.system.factored import Lemmas, Tagging, Trees, as_tagged
from fstmt.text.factors import CONLLU_FACTORS, Analysed, Factors, parse_factored_lines

_LEMMAS, _FORMS = 2, 4  # target lemmas for each source lemma, and forms of each, that are generated
_LEAST_SHARE = 0.25  # of a source lemma's links, that such a target lemma must have
_TREE_BEAM = 4.0

log = logging.getLogger(__name__)


def analysed_texts(texts: DomainTexts, recipe: Recipe) -> DomainTexts:
    if not (names := recipe.text.factors):
        return texts
    if recipe.clean.lowercase_target or recipe.clean.unpunctuate_target:
        raise FstmtError("a target with factors cannot be lower-cased or unpunctuated; do that before tagging it")
    titles = "the source", "the target", "the monolingual text"
    source, target, extra = (
        parse_factored_lines(enumerate(lines, 1), names, title) for lines, title in zip(texts[:3], titles, strict=True)
    )
    return DomainTexts(source, target, extra, texts.sizes)


def with_factors(corpus: Corpus, recipe: Recipe, texts: DomainTexts) -> Corpus:
    """`texts` holds the analysed lines that the corpus was made from."""
    known = {*recipe.text.factors, *CONLLU_FACTORS}
    if strangers := {recipe.factors.reorder_by, *(each.factor for each in recipe.ngrams.values())} - known - {""}:
        raise FstmtError(f"there is no factor {min(strangers)}; there are {', '.join(sorted(known))}")
    if any(each.factor and each.over.endswith("classes") for each in recipe.ngrams.values()):
        raise FstmtError("an n-gram model of a factor must be over words or tuples, not classes")
    if not recipe.text.factors:
        if recipe.factors.tree or recipe.factors.reorder_by or any(each.factor for each in recipe.ngrams.values()):
            raise FstmtError("to use factors, name them in text.factors, or extend the recipe called factored")
        return corpus
    sides = texts.source, texts.target + texts.extra
    sources, targets = ([line.factors for line in side if isinstance(line, Analysed)] for side in sides)
    factors = CorpusFactors(sources, _usual(sources, corpus.source_vocab), _usual(targets, corpus.target_vocab))
    if recipe.factors.tree and not any("head" in each for each in sources):
        raise FstmtError("factors.tree needs a source with heads, such as a parser's CoNLL-U")
    if not factors.source and not factors.target:
        log.warning("neither side has factors, so the model learns from words alone")
    return corpus._replace(factors=factors)


def _usual(sentences: Sequence[Factors], words: Vocab) -> dict[str, Usual]:
    found = {}
    for name in sorted(set(chain.from_iterable(sentences)) - {"word", "head"}):
        having = [factors for factors in sentences if name in factors]
        vocab = Vocab.by_frequency(factors[name] for factors in having)
        ids, values = (
            each.encode([factors[key] for factors in having]).values for each, key in ((words, "word"), (vocab, name))
        )
        word, value, _ = _commonest(ids, values, 1)
        of_word = np.minimum(np.arange(len(words), dtype=np.int32), UNKNOWN)
        of_word[word] = value
        found[name] = Usual(vocab, of_word)
    return found


def _commonest(keys: Array, values: Array, most: int) -> tuple[Longs, Longs, Array]:
    """Each key's commonest values, sorted by key, and their shares of its uses."""
    pairs, counts = np.unique(pair_keys(keys, values), return_counts=True)
    keys, values = pairs >> 32, pairs & 0xFFFFFFFF
    kept = rank_within_groups(keys, -counts) < most
    return keys[kept], values[kept], (counts / np.bincount(keys, counts)[keys])[kept]


def has_factor(corpus: Corpus, feature: NgramFeature) -> bool:
    """Whether the corpus has what an n-gram model is over. One over tuples makes do with either side."""
    if not feature.factor:
        return True
    factors = corpus.factors or CorpusFactors([], {}, {})
    return feature.factor in factors.target or (feature.over == "tuples" and feature.factor in factors.source)


def factor_labels(factors: CorpusFactors, feature: NgramFeature, tuples: Tuples | None) -> Ints:
    """The label of each tuple, or else each target word. Of a side without the factor, a tuple shows the length."""
    if tuples is None:
        return factors.target[feature.factor].of_word
    source, target = (
        side.mapped(usual[feature.factor].of_word) if feature.factor in usual else side._replace(values=0 * side.values)
        for side, usual in zip(tuples, (factors.source, factors.target), strict=True)
    )
    _, labels = number_pairs(source.slice(FIRST_WORD, source.size), target.slice(FIRST_WORD, target.size))
    return np.append(np.arange(FIRST_WORD, dtype=np.int32), labels)


def learn_tagging(corpus: Corpus, name: str, features: WordFeatures) -> tuple[Tagging | None, Ragged, WordFeatures]:
    """How to find the input's tags, and the text and the features that a reordering model should learn from."""
    if corpus.factors is None or name not in corpus.factors.source:
        return None, corpus.source, features
    vocab, usual = corpus.factors.source[name]
    tags = usual[corpus.source.values]
    has_tags = np.repeat([name in factors for factors in corpus.factors.sentences], corpus.source.lengths)
    tags[has_tags] = vocab.lookup(chain.from_iterable(factors.get(name, ()) for factors in corpus.factors.sentences))
    ids, tagged = as_tagged(corpus.source.values, tags, features)
    return Tagging(name, vocab, usual), corpus.source._replace(values=ids), tagged


def learn_trees(corpus: Corpus, order: Longs, beam: float | None) -> Trees:
    assert corpus.factors
    return Trees(TreeReorderer.train(corpus.factors.sentences, order), beam or _TREE_BEAM)


def learn_lemmas(corpus: Corpus, translatable: Array) -> Lemmas | None:
    if corpus.factors is None or "lemma" not in corpus.factors.source:
        return None
    vocab, lemma_of = corpus.factors.source["lemma"]
    words = np.flatnonzero(translatable & (lemma_of != vocab.ids.get("_")))
    lengths = np.bincount(lemma_of[words], minlength=len(vocab))
    return Lemmas(vocab, Ragged.from_lengths(lengths, words[np.argsort(lemma_of[words], kind="stable")]))


def with_generated_forms(corpus: Corpus, links: Ragged, up_to: int) -> tuple[Corpus, Ragged]:
    """The corpus and its links, with a pair of single words added for each form generated for a rare word.

    The way leads from the word to its lemma, to that lemma's usual translations, to their forms in all the target text.
    """
    factors = corpus.factors
    if not up_to or factors is None or "lemma" not in factors.target:
        return corpus, links
    bitext, words = Bitext.from_links(corpus.source, corpus.target, links), np.arange(len(corpus.source_vocab))
    source_lemma, target_lemma = (
        _lemma_of(factors.source, len(words)),
        _lemma_of(factors.target, len(corpus.target_vocab)),
    )
    linked = corpus.source.values[bitext.link_source], corpus.target.values[bitext.link_target]
    lemma, translation, share = _commonest(source_lemma[linked[0]], target_lemma[linked[1]], _LEMMAS)
    all_target = np.append(corpus.target.values, corpus.extra_target.values)
    counts = np.bincount(corpus.source.values, minlength=len(words))
    rare = words[(counts > 0) & (counts <= up_to)]
    rare, lemmas = _followed(rare, source_lemma[rare], lemma[share >= _LEAST_SHARE], translation[share >= _LEAST_SHARE])
    rare, forms = _followed(rare, lemmas, *_commonest(target_lemma[all_target], all_target, _FORMS)[:2])
    new = ~np.isin(pair_keys(rare, forms), pair_keys(*linked))
    ones = np.ones(np.count_nonzero(new), np.int64)
    longer = corpus._replace(
        source=Ragged.concatenate([corpus.source, Ragged.from_lengths(ones, rare[new])]),
        target=Ragged.concatenate([corpus.target, Ragged.from_lengths(ones, forms[new])]),
    )
    return longer, Ragged.concatenate([links, Ragged.from_lengths(2 * ones, np.zeros(2 * len(ones)))])


def _lemma_of(side: dict[str, Usual], words: int) -> Array:
    """A word whose lemma is not given has one to itself."""
    if "lemma" not in side:
        return np.arange(words)
    vocab, lemmas = side["lemma"]
    return np.where(np.isin(lemmas, [UNKNOWN, vocab.ids.get("_", UNKNOWN)]), len(vocab) + np.arange(words), lemmas)


def _followed(items: Longs, their_keys: Array, keys: Longs, values: Longs) -> tuple[Longs, Longs]:
    """Each item with each of the values that a sorted table has for its key."""
    starts, ends = np.searchsorted(keys, their_keys), np.searchsorted(keys, their_keys, "right")
    return np.repeat(items, ends - starts), values[concatenate_ranges(starts, ends)]
