"""Translating words or frames as they arrive.

A window of the latest words is translated again whenever it changes (Niehues et al. 2018). The start of the translation
becomes stable once enough words have followed its source. Later translations continue it: they supply the words that
are linked to the rest of the source. The window is bounded, and so is the work for each word.
"""

from collections.abc import Iterable, Sequence
from itertools import accumulate
from math import isfinite
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from fstmt.cascade.model import Model
from fstmt.cascade.results import Notice, Options, Result
from fstmt.cascade.stored_text import list_memories
from fstmt.cascade.transcripts import link_to_transcript, make_times_distinct, read_transcripts
from fstmt.cascade.translate import translate_block
from fstmt.components.speech.preprocess import SpeechInput
from fstmt.components.speech.source_model import list_pairs_in_terms
from fstmt.core.errors import FstmtError
from fstmt.core.lines import split_tokens
from fstmt.system.input_types import check_item
from fstmt.text.casing import SENTENCE_ENDS

if TYPE_CHECKING:
    from fstmt.formats.ctc.decoder import CtcDecoder, CtcStream

TimedWord = tuple[str, float, float]  # with its start and end in seconds, which are 0 for plain text

MAX_LOOKAHEAD = 20
_CONFIDENCE, _PATIENCE = 0.9, 2  # a word that is less sure waits for so many more source words
_MAX_WINDOW, _CONTEXT = 60, 10  # in source words. A full window keeps this much of what is stable.
_SILENCE_SECONDS = 2.0  # after which frames do not wait for another word
_OPTIONS = Options(alignments=True, confidences=True)


class Update(NamedTuple):
    """A stream's news. Each text continues the one before, and so begins with any space that it needs."""

    added: str  # to the stable part of the translation
    tentative: str  # what follows the stable part for now
    warnings: Sequence[Notice] = ()


class _Cut(NamedTuple):
    """So many words of the window and of its translation, which no link joins to the rest."""

    source: int
    target: int


class Stream:
    """One speaker's or writer's words, translated as they come. See `System.stream`."""

    def __init__(self, model: Model, lookahead: int, decoder: "CtcDecoder | None" = None) -> None:
        if lookahead not in range(1, MAX_LOOKAHEAD + 1):
            raise FstmtError(f"the lookahead must be a whole number from 1 to {MAX_LOOKAHEAD}, not {lookahead!r}")
        model.check_supports("streaming")
        if model.text.letters or model.text.settings.factors:
            raise FstmtError("streaming needs a model of plain words, not one of characters or factors")
        if memories := list_memories(model):
            raise memories[0].refuse("streaming", "it answers whole sentences only")
        self._model, self._lookahead, self._decoder = model, lookahead, decoder
        self._recogniser: CtcStream | None = None
        self._is_speech = bool(decoder) or any(stage.settings.transcript for stage in model.select(SpeechInput))
        self._stable: list[str] = []  # each addition
        self._window: list[TimedWord] = []
        self._guesses: list[TimedWord] = []  # the recogniser's tentative words, which follow the window
        self._covered = 0  # how many words of the window have a stable translation
        self._prefix: list[str] = []  # how the window's translation began when that was settled
        self._latest = Update("", "")

    @property
    def stable(self) -> str:
        """All of the translation that will not change."""
        return "".join(self._stable)

    def feed(self, words: str | Iterable[TimedWord]) -> Update:
        """Take further whole words: as text, or as speech in the form (word, start, end), with times in seconds."""
        timed = _read_words(words)
        self._is_speech |= not isinstance(words, str)
        return self._advance(timed, [])

    def feed_frames(self, frames: Any) -> Update:
        """Take further frames of a CTC recogniser, as a matrix of frames by symbols."""
        if not self._decoder:
            raise FstmtError("to feed frames, start the stream with the recogniser's symbols")
        self._recogniser = self._recogniser or self._decoder.stream()
        settled, guesses = self._recogniser.feed(frames)
        spoken = settled or self._window
        is_silent = bool(spoken) and not guesses and self._recogniser.seconds - spoken[-1][2] >= _SILENCE_SECONDS
        return self._advance(settled, guesses, is_silent)

    def finish(self) -> Update:
        """End the sentence or the utterance, which makes all of its translation stable. More may be fed afterwards."""
        recogniser, self._recogniser = self._recogniser, None
        return self._advance(recogniser.finish().settled if recogniser else [], [], is_last=True)

    def _advance(self, words: Sequence[TimedWord], guesses: Sequence[TimedWord], is_last: bool = False) -> Update:
        if not (words or is_last) and [each[0] for each in guesses] == [each[0] for each in self._guesses]:
            return self._latest._replace(added="")
        self._window, self._guesses = [*self._window, *words], list(guesses)
        result = self._translate()
        target = split_tokens(result.text)
        rest, cuts = self._find_continuation(result, target), _list_cuts(result)
        cut, stop, settled = self._choose_cut(result, cuts, rest), self._find_late_stop(target, rest), set[int]()
        if is_last or len(self._window) - max(cut.source, self._covered) > _MAX_WINDOW:
            # Too long a wait ends like a sentence. The guesses will be translated again, so their words are left.
            settled = set(rest) - {word for source, word in result.links or () if source >= len(self._window)}
            self._window, self._covered, self._prefix = [], 0, []
        elif cut.target:
            settled, self._covered, self._prefix = set(range(cut.target)), cut.source, target[: cut.target]
            self._shrink_window([each for each in cuts if each <= cut])
        added = self._write([target[word] for word in rest if word in settled], stop)
        self._stable += [added] * bool(added)
        tentative = self._write([target[word] for word in rest if word not in settled], "" if added else stop)
        self._latest = Update(added, tentative, result.warnings)
        return self._latest

    def _write(self, words: list[str], stop: str) -> str:
        """The text that puts these words after the stable part."""
        return stop + " " * bool(self._stable) + " ".join(words) if words else ""

    def _translate(self) -> Result:
        words = [*self._window, *self._guesses]
        line = " ".join(word for word, _, _ in words)
        if not self._is_speech:
            return translate_block(self._model, [line], _OPTIONS)[0]
        times = make_times_distinct(np.array([each[1:] for each in words]).reshape(-1, 2))
        (result,) = translate_block(self._model, read_transcripts([line], times), _OPTIONS)
        return link_to_transcript(result, line, times)

    def _find_late_stop(self, target: list[str], rest: list[int]) -> str:
        """The mark that the stable text lacks, if a spoken sentence has since been found to end there."""
        last = target[rest[0] - 1] if self._is_speech and self._stable and rest and rest[0] else " "
        if last[-1] not in SENTENCE_ENDS or self._stable[-1][-1] in SENTENCE_ENDS:
            return ""
        return " " * (len(last) == 1) + last[-1]

    def _find_continuation(self, result: Result, target: list[str]) -> list[int]:
        """The words of the window's translation that are still to be written."""
        if target[: len(self._prefix)] == self._prefix:
            return list(range(len(self._prefix), len(target)))
        old = {word for source, word in result.links or () if source < self._covered}
        new = {word for _, word in result.links or ()} - old
        return sorted(new.union(range(max(old, default=-1) + 1, len(target))))

    def _choose_cut(self, result: Result, cuts: list[_Cut], rest: list[int]) -> _Cut:
        """The last cut that is new and far enough back, or one of no words."""
        confidences = result.confidences or []
        first_doubt = min((word for word in rest if confidences[word] < _CONFIDENCE), default=len(confidences))
        for cut in reversed(cuts):
            ahead = len(self._window) + len(self._guesses) - cut.source
            is_ripe = ahead >= self._lookahead + _PATIENCE * (cut.target > first_doubt)
            if is_ripe and self._covered < cut.source <= len(self._window) and not self._may_split_term(cut):
                return cut
        return _Cut(0, 0)

    def _may_split_term(self, cut: _Cut) -> bool:
        if not (pairs := self._model.derive(list_pairs_in_terms)):
            return False
        words = [*self._window, *self._guesses][cut.source - 1 : cut.source + 1]
        before, after = (self._model.text.source_tokens(word) or [""] for word, _, _ in words)
        return (before[-1].lower(), after[0].lower()) in pairs

    def _shrink_window(self, cuts: list[_Cut]) -> None:
        """Drop the sentences that are stable, and from a full window all that is stable but a little context."""
        dropped = [cut for cut in cuts if self._prefix[cut.target - 1][-1] in SENTENCE_ENDS]
        if len(self._window) > _MAX_WINDOW:
            dropped.append(next(cut for cut in cuts if cut.source >= self._covered - _CONTEXT))
        source, target = max(dropped, default=(0, 0))
        self._window, self._covered, self._prefix = self._window[source:], self._covered - source, self._prefix[target:]


def _list_cuts(result: Result) -> list[_Cut]:
    """The cuts after each linked word, in order. The last word has none, as a mark may yet be attached to it."""
    sources: list[list[int]] = [[] for _ in split_tokens(result.text)]
    for source, word in result.links or ():
        sources[word].append(source)
    highest = list(accumulate((max(each, default=-1) for each in sources), max))
    lowest = list(accumulate((min(each, default=np.inf) for each in reversed(sources)), min))[::-1]
    inner = range(len(sources) - 1)
    return [_Cut(highest[word] + 1, word + 1) for word in inner if sources[word] and highest[word] < lowest[word + 1]]


def _read_words(given: Any) -> list[TimedWord]:
    items = [(given, 0.0, 0.0)] if isinstance(given, str) else list(given) if isinstance(given, Iterable) else [given]
    for item in items:
        is_triple = isinstance(item, tuple | list) and len(item) == 3 and isinstance(item[0], str)
        if not (is_triple and all(isinstance(time, Real) and isfinite(time) for time in item[1:])):
            raise FstmtError("a stream takes a str, or a list of (word, start, end) with times in seconds")
    return [(word, start, end) for text, start, end in items for word in split_tokens(check_item(text, 0))]
