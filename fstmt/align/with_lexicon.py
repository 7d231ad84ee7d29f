"""Aligning a few pairs with a lexicon that was learned before. Each pair's links depend on no other pair."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from fstmt.align.grids import Shard, cells_to_links, directed_views
from fstmt.align.hmm import hmm_posteriors, initial_jump_weights
from fstmt.align.spelling import bigram_signatures, spelling_scores
from fstmt.align.symmetrise import symmetrise
from fstmt.core.arrays import Bools, Floats, Ints, Longs
from fstmt.core.hash_table import pair_keys
from fstmt.core.ragged import Ragged, concatenate_ranges
from fstmt.core.tally import PairCounts, Tally
from fstmt.core.vocab import Vocab

_STEM_LETTERS = 4
_WORD_SCORE, _STEM_SCORE = 300.0, 100.0  # for a perfect association; a link with no evidence scores 1
_WELL_KNOWN = 30  # links of a word
_MOST_ATTACHED, _LEAST_ATTACHED = 2, 0.1  # words on each side, and their association
_SHARPNESS = 1.5  # a weak association is often with a neighbour's translation, such as an article
_LINK_PRIOR = 3.0  # high enough that two new words are linked by their places alone
_JUMPS = initial_jump_weights()


class _Level:
    """How strongly the stems of one length are associated, from 0 to 1: the geometric mean of p(t|s) and p(s|t)."""

    def __init__(self, links: PairCounts, vocabs: Sequence[Vocab], length: int | None) -> None:
        self.length, self.stems = length, [Vocab(self._cut(vocab.words, length)) for vocab in vocabs]
        ids = (
            self._look_up(side, vocab.spellings)[words]
            for side, (vocab, words) in enumerate(zip(vocabs, links.sides, strict=True))
        )
        merged = PairCounts.of(pair_keys(*ids), links.counts)
        source_total, target_total = (np.bincount(side, merged.counts)[side] for side in merged.sides)
        scores = (merged.counts / np.sqrt(source_total * target_total)).astype(np.float32)
        self._target_uses = np.bincount(merged.sides[1], merged.counts, len(self.stems[1]))
        self.associations = Tally([PairCounts(merged.keys, scores)])

    @staticmethod
    def _cut(words: Sequence[str], length: int | None) -> list[str]:
        return [word.lower()[:length] for word in words]

    def _look_up(self, side: int, words: Sequence[str]) -> Ints:
        return self.stems[side].lookup(self._cut(words, self.length))

    def rate_novelty(self, words: Sequence[str]) -> Floats:
        """From 0 to 1, how likely each target word is to have a partner that the lexicon has not seen with it."""
        return (1 / np.sqrt(1 + self._target_uses[self._look_up(1, words)] / _WELL_KNOWN)).astype(np.float32)

    def score(self, words: Sequence[str], source: Ints, target: Ints) -> Floats:
        """The association of each source word with its target word, both given by their places in `words`."""
        return self.associations.counts_of(pair_keys(self._look_up(0, words)[source], self._look_up(1, words)[target]))


class LexiconAligner:
    """An HMM aligner whose scores come from the counts of linked words, from their stems, and from spelling."""

    def __init__(self, links: PairCounts, source_vocab: Vocab, target_vocab: Vocab) -> None:
        self._words, self._stems = (_Level(links, (source_vocab, target_vocab), each) for each in (None, _STEM_LETTERS))

    def align(self, sources: Sequence[Sequence[str]], targets: Sequence[Sequence[str]]) -> Ragged:
        """A row of links i0, j0, i1, j1, ... for each pair of token lists, none of which may be empty."""
        vocab = Vocab(chain(*sources, *targets))
        shard, signatures = Shard.of(vocab.encode(sources), vocab.encode(targets)), bigram_signatures(vocab.spellings)
        scores = spelling_scores(shard, signatures[shard.source.values], signatures[shard.target.values])
        cells, positions = _list_cells(shard)
        words = shard.source.values[positions[0]], shard.target.values[positions[1]]
        by_word, by_stem = (level.score(vocab.spellings, *words) for level in (self._words, self._stems))
        prior = scores[cells] - 1 + self._words.rate_novelty(vocab.spellings)[words[1]]
        own = prior + _WORD_SCORE * by_word**_SHARPNESS + _STEM_SCORE * by_stem**_SHARPNESS
        scores[cells] = _LINK_PRIOR * _explain_away(own, positions)
        forward, reverse = (hmm_posteriors(view, scores, _JUMPS)[0] for view in directed_views(shard))
        linked = symmetrise(shard, forward, reverse, "grow-diag-final-and", 0)
        return cells_to_links(shard, _attach_neighbours(linked, cells, positions[1], np.maximum(by_word, by_stem)))

    def find_support(self, sources: Sequence[Sequence[str]], targets: Sequence[Sequence[str]]) -> list[list[Any]]:
        """For each token of the two sides, its best association with a token of the other. That with a copy is 1."""
        vocab = Vocab(map(str.lower, chain(*sources, *targets)))
        texts = [vocab.encode([[*map(str.lower, tokens)] for tokens in side]) for side in (sources, targets)]
        # A long line has few distinct words for its length, so each is compared only once.
        keys, places = zip(
            *(np.unique(pair_keys(text.owners(), text.values), return_inverse=True) for text in texts), strict=True
        )
        first = np.searchsorted(keys[1] >> 32, np.arange(len(sources) + 1))
        starts, ends = first[keys[0] >> 32], first[(keys[0] >> 32) + 1]
        cells = np.repeat(np.arange(len(keys[0])), ends - starts), concatenate_ranges(starts, ends)
        source, target = ((side[own] & 0xFFFFFFFF).astype(np.int32) for side, own in zip(keys, cells, strict=True))
        scores = np.maximum(*(level.score(vocab.spellings, source, target) for level in (self._words, self._stems)))
        scores[source == target] = 1
        return [
            Ragged(text.offsets, _find_maxima(scores, own, len(side))[place]).to_lists()
            for text, side, own, place in zip(texts, keys, cells, places, strict=True)
        ]


def _attach_neighbours(linked: Bools, cells: Longs, target: Longs, associations: Floats) -> Bools:
    """Link each unlinked target word to its neighbour's source word, if the lexicon has seen the two together."""
    for _ in range(_MOST_ATTACHED):
        is_free = (np.bincount(target, linked[cells]) == 0)[target] & (associations > _LEAST_ATTACHED)
        linked[cells[is_free & (linked[cells - 1] | np.append(linked, False)[cells + 1])]] = True
    return linked


def _explain_away(scores: Floats, positions: tuple[Longs, Longs]) -> Floats:
    """Lower the score of a link whose words have better partners to spare. That leaves new words to each other."""

    def share_of_best(values: Floats, side: Longs) -> Floats:
        return values / _find_maxima(values, side, side.max() + 1)[side]

    source, target = (
        share_of_best(scores * share_of_best(scores, other), own) for own, other in (positions, positions[::-1])
    )
    return scores * source * target


def _find_maxima(scores: Floats, groups: Longs, size: int) -> Floats:
    best = np.zeros(size, np.float32)
    np.maximum.at(best, groups, scores)
    return best


def _list_cells(shard: Shard) -> tuple[Longs, tuple[Longs, Longs]]:
    """Each cell that stands for a link, with the positions of its source word and its target word."""
    source, target, pair = shard.source, shard.target, shard.source.owners()
    width, words = target.lengths[pair], np.arange(len(pair))
    first_cell = shard.starts[pair] + (words - source.offsets[pair] + 1) * (width + 1) + 1
    positions = np.repeat(words, width), concatenate_ranges(target.offsets[pair], target.offsets[pair + 1])
    return concatenate_ranges(first_cell, first_cell + width), positions
