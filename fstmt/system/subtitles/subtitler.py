"""Translating cues, so that each keeps its time and its lines fit."""

import logging
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby
from typing import NamedTuple

from fstmt.cascade.model import Model
from fstmt.cascade.results import Result
from fstmt.components.speech.preprocess import SpeechInput
from fstmt.formats.subtitles import Cue, describe_cue
from fstmt.system.subtitles.passages import Passage, Word
from fstmt.system.subtitles.timed_cues import cut_into_cues
from fstmt.system.subtitles.turns import MAX_LINES, Turn, group_passages, has_words, split_turns
from fstmt.system.warning_log import WarningLog
from fstmt.text.cue_markup import TAG, to_plain
from fstmt.text.line_breaks import break_lines, count_lines, fits, split_words

USUAL_WIDTH = 42  # characters on a line
_SHORTENING_ROUNDS = 8
_PAIRED_MARKS = '()[]"“”«»'

log = logging.getLogger(__name__)


class _Share(NamedTuple):
    """A turn's translation."""

    turn: Turn
    markup: str
    words: Sequence[Word]

    @property
    def fits(self) -> bool:
        return self.turn.width is None or fits(split_words(self.markup), self.turn.width, self.turn.lines)


class _Draft(NamedTuple):
    """A passage's translation."""

    passage: Passage
    result: Result
    shares: list[_Share]

    @staticmethod
    def of(passage: Passage, result: Result) -> "_Draft | None":
        """None if the result has too few words for the passage's turns."""
        if (words := passage.share_out(result)) is None:
            return None
        return _Draft(passage, result, list(map(_Share, passage.turns, passage.write_turns(words), words)))

    @property
    def fits(self) -> bool:
        return all(share.fits for share in self.shares)


@dataclass(frozen=True)
class Subtitler:
    """`run` translates lines with their links, each within its number of characters if it has one."""

    model: Model
    run: Callable[[Sequence[str], Sequence[int | None]], list[Result]]
    warning_log: WarningLog
    max_chars: int | None = None  # on a line

    def translate_cues(self, cues: Sequence[Cue]) -> list[str]:
        """Each cue's translation, in lines."""
        turns = [turn._replace(width=self.max_chars) for turn in split_turns(cues)]
        return ["\n".join(map(self._break_lines, shares)) for shares in self._translate(cues, turns)]

    def translate_as_text(self, cues: Sequence[Cue]) -> list[str]:
        """Each cue's translation as one line of plain text, whose `max_chars` its speakers share equally."""
        turns = [turn._replace(lines=1) for turn in split_turns(cues)]
        if limit := self.max_chars:
            speakers = Counter(turn.cue for turn in turns)
            turns = [turn._replace(width=(limit + 1) // speakers[turn.cue] - 1) for turn in turns]
        translated = self._translate(cues, turns, may_omit=True)  # a line of text has nowhere to overflow to
        return [to_plain(" ".join(share.markup for share in shares)).strip() for shares in translated]

    def translate_segments(self, segments: Sequence[Cue]) -> list[Cue]:
        """A cue for each of a recogniser's segments, or several where its translation is too long for one."""
        cues, width = list[Cue](), self.max_chars or USUAL_WIDTH
        for share in chain.from_iterable(self._translate(segments, list(split_turns(segments)))):
            segment = segments[share.turn.cue]
            if count_lines(split_words(share.markup), width) > MAX_LINES and segment.word_times is not None:
                own = cut_into_cues(share.words, segment.word_times.clip(segment.start, segment.end), width)
                own[0] = own[0]._replace(start=segment.start)
                cues += [*own[:-1], own[-1]._replace(end=segment.end)]
            else:
                cues.append(segment._replace(markup=self._break_lines(share)))
        return cues

    def _translate(self, cues: Sequence[Cue], turns: list[Turn], may_omit: bool = False) -> Iterator[list[_Share]]:
        """For each cue, the translations of its turns, without those that were rejected."""
        source = self.model.text.source
        if is_transcript := any(stage.settings.transcript for stage in self.model.select(SpeechInput)):
            turns = [turn._replace(body=TAG.sub("", turn.body)) for turn in turns]  # speech has only words
        drafts = self._draft(group_passages(cues, turns, source.casing if source else None, is_transcript))
        self._shorten(drafts, may_omit)
        for draft in drafts:
            place = describe_cue(cues[draft.passage.turns[0].cue])
            self.warning_log.report_one(place, draft.result)
            if not draft.fits:
                log.warning("%s: no translation was found that fits its lines of %d characters", place, self.max_chars)
        shares = (share for draft in drafts for share in draft.shares if share.markup)
        by_cue = {index: list(own) for index, own in groupby(shares, lambda share: share.turn.cue)}
        return (by_cue.get(index, []) for index in range(len(cues)))

    def _draft(self, groups: list[list[Turn]]) -> list[_Draft]:
        """The best translations. A passage with too few words for its turns is translated a turn at a time."""
        passages = list(map(Passage, groups))
        lines = [passage.line for passage in passages if any(map(has_words, passage.turns))]
        results, drafts = iter(self.run(lines, [None] * len(lines))), []
        for passage in passages:
            draft = _Draft.of(passage, next(results) if any(map(has_words, passage.turns)) else Result(passage.line))
            drafts += [draft] if draft else self._draft([[turn] for turn in passage.turns])
        return drafts

    def _shorten(self, drafts: list[_Draft], may_omit: bool) -> None:
        """Search for ever shorter translations of the passages that do not fit. One that never does stays as it is."""
        tried = {index: draft for index, draft in enumerate(drafts) if not draft.fits}
        for step in range(1, _SHORTENING_ROUNDS + 1):
            # Room at the ends of lines is wasted, so a translation that is within the total may still not fit.
            limits = [max(min(len(each.result.text) - step, each.passage.count_room()), 1) for each in tried.values()]
            results = self.run([each.passage.line for each in tried.values()], limits)
            for index, result in zip(list(tried), results, strict=True):
                passage = tried.pop(index).passage
                is_unfit = result.is_rejected or (not may_omit and _loses_text(result, drafts[index].result))
                shorter = None if is_unfit else _Draft.of(passage, result)
                if shorter and shorter.fits:
                    drafts[index] = shorter
                elif shorter:
                    tried[index] = shorter

    def _break_lines(self, share: _Share) -> str:
        """A turn in lines. Only `max_chars` makes it take more lines than it may."""
        words, width = split_words(share.markup), self.max_chars or USUAL_WIDTH
        needed = count_lines(words, width)
        if self.max_chars is None and needed > share.turn.lines:
            return "\n".join(break_lines(words, share.turn.lines))
        return "\n".join(break_lines(words, needed, width))


def _loses_text(shorter: Result, best: Result) -> bool:
    """Whether a shorter translation leaves out words, brackets or quotation marks that the best one has."""
    omits_more = any(notice.kind == "omitted" and notice not in best.warnings for notice in shorter.warnings)
    return omits_more or any(shorter.text.count(mark) < best.text.count(mark) for mark in _PAIRED_MARKS)
