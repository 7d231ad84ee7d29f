"""Cutting a whole corpus into tuples, in shards of sentences. Only distinct tuples are gathered in one place."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from fstmt.core.arrays import Array, Floats, Ints, Longs
from fstmt.core.parallel import ONE_THREAD, Workers
from fstmt.core.ragged import Ragged, offsets_of
from fstmt.core.tally import PairCounts
from fstmt.core.vocab import FIRST_WORD
from fstmt.models.bitext import AlignedText, Bitext, WordCounts, count_pairs
from fstmt.models.choice import rank_choices
from fstmt.models.counterparts import Counterparts
from fstmt.models.tuples import (
    Cuts,
    Tuples,
    cut,
    embedded_words,
    number_pairs,
    sides_of,
    unfolding,
    without_stray_links,
)
from fstmt.models.units import Spans, link_features


class TupleText(NamedTuple):
    tuples: Tuples
    sentences: Ragged  # the corpus, followed by a sentence of one tuple for each use of an embedded word
    choices: Ragged  # for each tuple, its source words' outcomes in the choice model
    features: Floats  # for each tuple, a column for each of LINK_FEATURES


class Cutting(NamedTuple):
    order: Longs  # the source positions in the order of their tuples
    text: TupleText
    choices: Ints  # each source position's outcome in the choice model


class _Shard(NamedTuple):
    moves: Ints  # `order`, from the shard's first word
    kinds: AlignedText
    sentences: Ragged  # of those kinds


def cut_corpus(
    text: AlignedText,
    counterparts: Counterparts | None,
    unfold: bool,
    every_embedded: bool,
    workers: Workers = ONE_THREAD,
) -> Cutting:
    pieces = text.shards()
    counts = WordCounts.of(text.target.values, workers.map(_count, pieces))
    shards = list(workers.map(partial(_cut, counts, unfold), pieces))
    del counts
    kinds, kind_of = AlignedText(
        *map(Ragged.concatenate, zip(*(shard.kinds for shard in shards), strict=True))
    ).distinct()
    uses = np.bincount(kind_of, np.concatenate([np.bincount(shard.sentences.values) for shard in shards]))
    bitext, seen = Bitext.from_links(*kinds), len(uses)
    embedded = embedded_words(bitext, Cuts(kinds.source.offsets, kinds.target.offsets), every_embedded, counterparts)
    bitext, uses = bitext.with_words(embedded), np.append(uses, uses[kinds.source.owners()[embedded]])
    tuples, ids = number_pairs(bitext.source, bitext.target, uses)
    features, choices = workers.together(
        lambda: _features(bitext, uses, ids), lambda: _choices(tuples, np.bincount(ids, uses))
    )
    order, by_shard, in_place = _assemble(shards, ids[kind_of], choices, workers)
    alone = np.repeat(ids[seen:], uses[seen:].astype(np.int64))
    sentences = Ragged.concatenate([*by_shard, Ragged(np.arange(len(alone) + 1), alone)])
    return Cutting(order, TupleText(tuples, sentences, choices, features), in_place)


def _count(piece: AlignedText) -> tuple[PairCounts, PairCounts]:
    return count_pairs(Bitext.from_links(*piece))


def _cut(counts: WordCounts, unfold: bool, piece: AlignedText) -> _Shard:
    bitext = without_stray_links(Bitext.from_links(*piece), counts)
    order = unfolding(bitext) if unfold else np.arange(len(piece.source.values))
    bitext = bitext.reordered(order)
    cuts = cut(bitext, counts)
    source, target = sides_of(bitext, cuts)
    kinds, numbers = AlignedText(source, target, bitext._replace(source=source, target=target).links()).distinct()
    return _Shard(order.astype(np.int32), kinds, Ragged(np.searchsorted(cuts.source, piece.source.offsets), numbers))


def _features(bitext: Bitext, uses: Array, ids: Ints) -> Floats:
    """Those of each tuple's commonest links."""
    by_use = np.argsort(uses, kind="stable")
    commonest = np.zeros(ids.max() + 1, np.int64)
    np.maximum.at(commonest, ids[by_use], np.arange(len(ids)))
    rows, source, target = by_use[commonest], bitext.source.offsets, bitext.target.offsets
    columns = link_features(bitext, Spans(source[rows], source[rows + 1], target[rows], target[rows + 1]), uses)
    features = np.stack(list(columns.values()), axis=1, dtype=np.float32)
    features[:FIRST_WORD] = 0
    return features


def _choices(tuples: Tuples, uses: Array) -> Ragged:
    owners = tuples.source.owners()
    return tuples.source._replace(values=rank_choices(tuples.source.values, owners, uses[owners]))


def _assemble(
    shards: Sequence[_Shard], ids: Ints, choices: Ragged, workers: Workers
) -> tuple[Longs, list[Ragged], Ints]:
    """The corpus's order, its sentences and its choices. `ids` has the tuple of each shard's kinds in turn."""
    first_word = offsets_of([len(shard.moves) for shard in shards])
    first_kind = offsets_of([shard.kinds.source.size for shard in shards])
    order, in_place = np.empty(first_word[-1], np.int64), np.empty(first_word[-1], np.int32)

    def fill(index: int) -> Ragged:
        moves, _, sentences = shards[index]
        sentences, places = sentences.mapped(ids[first_kind[index] :]), first_word[index] + moves
        order[first_word[index] : first_word[index + 1]] = places
        in_place[places] = choices.take(sentences.values).values
        return sentences

    return order, list(workers.map_here(fill, range(len(shards)))), in_place
