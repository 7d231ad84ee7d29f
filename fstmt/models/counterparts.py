"""Finding the phrase pairs that would silently drop a word, or invent one.

A word's counterparts are the words of the other language that regularly account for it. A word that nearly always has
one in the corpus, as "not" has "nie", needs one in a unit too. A pair without one is a misalignment or a paraphrase.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Ints, Longs
from fstmt.core.hash_table import find_slot, pair_key
from fstmt.core.jit import kernel
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged, get_row, rank_within_groups
from fstmt.core.shards import count_ids
from fstmt.core.tally import PairCounts, Tally
from fstmt.models.bitext import AlignedText, Bitext

_COMMON = 20  # uses of a word
_USUAL_TRANSLATIONS = 4
_USUAL_SHARE = 0.05  # of a word's uses, for a translation to explain it whenever the two are in one pair
_LEAST_CREDIT = 0.25  # the share of a counterpart's links that no more usual translation explains
# An unfaithful translation is trusted if it has this share of its source's uses. Dropping a word of a longer phrase
# needs less, as the other words are evidence of the context.
_HABITUAL, _HABITUAL_DROP = 0.5, 0.1
_TELLING_SHARE = 0.2  # uses for each sentence: a commoner word is in many by chance
_FEWEST_DROPS = 3  # for a word that is no function word to be translated as nothing
_MOST_GROWTH = 4  # target tokens for each source word, and as many again
_FUNCTION_WORD_DROPS = 0.002  # for each sentence: a word dropped less often has shown only a few set phrases


class _Strictness(NamedTuple):
    """How closely the words of one side are held to their counterparts."""

    least_count: int  # a rarer word needs no counterpart
    missing_share: float  # a word that lacks a counterpart in this share of its uses needs none
    least_share: float  # of a word's uses that a counterpart accounts for
    rare_share: float  # a word of the other side is also a counterpart if this share of its own uses account for one


class _Side(NamedTuple):
    counterparts: Longs  # a hash table of the keys (word, counterpart)
    needs_counterpart: Bools  # for each word
    is_function_word: Bools  # such a word may be translated as nothing on little evidence


class Counterparts(NamedTuple):
    """The counterparts of the words of both languages."""

    source: _Side
    target: _Side

    def find_faithful(self, source: Ragged, target: Ragged) -> Bools:
        """Which pairs of rows have a counterpart for each word that needs one, and are not padded."""
        return ~(_lacks_counterpart(self.source, source, target) | self._find_inventions(source, target))

    def _find_inventions(self, source: Ragged, target: Ragged) -> Bools:
        """Rare words need no counterpart, so a translator's long addition shows only by its length."""
        is_padded = target.lengths > _MOST_GROWTH * (source.lengths + 1)
        return is_padded | _lacks_counterpart(self.target, target, source)

    def find_trusted(self, source: Ragged, target: Ragged, counts: Array, source_counts: Array) -> Bools:
        """Which pairs are faithful, or else so often the translation of their source that they are no accident."""
        share, is_phrase = (counts - 1) / source_counts, source.lengths > 1
        drops = _lacks_counterpart(self.source, source, target) & (
            share < np.where(is_phrase, _HABITUAL_DROP, _HABITUAL)
        )
        invents = self._find_inventions(source, target) & (share < _HABITUAL)
        content_words = np.bincount(source.owners(), ~self.source.is_function_word[source.values], source.size)
        is_often_dropped = (share >= _HABITUAL_DROP) & (counts >= _FEWEST_DROPS)
        return ~(drops | invents | ((target.lengths == 0) & (content_words > 0) & ~is_often_dropped))


def learn_counterparts(text: AlignedText, droppable_share: float, workers: Workers = ONE_THREAD) -> Counterparts:
    """A word needs no counterpart if it lacks one in `droppable_share` of its uses.

    A fluent translation adds many words, so of the target words only common ones need one.
    """
    shards = text.shards()
    counts = [count_ids(side.values, int(side.values.max()) + 1) for side in text[:2]]
    source = _Strictness(0, droppable_share, least_share=0.02, rare_share=0.01)
    target = _Strictness(_COMMON, droppable_share, least_share=0.1, rare_share=0.3)
    return Counterparts(
        _learn_side(shards, False, counts[0], counts[1], source, workers),
        _learn_side(shards, True, counts[1], counts[0], target, workers),
    )


def _learn_side(
    shards: list[AlignedText], inverted: bool, own: Longs, other: Longs, strictness: _Strictness, workers: Workers
) -> _Side:
    """`own` and `other` hold the counts of the words of this side and of the other."""
    no_rivals = np.zeros((len(own), 0), np.int32)
    links = Tally(workers.map(partial(_count_links, inverted, no_rivals, len(other)), shards)).totals()
    usual = _find_usual_translations(links, own)
    credited = Tally(workers.map(partial(_count_links, inverted, usual, len(other)), shards)).totals()
    word, translation = credited.sides
    is_common = credited.counts >= strictness.least_share * own[word]
    is_regular = is_common | (credited.counts - inverted >= strictness.rare_share * other[translation])
    is_regular &= credited.counts >= _LEAST_CREDIT * Tally([links]).counts_of(credited.keys)
    counterparts = Tally([PairCounts(credited.keys[is_regular], credited.counts[is_regular])])
    pairs = sum(shard.source.size for shard in shards)
    is_telling = (other <= _TELLING_SHARE * pairs) & (not inverted)
    missing = own - sum(workers.map(partial(_count_accounted, inverted, counterparts, is_telling, len(own)), shards))
    is_optional = missing - 1 >= strictness.missing_share * own  # any word may be misaligned once
    is_function_word = is_optional & (missing >= _FUNCTION_WORD_DROPS * pairs)
    return _Side(counterparts.slots.keys, ~is_optional & (own >= strictness.least_count), is_function_word)


def _make_bitext(shard: AlignedText, inverted: bool) -> Bitext:
    bitext = Bitext.from_links(*shard)
    return bitext.inverted() if inverted else bitext


def _find_usual_translations(links: PairCounts, counts: Longs) -> Ints:
    """A row for each word, commonest translation first, padded with epsilon."""
    word, translation = links.sides
    frequent = links.counts >= _USUAL_SHARE * counts[word]
    word, translation = word[frequent], translation[frequent]
    rank = rank_within_groups(word, -links.counts[frequent])
    usual, kept = np.zeros((len(counts), _USUAL_TRANSLATIONS), np.int32), rank < _USUAL_TRANSLATIONS
    usual[word[kept], rank[kept]] = translation[kept]
    return usual


def _count_links(inverted: bool, usual: Ints, other_size: int, shard: AlignedText) -> PairCounts:
    bitext = _make_bitext(shard, inverted)
    spurious = _find_explained_away(bitext, bitext.source.owners(), usual, np.full(other_size, -1, np.int32))
    return PairCounts.of(bitext.linked_words()[~spurious])


def _count_accounted(inverted: bool, counterparts: Tally, is_telling: Bools, size: int, shard: AlignedText) -> Longs:
    """For each word, how many of its uses are linked to a counterpart, or share their pair with a telling one.

    In "could not" and "nie można", the aligner may give "nie" to either word, but "not" has not been dropped.
    """
    bitext = _make_bitext(shard, inverted)
    telling = bitext.target.filtered(is_telling[bitext.target.values])
    is_accounted = np.zeros(len(bitext.source.values), np.bool_)
    is_accounted[bitext.link_source[counterparts.counts_of(bitext.linked_words()) > 0]] = True
    others = bitext.source.filtered(~is_accounted)
    is_accounted[~is_accounted] = _meets_counterpart(counterparts.slots.keys, others, telling)
    return np.bincount(bitext.source.values[is_accounted], minlength=size)


@kernel
def _find_explained_away(bitext: Bitext, sentence_of: Ints, usual: Ints, last_seen_in: Ints) -> Bools:
    """Which links are no evidence, as the sentence has a more usual translation of the word.

    "nicht" is often linked to "could", but only where "not" is there to explain it.
    """
    explained, current = np.zeros(len(bitext.link_source), np.bool_), -1
    for link in range(len(explained)):
        position, linked = bitext.link_source[link], bitext.target.values[bitext.link_target[link]]
        if sentence_of[position] != current:
            current = sentence_of[position]
            for word in get_row(bitext.target, current):
                last_seen_in[word] = current
        for rival in usual[bitext.source.values[position]]:
            if rival == linked:
                break
            explained[link] |= last_seen_in[rival] == current
    return explained


def _lacks_counterpart(side: _Side, phrases: Ragged, translations: Ragged) -> Bools:
    needy = phrases.filtered(side.needs_counterpart[phrases.values])
    return np.bincount(needy.owners(), ~_meets_counterpart(side.counterparts, needy, translations), needy.size) > 0


@kernel
def _meets_counterpart(counterparts: Longs, phrases: Ragged, translations: Ragged) -> Bools:
    """For each word of the phrases, whether the phrase's translation has one of its counterparts."""
    meets = np.zeros(len(phrases.values), np.bool_)
    for pair in range(len(phrases.offsets) - 1):
        for position in range(phrases.offsets[pair], phrases.offsets[pair + 1]):
            for other in get_row(translations, pair):
                key = pair_key(phrases.values[position], other)
                if counterparts[find_slot(counterparts, key)] == key:
                    meets[position] = True
                    break
    return meets
