"""Adding the word links that the aligner was too unsure to make.

A unit that holds a word with no link learns to drop it or to invent it. The aligner leaves some words unlinked
although the corpus shows what they go with. A rare word, or one that moved far, is left over with its translation.
A part of a compound or of an inflected form is attached to the translation of its neighbour. Markers are in `markers`.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Bools, Longs
from fstmt.core.hash_table import pair_keys
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged, concatenate_ranges, lengths_to_offsets, rank_within_groups
from fstmt.core.shards import count_ids
from fstmt.core.tally import PairCounts, Tally
from fstmt.core.vocab import Vocab
from fstmt.models.bitext import AlignedText, Bitext
from fstmt.models.markers import find_triggers, link_markers

_LEAST_ASSOCIATION = 0.2  # the geometric mean of the shares of two words' uses in which they go together
_MOST_CHANCE = 0.15  # a word that is expected this often in any sentence may be there for another reason
_LEAST_SHARE = 0.5  # of either word's uses, for a word to share the link of its neighbour
_STRIKING_LIFT = 20  # times the other word's share of the corpus
_USUAL_SHARE = 0.2  # of a word's uses, for a translation to count as its usual one
_SHORTEST_STEM = 3  # letters


class _Evidence(NamedTuple):
    """What the whole corpus says about pairs of words."""

    counts: list[Longs]  # of the source words, and of the target words
    links: Tally
    associations: Tally  # for two words that are both left over, if they are likely to be translations
    triggers: Tally
    source_attachments: Tally  # for a source word and a target word, if the first may share a link to the second
    target_attachments: Tally  # and the other way round


def complete_links(
    text: AlignedText, source_vocab: Vocab, target_vocab: Vocab, workers: Workers = ONE_THREAD
) -> Ragged:
    """The text's links, with the missing ones added."""
    shards, vocabs = text.shards(), (source_vocab, target_vocab)
    counts = [count_ids(side.values, len(vocab)) for side, vocab in zip(text[:2], vocabs, strict=True)]
    tallies = links, leftovers, source_neighbours, target_neighbours = Tally(), Tally(), Tally(), Tally()
    for found in workers.map(partial(_count_pairs, counts), shards):
        for tally, pairs in zip(tallies, found, strict=True):
            tally.add(pairs)
    forward = links.totals()
    backward = PairCounts(pair_keys(*forward.sides[::-1]), forward.counts)
    evidence = _Evidence(
        counts,
        links,
        _score_leftovers(links, leftovers.totals(), counts),
        find_triggers(text.source, text.target),
        _score_attachments(forward, source_neighbours.totals(), counts, target_vocab),
        _score_attachments(backward, target_neighbours.totals(), counts[::-1], source_vocab),
    )
    return Ragged.concatenate(workers.map(partial(_complete_shard, evidence), shards))


def _count_pairs(counts: list[Longs], shard: AlignedText) -> list[PairCounts]:
    """The word pairs that are linked, those that are both left over, and each side's candidates for attachment."""
    bitext = Bitext.from_links(*shard)
    kinds = bitext, _pair_leftovers(bitext, counts), *map(_pair_with_neighbours, (bitext, bitext.inverted()))
    return [PairCounts.of(kind.linked_words()) for kind in kinds]


def _pair_with_neighbours(bitext: Bitext) -> Bitext:
    """Candidate links, in place of the real ones: from each unlinked source word to the targets of its neighbours."""
    fertility = np.bincount(bitext.link_source, minlength=len(bitext.source.values))
    unlinked, first_link = np.flatnonzero(fertility == 0), lengths_to_offsets(fertility)
    sentence, offsets = bitext.source.owners()[unlinked], bitext.source.offsets
    start = first_link[np.maximum(unlinked - 1, offsets[sentence])]
    end = first_link[np.minimum(unlinked + 2, offsets[sentence + 1])]
    no_links = bitext.filter_links(slice(0))
    return no_links.add_links(np.repeat(unlinked, end - start), bitext.link_target[concatenate_ranges(start, end)])


def _score_attachments(links: PairCounts, neighbours: PairCounts, counts: list[Longs], other_vocab: Vocab) -> Tally:
    """Scores for the pairs that go together: by their counts, or as the other word holds this one's translation."""
    own_count, other_count = (count[words] for count, words in zip(counts, neighbours.sides, strict=True))
    together = neighbours.counts + Tally([links]).counts_of(neighbours.keys) - 1
    # An article stands beside a noun as regularly as the noun's own parts do, but is seldom linked to anything.
    is_mostly_linked = 2 * np.bincount(links.sides[0], links.counts, len(counts[0]))[neighbours.sides[0]] >= own_count
    # A clitic such as "'t" may be shared among a few translations, so less will do where chance cannot explain it.
    is_striking = together / own_count > _STRIKING_LIFT * other_count / counts[1].sum()
    scores = np.maximum(together / other_count * is_mostly_linked, together / own_count * (1 + is_striking))
    scores += _holds_usual_translation(links, neighbours, counts[0], other_vocab)
    return Tally([PairCounts(neighbours.keys, scores.astype(np.float32)).above(_LEAST_SHARE)])


def _holds_usual_translation(links: PairCounts, pairs: PairCounts, counts: Longs, other_vocab: Vocab) -> Bools:
    """For each pair, whether its second word is spelt with the usual translation of its first: file, Dateisystem."""
    word, translation = links.sides
    is_usual = (rank_within_groups(word, -links.counts) == 0) & (
        links.counts >= np.maximum(_USUAL_SHARE * counts[word], 2)
    )
    usual = np.zeros(len(counts), np.int64)
    usual[word[is_usual]] = translation[is_usual]
    spellings = list(map(str.lower, other_vocab.spellings))
    lengths = np.array(list(map(len, spellings)))
    stem, whole = usual[pairs.sides[0]], pairs.sides[1]
    holds = (stem > 0) & (lengths[stem] >= _SHORTEST_STEM) & (lengths[whole] > lengths[stem])
    candidates = zip(stem[holds].tolist(), whole[holds].tolist(), strict=True)
    holds[holds] = [spellings[part] in spellings[compound] for part, compound in candidates]
    return holds


def _score_leftovers(links: Tally, leftovers: PairCounts, counts: list[Longs]) -> Tally:
    """One meeting is no evidence, unless it is all that is known of the source word."""
    source, target = leftovers.sides
    is_ever_linked = np.bincount(links.totals().sides[0], minlength=len(counts[0])) > 0
    together = links.counts_of(leftovers.keys) + leftovers.counts - is_ever_linked[source]
    association = (together / np.sqrt(counts[0][source] * counts[1][target])).astype(np.float32)
    return Tally([PairCounts(leftovers.keys, association).above(_LEAST_ASSOCIATION)])


def _complete_shard(evidence: _Evidence, shard: AlignedText) -> Ragged:
    bitext = _link_leftovers(Bitext.from_links(*shard), evidence)
    bitext = link_markers(bitext, evidence.triggers, evidence.links, evidence.counts[0])
    for attachments in (evidence.source_attachments, evidence.target_attachments):
        candidates, scores = _keep_scored(_pair_with_neighbours(bitext), attachments)
        best = candidates.filter_links(rank_within_groups(candidates.link_source, -scores) == 0)
        bitext = bitext.add_links(best.link_source, best.link_target).inverted()
    return bitext.links()


def _keep_scored(candidates: Bitext, table: Tally) -> tuple[Bitext, Array]:
    scores = table.counts_of(candidates.linked_words())
    return candidates.filter_links(scores > 0), scores[scores > 0]


def _link_leftovers(bitext: Bitext, evidence: _Evidence) -> Bitext:
    """Link two unlinked words of a pair if each is the other's best partner (competitive linking, Melamed 2000)."""
    (source, target, i, j), scores = _keep_scored(_pair_leftovers(bitext, evidence.counts), evidence.associations)
    costs = np.abs(_relative_places(source)[i] - _relative_places(target)[j]) - scores
    mutual = (rank_within_groups(i, costs) == 0) & (rank_within_groups(j, costs) == 0)
    return bitext.add_links(i[mutual], j[mutual])


def _pair_leftovers(bitext: Bitext, counts: list[Longs]) -> Bitext:
    """Candidate links, in place of the real ones: between all the leftover words of each pair."""
    source = _find_leftovers(bitext.source, bitext.link_source, counts[0])
    target = _find_leftovers(bitext.target, bitext.link_target, counts[1])
    sentence, first = bitext.source.owners()[source], np.searchsorted(target, bitext.target.offsets)
    partners = target[concatenate_ranges(first[sentence], first[sentence + 1])]
    return bitext._replace(link_source=np.repeat(source, np.diff(first)[sentence]), link_target=partners)


def _find_leftovers(text: Ragged, linked: Longs, counts: Longs) -> Longs:
    """The positions with no link whose words are too rare to be in their sentences by chance."""
    chance = counts[text.values] / counts.sum() * text.lengths[text.owners()]
    return np.flatnonzero((np.bincount(linked, minlength=len(text.values)) == 0) & (chance < _MOST_CHANCE))


def _relative_places(text: Ragged) -> Array:
    """How far through its sentence each word is, from 0 to 1."""
    sentence = text.owners()
    return (np.arange(len(sentence)) - text.offsets[sentence] + 0.5) / text.lengths[sentence]
