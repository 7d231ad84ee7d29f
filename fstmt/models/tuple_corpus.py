"""Segmenting a whole corpus into tuples, shard by shard. Only the distinct tuples are gathered in one place."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged, lengths_to_offsets
from fstmt.core.tally import PairCounts
from fstmt.core.vocab import FIRST_WORD
from fstmt.models.bitext import AlignedText, Bitext, WordCounts, count_links_and_bigrams
from fstmt.models.counterparts import Counterparts
from fstmt.models.tuples import (
    TupleBoundaries,
    Tuples,
    drop_stray_links,
    find_embedded_words,
    find_tuple_boundaries,
    find_unfolded_order,
    number_pairs,
    split_into_tuples,
)
from fstmt.models.units import Spans, compute_link_features
from fstmt.models.word_choice import rank_choices


class TupleCorpus(NamedTuple):
    """A corpus rewritten as sentences of tuple ids, with what is known of each tuple."""

    tuples: Tuples
    sentences: Ragged  # the corpus, followed by a sentence of one tuple for each use of an embedded word
    choices: Ragged  # for each tuple, its source words' outcomes in the choice model
    features: Floats  # for each tuple, a column for each of LINK_FEATURES


class Segmentation(NamedTuple):
    """The result of segmenting a corpus: its tuples, and how they relate to its source positions."""

    order: Longs  # the source positions in the order of their tuples
    text: TupleCorpus
    choices: Ints  # each source position's outcome in the choice model


class _SegmentedShard(NamedTuple):
    """One shard's segmentation, with tuples numbered within the shard."""

    local_order: Ints  # its source positions in the order of their tuples, counted from its first word
    distinct_tuples: AlignedText
    sentences: Ragged  # as indices into `distinct_tuples`


def segment_corpus(
    text: AlignedText,
    counterparts: Counterparts | None,
    unfold: bool,
    every_embedded: bool,
    predict_order: Callable[[Ragged], Longs] | None = None,
    workers: Workers = ONE_THREAD,
) -> Segmentation:
    """Segment every pair into minimal tuples, number them by frequency, and compute their features.

    With `unfold`, source words are first put in target order, which gives smaller tuples. Words that occur only inside
    larger tuples get tuples of their own; `every_embedded` is the `every` of `find_embedded_words`. Where the links
    leave a word's place open, it follows `predict_order`, so that the orders are easier to learn.
    """
    pieces = text.shards()
    counts = WordCounts.of(text.target.values, workers.map(_count_shard_pairs, pieces))
    shards = list(workers.map(partial(_segment_shard, counts, unfold, predict_order), pieces))
    del counts
    distinct_tuples, distinct_number = AlignedText(
        *map(Ragged.concatenate, zip(*(shard.distinct_tuples for shard in shards), strict=True))
    ).distinct()
    uses = np.bincount(distinct_number, np.concatenate([np.bincount(shard.sentences.values) for shard in shards]))
    bitext, seen = Bitext.from_links(*distinct_tuples), len(uses)
    embedded = find_embedded_words(
        bitext,
        TupleBoundaries(distinct_tuples.source.offsets, distinct_tuples.target.offsets),
        every_embedded,
        counterparts,
    )
    bitext, uses = bitext.add_word_pairs(embedded), np.append(uses, uses[distinct_tuples.source.owners()[embedded]])
    tuples, ids = number_pairs(bitext.source, bitext.target, uses)
    features, choices = workers.together(
        lambda: _compute_tuple_features(bitext, uses, ids), lambda: _rank_tuple_choices(tuples, np.bincount(ids, uses))
    )
    order, by_shard, position_choices = _merge_shards(shards, ids[distinct_number], choices, workers)
    alone = np.repeat(ids[seen:], uses[seen:].astype(np.int64))
    sentences = Ragged.concatenate([*by_shard, Ragged(np.arange(len(alone) + 1), alone)])
    return Segmentation(order, TupleCorpus(tuples, sentences, choices, features), position_choices)


def _count_shard_pairs(piece: AlignedText) -> tuple[PairCounts, PairCounts]:
    return count_links_and_bigrams(Bitext.from_links(*piece))


def _segment_shard(
    counts: WordCounts, unfold: bool, predict_order: Callable[[Ragged], Longs] | None, piece: AlignedText
) -> _SegmentedShard:
    """Drop stray links, reorder the source if `unfold`, and segment the shard into tuples."""
    bitext = drop_stray_links(Bitext.from_links(*piece), counts)
    if predict_order:
        predicted = predict_order(piece.source)
        order = predicted[find_unfolded_order(bitext.reordered(predicted))]
    else:
        order = find_unfolded_order(bitext) if unfold else np.arange(len(piece.source.values))
    bitext = bitext.reordered(order)
    cuts = find_tuple_boundaries(bitext, counts)
    source, target = split_into_tuples(bitext, cuts)
    distinct_tuples, numbers = AlignedText(
        source, target, bitext._replace(source=source, target=target).links()
    ).distinct()
    return _SegmentedShard(
        order.astype(np.int32), distinct_tuples, Ragged(np.searchsorted(cuts.source, piece.source.offsets), numbers)
    )


def _compute_tuple_features(bitext: Bitext, uses: Array, ids: Ints) -> Floats:
    """The LINK_FEATURES of each tuple id, under the links that it has most often."""
    by_use = np.argsort(uses, kind="stable")
    commonest = np.zeros(ids.max() + 1, np.int64)
    np.maximum.at(commonest, ids[by_use], np.arange(len(ids)))
    rows, source, target = by_use[commonest], bitext.source.offsets, bitext.target.offsets
    columns = compute_link_features(bitext, Spans(source[rows], source[rows + 1], target[rows], target[rows + 1]), uses)
    features = np.stack(list(columns.values()), axis=1, dtype=np.float32)
    features[:FIRST_WORD] = 0
    return features


def _rank_tuple_choices(tuples: Tuples, uses: Array) -> Ragged:
    """For each tuple, its source words' outcomes in the word-choice model."""
    owners = tuples.source.owners()
    return tuples.source._replace(values=rank_choices(tuples.source.values, owners, uses[owners]))


def _merge_shards(
    shards: Sequence[_SegmentedShard], ids: Ints, choices: Ragged, workers: Workers
) -> tuple[Longs, list[Ragged], Ints]:
    """The corpus's source order, each shard's sentences as global tuple ids, and each position's outcome.

    `ids` has the global id of each shard's distinct tuples, one shard after another.
    """
    first_word = lengths_to_offsets([len(shard.local_order) for shard in shards])
    first_distinct = lengths_to_offsets([shard.distinct_tuples.source.size for shard in shards])
    order, position_choices = np.empty(first_word[-1], np.int64), np.empty(first_word[-1], np.int32)

    def fill(index: int) -> Ragged:
        local_order, _, sentences = shards[index]
        sentences, positions = sentences.mapped(ids[first_distinct[index] :]), first_word[index] + local_order
        order[first_word[index] : first_word[index + 1]] = positions
        position_choices[positions] = choices.take(sentences.values).values
        return sentences

    return order, list(workers.map_here(fill, range(len(shards)))), position_choices
