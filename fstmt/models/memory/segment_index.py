"""Finding the stored sentence that is closest to a new one.

An inverted index proposes the sentences that share the rarest words, and edit distance chooses among those. It depends
on no model, so it stays true when its model is trained again.
"""

from collections.abc import Iterable
from itertools import chain, count
from typing import NamedTuple

import numpy as np
import regex

from fstmt.core.arrays import Floats, Ints, single
from fstmt.core.invariants import check_indices, check_lengths, require
from fstmt.core.jit import inline, kernel
from fstmt.core.ragged import Ragged, check_rows, get_row, stable_argsort
from fstmt.core.vocab import FIRST_WORD, Vocab
from fstmt.models.memory.entries import Entries
from fstmt.text.accelerators import strip_from_pair
from fstmt.text.line_plan import LinePlanner
from fstmt.text.sentences import SentenceSplitter
from fstmt.text.wrapped_lines import join_wrapped_lines

MAX_WORDS = 150  # a longer sentence is matched only exactly
NO_SEGMENT = -1
_MOST_POSTINGS = 1500  # that are read for one sentence
_CANDIDATES = 12

_find_words = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Line_Break=Complex_Context}]|[\w]+|\S").findall
_PLANNER, _UNSPLIT_PLANNER = LinePlanner(SentenceSplitter(), protects=True), LinePlanner(None, protects=True)


def split_pair(source: str, target: str) -> list[tuple[str, str]]:
    """An entry's segments: its sentences if both sides have equally many, or else the whole. They have no tags.

    They have no accelerators either, as those are placed anew.
    """
    pair = strip_from_pair(source, target)
    attempts = (_PLANNER, join_wrapped_lines), (_PLANNER, _join_all_lines), (_UNSPLIT_PLANNER, _join_all_lines)
    for planner, join in attempts:
        sources, targets = (_list_sentences(planner, join(text)) for text in pair)
        if len(sources) == len(targets):
            return list(zip(sources, targets, strict=True))
    return []


def _join_all_lines(text: str) -> str:
    return " ".join(text.split())


def _list_sentences(planner: LinePlanner, text: str) -> list[str]:
    plan = planner.plan(text)
    return [text] if plan is None else plan.sentences


def _split_words(sentence: str) -> list[str]:
    """Words, marks, and the characters of scripts without spaces; without accelerators.

    They are in lower case, unless they are all in capitals, as a parameter such as FILE is.
    """
    found = _find_words(sentence.replace("_", "").replace("&", ""))
    words = [word if word.isupper() and len(word) > 1 else word.lower() for word in found]
    return words if len(words) <= MAX_WORDS else []


class SegmentIndex(NamedTuple):
    """The source side of every segment of some entries, and the segments that each word is in."""

    vocab: Vocab
    letters: Ints  # in each word
    segments: Ragged
    entry: Ints  # of each segment, in rising order
    postings: Ragged

    def check_invariants(self) -> None:
        check_lengths(len(self.vocab), letters=self.letters)
        check_indices(2**31 // (2 * MAX_WORDS + 2), letters=self.letters)  # so that no distance overflows
        check_rows(len(self.entry), len(self.vocab), segments=self.segments)
        check_rows(len(self.vocab), len(self.entry), postings=self.postings)
        require(self.segments.lengths.max(initial=0) <= MAX_WORDS, "segments", "are too long")
        require((self.entry[1:] >= self.entry[:-1]).all(), "entry", "does not rise")

    @staticmethod
    def build(entries: Entries, earlier: "SegmentIndex | None" = None) -> "SegmentIndex":
        """The index of the entries. `earlier` may be an index of the first ones, which are then not read again."""
        first = int(earlier.entry.max(initial=-1)) + 1 if earlier else 0
        pairs = map(split_pair, entries.sources[first:], entries.targets[first:])
        found = [(row, _split_words(source)) for row, own in zip(count(first), pairs) for source, _ in own]
        sentences = [words for _, words in found]
        vocab = Vocab(chain(earlier.vocab.words if earlier else (), *sentences))
        segments, entry = vocab.encode(sentences), np.array([row for row, _ in found], np.int32)
        if earlier:
            segments, entry = Ragged.concatenate([earlier.segments, segments]), np.append(earlier.entry, entry)
        order = stable_argsort(segments.values)
        postings = Ragged.from_lengths(np.bincount(segments.values, minlength=len(vocab)), segments.owners()[order])
        return SegmentIndex(vocab, np.fromiter(map(len, vocab.spellings), np.int32), segments, entry, postings)

    def find_closest(self, sentences: Iterable[str], least_similarity: float) -> tuple[Ints, Floats]:
        """For each sentence, its closest segment or NO_SEGMENT, and their similarity. A tie goes to the later one."""
        words = list(map(_split_words, sentences))
        letters = np.fromiter(map(len, chain.from_iterable(words)), np.int32)
        closest, similarity = (
            np.full(len(words), NO_SEGMENT, np.int32),
            np.full(len(words), least_similarity, np.float32),
        )
        arrays = _Arrays(self.letters, self.segments, self.postings)
        _find_closest(
            arrays, self.vocab.encode(words), letters, np.zeros(self.segments.size, np.float32), closest, similarity
        )
        return closest, similarity

    def locate(self, segment: int) -> tuple[int, int]:
        """A segment's entry, and its number among that entry's segments."""
        row = self.entry[segment]
        return int(row), segment - int(np.searchsorted(self.entry, row))


class _Arrays(NamedTuple):
    """What the kernels read of an index."""

    letters: Ints
    segments: Ragged
    postings: Ragged


@kernel
def _find_closest(
    index: _Arrays, sentences: Ragged, letters: Ints, shared: Floats, closest: Ints, similarity: Floats
) -> None:
    """Fill in `closest` and raise `similarity`. `shared` is working space: a zero for each segment."""
    met, candidates = np.empty(_MOST_POSTINGS, np.int32), np.empty(_CANDIDATES, np.int32)
    promise, distances = np.empty(_CANDIDATES, np.float32), np.empty(MAX_WORDS + 1, np.int32)
    for sentence in range(len(closest)):
        words, own_letters = get_row(sentences, sentence), letters[sentences.offsets[sentence] :]
        found = _count_shared_words(index, words, shared, met)
        for segment in candidates[: _pick_candidates(index, len(words), shared, met[:found], candidates, promise)]:
            score = _measure_similarity(words, own_letters, get_row(index.segments, segment), index.letters, distances)
            if score > similarity[sentence] or (score == similarity[sentence] and segment > closest[sentence]):
                closest[sentence], similarity[sentence] = segment, score


@inline
def _count_shared_words(index: _Arrays, words: Ints, shared: Floats, met: Ints) -> int:
    """Count, for each segment, the words that it shares, rarest first until `met` is full. Returns how many it met."""
    offsets, found, room, last = index.postings.offsets, 0, len(met), -1
    while True:
        rarest = 1 << 62  # a word's frequency in the high bits, and its id in the low ones
        for word in words:
            key = (offsets[word + 1] - offsets[word]) << 31 | word
            if word >= FIRST_WORD and last < key < rarest:
                rarest = key
        if rarest == 1 << 62 or (found and rarest >> 31 > room):
            return found
        last, end, read = rarest, offsets[(rarest & 0x7FFFFFFF) + 1], min(rarest >> 31, room)
        room, previous = room - read, -1
        for segment in index.postings.values[end - read : end]:
            if shared[segment] == 0:
                met[found], found = segment, found + 1
            shared[segment] += segment != previous
            previous = segment


@inline
def _pick_candidates(index: _Arrays, length: int, shared: Floats, met: Ints, candidates: Ints, promise: Floats) -> int:
    """Keep the segments that share most for their length, by insertion, and clear `shared`. Returns how many."""
    kept = 0
    for segment in met:
        own_length = index.segments.offsets[segment + 1] - index.segments.offsets[segment]
        score, shared[segment] = shared[segment] / (max(length, own_length) + 0.1 * abs(length - own_length)), 0
        place, kept = kept, min(kept + 1, len(candidates))
        while place and promise[place - 1] <= score:
            if place < kept:
                candidates[place], promise[place] = candidates[place - 1], promise[place - 1]
            place -= 1
        if place < kept:
            candidates[place], promise[place] = segment, score
    return kept


@inline
def _measure_similarity(words: Ints, own_letters: Ints, other: Ints, letters: Ints, distances: Ints) -> float:
    """From 0 to 1, by an edit distance over words in which each word costs its letters and a space."""
    distances[0] = 0
    for column in range(len(other)):
        distances[column + 1] = distances[column] + letters[other[column]] + 1
    other_size = distances[len(other)]
    for row in range(len(words)):
        size, diagonal = own_letters[row] + 1, distances[0]
        distances[0] += size
        for column in range(len(other)):
            stored_size = letters[other[column]] + 1
            replaced = diagonal + (words[row] != other[column]) * max(size, stored_size)
            diagonal = distances[column + 1]
            distances[column + 1] = min(replaced, diagonal + size, distances[column] + stored_size)
    return single(1 - distances[len(other)] / max(distances[0], other_size))
