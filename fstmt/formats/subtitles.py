"""Subtitle files, and a recogniser's segments as cues. The srt and webvtt-py libraries parse and write the files."""

import html
import re
from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

import srt
import webvtt

from fstmt.core.arrays import Doubles
from fstmt.core.errors import InputError
from fstmt.core.lines import FilePath, read_lines, split_tokens
from fstmt.core.text_fields import float_or_nan
from fstmt.formats.nbest import group_rivals
from fstmt.formats.recogniser_json import parse_transcripts
from fstmt.text.cue_markup import convert, escape, to_plain

MAX_CUE_LENGTH = 2000  # characters

_SRT_TAG = re.compile(r"(</?[A-Za-z]+(?:\s+[\w-]+\s*=[^<>\n]*)?\s*/?>|\{\\[^{}<>\n]*\})")
_SRT_TIMING = re.compile(r"(?m)^.*(?:\d:\d+[,.]\d+ *-+ *>|-[ -] *> *\d+[:.,，．。：]\d).*")
_VALID_SRT_TIMING = re.compile(r"{0} *-[ -] *> *{0}(?!\S)".format(r"\d+:\d\d?:\d\d?(?:[,.:]\d+)?"), re.ASCII)
_SRT_START = re.compile(rf"\s*+(?:\Z|(?:-?\d++\.?\d*+\s*\n)?{_VALID_SRT_TIMING.pattern})", re.ASCII)
_LONG_LINE = re.compile(rf"(?m)^.{{{MAX_CUE_LENGTH + 1}}}")
_SRT_SYNTAX = re.compile(r"<(?=/?\w[^<>]*>)|\{(?=\\)|--(?=>)|-[ -] *(?=> *\d)")
_NOT_IN_VTT = re.compile(r"(?i)<(?!/?(?:[biu]|font)[\s>]|\{\\an\d\})[^<>]*>")
_WORD_JOINER = "\u2060"
# These belong to the source's own words, and have no place in a translation.
_WORD_TIMES = re.compile(r"<[\d:.]+>(?:<c>([^<>]*)</c>)?")
_RUBY = re.compile(r"<rt\b[^<>]*>[^<>]*(?:</rt>)?|</?ruby\b[^<>]*>")


class Cue(NamedTuple):
    """A text, and when it is shown, in seconds."""

    start: float
    end: float
    markup: str  # see `text/cue_markup.py`
    word_times: Doubles | None = None  # of a recogniser's segment, which may be cut into several cues
    speaker: str | None = None  # of such a segment


class SrtFile:
    """A SubRip file. Its lines of times, its tags, and codes such as `{\\an8}` are written back as they were."""

    def __init__(self, subtitles: list[srt.Subtitle], timings: list[str]) -> None:
        # Players disagree on whether `01,5` has 5 or 500 milliseconds, so a time is never respelled.
        self._subtitles, self._timings = subtitles, timings
        self.cues = [
            Cue(each.start.total_seconds(), each.end.total_seconds(), _srt_to_markup(each.content))
            for each in subtitles
        ]

    @staticmethod
    def parse(path: FilePath, text: str) -> "SrtFile":
        # The library would read 01:30,000 as 90 minutes, and a cue with a broken time as text of the one before.
        for timing in _SRT_TIMING.finditer(text):
            if not _VALID_SRT_TIMING.match(timing[0]):
                raise _make_srt_error(path, text, timing.start())
        # It would also take more than linear time to give up on a long line of digits, or on a file that is no SubRip.
        if long := _LONG_LINE.search(text):
            line = text.count("\n", 0, long.start()) + 1
            raise InputError(path, line, f"the cue is over the limit of {MAX_CUE_LENGTH:,} characters")
        if not _SRT_START.match(text):
            raise _make_srt_error(path, text, len(text) - len(text.lstrip()))
        try:
            subtitles = list(srt.parse(text))
        except srt.SRTParseError as error:
            raise _make_srt_error(
                path, text, text.index(error.unmatched_content.strip(), error.expected_start)
            ) from None
        except (OverflowError, ValueError):
            raise InputError(path, None, "a number is out of range") from None
        for timing in filter(None, (_SRT_TIMING.search(each.content) for each in subtitles)):
            raise _make_srt_error(path, text, text.index(timing[0]))
        return SrtFile(subtitles, _SRT_TIMING.findall(text))

    def write(self, markups: Sequence[str], format: str) -> str:
        """The file with these texts in its cues, as "srt" or "vtt"."""
        numbers = [place if each.index is None else each.index for place, each in enumerate(self._subtitles, 1)]
        if format == "vtt":
            markups = [_NOT_IN_VTT.sub("", markup) for markup in markups]
        subtitles = [
            srt.Subtitle(number, each.start, each.end, _markup_to_srt(markup), each.proprietary)
            for number, each, markup in zip(numbers, self._subtitles, markups, strict=True)
        ]
        if format == "vtt":
            return _convert_to_vtt(subtitles)
        return "".join(
            f"{each.index}\n{timing}\n{srt.make_legal_content(each.content)}\n\n"
            for each, timing in zip(subtitles, self._timings, strict=True)
        )


class VttFile:
    """A WebVTT file. Its header, notes, styles, regions, identifiers and settings are written back."""

    def __init__(self, document: webvtt.WebVTT) -> None:
        self._document = document
        self.cues = [
            Cue(each.start_in_milliseconds / 1000, each.end_in_milliseconds / 1000, _vtt_to_markup(each.raw_text))
            for each in document.captions
        ]

    @staticmethod
    def parse(path: FilePath, text: str) -> "VttFile":
        try:
            document = webvtt.from_string(text)
        except webvtt.MalformedFileError:
            raise InputError(path, 1, "expected WEBVTT, with which a WebVTT file begins") from None
        for issue in document.parse_issues:
            if "".join(issue.lines).strip():
                raise InputError(path, issue.line, "expected a NOTE, or a cue with 00:00:01.000 --> 00:00:02.500")
        return VttFile(document)

    def write(self, markups: Sequence[str], format: str) -> str:
        """The file with these texts in its cues, as "srt" or "vtt"."""
        document = self._document.copy()
        for caption, markup in zip(document.captions, markups, strict=True):
            if format == "srt":
                markup = convert(markup, str, lambda text: escape(_escape_for_srt(html.unescape(text))))
            caption.lines = list(filter(None, markup.split("\n")))
        return document.to_string(format, keep_formatting=True)


def read_subtitles(path: FilePath, format: str, encoding: str = "utf-8") -> SrtFile | VttFile:
    """Read a file whose format is "srt" or "vtt"."""
    lines = (line.rstrip(" \t") for line in read_lines(path, encoding))
    file = (SrtFile.parse if format == "srt" else VttFile.parse)(path, "".join(line + "\n" for line in lines))
    for cue in file.cues:
        if len(cue.markup) > MAX_CUE_LENGTH:
            raise InputError(path, None, f"{describe_cue(cue)} is over the limit of {MAX_CUE_LENGTH:,} characters")
    return file


def read_segments(path: FilePath, encoding: str = "utf-8") -> list[Cue]:
    """Read Whisper's JSON, or the like, with a cue for each segment. Of rival hypotheses, the best is read."""
    cues = []
    for rivals in group_rivals(parse_transcripts(path, enumerate(read_lines(path, encoding), 1))):
        row = max(rivals, key=lambda each: float_or_nan(each.score or ""))
        times, text = row.word_times, " ".join(split_tokens(row.text))
        if span := row.span or (None if times is None else (float(times.min()), float(times.max()))):
            cues.append(Cue(*span, escape(text), times, row.speaker))
        elif text:
            raise row.place.error('expected a segment, such as {"start": 0.0, "end": 2.5, "text": "Some words."}')
    return cues


def write_cues(cues: Sequence[Cue], format: str) -> str:
    """A new file with these cues, as "srt" or "vtt"."""
    if format == "vtt":
        captions = [webvtt.Caption(cue.start, cue.end, cue.markup) for cue in cues]
        return webvtt.WebVTT(captions=captions).to_string()
    subtitles = (
        srt.Subtitle(number, _to_timedelta(cue.start), _to_timedelta(cue.end), _markup_to_srt(cue.markup))
        for number, cue in enumerate(cues, 1)
    )
    return srt.compose(subtitles, reindex=False)


def describe_cue(cue: Cue) -> str:
    return f"the cue at {srt.timedelta_to_srt_timestamp(_to_timedelta(cue.start))}"


def _make_srt_error(path: FilePath, text: str, position: int) -> InputError:
    problem = "expected a blank line, a cue's number, and then times such as 00:00:01,000 --> 00:00:02,500"
    return InputError(path, text.count("\n", 0, position) + 1, problem)


def _to_timedelta(seconds: float) -> timedelta:
    return timedelta(milliseconds=round(1000 * seconds))


def _srt_to_markup(content: str) -> str:
    return convert(content, lambda tag: tag if tag[0] == "<" else f"<{tag}>", escape, _SRT_TAG)


def _markup_to_srt(markup: str) -> str:
    return convert(markup, lambda tag: tag[1:-1] if tag[1] == "{" else tag, lambda t: _escape_for_srt(html.unescape(t)))


def _escape_for_srt(text: str) -> str:
    """SubRip has no escapes, so text that would pass for a tag or a timing gets an invisible character inside it."""
    return _SRT_SYNTAX.sub(lambda found: found[0] + _WORD_JOINER, text)


def _vtt_to_markup(text: str) -> str:
    return convert(_RUBY.sub("", _WORD_TIMES.sub(r"\1", text)), str, lambda text: escape(html.unescape(text)))


def _convert_to_vtt(subtitles: list[srt.Subtitle]) -> str:
    """SubRip as WebVTT, whose library turns colours into styles and positions into settings, and drops empty cues."""
    shown = [each for each in subtitles if to_plain(_srt_to_markup(each.content)).strip()]
    document = webvtt.from_buffer([srt.compose(shown, reindex=False)], "srt") if shown else webvtt.WebVTT()
    for caption, subtitle in zip(document.captions, shown, strict=True):
        caption.identifier, caption.raw_text = str(subtitle.index), caption.raw_text.replace(_WORD_JOINER, "")
    return document.to_string()
