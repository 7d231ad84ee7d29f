"""Choosing the pairs to tune on. They must resemble text to come: whole sentences that training has not seen."""

import logging
from bisect import bisect_left
from collections.abc import Sequence

import numpy as np
from rapidfuzz.distance import Levenshtein

from fstmt.cascade.corpus import Corpus
from fstmt.core.arrays import Bools, Longs
from fstmt.core.ragged import Ragged, intern_parallel_rows
from fstmt.core.vocab import EPSILON, FIRST_WORD, UNKNOWN, Vocab
from fstmt.fst.lattice import LatticeBatch
from fstmt.pipeline.data.encoding import DevSet

# Fewer distinct sources than this cannot spare a dev set that would tune better than the starting weights.
MIN_PAIRS_TO_HOLD_OUT = 2000
MAX_HELD_OUT = 1000
_SHORTEST = 3  # words, unless most of the corpus is shorter
_RUN = 10  # neighbouring pairs are held out together, as they tend to share a document and its terms
_NEAR_COPY = 0.75  # similarity by word edit distance
_NEIGHBOURS = 3  # on each side of a sentence in sorted order, to compare it with
_MAX_WITHHELD_SHARE = 0.2
_MAX_COMPARED = 200_000  # sentences; a larger corpus is searched only for exact copies beyond these
_FEWEST_TO_TUNE = 100  # sentences

log = logging.getLogger(__name__)


def hold_out_at_random(source: Ragged, most: int) -> tuple[Longs, Longs]:
    """Pairs to train on, and the first pair of each source to tune on. There may be none to tune on."""
    sentences, firsts = intern_parallel_rows(source)
    size = min(len(firsts) // 10, most) if len(firsts) >= MIN_PAIRS_TO_HOLD_OUT else 0
    held = np.sort(np.random.default_rng(0).permutation(len(firsts))[:size])
    return np.flatnonzero(~np.isin(sentences, held)), firsts[held]


def _fold_word(word: str) -> str:
    """A word's letters and digits in lower case, or nothing for a number or a mark."""
    return "".join(filter(str.isalnum, word.casefold())) if any(map(str.isalpha, word)) else ""


def _find_new(known: Ragged, sentences: Ragged) -> Bools:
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
        words = self.fold(source)
        self.group_of, self.firsts = intern_parallel_rows(words)  # a group is the pairs with one folded source
        self.groups = words.take(self.firsts)
        self.shortest = min(_SHORTEST, int(np.median(self.groups.lengths)))
        rows = self.groups.slice(0, _MAX_COMPARED).to_lists()
        self._orders = [sorted((row[::step], group) for group, row in enumerate(rows)) for step in (1, -1)]

    def fold(self, sentences: Ragged) -> Ragged:
        words = sentences.mapped(self._folded)
        return words.filtered(words.values != EPSILON)

    def find_near_copies(self, words: list[int]) -> set[int]:
        """The groups whose sentences are nearly these folded words."""
        found = set()
        for order, sought in zip(self._orders, (words, words[::-1]), strict=True):
            place = bisect_left(order, (sought, 0))
            nearby = order[max(place - _NEIGHBOURS, 0) : place + _NEIGHBOURS + 1]
            found |= {group for row, group in nearby if Levenshtein.normalized_similarity(row, sought) >= _NEAR_COPY}
        return found

    def find_long_enough(self, sentences: Ragged) -> Bools:
        return self.fold(sentences).lengths >= self.shortest

    def find_unlike(self, sentences: Ragged) -> Bools:
        """Which of some other sentences are not near-copies of the corpus's."""
        words = self.fold(sentences)
        return _find_new(self.groups, words) & [not self.find_near_copies(row) for row in words.to_lists()]

    def hold_out(self, candidates: int) -> tuple[Longs, Longs]:
        """Pairs to train on, and pairs to tune on, taken from the first `candidates`. There may be none to tune on.

        Copies and near-copies of the pairs to tune on are in neither.
        """
        groups = np.flatnonzero((self.firsts < candidates) & (self.groups.lengths >= self.shortest))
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


def _shuffle_runs(groups: Longs) -> Sequence[int]:
    runs = np.random.default_rng(0).permutation(len(groups) // _RUN + 1)[: 2 * MAX_HELD_OUT]
    return [group for run in runs.tolist() for group in groups[run * _RUN : (run + 1) * _RUN].tolist()]


def keep_representative(dev: DevSet, corpus: Corpus) -> DevSet | None:
    """A user's dev set as it is or, if it is mostly scraps and copies of the training text, the rest of it, if any.

    Near-copies count as copies only if the corpus is large enough to spare better pairs.
    """
    lines = [line for block in dev.source if not isinstance(block, LatticeBatch) for line in block]
    if not lines:
        return dev
    sentences = corpus.source_vocab.encode(list(map(corpus.text.source_tokens, lines)))
    index = SentenceIndex(corpus.source, corpus.source_vocab)
    can_hold_out = index.groups.size >= MIN_PAIRS_TO_HOLD_OUT
    wanted = index.find_unlike(sentences) if can_hold_out else _find_new(corpus.source, sentences)
    wanted &= index.find_long_enough(sentences)
    if 2 * sentences.lengths[wanted].sum() >= sentences.lengths.sum():
        return dev
    is_enough = wanted.sum() >= _FEWEST_TO_TUNE
    share = f"{len(lines) - wanted.sum():,} of the dev set's {len(lines):,} lines"
    log.warning(
        "%s are very short, or repeat the training text, so %s",
        share,
        "only the others are tuned on" if is_enough else "it is not tuned on",
    )
    return dev.select(wanted) if is_enough else None
