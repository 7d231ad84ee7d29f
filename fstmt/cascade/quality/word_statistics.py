"""How well a model knows each source word, by the units that the word has to itself."""

from typing import NamedTuple

import numpy as np

from fstmt.align.spelling import stem_ids
from fstmt.cascade.faithful_units import list_own_units
from fstmt.cascade.model import Model
from fstmt.core.arrays import Bools, Doubles
from fstmt.core.hash_table import pair_keys
from fstmt.core.tally import PairCounts
from fstmt.models.units import UNIT_WEIGHTS
from fstmt.text.negation import choose_negations

_STEM_LETTERS = 4
_DIRECT, _RARITY = map(list(UNIT_WEIGHTS).index, ("direct", "rarity"))


class WordStatistics(NamedTuple):
    """A value for each id of the source vocabulary, and one for the corpus."""

    uses: Doubles
    top_share: Doubles  # of its commonest translation
    stem_share: Doubles  # of those that are one word with the commonest stem
    dropped_share: Doubles  # of those that have no word
    copied_share: Doubles  # of those that are the word itself
    negated_share: Doubles  # of those that have a negation
    length_ratio: float  # target letters for each source letter


def compute_word_statistics(model: Model) -> WordStatistics:
    """Get it through `Model.derive_from_table`."""
    vocab, target_vocab = model.source_vocab, model.target_vocab
    own = list_own_units(model.units, np.arange(len(vocab)))
    features, word = model.units.features[own.values].astype(np.float64), own.owners()
    uses, targets = 1 / np.maximum(features[:, _RARITY], 1e-4), model.units.words.take(own.values)
    total, top_share = np.bincount(word, uses, len(vocab)).astype(float), np.zeros(len(vocab))
    np.maximum.at(top_share, word, np.exp(-features[:, _DIRECT]))

    def share_of(is_counted: Bools) -> Doubles:
        return np.bincount(word, uses * is_counted, len(vocab)) / np.maximum(total, 1)

    def share_with(is_marked: Bools) -> Doubles:
        return share_of(np.bincount(targets.owners(), is_marked, targets.size) > 0)

    source_words, target_words = (np.array([*map(str.lower, each.spellings)], object) for each in (vocab, target_vocab))
    copied = share_with(target_words[targets.values] == source_words[word[targets.owners()]])
    find_negations = choose_negations(model.languages[1], target_vocab) or (lambda text: [])
    negated = share_with(np.array([bool(find_negations(each)) for each in target_words])[targets.values])
    source_letters, target_letters = (np.fromiter(map(len, each), np.int64) for each in (source_words, target_words))
    ratio = (uses[targets.owners()] * target_letters[targets.values]).sum() / max((total * source_letters).sum(), 1)
    alone, stem_share = np.flatnonzero(targets.lengths == 1), np.zeros(len(vocab))
    stems = stem_ids(target_vocab.spellings, _STEM_LETTERS)[targets.values[targets.offsets[alone]]]
    by_stem = PairCounts.of(pair_keys(word[alone], stems), uses[alone] / total[word[alone]])
    np.maximum.at(stem_share, by_stem.sides[0], by_stem.counts)
    return WordStatistics(total, top_share, stem_share, share_of(targets.lengths == 0), copied, negated, ratio or 1.0)
