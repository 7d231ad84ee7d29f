"""Choosing the pairs to tune on. They must resemble text to come: whole sentences that training has not seen."""

import logging
from bisect import bisect_left
from collections.abc import Sequence
from itertools import count, pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from fstmt.cascade.corpus import Corpus
from fstmt.core.arrays import Bools, Longs
from fstmt.core.ragged import Ragged, intern_parallel_rows
from fstmt.core.vocab import EPSILON, FIRST_WORD, UNKNOWN, Vocab
from fstmt.core.wording import format_count
from fstmt.pipeline.data.parallel_text import DevSet

# Fewer distinct sources than this cannot spare a dev set that would tune better than the starting weights.
MIN_PAIRS_TO_HOLD_OUT = 2000
MAX_HELD_OUT = 1000
_MAX_SAMPLED = 1500
_MIN_WORDS = 3  # in a dev sentence, unless most of the corpus is shorter
_RUN_LENGTH = 10  # neighbouring pairs are held out together, as they tend to share a document and its terms
_NEAR_COPY_SIMILARITY = 0.75  # by word edit distance
_NEIGHBOURS = 3  # on each side of a sentence in sorted order, to compare it with
_MAX_WITHHELD_SHARE = 0.2
_MAX_COMPARED = 200_000  # sentences; a larger corpus is searched only for exact copies beyond these
_MIN_DEV_SENTENCES = 100

log = logging.getLogger(__name__)


def _fold_word(word: str) -> str:
    """A word's letters and digits in lower case, or nothing for a number or a mark."""
    return "".join(filter(str.isalnum, word.casefold())) if any(map(str.isalpha, word)) else ""


def _find_unseen(known: Ragged, sentences: Ragged) -> Bools:
    """Which sentences are not among the known ones."""
    numbers, firsts = intern_parallel_rows(Ragged.concatenate([known, sentences]))
    return firsts[numbers[known.size :]] >= known.size


class SentenceIndex:
    """A corpus's source sentences, without case, punctuation or numbers, indexed to find near-copies.

    Sentences that differ in one place share a long start or a long end, so they lie close in one of two sorted orders.
    """

    def __init__(self, source: Ragged, vocab: Vocab) -> None:
        folded = list(map(_fold_word, vocab.words))
        ids = np.where(list(map(bool, folded)), Vocab(folded).lookup(folded), EPSILON)
        self._folded = np.append([EPSILON] * (FIRST_WORD - 1) + [UNKNOWN], ids).astype(np.int32)
        words = self.fold_sentences(source)
        self.group_of, self.firsts = intern_parallel_rows(words)  # a group is the pairs with one folded source
        self.groups = words.take(self.firsts)
        self.min_words = min(_MIN_WORDS, int(np.median(self.groups.lengths)))
        compared = self.groups.slice(0, min(self.groups.size, _MAX_COMPARED))
        data, ends = compared.values.astype(">u4"), (4 * compared.offsets).tolist()
        forward, backward, size = data.tobytes(), data[::-1].tobytes(), data.nbytes
        # As big-endian bytes, sentences sort as lists of ids do, and several times as fast.
        self._orders = [
            sorted(zip((forward[start:end] for start, end in pairwise(ends)), count())),
            sorted(zip((backward[size - end : size - start] for start, end in pairwise(ends)), count())),
        ]

    def fold_sentences(self, sentences: Ragged) -> Ragged:
        """The sentences as ids of lower-cased words, without their numbers and punctuation."""
        words = sentences.mapped(self._folded)
        return words.filtered(words.values != EPSILON)

    def find_near_copies(self, words: list[int]) -> set[int]:
        """The groups whose sentences are nearly these folded words."""
        nearby = set()
        for order, sought in zip(self._orders, (words, words[::-1]), strict=True):
            place = bisect_left(order, (np.array(sought, ">u4").tobytes(), 0))
            nearby |= {group for _, group in order[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]}
        similarities = {
            group: Levenshtein.normalized_similarity(self.groups.row(group).tolist(), words) for group in nearby
        }
        return {group for group, similarity in similarities.items() if similarity >= _NEAR_COPY_SIMILARITY}

    def find_long_enough(self, sentences: Ragged) -> Bools:
        """Which sentences have enough words to be tuned on."""
        return self.fold_sentences(sentences).lengths >= self.min_words

    def find_dissimilar(self, sentences: Ragged) -> Bools:
        """Which of some other sentences are not near-copies of the corpus's."""
        words = self.fold_sentences(sentences)
        return _find_unseen(self.groups, words) & [not self.find_near_copies(row) for row in words.to_lists()]

    def hold_out_dev_set(self, candidates: int) -> tuple[Longs, Longs]:
        """Pairs to train on, and pairs to tune on, taken from the first `candidates`. There may be none to tune on.

        Copies and near-copies of the pairs to tune on are in neither.
        """
        groups = np.flatnonzero((self.firsts < candidates) & (self.groups.lengths >= self.min_words))
        wanted = min(self.groups.size // 10, MAX_HELD_OUT, len(groups) // 2)
        if np.count_nonzero(self.firsts < candidates) < MIN_PAIRS_TO_HOLD_OUT:
            wanted = 0
        sizes, room = np.bincount(self.group_of), _MAX_WITHHELD_SHARE * len(self.group_of)
        held, withheld = list[int](), set[int]()
        for group in _shuffle_runs(groups):
            if len(held) == wanted:
                break
            related = list(({group} | self.find_near_copies(self.groups.row(group).tolist())) - withheld)
            # A stock phrase with hundreds of copies would cost training more than it gives tuning.
            if group in related and (cost := sizes[related].sum()) <= min(room, 10 * sizes.mean()):
                held.append(group)
                withheld.update(related)
                room -= cost
        return np.flatnonzero(~np.isin(self.group_of, list(withheld))), np.sort(self.firsts[held])


def sample_for_quality(source: Ragged, kept: Longs, candidates: int) -> tuple[Longs, Longs]:
    """The `kept` pairs without a sample of those among the first `candidates`; and that sample, with its copies.

    The quality score must know labels and close matches too, which the pairs to tune on leave out.
    """
    groups, firsts = intern_parallel_rows(source.take(kept))
    eligible = np.flatnonzero(kept[firsts] < candidates)
    is_sampled = np.isin(groups, _shuffle_runs(eligible)[: min(len(eligible) // 12, _MAX_SAMPLED)])
    return kept[~is_sampled], kept[is_sampled]


def _shuffle_runs(groups: Longs) -> Sequence[int]:
    """The groups in a seeded random order that keeps runs of neighbours together."""
    runs = np.random.default_rng(0).permutation(len(groups) // _RUN_LENGTH + 1)[: 2 * MAX_HELD_OUT]
    return [group for run in runs.tolist() for group in groups[run * _RUN_LENGTH : (run + 1) * _RUN_LENGTH].tolist()]


def filter_dev_set(dev: DevSet, corpus: Corpus) -> DevSet | None:
    """A user's dev set, filtered if most of its words are in very short lines or in copies of training sentences.

    Returns None if too little is left. Near-copies count as copies only if the corpus can spare a dev set itself.
    """
    if not (lines := dev.lines):
        return dev
    sentences = corpus.source_vocab.encode(list(map(corpus.text.source_tokens, lines)))
    index = SentenceIndex(corpus.source, corpus.source_vocab)
    can_hold_out = index.groups.size >= MIN_PAIRS_TO_HOLD_OUT
    wanted = index.find_dissimilar(sentences) if can_hold_out else _find_unseen(corpus.source, sentences)
    wanted &= index.find_long_enough(sentences)
    if 2 * sentences.lengths[wanted].sum() >= sentences.lengths.sum():
        return dev
    is_enough = wanted.sum() >= _MIN_DEV_SENTENCES
    outcome = "only the others are tuned on" if is_enough else "it is not tuned on"
    unfit = len(lines) - int(wanted.sum())
    fault = "is very short, or repeats" if unfit == 1 else "are very short, or repeat"
    total = format_count(len(lines), "line")
    log.warning(f"{unfit:,} of the dev set's {total} {fault} the training text, so {outcome}")
    return dev.select(wanted) if is_enough else None
