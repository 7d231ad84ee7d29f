"""Corpora whose words come with factors, such as lemmas and tags."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Annotated

import numpy as np
from annotated_types import Ge

from fstmt.cascade.corpus import Corpus, CorpusFactors, FactorValues
from fstmt.components.ngrams import NgramFeature
from fstmt.core.arrays import Array, Longs
from fstmt.core.errors import FstmtError
from fstmt.core.hash_table import pair_keys
from fstmt.core.ragged import Ragged, concatenate_ranges, rank_within_groups
from fstmt.core.vocab import UNKNOWN, Vocab
from fstmt.models.bitext import AlignedText, Bitext
from fstmt.pipeline.data.cleaning import CleanSettings
from fstmt.pipeline.data.domains import DomainTexts
from fstmt.text.factors import CONLLU_FACTORS, Analysed, Factors

_MAX_LEMMAS, _MAX_FORMS = 2, 4  # target lemmas for each source lemma, and forms of each, that are generated
_MIN_LINK_SHARE = 0.25  # of a source lemma's links, that such a target lemma must have

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class FactorSettings:
    """The `factors` section of a recipe."""

    reorder_by: str = ""  # the source factor that the reordering model sees in the place of word classes
    tree: bool = False  # whether the source's dependency tree gives the orders, in the place of `reorder.method`
    generate_up_to: Annotated[int, Ge(0)] = 0  # source words seen this often or less gain their lemma's translations


def check_factors(
    names: Sequence[str], settings: FactorSettings, ngrams: Mapping[str, NgramFeature], clean: CleanSettings
) -> None:
    """Refuse settings that use a factor which `names` lacks, or that cannot go with factors."""
    known, used = {*names, *CONLLU_FACTORS}, {settings.reorder_by, *(each.factor for each in ngrams.values())} - {""}
    if unknown := used - known:
        raise FstmtError(f"there is no factor {min(unknown)}; there are {', '.join(sorted(known))}")
    if not names and (used or settings.tree):
        raise FstmtError("to use factors, name them in text.factors, or extend the recipe called factored")
    if names and (clean.lowercase_target or clean.unpunctuate_target):
        raise FstmtError("a target with factors cannot be lower-cased or unpunctuated; do that before tagging it")


def add_factors(corpus: Corpus, texts: DomainTexts, settings: FactorSettings) -> Corpus:
    """The corpus with the factors of the parsed `texts` that it was made from."""
    sides = texts.source, texts.target + texts.extra
    sources, targets = ([line.factors for line in side if isinstance(line, Analysed)] for side in sides)
    factors = CorpusFactors(
        sources, _find_usual_values(sources, corpus.source_vocab), _find_usual_values(targets, corpus.target_vocab)
    )
    if settings.tree and not any("head" in each for each in sources):
        raise FstmtError("factors.tree needs a source with heads, such as a parser's CoNLL-U")
    if not factors.source and not factors.target:
        log.warning("neither side has factors, so the model learns from words alone")
    return corpus._replace(factors=factors)


def _find_usual_values(sentences: Sequence[Factors], words: Vocab) -> dict[str, FactorValues]:
    """For each factor, its vocabulary and each word's commonest value."""
    found = {}
    for name in sorted(set(chain.from_iterable(sentences)) - {"word", "head", "brackets"}):
        having = [factors for factors in sentences if name in factors]
        vocab = Vocab.by_frequency(factors[name] for factors in having)
        ids, values = (
            each.encode([factors[key] for factors in having]).values for each, key in ((words, "word"), (vocab, name))
        )
        word, value, _ = _find_commonest(ids, values, 1)
        of_word = np.minimum(np.arange(len(words), dtype=np.int32), UNKNOWN)
        of_word[word] = value
        found[name] = FactorValues(vocab, of_word)
    return found


def _find_commonest(keys: Array, values: Array, most: int) -> tuple[Longs, Longs, Array]:
    """Each key's commonest values, sorted by key, and their shares of its uses."""
    pairs, counts = np.unique(pair_keys(keys, values), return_counts=True)
    keys, values = pairs >> 32, pairs & 0xFFFFFFFF
    kept = rank_within_groups(keys, -counts) < most
    return keys[kept], values[kept], (counts / np.bincount(keys, counts)[keys])[kept]


def add_generated_forms(corpus: Corpus, links: Ragged, up_to: int) -> AlignedText:
    """The corpus and its links, plus one-word pairs that give new target forms to words seen at most `up_to` times.

    The forms are the commonest ones, in all the target text, of the usual translations of the word's lemma.
    """
    factors = corpus.factors
    if not up_to or factors is None or "lemma" not in factors.target:
        return AlignedText(corpus.source, corpus.target, links)
    bitext, words = Bitext.from_links(corpus.source, corpus.target, links), np.arange(len(corpus.source_vocab))
    source_lemma = _get_lemmas(factors.source, len(words))
    target_lemma = _get_lemmas(factors.target, len(corpus.target_vocab))
    linked = corpus.source.values[bitext.link_source], corpus.target.values[bitext.link_target]
    lemma, translation, share = _find_commonest(source_lemma[linked[0]], target_lemma[linked[1]], _MAX_LEMMAS)
    all_target = corpus.all_target.values
    counts = np.bincount(corpus.source.values, minlength=len(words))
    rare = words[(counts > 0) & (counts <= up_to)]
    is_usual = share >= _MIN_LINK_SHARE
    rare, lemmas = _join_with_table(rare, source_lemma[rare], lemma[is_usual], translation[is_usual])
    rare, forms = _join_with_table(rare, lemmas, *_find_commonest(target_lemma[all_target], all_target, _MAX_FORMS)[:2])
    new = ~np.isin(pair_keys(rare, forms), pair_keys(*linked))
    ones = np.ones(np.count_nonzero(new), np.int64)
    added = (
        Ragged.from_lengths(ones, rare[new]),
        Ragged.from_lengths(ones, forms[new]),
        Ragged.from_lengths(2 * ones, np.zeros(2 * len(ones))),
    )
    return AlignedText(*map(Ragged.concatenate, zip((corpus.source, corpus.target, links), added, strict=True)))


def _get_lemmas(side: dict[str, FactorValues], words: int) -> Array:
    """Each word's lemma. A word whose lemma is not given has one to itself."""
    if "lemma" not in side:
        return np.arange(words)
    vocab, lemmas = side["lemma"]
    return np.where(np.isin(lemmas, [UNKNOWN, vocab.ids.get("_", UNKNOWN)]), len(vocab) + np.arange(words), lemmas)


def _join_with_table(items: Longs, their_keys: Array, keys: Longs, values: Longs) -> tuple[Longs, Longs]:
    """Each item with each of the values that a sorted table has for its key."""
    starts, ends = np.searchsorted(keys, their_keys), np.searchsorted(keys, their_keys, "right")
    return np.repeat(items, ends - starts), values[concatenate_ranges(starts, ends)]
